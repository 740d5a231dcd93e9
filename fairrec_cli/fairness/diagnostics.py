"""What about a table can make its audit mislead, and how adjusting can fail or do harm.

Each function looks for one thing. Where it finds it, it gives one notice, with the cause and the remedy.
A `check` refuses instead where the result would be in doubt: above all, where a limit would be met.
"""

import math

import numpy as np

from ..data.merged_lists import METHODS, OCCASIONS, column_that_tells_apart, is_named
from ..data.pairs import pair_keys
from ..runtime import notices
from ..runtime.arrays import Categorical, Floats
from ..runtime.errors import FairrecError, setting
from ..runtime.limits import MAX_GROUPS
from ..runtime.words import counted, is_or_are, listing, series
from .distances import MEAN_KS, Distances
from .findings import Adjustment, Audit
from .grouped_scores import GroupedScores
from .maps import FittedGroup
from .ownership import PermutedFeature, cross_by_unit
from .significance import pairs_of
from .wording import share_or_none

_STANDARD_ERRORS = 3
_NOTABLE_SHARE = 0.05
_SAMPLED_ROWS = 100_000
_MANY_REPEATS = 0.1
_RARE_CHANCE = 0.005
"""A KS is far above its floor if independent samples reach it only this often: twice the floor, for two groups."""
_RESOLUTION = 0.001
"""A map has a few thousand knots, so a smaller KS may remain on any number of rows."""
_ROUNDING = 1e-12


# The audit


def check_lopsided_skipping(skipped: dict[str, tuple[int, int]], audit: Audit) -> None:
    """Name the group that lost most surely more than the rest: twice their share or 5 points more, beyond chance.

    `skipped` has the rows that each group lost, and those that it had.
    """
    all_lost, all_rows = (sum(counts[side] for counts in skipped.values()) for side in (0, 1))
    found = []
    for name, (lost, had) in skipped.items():
        own, others, overall = lost / had, (all_lost - lost) / (all_rows - had), all_lost / all_rows
        errors = (own - others) / math.sqrt(overall * (1 - overall) * (1 / had + 1 / (all_rows - had)))
        if lost == had or (errors > _STANDARD_ERRORS and own - others >= min(others, _NOTABLE_SHARE)):
            found.append((errors, name, own, others, lost))
    if not found:
        return
    _, name, own, others, lost = max(found)
    fact = (
        f"The rows left out are lopsided, which can hide a gap or make one: {share_or_none(own)} of those of "
        f"{name!r}, against {share_or_none(others)} of the others'."
    )
    # A group's lost rows could move its share of scores above any cut-off by as much as their own share.
    if audit.meets_limit and (audit.gated.ks or 0) + own > (audit.max_ks or 0):
        raise FairrecError(
            f"{fact} They could take KS above {setting('max_ks', audit.max_ks)}. Fill them in, or remove them from "
            "the table to hold only the rest to the limit."
        )
    notices.warn("lopsided-skipping", f"{fact} Find out why they lack a value.", lost)


def warn_of_far_scores(audit: Audit) -> None:
    """Say whose the far-out scores are, starting with the group that has most for its size."""
    if (far := audit.far_out) is None:
        return
    shares = {one.group: far.rows[one.group] / one.size for one in audit.groups}
    whose = [f"{share_or_none(shares[name])} of those of {name!r}" for name in sorted(shares, key=lambda n: -shares[n])]
    total = sum(far.rows.values())
    notices.warn(
        "far-out-scores",
        f"Far outside the rest {'lies' if total == 1 else 'lie'} {counted(total, 'score')}, such as "
        f"{far.example:.6g}: {series(whose, 3)}.",
        total,
    )


