"""The records that a workspace holds, of every kind."""

from collections.abc import Sequence

from ..data.records import Record, read_record
from ..data.workspace import Workspace
from ..measure.record import EvaluateRecord
from ..ranking.record import RankRecord
from ..rating.record import RunRecord, with_differences
from ..runtime import notices
from ..runtime.errors import FairrecError

KINDS: dict[str, type[Record]] = {"run": RunRecord, "rank": RankRecord, "evaluate": EvaluateRecord}


def read_records(workspace: Workspace) -> list[Record]:
    """Return the stored records, and warn of each file that cannot be read."""
    records = []
    for path in workspace.record_paths():
        try:
            records.append(read_record(path, KINDS))
        except FairrecError as error:
            notices.warn("unreadable-record", str(error))
    return records


def with_mae_differences(records: Sequence[Record]) -> list[Record]:
    """Return the records in their order, with each `run` record set beside its baseline."""
    paired = iter(with_differences([record for record in records if isinstance(record, RunRecord)]))
    return [next(paired) if isinstance(record, RunRecord) else record for record in records]
