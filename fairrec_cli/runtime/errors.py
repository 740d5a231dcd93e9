"""The errors that a user can act on, and how a message names a setting: as a keyword, or as a command's flag."""

from collections.abc import Mapping
from contextvars import ContextVar
from importlib import import_module
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class FairrecError(Exception):
    """Bad input or a failed job. The message names the cause and the remedy."""


class UsageError(FairrecError):
    """Settings that are out of range, unknown, or that contradict each other."""


class RulesConflictError(FairrecError):
    """Rules that cannot be met. The message says which, for whom and by how much, and whether that is proven."""


def look_up(table: Mapping[str, T], name: str, what: str) -> T:
    """Return `table[name]`, or say which names there are."""
    if name not in table:
        raise UsageError(f"There is no {what} {name!r}. Choose from: {', '.join(table)}.")
    return table[name]


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import a library that only one of fairrec's extras installs, or say how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise FairrecError(
            f'{purpose} needs {module}. Install the {extra} extra: pip install ".[{extra}]" in the folder of fairrec.'
        ) from error


def require_seed(seed: int) -> None:
    require(seed >= 0, f"{setting('seed')} cannot be negative.")


def require(holds: bool, message: str) -> None:
    """Refuse a setting unless it `holds`. Write the condition so that NaN fails it."""
    if not holds:
        raise UsageError(message)


class Spelling(Protocol):
    """How the command line, or the library, writes the names of settings and jobs."""

    def setting(self, name: str, value: object) -> str:
        """Write a setting, with its value unless that is None."""

    def job(self, name: str) -> str:
        """Write the name of a job, which is given as the command's."""


class Keywords:
    """The library's spelling: `keep_utility=0.95` and `adjust()`."""

    def setting(self, name: str, value: object) -> str:
        return f"`{name}`" if value is None else f"`{name}={value!r}`"

    def job(self, name: str) -> str:
        functions = {"run": "cross_validate", "predict": "Model.predict"}
        return f"`{functions.get(name, name)}()`"


def flag_of(name: str) -> str:
    """Return the command line's flag for a keyword."""
    return "--" + {"origin": "from"}.get(name, name).replace("_", "-")


spelling: ContextVar[Spelling] = ContextVar("spelling", default=Keywords())  # noqa: B039 (it holds no state)


def setting(name: str, value: object = None) -> str:
    """Name a setting in a message, given its keyword. The value True stands for a switch that is on."""
    return spelling.get().setting(name, value)


def job(name: str) -> str:
    """Name a job in a message, given its command."""
    return spelling.get().job(name)
