"""What all figures share: a paper's column width, colours safe for colour-blind readers, and plain text.

Matplotlib is slow to load, so it is imported only once a figure is drawn.
"""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ..data.records import Record
from ..runtime import notices
from ..runtime.arrays import Json
from .table import printable

if TYPE_CHECKING:
    import matplotlib.figure

Canvas: TypeAlias = "matplotlib.figure.Figure"
Estimate: TypeAlias = tuple[float | None, tuple[float, float] | None]
"""A figure, and its interval."""

WIDTH = 3.4
"""Inches."""
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's palette. Lines and markers differ too, so that nothing rests on colour alone."""
GREY = "#777777"
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "osD^vPX*<>h"
_LONGEST_LEGEND = 16
_JAPANESE_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "Meiryo", "IPAexGothic", "IPAGothic")


@dataclass(frozen=True)
class Chart:
    """A figure that is drawn only when it is rendered."""

    name: str
    """Part of its file's name."""
    caption: str
    records: Sequence[Record]
    """Where its figures came from."""
    draw: Callable[[Canvas], None]

    def render(self, kind: str) -> bytes:
        """Return the figure as `svg`, `pdf` or `png`."""
        from matplotlib.figure import Figure

        with _style(kind):
            figure = Figure((WIDTH, 2.6), layout="constrained")
            self.draw(figure)
            file = io.BytesIO()
            undated: Json = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
            figure.savefig(file, format=kind, dpi=300, metadata=undated.get(kind))
        return file.getvalue()


@contextmanager
def _style(kind: str) -> Iterator[None]:
    from matplotlib import font_manager, rc_context

    installed = {font.name for font in font_manager.fontManager.ttflist}
    settings: Any = {
        "font.family": [
            "DejaVu Sans",
            *(name for name in _JAPANESE_FONTS if name in installed),
            "sans-serif",
        ],
        "font.size": 7,
        "axes.titlesize": 7,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "lines.linewidth": 1.1,
        "lines.markersize": 4,
        "legend.frameon": False,
        "text.parse_math": False,
        "text.usetex": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "fairrec",
    }
    with rc_context(settings), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    if kind == "png" and any("missing from font" in str(warning.message) for warning in caught):
        notices.warn(
            "missing-font", "No installed font has some characters in a figure. Install one, such as Noto Sans CJK."
        )


def line_style(index: int) -> Json:
    """Return the colour and the dashes of a figure's nth line."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}


def point_style(index: int) -> Json:
    """Return the colour and the marker of a figure's nth kind of point."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def short(text: str, width: int = 26) -> str:
    """Fit a name into two lines."""
    return textwrap.fill(printable(text), width, max_lines=2, placeholder="…")


def add_legend(figure: Canvas, entries: dict[str, Any]) -> None:
    """Put the legend under the axes, and make room for it."""
    from matplotlib.patches import Patch

    if len(entries) > _LONGEST_LEGEND:
        unnamed = {f"and {len(entries) - _LONGEST_LEGEND + 1:,} more": Patch(visible=False)}
        entries = dict(list(entries.items())[: _LONGEST_LEGEND - 1]) | unnamed
    labels = [short(label) for label in entries]
    figure.legend(list(entries.values()), labels, loc="outside lower center", ncols=2, columnspacing=1.2)
    lines = sum(label.count("\n") + 1 for label in labels)
    figure.set_figheight(figure.get_figheight() + 0.14 * ((lines + 1) // 2))


def percent_axis(axis: Any) -> None:
    """Label an axis of shares in percent."""
    axis.get_major_locator().set_params(nbins=6, steps=[1, 2, 5, 10])
    axis.set_major_formatter(lambda value, _: f"{100 * value:z.4g}%".replace("-", "−"))


def log_axis(axis: Any) -> None:
    """Label a logarithmic axis with plain numbers, as mathematical text is switched off."""
    getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
    axis.set_major_formatter("{x:g}")
    axis.set_tick_params(which="minor", pad=5)  # in line with the major labels
    low, high = axis.get_view_interval()
    axis.set_minor_formatter(lambda value, _: f"{value:g}" if high < 100 * low and f"{value:e}"[0] in "25" else "")


def draw_lorenz(curves: dict[str, list[float]], across: str, up: str, figure: Canvas) -> None:
    """Draw Lorenz curves by their labels. `across` and `up` name the axes."""
    axes, lines = figure.subplots(), {}
    for index, (label, lorenz) in enumerate(curves.items()):
        (lines[label],) = axes.plot(
            np.linspace(0, 1, len(lorenz)), lorenz, clip_on=False, zorder=3, **line_style(index)
        )
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.5)
    axes.annotate("all equal", (0.5, 0.5), (-3, 3), textcoords="offset points", color=GREY, ha="right")
    axes.set(xlabel=across, ylabel=up, xlim=(0, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:.0%}")
    add_legend(figure, lines)


def draw_estimates(figure: Canvas, rows: Sequence[str], series: Mapping[str, Sequence[Estimate]]) -> Any:
    """Draw in each row a point for each series, with its interval, and return the axes."""
    axes, legend = named_rows(figure, rows, 0.2 + 0.075 * len(series)), {}
    for index, (name, estimates) in enumerate(series.items()):
        style, offset = point_style(index), 0.65 * ((index + 0.5) / len(series) - 0.5)
        for row, (value, interval) in enumerate(estimates):
            if interval:
                axes.plot(interval, [row + offset] * 2, color=style["color"], linewidth=0.8)
            if value is not None:
                (legend[name],) = axes.plot(value, row + offset, linestyle="none", clip_on=False, **style)
    add_legend(figure, legend)
    return axes


def named_rows(figure: Canvas, names: Sequence[str], inches: float) -> Any:
    """Return axes with a row of some height for each name."""
    figure.set_figheight(0.7 + inches * len(names))
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), [short(name, 18) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", linewidth=0.3)
    return axes
