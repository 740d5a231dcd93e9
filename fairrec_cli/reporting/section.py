"""One part of a report: what was found, with its tables and figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .table import ReportTable

if TYPE_CHECKING:
    from .charts import Chart


@dataclass(frozen=True)
class Section:
    title: str
    tables: list[ReportTable]
    stem: str = ""
    """Starts the names of its figures' files."""
    charts: Callable[[], list["Chart"]] = list
    """Draws its figures on request, as matplotlib is slow to load. The first one is the headline."""
    findings: Sequence[str] = ()
    """A few plain sentences for the top of the page."""
    warnings: Sequence[str] = ()
    """What a reader must not miss, such as a disagreement with a paper."""
