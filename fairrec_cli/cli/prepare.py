"""`fairrec prepare`."""

from typing import Any

import click

from . import console, context, options


@click.command()
@click.argument("source", type=click.Path())
@click.option("--sensitive", metavar="FEATURE", help="A data set's feature, a column, or popularity.")
@click.option("--name", metavar="TASK", help="Default: the source and the feature, such as ml1m-year.")
@click.option("--from", "origin", type=options.FILE, help="A data set's archive or folder, in place of downloading.")
@click.option("--url", help="Download the data set from here.")
@click.option("--users", type=int, help="Synthetic users. Default: 2000.")
@click.option("--items", type=int, help="Synthetic items. Default: 500.")
@click.option("--ratings", type=int, help="Synthetic ratings. Default: 30 a user.")
@click.option("--attributes", type=options.FILE, help="A table of users or of items that has the sensitive column.")
@options.threshold
@click.option(
    "--duplicates",
    type=click.Choice(["error", "last", "mean"]),
    default="error",
    help="What to do with a pair that is rated twice. Default: error.",
)
@click.option("--scale", type=float, nargs=2, metavar="LOW HIGH", help="Refuse ratings outside this.")
@options.layout("user", "item", "rating")
@options.seed
@options.common
def prepare(source: str, as_json: bool, **recipe: Any) -> None:
    """Make a task: ratings with a sensitive feature.

    \b
    SOURCE is a file of ratings, or a data set with these features:
      ml1m, ml100k   year, gender, age, occupation
      sushi          age, gender, seafood
      flixster       popularity
      synthetic      group, popularity

    \b
    Example:
      fairrec prepare ratings.csv --sensitive gender
    """
    from concurrent.futures import ThreadPoolExecutor

    from ..data.preparing import TaskSettings, prepare_task
    from ..papers.published import data_label
    from ..reporting.summaries import task_table
    from ..reporting.terminal import print_tables

    workspace = context.workspace()
    task = prepare_task(source, TaskSettings(**recipe), workspace.datasets)
    with ThreadPoolExecutor(1) as thread:
        figures = thread.submit(lambda: (task.summary(), task.fingerprint))
        workspace.save_task(task)
    summary, fingerprint = figures.result()
    summary = {
        "task": task.name,
        "data": data_label(task.source, task.sensitive, summary),
        "sensitive": task.sensitive,
        "owner": task.owner,
        "fingerprint": fingerprint,
    } | summary
    if as_json:
        console.print_json(summary)
    else:
        print_tables([task_table(summary)])
