"""Commands that read a user's table, on generated CSV files. Start-up is left out."""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np

from .measure import Row, in_turns, isolated, ratio, timed

TINY, SMALL, LARGE = 2000, 1_000_000, 10_000_000
ITEMS, PER_USER = 20_000, 50


def suite(data: Path) -> Iterator[Row]:
    for rows in (TINY, SMALL, LARGE):
        isolated(write_csv, rows, "rating")
        isolated(write_csv, rows, "score")
    line = "prepare rating-{}.csv --sensitive gender"
    ours, peer = in_turns(partial(isolated, command, line, LARGE), partial(isolated, read_csv))
    yield ratio("`prepare` on 10 million rows: time over `pyarrow.csv.read_csv`", ours, peer, most=4)
    for name, flags in ("audit", ""), ("adjust", "--method quantile --output adjusted.csv"):
        line = f"{name} score-{{}}.csv --sensitive gender {flags}"
        small, large = in_turns(*(partial(isolated, command, line, rows) for rows in (SMALL, LARGE)))
        yield ratio(f"`{name}`: time on 10 million rows over 1 million", large, small, most=13)


def command(line: str, rows: int) -> float:
    """Time a command in a new process, after a tiny file has made it load its libraries and kernels."""
    from fairrec_cli.cli.main import fairrec

    def run(size: int) -> None:
        with redirect_stdout(io.StringIO()):
            fairrec(f"{line.format(size)} --quiet --workspace .".split(), standalone_mode=False)

    run(TINY)
    return timed(partial(run, rows))[0]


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
    """Once in a new process, as for the command: a second call would find its memory mapped already."""
    import pyarrow.csv

    return timed(lambda: pyarrow.csv.read_csv(f"rating-{LARGE}.csv"))[0]
