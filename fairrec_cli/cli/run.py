"""`fairrec run`."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from ..runtime import notices
from ..runtime.errors import require, setting
from ..tables.columns import Layout
from . import console, context, options
from .command import Command


@click.command(cls=Command, headings={"--factors": "Training", "--external": "Your own method"})
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@options.rating_method(multiple=True)
@click.option("--folds", type=click.IntRange(min=2), default=5, metavar="N", help="Default: 5.")
@click.option("--predictions", type=options.FILE, help="Write every held-out prediction here.")
@options.training(grid=True)
@click.option("--external", type=options.FILE, help="Score your own held-out predictions instead.")
@click.option("--name", help="What reports call the --external method.")
@options.layout("user", "item", "score")
@options.seed
@options.jobs
@options.scheduler
@options.common
def run(
    tasks: tuple[str, ...],
    method: tuple[str, ...],
    folds: int,
    predictions: Path | None,
    external: Path | None,
    name: str | None,
    layout: Layout,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Cross-validate rating methods, and store their records.

    TASK defaults to the one last prepared. A grid that was interrupted goes on where it stopped.

    \b
    Example:
      fairrec run --method baseline --method quantile --strength 0.5 --strength 1
    """
    from ..api.cross_validate import run_external, run_methods
    from ..report.ratings import run_tables
    from ..report.render import print_tables

    require((external is None) == (name is None), "--external and --name go together.")
    trains = method or predictions or any(choices.values())
    require(not external or (len(tasks) <= 1 and not trains), "--external takes one task, and no flags for training.")
    piped = console.pipes_a_file(as_json, predictions)
    chosen, store = [context.task(task) for task in dict.fromkeys(tasks) or [None]], context.record_store()
    if external and name is not None:
        _warn_of_idle({"jobs": jobs, "scheduler": scheduler}, "--external trains nothing")
        records = [run_external(chosen[0], external, name, layout, folds=folds, seed=seed, store=store)]
    else:
        _warn_of_idle(vars(layout), "only --external reads a table")
        records = run_methods(
            chosen,
            method,
            choices,
            folds=folds,
            seed=seed,
            predictions=predictions,
            store=store,
            jobs=jobs,
            scheduler=scheduler,
        )
    if as_json:
        console.print_json(records)
    else:
        with redirect_stdout(sys.stderr if piped else sys.stdout):
            print_tables(run_tables(records))


def _warn_of_idle(given: Mapping[str, object], why: str) -> None:
    for keyword, value in given.items():
        if value is not None:
            notices.no_effect(setting(keyword), why)
