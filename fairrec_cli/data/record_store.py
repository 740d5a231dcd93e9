"""Records in a workspace: one strict JSON object a file, checked against its kind's fields when it is read."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from .. import __version__
from ..measure.record import EvaluateRecord
from ..ranking.record import RankRecord
from ..rating.record import RunRecord, with_differences
from ..runtime import progress
from ..runtime.errors import FairrecError
from ..runtime.results import from_json, to_json
from .records import Experiment, Record
from .storage import require_format
from .workspace import Workspace

KINDS: dict[str, type[Record]] = {"run": RunRecord, "rank": RankRecord, "evaluate": EvaluateRecord}

AnyRecord = TypeVar("AnyRecord", bound=Record)


@dataclass(frozen=True)
class RecordStore:
    """Where a job keeps its records. Without a workspace it keeps none, as the library does by default."""

    workspace: Workspace | None = None
    command: str | None = None
    """The command line to note in each record."""

    def keep(self, record: AnyRecord) -> AnyRecord:
        """Store a record in place of any earlier one of the same experiment, and return it as stored."""
        record = replace(record, command=self.command)
        if self.workspace:
            self.workspace.save_record(record.key, to_json(record))
        return record

    def finished(self, experiment: Experiment, kind: type[AnyRecord]) -> AnyRecord | None:
        """Return the record of an experiment, if this version of fairrec has carried it out."""
        if self.workspace:
            with suppress(FairrecError):
                record = read_record(self.workspace.record_path(experiment.key))
                if isinstance(record, kind) and record.versions.get("fairrec") == __version__:
                    return record
        return None


def parse_record(value: Any) -> Record:
    """Build a record of the right kind from its JSON. Raise LookupError, TypeError or ValueError if it is none."""
    return from_json(KINDS[value["kind"]], value)


def read_record(path: Path) -> Record:
    """Open a record, or say that it is damaged or of a newer format."""
    try:
        value = to_json(json.loads(path.read_bytes()))
        require_format(value, path)
        return parse_record(value)
    except (OSError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise FairrecError(f"{path} is damaged, and is left out. Delete it, or repeat its experiment.") from error


def with_mae_differences(records: Sequence[Record]) -> list[Record]:
    """Return the records in their order, with each `run` record set beside its baseline."""
    paired = iter(with_differences([record for record in records if isinstance(record, RunRecord)]))
    return [next(paired) if isinstance(record, RunRecord) else record for record in records]


def read_records(workspace: Workspace) -> list[Record]:
    """Return the stored records, and warn of each file that cannot be read."""
    records = []
    for path in workspace.record_paths():
        try:
            records.append(read_record(path))
        except FairrecError as error:
            progress.warn(str(error))
    return records
