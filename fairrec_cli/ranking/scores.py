"""A recommender's raw scores, with the ids of their users and items, and which of those take part."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Categorical, Ints, offsets_of
from ..runtime.errors import FairrecError, require, require_seed, setting
from ..runtime.hashing import id_keys
from .relevance import Candidates, Relevance

Count: TypeAlias = int | Literal["all"] | None


@dataclass(frozen=True)
class Sample:
    """Which of a source's users, items and pairs take part."""

    users: Count = None
    """How many users to sample. Like `items`, it takes the source's default if it is None."""
    items: Count = None
    include_rated: bool = False
    """Whether the users of a model, or of factors, may be shown what they have rated or seen."""
    seed: int = 0
    """Picks the users. The market keeps it, for its permutation tests and its draws."""

    def __post_init__(self) -> None:
        for count in (self.users, self.items):
            valid = count in (None, "all") or (not isinstance(count, str | None) and count >= 1)
            require(valid, f"{setting('users')} and {setting('items')} must be at least 1, or 'all'.")
        require_seed(self.seed)

    def pick_users(self, ids: Sequence[str]) -> Ints:
        """Return the places of a seeded sample of the users, in rising order."""
        if self.users is None or self.users == "all" or self.users >= len(ids):
            return np.arange(len(ids))
        return np.sort(np.argsort(id_keys(ids, self.seed, "sample"))[: self.users])

    def pick_items(self, appeal: NDArray[Any]) -> Ints:
        """Return the places of the items with the most appeal, in rising order."""
        if self.items is None or self.items == "all":
            return np.arange(len(appeal))
        return np.sort(np.argsort(-appeal, kind="stable")[: self.items])


@dataclass(frozen=True, kw_only=True)
class Scores:
    """The scores of the users and items that take part. `filtering` says how raw scores are read."""

    name: str
    """What records call the market."""
    fingerprint: str
    data: str = "other"
    """What the data is, as records say it."""
    values: Relevance
    user_ids: list[str]
    item_ids: list[str]
    source_shape: tuple[int, int] = (0, 0)
    """How many users and items the user's own source has, of which these may be a sample."""
    is_relevance: bool = False
    """Whether the scores can be solved on as they are: none is negative, and a dense row has no `-inf`."""
    lowest_score: float = -math.inf
    """A value under this marks a pair that has no score."""
    first_negative: str | None = None
    """Where a negative score stands, if negative scores have to be settled by the user."""
    truth: Relevance | None = None
    """The relevance that outcomes are measured on, where the scores are a noisy copy of it."""
    rating_scale: tuple[float, float] | None = None
    """The ratings that were moved to [0.001, 1], if the scores are a model's predictions."""
    model: str | None = None
    """That model's method."""
    hides_rated: bool = False
    """Whether the source itself gives no score to the pairs that it was trained on."""
    item_group: Categorical | None = None
    """Each item's group, where the source knows it."""


def ids_at(ids: Sequence[str], places: Ints) -> list[str]:
    """Return the ids at some places, which are in rising order."""
    return list(ids) if len(places) == len(ids) else [ids[place] for place in places.tolist()]


def numbered(count: int) -> list[str]:
    """Return the ids of a matrix's rows or columns, which count from 0."""
    return list(map(str, range(count)))


def is_numbered(ids: Sequence[str]) -> bool:
    """Whether some ids look like those that `numbered` gives."""
    return ids[0] == "0" and ids[-1] == str(len(ids) - 1)


def require_distinct(ids: list[str], title: str, owner: str) -> list[str]:
    """Return the ids of a matrix's rows or columns, unless one stands twice."""
    if len(set(ids)) < len(ids):
        repeated = next(name for name, count in Counter(ids).items() if count > 1)
        raise FairrecError(f"{title} has the {owner} {repeated!r} more than once. Give each {owner} once.")
    return ids


def from_candidates(
    name: str,
    fingerprint: str,
    candidates: Candidates,
    ids: tuple[list[str], list[str]],
    first_negative: str | None,
    sample: Sample,
) -> Scores:
    """Pick the users and items of scores that exist for some pairs only. `ids` are the users', then the items'."""
    user_ids, item_ids = ids
    users = sample.pick_users(user_ids)
    items: Ints = np.arange(len(item_ids))
    if sample.items is not None and sample.items != "all" and sample.items < len(item_ids):
        items = sample.pick_items(np.bincount(candidates.items, candidates.values, len(item_ids)))
        column = np.full(len(item_ids), -1, np.int32)
        column[items] = np.arange(len(items))
        kept = column[candidates.items] >= 0
        offsets = offsets_of(kept)[candidates.offsets]
        candidates = Candidates(offsets, column[candidates.items[kept]], candidates.values[kept], len(items))
    return Scores(
        name=name,
        fingerprint=fingerprint,
        values=candidates.take(users),
        user_ids=ids_at(user_ids, users),
        item_ids=ids_at(item_ids, items),
        source_shape=(len(user_ids), len(item_ids)),
        is_relevance=first_negative is None,
        first_negative=first_negative,
    )
