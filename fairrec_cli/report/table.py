"""A table as every renderer receives it, and how figures are written in one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from ..measure.engine import Metric

T = TypeVar("T")

MISSING = "-"
DATA_NOTES = {
    "synthetic": "synthetic data",
    "differs": "not the published set, so not compared with the paper",
}


class Best(str):
    """A figure to be shown in bold."""


class Alarm(str):
    """A verdict that a reader must not miss."""


Cell = str | tuple[str, ...]
"""Text, or a part for each subheading of its column."""


@dataclass(frozen=True)
class Column:
    """A heading, over one cell or over a cell for each subheading."""

    heading: str
    subheadings: tuple[str, ...] = ()

    @property
    def span(self) -> int:
        """How many cells wide it is."""
        return len(self.subheadings) or 1


@dataclass(frozen=True)
class ReportTable:
    """All its text is plain. A row whose first cell starts with a space belongs to the row above."""

    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = field(default_factory=list)


def columns(*headings: str) -> list[Column]:
    """Return plain columns with these headings."""
    return [Column(heading) for heading in headings]


def printable(text: str) -> str:
    """Spell out control characters, which would break a line or drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", lambda found: ascii(found[0])[1:-1], text)


def figure(value: float | None, decimals: int = 4, sign: str = "") -> str:
    """Write a figure of any size, with an exponent if it is too large or too small for the decimals."""
    if value is None:
        return MISSING
    plain = abs(value) < 1000 and (abs(value) >= 10**-decimals or abs(value) < 1e-12)
    return f"{value:{sign}z.{decimals}f}" if plain else f"{value:{sign}.{1 if abs(value) < 1 else 3}e}"


def fixed(value: float | None, decimals: int = 4) -> str:
    """Write a figure that has no unit."""
    return MISSING if value is None else f"{value:z.{decimals}f}"


def percent(value: float, decimals: int = 1) -> str:
    """Write a share between 0 and 1."""
    return f"{100 * value:.{decimals}f}%"


def share(value: float | None) -> str:
    """Write a share, and never round some to none or most to all."""
    if value is None:
        return MISSING
    if 0 < value < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= value < 1 - 1e-12 else percent(value)


def small_share(value: float | None) -> str:
    """Write a share that is seldom more than a few hundredths."""
    if value is None:
        return MISSING
    return "<0.01%" if 1e-12 < value < 0.00005 else f"{value:z.2%}"


def change(value: float | None) -> str:
    """Write a relative change, with its sign."""
    if value is None:
        return MISSING
    return f"{value:+z.2%}" if 0 < abs(value) < 0.001 else f"{value:+z.1%}"


def written(metric: "Metric", value: Any, decimals: int = 4) -> str:
    """Write a metric's figure in the metric's form. A pair of figures is an interval."""
    if value is None:
        return MISSING
    if isinstance(value, tuple):
        return " to ".join(written(metric, end, 3 if value[-1] - value[0] >= 0.005 else decimals) for end in value)
    if isinstance(value, list):
        return ", ".join(written(metric, part, decimals) for part in value) or MISSING
    if not isinstance(value, int | float):
        return str(value)
    if metric.form == "number" and 1000 <= value < 1e9:
        return f"{value:,.1f}"
    if metric.form == "number":
        return fixed(value, decimals) if metric.span[1] <= 1 else figure(value, decimals)
    return {"share": share, "change": change, "count": "{:,.0f}".format}[metric.form](value)


def in_sentence(label: str) -> str:
    """Return a label without its capital, unless it starts with an abbreviation such as NDCG."""
    return label if label[1:2].isupper() else label[:1].lower() + label[1:]


def mark_best(texts: Sequence[str], values: Sequence[float | None], highest: bool = False) -> list[str]:
    """Mark every text that reads the same as the best value's, unless all do."""
    ranked = [
        (-value if highest else value, text) for text, value in zip(texts, values, strict=True) if value is not None
    ]
    if len({text for _, text in ranked}) < 2:
        return list(texts)
    _, best = min(ranked)
    return [Best(text) if text == best else text for text in texts]


def panels(items: Sequence[T], size: int) -> list[Sequence[T]]:
    """Cut columns into sets that fit a page."""
    return [items[start : start + size] for start in range(0, len(items), size)]
