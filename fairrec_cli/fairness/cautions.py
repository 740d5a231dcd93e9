"""The ways in which adjusting can fail or do harm. Each function returns its warnings, with cause and remedy."""

from dataclasses import dataclass

import numpy as np

from ..runtime import progress
from ..runtime.arrays import Categorical, Floats, Ints
from ..runtime.errors import job, setting
from .distances import MEAN_KS, Distances
from .group_maps import GroupMaps
from .scores import Scores
from .significance import SMALL_GROUP, pairs_of
from .wording import counted, listing

_FEWEST_ROWS = 30
"""With fewer, a group's mean is known only to about a fifth of its spread."""
_FAR = 10
"""A score is far out if it lies this many times the width of the middle 80% beyond them."""
_HARMFUL_VARIANCE = 0.1
_RARE_CHANCE = 0.005
"""A KS is far above its floor if independent samples reach it only this often: twice the floor, for two groups."""
_RESOLUTION = 0.001
"""A map has a few thousand knots, so a smaller KS may remain on any number of rows."""
_MANY_OUTSIDE = 0.05
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Change:
    """The groups that were adjusted, with their sorted scores before, and how far apart they lay and lie."""

    names: list[str]
    samples: list[Floats]
    before: Distances
    after: Distances
    moved: float
    """How far a score moved, on average."""


def small_groups(fitted: GroupMaps, used: Ints) -> list[str]:
    """Name those of the maps in use that rest on too few rows, users or items."""
    small = [
        name
        for place, (name, group) in enumerate(zip(fitted.names, fitted.header.groups, strict=True))
        if place in used and (group.rows < _FEWEST_ROWS or group.units <= SMALL_GROUP)
    ]
    if not small:
        return []
    return [
        f"{listing(small)} {'is' if len(small) == 1 else 'are'} too small to fit, with under {_FEWEST_ROWS} scores or "
        f"no more than {SMALL_GROUP} users or items in {fitted.source}. Such a map follows those few, and erases what "
        f"sets them apart as individuals. Merge small groups, or fit on more scores with {setting('fit_on')}."
    ]


def far_scores(scores: Scores, group: Categorical, samples: list[Floats], fitted: GroupMaps) -> list[str]:
    """Point at a score so far outside the rest, such as a filler of -999, that it distorts the maps."""
    middles = np.array([_middle(sample) for sample in samples])
    reach = _FAR * np.ptp(middles, axis=1).max()
    if not reach:
        return []
    for index, (sample, (low, high)) in enumerate(zip(samples, middles, strict=True)):
        near = sample[sample.searchsorted(low - reach) : sample.searchsorted(high + reach, "right")]
        if len(near) == len(sample) or near.var() >= (1 - _HARMFUL_VARIANCE) * sample.var():
            continue
        farthest = sample[0] if low - sample[0] > sample[-1] - high else sample[-1]
        row = int(((scores.values == farthest) & (group.codes == index)).argmax())
        others = len(sample) - len(near) - 1
        harm = {
            "ldt": "It distorts the means and spreads, and so every adjusted score",
            "quantile": "It drags the other groups' most extreme scores along",
        }.get(fitted.header.method, "It distorts the maps")
        return [
            f"{scores.table.where(row)}: the score {farthest:.6g} lies far outside the rest of its group, which run "
            f"from {near[0]:.6g} to {near[-1]:.6g}{f', like {others:,} more' if others else ''}. {harm}. "
            f"If it stands for a missing score, leave it empty and use {setting('skip_missing')}."
        ]
    return []


