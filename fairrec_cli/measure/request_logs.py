"""Refuse what a log of requests cannot be set beside.

Such a log has a list for each visit. It cannot tell a visit that got no list from one that never happened.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..data.ids import places
from ..runtime.arrays import tally
from ..runtime.errors import FairrecError, setting
from ..runtime.postponed import about_all
from ..tables.columns import plain, usual_names
from ..tables.table import Table
from .arms import NEARLY_ALL
from .inputs import STRAYS
from .list_files import ListFile

_REPLAY = (
    "Replay the same visits through each ranker, and give any that got no list a row with the item -1. "
    "Or evaluate each file by itself."
)


def require_like_visits(files: Sequence[ListFile], user_ids: list[str], has_held_out: bool) -> None:
    """Refuse to compare a log with other lists for its users, where the visits would make the difference."""
    visits = [tally(places(one.user_ids, user_ids).take(one.shown.user), len(user_ids)) for one in files]
    for (first, own), (second, other) in combinations(zip(files, visits, strict=True), 2):
        if first.has_requests or second.has_requests:
            users = map(np.count_nonzero, (own, other, np.minimum(own, other), own != other))
            about_all(_require_like_pair, (first.name, second.name, has_held_out), own.sum(), other.sum(), *users)


def _require_like_pair(subject: tuple[str, str, bool], *counts: int) -> None:
    """`counts` are each one's lists, each one's users, those in both, and those with more lists in one."""
    (name, other, has_held_out), lists, users, (shared, differing) = subject, counts[:2], counts[2:4], counts[4:]
    if shared <= STRAYS * min(users):
        return
    both = f"{name} and {other} share {shared:,} users, but have {lists[0]:,} and {lists[1]:,} lists."
    if min(lists) < NEARLY_ALL * max(lists):
        raise FairrecError(f"{both} More visits alone would make the same ranker look fairer. {_REPLAY}")
    if has_held_out and differing:
        raise FairrecError(
            f"{both} For {differing:,} users they differ in number, and a visit that one lacks may have failed, or "
            f"never have happened. {_REPLAY}"
        )


def require_requests_in(name: str, columns: Sequence[str], lists: Sequence[Table]) -> None:
    """Refuse a table that goes by users, where the lists have those too but their requests are to stand for them."""
    for table in lists:
        named = table.layout.named("user") or ""
        both_have_users = all(usual_names("user").intersection(map(plain, own)) for own in (table.columns, columns))
        if plain(named) in usual_names("request") and both_have_users and plain(named) not in map(plain, columns):
            raise FairrecError(
                f"{name} has no column {named!r}, so its users would be taken for the requests of {table.name}. "
                f"Give it a row for each request, or leave out {setting('user_column')}."
            )
