"""Whole commands on synthetic data of Flixster's size, and on a million users."""

import pickle
import zipfile
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import fairrec_cli as fr

from .measure import Finished, Row, fairrec, isolated, ratio

FLIXSTER = {"users": 147_612, "items": 48_794, "ratings": 8_196_077}
USERS, ITEMS, RATINGS_PER_USER, TOL = 1_000_000, 1000, 10, 1e-3


def many_ratings(data: Path) -> Iterator[Row]:
    for name, part in ("whole", 1), ("tenth", 10):
        shape = " ".join(f"--{key} {count // part}" for key, count in FLIXSTER.items())
        fairrec(f"prepare synthetic --sensitive popularity --name {name} {shape}")
    yield from _growth("Three methods × five folds, K = 20", "run {} --factors 20", "ratings", most_gb=2)
    for layout in isolated(write_flixster_files):
        read = fairrec(f"prepare flixster --from {layout}")
        if any(read.output[key] != count for key, count in FLIXSTER.items()):
            raise RuntimeError(f"{layout} was misread")
        yield Row(f"`prepare flixster` from `{layout}`", read.seconds, " s", f"{read.gb:.1f} GB")


def many_users(data: Path) -> Iterator[Row]:
    for name, users in ("whole", USERS), ("tenth", USERS // 10):
        fairrec(f"prepare synthetic --name {name} --users {users} --items {ITEMS} --ratings {RATINGS_PER_USER * users}")
        fairrec(f"train {name} --method shared --factors 7 --output {name}.npz")
    line = (
        f"rank --model {{}}.npz --method block-ascent --keep-utility 0 --exposure inverse --tol {TOL} --lists lists.csv"
    )
    whole = yield from _growth("A million users × 1,000 items, with lists", line, "users", most_gb=4)
    record = whole.output[0]
    yield Row("its certified gap", record["gap"], most=TOL)
    yield Row(
        "its solver's own `seconds`, a part of that time", record["seconds"], " s", f"{record['iterations']} rounds"
    )
    yield Row("Bytes to and from a shard, per round", isolated(bytes_per_shard_and_round))


def _growth(title: str, line: str, what: str, most_gb: float) -> Generator[Row, None, Finished]:
    """Time whole commands by the clock. The long ones run once, with two cores first, while memory is coldest."""
    tenth = fairrec(line.format("tenth"), repeats=3)
    whole, alone = (fairrec(line.format("whole"), cores=cores) for cores in (2, 1))
    yield Row(f"{title}: time", whole.seconds, " s")
    yield Row("its peak memory", whole.gb, " GB", most=most_gb)
    yield ratio(f"its time over that of a tenth of the {what}", whole.seconds, tenth.seconds, most=13)
    yield ratio(f"its memory over that of a tenth of the {what}", whole.gb, tenth.gb, "GB", most=11)
    yield ratio("its speed on two cores over one", alone.seconds, whole.seconds, least=1.6)
    return whole


def write_flixster_files() -> list[str]:
    import pyarrow as pa
    import pyarrow.csv

    table = pa.Table.from_pandas(fr.load_task("whole", ".").ratings()[["user", "item", "rating"]])

    def lines(separator: str, end: bytes) -> bytes:
        sink = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
        pyarrow.csv.write_csv(table, sink, options)
        return sink.getvalue().to_pybytes().replace(b"\n", end)

    with zipfile.ZipFile("flixster.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("ratings.txt", lines("\t", b"\n"))
    Path("flixster.csv").write_bytes(b"userid,movieid,rating\r\n" + lines(",", b"\r\n"))
    dated = b"userid\tmovieid\trating\tdate\r\n\r\n" + lines("\t", b"\t2007-10-23 00:00:00\r\n\r\n")
    Path("Ratings.timed.txt").write_bytes(dated.decode().encode("utf-16"))
    return ["flixster.zip", "flixster.csv", "Ratings.timed.txt"]


def bytes_per_shard_and_round() -> float:
    """Count the pickled calls and answers that a cluster would carry while it solves."""
    from fairrec_cli.ranking.market import make_market
    from fairrec_cli.ranking.model_scores import model_scores
    from fairrec_cli.ranking.problem import Problem
    from fairrec_cli.ranking.scores import Sample
    from fairrec_cli.ranking.shard import Shards
    from fairrec_cli.ranking.solve import block_ascent
    from fairrec_cli.ranking.solve.solution import SolverSettings
    from fairrec_cli.rating.model_file import read_model
    from fairrec_cli.runtime.pool import Threads

    sizes: list[int] = []

    class Counting(Threads):
        def place(self, states: Sequence[object]) -> Callable[..., list[Any]]:
            each = super().place(states)

            def call(*message: Any) -> list[Any]:
                answers = each(*message)
                sizes.append(len(pickle.dumps(message)) + len(pickle.dumps(answers[0])))
                return answers

            return call

    model = read_model("tenth.npz")
    with Counting() as pool:
        market = make_market(model_scores(model, "tenth", model.fingerprint, Sample()), Sample(), Problem(), pool)
        solution = block_ascent(Shards(market, Problem(), pool), Problem(), SolverSettings(tol=TOL))
    return sum(sizes) / solution.iterations
