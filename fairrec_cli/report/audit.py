"""What `audit` and `adjust` print."""

from pathlib import Path

from ..fairness.findings import Adjustment, Audit, ScoreComparison
from ..runtime.words import counted
from .table import MISSING, ReportTable, columns, figure, fixed, printable

_MOST_PAIRS = 15


def audit_tables(audit: Audit) -> list[ReportTable]:
    """Return each slice, each feature alone, and last the groups over all rows, so that the verdict ends it."""
    title = f"{audit.score_column} by {audit.sensitive}"
    parts: list[tuple[str, ScoreComparison]] = [
        (f"{title}, where {audit.by} is {one.value}", one) for one in audit.slices
    ]
    parts += [(f"{audit.score_column} by {feature.sensitive} alone", feature) for feature in audit.features]
    tables = [_group_table(name, part, _notes(part)) for name, part in parts]
    whole = f"{title}, over all rows" if audit.slices else title
    if len(audit.pairs) < 2:
        return [*tables, _group_table(whole, audit, _notes(audit))]
    return [*tables, _group_table(whole, audit, []), _pair_table(audit)]


def adjustment_line(summary: Adjustment, output: Path | None, saved: Path | None) -> str:
    """Say what was adjusted, what came of it, and what was written."""
    before, after, floor = fixed(summary.ks_before), fixed(summary.ks_after), fixed(summary.ks_floor)
    sentences = [
        f"Adjusted {summary.score_column!r} by {summary.sensitive}.",
        f"KS before: {before}, after: {after} (floor {floor}).",
    ]
    if output is not None:
        rows = summary.rows + summary.skipped + summary.unknown_group
        sentences.append(f"Wrote {counted(rows, 'row')} to {output}.")
    if saved is not None:
        sentences.append(f"Saved the map to {saved}.")
    return printable(" ".join(sentences))


def _group_table(title: str, comparison: ScoreComparison, notes: list[str]) -> ReportTable:
    headings = ["group", "rows", "mean", "spread"]
    rows = [[one.group, f"{one.size:,}", figure(one.mean), figure(one.std)] for one in comparison.groups]
    if any(group.mae is not None for group in comparison.groups):
        headings += ["MAE", "RMSE", "mean error"]
        for row, group in zip(rows, comparison.groups, strict=True):
            row.extend(figure(error) for error in (group.mae, group.rmse, group.mean_error))
    return ReportTable(title, columns(*headings), rows, notes)


def _pair_table(audit: Audit) -> ReportTable:
    surest = sorted(audit.pairs, key=lambda pair: pair.order)
    rows = [
        [
            " / ".join(pair.groups),
            fixed(pair.ks),
            fixed(pair.ks_chance),
            fixed(pair.ks_bound),
            MISSING if pair.p_value is None else f"{pair.p_value:.3g}",
        ]
        for pair in surest[:_MOST_PAIRS]
    ]
    title = "Pairs of groups" if len(rows) == len(surest) else f"The {len(rows)} surest of {len(surest):,} pairs"
    return ReportTable(title, columns("pair", "KS", "by chance", "true KS at most", "p"), rows, _notes(audit))


def _notes(comparison: ScoreComparison) -> list[str]:
    if comparison.ks is None:
        return [comparison.verdict]
    widest = max(comparison.pairs, key=lambda pair: pair.ks)
    between = f" between {widest.groups[0]!r} and {widest.groups[1]!r}" if len(comparison.pairs) > 1 else ""
    figures = f"KS {fixed(widest.ks)}{between}, beside a floor of {fixed(widest.ks_floor)}."
    if widest.ks_chance is not None:
        over = f"whole values of {comparison.unit!r}" if comparison.unit else "rows"
        figures += f" Permuting groups over {over} gives up to {fixed(widest.ks_chance)} in 95% of tries."
    return [figures, comparison.verdict]
