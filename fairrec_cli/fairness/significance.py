"""Judge many permutation tests at once, so that chance raises an alarm in any of them only 5% of the time.

Each test has a figure for every *draw*: the data as observed first, and then each permutation. Figures are put on
one scale by how rare they are among their own test's draws, so that a noisy test cannot drown a precise one. The
largest over the tests is then taken in every draw, and an observed figure is compared with those (Westfall and
Young's single-step method). All draws are treated alike, so the level holds exactly, with ties and in tiny samples.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Floats, Ints, Mask

PERMUTATIONS = 399
SIGNIFICANCE = 0.05
SMALL_GROUP = 10
"""A group of up to this many users, items or independent rows is too small to be cleared."""

_SMALL_GROUPS_SHARE = 0.2
"""Of the 5%, the part spent on all the pairs that have a small group. The other pairs keep the rest."""
_TIE_BREAK = 0.1
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Tests:
    """Permutation tests that are judged together."""

    observed: Floats
    """Each test's observed figure."""
    largest: Floats
    """The largest figure of any test, in each draw."""

    @property
    def p_values(self) -> Floats:
        """Each test's p-value, allowing for all the others."""
        return _share_at_least(self.observed, self.largest)

    @property
    def p_value(self) -> float:
        """The p-value for there being no difference in any of the tests."""
        return float(self.p_values.min())


def single_test(figures: Floats) -> Tests:
    """Make a test of one figure for each draw, the observed one first. Larger means further apart."""
    scaled = figures / (np.abs(figures).max() or 1)
    return Tests(scaled[:1], scaled)


def together(families: Sequence[Tests], shares: Sequence[float] | None = None) -> Tests:
    """Join families of tests, keeping their order. Each gets its share of the chance of a false alarm, or all alike."""
    if len(families) == 1:
        return families[0]
    handicaps = np.zeros(len(families)) if shares is None else np.log(shares)
    observed, largest = [], []
    for family, handicap in zip(families, handicaps, strict=True):
        observed.append(_rarity(family.observed, family.largest) + handicap)
        largest.append(_rarity(family.largest, family.largest) + handicap)
    return Tests(np.concatenate(observed), np.max(largest, axis=0))


def judge_pairs(figures: Floats, small: Mask) -> Tests:
    """Judge pairs of groups by any distance between them, given as draws × pairs with the observed draw first.

    `small` marks the pairs with a small group. However many they are, they take only a fixed part of the 5%,
    so that they cost the other pairs next to no power.
    """
    tests = [single_test(column) for column in figures.T]
    if small.all() or not small.any():
        return together(tests)
    tiers = [np.flatnonzero(~small), np.flatnonzero(small)]
    families = [together([tests[pair] for pair in tier]) for tier in tiers]
    joined = together(families, [1 - _SMALL_GROUPS_SHARE, _SMALL_GROUPS_SHARE])
    return Tests(joined.observed[np.argsort(np.concatenate(tiers))], joined.largest)


def pairs_of(groups: int) -> tuple[Ints, Ints]:
    """Return the first and the second group of every pair, in the order of `itertools.combinations`."""
    first, second = np.triu_indices(groups, 1)
    return first, second


def _share_at_least(figures: Floats, draws: Floats) -> Floats:
    """Return the share of the draws that reach each figure. Those that differ only by rounding are ties."""
    return (len(draws) - np.sort(draws).searchsorted(figures - _ROUNDING)) / len(draws)


def _rarity(figures: Floats, draws: Floats) -> Floats:
    """Return -log of the share of draws that reach each figure, and a little more for each standard deviation.

    Every test has some draw in first place. The deviations tell a narrow win from a wide one, which lets a real
    difference stand out among more tests than there are draws.
    """
    spread = draws.std()
    deviations = (figures - draws.mean()) / spread if spread > _ROUNDING else np.zeros(len(figures))
    return np.asarray(_TIE_BREAK * deviations - np.log(_share_at_least(figures, draws)))
