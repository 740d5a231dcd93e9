"""How often the audit's verdict is wrong, by seeded simulation. The tests run a smaller number of the same trials."""

import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .measure import Row

TRIALS = 400
GROUPS = {"balanced": (30, 30), "lopsided": (100, 12), "tiny": (40, 30, 1, 3, 8)}
SHIFTS = {"continuous": 0.5, "tied": 0.5, "binary": 0.55, "rare": 1.0}
"""For each kind of score, a difference that two groups of 60 users show about half of the time."""
LARGE_GROUPS, TINY_GROUPS = (60, 60), (1, 4, 10, 10)


def suite(data: Path) -> Iterator[Row]:
    most = round(5 + 300 * (0.05 * 0.95 / TRIALS) ** 0.5, 1)  # three standard errors
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        alarms = {
            f"{kind} scores, {name} groups": processes.submit(alarm_rate, kind, users, [0] * len(users), TRIALS, 3)
            for kind in SHIFTS
            for name, users in GROUPS.items()
        }
        powers = {kind: processes.submit(power_without_and_with_tiny_groups, kind, TRIALS) for kind in SHIFTS}
    for design, rate in alarms.items():
        yield Row(f"False alarms: {design}", 100 * rate.result(), "%", f"{TRIALS} trials", most=most)
    for kind, power in powers.items():
        alone, joined = power.result()
        measure = f"Power lost to four groups of 1 to 10 users: {kind} scores"
        yield Row(measure, 100 * (alone - joined), " points", f"{alone:.1%} - {joined:.1%}", most=10)


def simulated_scores(kind: str, users: Sequence[int], shifts: Sequence[float], seed: int, most_rows: int = 1) -> dict:
    """Return a table in which each group's standard normal scores are shifted, and then made coarse by `kind`.

    Half of the variance is the user's, who has from 1 to `most_rows` rows. A group's scores do not depend on the
    groups after it.
    """
    import numpy as np

    parts = []
    for group, (count, shift) in enumerate(zip(users, shifts, strict=True)):
        random = np.random.default_rng([seed, group])
        user = np.repeat(np.arange(count), random.integers(1, most_rows + 1, count))
        normal = (random.normal(size=count)[user] + random.normal(size=len(user))) / np.sqrt(2)
        parts.append((sum(users[:group]) + user, np.full(len(user), group), normal + shift))
    user, group, normal = map(np.concatenate, zip(*parts, strict=True))
    scores = {"continuous": normal, "tied": normal.round(), "binary": normal > 0, "rare": normal > 2}[kind]
    return {"user": user, "group": group, "score": scores.astype(float)}


def alarm_rate(kind: str, users: Sequence[int], shifts: Sequence[float], trials: int, most_rows: int = 1) -> float:
    """Return the share of simulated tables in which the audit finds a difference."""
    from fairrec_cli import audit

    tables = (simulated_scores(kind, users, shifts, seed, most_rows) for seed in range(trials))
    audits = (audit(table, "group", filler="none", seed=seed, jobs=1) for seed, table in enumerate(tables))
    return sum(one["significant"] for one in audits) / trials


def power_without_and_with_tiny_groups(kind: str, trials: int) -> tuple[float, float]:
    """The tiny groups lie midway between the large ones, where they add the least evidence of their own."""
    shifts = [SHIFTS[kind], 0]
    midway = [SHIFTS[kind] / 2] * len(TINY_GROUPS)
    return (
        alarm_rate(kind, LARGE_GROUPS, shifts, trials),
        alarm_rate(kind, LARGE_GROUPS + TINY_GROUPS, shifts + midway, trials),
    )
