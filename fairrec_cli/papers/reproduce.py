"""Both papers' experiments, from data to stored records. Whatever is stored already is not run again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..data.records import Params, Record, RecordStore
from ..data.storage import OccupiedError
from ..data.task import RatingTask
from ..data.workspace import Workspace
from ..ranking.market import make_market
from ..ranking.problem import Problem
from ..ranking.record import RankRecord
from ..ranking.run import RankRun, rank_experiment
from ..ranking.scores import Sample, Scores
from ..ranking.shard import Shards
from ..ranking.solve import GENERAL_METHOD, REFERENCES
from ..ranking.solve.solution import SolverSettings
from ..rating.cross_validation import run_and_store
from ..rating.folds import Split
from ..rating.methods import METHODS, grid
from ..runtime import progress
from ..runtime.errors import FairrecError
from ..runtime.pool import Pool
from .datasets import delicious, task_from_data_set
from .datasets.synthetic import synthetic_task
from .delicious import delicious_scores
from .figures import PaperFigures
from .markets import synthetic_scores
from .methods import RANKING_METHODS
from .published import FIXED_SIZE, GROUP_SIZES, PAPER_FOLDS, PAPER_SEEDS, SIZE_STUDY, documents_summary, task_label

REAL_DATA = (*GROUP_SIZES, delicious.NAME)
"""The experiments that need a real data set."""

_SIZES = (50, 100, 200, 400, 800, 1600)
_PARTIAL_STRENGTHS = (0.5, 0.75)
_UTILITY_SHARES = (0.75, 0.95)

_Policies = Sequence[tuple[str, Problem]]


@dataclass
class Reproduction:
    """The experiments, and what has come of those that were run. `origin` is the folder of the data sets, if any."""

    workspace: Workspace
    store: RecordStore
    pool: Pool
    seed: int
    results: list[Record] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Each experiment that was left out, with the reason."""

    def rate_real_tasks(self, origin: Path | None) -> None:
        """Cross-validate every method on each task of Table 2 that can be had."""
        for task in self._tasks(origin):
            self._rate(task)

    def rate_synthetic_task(self) -> None:
        """Cross-validate every method on synthetic ratings."""
        self._rate(synthetic_task(seed=self.seed))

    def rank_synthetic_market(self, seeds: int) -> None:
        """Run every policy for some seeds, and ours also under floors on utility."""
        progress.say("Task: the synthetic market")
        floored = [(GENERAL_METHOD, Problem(keep_utility=share)) for share in _UTILITY_SHARES]
        for seed in range(self.seed, self.seed + seeds):
            sample = Sample(seed=seed)
            self._rank(synthetic_scores(sample), sample, [*_usual_policies(), *floored])

    def time_solvers(self) -> None:
        """Time each solver against the number of users, and against the number of items."""
        solvers = [policy for policy in _usual_policies() if policy[0] not in REFERENCES]
        for size in _SIZES:
            for users, items in (size, FIXED_SIZE), (FIXED_SIZE, size):
                sample = Sample(users, items, seed=self.seed)
                self._rank(synthetic_scores(sample), sample, solvers, {**SIZE_STUDY})

    def rank_delicious(self, origin: Path | None, threads: Pool) -> None:
        """Run every policy on Delicious, if it can be had, with its classifier fitted on `threads`.

        It always takes the paper's five seeds, as one split is too small a sample for the margins of agreement.
        """
        try:
            documents = self._documents(origin)
        except FairrecError as error:
            self.skipped[delicious.NAME] = str(error)
            return
        progress.say(f"Task: {delicious.NAME}")
        with self._unless_extra_is_missing(delicious.NAME):
            for seed in range(self.seed, self.seed + PAPER_SEEDS):
                sample = Sample(seed=seed)
                self._rank(delicious_scores(documents, sample, threads), sample, _usual_policies())

    @contextmanager
    def _unless_extra_is_missing(self, name: str) -> Iterator[None]:
        """Note an experiment as skipped, and go on, if it needs a library that is not installed."""
        try:
            yield
        except FairrecError as error:
            if not isinstance(error.__cause__, ImportError):
                raise
            self.skipped[name] = str(error)

    def _documents(self, origin: Path | None) -> delicious.Documents:
        """Return Delicious as it is stored, unless it is not the published set and `origin` may have that."""
        path = delicious.stored_path(self.workspace.datasets)
        stored = delicious.read_documents(path) if path.is_file() else None
        if stored and (origin is None or documents_summary(stored).data == "published"):
            return stored
        documents = delicious.fetch_documents(self.workspace.datasets, origin)
        with suppress(OccupiedError):  # what is stored stays, and these serve for this run
            delicious.save_documents(documents, path)
        return documents

    def _tasks(self, origin: Path | None) -> Iterator[RatingTask]:
        """Yield each task of Table 2 that is stored or can be prepared."""
        unavailable: dict[str, str] = {}
        for name in GROUP_SIZES:
            source, feature = name.split("-")
            task = self.workspace.load_task(name) if self.workspace.has_task(name) else None
            if task and task.source != source:
                self.skipped[name] = "Another data set is stored under this name."
                continue
            complete = task and task_label(task) == "published"
            if not complete and (origin or not task) and source not in unavailable:
                try:
                    task = task_from_data_set(source, feature, self.workspace.datasets, origin)
                except FairrecError as error:
                    unavailable[source] = str(error)
                else:
                    with suppress(OccupiedError):  # what is stored stays, and this serves for this run
                        self.workspace.save_task(task)
            if task:
                yield task
            else:
                self.skipped[name] = unavailable[source]

    def _rate(self, task: RatingTask) -> None:
        progress.say(f"Task: {task.name}")
        settings = grid(task, list(METHODS), {}) + grid(task, ["quantile"], {"strength": _PARTIAL_STRENGTHS})
        split = Split(task, PAPER_FOLDS, self.seed, task_label(task))
        self.results += [record for record, _ in run_and_store(split, settings, self.pool, self.store, True)]

    def _rank(self, scores: Scores, sample: Sample, policies: _Policies, extra: Params | None = None) -> None:
        market, run = make_market(scores, sample, Problem(), self.pool), None
        for method, problem in policies:
            what = method, RANKING_METHODS[method], problem, SolverSettings(), extra
            record = self.store.finished(rank_experiment(market, *what), RankRecord)
            if record is None and method not in self.skipped:
                run = run or RankRun(Shards(market, Problem(), self.pool), Problem(), PaperFigures)
                with self._unless_extra_is_missing(method):
                    record = self.store.keep(run.solve(*what).record)
            if record:
                self.results.append(record)


def _usual_policies() -> _Policies:
    return [(method, Problem()) for method in RANKING_METHODS]
