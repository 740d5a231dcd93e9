"""How much any recommender's scores depend on a group, over all rows and in slices of them."""

from dataclasses import replace

import numpy as np

from ..data.attributes import lacking_groups, read_features
from ..data.fillers import Fillers
from ..runtime import progress
from ..runtime.arrays import NO_IDS, Categorical, Floats, Ints, Mask, tally
from ..runtime.pool import Pool
from ..tables.table import Table
from ..tables.values import require_groups
from . import diagnostics
from .comparisons import ComparedRows, compare_groups
from .findings import Audit, FarScores, ScoreComparison, Slice
from .grouped_scores import MEMBERS, GroupedScores, GroupSource, count_skipped, group_scores
from .ownership import owner_of, permuted_features, unit_column
from .significance import PERMUTATIONS
from .wording import audit_verdict, far_scores_verdict

_JUMP = 3
"""Scores are far out beyond an empty stretch that is this many times as wide as the middle 80% of all scores."""
_FEWEST_TESTED = 5
"""Fewer far-out scores are named but not tested, as a test would take power from the others and seldom show a thing."""
_ALL_BUT_ABSENT = 0.05
"""A slice is one group's own if it holds under this much of the other group, for each part that it holds of the one."""
_ROUNDING = 1e-12


def audit_table(
    table: Table, source: GroupSource, pool: Pool, *, unit: str | None, by: str | None, max_ks: float | None, seed: int
) -> Audit:
    """Audit a table of scores. All rows together are one question, and the slices together are a second."""
    scores = group_scores(table, source, _lacking_slice_or_id(table, source, unit, by) if source.skip_missing else None)
    scores.require_groups(least=2)
    rows = ComparedRows(scores.values, _read_ratings(scores, source.fillers), permuted_features(scores, unit))
    slicing = _read_slices(scores, source, by)
    skipped = count_skipped(scores, source)

    marks = _mark_far_scores(scores.values)
    steps = PERMUTATIONS * (1 + len(slicing.names)) if marks is None and len(rows.features) == 1 else None
    with progress.stage("Permuting groups", steps):
        whole, far_out = _compare_all_rows(rows, scores.group, marks, seed, pool)
        slices = _compare_slices(rows, slicing, seed, pool)
    uncompared = _compare_across_slices(rows, slicing, slices, seed, pool) if max_ks is not None else None
    audit = Audit(
        **vars(whole),
        score_column=scores.column_name,
        seed=seed,
        permutations=PERMUTATIONS,
        skipped=scores.skipped,
        skipped_by_group={name: lost for name, (lost, _) in skipped.items()},
        far_out=far_out,
        by=by,
        slices=slices,
        differing_slices=[part.value for part in slices if part.significant],
        uncompared_rows=sum(part.rows for part in slices if not part.pairs),
        uncompared=uncompared,
        ks_from_mix=_gap_from_mix(whole, scores, slicing) if slices and whole.shows_a_gap else None,
        max_ks=None if max_ks is None else float(max_ks),
    )
    if audit.differing_slices and not audit.significant:
        audit = replace(audit, finding="differs in a slice")
    if max_ks is not None:
        audit = replace(audit, exceeded=(audit.gated.ks or 0) > max_ks + _ROUNDING)

    diagnostics.check_lopsided_skipping(skipped, audit)
    diagnostics.check_pooled_audit(scores, slicing, audit)
    diagnostics.warn_of_far_scores(audit)
    diagnostics.warn_of_unsure_units(rows.features)
    owned_by_user = whole.shows_a_gap and all(owner_of(scores, feature) == "user" for feature in scores.features)
    return replace(audit, verdict=audit_verdict(audit, owned_by_user))


def _lacking_slice_or_id(table: Table, source: GroupSource, unit: str | None, by: str | None) -> Mask:
    """Return which rows lack their value of `by`, or an id that groups may be permuted over."""
    missing = lacking_groups(table, [by] if by else [], source.attributes)
    for column in [unit_column(table, unit)] if unit else [table.find(member) for member in MEMBERS]:
        if column is not None:
            missing |= table.missing(column, markers=False)
    return missing


def _read_ratings(scores: GroupedScores, fillers: Fillers) -> Floats | None:
    """Return each row's rating, which is NaN if it is missing or a filler. Without such a column, return None."""
    if scores.table.peek("truth") == scores.column or (column := scores.table.find("truth")) is None:
        return None
    ratings = scores.table.numbers(column, allow_empty=True)
    ratings = np.where(fillers.among(ratings), np.nan, ratings)
    fillers.require_no_other(scores.table, column, ratings, [np.sort(ratings[~np.isnan(ratings)])])
    return ratings


def _read_slices(scores: GroupedScores, source: GroupSource, by: str | None) -> Categorical:
    """Return each row's slice. Without `by`, there are none."""
    if not by:
        return NO_IDS
    (feature,) = read_features(scores.table, [by], None, source.attributes, scores.ids_of)
    require_groups(feature.group.names, f"The column {by!r}", least=0)
    return feature.group


