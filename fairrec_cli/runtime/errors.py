"""The errors that a user can act on."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class FairrecError(Exception):
    """Bad input or a failed job. The message names the cause and the remedy."""


class UsageError(FairrecError):
    """Settings that are out of range, unknown, or that contradict each other."""


def look_up(table: Mapping[str, T], name: str, what: str) -> T:
    """Return `table[name]`, or say which names there are."""
    if name not in table:
        raise UsageError(f"There is no {what} {name!r}. Choose from: {', '.join(table)}.")
    return table[name]


def require(holds: bool, message: str) -> None:
    """Refuse a setting unless it `holds`. Write the condition so that NaN fails it."""
    if not holds:
        raise UsageError(message)
