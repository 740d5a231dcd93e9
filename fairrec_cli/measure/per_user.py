"""Each user's own figures, of which a record has the means, as a table."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ..runtime.errors import UsageError, setting
from ..tables.writing import id_column
from .inputs import MetricInputs, UndefinedError
from .metrics import METRICS
from .record import EvaluateRecord


def per_user_table(record: EvaluateRecord, inputs: MetricInputs, keys: Sequence[str]) -> pa.Table:
    """Return a row for each of the record's users. A figure that does not apply to one is empty."""
    population, user = inputs.population, np.flatnonzero(inputs.is_member)
    columns: dict[str, Any] = {
        "method": pa.repeat(record.method, len(user)),
        "positions": np.full(len(user), record.positions),
        "user": id_column(population.user_ids, user),
    }
    if group := population.user_group:
        columns["group"] = pa.array([*group.names, None], pa.large_string()).take(
            group.codes[user] % (len(group.names) + 1)
        )
    if inputs.log:
        columns["impressions"] = inputs.log.impressions.astype(int)  # its users are the members, in their order
    for key in keys:
        figures, of_users = np.full(len(population.user_ids), np.nan), METRICS[key].of_users
        with suppress(UndefinedError):
            assert of_users
            own = inputs.ratio(of_users)
            figures[own.user] = own.amount / own.bases
        columns["clicks" if key == "clicks_per_user" else key] = pa.array(figures[user], from_pandas=True)
    return pa.table(columns)


def per_user_keys(records: Sequence[EvaluateRecord]) -> list[str]:
    """Return the figures over users that any of the records has, and refuse records that have none."""
    keys = [key for key, metric in METRICS.items() if metric.of_users]
    keys = [key for key in keys if any(getattr(record, key) is not None for record in records)]
    if not keys or records[0].users is None:
        raise UsageError(
            f"{setting('per_user')} would have nothing to write. It needs {setting('held_out')} or {setting('seen')}, "
            f"or {setting('click')} and a log that has users."
        )
    return keys