def warn_of_unsure_units(features: list[PermutedFeature]) -> None:
    """Say where rows count as independent, and where a few users or items are in more than one group."""
    for feature in cross_by_unit(features):
        if feature.unit is None:
            notices.warn(
                "independent-rows",
                f"No user or item column keeps to one group of {feature.name!r}, so rows count as independent. "
                "If many share a user or item, that overstates what is known. "
                f"If the group belongs to another column, such as a household, name it with {setting('unit')}.",
            )
    for feature in {feature.unit: feature for feature in features}.values():
        if feature.ids is not None and (strays := feature.strays):
            notices.warn(
                "ids-in-several-groups",
                f"Of the {len(set(feature.ids.names)):,} values of {feature.unit!r}, {len(strays):,} "
                f"{is_or_are(strays)} in more than one group ({series([repr(name) for name in strays], 3)}), "
                "and counted once in each. If that is a slip in the data, correct it.",
                len(strays),
            )


def check_pooled_audit(scores: GroupedScores, slicing: Categorical, audit: Audit) -> None:
    """Say so if the rows of a group and slice pool several methods. If a column tells them apart, no limit is met."""
    by, sign = _signs_of_pooling(scores, slicing)
    if sign:
        elsewhere = f" in place of {audit.by!r}, or in a table of its own" if audit.by else ""
        text = f"{sign} One's gap can hide another's: audit each apart with {setting('by', by)}{elsewhere}."
        if by and audit.meets_limit:
            raise FairrecError(f"{text} If they are one method's, drop that column.")
        notices.warn("pooled-methods", text)


def _signs_of_pooling(scores: GroupedScores, *slicings: Categorical) -> tuple[str | None, str]:
    """Return the column that tells methods apart, if any, and a sentence on why there seem to be several, or ''.

    In a large table, it goes by the first users' rows.
    """
    if (users := scores.usable_ids("user")) is None or (items := scores.usable_ids("item")) is None:
        return None, ""
    rows = np.flatnonzero(users.codes < math.ceil(len(users.names) * min(_SAMPLED_ROWS / len(users.codes), 1)))
    table, owner, item = scores.table.take(rows), users.codes[rows], items.codes[rows]
    for column in scores.group, *slicings:
        if column.names:
            owner = np.unique(pair_keys(owner, column.codes[rows]), return_inverse=True)[1]
    repeats = 1 - len(np.unique(pair_keys(owner, item))) / len(rows)
    unique = [item] if repeats >= _MANY_REPEATS else []
    free = (k for k, name in enumerate(table.columns) if unique or is_named(name, METHODS))
    few = {k for k in free if len(set(map(str, table.data[k].to_pylist()))) <= MAX_GROUPS} - {scores.column}
    by = column_that_tells_apart(table, owner, unique, [k for k in range(len(table.columns)) if k not in few], METHODS)
    if unique:
        return by, f"About {repeats:.0%} of the rows repeat another's user and item, so several methods may be pooled."
    return by, f"Users have scores for more than one {by!r}, so several methods may be pooled." if by else ""


# Adjusting


def check_pooled_fit(scores: GroupedScores) -> None:
    """Refuse to fit one map to several methods' scores. The same method's scores from several days may be pooled."""
    by, sign = _signs_of_pooling(scores)
    if by and not is_named(by, OCCASIONS):
        raise FairrecError(
            f"{sign} One map would leave each its own gap. Give each {by!r} of {scores.table.name} a table of its own, "
            f"or add {setting('sensitive', by)} to make them all alike. If they are one method's, drop that column."
        )


def check_stale_maps(samples: dict[str, Floats], used: dict[str, FittedGroup], source: str) -> None:
    """Say so if many scores lie outside the range that their group's map was fitted on, and refuse if most do.

    Of scores like the n that were fitted on, a share of 2/(n + 1) does so by chance.
    """
    spans = {name: group.span for name, group in used.items() if group.span is not None}
    outside, by_chance = 0, 0.0
    for name, (low, high) in spans.items():
        sample = samples[name]
        outside += len(sample) - int(sample.searchsorted(high, "right") - sample.searchsorted(low))
        by_chance += 2 * len(sample) / (used[name].rows + 1)
    rows = sum(map(len, samples.values()))
    if outside > _NOTABLE_SHARE * rows + 3 * by_chance + 1:
        here, there = np.array([sample[[0, -1]] for sample in samples.values()]), np.array(list(spans.values()))
        text = (
            f"{outside / rows:.0%} of the scores lie outside the range that their group has in {source}. They run from "
            f"{here.min():.6g} to {here.max():.6g}, against {there.min():.6g} to {there.max():.6g} there, so the maps "
            "may be stale or from another model. Fit on scores like these."
        )
        if outside > rows / 2 + 3 * by_chance + 1:
            raise FairrecError(text)
        notices.warn("stale-maps", text, outside)


