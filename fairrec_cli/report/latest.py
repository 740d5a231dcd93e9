"""The order of the page: the latest run first, and the runs that it supersedes last."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..data.records import Record
from ..ranking.problem import GENERAL_METHOD
from .page import Section
from .topics import Topic, sections_on, topic_of

_ADD_UP = (Topic.RATINGS, Topic.PAPERS_RANKING)
"""The papers' results are gathered over many runs, so no run supersedes another."""


class _Run(NamedTuple):
    """The records that one command, or one call of the library, stored."""

    started: str | None
    records: dict[str, Record]

    @property
    def points(self) -> set[str]:
        return {key for key, record in self.records.items() if record.method == GENERAL_METHOD}


def latest_first(records: Sequence[Record], log: Mapping[str, Sequence[str]], margin: float) -> list[Section]:
    """Return the sections of the latest run on each topic, the newest first, and then all that have earlier runs.

    Args:
        records: Those that the log lacks are older than the rest. They come newest first, and go by their commands.
        log: As `Workspace.runs` returns it.
        margin: The share of quality that recommended lists may lose.
    """
    runs, latest_run_on = _runs(records, log), dict[Topic, _Run]()
    for run in runs:
        for record in run.records.values():
            latest_run_on.setdefault(topic_of(record), run)
    latest, earlier = list[Section](), list[Section]()
    for topic, run in latest_run_on.items():
        if topic in _ADD_UP:
            latest += sections_on(topic, records)
            continue
        leading = {} if _is_superseded(topic, list(latest_run_on)) else _with_its_trade_off(run, runs)
        for section in sections_on(topic, list(leading.values()), margin=margin):
            latest.append(replace(section, started=run.started))
        for section in sections_on(topic, records):
            if any(record.key not in leading for record in section.records):
                earlier.append(replace(section, is_earlier=True))
    return [*latest, *earlier]


def _is_superseded(topic: Topic, newest_first: list[Topic]) -> bool:
    """A later ranking measures the plain sort itself, so it answers all that an evaluation of lists did."""
    return topic is Topic.LISTS and Topic.OWN_RANKING in newest_first[: newest_first.index(topic)]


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
