"""One part of a report: what was found, with its tables and figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from .table import ReportTable

if TYPE_CHECKING:
    from .charts import Chart


class Question(StrEnum):
    """What the top of the page answers, in this order, each once."""

    TODAY = "How unequal are the lists today?"
    COST = "What would fairer lists cost?"
    WHO_PAYS = "Who would pay?"
    RATINGS = "Can predictions be made independent of the group?"
    RANKINGS = "Can rankings be made fair to items?"


@dataclass(frozen=True)
class Answer:
    """A section's answer to a question, in a few sentences and one figure."""

    question: Question
    sentences: Sequence[str]
    chart: str | None = None
    """The name of one of the section's figures. By default it is the first."""
    table: ReportTable | None = None
    """One of the section's tables, to show under the sentences if it is short."""
    warnings: Sequence[str] = ()
    """Those of the section's warnings that belong to this answer."""


@dataclass(frozen=True)
class Section:
    """Results that belong together, such as those on one task or one market."""

    title: str
    tables: list[ReportTable]
    stem: str = ""
    """Starts the names of its figures' files."""
    charts: Callable[[], list["Chart"]] = list
    """Returns its figures on request, as matplotlib is slow to load. The most telling one is first."""
    findings: Sequence[str] = ()
    """What it shows, in plain sentences."""
    warnings: Sequence[str] = ()
    """What a reader must not miss, such as a disagreement with a paper."""
    answers: Sequence[Answer] = ()
    """What it offers the top of the page. Of the sections that answer a question, the first is shown there."""