def warn_of_a_remaining_gap(
    summary: Adjustment, samples: dict[str, Floats], old: Distances, new: Distances, other_source: str | None
) -> None:
    """Say so if KS rose, did not fall, or stays far above its floor. No pair can hide another.

    `samples` are the groups' scores before. `other_source` is where the maps came from, unless from these scores.
    """
    if len(samples) < 2:
        return
    first, second = pairs_of(len(samples))
    before, after, floor = old.ks[first, second], new.ks[first, second], old.ks_floor[first, second]
    # By Kolmogorov's law, KS exceeds k·sqrt(1/m + 1/n) with a chance of about 2·exp(-2k²).
    far = np.maximum(floor / MEAN_KS * np.sqrt(np.log(2 * len(floor) / _RARE_CHANCE) / 2), _RESOLUTION)
    if after.max() > _ROUNDING and after.max() >= before.max() - _ROUNDING:
        pair, problem = after.argmax(), "rose" if after.max() > before.max() + _ROUNDING else "did not fall"
    elif (after > before + floor).any():
        pair, problem = (after - before - floor).argmax(), "rose"
    elif (after > far).any():
        pair, problem = (after / far).argmax(), "stays far above its floor"
    else:
        return
    names = [list(samples)[side[pair]] for side in (first, second)]
    causes = _causes_of_a_gap(summary, [samples[name] for name in names], float(after[pair]), other_source)
    if summary.mean_change > _ROUNDING and (after >= before - _ROUNDING).all():
        causes.insert(0, f"The scores moved for nothing, by {summary.mean_change:.3g} on average.")
    if before[pair] <= floor[pair] and after[pair] <= far[pair]:
        causes.append("The groups were no further apart than chance puts them, so there was little to remove.")
    notices.warn(
        "gap-remains",
        f"KS {problem}: between {listing(names)} it was {before[pair]:.4f} and is now {after[pair]:.4f}, "
        f"beside a floor of {floor[pair]:.4f}. {' '.join(causes)}",
    )


def _causes_of_a_gap(summary: Adjustment, samples: list[Floats], ks: float, other_source: str | None) -> list[str]:
    """Return the reasons that can leave two groups `ks` apart, each with its remedy."""
    if not summary.strength:
        return [f"{setting('strength', 0)} moves no score."]
    causes = []
    tied = max(_largest_tie(sample) for sample in samples)
    if tied >= ks / 2:
        causes.append(
            f"Ties are a cause: {tied:.1%} of one group's scores are equal, and equal scores move as one. Use the "
            f"scores before rounding, or break the ties with a little random noise and use "
            f"{setting('method', 'quantile')}."
        )
    if summary.strength < 1:
        causes.append(f"{setting('strength', summary.strength)} moves the scores only part of the way.")
    if other_source is not None:
        causes.append(
            f"The maps come from {other_source}, and the groups' scores here may differ from those, by chance or "
            "by drift. Fit on more scores, or on more recent ones."
        )
    if summary.method == "ldt" and tied < ks / 2:
        causes.append(
            f"{setting('method', 'ldt')} matches only means and spreads, so groups that differ in shape or have "
            f"extreme scores stay apart. {setting('method', 'quantile')} matches whole distributions."
        )
    return causes or [f"One group has only {counted(min(map(len, samples)), 'score')}, too few to match more closely."]


def _largest_tie(sample: Floats) -> float:
    """Return the largest share of a sorted sample that is one repeated score."""
    longest = int(np.diff(np.flatnonzero(np.concatenate(([True], sample[1:] > sample[:-1], [True])))).max())
    return longest / len(sample) if longest > 1 else 0.0
