"""`fairrec report`."""

from pathlib import Path

import click

from . import context, options


@click.command()
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "markdown", "latex", "csv", "json", "html"]),
    help="Default: by --output's extension, or else table.",
)
@click.option("--output", type=options.FILE, help="Write the report here.")
@click.option("--figures", type=options.FILE, metavar="FOLDER", help="Also write each figure as PDF and PNG.")
@click.option(
    "--margin", type=float, metavar="X", help="The share of NDCG that the recommended lists may lose. Default: 0.05."
)
@options.common
def report(
    tasks: tuple[str, ...],
    form: str | None,
    output: Path | None,
    figures: Path | None,
    margin: float | None,
    as_json: bool,
) -> None:
    """Show stored results as tables, figures or a page.

    Without a TASK, it shows everything. The page leads with the latest run, and needs no network.

    \b
    Example:
      fairrec report --format html --output report.html
    """
    from ..api.report import make_report
    from ..report.render import print_tables
    from ..report.report import tables

    made = make_report(context.workspace(), tasks, "json" if as_json else form, output, figures, margin)
    if output is None and made.form == "table":
        print_tables(tables(made.records, intervals=False))
    elif output is None:
        click.echo(made.text.encode(), nl=False)
