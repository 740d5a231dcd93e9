"""`fairrec rank`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..runtime import progress
from ..runtime.errors import require
from ..tables.columns import Layout
from . import console, context, options
from .command import Command

if TYPE_CHECKING:
    from ..evaluation.markets import MarketSettings, NamedMarket


def _count(text: str) -> int | str:
    return "all" if text.lower() == "all" else int(text)


_count.__name__ = "number or 'all'"


@click.command(cls=Command)
@click.argument("task", required=False)
@click.option("--market", is_flag=True, help="Rank the papers' synthetic market.")
@click.option("--relevance", type=options.FILE, help="Rank from a table of user, item, relevance, or a .npy matrix.")
@click.option("--model", type=options.FILE, help="Rank from a model that `train` saved.")
@click.option("--users", type=_count, metavar="N|all", help="A seeded sample. Default: 1000, or all of a file.")
@click.option("--items", type=_count, metavar="N|all", help="The most rated. Default: 500, or all of a file.")
@click.option("--positions", type=options.POSITIVE, default=10, metavar="K", help="A list's length. Default: 10.")
@click.option(
    "--method",
    multiple=True,
    metavar="M",
    shell_complete=options.names_in("ranking.solvers", "SOLVERS", "auto", "all"),
    help="sinkhorn, block-ascent, greedy, exposure-fair, max-relevance or uniform. Repeat it, or say all. "
    "Default: auto.",
)
@click.option(
    "--exposure",
    type=click.Choice(["inverse", "log", "exp", "flat"]),
    default="inverse",
    help="How attention falls with position. Default: inverse.",
)
@click.option("--keep-utility", type=float, metavar="X", help="Keep this share of max-relevance's user utility.")
@click.option("--min-relevance", type=float, default=0.0, metavar="X", help="Never show a pair with less.")
@click.option("--include-rated", is_flag=True, help="Also show users what they have rated.")
@click.option("--tol", type=float, default=1e-4, metavar="X", help="block-ascent's certified gap. Default: 1e-4.")
@click.option("--max-iter", type=options.POSITIVE, metavar="N", help="Stop a solver after so many iterations.")
@click.option("--eps", type=float, default=1.0, metavar="X", help="sinkhorn's entropy weight. Default: 1.")
@click.option("--policy", type=options.FILE, help="Write the probabilities here.")
@click.option("--lists", type=options.FILE, help="Write one drawn ranking per user here; .trec for a TREC run.")
@click.option("--evaluate", type=options.FILE, help="Also score these lists, or this policy.")
@click.option("--attributes", type=options.FILE, help="A table of items, for each group's share of impact.")
@click.option("--sensitive", metavar="COLUMN", help="The column of --attributes that has the groups.")
@options.threshold
@options.layout("user", "item", "score")
@options.seed
@options.jobs
@options.scheduler
@options.common
def rank(
    method: tuple[str, ...],
    policy: Path | None,
    lists: Path | None,
    evaluate: Path | None,
    layout: Layout,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Rank fairly to items, beside max-relevance and uniform.

    Relevance comes from TASK (by default the one last prepared), --market, --relevance or --model.

    \b
    Example:
      fairrec rank --market --keep-utility 0.95 --lists lists.csv
    """
    from ..evaluation import list_files
    from ..evaluation.markets import MarketSettings
    from ..evaluation.rank_record import RankRecord
    from ..evaluation.trial import REFERENCES, Trial, choose_methods, draw_lists
    from ..ranking.solution import SolverSettings
    from ..reporting.ranking_studies import ranking_studies
    from ..reporting.ranking_tables import study_tables
    from ..reporting.terminal import print_tables
    from ..runtime.cluster import open_pool
    from ..tables.writing import require_table_path, write_table

    settings = SolverSettings(**{key: flags.pop(key) for key in ("tol", "max_iter", "eps", "keep_utility")})
    scope = MarketSettings(**{key: flags.pop(key) for key in MarketSettings.__dataclass_fields__})
    single = len(set(method)) <= 1 and "all" not in method
    require(single or not (policy or lists), "--policy and --lists need a single --method.")
    if policy:
        require_table_path(policy)
    if lists:
        require_table_path(lists, list_files.LIST_SUFFIXES)
    with open_pool(jobs, scheduler) as pool:
        catalogue = _catalogue(scope, layout, **flags)
        methods = choose_methods(method, catalogue.market, settings)
        if lists:
            list_files.require_listable(catalogue, lists)
        theirs = evaluate and list_files.read_policy(evaluate, catalogue, layout)
        trial, results = Trial(catalogue, pool), []

        def keep(record: RankRecord) -> None:
            results.append(context.record_store().keep(record))

        for name in methods:
            record, found = trial.run(name, settings)
            if policy:
                write_table(policy, list_files.policy_tables(catalogue, found))
            if lists:
                drawn, figures = draw_lists(catalogue, found, scope.seed, pool)
                record = replace(record, lists=figures)
                list_files.write_lists(catalogue, drawn, lists, name)
            keep(record)
        if theirs:
            keep(trial.evaluate(*theirs))
        for name in REFERENCES:
            if name not in methods:
                keep(trial.run(name, settings)[0])
    tables = study_tables(ranking_studies(results)[0])
    if as_json:
        console.print_json(results)
        for note in tables[0].notes[1:]:
            progress.note(note)
    else:
        print_tables(tables)


def _catalogue(
    scope: "MarketSettings",
    layout: Layout,
    task: str | None,
    market: bool,
    relevance: Path | None,
    model: Path | None,
    attributes: Path | None,
    sensitive: str | None,
    threshold: float | None,
) -> "NamedMarket":
    from ..evaluation import markets
    from ..rating.model import read_model

    sources = sum(map(bool, (task, market, relevance, model)))
    require(sources <= 1, "Give only one of TASK, --market, --relevance and --model.")
    require((attributes is None) == (sensitive is None), "--attributes and --sensitive go together.")
    if market:
        chosen = markets.synthetic_catalogue(scope)
    elif relevance:
        chosen = markets.relevance_catalogue(relevance, scope, layout)
    elif model:
        chosen = markets.model_catalogue(read_model(model), model.stem, scope)
    else:
        chosen = markets.task_catalogue(context.task(task), scope)
    return chosen.with_attributes(attributes, sensitive, threshold, layout) if attributes and sensitive else chosen