def _middle(sample: Floats) -> tuple[float, float]:
    """Return the ends of the middle 80% of a sorted sample, which leave out one score at least where they can."""
    trimmed = min(max(len(sample) // 10, 1), (len(sample) - 1) // 2)
    return sample[trimmed], sample[-1 - trimmed]


def stale_maps(change: Change, fitted: GroupMaps, used: Ints) -> list[str]:
    """Say so if many scores lie outside the range that their group's map was fitted on.

    Of scores like the n that were fitted on, a share of 2/(n + 1) does so by chance.
    """
    outside, by_chance = 0, 0.0
    spans = []
    for sample, place in zip(change.samples, used[used >= 0], strict=True):
        group = fitted.header.groups[place]
        if group.span is not None:
            low, high = group.span
            outside += len(sample) - int(sample.searchsorted(high, "right") - sample.searchsorted(low))
            by_chance += 2 * len(sample) / (group.rows + 1)
            spans.append(group.span)
    rows = sum(map(len, change.samples))
    if outside <= _MANY_OUTSIDE * rows + 3 * by_chance + 1:
        return []
    lowest, highest = min(one[0] for one in change.samples), max(one[-1] for one in change.samples)
    return [
        f"{outside / rows:.0%} of the scores lie outside the range that their group has in {fitted.source}. They run "
        f"from {lowest:.6g} to {highest:.6g}, against {np.min(spans):.6g} to {np.max(spans):.6g} there, so the maps "
        "may be stale or from another model. Fit on scores like these."
    ]


def remaining_gap(change: Change, fitted: GroupMaps, strength: float, fitted_here: bool) -> list[str]:
    """Say so if KS rose, did not fall, or stays far above its floor. No pair can hide another."""
    if len(change.names) < 2:
        return []
    first, second = pairs_of(len(change.names))
    before, after, floor = (one[first, second] for one in (change.before.ks, change.after.ks, change.before.ks_floor))
    # By Kolmogorov's law, KS exceeds k·sqrt(1/m + 1/n) with a chance of about 2·exp(-2k²).
    far = np.maximum(floor / MEAN_KS * np.sqrt(np.log(2 * len(floor) / _RARE_CHANCE) / 2), _RESOLUTION)
    if after.max() > _ROUNDING and after.max() >= before.max() - _ROUNDING:
        pair, problem = int(after.argmax()), "rose" if after.max() > before.max() + _ROUNDING else "did not fall"
    elif (after > before + floor).any():
        pair, problem = int((after - before - floor).argmax()), "rose"
    elif (after > far).any():
        pair, problem = int((after / far).argmax()), "stays far above its floor"
    else:
        return []
    both = [int(first[pair]), int(second[pair])]
    causes = _causes([change.samples[group] for group in both], float(after[pair]), fitted, strength, fitted_here)
    if change.moved > _ROUNDING and (after >= before - _ROUNDING).all():
        causes.insert(0, f"The scores moved for nothing, by {change.moved:.3g} on average.")
    if before[pair] <= floor[pair] and after[pair] <= far[pair]:
        causes.append("The groups were no further apart than chance puts them, so there was little to remove.")
    return [
        f"KS {problem}: between {listing([change.names[group] for group in both])} it was {before[pair]:.4f} and is "
        f"now {after[pair]:.4f}, beside a floor of {floor[pair]:.4f}. {' '.join(causes)}"
    ]


def _causes(samples: list[Floats], ks: float, fitted: GroupMaps, strength: float, fitted_here: bool) -> list[str]:
    """Return the reasons that can leave two groups `ks` apart, each with its remedy."""
    if not strength:
        return [f"{setting('strength', 0)} moves no score."]
    causes = []
    tied = max(_largest_tie(sample) for sample in samples)
    if tied >= ks / 2:
        causes.append(
            f"Ties are a cause: {tied:.1%} of one group's scores are equal, and equal scores move as one. Use the "
            f"scores before rounding, or break the ties with a little random noise and use "
            f"{setting('method', 'quantile')}."
        )
    if strength < 1:
        causes.append(f"{setting('strength', strength)} moves the scores only part of the way.")
    if not fitted_here:
        causes.append(
            f"The maps come from {fitted.source}, and the groups' scores here may differ from those, by chance or "
            "by drift. Fit on more scores, or on more recent ones."
        )
    if fitted.header.method == "ldt" and tied < ks / 2:
        causes.append(
            f"{setting('method', 'ldt')} matches only means and spreads, so groups that differ in shape or have "
            f"extreme scores stay apart. {setting('method', 'quantile')} matches whole distributions."
        )
    smallest = min(map(len, samples))
    return causes or [f"One group has only {counted(smallest, 'score')}, too few to match more closely."]


def _largest_tie(sample: Floats) -> float:
    """Return the largest share of a sorted sample that is one repeated score."""
    longest = int(np.diff(np.flatnonzero(np.concatenate(([True], sample[1:] > sample[:-1], [True])))).max())
    return longest / len(sample) if longest > 1 else 0.0


def unchanged_lists(owned_by_user: bool | None) -> list[str]:
    """Say that no list changes where the group belongs to the user, and that none may where the users are unknown."""
    if owned_by_user is False:
        return []
    remedy = f"To change what the groups are shown, use {job('rank')} with {setting('welfare', 'independence')}."
    if owned_by_user is None:
        progress.note(f"If the group belongs to the user, adjusting changes no user's list. {remedy}")
        return []
    return [
        "Adjusting changes no user's list: the group belongs to the user, so each user's scores keep their order. "
        f"It matters only where scores are compared between users, or with a fixed cut-off. {remedy}"
    ]
