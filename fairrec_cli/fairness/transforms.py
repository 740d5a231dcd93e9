"""Post-processing: a rising map per group, which brings the groups' scores together."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Floats, Ints, offsets_of, tally
from ..runtime.compiled import kernel
from .arranging import arrange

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
            raise ValueError("a curve needs knots, and a value for each")

    def __call__(self, scores: Floats) -> Floats:
        return apply((self,), scores.ravel(), np.zeros(scores.size, np.uint8)).reshape(scores.shape)


Transform = Callable[[list[Floats]], tuple[ScoreMap, ...]]
"""Fits a curve per group to each group's sorted scores. A group without scores is left as it is."""

_IDENTITY = ScoreMap(np.zeros(1), np.zeros(1))


def by_group(scores: Floats, group: Ints, groups: int) -> list[Floats]:
    """Return each group's scores, sorted."""
    offsets = offsets_of(tally(group, groups))
    samples = np.split(arrange(scores, group, offsets), offsets[1:-1])
    for sample in samples:
        sample.sort()
    return samples


def linear_transform(samples: list[Floats]) -> tuple[ScoreMap, ...]:
    """Equation 6: give each group the mean and standard deviation of all the scores."""
    sizes, means, variances = np.array([(len(one), one.mean(), one.var()) for one in samples if len(one)]).T
    mean = np.average(means, weights=sizes, keepdims=True)
    spread = np.average(variances + (means - mean) ** 2, weights=sizes) ** 0.5

    def curve(sample: Floats) -> ScoreMap:
        # A spread that is only rounding error counts as none, and the group is only moved.
        flat = sample[-1] - sample[0] <= 1e-12 * abs(sample[0])
        return ScoreMap(sample.mean(keepdims=True), mean, 1.0 if flat else float(spread / sample.std()))

    return tuple(curve(sample) if len(sample) else _IDENTITY for sample in samples)


def quantile_transform(samples: list[Floats]) -> tuple[ScoreMap, ...]:
    """Map each group, by rank, onto the share-weighted average of the groups' quantile functions."""
    present = [sample for sample in samples if len(sample)]
    total = sum(map(len, present))

    def curve(sample: Floats) -> ScoreMap:
        picked = np.linspace(0, len(sample) - 1, min(len(sample), _MAX_KNOTS)).round().astype(np.int64)
        knots = np.unique(sample[picked])
        # Equal scores share the middle of their ranks.
        level = (sample.searchsorted(knots, "left") + sample.searchsorted(knots, "right")) / (2 * len(sample))
        values = np.sum([len(other) / total * _quantile(other, level) for other in present], axis=0)
        return ScoreMap(knots, np.maximum.accumulate(values))

    return tuple(curve(sample) if len(sample) else _IDENTITY for sample in samples)


def _quantile(sample: Floats, level: Floats) -> Floats:
    place = (level * len(sample) - 0.5).round(6).clip(0, len(sample) - 1)
    below = place.astype(np.int64)
    above = np.minimum(below + 1, len(sample) - 1)
    value: Floats = sample[below] + (place - below) * (sample[above] - sample[below])
    return value


def weaken(curves: tuple[ScoreMap, ...], strength: float) -> tuple[ScoreMap, ...]:
    """Return curves that move each score only `strength` of the way. At 0, there are none."""
    rest = 1 - strength
    return tuple(
        ScoreMap(curve.knots, rest * curve.knots + strength * curve.values, rest + strength * curve.slope)
        for curve in curves
        if strength
    )


def apply(curves: tuple[ScoreMap, ...], scores: Floats, group: Ints) -> Floats:
    """Pass each score through its group's curve, if there are curves."""
    if not curves:
        return scores.copy()
    knots, values = np.concatenate([(curve.knots, curve.values) for curve in curves], axis=1, dtype=np.float64)
    offsets, slopes = offsets_of(np.array([len(c.knots) for c in curves])), np.array([c.slope for c in curves], float)
    mapped = np.empty(len(scores))
    _interpolate(offsets, knots, values, slopes, scores, group.astype(np.uint8, copy=False), mapped)
    return mapped


@kernel
def _interpolate(
    offsets: Ints, knots: Floats, values: Floats, slopes: Floats, scores: Floats, group: Ints, mapped: Floats
) -> None:
    """Searches run a batch in step and without branches, which is many times faster than `np.interp`."""
    low, size = np.empty(_BATCH, np.uint32), np.empty(_BATCH, np.uint32)
    for start in range(0, len(scores), _BATCH):
        batch, own, longest = scores[start : start + _BATCH], group[start : start + _BATCH], 0
        for j in range(len(batch)):
            low[j], size[j] = offsets[own[j]], offsets[own[j] + 1] - offsets[own[j]]
            longest = max(longest, size[j])
        while longest > 1:
            longest -= longest // 2
            for j in range(len(batch)):
                half = size[j] >> np.uint32(1)
                low[j] += half * (knots[low[j] + half] <= batch[j])
                size[j] -= half
        for j in range(len(batch)):
            k, beyond = low[j], batch[j] - knots[low[j]]
            if beyond > 0 and k + 1 < offsets[own[j] + 1]:
                rise = beyond / (knots[k + 1] - knots[k]) * (values[k + 1] - values[k])
                mapped[start + j] = min(values[k] + rise, values[k + 1])
            else:
                mapped[start + j] = values[k] + slopes[own[j]] * beyond


TRANSFORMS: dict[str, Transform] = {"ldt": linear_transform, "quantile": quantile_transform}
