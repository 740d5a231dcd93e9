"""Whether groups of users differ by more than chance: the groups are permuted over whole users, many times."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..fairness.significance import PERMUTATIONS, SIGNIFICANCE, SMALL_GROUP, judge_pairs, pairs_of
from ..runtime import progress
from ..runtime.arrays import Categorical, Floats, Ints, tally
from ..runtime.pool import Pool
from .inequality import pair_distances, total_variations
from .totals import ROWS_IN_CACHE, Totals

_MOST_PERMUTATIONS_A_JOB = 100
_MOST_CELLS_A_JOB = 1 << 23
_FEW_GROUPS = 4
_CELLS_A_BLOCK = 1 << 16
"""So many totals of a group and an item stay in the processor's cache while every pair of groups is compared."""
_LOST_IN_ROUNDING = 1e-6
"""A group with less of all exposure, as uneven weights can leave it, cannot be found by subtracting the others."""
_UNSEEN_USERS = 3
"""The rule of three: a kind of user that makes up 3/n of a group is missing from 5% of samples of n."""


@dataclass(frozen=True, kw_only=True)
class GroupVerdict:
    """Whether any two groups of users differ by more than they do when the groups are permuted."""

    p_value: float
    """It allows for the number of pairs."""
    significant: bool
    pair: tuple[str, str]
    """The two groups whose difference stands out most from chance. For NDCG, the worse served is first."""
    difference: float
    """Between that pair."""
    chance: float
    """The difference between that pair which 95% of permutations stay within."""
    could_be: float | None
    """How large a difference the data leave room for, among the groups that are large enough to judge."""
    too_small: list[str]
    """The groups with too few users to be cleared."""


@dataclass(frozen=True)
class Permutations:
    """How to run the permutation tests."""

    seed: int
    pool: Pool


class Statistic(Protocol):
    """Something that is known of each of some users, and can be compared between groups of them."""

    def cells(self, groups: int) -> int:
        """Return about how many numbers one permutation takes in memory."""

    def compare(self, permuted: Ints, groups: int) -> tuple[Floats, Floats]:
        """Given permutations × users of groups, return each pair's figure to judge and the one to report."""


@dataclass(frozen=True)
class MeanScores:
    """A score for each user, of which the groups' means are compared."""

    scores: Floats

    def cells(self, groups: int) -> int:
        return len(self.scores)

    def compare(self, permuted: Ints, groups: int) -> tuple[Floats, Floats]:
        """Return Welch's |t| to judge, as unequal spreads do not fool it, and the gap between the means to report.

        Each group's variance takes one imagined user with the variance of all, so that it is never 0.
        """
        first, second = pairs_of(groups)
        if np.ptp(self.scores) < 1e-12:
            return np.zeros((len(permuted), len(first))), np.zeros((len(permuted), len(first)))
        centred = self.scores - self.scores.mean()
        squared, sizes = centred**2, tally(permuted[0], groups)
        means = np.array([np.bincount(groups_of, centred, groups) for groups_of in permuted]) / sizes
        squares = np.array([np.bincount(groups_of, squared, groups) for groups_of in permuted])
        variance_of_mean = (squares - sizes * means**2 + squared.mean()) / sizes**2
        gaps = np.abs(means[:, first] - means[:, second]).round(12)
        return gaps / np.sqrt(variance_of_mean[:, first] + variance_of_mean[:, second]), gaps


