"""What a log of impressions shows: whether the clicks held, for whom, and where they fell."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ..measure.click_metrics import ClickRates
from ..measure.record import EvaluateRecord
from .charts import Canvas, Chart, draw_estimates, percent_axis
from .list_findings import change_by_group, largest_groups, stated_change
from .list_tables import by_group, change_notes
from .table import MISSING, Cell, Column, ReportTable, change, columns, figure, panels

Arms = Sequence[tuple[str, EvaluateRecord]]
"""Each after its label, with the reference first."""

_ARMS_PER_PANEL = 4
_FIGURES = ("click_rate", "clicks_per_user")


def click_tables(arms: Arms) -> list[ReportTable]:
    """Return the clicks of everyone, of each group of users, and at each position."""
    first, column = arms[0][1], arms[0][1].params.get("click")
    key = f"Clicks are the sums of the column {column!r}, and the rate is per impression."
    key += " Users who never clicked count." * bool(first.users)
    tables = [
        _rates_table("Clicks", "arm", arms, first, [key, *change_notes(arms, arms[-1][1].reference)]),
        _rates_table("Clicks of each group of users", "group", by_group(arms, "user_groups"), first),
        *(_position_table(some) for some in panels(arms, _ARMS_PER_PANEL)),
    ]
    return [table for table in tables if table.rows]


def _rate(value: float | None, log: EvaluateRecord) -> str:
    """Write a click rate: in percent, unless the clicks are amounts."""
    if value is None or log.clicks_are_amounts:
        return figure(value)
    return f"{value:.2%}" if value >= 0.001 or not value else f"{100 * value:.2g}%"


def _amount(value: float | None) -> str:
    return MISSING if value is None else f"{value:,.0f}" if value >= 1000 or value % 1 == 0 else f"{value:.3f}"


def _rates_table(
    title: str, heading: str, subjects: Sequence[tuple[str, ClickRates]], log: EvaluateRecord, notes: Sequence[str] = ()
) -> ReportTable:
    """Without users, two of the columns are left out."""
    headings = [heading, "users", "impressions", "clicks", "click rate", "per user"]
    kept = range(len(headings)) if log.users else (0, 2, 3, 4)
    rows = [[row[place] for place in kept] for name, rates in subjects for row in _rate_rows(name, rates, log)]
    return ReportTable(title, columns(*(headings[place] for place in kept)), rows, notes)


def _rate_rows(name: str, rates: ClickRates, log: EvaluateRecord) -> Iterator[list[str]]:
    """Yield the figures, and under them whichever intervals and changes there are."""
    writers: list[Callable[[float | None], str]] = [partial(_rate, log=log), _amount]
    counts = map(_amount, (getattr(rates, "users", None), rates.impressions, rates.clicks))
    yield [name, *counts, *(write(getattr(rates, key)) for key, write in zip(_FIGURES, writers, strict=True))]
    for label, ending in (" 95% interval", "_interval"), (" change", "_change"), (" 95% interval", "_change_interval"):
        found = [getattr(rates, key + ending) for key in _FIGURES]
        cells = [
            " to ".join(map(change if "change" in ending else write, value if isinstance(value, tuple) else [value]))
            for value, write in zip(found, writers, strict=True)
        ]
        if found != [None, None]:
            yield [label, "", "", "", *cells]


def _position_table(arms: Arms) -> ReportTable:
    def cell(log: EvaluateRecord, position: int) -> tuple[str, ...]:
        if position >= len(log.click_rate_by_position):
            return "", MISSING
        return _amount(log.clicks_by_position[position]), _rate(log.click_rate_by_position[position], log)

    used = sorted({place for _, log in arms for place, count in enumerate(log.impressions_by_position) if count})
    rows: list[list[Cell]] = [[str(position + 1), *(cell(log, position) for _, log in arms)] for position in used]
    headings = [Column("position"), *(Column(label, ("clicks", "rate")) for label, _ in arms)]
    return ReportTable("Clicks at each position", headings, rows)


def click_sentences(arms: Arms) -> list[str]:
    """Say how much the reference's users clicked, and how each other arm differs."""
    sentences = []
    for label, log in arms:
        rate = _rate(log.click_rate, log)
        if log.reference is None:
            sentences.append(f"In {label}, the click rate is {rate}, over {log.impressions:,} impressions.")
            continue
        parts = [
            f"In {label}, it is {rate}." if sentences else f"In {label}, the click rate is {rate}.",
            stated_change(f"Against {log.reference}, that is a change of", log, "click_rate"),
            stated_change("Clicks per user change by", log, "clicks_per_user"),
            f"By group, {clause}" if (clause := change_by_group(log.user_groups, "click_rate", "click rate")) else "",
        ]
        sentences.append(" ".join(filter(None, parts)))
    return sentences


def click_chart(arms: Arms) -> Chart:
    """Return each arm's click rate, for everyone and for the largest groups of users."""
    caption = "The click rate of each arm, with 95% intervals. Read a change by its own interval, not by their overlap."
    return Chart("click-rate", caption, [log for _, log in arms], partial(_draw_rates, arms))


def _draw_rates(arms: Arms, canvas: Canvas) -> None:
    names = largest_groups(arms, "click_rate")
    series = {}
    for label, log in arms:
        rates: list[ClickRates] = [log, *(group for group in log.user_groups if group.group in names)]
        series[label] = [(one.click_rate, one.click_rate_interval) for one in rates]
    axes = draw_estimates(canvas, ["all impressions", *names], series)
    axes.set(xlabel="per impression" if arms[0][1].clicks_are_amounts else "click rate", xlim=(0, None))
    if not arms[0][1].clicks_are_amounts:
        percent_axis(axes.xaxis)
