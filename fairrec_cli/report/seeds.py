"""Records that differ only by their seed: their means, and their spread in tables and figures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from statistics import fmean, stdev
from typing import Any

from ..data.records import AnyRecord
from ..runtime.arrays import Json
from .records import RecordGroup
from .table import MISSING, Cell, Column, ReportTable, columns, figure


def over_seeds(
    name: str, conditions: Sequence[str], records: Sequence[AnyRecord], label: Callable[[list[AnyRecord]], list[str]]
) -> RecordGroup[AnyRecord]:
    """Return a group that has one record of means for each method and its settings. `label` names those records."""
    alike, met = defaultdict(list), Counter[tuple[str, int]]()
    for record in records:
        what = repr((record.method, sorted(record.params.items())))
        met[what, record.seed] += 1  # two records of one seed differ by something else, so they stay apart
        alike[what, met[what, record.seed]].append(record)
    repeats = list(alike.values())
    means = list(map(_mean_record, repeats))
    return RecordGroup(name, conditions, means, label(means), repeats)


def _mean_record(records: Sequence[AnyRecord]) -> AnyRecord:
    if len(records) == 1:
        return records[0]
    notices = list(dict.fromkeys(notice for record in records for notice in record.notices))
    mean: AnyRecord = _mean(records)
    return replace(mean, seed=records[0].seed, notices=notices)


def _mean(values: Sequence[Any]) -> Any:
    """Average figures, also within lists and results. A figure that any seed lacks has no mean.

    Of counts, it takes the largest. Of anything else it takes the first, so read that from each seed's own record.
    """
    first = values[0]
    if all(value == first for value in values):
        return first
    if any(value is None for value in values):
        return None
    if isinstance(first, int | float):
        return max(values) if all(isinstance(value, int) for value in values) else fmean(values)
    if is_dataclass(first) and not isinstance(first, type):
        return replace(
            first, **{one.name: _mean([getattr(value, one.name) for value in values]) for one in fields(first)}
        )
    if type(first) in (list, tuple) and len(set(map(len, values))) == 1:
        return type(first)(map(_mean, zip(*values, strict=True)))
    return first


def spread_tables(group: RecordGroup[AnyRecord], figures: Mapping[str, str]) -> list[ReportTable]:
    """Return a table of some figures over the seeds, if there are several. `figures` has their keys by heading."""
    if len(group.seeds) == 1:
        return []
    rows: list[list[Cell]] = []
    for label, record in group.labelled:
        repeats = group.behind(record)
        cells = [_mean_and_spread([getattr(one, key) for one in repeats]) for key in figures.values()]
        rows.append([label, str(len(repeats)), *cells])
    headings = [*columns("method", "seeds"), *(Column(heading, ("mean", "sd")) for heading in figures)]
    note = "sd: the standard deviation over the seeds that a row has."
    return [ReportTable(f"{group.name}: the spread over seeds", headings, rows, [note])]


def _mean_and_spread(values: Sequence[float | None]) -> tuple[str, str]:
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return MISSING, MISSING
    return figure(fmean(known)), figure(round(stdev(known), 4)) if len(known) > 1 else MISSING


def spread_caption(group: RecordGroup[AnyRecord], spread: str = "bars") -> str:
    """Return the end of a figure's caption, which is empty for one seed."""
    return f" Means over seeds, with {spread} over their range." * (len(group.seeds) > 1)


def plot_mean(axes: Any, points: Sequence[tuple[float, float]], style: Json) -> Any:
    """Draw the mean of a point for each seed, with bars over their range, and return its entry for a legend."""
    across, up = zip(*points, strict=True)
    if len(points) > 1:
        bar: Json = {"color": style["color"], "linewidth": 0.6}
        axes.plot([min(across), max(across)], [fmean(up)] * 2, **bar)
        axes.plot([fmean(across)] * 2, [min(up), max(up)], **bar)
    return axes.plot(fmean(across), fmean(up), **style | {"linestyle": "none"})[0]
