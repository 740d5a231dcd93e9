"""Scores that lie far outside the rest, such as a filler of -999.

KS weighs a gap by its size, so it overlooks one score in a hundred among varied ones, even if all are one group's.
They are therefore marked, and the marks are tested like scores. The marking never looks at the groups, so the
permutation test stays exact.
"""

from dataclasses import replace

import numpy as np

from ..runtime.arrays import Categorical, Floats, tally
from .findings import Comparison, FarScores
from .units import Rows

FEWEST_TESTED = 5
"""Fewer far-out scores are named but not tested, as a test would take power from the others and seldom show a thing."""
_JUMP = 3
"""Scores are far out beyond an empty stretch that is this many times as wide as the middle 80% of all scores."""


def mark_far_scores(rows: Rows) -> Rows | None:
    """Return the rows with a score of -1 if far below the rest, 1 if far above, and else 0. None if none is far."""
    ordered = np.sort(rows.scores)
    tail = len(ordered) // 10
    jump = _JUMP * (ordered[-1 - tail] - ordered[tail])
    if not jump:  # among scores that are nearly all equal, KS sees the rare ones
        return None
    lowest, highest = _before_jump(ordered[tail::-1], jump), _before_jump(ordered[-1 - tail :], jump)
    if lowest == ordered[0] and highest == ordered[-1]:
        return None
    return replace(rows, scores=(rows.scores > highest).astype(np.float64) - (rows.scores < lowest), ratings=None)


def describe_far_scores(scores: Floats, marks: Floats, group: Categorical, tested: Comparison | None) -> FarScores:
    """Say whose the far-out scores are. `tested` is the comparison of their marks, if one was made."""
    far = np.flatnonzero(marks)
    values, repeats = np.unique(scores[far], return_counts=True)
    return FarScores(
        example=float(values[repeats.argmax()]),
        rows=dict(zip(group.names, tally(group.codes[far], len(group.names)).tolist(), strict=True)),
        p_value=tested.p_value if tested else None,
        significant=tested is not None and tested.significant,
    )


def _before_jump(outwards: Floats, jump: float) -> float:
    """Return the last of some ordered scores that is reached without a step longer than `jump`."""
    steps = np.flatnonzero(np.abs(np.diff(outwards)) > jump)
    return float(outwards[steps[0] if len(steps) else -1])
