"""What a log of impressions shows: whether the clicks held, for whom, and where they fell."""

from collections.abc import Sequence
from functools import partial

from ..measure.click_metrics import ClickRates
from ..measure.engine import metrics_of
from ..measure.record import EvaluateRecord
from ..runtime.words import counted, series
from .charts import Canvas, Chart, draw_estimates, percent_axis
from .list_findings import change_by_group, largest_groups, stated_change
from .list_tables import by_group, change_notes, figure_of, label_of, metric_rows
from .table import MISSING, Cell, Column, ReportTable, columns, figure, panels

Arms = Sequence[tuple[str, EvaluateRecord]]
"""Each after its label, with the reference first."""

_ARMS_PER_PANEL = 4
_ARMS_NAMED = 6
_OF_CLICKS = "the click rate", "clicks per user"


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
    """A column that does not apply, as those of users may not, is left out."""

    def write(rates: object, key: str) -> str:
        if "_change" in key or (value := getattr(rates, key)) is None:
            return figure_of(rates, key)
        one = partial(_rate, log=log) if key.startswith("click_rate") else _amount
        return " to ".join(map(one, value)) if isinstance(value, tuple) else one(value)

    counts = [key for key in ("users", "impressions", "clicks") if getattr(log, key) is not None]
    keys = [key for key, metric in metrics_of(ClickRates).items() if metric.label and getattr(log, key) is not None]
    rows = [
        row
        for name, rates in subjects
        for row in metric_rows([name, *(write(rates, key) for key in counts)], rates, keys, write)
    ]
    return ReportTable(title, columns(heading, *counts, *map(label_of, keys)), rows, notes)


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
    """Say how each arm differs from the reference, and then what each one's click rate is."""
    first, sentences = arms[0][1], []
    column = first.params.get("click")
    rate, each = (f"{column} per impression", f"{column} per user") if first.clicks_are_amounts else _OF_CLICKS
    for label, log in arms:
        parts = [
            stated_change(f"In {label}, against {log.reference}, {rate} changes by", log, "click_rate"),
            stated_change(f"The change in {each} is", log, "clicks_per_user"),
            f"By group, {clause}" if (clause := change_by_group(log.user_groups, "click_rate", rate)) else "",
        ]
        sentences += [" ".join(filter(None, parts))] if any(parts) else []
    rates = [f"{_rate(log.click_rate, log)} in {label}" for label, log in arms]
    top = f" in the first {counted(first.positions, 'position')}" if first.impressions_by_position else ""
    return [*sentences, f"Over all impressions{top}, {rate} is {series(rates, _ARMS_NAMED)}."]


def click_chart(arms: Arms) -> Chart:
    """Return each arm's click rate, for everyone and for the largest groups of users."""
    caption = "The click rate of each arm, with 95% intervals. Read a change by its own interval, not by their overlap."
    return Chart("click-rate", caption, [log for _, log in arms], partial(_draw_rates, arms))


def _draw_rates(arms: Arms, canvas: Canvas) -> None:
    names = largest_groups(arms, "click_rate")
    series = {}
    for label, log in arms:
        groups = {group.group: group for group in log.user_groups}
        rates: list[ClickRates] = [log, *(groups[name] for name in names)]
        series[label] = [(one.click_rate, one.click_rate_interval) for one in rates]
    axes = draw_estimates(canvas, ["all impressions", *names], series)
    axes.set(xlabel="per impression" if arms[0][1].clicks_are_amounts else "click rate", xlim=(0, None))
    if not arms[0][1].clicks_are_amounts:
        percent_axis(axes.xaxis)
