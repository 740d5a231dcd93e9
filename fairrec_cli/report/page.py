"""The sections of a report, and the page that shows them.

The page is one HTML file that needs no network and runs no script. Its markup is all in `templates/`.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from .. import __version__
from ..data.records import Record
from ..runtime import progress
from .charts import Chart
from .table import Alarm, Best, ReportTable, printable

NO_CHART = ""
_PHONE_CHARACTERS = 30
"""How many characters of figures fit beside a row's name on a phone."""


class Question(StrEnum):
    """What the top of the page answers, each once."""

    STUDY = "How do the methods compare?"
    LIVE_TEST = "Did the clicks hold?"
    TEST_EXPOSURE = "Who got the exposure in that test?"
    MEASURED = "What do the lists that were measured deliver?"
    COMPARED = "How do the other lists compare?"
    RECOMMENDATION = "Which lists should we use?"
    TODAY = "How unequal are lists that are sorted by score?"
    COST = "What would fairer lists cost?"
    RULES = "Are the rules met, and what do they cost?"
    WHO_GAINS = "Who would gain?"
    WHO_PAYS = "Who would pay?"
    RATINGS = "Can predictions be made independent of the group?"
    RANKINGS = "Can rankings be made fair to items?"


@dataclass(frozen=True)
class Answer:
    """A section's answer to a question, in a few sentences and one figure."""

    question: Question
    sentences: Sequence[str]
    chart: str | None = None
    """The name of one of the section's figures. By default it is the first, and NO_CHART stands for none."""
    table: ReportTable | None = None
    """One of the section's tables, to show under the sentences if it is short."""
    warnings: Sequence[str] = ()
    """Those of the section's warnings that belong to this answer."""
    command: str | None = None
    """One to run, which the last sentence introduces."""


@dataclass(frozen=True)
class Section:
    """Results that belong together, such as those on one task or one market."""

    title: str
    tables: list[ReportTable]
    stem: str = ""
    """Starts the names of its figures' files."""
    charts: Sequence[Chart] = ()
    """The most telling one is first."""
    answers: Sequence[Answer] = ()
    """What it shows, in plain sentences. Of the sections that answer a question, the first is shown on top."""
    warnings: Sequence[str] = ()
    """What a reader must not miss, such as a limit that was missed."""
    notes: Sequence[str] = ()
    """How the inputs were understood."""
    disagreements: Sequence[str] = ()
    """Those with a paper. The tables mark them, so only the page spells them out."""
    records: Sequence[Record] = ()
    """Those that it shows, if they are of someone's own lists or scores."""
    started: str | None = None
    """When their run started, if it is one run and that is known."""
    is_earlier: bool = False
    """Whether a later run has superseded some of them. The page then folds all of it away."""

    @property
    def findings(self) -> list[str]:
        """The sentences of all its answers."""
        return [sentence for answer in self.answers for sentence in answer.sentences]

    @property
    def alarms(self) -> list[str]:
        """All that the page must not fold away."""
        return [*self.warnings, *self.disagreements]


@dataclass
class _Detail:
    """A section, folded away at the foot of the page."""

    section: Section
    anchor: str
    answers: list[Answer]
    charts: list[Chart]
    """Like `answers`, those that the top of the page does not show."""
    is_on_top: bool = False


@dataclass
class _Card:
    """The answer to one question, at the top of the page."""

    answer: Answer
    source: _Detail
    chart: Chart | None
    warnings: list[str]
    notes: list[str] = field(default_factory=list)
    others: list[_Detail] = field(default_factory=list)
    """The other sections that answer the same question."""


def html_page(sections: Sequence[Section]) -> str:
    """Return the page: what was found, then any further warnings, then every section folded away."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable_text,
    )
    templates.filters |= {"image_address": _image_address, "origins": _origins, "phone_slices": _phone_slices}
    templates.tests |= {"best": lambda text: isinstance(text, Best), "alarm": lambda text: isinstance(text, Alarm)}
    details = [
        _Detail(section, f"part-{index}", list(section.answers), list(section.charts))
        for index, section in enumerate(sections, 1)
    ]
    with progress.stage("Drawing the page", sum(len(detail.charts) for detail in details)):
        cards = _cards(details)
        parts = {"cards": cards, "other_warnings": _other_warnings(details), "details": details}
        return templates.get_template("page.html").render(parts, version=__version__) + "\n"


def _cards(details: Sequence[_Detail]) -> list[_Card]:
    """Answer each question by the first section that can, and move that answer's sentences, figure and warnings up."""
    cards: dict[Question, _Card] = {}
    for detail in details:
        own = []
        for answer in detail.section.answers:
            if answer.sentences and answer.question in cards:
                cards[answer.question].others.append(detail)
            elif answer.sentences and not detail.section.is_earlier:
                own.append(_Card(answer, detail, _take_chart(detail.charts, answer.chart), list(answer.warnings)))
                detail.answers.remove(answer)
        if own:
            detail.is_on_top = True
            claimed = {warning for card in own for warning in card.answer.warnings}
            own[0].warnings += [warning for warning in detail.section.alarms if warning not in claimed]
            own[-1].notes += detail.section.notes
            cards |= {card.answer.question: card for card in own}
    ordered, said = list(cards.values()), set[str]()
    for card in ordered:  # two sections on the same tables have the same warnings
        card.warnings = [warning for warning in card.warnings if warning not in said]
        card.notes = [note for note in card.notes if note not in said]
        said.update(card.warnings, card.notes)
    return ordered


def _other_warnings(details: Sequence[_Detail]) -> dict[str, list[_Detail]]:
    """Return each warning of the latest results that answer no question on top, with all those that it concerns."""
    sources = defaultdict(list)
    for detail in details:
        for warning in () if detail.is_on_top or detail.section.is_earlier else detail.section.alarms:
            sources[warning].append(detail)
    return dict(sources)


def _take_chart(charts: list[Chart], name: str | None) -> Chart | None:
    """Remove from a list the figure of this name, or else without a name the first, and return it."""
    return next((charts.pop(index) for index, chart in enumerate(charts) if name in (None, chart.name)), None)


def _printable_text(value: Any) -> Any:
    """Spell out the control characters in all that a template prints, unless it is the template's own markup."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


def _image_address(chart: Chart) -> str:
    """Draw a figure into an address. As an image, an SVG can neither run a script nor fetch anything."""
    image = base64.b64encode(chart.render("svg")).decode()
    progress.advance(steps=1)
    return f"data:image/svg+xml;base64,{image}"


def _origins(records: Sequence[Record]) -> list[Record]:
    """Return one record for each command, seed, data and set of versions that a figure draws on."""
    return list({(one.command, one.seed, one.fingerprint, *one.versions.items()): one for one in records}.values())


def _phone_slices(table: ReportTable) -> list[list[int]]:
    """Share out a table's columns, after the first, over tables that are narrow enough for a phone."""
    slices: list[list[int]] = []
    room = 0
    for index, column in enumerate(table.columns[1:], 1):
        # Capitals, symbols and other scripts are up to twice as wide as figures.
        cells = [*re.sub(r"[^ .0-9a-z-]", "xx", column.heading).split(), *(row[index] for row in table.rows)]
        width = max(len(cell if isinstance(cell, str) else "  ".join(cell)) for cell in cells) + 2
        if width > room:
            slices.append([])
            room = _PHONE_CHARACTERS
        slices[-1].append(index)
        room -= width
    return slices
