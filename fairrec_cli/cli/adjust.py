"""`fairrec adjust`."""

from pathlib import Path

import click

from ..tables.columns import Layout
from . import console, options


@click.command()
@click.argument("scores", type=options.FILE)
@click.option("--sensitive", required=True, metavar="COLUMN", help="The column of groups.")
@options.threshold
@click.option(
    "--method",
    required=True,
    metavar="M",
    shell_complete=options.names_in("fairness.transforms", "TRANSFORMS"),
    help="ldt matches means and spreads; quantile, whole distributions.",
)
@click.option("--strength", type=float, default=1.0, metavar="X", help="From 0 (untouched) to 1, the default.")
@click.option("--fit-on", type=options.FILE, metavar="SCORES", help="Fit the map on these scores instead.")
@click.option("--output", type=options.FILE, required=True, help="Write the table here, with `adjusted` added.")
@options.layout("user", "item", "score")
@options.common
def adjust(
    scores: Path,
    sensitive: str,
    threshold: float | None,
    method: str,
    strength: float,
    fit_on: Path | None,
    output: Path,
    layout: Layout,
    as_json: bool,
) -> None:
    """Make any recommender's scores independent of a group.

    \b
    Example:
      fairrec adjust scores.csv --sensitive gender --method quantile --output fair.csv
    """
    from ..fairness.adjust import adjust_table
    from ..fairness.audit import read_scores
    from ..reporting.table import fixed
    from ..tables.writing import require_table_path, write_table

    require_table_path(output)
    table = read_scores(scores, layout, sensitive)
    table.require_free("adjusted")
    reference = None if fit_on is None else read_scores(fit_on, layout, sensitive)
    adjusted, summary = adjust_table(table, sensitive, threshold, method, strength, reference)
    write_table(output, [table.data.append_column("adjusted", [adjusted])])
    if as_json:
        console.print_json(summary)
    else:
        before, after, floor = (fixed(summary[key]) for key in ("ks_before", "ks_after", "ks_floor"))
        click.echo(f"KS before: {before}, after: {after} (floor {floor}). Wrote {len(table):,} rows to {output}.")
