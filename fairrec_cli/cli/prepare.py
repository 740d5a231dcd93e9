"""`fairrec prepare`."""

from typing import Any

import click

from ..tables.columns import Layout
from . import console, context, options
from .command import Command


@click.command(
    cls=Command, headings={"--from": "Data sets", "--users": "Synthetic data", "--user-attributes": "Your own ratings"}
)
@click.argument("source", type=click.Path())
@click.option(
    "--sensitive",
    multiple=True,
    metavar="FEATURE",
    help="A data set's feature, a column, or popularity. Repeat it to cross several.",
)
@click.option("--name", metavar="TASK", help="Default: the source and the feature, such as ml1m-year.")
@click.option("--replace", is_flag=True, help="Replace a stored task of this name that has other data.")
@click.option("--from", "origin", type=options.FILE, help="A data set's archive or folder, in place of downloading.")
@click.option("--url", help="Download the data set from here.")
@click.option("--users", type=int, help="Synthetic users. Default: 2000.")
@click.option("--items", type=int, help="Synthetic items. Default: 500.")
@click.option("--ratings", type=int, help="Synthetic ratings. Default: 30 a user.")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", help="Of synthetic data. Default: 0.")
@options.attributes
@options.threshold
@click.option(
    "--duplicates",
    type=click.Choice(["error", "last", "mean"]),
    default="error",
    help="What to do with a pair that is rated twice. Default: error.",
)
@click.option("--scale", type=float, nargs=2, metavar="LOW HIGH", help="Refuse ratings outside this.")
@options.layout("user", "item", "rating")
@options.jobs
@options.common
def prepare(source: str, layout: Layout, as_json: bool, **settings: Any) -> None:
    """Make a task: ratings with a sensitive feature.

    \b
    SOURCE is a file of ratings, or a data set with these features:
      ml1m, ml100k   year, gender, age, occupation
      sushi          age, gender, seafood
      flixster       popularity
      synthetic      group, popularity
      delicious      none: it has no ratings, and is for `rank`

    \b
    Example:
      fairrec prepare ratings.csv --sensitive gender
    """
    from ..api.prepare import prepare as prepare_task
    from ..report.render import print_tables
    from ..report.task_table import task_table

    summary = prepare_task(source, workspace=context.workspace().root, **settings, **vars(layout))._summary
    if as_json:
        console.print_json(summary)
    else:
        print_tables([task_table(summary)])
