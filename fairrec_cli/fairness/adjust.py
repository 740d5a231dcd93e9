"""Make any recommender's scores independent of a group: fit a map for each group, and apply it."""

from dataclasses import dataclass

import numpy as np

from ..data import groups
from ..data.groups import Owner
from ..runtime import progress
from ..runtime.arrays import Categorical, Floats, Ints
from ..runtime.errors import FairrecError, setting
from ..tables.labels import require_groups
from ..tables.table import Table
from . import cautions, transforms
from .distances import distances
from .group_maps import FittedGroup, GroupMaps, MapHeader
from .scores import MEMBERS, Scores
from .units import members_in_one_group, members_per_group, owner_of
from .wording import counted, listing


@dataclass(frozen=True, kw_only=True)
class Adjustment:
    """What adjusting did. This is the schema of its JSON."""

    method: str
    strength: float
    sensitive: str
    score_column: str
    rows: int
    """Those that were adjusted, over which the figures below are taken."""
    skipped: int
    """Rows without a score, which get no adjusted one."""
    unknown_group: int
    """Rows whose group is missing or has no map, which keep their score."""
    ks_before: float | None
    """The largest over pairs of groups, like the next two. None with only one group."""
    ks_after: float | None
    ks_floor: float | None
    mean_change: float
    """How far a score moves, on average."""
    can_change_lists: bool | None
    """False if the group belongs to the user, whose scores then keep their order. None if that cannot be told."""
    warnings: list[str]


@dataclass(frozen=True)
class Grouped:
    """Scores with their features crossed, and each group's scores sorted."""

    scores: Scores
    group: Categorical
    combinations: list[tuple[str, ...]]
    samples: list[Floats]


def group_scores(scores: Scores) -> Grouped:
    """Cross the features, and refuse more groups than the limit."""
    codes, combinations = groups.cross_parts([feature.group for feature in scores.features])
    group = Categorical(codes, groups.combination_names(combinations))
    require_groups(group.names, f"The column {scores.sensitive!r}", least=1)
    samples = transforms.by_group(scores.values, codes, len(combinations))
    return Grouped(scores, group, combinations, samples)


def fit_maps(grouped: Grouped, method: str, strength: float) -> GroupMaps:
    """Fit a map for each group, which brings its scores to the distribution that all are to share."""
    features = grouped.scores.features
    require_groups(grouped.group.names, f"The column {grouped.scores.sensitive!r}")
    owners = [owner_of(grouped.scores, feature) for feature in features]
    sizes = zip(grouped.combinations, grouped.samples, _count_units(grouped, owners).tolist(), strict=True)
    header = MapHeader(
        method,
        strength,
        [feature.name for feature in features],
        [feature.threshold for feature in features],
        [
            FittedGroup(list(parts), len(sample), units, (float(sample[0]), float(sample[-1])))
            for parts, sample, units in sizes
        ],
        owners,
    )
    return GroupMaps(header, transforms.TRANSFORMS[method](grouped.samples), grouped.scores.table.name)


