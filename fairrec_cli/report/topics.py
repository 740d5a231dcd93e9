"""What each record is about, and the sections of a report on each topic."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any

from ..data.records import Record
from ..measure.record import EvaluateRecord
from ..ranking.record import RankRecord
from . import rankings, ratings
from .evaluations import evaluation_sections
from .page import Section


class Topic(Enum):
    """They stand in the order of a report's tables."""

    LIVE_TEST = auto()
    LISTS = auto()
    RATINGS = auto()
    OWN_RANKING = auto()
    PAPERS_RANKING = auto()


def topic_of(record: Record) -> Topic:
    if isinstance(record, EvaluateRecord):
        return Topic.LISTS if record.impressions is None else Topic.LIVE_TEST
    if isinstance(record, RankRecord):
        return Topic.PAPERS_RANKING if rankings.is_in_papers_terms(record) else Topic.OWN_RANKING
    return Topic.RATINGS


def sections_on(
    topic: Topic, records: Sequence[Record], intervals: bool = True, margin: float | None = None
) -> list[Section]:
    """Return the sections of those records that are on a topic.

    `intervals` adds those of Table 2. With a `margin` of quality that may be lost, lists are recommended.
    """
    makers: dict[Topic, Callable[[Any], list[Section]]] = {
        Topic.LIVE_TEST: evaluation_sections,
        Topic.LISTS: evaluation_sections,
        Topic.RATINGS: partial(ratings.rating_sections, intervals=intervals),
        Topic.OWN_RANKING: partial(rankings.own_sections, margin=margin),
        Topic.PAPERS_RANKING: rankings.papers_sections,
    }
    sections = makers[topic]([record for record in records if topic_of(record) is topic])
    return [section for section in sections if section.tables or section.findings]
