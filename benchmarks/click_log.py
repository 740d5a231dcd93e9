"""`evaluate --click` on generated logs of 5 and 50 million rows, and beside pandas on the larger."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .measure import Row, fairrec, isolated, peak_gb, ratio

SMALL, LARGE = 5_000_000, 50_000_000
ROWS_A_USER, POSITIONS, ITEMS = 20, 10, 100_000
_ROWS_AT_ONCE = 1_000_000
LINE = "evaluate log-{}.{} --click click --by arm --item-attributes items.csv --provider seller --sensitive size"


def suite(data: Path) -> Iterator[Row]:
    """Whole commands are timed, once each."""
    for rows in SMALL, LARGE:
        isolated(write_log, rows)
    for kind, suffix in ("Parquet", "parquet"), ("CSV", "csv"):
        small, large = (fairrec(LINE.format(rows, suffix)) for rows in (SMALL, LARGE))
        assert sum(arm["impressions"] for arm in large.output) == LARGE
        measure = f"A log in {kind}: time for 50 million rows over 5 million"
        yield ratio(measure, large.seconds, small.seconds, most=13)
        yield Row(
            "Its peak memory for 50 million",
            large.gb,
            " GB",
            f"{sum(arm['users'] for arm in large.output):,} users",
            most=2,
        )
        if suffix == "parquet":
            seconds, gb, rates = isolated(with_pandas, LARGE)
            assert np.allclose(
                [rates[arm["method"]] for arm in large.output], [arm["click_rate"] for arm in large.output]
            )
            yield ratio(
                "Time of pandas for the sums alone, by user, item and position, over that", seconds, large.seconds
            )
            yield ratio("Its memory over that", gb, large.gb, "GB")


def with_pandas(rows: int) -> tuple[float, float, dict[str, float]]:
    """Return its time and memory, and each arm's click rate."""
    import pandas as pd

    started = time.perf_counter()
    log = pd.read_parquet(f"log-{rows}.parquet", columns=["arm", "user", "item", "position", "click"])
    sums = [log.groupby(["arm", key])["click"].agg(["sum", "size"]) for key in ("user", "item", "position")]
    arms = sums[-1].groupby("arm").sum()
    return time.perf_counter() - started, peak_gb(), (arms["sum"] / arms["size"]).to_dict()


def write_log(rows: int) -> None:
    """Ids are text, and a user's are 32 characters. Users come in no order, some far more often than others."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv
    import pyarrow.parquet

    random, users, every = np.random.default_rng(0), rows // ROWS_A_USER, np.arange(ITEMS)
    user_ids = pa.array([random.bytes(16).hex() for _ in range(users)])
    item_ids = pc.binary_join_element_wise("sku-", pa.array(every).cast(pa.string()), "")
    items = {"item": item_ids, "seller": random.integers(ITEMS // 10, size=ITEMS), "size": (every > ITEMS // 5) * 1}
    pyarrow.csv.write_csv(pa.table(items), "items.csv")

    def part() -> pa.Table:
        user = (users * random.random(_ROWS_AT_ONCE // POSITIONS) ** 2).astype(int).repeat(POSITIONS)
        position = np.arange(_ROWS_AT_ONCE) % POSITIONS + 1
        return pa.table(
            {
                "arm": pa.array(["control", "fair"]).take(user % 2),
                "user": user_ids.take(user),
                "item": item_ids.take((ITEMS * random.random(len(user)) ** (4 - user % 2)).astype(int)),
                "position": position,
                "click": (random.random(len(user)) < 0.1 / position).astype(np.int8),
                "latency": random.integers(1000, size=len(user)),
            }
        )

    schema = part().schema
    with (
        pyarrow.parquet.ParquetWriter(f"log-{rows}.parquet", schema) as typed,
        pyarrow.csv.CSVWriter(
            f"log-{rows}.csv", schema, write_options=pyarrow.csv.WriteOptions(quoting_style="none")
        ) as text,
    ):
        for _ in range(rows // _ROWS_AT_ONCE):
            typed.write_table(table := part())
            text.write_table(table)
