"""Whole `rank` calls: on sparse candidates, with a floor on utility, on Dask, and on large markets."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .candidates import write_long_tail, write_top_clicks
from .measure import Finished, Row, fairrec, isolated, ratio, timed

FEW_USERS, MANY_USERS = 4000, 40_000
LARGEST = "rank --market --users 10000 --items 5000"
EXPOSURE_FAIR = "rank --market --method exposure-fair --users {} --items {}"


class Call(NamedTuple):
    seconds: float
    solving: float
    rounds: int


def suite(data: Path) -> Iterator[Row]:
    few, many = (isolated(write_long_tail, users) for users in (FEW_USERS, MANY_USERS))
    small, large = isolated(library_calls, [(few, 0), (many, 0)])
    title = f"A long tail: the solver's time on {MANY_USERS:,} users over {FEW_USERS:,}"
    yield ratio(title, large.solving, small.solving, most=13)
    yield ratio("its rounds, likewise", large.rounds, small.rounds, "rounds")
    yield ratio("the whole call's time, likewise", large.seconds, small.seconds, most=13)
    yield ratio("the larger call's time over its solver's", large.seconds, large.solving, most=2.5)
    yield from _on_clicks((data if data.is_dir() else data.parent) / "clicks")
    yield from _on_dask(f"rank --relevance {many} --keep-utility 0 --exposure inverse")
    yield from _largest_market()
    yield from _exposure_fair()


def library_calls(cases: list[tuple[str, float]]) -> list[Call]:
    """Time `rank` on DataFrames, each with its `keep_utility`. They take turns, and medians of five count."""
    import pandas as pd

    import fairrec_cli

    def call(frame: pd.DataFrame, share: float) -> Call:
        seconds, ranking = timed(lambda: fairrec_cli.rank(frame, keep_utility=share, exposure="inverse"))
        if not ranking.record["converged"]:
            raise RuntimeError("block-ascent did not converge")
        return Call(seconds, ranking.record["seconds"], ranking.record["iterations"])

    frames = [(pd.read_parquet(name), share) for name, share in cases]
    turns = [[call(*case) for case in frames] for _ in range(6)][1:]  # the first turn loads the kernels
    return [sorted(calls)[2] for calls in zip(*turns, strict=True)]


def _on_clicks(folder: Path) -> Iterator[Row]:
    if not folder.is_dir():
        raise RuntimeError(f"This suite needs the folder {folder}.")
    name = isolated(write_top_clicks, folder)
    free, floored = isolated(library_calls, [(name, 0), (name, 0.95)])
    yield ratio("`clicks`' top 200: the whole call's time over its solver's", free.seconds, free.solving, most=2.5)
    yield ratio("the same for whole lists under the default floors", floored.seconds, floored.solving, most=2.5)
    yield ratio("that solver's time over the one without a floor", floored.solving, free.solving)


def _on_dask(line: str) -> Iterator[Row]:
    threads, dask = fairrec(line), fairrec(f"{line} --scheduler local")
    if dask.output[0]["objective"] != threads.output[0]["objective"]:
        raise RuntimeError("Dask and threads disagree")
    yield ratio(
        "The long tail on two local Dask workers: the command's time over threads", dask.seconds, threads.seconds
    )
    yield ratio("its solver's time, with the workers' loading of kernels", _solving(dask), _solving(threads))


def _largest_market() -> Iterator[Row]:
    fairrec("rank --market --users 20 --items 20 --method block-ascent")
    whole = fairrec(LARGEST, repeats=3)
    yield ratio("`rank` at 10,000 × 5,000: the command's time over its solver's", whole.seconds, _solving(whole))
    yield Row("its certified gap", whole.output[0]["gap"], most=1e-4)


def _exposure_fair() -> Iterator[Row]:
    record = fairrec(EXPOSURE_FAIR.format(50, 1000)).output[0]
    if not record["converged"]:
        raise RuntimeError("exposure-fair did not converge")
    yield Row("`exposure-fair` at 50 × 1,000: rounds to converge", record["iterations"], most=1000)
    yield Row("its solver's time at 250 × 1,600", _solving(fairrec(EXPOSURE_FAIR.format(250, 1600))), " s")


def _solving(command: Finished) -> float:
    return command.output[0]["seconds"]
