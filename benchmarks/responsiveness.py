"""How long a user waits: for help, for the first compilation, after Ctrl-C, and for a scheduler that is not there."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from .candidates import write_long_tail
from .measure import Row, fairrec, fairrec_arguments, isolated, ratio, timed

ENDLESS = (
    "run large --method shared --epochs 100000",
    "rank --market --users 20000 --items 1000 --method block-ascent --tol 1e-12",
    "rank --relevance tail-40000.parquet --method exposure-fair",
)


def suite(data: Path) -> Iterator[Row]:
    asking = [sys.executable, "-m", "fairrec_cli", "--help"]
    yield Row("`fairrec --help`", timed(lambda: subprocess.check_output(asking), repeats=3)[0], " s")
    fairrec("prepare synthetic --users 100 --items 50")
    for line in ("run", "rank"):
        cold, warm = _cold_and_warm(line, f"kernels-{line}")
        yield Row(f"Compiling at the first `{line}`", cold - warm, " s", f"{cold:.1f} s − {warm:.1f} s")
    line = f"rank --relevance {isolated(write_long_tail, 1000)} --lists lists.csv"
    title = "A first `rank --relevance … --lists …` on 1,000 users, over a later one"
    yield ratio(title, *_cold_and_warm(line, "kernels-own-scores"), most=6)
    isolated(write_long_tail, 40_000)
    fairrec("prepare synthetic --name large --users 100000 --items 5000")
    waits = [_wait_after_interrupt(line, seconds) for line in ENDLESS for seconds in (2, 6)]
    yield Row("The longest wait after Ctrl-C", max(waits), " s", f"{len(waits)} interruptions", most=2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        absent = fairrec_arguments(f"run synthetic --scheduler 127.0.0.1:{unused.getsockname()[1]}")
        seconds, failed = timed(lambda: subprocess.run(absent, capture_output=True, check=False))
    if b"No Dask scheduler" not in failed.stderr:
        raise RuntimeError(failed.stderr)
    yield Row("The wait for a scheduler that is not there", seconds, " s", most=15)


def _cold_and_warm(line: str, cache: str) -> tuple[float, float]:
    """Time a command with an empty cache of kernels, and then again."""
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(Path(cache).resolve())):
        return fairrec(line).seconds, fairrec(line).seconds


def _wait_after_interrupt(line: str, seconds: float) -> float:
    with subprocess.Popen(
        fairrec_arguments(line),
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as child:
        time.sleep(seconds)
        if child.poll() is not None:
            raise RuntimeError(f"{line} ended before it could be interrupted")
        child.send_signal(signal.SIGINT)
        return timed(child.wait)[0]
