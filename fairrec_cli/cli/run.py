"""`fairrec run`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..runtime.errors import require
from ..tables.columns import Layout
from . import console, context, options

if TYPE_CHECKING:
    from ..evaluation.run_record import RunRecord


@click.command()
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@options.rating_method(multiple=True)
@click.option("--folds", type=click.IntRange(min=2), default=5, metavar="N", help="Default: 5.")
@options.training(grid=True)
@click.option("--predictions", type=options.FILE, help="Write every held-out prediction here.")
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
    **training: Any,
) -> None:
    """Cross-validate rating methods, and store their records.

    TASK defaults to the one last prepared. A grid that was interrupted goes on where it stopped.

    \b
    Example:
      fairrec run --method baseline --method quantile --strength 0.5 --strength 1
    """
    from ..reporting import rating_tables
    from ..reporting.rating_studies import rating_studies
    from ..reporting.terminal import print_tables

    require((external is None) == (name is None), "--external and --name go together.")
    if external and name is not None:
        trains = method or predictions or any(training.values())
        require(len(tasks) <= 1 and not trains, "--external takes one task, and no flags for training.")
        records = [_score_external(tasks[0] if tasks else None, external, name, layout, folds, seed)]
    else:
        records = _cross_validate(tasks, method, training, folds, seed, predictions, jobs, scheduler)
    if as_json:
        console.print_json(records)
        return
    done = rating_studies(records)
    compared = [study for study in done if any(map(rating_tables.published_figures, study.records))]
    print_tables(
        [table for study in done for table in rating_tables.study_tables(study)] + rating_tables.table_2(compared)
    )


def _score_external(task: str | None, path: Path, name: str, layout: Layout, folds: int, seed: int) -> "RunRecord":
    from ..evaluation.folds import Split
    from ..evaluation.predictions import score_external

    record = score_external(Split(context.task(task), folds, seed), path, name, layout)
    return context.record_store().keep(record)


def _cross_validate(
    names: tuple[str, ...],
    methods: tuple[str, ...],
    flags: dict[str, Any],
    folds: int,
    seed: int,
    output: Path | None,
    jobs: int | None,
    scheduler: str | None,
) -> list["RunRecord"]:
    from ..evaluation.cross_validation import in_order, run_and_store
    from ..evaluation.folds import Split
    from ..rating.training import Training, grid, spell_methods
    from ..runtime.cluster import open_pool

    training, methods = Training(**flags), spell_methods(methods)
    tasks = [context.task(name) for name in dict.fromkeys(names) or [None]]
    plans = [(task, grid(task, methods, training)) for task in tasks]
    store, records = context.record_store(), []

    def work() -> Iterator[tuple[Split, "RunRecord", Any]]:
        with open_pool(jobs, scheduler) as pool:
            for task, settings in plans:
                split, done = Split(task, folds, seed), []
                resume = len(settings) > len(methods) and not output
                for record, values in run_and_store(split, settings, pool, store, resume):
                    done.append(record)
                    yield split, record, values
                records.extend(in_order(split, settings, done))

    if output:
        from ..evaluation.predictions import prediction_table
        from ..tables.writing import require_table_path, write_table

        require_table_path(output)
        write_table(output, (prediction_table(*result) for result in work()))
    else:
        for _ in work():
            pass
    return records
