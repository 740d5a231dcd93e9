"""Tables of `run` records: Table 2, each task's trade-off, and who pays."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..papers.published import PAPER_FOLDS, PAPER_METHODS, RATING_FIGURES, rating_verdict
from ..rating.methods import METHODS
from ..rating.record import RunRecord
from .rating_studies import constant_warning, ks_pair, on_the_front, rating_studies
from .studies import Study
from .table import (
    DATA_NOTES,
    MISSING,
    Cell,
    Column,
    ReportTable,
    columns,
    figure,
    fixed,
    mark_best,
    mark_verdict,
    panels,
)

_TASKS_PER_PANEL = 3
_GROUPS_PER_PANEL = 5
_SHORT_NAME = 11


def published_figures(record: RunRecord) -> tuple[float, float] | None:
    """Return the paper's MAE and KS, if this is its data, its method and its settings."""
    if not record.default_settings or record.folds != PAPER_FOLDS:
        return None
    return RATING_FIGURES.get(record.paper_task or "", {}).get(record.method)


def table_2_cells(studies: Sequence[Study[RunRecord]]) -> dict[str, dict[str, RunRecord]]:
    """Return, by task and then by label, the first result at the default settings and the paper's number of folds."""
    tasks: dict[str, dict[str, RunRecord]] = {}
    for study in studies:
        for record in study.records:
            if record.folds == PAPER_FOLDS and (record.default_settings or record.external):
                tasks.setdefault(study.name, {}).setdefault(study.label(record), record)
    return tasks


def table_2(studies: Sequence[Study[RunRecord]], intervals: bool = False) -> list[ReportTable]:
    """Methods down and tasks across, at the default settings, from each task's lowest seed."""
    tasks = table_2_cells(studies)
    notes = _table_2_notes(tasks)
    parts = panels(list(tasks.items()), _TASKS_PER_PANEL)
    return [
        ReportTable(
            "Table 2" + (", continued" if index else f": MAE and KS over {PAPER_FOLDS} folds"),
            [Column("method"), *(Column(name, ("MAE", "KS")) for name, _ in part)],
            _table_2_rows([cells for _, cells in part], intervals),
            notes if index == len(parts) - 1 else [],
        )
        for index, part in enumerate(parts)
    ]


def _table_2_notes(tasks: dict[str, dict[str, RunRecord]]) -> list[str]:
    shown = [record for cells in tasks.values() for record in cells.values()]
    notes = [
        f"{name}: {DATA_NOTES[label]}."
        for name, cells in tasks.items()
        if (label := next(iter(cells.values())).data) in DATA_NOTES
    ]
    for source, own in ("Table 2", True), ("the follow-up", False):
        verdicts = Counter(
            rating_verdict(record.mae, record.ks, published)
            for record in shown
            if (published := published_figures(record)) and (record.method in PAPER_METHODS) == own
        )
        if verdicts:
            tally = ", ".join(f"{verdict}: {count}" for verdict, count in sorted(verdicts.items()))
            notes.append(f"Cells compared with {source}: {verdicts.total()} ({tally}).")
    if any(map(published_figures, shown)):
        notes.append(
            "To agree, MAE is from 0.025 below to 0.010 above the published one, and KS within 0.015 or 30%. "
            "'better' is below those margins."
        )
    notes.append(f"Seed {', '.join(map(str, sorted({record.seed for record in shown})))}; lower is better.")
    return notes


def _table_2_rows(tasks: list[dict[str, RunRecord]], intervals: bool) -> list[list[Cell]]:
    labels = list(dict.fromkeys(label for cells in tasks for label in cells))
    labels.sort(key=lambda label: list(METHODS).index(label) if label in METHODS else len(METHODS))
    ours = [dict(zip(cells, zip(*_best_figures(list(cells.values()), 3), strict=True), strict=True)) for cells in tasks]
    rows: list[list[Cell]] = []
    for label in labels:
        records = [cells.get(label) for cells in tasks]
        rows.append([label, *(figures.get(label, (MISSING, MISSING)) for figures in ours)])
        if intervals:
            spans = ((f"±{figure(_margin(r.mae_interval), 3)}", _ks_range(r)) if r else "" for r in records)
            rows.append(["  95% interval", *spans])
        pairs = [(record, record and published_figures(record)) for record in records]
        if any(published for _, published in pairs):
            source, decimals = ("  published", 4) if label in PAPER_METHODS else ("  follow-up", 3)
            rows.append([source, *((fixed(p[0], 3), fixed(p[1], decimals)) if p else "" for _, p in pairs)])
            rows.append(
                ["  verdict", *(mark_verdict(rating_verdict(r.mae, r.ks, p)) if r and p else "" for r, p in pairs)]
            )
    return rows


