"""The order of the page: the latest run first, and the runs that it supersedes last."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ..data.records import Record
from ..measure.record import EvaluateRecord
from ..ranking.problem import GENERAL_METHOD
from ..ranking.record import RankRecord
from . import rankings, ratings
from .evaluations import evaluation_sections
from .page import Section
from .recommendation import USUAL_MARGIN

_SUPERSEDED_BY = {"test": {"test"}, "lists": {"lists", "ranking"}, "ranking": {"ranking"}}
"""The topics whose later runs answer all the questions of each. The papers' results add up over runs instead."""


class _Run(NamedTuple):
    """The records that one command, or one call of the library, stored."""

    started: str | None
    records: dict[str, Record]

    @property
    def points(self) -> set[str]:
        return {key for key, record in self.records.items() if record.method == GENERAL_METHOD}


def latest_first(
    records: Sequence[Record], log: Mapping[str, Sequence[str]] | None = None, margin: float = USUAL_MARGIN
) -> list[Section]:
    """Return the sections of the latest run on each topic, the newest first, and then all that have earlier runs.

    Args:
        records: Those that the log lacks are older than the rest. They come newest first, and go by their commands.
        log: As `Workspace.runs` returns it.
        margin: The share of quality that recommended lists may lose.
    """
    sections_of: dict[str, Callable[[Any], list[Section]]] = {
        "test": evaluation_sections,
        "lists": evaluation_sections,
        "ranking": partial(rankings.own_sections, margin=margin),
        "ratings": partial(ratings.rating_sections, intervals=True),
        "papers": rankings.papers_sections,
    }
    runs, topics = _runs(records, log or {}), list[str]()
    latest, earlier = list[Section](), list[Section]()
    for run in runs:
        for topic in dict.fromkeys(topic for topic in map(_topic, run.records.values()) if topic not in topics):
            of_all_runs = sections_of[topic]([record for record in records if _topic(record) == topic])
            if topic in _SUPERSEDED_BY:
                leading = _with_its_trade_off(run, runs) if _SUPERSEDED_BY[topic].isdisjoint(topics) else {}
                own = sections_of[topic]([record for record in leading.values() if _topic(record) == topic])
                latest += [replace(section, started=run.started) for section in own]
                earlier += [one for one in of_all_runs if any(record.key not in leading for record in one.records)]
            else:
                latest += of_all_runs
            topics.append(topic)
    sections = [*latest, *(replace(section, is_earlier=True) for section in earlier)]
    return [section for section in sections if section.tables or section.findings]


def _topic(record: Record) -> str:
    if isinstance(record, EvaluateRecord):
        return "lists" if record.impressions is None else "test"
    if isinstance(record, RankRecord):
        return "papers" if rankings.is_in_papers_terms(record) else "ranking"
    return "ratings"


def _runs(records: Sequence[Record], log: Mapping[str, Sequence[str]]) -> list[_Run]:
    """Return the runs, newest first. A repeated experiment belongs to each run that carried it out."""
    stored = {record.key: record for record in records}
    runs = [
        _Run(f"{started[:10]} at {started[11:16]} UTC", {key: stored[key] for key in reversed(keys) if key in stored})
        for started, keys in log.items()
    ]
    logged, by_command = {key for keys in log.values() for key in keys}, dict[str | None, _Run]()
    for key, record in stored.items():
        if key not in logged:
            by_command.setdefault(record.command, _Run(None, {})).records[key] = record
    return [*runs, *by_command.values()]


def _with_its_trade_off(run: _Run, runs: Sequence[_Run]) -> dict[str, Record]:
    """Return a run's records. If it repeats one point of a trade-off, as to write its lists, add that trade-off's."""
    trade_offs = (one for one in runs if len(run.points) == 1 and run.points < one.points)
    return next(trade_offs, run).records | run.records
