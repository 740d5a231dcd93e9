"""Run every setting with every seed on a pool. Each is stored as it finishes, and one that fails spoils no other."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..data.records import Experiment, RecordStore
from ..runtime import notices, progress
from ..runtime.errors import FairrecError
from ..runtime.notices import Notice
from ..runtime.pool import Pool
from ..runtime.results import as_stored
from ..tables.writing import write_table
from .record import Measured, MethodSetting, StudyData, StudyFolder, StudyRun, experiment_of


@dataclass(frozen=True)
class Attempt:
    """One setting with one seed, and either its record or why there is none."""

    setting: MethodSetting[Any]
    seed: int
    record: StudyRun | None
    failure: str | None = None


@dataclass(frozen=True)
class StudyRunner:
    """Each seed's data, the pool to run on, and the folder to keep the results in."""

    data: Sequence[StudyData[Any]]
    pool: Pool
    folder: StudyFolder
    command: str | None

    @property
    def store(self) -> RecordStore:
        return RecordStore(self.folder, self.command)

    def run_all(self, settings: Sequence[MethodSetting[Any]]) -> list[Attempt]:
        """Return an attempt for each setting and seed, in that order. What is stored already is not run again."""
        jobs = [(setting, place) for setting in settings for place in range(len(self.data))]
        experiments = [experiment_of(self.data[place], setting) for setting, place in jobs]
        records, failures = [self._finished(experiment) for experiment in experiments], {}
        waiting = [(number, *job) for number, job in enumerate(jobs) if records[number] is None]
        if stored := len(jobs) - len(waiting):
            notices.note(
                "resumed-study",
                f"{stored:,} of the {len(jobs):,} runs are in {self.folder.results} already, with the same data, knobs "
                "and code. Delete that folder to run them again.",
                stored,
            )
        with progress.stage("Running the methods", len(waiting)):
            for (number, setting, _), outcome in self.pool.map(_attempt, self.data, waiting):
                if isinstance(outcome, str):
                    failures[number] = outcome
                else:
                    records[number] = self._keep(experiments[number], *outcome)
                progress.advance(setting.name, steps=1)
        return [
            Attempt(setting, self.data[place].seed, records[number], failures.get(number))
            for number, (setting, place) in enumerate(jobs)
        ]

    def _finished(self, experiment: Experiment) -> StudyRun | None:
        record = self.store.finished(experiment, StudyRun)
        has_lists = record and ("utility_kept" not in record.figures or self.folder.lists_path(experiment).is_file())
        return record if has_lists else None

    def _keep(self, experiment: Experiment, measured: Measured, noticed: list[Notice]) -> StudyRun:
        if measured.lists is not None:
            self.folder.lists_path(experiment).parent.mkdir(exist_ok=True)
            write_table(self.folder.lists_path(experiment), [measured.lists])
        record = StudyRun(**vars(experiment), figures=measured.figures, resampled=measured.resampled, notices=noticed)
        return self.store.keep(as_stored(record))


def _attempt(
    data: Sequence[StudyData[Any]], job: tuple[int, MethodSetting[Any], int]
) -> tuple[Measured, list[Notice]] | str:
    """Return what was measured, with the notices about it, or else say why the method failed."""
    _, setting, place = job
    try:
        with progress.hidden(), notices.holding_back() as noticed:
            return data[place].run(setting.how, setting.knobs), noticed
    except Exception as error:
        if os.environ.get("FAIRREC_DEBUG"):
            raise
        return str(error) if isinstance(error, FairrecError) else repr(error)
