"""Whether one method's figure differs from another's by more than chance, over the same users and seeds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from ..runtime.arrays import Floats
from .intervals import CONFIDENCE, FEWEST_USERS, freedom_of

LEVEL = 1 - CONFIDENCE
WITHIN_CHANCE = "within chance"
ROUNDING = 1e-12
"""A relative difference that is no more than the arithmetic's error."""

Key = TypeVar("Key")


@dataclass(frozen=True)
class Resampled:
    """A figure, and how it moves with the sample of users. The squares of its `deviations` add up to its variance.

    Two methods that met the same resamples are paired by subtracting their deviations.
    """

    value: float
    deviations: list[float]
    draws: list[float] = field(default_factory=list)
    """Its values in a bootstrap's resamples."""

    @staticmethod
    def by_bootstrap(value: float, draws: list[float]) -> "Resampled":
        """Take the figure's values on users who were drawn with replacement."""
        return Resampled(value, (np.subtract(draws, np.mean(draws)) / math.sqrt(len(draws) - 1)).tolist(), draws)

    @staticmethod
    def by_jackknife(value: float, without_each: Floats) -> "Resampled":
        """Take the figure's values without each of some parts of the users in turn."""
        return Resampled(value, ((without_each - without_each.mean()) * math.sqrt(1 - 1 / len(without_each))).tolist())


class Difference(NamedTuple):
    """One method's figure less another's, as a mean over seeds."""

    mean: float
    p_value: float | None = None
    """How often so large a difference, in either direction, would come about by chance. It is None if untested."""
    p_corrected: float | None = None
    """That, once `correct_together` has allowed for the other tests."""

    @property
    def is_beyond_chance(self) -> bool:
        return self.p_corrected is not None and self.p_corrected < LEVEL


def paired_test(figures: Sequence[Resampled], others: Sequence[Resampled], has_new_users: bool = False) -> Difference:
    """Test the mean difference by Student's t, given both methods' figures for each seed.

    Its variance has a part for the users and a part for the seeds. Seeds mostly share their users, so more seeds do
    not shrink the first part. And so seeds that change nothing cannot make a difference look sure. If each of several
    seeds `has_new_users`, their part holds the users' too.

    A figure that drops a sign, as KS does, has lopsided draws near 0, where Student's t alone finds a difference in up
    to a fifth of the cases that have none. So p is at least twice the share of any draws that lose the two's order.
    """
    from scipy.special import stdtr

    differences = np.array([one.value - other.value for one, other in zip(figures, others, strict=True)])
    deviations = [np.subtract(one.deviations, other.deviations) for one, other in zip(figures, others, strict=True)]
    mean, seeds = float(differences.mean()), len(differences)
    of_users = float(np.mean([(row**2).sum() for row in deviations]))
    of_seeds = float(differences.var(ddof=1)) / seeds if seeds > 1 else 0.0
    rounding = ROUNDING * max(abs(one.value) for one in (*figures, *others))
    if has_new_users and of_seeds > rounding**2:
        return Difference(mean, 2 * float(stdtr(seeds - 1, -abs(mean) / math.sqrt(of_seeds))))
    if not abs(mean) > rounding or not of_users > rounding**2 or min(map(len, deviations)) < FEWEST_USERS:
        return Difference(mean, 1.0)
    # Welch and Satterthwaite's degrees of freedom for a sum of two variances.
    users_freedom = min(freedom_of(row) for row in deviations if row.any())
    freedom = (of_users + of_seeds) ** 2 / (of_users**2 / users_freedom + of_seeds**2 / max(seeds - 1, 1))
    tail = float(stdtr(freedom, -abs(mean) / math.sqrt(of_users + of_seeds)))
    drawn = np.subtract([one.draws for one in figures], [other.draws for other in others])
    return Difference(mean, min(2 * max(tail, float(np.mean(drawn * mean <= 0)) if drawn.size else 0.0), 1.0))


def correct_together(differences: Mapping[Key, Difference]) -> dict[Key, Difference]:
    """Add p-values by Holm's method, which keeps the chance of any false finding among them all within the level."""
    p_values = {key: one.p_value for key, one in differences.items() if one.p_value is not None}
    corrected, highest = dict(differences), 0.0
    for place, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        highest = max(highest, p_values[key] * (len(p_values) - place))
        corrected[key] = differences[key]._replace(p_corrected=min(highest, 1.0))
    return corrected
