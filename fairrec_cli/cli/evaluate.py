"""`fairrec evaluate`."""

from typing import Any

import click

from . import console, context, options
from .command import Command


@click.command(
    cls=Command, headings={"--click": "A live test", "--user-attributes": "Providers and groups"}, notes_in_result=True
)
@click.argument("lists", nargs=-1, required=True, type=options.TABLE)
@options.held_out
@click.option(
    "--seen", type=options.TABLE, metavar="FILE", help="What it was trained on, for the figures of popularity."
)
@click.option(
    "--positions",
    type=options.POSITIVE,
    multiple=True,
    metavar="K",
    help="How many count. Repeat it for several cut-offs. Default: the longest list's.",
)
@options.exposure("log")
@options.require
@options.rules
@click.option("--per-user", type=options.FILE, metavar="FILE", help="Write each user's own figures.")
@click.option("--click", metavar="COLUMN", help="Read a log of impressions, with its clicks, orders or revenue here.")
@click.option("--by", metavar="COLUMN", help="Split one table by this column, such as the arm or the algorithm.")
@click.option(
    "--against", metavar="NAME", help="The arm or file that the others are compared with. Default: the first."
)
@options.attributes
@click.option("--provider", metavar="COLUMN", help="The column of the item attributes that names providers.")
@options.weight
@options.groups
@options.threshold
@options.layout("user", "item", "score", "position", "grade")
@options.seed
@options.jobs
@options.common
def evaluate(as_json: bool, **given: Any) -> None:
    """Measure what any recommender's lists deliver, and to whom.

    LISTS have user, item and a position, rank or score, or are policies or TREC runs. The later ones are compared
    with the first, and the last must meet --require and --rules; with --click, --by or --against, all but the
    reference must. Give --item-attributes, so that items never listed count too.

    \b
    Example:
      fairrec evaluate served.csv --held-out later-clicks.csv --item-attributes items.csv --provider shop
    """
    from ..api.evaluate import run_evaluation
    from ..api.evaluate_plan import EvaluateJob

    is_piped = console.pipes_a_file(as_json, given["per_user"])
    evaluation = run_evaluation(EvaluateJob(**given), context.record_store())
    if as_json:
        console.print_json(evaluation.records)
    elif not is_piped:
        from ..report.evaluations import print_evaluation

        print_evaluation(evaluation.records)
    console.exit_if_missed(evaluation.misses())