def _best_figures(records: list[RunRecord], mae_decimals: int) -> tuple[list[str], list[str]]:
    mae, ks = ([getattr(record, key) for record in records] for key in ("mae", "ks"))
    return mark_best([figure(value, mae_decimals) for value in mae], mae), mark_best(list(map(fixed, ks)), ks)


def _margin(interval: Sequence[float]) -> float:
    return (interval[-1] - interval[0]) / 2


def _ks_range(record: RunRecord) -> str:
    return "–".join(fixed(end, 3) for end in record.ks_interval)


def trade_off(study: Study[RunRecord]) -> ReportTable:
    """Every result for one task, with intervals."""
    records = study.records
    rows: list[list[Cell]] = []
    front = on_the_front([(record.mae, record.ks) for record in records]) if len(records) > 1 else [False]
    for record, mae, ks, unbeaten in zip(records, *_best_figures(records, 4), front, strict=True):
        change: Cell = ""
        if interval := record.mae_difference_interval:
            change = f"{record.mae_difference:+z.4f}", f"±{_margin(interval):.4f}"
        error = mae, f"±{figure(_margin(record.mae_interval))}"
        rows.append(
            [f"{study.label(record)} *" if unbeaten else study.label(record), error, (ks, _ks_range(record)), change]
        )
    headings = [Column("method"), Column("MAE", ("value", "95%")), Column("KS", ("value", "95%"))]
    if any(row[-1] for row in rows):
        headings.append(Column("MAE − baseline", ("value", "95%")))
    notes = _trade_off_notes(study, any(front))
    return ReportTable(study.title, headings, [row[: len(headings)] for row in rows], notes)


def _trade_off_notes(study: Study[RunRecord], has_front: bool) -> list[str]:
    notes = [f"KS floor: {fixed(study.first.ks_floor)}. Intervals are 95%, from resampling users."]
    if has_front:
        notes.append("* Nothing here beats it on both MAE and KS.")
    if len(study.first.per_group) > 2:
        notes += _pair_notes(study)
    if warning := constant_warning(study):
        notes.append(warning)
    if unseen := study.first.unseen:
        notes.append(f"{unseen:,} ratings had a user or item unseen in training, and were predicted from the biases.")
    for record in study.records:
        if record.params.get("tune"):
            picks = Counter(f"K={fold.factors} reg={fold.reg:g}" for fold in record.per_fold)
            picked = ", ".join(f"{pick} in {count} of {record.folds} folds" for pick, count in picks.items())
            notes.append(f"{study.label(record)} picked {picked}.")
    return notes


def _pair_notes(study: Study[RunRecord]) -> list[str]:
    """Name the two groups behind each KS, with their sizes, as a small group's distance is mostly noise."""
    sizes = {group.group: group.size for group in study.first.per_group}
    labels = defaultdict(list)
    for record in study.records:
        if pair := ks_pair(record):
            labels[pair].append(study.label(record))
    return [
        f"The KS of {', '.join(methods)} is between {first!r} ({sizes.get(first, 0):,} ratings) "
        f"and {second!r} ({sizes.get(second, 0):,})."
        for (first, second), methods in labels.items()
    ]


def mae_per_group(study: Study[RunRecord]) -> list[ReportTable]:
    """Methods down and groups across, which shows who pays for independence."""
    groups = [group.group for group in study.first.per_group]
    by_group = [
        mark_best([figure(value) for value in values], values)
        for values in zip(*([group.mae for group in record.per_group] for record in study.records), strict=False)
    ]
    per_panel = _GROUPS_PER_PANEL if max(map(len, groups)) <= _SHORT_NAME else _TASKS_PER_PANEL
    return [
        ReportTable(
            f"{study.name}: MAE per group" + (", continued" if index else ""),
            columns("method", *(name for name, _ in part)),
            [[study.label(record), *(cells[row] for _, cells in part)] for row, record in enumerate(study.records)],
        )
        for index, part in enumerate(panels(list(zip(groups, by_group, strict=False)), per_panel))
    ]


def study_tables(study: Study[RunRecord]) -> list[ReportTable]:
    """Return all the tables of one task."""
    return [trade_off(study), *mae_per_group(study)]


def run_tables(records: Sequence[RunRecord]) -> list[ReportTable]:
    """Return what `run` prints: each task's tables, then Table 2 for the tasks that can be compared with it."""
    studies = rating_studies(records)
    compared = [study for study in studies if any(map(published_figures, study.records))]
    return [table for study in studies for table in study_tables(study)] + table_2(compared)