class ExposureByUser:
    """Each user's exposure per item, from which dependence follows for any permutation of the groups."""

    def __init__(self, totals: Totals, curve: Floats, in_group: Ints) -> None:
        """Keep the users whose group in `in_group` is not -1 and who see something. They are `self.users`.

        The last of the items stands for all that are outside the catalogue. A user's weight stays with their lists.
        """
        from scipy.sparse import csc_array

        takes_part, catalogue = np.zeros(len(in_group), bool), totals.exposure.shape[1]
        for shown in totals.rows:
            is_seen = shown.sizes > 0 if shown.probability is None else shown.sum_by_list(shown.probability) > 0
            takes_part[shown.user[is_seen & (in_group[shown.user] >= 0)]] = True
        all_groups = np.append(totals.exposure[:-1].sum(axis=0), totals.outside[:-1].sum())
        is_shown = np.append(all_groups[:-1] > 0, True)
        self.users, self._totals = np.flatnonzero(takes_part), all_groups[is_shown]
        user_place, item_place = (np.cumsum(kept, dtype=np.int32) - 1 for kept in (takes_part, is_shown))
        attention, item, user = [], [], []
        for rows in (part for shown in totals.rows for part in shown.parts(ROWS_IN_CACHE)):
            worth, row_user = rows.weigh(curve), rows.row_user
            kept = takes_part[row_user] & (worth > 0)
            attention.append(worth[kept])
            item.append(item_place[np.minimum(rows.item[kept], catalogue)])
            user.append(user_place[row_user[kept]])
        entries = np.concatenate(attention), (np.concatenate(item), np.concatenate(user))
        del attention, item, user
        self._by_item = csc_array(entries, shape=(len(self._totals), len(self.users)))

    def cells(self, groups: int) -> int:
        """Return about how many numbers one permutation takes in memory."""
        return max(len(self.users), groups * len(self._totals))

    def compare(self, permuted: Ints, groups: int) -> tuple[Floats, Floats]:
        """Given permutations × users of groups, return each pair's total variation, to judge and to report."""
        apart = self._by_groups(permuted, groups) if groups <= _FEW_GROUPS else self._by_blocks(permuted, groups)
        return apart, apart

    def _by_groups(self, permuted: Ints, groups: int) -> Floats:
        """Pass over the rows once for each group, in all the permutations together."""
        by_user = np.ascontiguousarray(permuted.T)
        exposure = np.empty((len(permuted), groups, len(self._totals)))
        for group in range(groups - 1):
            exposure[:, group] = (self._by_item @ (by_user == group).astype(float)).T
        exposure[:, -1] = self._totals - exposure[:, :-1].sum(axis=1)
        if exposure[:, -1].sum(axis=1).min() < _LOST_IN_ROUNDING * self._totals.sum():
            exposure[:, -1] = (self._by_item @ (by_user == groups - 1).astype(float)).T
        sums = exposure.sum(axis=2)
        distances = np.array([pair_distances(*draw) for draw in zip(exposure[:, :, :-1], sums, strict=True)])
        return total_variations(distances, exposure[:, :, -1] / sums)

    @cached_property
    def _sorted_by_item(self) -> Any:
        return self._by_item.tocsr()

    def _by_blocks(self, permuted: Ints, groups: int) -> Floats:
        """Pass over the rows once for each permutation, a block of items at a time."""
        by_item, width = self._sorted_by_item, _CELLS_A_BLOCK // groups
        sums, outside = (
            np.array([np.bincount(group, of_user, groups) for group in permuted])
            for of_user in (by_item.sum(axis=0), by_item[-1:].sum(axis=0))
        )
        distances, items = np.zeros((len(permuted), groups * (groups - 1) // 2)), len(self._totals) - 1
        for first in range(0, items, width):
            block = by_item[first : min(first + width, items)].tocoo()
            user, first_cell = block.col.astype(np.intp), block.row.astype(np.intp) * groups
            for draw, group in enumerate(permuted):
                exposure: Any = np.bincount(first_cell + group.take(user), block.data, block.shape[0] * groups)
                distances[draw] += pair_distances(exposure.reshape(-1, groups).T, sums[draw])
        return total_variations(distances, outside / sums)


def dependence_verdict(
    totals: Totals, curve: Floats, group: Categorical, permutations: Permutations
) -> tuple[GroupVerdict, float]:
    """Judge whether groups are shown different items, given that at least two are shown some.

    Also return the dependence that 95% of permutations stay within.
    """
    exposure = ExposureByUser(totals, curve, group.codes)
    with progress.stage("Testing what groups are shown", PERMUTATIONS + 1):
        return _judge(exposure, Categorical(group.codes[exposure.users], group.names), permutations)


def gap_verdict(scores: Floats, group: Categorical, permutations: Permutations) -> GroupVerdict:
    """Judge whether groups' mean scores differ, given a score and a group, or -1, for the users of two or more."""
    known = group.codes >= 0
    scores, group = scores[known], Categorical(group.codes[known], group.names)
    with progress.stage("Testing the quality of groups' lists", PERMUTATIONS + 1):
        verdict, _ = _judge(MeanScores(scores), group, permutations)
    worse, better = sorted(verdict.pair, key=lambda name: scores[group.codes == group.names.index(name)].mean())
    return replace(verdict, pair=(worse, better))


def _judge(statistic: Statistic, group: Categorical, permutations: Permutations) -> tuple[GroupVerdict, float]:
    """Return the verdict and the largest difference that chance gives."""
    sizes = tally(group.codes, len(group.names))
    present = np.flatnonzero(sizes)
    judged, reported = _permute_all(statistic, present.searchsorted(group.codes), len(present), permutations)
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


def _permute_all(statistic: Statistic, group: Ints, groups: int, permutations: Permutations) -> tuple[Floats, Floats]:
    """Compare the groups as they are, and then after each permutation."""
    step = int(np.clip(_MOST_CELLS_A_JOB // statistic.cells(groups), 1, _MOST_PERMUTATIONS_A_JOB))
    jobs = [range(start, min(start + step, PERMUTATIONS + 1)) for start in range(0, PERMUTATIONS + 1, step)]
    done = {}
    for job, figures in permutations.pool.map(_permute, (statistic, group, groups, permutations.seed), jobs):
        done[job] = figures
        progress.advance(steps=len(job))
    return np.concatenate([done[job][0] for job in jobs]), np.concatenate([done[job][1] for job in jobs])


def _permute(data: tuple[Statistic, Ints, int, int], draws: range) -> tuple[Floats, Floats]:
    """Compare the groups in some of the draws, of which draw 0 is the groups as they are."""
    statistic, group, groups, seed = data
    permuted = np.tile(group.astype(np.uint8), (len(draws), 1))
    shuffled = permuted[1:] if draws.start == 0 else permuted
    np.random.default_rng((seed, draws.start)).permuted(shuffled, axis=1, out=shuffled)
    return statistic.compare(permuted, groups)
