"""`fairrec rank`."""

import sys
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

import click

from ..runtime.errors import require
from . import console, context, options
from .command import Command

_HEADINGS = {
    "--relevance": "What most people need",
    "--user-attributes": "Weights and groups",
    "--keep-each": "Finer control",
    "--model": "The papers' models, markets and methods",
}


def _count(text: str) -> int | str:
    return "all" if text.lower() == "all" else int(text)


_count.__name__ = "number or 'all'"


def _welfares() -> list[str]:
    """Each welfare goes by the name of its file. Importing them would slow `--help`."""
    files = iter_modules([str(Path(__file__).parents[1] / "ranking" / "welfare")])
    return [file.name.replace("_", "-") for file in files if not file.name.startswith("_")]


@click.command(cls=Command, headings=_HEADINGS, notes_in_result=True)
@click.argument("task", required=False)
@click.option(
    "--relevance",
    type=options.TABLE,
    metavar="FILE",
    help="A table, folder or URI of user, item, score; a .npy matrix; an .npz of factors or a sparse matrix.",
)
@options.exclude
@click.option(
    "--calibrate-on",
    type=options.TABLE,
    metavar="FILE",
    help="Turn scores into chances of a hit, by clicks that the model was not trained on.",
)
@options.item_attributes
@click.option("--provider", metavar="COLUMN", help="Be fair to the values of this column of the item attributes.")
@click.option(
    "--welfare",
    default="nash",
    metavar="W",
    shell_complete=options.names_in("ranking.welfare", "WELFARES"),
    help=f"What fair means: {', '.join(_welfares())}. Default: nash.",
)
@click.option(
    "--keep-utility",
    type=float,
    multiple=True,
    metavar="X",
    help="Keep this share of the most useful lists' utility. Repeat it for the trade-off. Default: 0.95. 0 lifts it.",
)
@options.rules
@click.option(
    "--positions", type=options.POSITIVE, metavar="K", help="A list's length. Default: 10, or a measured curve's."
)
@options.held_out
@click.option(
    "--lists", type=options.TABLE, metavar="FILE", help="One list per user. It may be a folder, or a .trec run."
)
@click.option("--ranker", type=options.FILE, metavar="FILE", help="The prices, to rank one request at a time.")
@options.user_attributes
@options.weight
@options.groups
@options.threshold
@click.option(
    "--keep-each",
    type=float,
    metavar="X",
    help="Keep this share of its user's best utility in every list. "
    "Default: 0.9, or less under a --keep-utility below 0.95. 0 lifts it.",
)
@options.exposure(None)
@click.option("--merit", type=float, metavar="ALPHA", help="Weigh Nash welfare by total relevance to this power.")
@click.option("--min-relevance", type=float, metavar="X", help="Never show a pair with less.")
@options.filler
@click.option("--include-rated", is_flag=True, help="For a task, a model or factors: show what users have seen too.")
@click.option("--users", type=_count, metavar="N|all", help="A seeded sample. Default: all of a file, or 1000.")
@click.option(
    "--items", type=_count, metavar="N|all", help="The most rated, or highest scored. Default: all of a file, or 500."
)
@click.option(
    "--evaluate", type=options.FILE, multiple=True, metavar="LISTS", help="Also measure these. May be repeated."
)
@options.require
@click.option("--policy", type=options.FILE, metavar="FILE", help="Probabilities, which keep the floors on average.")
@click.option(
    "--tol",
    type=float,
    metavar="X",
    help="block-ascent's proven gap. Default: 1e-4 for Nash, else 1e-3, or in buckets 2e-3. "
    "With sinkhorn, the gradient's norm to stop at.",
)
@click.option("--max-iter", type=options.POSITIVE, metavar="N", help="Stop a solver after so many iterations.")
@click.option("--model", type=options.FILE, metavar="FILE", help="A model that `train` saved.")
@click.option("--market", is_flag=True, help="The papers' synthetic market.")
@click.option(
    "--method",
    multiple=True,
    metavar="M",
    shell_complete=options.names_in("papers.methods", "RANKING_METHODS", "auto", "all"),
    help="block-ascent, sinkhorn, greedy, exposure-fair, max-relevance or uniform. Repeat it, or say all. "
    "Default: auto.",
)
@click.option("--eps", type=float, metavar="X", help="sinkhorn's entropy weight. Default: 1.")
@options.layout("user", "item", "score", "position", "grade")
@options.seed
@options.jobs
@options.scheduler
@options.common
def rank(task: str | None, relevance: Path | None, as_json: bool, **given: Any) -> None:
    """Make lists that are fair to items or sellers, and measure what that costs.

    Give your recommender's scores as --relevance. Sorting by score (max-relevance) and random lists (uniform) are
    always measured too. Without scores, it ranks a prepared TASK, which is by default the last and may be delicious.

    \b
    Example:
      fairrec rank --relevance relevance.csv --item-attributes items.csv --provider shop --lists lists.csv
    """
    from ..api.rank import run_ranking
    from ..api.rank_plan import RankJob
    from ..measure.gate import misses
    from ..report.rankings import print_ranking

    has_file = bool(relevance or given["model"] or given["market"])
    require(not (task and has_file), "Give only one of TASK, --market, --relevance and --model.")
    piped = console.pipes_a_file(as_json, given["lists"], given["policy"], given["ranker"])
    job = RankJob.of(given | {"relevance": relevance if has_file else context.task(task)})
    _, _, records = run_ranking(job, context.record_store())
    if as_json:
        console.print_json(records)
    else:
        print_ranking(records, sys.stderr if piped else None)
    console.exit_if_missed(misses([check for record in records for check in record.requirements]))
