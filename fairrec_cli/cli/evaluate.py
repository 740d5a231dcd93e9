"""`fairrec evaluate`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from . import console, context, options
from .command import Command

if TYPE_CHECKING:
    from ..measure.gate import Check

_MISSED = 3

require = click.option(
    "--require",
    multiple=True,
    metavar="'KEY<=X'",
    help="Exit with 3 if a figure of the JSON misses this limit, or 'KEY>=X'. Repeat it for several.",
)


def exit_if_missed(checks: Sequence["Check"]) -> None:
    """Name each figure that misses its limit, and exit with 3 if any does."""
    from ..measure.gate import misses

    if missed := misses(checks):
        click.echo("\n".join(missed), err=True)
        raise click.exceptions.Exit(_MISSED)


@click.command(
    cls=Command,
    notes_in_result=True,
    headings={
        "Providers and groups": ["--user-attributes", "--item-attributes", "--provider", "--sensitive", "--threshold"]
    },
)
@click.argument("lists", nargs=-1, required=True, type=options.FILE)
@click.option("--held-out", type=options.FILE, metavar="FILE", help="What users went on to choose: user, item.")
@click.option("--positions", type=options.POSITIVE, metavar="K", help="How many count. Default: the longest list's.")
@options.exposure("log")
@require
@options.attributes
@click.option("--provider", metavar="COLUMN", help="The column of the item attributes that names providers.")
@click.option("--sensitive", multiple=True, metavar="COLUMN", help="Groups of users or items. Repeat it to cross them.")
@options.threshold
@options.layout("user", "item", "score", "position", "grade")
@options.seed
@options.jobs
@options.common
def evaluate(as_json: bool, **given: Any) -> None:
    """Measure what any recommender's lists deliver, and to whom.

    LISTS have user, item and a position, rank or score, or are policies or TREC runs. The later ones are compared
    with the first, and --require applies to the last. Give --item-attributes, so that items never listed count too.

    \b
    Example:
      fairrec evaluate served.csv --held-out clicks.csv --item-attributes items.csv --provider shop
    """
    from ..api.evaluate import EvaluateJob, run_evaluation

    records = run_evaluation(EvaluateJob(**given), context.record_store())
    if as_json:
        console.print_json(records)
    else:
        from ..report.evaluations import print_evaluation

        print_evaluation(records)
    exit_if_missed(records[-1].requirements)
