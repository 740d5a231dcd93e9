"""`fairrec study`."""

from pathlib import Path

import click

from ..runtime import progress
from . import console, context, options


@click.command()
@click.argument("file", type=options.FILE)
@click.option("--output", type=options.FILE, required=True, metavar="FOLDER", help="Write everything here.")
@options.jobs
@options.scheduler
@options.common
def study(file: Path, output: Path, jobs: int | None, scheduler: str | None, as_json: bool) -> None:
    """Compare your method with ours and with rivals, over grids and seeds.

    FILE names the data and the methods, in TOML. A study runs the code that it names, and goes on where it last
    stopped. It writes figures.csv, tests.csv, table.tex, curve.pdf, report.html and each run's rows.

    \b
    Example:
      fairrec study study.toml --output comparison
    """
    from ..api.study import run_study
    from ..report.study import figure_rows, print_study

    results = run_study(file, output, context.workspace(), context.record_store().command, jobs, scheduler)
    if as_json:
        console.print_json(figure_rows(results))
    else:
        print_study(results)
    progress.say(f"Wrote the figures, the table, the plot and the page to {output}.")
    results.require_no_failure()
