"""Make any recommender's scores independent of a group: fit a map for each group, and apply it."""

from dataclasses import replace

import numpy as np

from ..runtime import notices
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import FairrecError, setting
from ..runtime.words import counted, listing
from ..tables.table import Table
from . import diagnostics, transforms
from .distances import distances
from .findings import Adjustment
from .grouped_scores import MEMBERS, GroupedScores, GroupSource, group_scores
from .maps import FittedGroup, GroupMaps, MapHeader
from .ownership import ids_per_group, owner_of, users_keep_to_one_group
from .wording import lists_stay_the_same


def adjust_table(
    table: Table, source: GroupSource, maps_from: GroupMaps | Table | None, method: str, strength: float | None
) -> tuple[Floats, Adjustment, GroupMaps]:
    """Return an adjusted score for each row of a table, what was done, and the maps that did it.

    Those are given, or are fitted by `method`: on another table, or else on this one.
    """
    if strength is None:
        strength = maps_from.header.strength if isinstance(maps_from, GroupMaps) else 1.0
    strength = float(strength)
    if maps_from is None:
        scores = group_scores(table, source)
        fitted = _fit_maps(scores, method, strength)
    else:
        fitted = maps_from if isinstance(maps_from, GroupMaps) else _fit_on(maps_from, source, method, strength)
        scores = group_scores(table, replace(source, threshold=fitted.header.thresholds))
        _require_maps(scores, fitted, source.skip_missing)
    adjusted, summary = _apply_maps(scores, fitted, strength, fitted_here=maps_from is None)
    return adjusted, summary, fitted


def _fit_on(table: Table, source: GroupSource, method: str, strength: float) -> GroupMaps:
    scores = group_scores(table, source)
    if skipped := scores.skipped:
        text = f"Left {counted(skipped, 'row')} of {table.name} out of the fit, for a missing value."
        notices.warn("rows-left-out-of-fit", text, skipped)
    return _fit_maps(scores, method, strength)


def _fit_maps(scores: GroupedScores, method: str, strength: float) -> GroupMaps:
    """Fit a map for each group, which brings its scores to the distribution that all are to share."""
    scores.require_groups(least=2)
    diagnostics.warn_of_an_outlier(scores, method)
    owners = [owner_of(scores, feature) for feature in scores.features]
    members = next((scores.ids_of(member) for member in MEMBERS if set(owners) == {member}), None)
    units = ids_per_group(members, scores.group).tolist()
    header = MapHeader(
        method=method,
        strength=strength,
        sensitive=[feature.name for feature in scores.features],
        thresholds=[feature.threshold for feature in scores.features],
        groups=[
            FittedGroup(list(parts), len(sample), count, (float(sample[0]), float(sample[-1])))
            for parts, sample, count in zip(scores.combinations, scores.samples, units, strict=True)
        ],
        owners=owners,
    )
    return GroupMaps(header, transforms.TRANSFORMS[method](scores.samples), scores.table.name)


def _apply_maps(
    scores: GroupedScores, fitted: GroupMaps, strength: float, fitted_here: bool
) -> tuple[Floats, Adjustment]:
    """Return an adjusted score for each row of the whole table, and what was done. Warn of any harm."""
    codes, names = scores.group
    map_of_group = fitted.places(scores.combinations)
    moved = _move(scores.values, codes, map_of_group, fitted, strength)
    adjusted = _in_whole_table(moved, scores)

    known = np.flatnonzero(map_of_group >= 0)
    old = {names[code]: scores.samples[code] for code in known}
    new = transforms.by_group(moved, codes, len(names))
    before, after = distances(list(old.values())), distances([new[code] for code in known])
    largest_before, largest_after = (before.largest(), after.largest()) if len(known) > 1 else ({}, {})
    rows, skipped = sum(map(len, old.values())), int(np.isnan(adjusted).sum())
    summary = Adjustment(
        method=fitted.header.method,
        strength=strength,
        sensitive=scores.sensitive,
        score_column=scores.column_name,
        rows=rows,
        skipped=skipped,
        unknown_group=len(adjusted) - rows - skipped,
        ks_before=largest_before.get("ks"),
        ks_after=largest_after.get("ks"),
        ks_floor=largest_before.get("ks_floor"),
        mean_change=float(np.abs(moved - scores.values).sum() / rows),
        can_change_lists=_can_change_lists(scores, fitted, all_have_groups=len(moved) + skipped == len(adjusted)),
    )

    used = {names[code]: fitted.header.groups[map_of_group[code]] for code in known}
    _warn_of_rows_left(summary, _absent_groups(scores, fitted), fitted)
    diagnostics.warn_of_small_groups(used, fitted.source)
    diagnostics.warn_of_stale_maps(old, used, fitted.source)
    diagnostics.warn_of_a_remaining_gap(summary, old, before, after, None if fitted_here else fitted.source)
    if summary.can_change_lists is False:
        notices.warn("lists-unchanged", lists_stay_the_same())
    return adjusted, summary


