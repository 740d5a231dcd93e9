"""Post-processing: a rising map per group, which brings the groups' scores together."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Floats, Ints, offsets_of, tally
from ..runtime.compiled import bare_kernel, inlined

_MAX_KNOTS = 4096
_BATCH = 64


@dataclass(frozen=True)
class ScoreMap:
    """A piecewise linear map from `knots` to `values`, which goes on beyond its ends with `slope`."""

    knots: Floats
    values: Floats
    slope: float = 1.0

    def __post_init__(self) -> None:
        if not self.knots.shape == self.values.shape == (max(self.knots.size, 1),):
            raise ValueError("a map needs knots, and a value for each")

    def __call__(self, scores: Floats) -> Floats:
        return apply((self,), scores.ravel(), np.zeros(scores.size, np.uint8)).reshape(scores.shape)


Transform = Callable[[list[Floats]], tuple[ScoreMap, ...]]
"""Fits a map per group to each group's sorted scores. A group without scores is left as it is."""

IDENTITY = ScoreMap(np.zeros(1), np.zeros(1))


def by_group(scores: Floats, group: Ints, groups: int) -> list[Floats]:
    """Return each group's scores, sorted."""
    order = np.argsort(group.astype(np.uint8, copy=False), kind="stable")  # bytes are sorted in one pass
    samples = np.split(scores.take(order), tally(group, groups).cumsum()[:-1])
    for sample in samples:
        sample.sort()
    return samples


def linear_transform(samples: list[Floats]) -> tuple[ScoreMap, ...]:
    """Equation 6: give each group the mean and standard deviation of all the scores."""
    sizes, means, variances = np.array([(len(one), one.mean(), one.var()) for one in samples if len(one)]).T
    mean = np.average(means, weights=sizes, keepdims=True)
    spread = np.average(variances + (means - mean) ** 2, weights=sizes) ** 0.5

    def fit(sample: Floats) -> ScoreMap:
        # A spread that is only rounding error counts as none, and the group is only moved.
        flat = sample[-1] - sample[0] <= 1e-12 * abs(sample[0])
        return ScoreMap(sample.mean(keepdims=True), mean, 1.0 if flat else float(spread / sample.std()))

    return tuple(fit(sample) if len(sample) else IDENTITY for sample in samples)


def quantile_transform(samples: list[Floats]) -> tuple[ScoreMap, ...]:
    """Map each group, by rank, onto the share-weighted average of the groups' quantile functions."""
    present = [sample for sample in samples if len(sample)]
    total = sum(map(len, present))

    def fit(sample: Floats) -> ScoreMap:
        picked = np.linspace(0, len(sample) - 1, min(len(sample), _MAX_KNOTS)).round().astype(np.int64)
        knots = np.unique(sample[picked])
        # Equal scores share the middle of their ranks.
        level = (sample.searchsorted(knots, "left") + sample.searchsorted(knots, "right")) / (2 * len(sample))
        values = np.sum([len(other) / total * _quantile(other, level) for other in present], axis=0)
        return ScoreMap(knots, np.maximum.accumulate(values))

    return tuple(fit(sample) if len(sample) else IDENTITY for sample in samples)


def _quantile(sample: Floats, level: Floats) -> Floats:
    """Return a sorted sample's quantiles, with its k-th score at level (k + 1/2)/n and straight lines between."""
    place = (level * len(sample) - 0.5).round(6).clip(0, len(sample) - 1)
    below = place.astype(np.int64)
    above = np.minimum(below + 1, len(sample) - 1)
    value: Floats = sample[below] + (place - below) * (sample[above] - sample[below])
    return value


def weaken(maps: tuple[ScoreMap, ...], strength: float) -> tuple[ScoreMap, ...]:
    """Return maps that move each score only `strength` of the way. At 0, there are none."""
    if not strength:
        return ()
    rest = 1 - strength
    return tuple(
        ScoreMap(full.knots, rest * full.knots + strength * full.values, rest + strength * full.slope) for full in maps
    )


def apply(maps: tuple[ScoreMap, ...], scores: Floats, group: Ints) -> Floats:
    """Pass each score through its group's map, if there are maps."""
    if not maps:
        return scores.copy()
    knots, values = np.concatenate([(one.knots, one.values) for one in maps], axis=1, dtype=np.float64)
    offsets = offsets_of(np.array([len(one.knots) for one in maps]))
    slopes = np.array([one.slope for one in maps], np.float64)
    mapped = np.empty(len(scores))
    room = np.empty((2, _BATCH), np.uint32)
    _interpolate(offsets, knots, values, slopes, scores, group.astype(np.uint8, copy=False), room, mapped)
    return mapped


@bare_kernel
def _interpolate(
    offsets: Ints,
    knots: Floats,
    values: Floats,
    slopes: Floats,
    scores: Floats,
    group: Ints,
    room: Ints,
    mapped: Floats,
) -> None:
    """Fill `mapped` with each score's value on its group's map, whose knots start at `offsets[group]`.

    This is `np.interp` for each group, continued beyond the ends. That call takes five times as long, as its
    searches branch and wait for one another, and would slow all of `adjust` by a sixth.
    """
    knot, candidates = room[0], room[1]
    for start in range(0, len(scores), _BATCH):
        batch, own = scores[start : start + _BATCH], group[start : start + _BATCH]
        _find_knots(offsets, knots, batch, own, knot, candidates)
        for row in range(len(batch)):
            k = knot[row]
            beyond = batch[row] - knots[k]
            if beyond > 0 and k + 1 < offsets[own[row] + 1]:
                rise = beyond / (knots[k + 1] - knots[k]) * (values[k + 1] - values[k])
                mapped[start + row] = min(values[k] + rise, values[k + 1])
            else:
                mapped[start + row] = values[k] + slopes[own[row]] * beyond


@inlined
def _find_knots(offsets: Ints, knots: Floats, scores: Floats, group: Ints, knot: Ints, candidates: Ints) -> None:
    """Set `knot` to the last of its group's knots at or below each score, or else the first.

    The binary searches run in step: each round halves the `candidates` of every score, without a branch.
    """
    most = 0
    for row in range(len(scores)):
        knot[row], candidates[row] = offsets[group[row]], offsets[group[row] + 1] - offsets[group[row]]
        most = max(most, candidates[row])
    while most > 1:
        most -= most // 2
        for row in range(len(scores)):
            half = candidates[row] >> np.uint32(1)
            knot[row] += half * (knots[knot[row] + half] <= scores[row])
            candidates[row] -= half


TRANSFORMS: dict[str, Transform] = {"ldt": linear_transform, "quantile": quantile_transform}
