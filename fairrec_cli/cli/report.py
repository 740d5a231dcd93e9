"""`fairrec report`."""

from pathlib import Path

import click

from ..runtime import progress
from ..runtime.errors import FairrecError
from . import context, options

_SUFFIXES = {
    "table": ".txt",
    "markdown": ".md",
    "latex": ".tex",
    "csv": ".csv",
    "json": ".json",
    "html": ".html",
}


@click.command()
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@click.option(
    "--format",
    "form",
    type=click.Choice(list(_SUFFIXES)),
    help="Default: by --output's extension, or else table.",
)
@click.option("--output", type=options.FILE, help="Write the report here.")
@click.option("--figures", type=options.FILE, metavar="FOLDER", help="Also write each figure as PDF and PNG.")
@options.common
def report(tasks: tuple[str, ...], form: str | None, output: Path | None, figures: Path | None, as_json: bool) -> None:
    """Show stored results beside the published ones.

    Without a TASK, it shows everything.

    \b
    Example:
      fairrec report --format html --output report.html
    """
    from ..evaluation.record_store import read_records, with_mae_differences
    from ..reporting.report import FORMATS, tables, write_figures
    from ..reporting.terminal import print_tables
    from ..tables.files import require_writable, write_text

    by_suffix = {suffix: name for name, suffix in _SUFFIXES.items()}
    form = "json" if as_json else form or by_suffix.get(output.suffix.lower() if output else "", "table")
    if output:
        require_writable(output)
    workspace = context.workspace()
    records = read_records(workspace)
    stored = sorted({record.task for record in records})
    for task in set(tasks) - set(stored):
        raise FairrecError(f"There are no results for {task!r}. There are for: {', '.join(stored) or 'nothing'}.")
    if not records:
        progress.warn(f"There are no results in {workspace.results}. Make some with `fairrec run` or `fairrec rank`.")
    records = with_mae_differences([record for record in records if not tasks or record.task in tasks])
    if output:
        write_text(output, FORMATS[form](records))
        progress.note(f"Wrote {output}.")
    elif form == "table":
        print_tables(tables(records, intervals=False))
    else:
        click.echo(FORMATS[form](records).encode(), nl=False)
    if figures:
        progress.note(f"Wrote {len(list(write_figures(records, figures)))} files to {figures}.")
