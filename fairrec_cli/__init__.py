"""Fair recommendation. The names in `__all__` are the public library; everything else is private."""

from typing import TYPE_CHECKING

from .core.errors import FairrecError

if TYPE_CHECKING:
    from .library import (
        Model,
        Ranking,
        Task,
        adjust,
        audit,
        cross_validate,
        folds,
        load_model,
        load_task,
        prepare,
        rank,
        score_external,
        train,
    )

__version__ = "0.1.0"
__all__ = [
    "FairrecError",
    "Model",
    "Ranking",
    "Task",
    "adjust",
    "audit",
    "cross_validate",
    "folds",
    "load_model",
    "load_task",
    "prepare",
    "rank",
    "score_external",
    "train",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Load the library on first use, so that the command starts without it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import library

        return getattr(library, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
