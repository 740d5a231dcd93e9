"""Whole commands on a nightly job's Parquet folder, which is ranked in buckets."""

import os
import pickle
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .measure import Finished, Row, fairrec, fairrec_arguments, in_turns, isolated, process, ratio

_RANK = "rank --relevance {} --item-attributes items.parquet --provider seller --welfare nash-exposure --lists fair"
_READ = """
import time, pyarrow.dataset
started = time.perf_counter()
pyarrow.dataset.dataset("million", partitioning="hive").to_table()
print(time.perf_counter() - started)
"""
_CLIENT = """
import atexit, resource, runpy
atexit.register(lambda: open("client.txt", "w").write(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)))
runpy.run_module("fairrec_cli", run_name="__main__")
"""
_CAP = 2


def suite(data: Path) -> Iterator[Row]:
    isolated(write_inputs, {"tenth": 100_000, "million": 1_000_000})
    tenth, on_cluster = fairrec(_RANK.format("tenth"), repeats=3), _on_dask("tenth")
    million = _RANK.format("million")
    read, threads, alone, pair, dask = in_turns(
        lambda: process([sys.executable, "-c", _READ]).output,
        lambda: fairrec(million),
        lambda: fairrec(million, cores=1),
        lambda: _side_by_side(million),
        lambda: _on_dask("million"),
    )
    record = threads.output[0]
    if dask.output[0]["objective"] != record["objective"] or alone.output[0]["objective"] != record["objective"]:
        raise RuntimeError("The workers changed the answer")
    yield ratio("A million users: time over Arrow's reading of the folder", threads.seconds, read, most=30)
    yield Row("its peak memory", threads.gb, " GB", most=1.5)
    yield ratio("its memory over that of 100,000", threads.gb, tenth.gb, "GB", most=2)
    yield ratio("its time over that of 100,000", threads.seconds, tenth.seconds, most=13)
    yield ratio("its speed on two cores over one", alone.seconds, threads.seconds, least=1.7)
    yield ratio("the most that two cores give here, to two such commands at once", 2 * alone.seconds, pair)
    yield Row("its proven gap", record["gap"], origin=f"{record['iterations']} rounds", most=0.002)
    yield ratio("On two local Dask workers: its time over threads", dask.seconds, threads.seconds, most=1.5)
    yield ratio("the client's memory over that for 100,000", dask.gb, on_cluster.gb, "GB", most=1.2)
    step, in_all, scratch = isolated(bytes_moved)
    yield Row("Bytes to and from a bucket that steps in a round", step / 1e6, " MB")
    yield Row("Bytes to and from a bucket, in the whole command", in_all / 1e6, " MB")
    yield Row("The scratch folder at its largest", scratch / 1e9, " GB")


def ten_million_suite(data: Path) -> Iterator[Row]:
    isolated(write_inputs, {"scores": 10_000_000})
    Path("rules.toml").write_text(f'[[each_list]]\nper = "seller"\nat_most = {_CAP}\n')
    ranked = fairrec(f"{_RANK.format('scores')} --rules rules.toml")
    record, found = ranked.output[0], isolated(check_lists)
    yield Row("Ten million users under a cap: peak memory", ranked.gb, " GB", most=3)
    yield Row("its time", ranked.seconds, " s", f"{record['iterations']} rounds, gap {record['gap']:.2g}")
    yield Row("users without exactly one full list of their candidates", found["faulty"], most=0)
    yield Row("most items of one seller in a list", found["most"], most=_CAP)
    yield Row("least utility kept by a list", 100 * found["least"], "%", least=90)
    yield Row("utility kept in all", 100 * found["kept"], "%", least=95)
    measured = fairrec("evaluate fair --item-attributes items.parquet --provider seller --rules rules.toml")
    yield Row("`evaluate` on those lists: peak memory", measured.gb, " GB", f"{measured.seconds:.0f} s", most=3)
    yield Row("its Gini of sellers, less `rank`'s", abs(measured.output[0]["provider_gini"] - record["provider_gini"]))


