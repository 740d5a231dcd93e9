"""`fairrec evaluate`."""

from typing import Any

import click

from . import console, context, options
from .command import Command


@click.command(cls=Command, headings={"--user-attributes": "Providers and groups"}, notes_in_result=True)
@click.argument("lists", nargs=-1, required=True, type=options.FILE)
@options.held_out
@click.option("--positions", type=options.POSITIVE, metavar="K", help="How many count. Default: the longest list's.")
@options.exposure("log")
@options.require
@options.rules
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
    with the first, and the last must meet --require and --rules. Give --item-attributes, so that items never listed
    count too.

    \b
    Example:
      fairrec evaluate served.csv --held-out clicks.csv --item-attributes items.csv --provider shop
    """
    from ..api.evaluate import EvaluateJob, run_evaluation
    from ..measure.gate import misses
    from ..measure.rule_check import missed_rules

    records = run_evaluation(EvaluateJob(**given), context.record_store())
    if as_json:
        console.print_json(records)
    else:
        from ..report.evaluations import print_evaluation

        print_evaluation(records)
    console.exit_if_missed([*missed_rules(records[-1].rules), *misses(records[-1].requirements)])
