"""The one way in which a job tells its user something beside its result.

A notice states a fact once. It never stands in for a safe default or for a refusal. Its code names the kind of fact
and stays the same when the wording changes, so programs and tests go by the code. Each code is worded in one place.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

LOGGER = logging.getLogger("fairrec")


@dataclass(frozen=True)
class Notice:
    """Something to know about a result."""

    code: str
    level: Literal["warning", "note"]
    """A warning may call for action. A note says how the input was understood."""
    text: str
    count: int | None = None
    """How many rows, users or items it concerns, if that is known."""

    def __lt__(self, other: "Notice") -> bool:
        """Sorting gives the notices of threads that ran side by side an order that does not depend on the clock."""
        return (self.code, self.text) < (other.code, other.text)


_collections: ContextVar[tuple[list[Notice], ...]] = ContextVar("collections", default=())
_is_held_back: ContextVar[bool] = ContextVar("is_held_back", default=False)


def warn(code: str, text: str, count: int | None = None) -> None:
    """Say that a result may not be what the user takes it for, and what to do about it."""
    give(Notice(code, "warning", text, None if count is None else int(count)))


def note(code: str, text: str, count: int | None = None) -> None:
    """Say how the input was understood, where the user could not have known."""
    give(Notice(code, "note", text, None if count is None else int(count)))


def no_effect(what: str, why: str) -> None:
    """Say that a setting or a table was given and is not used. `why` goes on from `what has no effect, as`."""
    warn("no-effect", f"{what} has no effect, as {why}.")


@contextmanager
def collecting() -> Iterator[list[Notice]]:
    """Yield a list that gathers the notices of this block, and of the threads that it starts. None is logged twice."""
    collected: list[Notice] = []
    token = _collections.set((*_collections.get(), collected))
    try:
        yield collected
    finally:
        _collections.reset(token)


@contextmanager
def holding_back() -> Iterator[list[Notice]]:
    """As `collecting`, but nobody else hears of them: for work on any worker, whose caller will `give` them."""
    held: list[Notice] = []
    collections, is_held_back = _collections.set((held,)), _is_held_back.set(True)
    try:
        yield held
    finally:
        _is_held_back.reset(is_held_back)
        _collections.reset(collections)


def give(notice: Notice) -> None:
    """Log a notice, and add it to every collection."""
    collections = _collections.get()
    if not _is_held_back.get() and not any(notice in collected for collected in collections):
        level = logging.WARNING if notice.level == "warning" else logging.INFO
        LOGGER.log(level, "%s [%s]", notice.text, notice.code, extra={"notice": notice})
    for collected in collections:
        if notice not in collected:
            collected.append(notice)
