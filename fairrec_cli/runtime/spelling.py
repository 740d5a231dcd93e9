"""How a message names a setting or a job: as the library spells it, unless a command is running."""

from contextvars import ContextVar
from typing import Protocol


class Spelling(Protocol):
    """One face's way to write the names of settings and jobs."""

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


current: ContextVar[Spelling] = ContextVar("spelling", default=Keywords())  # noqa: B039 (it holds no state)


def setting(name: str, value: object = None) -> str:
    """Name a setting in a message, given its keyword. The value True stands for a switch that is on."""
    return current.get().setting(name, value)


def job(name: str) -> str:
    """Name a job in a message, given its command."""
    return current.get().job(name)
