"""Measure how much any recommender's scores depend on a group, over all rows and in slices of them."""

from dataclasses import dataclass, replace

import numpy as np

from ..data import groups
from ..data.features import lacking_groups, read_features
from ..runtime import progress
from ..runtime.arrays import Floats, Mask, tally
from ..runtime.errors import require
from ..runtime.pool import Pool
from ..runtime.spelling import setting
from ..tables.table import Categorical, Table, require_groups
from .findings import Audit, Comparison, Slice
from .judging import judge
from .measuring import measure
from .scores import MEMBERS, Grouping, Scores, read_scores
from .significance import PERMUTATIONS
from .units import Rows, by_unit, members_per_group, unit_column, with_units
from .verdicts import audit_verdict, counted, listing, surest_difference

_ROUNDING = 1e-12


@dataclass(frozen=True)
class AuditSettings:
    unit: str | None = None
    """The column whose values are permuted whole. By default, the user or the item."""
    by: str | None = None
    """A column within each value of which the groups are compared too."""
    max_ks: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        require(self.seed >= 0, f"{setting('seed')} cannot be negative.")
        require(self.max_ks is None or 0 <= self.max_ks <= 1, f"{setting('max_ks')} must be from 0 to 1.")


def audit_table(table: Table, grouping: Grouping, settings: AuditSettings, pool: Pool) -> Audit:
    """Audit a table of scores. All rows together are one question, and the slices together are a second."""
    scores = read_scores(table, grouping, _unusable(table, grouping, settings) if grouping.skip_missing else None)
    crossed = groups.cross([feature.group for feature in scores.features])
    require_groups(crossed.names, f"The column {scores.sensitive!r}")
    rows = Rows(scores.values, _ratings(scores), with_units(scores, settings.unit))
    slices = _slices(scores, grouping, settings.by)
    skipped = len(table) - len(scores.values)
    unowned = [factor.name for factor in by_unit(rows.features) if factor.unit is None]
    _report_reading(scores, skipped, unowned)

    with progress.stage("Permuting groups", _steps(rows, slices)):
        (whole,) = judge([measure(rows, (settings.seed, 0), pool)])
        parts = judge(
            [
                measure(rows.take(np.flatnonzero(slices.codes == index)), (settings.seed, 1 + index), pool)
                for index in range(len(slices.names))
            ]
        )
    audit = Audit(
        **vars(whole),
        score_column=scores.column_name,
        seed=settings.seed,
        permutations=PERMUTATIONS,
        skipped=skipped,
        by=settings.by,
        slices=[Slice(**vars(part), value=name) for name, part in zip(slices.names, parts, strict=True)],
        ks_from_mix=_gap_from_mix(whole, rows, crossed, slices) if parts and whole.significant else None,
        max_ks=None if settings.max_ks is None else float(settings.max_ks),
        exceeded=False,
    )
    if settings.max_ks is not None:
        audit = replace(audit, exceeded=(audit.gated.ks or 0) > settings.max_ks + _ROUNDING)
    owned_by_user = whole.significant and members_per_group(scores, "user", crossed) is not None
    return replace(audit, verdict=audit_verdict(audit, bool(unowned), owned_by_user))


def _unusable(table: Table, grouping: Grouping, settings: AuditSettings) -> Mask:
    """Return which rows lack their slice, or an id that groups may be permuted over."""
    missing = lacking_groups(table, [settings.by] if settings.by else [], grouping.attributes)
    columns = [unit_column(table, settings.unit)] if settings.unit else [table.find(owner) for owner in MEMBERS]
    for column in columns:
        if column is not None:
            missing |= table.missing(column, markers=False)
    return missing


def _ratings(scores: Scores) -> Floats | None:
    column = scores.table.find("truth")
    return None if column is None or column == scores.column else scores.table.numbers(column, allow_empty=True)


def _slices(scores: Scores, grouping: Grouping, by: str | None) -> Categorical:
    if not by:
        return Categorical(np.empty(0, np.int32), [])
    (feature,) = read_features(scores.table, [by], None, grouping.attributes, scores.ids_of)
    require_groups(feature.group.names, f"The column {by!r}", least=0)
    return feature.group


def _steps(rows: Rows, slices: Categorical) -> int | None:
    """Return how many permutations there will be at most, where that is known beforehand."""
    return PERMUTATIONS * (1 + len(slices.names)) if len(rows.features) == 1 else None


def _report_reading(scores: Scores, skipped: int, unowned: list[str]) -> None:
    table = scores.table
    if table.lookup("adjusted") not in (None, scores.column) and not table.layout.score_column:
        progress.note(
            f"Auditing {scores.column_name!r}. For the adjusted scores, add {setting('score_column', 'adjusted')}."
        )
    if skipped:
        progress.warn(f"Left out {counted(skipped, 'row')} of {len(table) + skipped:,} for a missing value.")
    if unowned:
        progress.warn(
            f"No user or item column keeps to one group of {listing(unowned)}, so rows count as independent. "
            f"If they are not, the verdict is too quick to find a difference: name the {setting('unit')}."
        )


def _gap_from_mix(whole: Comparison, rows: Rows, crossed: Categorical, slices: Categorical) -> float:
    """Return the gap that the named pair would have at its cut-off, if the two scored alike within each slice.

    Each is given the pair's joint share of high scores in every slice, and keeps its own mix of slices.
    """
    source, pair = surest_difference(whole)
    group = next((feature.group for feature in rows.features if feature.name == source.sensitive), crossed)
    first, second = (group.codes == group.names.index(name) for name in pair.groups)
    sizes = [tally(slices.codes[own], len(slices.names)) for own in (first, second)]
    high = tally(slices.codes[(first | second) & (rows.scores > pair.cutoff)], len(slices.names))
    share = high / np.maximum(sizes[0] + sizes[1], 1)
    gap = share @ (sizes[0] / sizes[0].sum() - sizes[1] / sizes[1].sum())
    return max(float(gap * np.sign(pair.shares_above[0] - pair.shares_above[1])), 0.0)
