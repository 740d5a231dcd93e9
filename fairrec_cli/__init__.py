"""Fair recommendation. The names in `__all__` are the public library; everything else is private."""

from importlib import import_module
from typing import TYPE_CHECKING

from .runtime.errors import FairrecError

if TYPE_CHECKING:
    from .api.adjust import adjust
    from .api.audit import audit
    from .api.cross_validate import cross_validate, folds, score_external
    from .api.evaluate import evaluate
    from .api.prepare import prepare
    from .api.rank import rank
    from .api.ranking import Ranking
    from .api.report import report
    from .api.reproduce import reproduce
    from .api.rerank import Ranker, load_ranker
    from .api.task import Task, load_task
    from .api.train import Model, load_model, train

__version__ = "0.2.0"
__all__ = [
    "FairrecError",
    "Model",
    "Ranker",
    "Ranking",
    "Task",
    "adjust",
    "audit",
    "cross_validate",
    "evaluate",
    "folds",
    "load_model",
    "load_ranker",
    "load_task",
    "prepare",
    "rank",
    "report",
    "reproduce",
    "score_external",
    "train",
]

_NAMES_BY_JOB = {
    "adjust": ("adjust",),
    "audit": ("audit",),
    "cross_validate": ("cross_validate", "folds", "score_external"),
    "evaluate": ("evaluate",),
    "prepare": ("prepare",),
    "rank": ("rank",),
    "ranking": ("Ranking",),
    "report": ("report",),
    "reproduce": ("reproduce",),
    "rerank": ("Ranker", "load_ranker"),
    "task": ("Task", "load_task"),
    "train": ("Model", "load_model", "train"),
}

if not TYPE_CHECKING:
    # Python binds a subpackage's name here when it is first imported. Do that now, so that `report` stays the function.
    import_module(".report", __name__)
    del globals()["report"]

    def __getattr__(name: str) -> object:
        """Load a job on first use, so that a command or a server starts without the others."""
        for job, names in _NAMES_BY_JOB.items():
            if name in names:
                return getattr(import_module(f".api.{job}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
