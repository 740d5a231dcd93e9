"""Notices and refusals that are about all of a table's users, from code that may see only some of them.

Such code hands its counts to `about_all`. With all the users in memory, that speaks at once. Where they are worked on
a part at a time, each part's counts are collected and added up, and only the sums are spoken of.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from . import notices
from .errors import FairrecError
from .notices import Notice

_EXAMPLES = 3


@dataclass
class Postponed:
    """What some parts have to say."""

    facts: dict[tuple[Callable[..., None], object], tuple[Any, ...]] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    """Those that count nothing, such as which column has which role. One of each kind is enough."""

    def __add__(self, other: "Postponed") -> "Postponed":
        (both := Postponed(dict(self.facts), list(self.notices))).add(other)
        return both

    def add(self, other: "Postponed") -> None:
        """Add up the counts, and keep the first examples."""
        for key, facts in other.facts.items():
            earlier = self.facts.get(key)
            self.facts[key] = facts if earlier is None else tuple(map(_together, earlier, facts))
        known = {notice.code for notice in self.notices}
        self.notices += [notice for notice in other.notices if notice.code not in known]

    def say(self) -> None:
        for notice in self.notices:
            notices.give(notice)
        for (speak, subject), facts in self.facts.items():
            speak(subject, *facts)


def _together(first: object, second: Any) -> object:
    return first + second if isinstance(first, Integral) else first or second


_postponed: ContextVar[Postponed | None] = ContextVar("postponed", default=None)


def about_all(speak: Callable[..., None], subject: object, *facts: object) -> None:
    """Call `speak(subject, *facts)`, which may give a notice or refuse. Call this even if the counts are 0.

    A fact is a whole number, to be added up over the parts, or else examples, of which only a few may be kept.
    """
    if (postponed := _postponed.get()) is None:
        speak(subject, *facts)
    else:
        few = tuple(fact[:_EXAMPLES] if isinstance(fact, list) else fact for fact in facts)
        postponed.add(Postponed({(speak, subject): few}))


def same_for_all(table: str, question: str, answer: bool) -> bool:
    """Return an answer that decides how a table is read. The table is refused if another part of it gives the other."""
    about_all(_require_one_answer, (table, question), int(answer), int(not answer))
    return bool(answer)


def _require_one_answer(subject: tuple[str, str], yes: int, no: int) -> None:
    if yes and no:
        raise FairrecError(
            f"{subject[0]} is read in parts, which differ in whether {subject[1]}. Write all its rows in one way."
        )


@contextmanager
def postponing() -> Iterator[Postponed]:
    """Collect what this block has to say, for whoever adds up the parts."""
    with notices.holding_back() as held:
        token = _postponed.set(postponed := Postponed(notices=held))
        try:
            yield postponed
        finally:
            _postponed.reset(token)