def _compare_slices(rows: ComparedRows, slicing: Categorical, seed: int, pool: Pool) -> list[Slice]:
    codes, names = slicing
    family = ((rows.take(np.flatnonzero(codes == code)), (seed, 1 + code)) for code in range(len(names)))
    return [Slice(**vars(part), value=name) for name, part in zip(names, compare_groups(family, pool), strict=True)]


def _compare_across_slices(
    rows: ComparedRows, slicing: Categorical, slices: list[Slice], seed: int, pool: Pool
) -> ScoreComparison | None:
    """Compare the rows of the slices that hold one group each, together, unless that is none of them or all."""
    alone = np.array([not part.pairs for part in slices], bool)
    if alone.all() or not alone.any():
        return None
    return compare_groups([(rows.take(np.flatnonzero(alone[slicing.codes])), (seed, 1 + len(slices)))], pool)[0]


def _compare_all_rows(
    rows: ComparedRows, group: Categorical, marks: Floats | None, seed: int, pool: Pool
) -> tuple[ScoreComparison, FarScores | None]:
    """Compare the scores, and within the same 5% the marks on those that are far out, if there are enough.

    KS weighs a gap by its size, so it overlooks one score in a hundred among varied ones, even if all are one group's.
    Testing the marks like scores finds it. They are set without regard to the groups, so the test stays exact.
    """
    seeds = (seed, 0)
    if marks is None or np.count_nonzero(marks) < _FEWEST_TESTED:
        (whole,) = compare_groups([(rows, seeds)], pool)
        return whole, None if marks is None else _far_scores(rows.scores, group, marks)
    whole, marked = compare_groups([(rows, seeds), (ComparedRows(marks, None, rows.features), seeds)], pool)
    if marked.significant and not whole.significant:
        whole = replace(whole, p_value=marked.p_value, significant=True, finding="differs", pair=marked.pair)
        whole = replace(whole, verdict=far_scores_verdict(marked))
    far_out = _far_scores(rows.scores, group, marks)
    return whole, replace(far_out, p_value=marked.p_value, significant=marked.significant)


def _mark_far_scores(scores: Floats) -> Floats | None:
    """Return -1 for a score far below the rest, such as a filler of -999, 1 for one far above, and else 0.

    Return None if no score is far out.
    """
    ordered = np.sort(scores)
    tail = len(ordered) // 10
    jump = _JUMP * (ordered[-1 - tail] - ordered[tail])
    if not jump:  # among scores that are nearly all equal, KS sees the rare ones
        return None
    lowest, highest = _last_before_jump(ordered[tail::-1], jump), _last_before_jump(ordered[-1 - tail :], jump)
    if lowest == ordered[0] and highest == ordered[-1]:
        return None
    return (scores > highest).astype(np.float64) - (scores < lowest)


def _last_before_jump(outwards: Floats, jump: float) -> float:
    """Return the last of some ordered scores that is reached without a step longer than `jump`."""
    steps = np.flatnonzero(np.abs(np.diff(outwards)) > jump)
    return float(outwards[steps[0] if len(steps) else -1])


def _far_scores(scores: Floats, group: Categorical, marks: Floats) -> FarScores:
    far = np.flatnonzero(marks)
    values, repeats = np.unique(scores[far], return_counts=True)
    rows = tally(group.codes[far], len(group.names)).tolist()
    return FarScores(example=float(values[repeats.argmax()]), rows=dict(zip(group.names, rows, strict=True)))


def _gap_from_mix(whole: ScoreComparison, scores: GroupedScores, slicing: Categorical) -> float | None:
    """Return the gap that the surest pair would have at its cut-off, if the two scored alike within each slice.

    Return None if half the gap or more comes from slices that are one group's own. The slice then stands in for the
    group, and to say that it explains the gap would be circular.
    """
    comparison, pair = whole.surest_difference()
    group = next((feature.group for feature in scores.features if feature.name == comparison.sensitive), scores.group)
    lower, higher = (group.codes == group.names.index(name) for _, name in pair.lower_and_higher)
    sizes = np.array([tally(slicing.codes[own], len(slicing.names)) for own in (lower, higher)])
    high = tally(slicing.codes[(lower | higher) & (scores.values > pair.cutoff)], len(slicing.names))
    mix = sizes / sizes.sum(axis=1, keepdims=True)
    shared = mix.min(axis=0) > _ALL_BUT_ABSENT * mix.max(axis=0)
    gap = _gap_if_alike(sizes, high)
    gap_where_shared = _gap_if_alike(sizes[:, shared], high[shared]) if shared.any() else 0.0
    return None if gap - gap_where_shared >= pair.ks / 2 else gap


def _gap_if_alike(sizes: Ints, high: Ints) -> float:
    """Give two groups their joint share of `high` scores in each slice, and return how far the second then leads."""
    share = high / np.maximum(sizes.sum(axis=0), 1)
    return max(float(share @ (sizes[1] / sizes[1].sum() - sizes[0] / sizes[0].sum())), 0.0)
