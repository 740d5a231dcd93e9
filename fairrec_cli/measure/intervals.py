"""95% intervals that treat users as the sample."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import TypeAlias

import numpy as np

from ..runtime.arrays import Floats, Ints, tally

CONFIDENCE = 0.95
FEWEST_USERS = 10
"""A spread that rests on fewer users than this cannot be trusted, so no interval is built on it."""
_MOST_BEHIND_NONE = -math.log((1 - CONFIDENCE) / 2)
"""Where none was seen of something rare, the interval of its expected count ends at this: 3.7."""
_ROUNDING = 1e-12

Interval: TypeAlias = tuple[float, float]


@dataclass(frozen=True)
class UserRatio:
    """A figure of the form `Σ amount / Σ base` over some users: clicks over impressions, or with no base a mean."""

    user: Ints
    """Places in the population, by which two sets of lists know the users that they share."""
    amount: Floats
    base: Floats | None = None
    squares: float | None = None
    """Where each "user" stands for a parcel of them, the sum of the squares of the real users' amounts."""

    @property
    def bases(self) -> Floats:
        return np.broadcast_to(1.0, len(self.user)) if self.base is None else self.base

    @cached_property
    def value(self) -> float:
        return float(self.amount.sum() / self.bases.sum())

    @cached_property
    def influence(self) -> Floats:
        """How far the figure's logarithm would fall without each user. The squares add up to its variance.

        Without the only user who has any, it would fall without end. That counts as 1, as a Poisson count of 1 would.
        """
        without = (self.amount.sum() - self.amount) / (self.bases.sum() - self.bases)
        return np.asarray(-np.log(np.maximum(without / self.value, 1 / math.e)))


def mean_interval(scores: Floats) -> Interval | None:
    """Return an interval for the mean of scores from 0 to 1, or None for a single score."""
    if len(scores) < 2:
        return None
    if scores.min() < 0 or scores.max() > 1:
        raise ValueError("This interval holds only for scores from 0 to 1.")
    return _wilson(len(scores), float(scores.mean()), float(scores.var(ddof=1)) if np.ptp(scores) > _ROUNDING else 0.0)


def score_interval(ratio: UserRatio) -> Interval | None:
    """As `mean_interval`, for users who may be in parcels."""
    if ratio.squares is None:
        return mean_interval(ratio.amount)
    if (users := int(ratio.bases.sum())) < 2:
        return None
    variance = (ratio.squares - users * ratio.value**2) / (users - 1)
    return _wilson(users, min(ratio.value, 1.0), variance if variance > _ROUNDING else 0.0)


def _wilson(users: int, mean: float, variance: float) -> Interval:
    """Return the interval of a mean score.

    Most users score 0, so the usual symmetric interval falls short in small groups, and has no width if all do.
    This is Wilson's interval for a proportion, at the number of coin flips whose mean would vary as much as this one.
    """
    flips = users * mean * (1 - mean) / variance if variance else users
    pull = _student(users - 1) ** 2 / flips
    centre = (mean + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    return min(max(centre - reach, 0.0), mean), max(min(centre + reach, 1.0), mean)


def ratio_interval(ratio: UserRatio) -> Interval | None:
    """Return an interval for a figure that has no upper limit, or None if too few users add to it."""
    return around(ratio.value, ratio.influence) if np.count_nonzero(ratio.amount) >= FEWEST_USERS else None


def relative_change(new: UserRatio, old: UserRatio) -> float | None:
    """Return `new / old - 1`, or None if the old figure is 0."""
    return new.value / old.value - 1 if old.value else None


def change_interval(new: UserRatio, old: UserRatio) -> Interval | None:
    """Return an interval for the `relative_change`, or None if it would rest on too few users.

    A user who is on both sides has one influence on it, the difference of their two. So the same users are paired,
    different ones are independent samples, and any mixture of those is allowed for.
    """
    if not old.value or min(len(new.user), len(old.user)) < FEWEST_USERS:
        return None
    if np.array_equal(new.user, old.user):
        places = np.tile(np.arange(len(new.user)), 2)
    else:
        places = np.unique(np.concatenate([new.user, old.user]), return_inverse=True)[1]

    def differences(of_new: Floats, of_old: Floats) -> Floats:
        return tally(places, int(places.max()) + 1, np.concatenate([of_new, -of_old]))

    differs = np.abs(differences(new.amount / new.bases, old.amount / old.bases)) > _ROUNDING * old.value
    if np.count_nonzero(differs | (differences(new.amount, old.amount) != 0)) < FEWEST_USERS:
        return None
    if not new.value:  # it has no spread to go by, so users who are like the old side's might just have been missed
        typical = float((old.amount**2).sum() / old.amount.sum())
        return -1.0, _MOST_BEHIND_NONE * typical / float(new.bases.sum()) / old.value - 1
    return as_change(around(new.value / old.value, differences(new.influence, old.influence)))


def around(value: float, influence: Floats) -> Interval | None:
    """Return the jackknife's interval, given each sampled unit's relative influence. It is None if none has any.

    It is symmetric in the logarithm, as a sample that lacks the few heaviest users is both too low and too sure.
    """
    if (error := math.sqrt(float((influence**2).sum()))) < _ROUNDING:
        return None
    reach = math.exp(_student(freedom_of(influence)) * error)
    return value / reach, value * reach


def as_change(ratio: Interval | None) -> Interval | None:
    """Turn the interval of `new / old` into that of the change."""
    return ratio and (ratio[0] - 1, ratio[1] - 1)


def stands_out(difference: float, reaches: tuple[float, float], groups: int) -> bool:
    """Say whether the two groups that lie furthest apart differ by more than chance.

    `reaches` are how far their intervals go toward each other. Independent errors add in squares, so intervals may
    overlap though the difference is real. The level is shared among all the pairs that could have been furthest apart.
    """
    tail, normal = (1 - CONFIDENCE) / 2, NormalDist()
    return difference > math.hypot(*reaches) * normal.inv_cdf(tail / math.comb(groups, 2)) / normal.inv_cdf(tail)


def freedom_of(influence: Floats) -> float:
    """Return the degrees of freedom of a variance, by Satterthwaite's rule.

    Where a few users have most of the influence, the variance rests on those few, however many there are.
    """
    squares = influence**2
    unevenness = float(((squares - squares.mean()) ** 2).sum())
    return min(len(influence) - 1, 2 * float(squares.sum()) ** 2 / unevenness) if unevenness else len(influence) - 1


def _student(freedom: float) -> float:
    """Return how many standard errors an interval reaches, by Student's t."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