def write_inputs(users: dict[str, int]) -> None:
    from .nightly_scores import write_catalogue, write_scores

    write_catalogue(Path("items.parquet"))
    for name, count in users.items():
        write_scores(Path(name), count)


def _side_by_side(line: str) -> float:
    """Time two commands at once, each on a core of its own. They share nothing, so no program gains more from two."""

    def on_core(core: int) -> float:
        os.sched_setaffinity(0, {core})
        return fairrec(f"{line}-{core}", cores=1).seconds

    with ThreadPoolExecutor(2) as threads:
        return max(threads.map(on_core, sorted(os.sched_getaffinity(0))[:2]))


def _on_dask(scores: str) -> Finished:
    """The memory is the client's own, with its scheduler and without the workers."""
    arguments = fairrec_arguments(f"{_RANK.format(scores)} --scheduler local --jobs 2")
    finished = process([sys.executable, "-c", _CLIENT, *arguments[3:]])
    return finished._replace(gb=int(Path("client.txt").read_text()) * 1024 / 1e9)


def bytes_moved() -> tuple[float, float, int]:
    """Count the pickled calls and answers that a cluster would carry, and watch the scratch folder."""
    from unittest.mock import patch

    import fairrec_cli as fr
    from fairrec_cli.runtime.pool import Threads

    sizes, steps, buckets, largest, plain = [], [], set(), [0], Threads.map

    def counting(pool, function, data, jobs):
        for job, result in plain(pool, function, data, jobs):
            sizes.append(len(pickle.dumps((function, job, result))))
            if hasattr(task := job[1], "__len__") and len(task) == 2 and hasattr(task[1], "new_file"):
                buckets.add(task[1].number)
                steps.extend(sizes[-1:] if "sweep" in repr(task[0].function) else [])
            yield job, result
        largest.append(sum(file.stat().st_size for file in Path().glob(".*/*") if file.is_file()))

    with patch.object(Threads, "map", counting):
        fr.rank("million", item_attributes="items.parquet", provider="seller", welfare="nash-exposure", lists="fair")
    return sum(steps) / len(steps), sum(sizes) / len(buckets), max(largest)


def check_lists() -> dict[str, float]:
    """Recompute every list's utility, and the best that its user could have under the cap, with NumPy alone."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    from .nightly_scores import CANDIDATES

    seller, curve = pq.read_table("items.parquet")["seller"].to_numpy(), 1 / np.log2(np.arange(2, 12))
    files = sorted(Path("scores").rglob("*.parquet"))
    users = sum(pq.read_metadata(file).num_rows for file in files) // CANDIDATES
    shown, rows = np.full((users, 10), -1, np.int32), np.zeros(users, np.int64)
    for file in Path("fair").glob("*.parquet"):
        user, position, item = (column.cast(pa.int64()).to_numpy() for column in pq.read_table(file).columns)
        shown[user, position - 1] = item
        np.add.at(rows, user, 1)
    faulty, most, least, utility, best_utility = 0, 0, np.inf, 0.0, 0.0
    for file in files:
        user, item, score = (one.to_numpy().reshape(-1, CANDIDATES) for one in pq.ParquetFile(file).read().columns)
        own, score = shown[user[:, 0]], score.astype(float)
        is_it = own[:, :, None] == item[:, None, :]
        faulty += int(((is_it.any(axis=1).sum(axis=1) != 10) | (rows[user[:, 0]] != 10)).sum())
        most = max(most, int((seller[own][:, :, None] == seller[own][:, None, :]).sum(axis=2).max()))
        got = np.take_along_axis(score, is_it.argmax(axis=2), axis=1) @ curve
        # Candidates come best first, so the best list under a cap has the first ten that the cap lets in.
        before = np.tril(seller[item][:, :, None] == seller[item][:, None, :], -1).sum(axis=2)
        best = np.take_along_axis(score, np.argsort(before >= _CAP, axis=1, kind="stable")[:, :10], axis=1) @ curve
        least, utility, best_utility = min(least, (got / best).min()), utility + got.sum(), best_utility + best.sum()
    return {"faulty": faulty, "most": most, "least": round(least, 9), "kept": round(utility / best_utility, 9)}
