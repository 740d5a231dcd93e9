"""`fairrec audit`."""

from pathlib import Path

import click

from ..runtime.errors import require
from ..tables.columns import Layout
from . import console, options

_EXCEEDED = 3


@click.command()
@click.argument("scores", type=options.FILE)
@click.option("--sensitive", required=True, metavar="COLUMN", help="The column of groups.")
@options.threshold
@click.option("--unit", metavar="COLUMN", help="Whose group it is. Default: the user or item, whichever keeps to one.")
@click.option("--by", metavar="COLUMN", help="Audit each value of this column apart.")
@click.option("--max-ks", type=float, metavar="X", help="Exit with 3 if KS is above this.")
@options.layout("user", "item", "rating", "score")
@options.seed
@options.jobs
@options.common
def audit(
    scores: Path,
    sensitive: str,
    threshold: float | None,
    unit: str | None,
    by: str | None,
    max_ks: float | None,
    layout: Layout,
    seed: int,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Measure how much any recommender's scores depend on a group.

    \b
    Example:
      fairrec audit scores.csv --sensitive gender
    """
    from ..fairness.audit import audit_table, read_scores
    from ..reporting.summaries import audit_tables
    from ..reporting.terminal import print_tables
    from ..runtime.pool import Threads

    require(max_ks is None or 0 <= max_ks <= 1, "--max-ks must be from 0 to 1.")
    with Threads(jobs) as pool:
        result = audit_table(
            read_scores(scores, layout, sensitive, unit, by), sensitive, threshold, unit, by, seed, pool
        )
    if as_json:
        console.print_json(result)
    else:
        print_tables(audit_tables(result))
    largest = max((part["ks"] for part in result["slices"] if part["ks"] is not None), default=result["ks"])
    if max_ks is not None and largest > max_ks:
        click.echo(f"KS is {largest:.4f}, above --max-ks {max_ks:g}.", err=True)
        raise click.exceptions.Exit(_EXCEEDED)