def apply_maps(
    table: Table, grouped: Grouped, fitted: GroupMaps, strength: float, fitted_on: Grouped | None, skip_missing: bool
) -> tuple[Floats, Adjustment]:
    """Return an adjusted score for each row of the whole table, and what was done. Warn of any harm.

    `fitted_on` are the scores that the maps were fitted on, where those are at hand.
    """
    scores = grouped.scores
    map_of_group = fitted.places(grouped.combinations)
    known = np.flatnonzero(map_of_group >= 0).tolist()
    if not known:
        raise FairrecError(
            f"No row would be adjusted. {_absent_groups(grouped, map_of_group, fitted)} "
            "Spell the groups as they are there, or fit on scores of these groups."
        )
    if len(known) < len(map_of_group) and not skip_missing:
        raise _unknown_group(grouped, map_of_group, fitted)
    maps = transforms.weaken((*fitted.maps, transforms.IDENTITY), strength)
    map_of_row = (map_of_group % (len(fitted.maps) + 1)).astype(np.uint8)[grouped.group.codes]  # -1 is the identity
    moved = transforms.apply(maps, scores.values, map_of_row)
    adjusted = moved
    if len(moved) < len(table):
        adjusted = _own_scores(table)
        adjusted[scores.kept] = moved

    old = [grouped.samples[group] for group in known]
    new = transforms.by_group(moved, grouped.group.codes, len(map_of_group))
    rows, skipped = sum(map(len, old)), int(np.isnan(adjusted).sum())
    unknown = len(table) - rows - skipped
    change = cautions.Change(
        names=[grouped.group.names[group] for group in known],
        samples=old,
        before=distances(old),
        after=distances([new[group] for group in known]),
        moved=float(np.abs(moved - scores.values).sum() / rows),
    )
    owned_by_user = _owned_by_user(grouped, fitted, len(table) - skipped)
    warnings = [
        *_left_out(skipped, unknown, _absent_groups(grouped, map_of_group, fitted)),
        *cautions.small_groups(fitted, map_of_group),
        *(cautions.far_scores(fitted_on.scores, fitted_on.group, fitted_on.samples, fitted) if fitted_on else []),
        *cautions.stale_maps(change, fitted, map_of_group),
        *cautions.remaining_gap(change, fitted, strength, fitted_on is grouped),
        *cautions.unchanged_lists(owned_by_user),
    ]
    for warning in warnings:
        progress.warn(warning)
    before, after = (apart.largest() if len(known) > 1 else {} for apart in (change.before, change.after))
    return adjusted, Adjustment(
        method=fitted.header.method,
        strength=strength,
        sensitive=scores.sensitive,
        score_column=scores.column_name,
        rows=rows,
        skipped=skipped,
        unknown_group=unknown,
        ks_before=before.get("ks"),
        ks_after=after.get("ks"),
        ks_floor=before.get("ks_floor"),
        mean_change=change.moved,
        can_change_lists=None if owned_by_user is None else not owned_by_user,
        warnings=warnings,
    )


def _count_units(grouped: Grouped, owners: list[Owner | None]) -> Ints:
    """Return each group's users if it belongs to them, or its items if to them, or else its rows."""
    members = None
    for owner in MEMBERS:
        if set(owners) == {owner}:
            members = members_per_group(grouped.scores, owner, grouped.group)
    return np.array([len(sample) for sample in grouped.samples]) if members is None else members


def _owned_by_user(grouped: Grouped, fitted: GroupMaps, scored_rows: int) -> bool | None:
    """Return whether the group belongs to the user, or None if that cannot be told.

    What the maps were fitted on says more than the rows at hand, in which a user may merely happen to have one group.
    """
    scores = grouped.scores
    users_keep = members_in_one_group(scores, "user", grouped.group)
    if not users_keep:
        return users_keep
    stored = fitted.header.owners or [None] * len(scores.features)
    owners = {one.owner or own or owner_of(scores, one) for one, own in zip(scores.features, stored, strict=True)}
    if owners - {"user", None}:
        return False
    # Rows without a group stay put, and their users may have other rows that move.
    settled = len(scores.values) == scored_rows or all(feature.owner == "user" for feature in scores.features)
    return True if settled and owners == {"user"} else None


def _own_scores(table: Table) -> Floats:
    """Return each row's score, or NaN if it has none."""
    column = table.need("score")
    scores = np.full(len(table), np.nan)
    if len(scored := np.flatnonzero(~table.missing(column))):
        scores[scored] = table.take(scored).numbers(column)
    return scores


def _unknown_group(grouped: Grouped, map_of_group: Ints, fitted: GroupMaps) -> FairrecError:
    row = int((map_of_group < 0)[grouped.group.codes].argmax())
    return FairrecError(
        f"{grouped.scores.table.where(row)}: the group {grouped.group.at(row)!r} is absent from {fitted.source}. "
        f"Fit on scores of every group, or let such rows keep their scores with {setting('skip_missing')}."
    )


def _absent_groups(grouped: Grouped, map_of_group: Ints, fitted: GroupMaps) -> str:
    """Name the groups that have no map, if there are any, and those that have one."""
    absent = [name for name, place in zip(grouped.group.names, map_of_group, strict=True) if place < 0]
    return f"{fitted.source} lacks {listing(absent)}: it has {listing(fitted.names)}." if absent else ""


def _left_out(skipped: int, unknown: int, absent_groups: str) -> list[str]:
    warnings = []
    if skipped:
        warnings.append(f"Left {counted(skipped, 'row')} empty, for want of a score.")
    if unknown:
        warnings.append(
            f"Left {counted(unknown, 'score')} unadjusted, for want of a known group. {absent_groups}".strip()
        )
    return warnings
