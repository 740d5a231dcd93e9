"""`fairrec rerank`."""

import sys
from pathlib import Path

import click

from ..runtime import progress
from ..tables.columns import Layout
from . import console, options
from .command import Command


@click.command(cls=Command)
@click.argument("ranker", type=options.FILE)
@click.argument("candidates", type=options.FILE)
@click.option("--lists", type=options.FILE, required=True, metavar="FILE", help="Write each request's list here.")
@click.option("--save", type=options.FILE, metavar="RANKER", help="Save it afterwards, with what others saved there.")
@click.option(
    "--relevance", type=options.TABLE, metavar="FILE", help="Scores as for `rank`. CANDIDATES is then a log of visits."
)
@click.option("--include-rated", is_flag=True, help="For factors: show what users have seen too.")
@options.exclude
@options.attributes
@options.layout("user", "item", "score")
@options.common
def rerank(
    ranker: Path,
    candidates: Path,
    lists: Path,
    save: Path | None,
    relevance: Path | None,
    include_rated: bool,
    exclude: tuple[Path, ...],
    user_attributes: Path | None,
    item_attributes: Path | None,
    layout: Layout,
    as_json: bool,
) -> None:
    """Make fair lists one request at a time, with a RANKER from `rank --ranker`.

    CANDIDATES has the columns user, item and score, and optionally request. It is taken in order, so keep each
    request's rows together. With --relevance it needs only the column user, and each row is one visit.

    \b
    Example:
      fairrec rerank ranker.npz relevance.csv --lists lists.csv
    """
    from ..api.rerank import rerank as run
    from ..report.render import print_tables
    from ..report.stream import stream_tables

    piped = console.pipes_a_file(as_json, lists, save)
    report = run(
        ranker, candidates, lists, save, user_attributes, item_attributes, exclude, layout, relevance, include_rated
    )
    progress.say(f"Wrote the lists to {lists}" + (f", and the ranker to {save}." if save else "."))
    if as_json:
        console.print_json(report)
    else:
        print_tables(stream_tables(report), sys.stderr if piped else None)
