"""Both papers' experiments, from data to stored records. Whatever is stored already is not run again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..data.sources import task_from_data_set
from ..data.sources.synthetic import synthetic_task
from ..data.task import Task
from ..data.workspace import Workspace
from ..evaluation.cross_validation import run_and_store
from ..evaluation.folds import Split
from ..evaluation.markets.named_market import name_market
from ..evaluation.markets.settings import MarketSettings
from ..evaluation.rank_record import RankRecord
from ..evaluation.record_store import RecordStore
from ..evaluation.records import Params, Record
from ..evaluation.trial import REFERENCES, Trial, rank_experiment
from ..ranking.solution import SolverSettings
from ..ranking.solvers import SOLVERS
from ..rating.grid import grid
from ..rating.methods import METHODS
from ..runtime import progress
from ..runtime.errors import FairrecError
from ..runtime.pool import Pool
from ..runtime.spelling import setting
from .markets import synthetic_scores
from .published import FIXED_SIZE, GROUP_SIZES, PAPER_FOLDS, SIZE_STUDY, task_label

_FULL_SEEDS = 5
_SIZES = (50, 100, 200, 400, 800, 1600)
_PARTIAL_STRENGTHS = (0.5, 0.75)
_UTILITY_SHARES = (0.75, 0.95)


@dataclass
class Reproduction:
    workspace: Workspace
    pool: Pool
    seed: int
    store: RecordStore
    results: list[Record] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Each task that was left out, with the reason."""

    def run(self, origin: Path | None, synthetic: bool, full: bool) -> None:
        if origin and not origin.is_dir():
            raise FairrecError(
                f"There is no folder {origin}. Give {setting('origin')} the one that holds the data sets."
            )
        if synthetic:
            self.skipped = dict.fromkeys(GROUP_SIZES, f"{setting('synthetic')} leaves out real data.")
        for task in [synthetic_task(seed=self.seed)] if synthetic else self._tasks(origin):
            progress.note(f"Task: {task.name}")
            settings = grid(task, list(METHODS), {})
            settings += grid(task, ["quantile"], {"strength": _PARTIAL_STRENGTHS})
            done = run_and_store(
                Split(task, PAPER_FOLDS, self.seed, task_label(task)), settings, self.pool, self.store, True
            )
            self.results += [record for record, _ in done]
        progress.note("Task: the synthetic market")
        policies = [(method, SolverSettings()) for method in SOLVERS]
        self._rank(
            MarketSettings(seed=self.seed),
            policies + [("block-ascent", SolverSettings(keep_utility=x)) for x in _UTILITY_SHARES],
        )
        if full:
            for seed in range(self.seed + 1, self.seed + _FULL_SEEDS):
                self._rank(MarketSettings(seed=seed), policies)
            timed = [policy for policy in policies if policy[0] not in REFERENCES]
            for size in _SIZES:
                self._rank(MarketSettings(size, FIXED_SIZE, seed=self.seed), timed, SIZE_STUDY)
                self._rank(MarketSettings(FIXED_SIZE, size, seed=self.seed), timed, SIZE_STUDY)

    def _tasks(self, origin: Path | None) -> Iterator[Task]:
        """Yield each task of Table 2 that is stored or can be prepared."""
        unavailable: dict[str, str] = {}
        for name in GROUP_SIZES:
            source, feature = name.split("-")
            task = self._stored_task(name)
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
                    self.workspace.save_task(task)
            if task:
                yield task
            else:
                self.skipped[name] = unavailable[source]

    def _stored_task(self, name: str) -> Task | None:
        return self.workspace.load_task(name) if self.workspace.has_task(name) else None

    def _rank(
        self, scope: MarketSettings, policies: Sequence[tuple[str, SolverSettings]], extra: Params | None = None
    ) -> None:
        named, trial = name_market(synthetic_scores(scope), scope, self.pool), None
        for method, options in policies:
            record = self.store.finished(rank_experiment(named, method, options, extra), RankRecord)
            if record is None:
                trial = trial or Trial(named, SolverSettings(), self.pool)
                record = self.store.keep(trial.run(method, options, self.pool, extra).record)
            self.results.append(record)
