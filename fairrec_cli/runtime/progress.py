"""How long work says what it is doing without printing, and how it learns that it should stop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event
from typing import Protocol

from .notices import LOGGER


class Display(Protocol):
    """One progress bar."""

    def advance(self, steps: int, status: str) -> None: ...

    def close(self) -> None: ...


class CancelledError(Exception):
    """Raised inside a thread whose job was abandoned."""


open_display: ContextVar[Callable[[str, int | None], Display] | None] = ContextVar("open", default=None)
stop_signal: ContextVar[Event | None] = ContextVar("stop", default=None)
_display: ContextVar[Display | None] = ContextVar("display", default=None)


def say(line: str) -> None:
    """Say what is being worked on, or what was written. A fact about the result is a notice instead."""
    LOGGER.info("%s", line)


@contextmanager
def stage(title: str, steps: int | None = None) -> Iterator[None]:
    """Show the progress inside this block under `title`, if anyone is watching."""
    opener = open_display.get()
    display = opener(title, steps) if opener else None
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
        if display:
            display.close()


@contextmanager
def hidden() -> Iterator[None]:
    """Show no progress inside this block, which is one step of a stage that shows its own."""
    opener, display = open_display.set(None), _display.set(None)
    try:
        yield
    finally:
        _display.reset(display)
        open_display.reset(opener)


def advance(status: str = "", steps: int = 0) -> None:
    """Report progress. Long loops call this often, as it is also where an abandoned thread ends."""
    if (stop := stop_signal.get()) and stop.is_set():
        raise CancelledError
    if (status or steps) and (display := _display.get()):
        display.advance(steps, status)
