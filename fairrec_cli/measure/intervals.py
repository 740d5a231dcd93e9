"""95% intervals that treat users as the sample."""

import math
from statistics import NormalDist
from typing import TypeAlias

import numpy as np

from ..runtime.arrays import Floats

CONFIDENCE = 0.95
Interval: TypeAlias = tuple[float, float]


def mean_interval(scores: Floats) -> Interval | None:
    """Return an interval for the mean of scores from 0 to 1, or None for a single score.

    Most users score 0, so the usual symmetric interval falls short in small groups, and has no width if all do.
    This is Wilson's interval for a proportion, at the number of coin flips whose mean would vary as much as this one.
    """
    if (users := len(scores)) < 2:
        return None
    if scores.min() < 0 or scores.max() > 1:
        raise ValueError("This interval holds only for scores from 0 to 1.")
    mean = float(scores.mean())
    flips = users * mean * (1 - mean) / float(scores.var(ddof=1)) if np.ptp(scores) > 1e-12 else users
    pull = _student(users - 1) ** 2 / flips
    centre = (mean + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    return min(max(centre - reach, 0.0), mean), max(min(centre + reach, 1.0), mean)


def relative_change(new: Floats, old: Floats) -> float | None:
    """Return `mean(new) / mean(old) - 1` for the same users' scores, or None if the old ones are all 0."""
    return float((new - old).mean()) / base if (base := float(old.mean())) else None


def change_interval(new: Floats, old: Floats) -> Interval | None:
    """Return an interval for the `relative_change`.

    It is Fieller's: every change c at which a paired t test would accept that `new - old - c·old` has a mean of 0.
    That is a quadratic in c. It has no bounds, and so is None, if `old`'s mean cannot be told from 0.
    """
    if (users := len(old)) < 2 or (change := relative_change(new, old)) is None:
        return None
    gain, base = new - old, float(old.mean())
    # About the estimate, with d = c - change: (d·base)² ≤ t²·var(residual - d·old) / users.
    residual, spread = gain - change * old, old - base
    scale = _student(_freedom(residual)) ** 2 / (users * (users - 1))
    square = base**2 - scale * float((spread * spread).sum())
    linear, constant = scale * float((residual * spread).sum()), scale * float((residual * residual).sum())
    if square <= 0:
        return None
    centre, reach = change - linear / square, math.sqrt(linear**2 + square * constant) / square
    return max(centre - reach, -1.0), centre + reach


def stands_out(difference: float, reaches: tuple[float, float], groups: int) -> bool:
    """Say whether the two groups that lie furthest apart differ by more than chance.

    `reaches` are how far their intervals go toward each other. Independent errors add in squares, so intervals may
    overlap though the difference is real. The level is shared among all the pairs that could have been furthest apart.
    """
    tail, normal = (1 - CONFIDENCE) / 2, NormalDist()
    return difference > math.hypot(*reaches) * normal.inv_cdf(tail / math.comb(groups, 2)) / normal.inv_cdf(tail)


def _freedom(residual: Floats) -> float:
    """Return the degrees of freedom of a variance, by Satterthwaite's rule.

    Where two sets of lists differ for only a few users, the variance rests on those few, however many there are.
    """
    squares = residual**2
    unevenness = float(((squares - squares.mean()) ** 2).sum())
    return min(len(residual) - 1, 2 * float(squares.sum()) ** 2 / unevenness) if unevenness else len(residual) - 1


def _student(freedom: float) -> float:
    """Return how many standard errors an interval reaches, by Student's t."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
