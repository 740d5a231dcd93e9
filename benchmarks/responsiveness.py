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

from .measure import Row, fairrec, fairrec_arguments, timed

ENDLESS = (
    "run large --method shared --epochs 100000",
    "rank --market --users 20000 --items 1000 --method block-ascent --tol 1e-12",
    "rank --market --users 250 --items 1600 --method exposure-fair",
)


def suite(data: Path) -> Iterator[Row]:
    asking = [sys.executable, "-m", "fairrec_cli", "--help"]
    yield Row("`fairrec --help`", timed(lambda: subprocess.check_output(asking), repeats=3)[0], " s")
    fairrec("prepare synthetic --users 100 --items 50")
    for line in ("run", "rank"):
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(Path(f"kernels-{line}").resolve())):
            first, later = fairrec(line).seconds, fairrec(line).seconds
        yield Row(f"Compiling at the first `{line}`", first - later, " s", f"{first:.1f} s − {later:.1f} s")
    fairrec("prepare synthetic --name large --users 100000 --items 5000")
    waits = [_wait_after_interrupt(line, seconds) for line in ENDLESS for seconds in (2, 8)]
    yield Row("The longest wait after Ctrl-C", max(waits), " s", f"{len(waits)} interruptions", most=2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        absent = fairrec_arguments(f"run synthetic --scheduler 127.0.0.1:{unused.getsockname()[1]}")
        seconds, failed = timed(lambda: subprocess.run(absent, capture_output=True, check=False))
    if b"No Dask scheduler" not in failed.stderr:
        raise RuntimeError(failed.stderr)
    yield Row("The wait for a scheduler that is not there", seconds, " s", most=15)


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
