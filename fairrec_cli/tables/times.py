"""A column of times, as numbers or as dates in any one spelling."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pyarrow as pa

from ..runtime.arrays import Ints
from ..runtime.errors import FairrecError
from .table import Table
from .values import as_text, encode_ids, is_number

TIME_NAMES = ("time", "timestamp", "date", "datetime", "ts", "eventtime", "createdat")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


def order_in_time(table: Table, column: int) -> Ints:
    """Number the rows by their times, from 0. Rows at one time get one number."""
    values = table.data[column]
    if (is_missing := table.missing(column)).any():
        raise table.fault(int(is_missing.argmax()), column, "the time is missing. Fill it in, or drop the row.")
    if is_number(values.type) or pa.types.is_temporal(values.type):
        return np.unique(values.to_numpy(), return_inverse=True)[1]
    with suppress(FairrecError):
        return np.unique(table.numbers(column), return_inverse=True)[1]
    codes, texts = encode_ids(as_text(values))
    readings = _readings(texts)
    complete = [np.unique(times, return_inverse=True)[1] for times in readings if not np.isnat(times).any()]
    if not complete:
        unread = min((np.isnat(times) for times in readings), key=np.count_nonzero)[codes].argmax()
        problem = f"{texts[codes[unread]]!r} is no time, or is not spelled like the others. Write 2024-01-31 13:45."
        raise table.fault(int(unread), column, problem)
    if any((order != complete[0]).any() for order in complete):
        raise FairrecError(
            f"In the column {table.columns[column]!r} of {table.name}, the day or the month could come first, as "
            f"in {texts[0]!r}, and the order of the rows depends on which. Write 2024-01-31."
        )
    return complete[0][codes]


def _readings(texts: list[str]) -> list[np.ndarray]:
    """Read the texts in each spelling that fits the first. One that a spelling does not fit is NaT."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    def read(some: list[str], spelling: str) -> np.ndarray:
        return pd.to_datetime(some, format=spelling, errors="coerce", utc=True).tz_localize(None).to_numpy()

    date = re.sub(r" [0-9]+:.*", "", texts[0])
    with warnings.catch_warnings(action="ignore"):
        dates = {guess_datetime_format(date, dayfirst) for dayfirst in (False, not date[:4].isdecimal())}
    spellings = [date + clock for date in filter(None, dates) for clock in _CLOCKS]
    iso = read(texts, "ISO8601")
    fitting = [one for one in spellings if np.isnat(iso).any() and not np.isnat(read(texts[:1], one))]
    return [iso, *(read(texts, one) for one in fitting)]
