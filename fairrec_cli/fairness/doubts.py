"""What about a table can make its audit mislead. Each doubt is a warning, and stands in the verdict too."""

import math
from dataclasses import dataclass

import numpy as np

from ..data import groups
from ..data.attributes import lacking_groups, read_features
from ..runtime.arrays import Categorical, tally
from ..runtime.errors import setting
from ..tables.table import Table
from .findings import Audit
from .scores import Grouping, Scores
from .units import Factor, by_unit, usable_ids
from .wording import counted, listing, percent, series

_STANDARD_ERRORS = 3
_NOTABLE_SHARE = 0.05
_SAMPLED_ROWS = 100_000
_MANY_REPEATS = 0.1


@dataclass(frozen=True)
class Doubt:
    statement: str
    """For the verdict and the warning."""
    remedy: str
    """For the warning alone."""


def count_skipped(table: Table, scores: Scores, grouping: Grouping) -> dict[str, tuple[int, int]]:
    """Return how many rows each group lost, and how many it had. That includes a group that lost them all."""
    if len(scores.values) == len(table):
        return {}
    skipped = np.ones(len(table), bool)
    skipped[scores.kept] = False
    with_group = np.flatnonzero(~lacking_groups(table, grouping.sensitive, grouping.attributes))
    if len(with_group) == len(scores.values):
        return {}
    part, cuts = table.take(with_group), [feature.threshold for feature in scores.features]
    features = read_features(part, grouping.sensitive, cuts, grouping.attributes, lambda who: part.ids(part.need(who)))
    codes, names = groups.cross([feature.group for feature in features])
    lost, had = tally(codes[skipped[with_group]], len(names)).tolist(), tally(codes, len(names)).tolist()
    return dict(zip(names, zip(lost, had, strict=True), strict=True))


def lopsided_skipping(skipped: dict[str, tuple[int, int]]) -> list[Doubt]:
    """Name the group that lost most surely more than the rest: twice their share or 5 points more, beyond chance."""
    all_lost, all_rows = (sum(counts[side] for counts in skipped.values()) for side in (0, 1))
    found = []
    for name, (lost, had) in skipped.items():
        own, others, overall = lost / had, (all_lost - lost) / (all_rows - had), all_lost / all_rows
        errors = (own - others) / math.sqrt(overall * (1 - overall) * (1 / had + 1 / (all_rows - had)))
        if lost == had or (errors > _STANDARD_ERRORS and own - others >= min(others, _NOTABLE_SHARE)):
            found.append((errors, name, own, others))
    if not found:
        return []
    _, name, own, others = max(found)
    statement = (
        f"The rows left out are lopsided, which can hide a gap or make one: {percent(own)} of those of {name!r}, "
        f"against {percent(others)} of the others'."
    )
    return [Doubt(statement, "Find out why they lack a value.")]


def unsure_units(features: list[Factor]) -> list[Doubt]:
    """Say where rows count as independent, and where a few users or items are in more than one group."""
    doubts = []
    for factor in by_unit(features):
        if factor.unit is None:
            statement = (
                f"No user or item column keeps to one group of {factor.name!r}, so rows count as independent. "
                "If many share a user or item, that overstates what is known."
            )
            remedy = f"If the group belongs to another column, such as a household, name it with {setting('unit')}."
            doubts.append(Doubt(statement, remedy))
    for unit in {feature.unit.name: feature.unit for feature in features if feature.unit}.values():
        if unit.strays:
            statement = (
                f"Of the {len(set(unit.ids.names)):,} values of {unit.name!r}, {len(unit.strays):,} "
                f"{'is' if len(unit.strays) == 1 else 'are'} in more than one group "
                f"({series([repr(name) for name in unit.strays], 3)}), and counted once in each."
            )
            doubts.append(Doubt(statement, "If that is a slip in the data, correct it."))
    return doubts


def repeated_pairs(scores: Scores, compared_apart: list[Categorical]) -> list[Doubt]:
    """Say so if many rows repeat the user and item of another in their group and slice, as when methods are pooled.

    In a large table, it goes by the rows of the first users.
    """
    users = usable_ids(scores, "user")
    items = None if users is None else usable_ids(scores, "item")
    if users is None or items is None:
        return []
    rows = np.flatnonzero(users.codes < math.ceil(len(users.names) * min(_SAMPLED_ROWS / len(users.codes), 1)))
    key = users.codes[rows].astype(np.int64)
    for column in (items, *compared_apart):
        key = key * len(column.names) + column.codes[rows]
    repeats = 1 - len(np.unique(key)) / len(key)
    if repeats < _MANY_REPEATS:
        return []
    by = setting("by", "method") if "method" in scores.table.columns else setting("by")
    statement = f"About {repeats:.0%} of the rows repeat another's user and item, so several methods may be pooled."
    return [Doubt(statement, f"One's gap can hide another's: audit each apart with {by}.")]


def far_out_scores(audit: Audit) -> list[Doubt]:
    """Say whose the far-out scores are, starting with the group that has most for its size."""
    if audit.far_out is None:
        return []
    far = audit.far_out
    shares = sorted(((far.rows[one.group] / one.size, one.group) for one in audit.groups), key=lambda own: -own[0])
    whose = series([f"{percent(share)} of those of {name!r}" for share, name in shares], 3)
    total = sum(far.rows.values())
    statement = f"Far outside the rest {'lies' if total == 1 else 'lie'} {counted(total, 'score')}"
    remedy = f"If that stands for a missing score, leave it empty and use {setting('skip_missing')}."
    return [Doubt(f"{statement}, such as {far.example:.6g}: {whose}.", remedy)]


def beyond_the_limit(audit: Audit) -> list[Doubt]:
    """Count the rows that `max_ks` says nothing of, as their slice holds one group."""
    if audit.max_ks is None or audit.gated is audit or not audit.uncompared_rows:
        return []
    alone = [part.value for part in audit.slices if not part.pairs]
    statement = (
        f"The limit does not cover {audit.uncompared_rows:,} of the {audit.rows:,} rows: those of {listing(alone)}, "
        "where there is only one group."
    )
    return [Doubt(statement, f"To put a limit on all rows, also audit without {setting('by')}.")]
