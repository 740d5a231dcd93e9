"""Make any recommender's scores independent of a group: fit a map for each group, and apply it."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.fillers import Fillers
from ..data.score_column import read_scores_of_rows
from ..runtime import notices
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import FairrecError, setting
from ..runtime.words import counted, listing
from ..tables.table import Table
from . import diagnostics, transforms
from .distances import distances
from .findings import Adjustment
from .grouped_scores import MEMBERS, GroupedScores, GroupSource, group_scores
from .maps import FittedGroup, GroupMaps, MapHeader, name_too_small
from .ownership import ids_per_group, owner_of, users_keep_to_one_group
from .wording import lists_stay_the_same

_HANDFUL = 100
"""So few scores, all in small groups, may be matched with each other without asking."""


@dataclass(frozen=True)
class MapSettings:
    """How maps are to be fitted and applied. Without a strength, it is that of a saved map, or else 1."""

    method: str
    strength: float | None
    small_groups: bool
    """Whether groups that are too small to fit are adjusted too."""
    is_for_other_scores: bool
    """Whether the maps are to be applied to scores that they were not fitted on, now or later."""


def adjust_table(
    table: Table, source: GroupSource, maps_from: GroupMaps | Table | None, settings: MapSettings
) -> tuple[Floats, Adjustment, GroupMaps]:
    """Return an adjusted score for each row of a table, what was done, and the maps that did it.

    Those are given, or are fitted: on another table, or else on this one.
    """
    if maps_from is None:
        scores = group_scores(table, source)
        fitted = _fit_maps(scores, settings)
    else:
        fitted = maps_from if isinstance(maps_from, GroupMaps) else _fit_on(maps_from, source, settings)
        scores = group_scores(table, replace(source, threshold=fitted.header.thresholds))
        _require_maps(scores, fitted, source.skip_missing)
    adjusted, summary = _apply_maps(scores, fitted, settings, source.fillers, fitted_here=maps_from is None)
    return adjusted, summary, fitted


def _fit_on(table: Table, source: GroupSource, settings: MapSettings) -> GroupMaps:
    scores = group_scores(table, source)
    if skipped := scores.skipped:
        text = f"Left {counted(skipped, 'row')} of {table.name} out of the fit, for a missing value."
        notices.warn("rows-left-out-of-fit", text, skipped)
    return _fit_maps(scores, settings)


def _fit_maps(scores: GroupedScores, settings: MapSettings) -> GroupMaps:
    """Fit a map for each group, which brings its scores to the distribution that all are to share."""
    scores.require_groups(least=2)
    diagnostics.check_pooled_fit(scores)
    owners = [owner_of(scores, feature) for feature in scores.features]
    members = next((scores.ids_of(member) for member in MEMBERS if set(owners) == {member}), None)
    units = ids_per_group(members, scores.group).tolist()
    header = MapHeader(
        method=settings.method,
        strength=1.0 if settings.strength is None else float(settings.strength),
        sensitive=[feature.name for feature in scores.features],
        thresholds=[feature.threshold for feature in scores.features],
        groups=[
            FittedGroup(list(parts), len(sample), count, (float(sample[0]), float(sample[-1])))
            for parts, sample, count in zip(scores.combinations, scores.samples, units, strict=True)
        ],
        owners=owners,
        fit_small_groups=settings.small_groups,
    )
    fitted = GroupMaps(header, transforms.TRANSFORMS[settings.method](scores.samples), scores.table.name)
    small = [fitted.names[place] for place in fitted.too_small]
    if len(small) == len(fitted.maps) and len(scores.values) <= _HANDFUL and not settings.is_for_other_scores:
        notices.note("few-scores", f"The maps follow only {counted(len(scores.values), 'score')}.", len(scores.values))
    elif len(fitted.maps) - len(small) < 2:
        raise FairrecError(f"No two groups can be brought together. {name_too_small(small, fitted.source)}")
    return fitted


def _maps_in_use(scores: GroupedScores, fitted: GroupMaps, settings: MapSettings) -> tuple[Ints, dict[str, int]]:
    """Return the map of each group, or -1 if it keeps its scores, and the rows of those that do so for their size."""
    places, too_small = fitted.places(scores.combinations), fitted.too_small
    if settings.small_groups or len(fitted.maps) - len(too_small) < 2:  # then the maps were fitted for the small ones
        return places, {}
    is_small = np.isin(places, too_small)
    small = {scores.group.names[code]: len(scores.samples[code]) for code in np.flatnonzero(is_small)}
    places[is_small] = -1
    if places.max() < 0:
        raise FairrecError(f"No row would be adjusted. {name_too_small(list(small), fitted.source)}")
    return places, small


def _apply_maps(
    scores: GroupedScores, fitted: GroupMaps, settings: MapSettings, fillers: Fillers, fitted_here: bool
) -> tuple[Floats, Adjustment]:
    """Return an adjusted score for each row of the whole table, and what was done. Warn of any harm."""
    codes, names = scores.group
    strength = fitted.header.strength if settings.strength is None else float(settings.strength)
    map_of_group, small = _maps_in_use(scores, fitted, settings)
    moved = _move(scores.values, codes, map_of_group, fitted, strength)
    adjusted = _in_whole_table(moved, scores, fillers)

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
    diagnostics.check_stale_maps(old, used, fitted.source)
    _warn_of_rows_left(summary, _absent_groups(scores, fitted), small, fitted)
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


def _in_whole_table(moved: Floats, scores: GroupedScores, fillers: Fillers) -> Floats:
    """Put the moved scores among the rows that were left out, which keep their score, or get NaN if they have none."""
    if not scores.skipped:
        return moved
    adjusted = read_scores_of_rows(scores.whole, scores.column)
    adjusted[fillers.among(adjusted) | np.isinf(adjusted)] = np.nan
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


def _warn_of_rows_left(summary: Adjustment, absent: list[str], small: dict[str, int], fitted: GroupMaps) -> None:
    if empty := summary.skipped:
        notices.warn("rows-left-empty", f"Left {counted(empty, 'row')} empty, for want of a score.", empty)
    if of_small := sum(small.values()):
        text = f"Left {counted(of_small, 'score')} unadjusted. {name_too_small(list(small), fitted.source)}"
        notices.warn("too-small-to-fit", text, of_small)
    if unknown := summary.unknown_group - of_small:
        which = f" {_name_absent(absent, fitted)}" if absent else ""
        text = f"Left {counted(unknown, 'score')} unadjusted, for want of a known group.{which}"
        notices.warn("rows-left-unadjusted", text, unknown)


def _absent_groups(scores: GroupedScores, fitted: GroupMaps) -> list[str]:
    return [
        name for name, place in zip(scores.group.names, fitted.places(scores.combinations), strict=True) if place < 0
    ]


def _name_absent(absent: list[str], fitted: GroupMaps) -> str:
    return f"{fitted.source} lacks {listing(absent)}: it has {listing(fitted.names)}."
