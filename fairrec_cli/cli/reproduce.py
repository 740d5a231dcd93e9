"""`fairrec reproduce`."""

from typing import Any

import click

from ..runtime import progress
from . import console, context, options


@click.command()
@click.option("--from", "origin", type=options.FILE, metavar="FOLDER", help="Find the data sets here; download none.")
@click.option("--synthetic", is_flag=True, help="Use synthetic data only, offline.")
@click.option("--full", is_flag=True, help="Give the synthetic market five seeds, and time the solvers.")
@options.seed
@options.jobs
@options.scheduler
@options.common
def reproduce(as_json: bool, **settings: Any) -> None:
    """Run both papers' experiments, and write the report.

    It takes every task of Table 2, and Delicious, if it can get their data, and goes on where it last stopped.

    \b
    Example:
      fairrec reproduce --synthetic
    """
    from ..api.reproduce import run_reproduction
    from ..report.report import print_reproduction

    done = run_reproduction(context.workspace(), context.record_store().command, **settings)
    (console.print_json if as_json else print_reproduction)(done.records)
    done.warn_of_skipped()
    (progress.say if as_json else click.echo)(f"The report, with figures: {done.page}")