def _require_maps(scores: GroupedScores, fitted: GroupMaps, skip_missing: bool) -> None:
    """Refuse groups that have no map, unless they may be skipped and some others have one."""
    scores.require_groups(least=1)
    absent = _absent_groups(scores, fitted)
    if len(absent) == len(scores.group.names):
        raise FairrecError(
            f"No row would be adjusted. {_name_absent(absent, fitted)} "
            "Spell the groups as they are there, or fit on scores of these groups."
        )
    if absent and not skip_missing:
        row = min(map(scores.group.first_row_of, absent))
        raise FairrecError(
            f"{scores.table.where(row)}: the group {scores.group.at(row)!r} is absent from {fitted.source}. "
            f"Fit on scores of every group, or let such rows keep their scores with {setting('skip_missing')}."
        )


def _move(values: Floats, group: Ints, map_of_group: Ints, fitted: GroupMaps, strength: float) -> Floats:
    """Pass each score through its group's map. A group whose map is -1 keeps its scores."""
    maps = transforms.weaken((*fitted.maps, transforms.IDENTITY), strength)
    map_or_identity = np.where(map_of_group < 0, len(fitted.maps), map_of_group).astype(np.uint8)
    return transforms.apply(maps, values, map_or_identity[group])


def _in_whole_table(moved: Floats, scores: GroupedScores) -> Floats:
    """Put the moved scores among the rows that were left out, which keep their score, or get NaN if they have none."""
    if not scores.skipped:
        return moved
    adjusted = np.full(len(scores.whole), np.nan)
    scored = np.flatnonzero(~scores.whole.missing(scores.column))
    adjusted[scored] = scores.whole.take(scored).numbers(scores.column)
    adjusted[scores.kept] = moved
    return adjusted


def _can_change_lists(scores: GroupedScores, fitted: GroupMaps, all_have_groups: bool) -> bool | None:
    """Return False if the group belongs to the user, True if it does not, and None if that cannot be told.

    What the maps were fitted on says more than the rows at hand, in which a user may merely happen to have one group.
    """
    users_keep = users_keep_to_one_group(scores)
    if users_keep is None:
        return None
    if not users_keep:
        return True
    stored = fitted.header.owners or [None] * len(scores.features)
    owners = {one.owner or own or owner_of(scores, one) for one, own in zip(scores.features, stored, strict=True)}
    if owners - {"user", None}:
        return True
    # Rows without a group stay put, and their users may have other rows that move.
    settled = all_have_groups or all(feature.owner == "user" for feature in scores.features)
    return False if settled and owners == {"user"} else None


def _warn_of_rows_left(summary: Adjustment, absent: list[str], fitted: GroupMaps) -> None:
    if empty := summary.skipped:
        notices.warn("rows-left-empty", f"Left {counted(empty, 'row')} empty, for want of a score.", empty)
    if unknown := summary.unknown_group:
        which = f" {_name_absent(absent, fitted)}" if absent else ""
        text = f"Left {counted(unknown, 'score')} unadjusted, for want of a known group.{which}"
        notices.warn("rows-left-unadjusted", text, unknown)


def _absent_groups(scores: GroupedScores, fitted: GroupMaps) -> list[str]:
    return [
        name for name, place in zip(scores.group.names, fitted.places(scores.combinations), strict=True) if place < 0
    ]


def _name_absent(absent: list[str], fitted: GroupMaps) -> str:
    return f"{fitted.source} lacks {listing(absent)}: it has {listing(fitted.names)}."
