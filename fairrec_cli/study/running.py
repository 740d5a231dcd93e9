"""Run every setting with every seed on a pool. Each is stored as it finishes, and one that fails spoils no other."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..data.records import Experiment, RecordStore
from ..runtime import notices, progress
from ..runtime.errors import FairrecError
from ..runtime.pool import Pool
from ..runtime.results import as_stored
from ..tables.writing import write_table
from .plug_ins import PlugIn
from .record import MethodSetting, StudyData, StudyFolder, StudyRun, experiment_of, output_file


@dataclass(frozen=True)
class Attempt:
    """One setting with one seed, and either its record or why there is none."""

    setting: MethodSetting[Any]
    seed: int
    record: StudyRun | None
    failure: str | None = None


@dataclass(frozen=True, eq=False)
class _Job:
    setting: MethodSetting[Any]
    data: int
    """The place of its seed's."""
    experiment: Experiment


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
        jobs = [_Job(one, place, experiment_of(data, one)) for one in settings for place, data in enumerate(self.data)]
        records, failures = {job: self._finished(job.experiment, job.setting.how) for job in jobs}, {}
        waiting = [job for job in jobs if records[job] is None]
        if stored := len(jobs) - len(waiting):
            notices.note(
                "resumed-study",
                f"{stored:,} of the {len(jobs):,} runs are in {self.folder.results} already, with the same data, knobs "
                "and code. Delete that folder to run them again.",
                stored,
            )
        with progress.stage("Running the methods", len(waiting)):
            for job, outcome in self.pool.map(_attempt, self.data, waiting):
                if isinstance(outcome, str):
                    failures[job] = outcome
                else:
                    records[job] = self._keep(*outcome)
                progress.advance(job.setting.name, steps=1)
        return [Attempt(job.setting, job.experiment.seed, records[job], failures.get(job)) for job in jobs]

    def _finished(self, experiment: Experiment, how: object) -> StudyRun | None:
        record = self.store.finished(experiment, StudyRun)
        is_current = record and (not isinstance(how, PlugIn) or how.still_has(record.imported))
        return record if is_current and self._output_path(experiment).is_file() else None

    def _keep(self, record: StudyRun, output: pa.Table) -> StudyRun:
        self._output_path(record).parent.mkdir(exist_ok=True)
        write_table(self._output_path(record), [output])
        return self.store.keep(as_stored(record))

    def _output_path(self, experiment: Experiment) -> Path:
        return self.folder.root / output_file(experiment, self.data[0].terms)


def _attempt(data: Sequence[StudyData[Any]], job: _Job) -> tuple[StudyRun, pa.Table] | str:
    """Return the record and the output, or else say why the method failed."""
    imported: dict[str, str] = {}
    how = replace(job.setting.how, imported=imported) if isinstance(job.setting.how, PlugIn) else job.setting.how
    try:
        with progress.hidden(), notices.holding_back() as noticed:
            figures, resampled, output = data[job.data].run(how, job.setting.knobs)
    except Exception as error:
        if os.environ.get("FAIRREC_DEBUG"):
            raise
        return str(error) if isinstance(error, FairrecError) else repr(error)
    outcome: dict[str, Any] = {"figures": figures, "resampled": resampled, "imported": imported, "notices": noticed}
    return StudyRun(**vars(job.experiment), **outcome), output
