"""Clocks, peak memory, and a figure beside its target.

All work runs in child processes. A child's peak memory starts from its parent's, so the parent stays small.
"""

import json
import math
import multiprocessing
import os
import resource
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    measure: str
    value: float
    unit: str = ""
    origin: str = ""
    least: float = -math.inf
    most: float = math.inf

    def markdown(self) -> str:
        target = f"at least {self.least:g}" if self.least > -math.inf else ""
        target += f"at most {self.most:g}" if self.most < math.inf else ""
        target += "" if self.least <= self.value <= self.most else " **missed**"
        return f"| {self.measure} | {self.origin} | {number(self.value)}{self.unit} | {target} |"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def ratio(measure: str, top: float, bottom: float, unit: str = "s", **target: float) -> Row:
    return Row(measure, top / bottom, "×", f"{number(top)} {unit} / {number(bottom)} {unit}", **target)


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """Return the median time, as a long peer that runs once meets ordinary noise too, and the last result."""
    times = []
    for _ in range(repeats):
        result = None  # so that two results are never held at once
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return statistics.median(times), result


def in_turns(*clocks: Callable[[], T]) -> list[T]:
    """Return each one's shortest of four times, from two turns of two.

    Turns let a slow spell fall on all alike. A virtual machine is slow to give out memory that it has not used
    lately, so whoever followed a smaller job would be handicapped without a second go.
    """
    turns = [[min(clock(), clock()) for clock in clocks] for _ in range(2)]
    return [min(times) for times in zip(*turns, strict=True)]


def peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def isolated(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


class Finished(NamedTuple):
    seconds: float
    gb: float
    output: Any


def fairrec_arguments(line: str) -> list[str]:
    return [sys.executable, "-m", "fairrec_cli", *shlex.split(line), "--json", "--quiet", "--workspace", "."]


def fairrec(line: str, repeats: int = 1, cores: int = 2) -> Finished:
    """Time a whole command, and return its median run."""
    return statistics.median_high(process(fairrec_arguments(line), cores) for _ in range(repeats))


def process(arguments: list[str], cores: int = 2) -> Finished:
    """Time a program that prints JSON."""
    allowed, started = sorted(os.sched_getaffinity(0))[:cores], time.perf_counter()
    with subprocess.Popen(
        arguments, stdout=subprocess.PIPE, preexec_fn=lambda: os.sched_setaffinity(0, allowed)
    ) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), arguments)
    return Finished(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9, json.loads(output))
