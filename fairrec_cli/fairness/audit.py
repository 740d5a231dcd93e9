"""Measure how much any recommender's scores depend on a group, over all rows and in slices of them."""

from dataclasses import dataclass, replace

import numpy as np

from ..data import groups
from ..data.attributes import lacking_groups, read_features
from ..runtime import progress
from ..runtime.arrays import Categorical, Floats, Mask
from ..runtime.errors import require, setting
from ..runtime.pool import Pool
from ..tables.labels import require_groups
from ..tables.table import Table
from . import doubts
from .far_scores import FEWEST_TESTED, describe_far_scores, mark_far_scores
from .findings import Audit, Comparison, Slice
from .judging import judge
from .measuring import measure
from .mix import gap_from_mix
from .scores import MEMBERS, Grouping, Scores, read_scores
from .significance import PERMUTATIONS
from .units import Rows, owner_of, unit_column, with_units
from .verdicts import audit_verdict, far_scores_verdict
from .wording import counted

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
    skipped, skipped_by_group = len(table) - len(scores.values), doubts.count_skipped(table, scores, grouping)
    _report_reading(scores, skipped)

    marked = mark_far_scores(rows)
    with progress.stage("Permuting groups", _steps(rows, slices) if marked is None else None):
        whole, marks = _compare_all_rows(rows, marked, settings.seed, pool)
        parts = _compare_slices(rows, slices, settings.seed, pool)
    audit = Audit(
        **vars(_with_far_scores(whole, marks)),
        score_column=scores.column_name,
        seed=settings.seed,
        permutations=PERMUTATIONS,
        skipped=skipped,
        skipped_by_group={name: lost for name, (lost, _) in skipped_by_group.items()},
        far_out=describe_far_scores(rows.scores, marked.scores, crossed, marks) if marked else None,
        by=settings.by,
        slices=parts,
        differing_slices=[part.value for part in parts if part.significant],
        uncompared_rows=sum(part.rows for part in parts if not part.pairs),
        ks_from_mix=gap_from_mix(whole, rows, crossed, slices) if parts and whole.significant else None,
        max_ks=None if settings.max_ks is None else float(settings.max_ks),
        exceeded=False,
    )
    if audit.differing_slices and not audit.significant:
        audit = replace(audit, finding="differs in a slice")
    if settings.max_ks is not None:
        audit = replace(audit, exceeded=(audit.gated.ks or 0) > settings.max_ks + _ROUNDING)

    found = [
        *doubts.lopsided_skipping(skipped_by_group),
        *doubts.far_out_scores(audit),
        *doubts.unsure_units(rows.features),
        *doubts.repeated_pairs(scores, [crossed, slices] if parts else [crossed]),
        *doubts.beyond_the_limit(audit),
    ]
    for doubt in found:
        progress.warn(f"{doubt.statement} {doubt.remedy}")
    owned_by_user = whole.significant and all(owner_of(scores, feature) == "user" for feature in scores.features)
    return replace(audit, verdict=audit_verdict(audit, [doubt.statement for doubt in found], owned_by_user))


def _compare_all_rows(rows: Rows, marked: Rows | None, seed: int, pool: Pool) -> tuple[Comparison, Comparison | None]:
    """Compare the scores, and within the same 5% the marks on those that are far out, if there are enough."""
    measured = measure(rows, (seed, 0), pool)
    if marked is None or np.count_nonzero(marked.scores) < FEWEST_TESTED:
        return judge([measured])[0], None
    whole, marks = judge([measured, measure(marked, (seed, 0), pool)])
    return whole, marks


def _compare_slices(rows: Rows, slices: Categorical, seed: int, pool: Pool) -> list[Slice]:
    measured = [
        measure(rows.take(np.flatnonzero(slices.codes == index)), (seed, 1 + index), pool)
        for index in range(len(slices.names))
    ]
    return [Slice(**vars(part), value=name) for name, part in zip(slices.names, judge(measured), strict=True)]


def _with_far_scores(whole: Comparison, marks: Comparison | None) -> Comparison:
    """Let a difference in the far-out scores be the finding, where KS shows none."""
    if marks is None or whole.significant or not marks.significant:
        return whole
    verdict = far_scores_verdict(marks)
    return replace(whole, p_value=marks.p_value, significant=True, finding="differs", pair=marks.pair, verdict=verdict)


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


def _report_reading(scores: Scores, skipped: int) -> None:
    table = scores.table
    if table.lookup("adjusted") not in (None, scores.column) and not table.layout.score_column:
        progress.note(
            f"Auditing {scores.column_name!r}. For the adjusted scores, add {setting('score_column', 'adjusted')}."
        )
    if skipped:
        progress.warn(f"Left out {counted(skipped, 'row')} of {len(table) + skipped:,} for a missing value.")
