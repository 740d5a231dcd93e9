"""`fairrec adjust`."""

from pathlib import Path
from typing import Any

import click

from ..runtime.errors import require
from . import console, options
from .command import Command


@click.command(cls=Command)
@click.argument("scores", type=options.FILE)
@click.option("--sensitive", multiple=True, metavar="COLUMN", help="The column of groups. Repeat to cross several.")
@options.threshold
@options.attributes
@click.option(
    "--method",
    metavar="M",
    shell_complete=options.names_in("fairness.transforms", "TRANSFORMS"),
    help="quantile matches whole distributions; ldt, means and spreads. Default: quantile, or the map's.",
)
@click.option("--strength", type=float, metavar="X", help="From 0 (untouched) to 1. Default: 1, or the map's.")
@click.option("--fit-on", type=options.FILE, metavar="SCORES", help="Fit the map on these scores instead.")
@click.option("--save", type=options.FILE, metavar="MAP", help="Store the fitted map here.")
@click.option("--map", type=options.FILE, metavar="MAP", help="Apply a stored map, with its columns and method.")
@click.option("--skip-missing", is_flag=True, help="Pass over and count rows that lack a score or a known group.")
@options.filler
@options.fit_small_groups
@click.option("--output", type=options.FILE, help="Write the table here, with `adjusted` added.")
@options.layout("user", "item", "score")
@options.jobs
@options.common
def adjust(output: Path | None, save: Path | None, as_json: bool, **given: Any) -> None:
    """Make any recommender's scores independent of a group.

    \b
    Example:
      fairrec adjust scores.csv --sensitive gender --output fair.csv
    """
    from ..api.adjust import AdjustJob, run_adjust
    from ..report.audit import adjustment_line

    require(bool(output or save), "Name the --output, or --save the map.")
    piped = console.pipes_a_file(as_json, output, save)
    _, summary = run_adjust(AdjustJob(output=output, save=save, **given))
    if as_json:
        console.print_json(summary)
    else:
        click.echo(adjustment_line(summary, output, save), err=piped)
