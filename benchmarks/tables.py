"""Commands that read a user's table, on generated CSV files. Start-up, timed on a tiny file, is left out."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .measure import Row, fairrec, isolated, ratio, timed

TINY, SMALL, LARGE = 2000, 1_000_000, 10_000_000
ITEMS, PER_USER = 20_000, 50


def suite(data: Path) -> Iterator[Row]:
    for rows in (TINY, SMALL, LARGE):
        isolated(write_csv, rows, "rating")
        isolated(write_csv, rows, "score")
    (ours,) = _beyond_start_up("prepare rating-{}.csv --sensitive gender", LARGE)
    yield ratio("`prepare` on 10 million rows: time over `pyarrow.csv.read_csv`", ours, isolated(read_csv), most=4)
    for name, flags in ("audit", ""), ("adjust", "--method quantile --output adjusted.csv"):
        large, small = _beyond_start_up(f"{name} score-{{}}.csv --sensitive gender {flags}", LARGE, SMALL)
        yield ratio(f"`{name}`: time on 10 million rows over 1 million", large, small, most=13)


def _beyond_start_up(line: str, *sizes: int) -> list[float]:
    start_up = fairrec(line.format(TINY), repeats=3).seconds
    return [fairrec(line.format(rows), repeats=3).seconds - start_up for rows in sizes]


def write_csv(rows: int, column: str) -> None:
    """Rows come in no order, with distinct pairs, and a gender for each user."""
    import pyarrow as pa
    import pyarrow.csv

    random = np.random.default_rng(0)
    user, turn = np.divmod(random.permutation(rows), PER_USER)
    item = (random.integers(ITEMS, size=user.max() + 1)[user] + 397 * turn) % ITEMS
    value = random.normal(3.3, 1, rows) + 0.3 * (user % 2)
    value = value.round(6) if column == "score" else (2 * value).round().clip(1, 10) / 2
    table = pa.table({"user": user, "item": item, column: value, "gender": pa.array(["F", "M"]).take(user % 2)})
    pyarrow.csv.write_csv(table, f"{column}-{rows}.csv", pyarrow.csv.WriteOptions(quoting_style="none"))


def read_csv() -> float:
    import pyarrow.csv

    return timed(lambda: pyarrow.csv.read_csv(f"rating-{LARGE}.csv"), repeats=3)[0]
