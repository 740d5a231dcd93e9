"""Fair recommendation. The names in `__all__` are the public library; everything else is private."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

if TYPE_CHECKING:
    from .api.adjust import adjust as adjust
    from .api.audit import audit as audit
    from .api.cross_validate import cross_validate as cross_validate
    from .api.cross_validate import folds as folds
    from .api.cross_validate import score_external as score_external
    from .api.evaluate import evaluate as evaluate
    from .api.prepare import prepare as prepare
    from .api.rank import rank as rank
    from .api.ranking import Ranking as Ranking
    from .api.report import report as report
    from .api.reproduce import reproduce as reproduce
    from .api.rerank import Ranker as Ranker
    from .api.rerank import load_ranker as load_ranker
    from .api.study import study as study
    from .api.task import Task as Task
    from .api.task import load_task as load_task
    from .api.train import Model as Model
    from .api.train import load_model as load_model
    from .api.train import train as train
    from .runtime.errors import FairrecError as FairrecError
else:
    _NAMES_BY_MODULE = {
        "api.adjust": ["adjust"],
        "api.audit": ["audit"],
        "api.cross_validate": ["cross_validate", "folds", "score_external"],
        "api.evaluate": ["evaluate"],
        "api.prepare": ["prepare"],
        "api.rank": ["rank"],
        "api.ranking": ["Ranking"],
        "api.report": ["report"],
        "api.reproduce": ["reproduce"],
        "api.rerank": ["Ranker", "load_ranker"],
        "api.study": ["study"],
        "api.task": ["Task", "load_task"],
        "api.train": ["Model", "load_model", "train"],
        "runtime.errors": ["FairrecError"],
    }
    __all__ = sorted(name for names in _NAMES_BY_MODULE.values() for name in names)

    # Python binds a subpackage's name here when it is first imported. Do that now, so that these stay functions.
    for _name in "report", "study":
        import_module(f".{_name}", __name__)
        del globals()[_name]

    def __getattr__(name: str) -> object:
        """Load a job on first use, so that a command or a server starts without the others."""
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
