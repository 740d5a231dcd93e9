"""Whether groups of users differ by more than chance: whole users are dealt into the groups again, many times."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ..fairness.significance import PERMUTATIONS, SIGNIFICANCE, SMALL_GROUP, judge_pairs, pairs_of
from ..runtime import progress
from ..runtime.arrays import Categorical, Floats, Ints, tally
from ..runtime.pool import Pool
from .dependence import ExposureByUser
from .metrics import GroupVerdict
from .totals import Totals

_MOST_DEALINGS_A_JOB = 100
_MOST_CELLS_A_JOB = 1 << 23
_UNSEEN_USERS = 3
"""The rule of three: a kind of user that makes up 3/n of a group is missing from 5% of samples of n."""


@dataclass(frozen=True)
class Permutations:
    """How to run the permutation tests."""

    seed: int
    pool: Pool


class Comparison(Protocol):
    """Something that is known of each of some users, and can be compared between groups of them."""

    def cells(self, groups: int) -> int:
        """Return about how many numbers one dealing takes in memory."""

    def compare(self, dealings: Ints, groups: int) -> tuple[Floats, Floats]:
        """Given dealings × users of groups, return dealings × pairs of the figure to judge and the one to report."""


@dataclass(frozen=True)
class MeanScores:
    """A score for each user, of which the groups' means are compared."""

    scores: Floats

    def cells(self, groups: int) -> int:
        return len(self.scores)

    def compare(self, dealings: Ints, groups: int) -> tuple[Floats, Floats]:
        """Return Welch's |t| to judge, as unequal spreads do not fool it, and the gap between the means to report.

        Each group's variance takes one imagined user with the variance of all, so that it is never 0.
        """
        first, second = pairs_of(groups)
        if np.ptp(self.scores) < 1e-12:
            return np.zeros((len(dealings), len(first))), np.zeros((len(dealings), len(first)))
        centred = self.scores - self.scores.mean()
        squared, sizes = centred**2, tally(dealings[0], groups)
        means = np.array([np.bincount(dealt, centred, groups) for dealt in dealings]) / sizes
        squares = np.array([np.bincount(dealt, squared, groups) for dealt in dealings])
        variance_of_mean = (squares - sizes * means**2 + squared.mean()) / sizes**2
        gaps = np.abs(means[:, first] - means[:, second]).round(12)
        return gaps / np.sqrt(variance_of_mean[:, first] + variance_of_mean[:, second]), gaps


def dependence_verdict(
    totals: Totals, group: Categorical, permutations: Permutations
) -> tuple[GroupVerdict | None, float | None]:
    """Judge whether groups are shown different items. Also return the dependence that 95% of dealings stay within."""
    exposure = ExposureByUser(totals, group.codes)
    with progress.stage("Testing what groups are shown", PERMUTATIONS + 1):
        return _judge(exposure, Categorical(group.codes[exposure.users], group.names), permutations)


def gap_verdict(scores: Floats, group: Categorical, permutations: Permutations) -> GroupVerdict | None:
    """Judge whether groups' mean scores differ, given a score and a group, or -1, for each user."""
    known = group.codes >= 0
    scores, group = scores[known], Categorical(group.codes[known], group.names)
    with progress.stage("Testing the quality of groups' lists", PERMUTATIONS + 1):
        verdict, _ = _judge(MeanScores(scores), group, permutations)
    if verdict is None:
        return None
    worse, better = sorted(verdict.pair, key=lambda name: scores[group.codes == group.names.index(name)].mean())
    return replace(verdict, pair=(worse, better))


def _judge(
    comparison: Comparison, group: Categorical, permutations: Permutations
) -> tuple[GroupVerdict | None, float | None]:
    """Return the verdict and the largest difference that chance gives, or None unless two groups have users."""
    sizes = tally(group.codes, len(group.names))
    present = np.flatnonzero(sizes)
    if len(present) < 2:
        return None, None
    judged, reported = _deal_all(comparison, present.searchsorted(group.codes), len(present), permutations)
    first, second = (present[side] for side in pairs_of(len(present)))
    fewest = np.minimum(sizes[first], sizes[second])
    small = fewest <= SMALL_GROUP
    tests = judge_pairs(judged, small)
    pair, chance = int(tests.observed.argmax()), _within_chance(reported[1:])
    # Where hits are rare, permutations hardly differ, which shows only that the sample is too small to hold them.
    room = reported[0] + np.maximum(chance, _UNSEEN_USERS / fewest)
    verdict = GroupVerdict(
        p_value=tests.p_value,
        significant=tests.p_value <= SIGNIFICANCE,
        pair=(group.names[first[pair]], group.names[second[pair]]),
        difference=float(reported[0, pair]),
        chance=float(chance[pair]),
        could_be=None if small.all() else min(float(room[~small].max()), 1.0),
        too_small=[name for name, size in zip(group.names, sizes, strict=True) if size <= SMALL_GROUP],
    )
    return verdict, float(_within_chance(reported[1:].max(axis=1)))


def _within_chance(permuted: Floats) -> Floats:
    """Return the figure that an observed one must exceed to be significant by itself."""
    return np.asarray(np.sort(permuted, axis=0)[-round(SIGNIFICANCE * (PERMUTATIONS + 1))])


def _deal_all(comparison: Comparison, group: Ints, groups: int, permutations: Permutations) -> tuple[Floats, Floats]:
    """Compare the groups as they are, and then after each permutation."""
    step = int(np.clip(_MOST_CELLS_A_JOB // comparison.cells(groups), 1, _MOST_DEALINGS_A_JOB))
    jobs = [range(start, min(start + step, PERMUTATIONS + 1)) for start in range(0, PERMUTATIONS + 1, step)]
    done = {}
    for job, figures in permutations.pool.map(_deal, (comparison, group, groups, permutations.seed), jobs):
        done[job] = figures
        progress.advance(steps=len(job))
    return np.concatenate([done[job][0] for job in jobs]), np.concatenate([done[job][1] for job in jobs])


def _deal(data: tuple[Comparison, Ints, int, int], draws: range) -> tuple[Floats, Floats]:
    """Compare the groups in some of the draws, of which draw 0 is the groups as they are."""
    comparison, group, groups, seed = data
    dealings = np.tile(group.astype(np.uint8), (len(draws), 1))
    permuted = dealings[1:] if draws.start == 0 else dealings
    np.random.default_rng((seed, draws.start)).permuted(permuted, axis=1, out=permuted)
    return comparison.compare(dealings, groups)
