"""The sections of a report that show `run` records, and the tables that `run` prints."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..data.records import Params
from ..papers.published import GROUP_SIZES, PAPER_FOLDS, RatingComparison
from ..rating.methods import METHODS, TrainingSettings
from ..rating.record import RunRecord, constant_warning
from . import papers
from .page import Answer, Question, Section
from .rating_findings import (
    best_figures,
    first_of_each_task,
    gain_and_cost,
    headline_charts,
    intervals_of,
    on_the_front,
    task_charts,
)
from .records import RecordGroup, group_records, numbers_in, place_in, varying_params, written_param
from .seeds import over_seeds, spread_tables
from .table import Cell, Column, ReportTable, columns, figure, fixed, mark_best, panels

_USUAL_PARAMS: Params = {
    "eta": TrainingSettings.eta,
    "strength": TrainingSettings.strength,
    "clip": False,
    "tune": False,
}
_AVERAGED = (
    *("mae", "rmse", "ks", "ks_floor", "mae_interval", "ks_interval", "mae_difference", "mae_difference_interval"),
    *("per_group", "std", "histogram", "histogram_range"),
)
"""The figures, of a record or of its groups, that are shown as means over seeds."""
_MOST_TASKS_IN_WORDS = 3
_GROUPS_PER_PANEL = 5
_LONG_NAMES_PER_PANEL = 3
_SHORT_NAME = 11


def rating_sections(records: Sequence[RunRecord], intervals: bool = True) -> list[Section]:
    """Return the paper's tables and claims, and then a section for each task. `intervals` adds those of Table 2."""
    tasks = by_task(in_report_order(records))
    comparisons, distinct = papers.rating_comparisons(tasks), first_of_each_task(tasks)
    claims = papers.claims_on_tasks(tasks)
    sentences = [*papers.rating_agreement(comparisons, claims), *map(gain_and_cost, distinct[:_MOST_TASKS_IN_WORDS])]
    if len(distinct) > _MOST_TASKS_IN_WORDS:
        sentences.append(f"The tables have all {len(distinct)} tasks.")
    headline = Section(
        "Independent ratings",
        papers.rating_tables(tasks, claims, intervals),
        "ratings",
        headline_charts(tasks),
        [Answer(Question.RATINGS, sentences)],
        disagreements=papers.rating_disagreements(comparisons, claims),
    )
    return [headline, *map(_task_section, tasks)]


def run_tables(records: Sequence[RunRecord]) -> list[ReportTable]:
    """Return what `run` prints: each task's tables, then Table 2 for the tasks that can be compared with it."""
    tasks = by_task(records)
    compared = [task for task in tasks if any(map(RatingComparison.of, task.records))]
    return [table for task in tasks for table in _task_tables(task)] + papers.table_2(compared)


def _task_section(task: RecordGroup[RunRecord]) -> Section:
    warnings = list(filter(None, [constant_warning(task.records, task.label), *task.notices("warning")]))
    return Section(task.title, _task_tables(task), task.stem, task_charts(task), (), warnings, task.notices("note"))


# Which records stand side by side


def by_task(records: Sequence[RunRecord]) -> list[RecordGroup[RunRecord]]:
    """Gather the records by their data, folds and seeds, keeping their order, as their means over seeds."""
    return [
        task
        for name, members in group_records(records, lambda record: record.folds)
        for task in over_seeds(name, [f"{members[0].folds} folds"], members, _labels, _AVERAGED)
    ]


def in_report_order(records: Sequence[RunRecord]) -> list[RunRecord]:
    """Put published tasks first, in the paper's order, and then the methods in theirs, with default settings first."""
    return sorted(
        records,
        key=lambda record: (
            place_in(GROUP_SIZES, record.task),
            record.task,
            record.folds != PAPER_FOLDS,
            record.seed,
            record.fingerprint,
            place_in(METHODS, record.method),
            not record.default_settings,
            numbers_in(record.params),
        ),
    )


def _labels(records: list[RunRecord]) -> list[str]:
    """Name each record by its method, and by the settings that are unusual or tell it from another."""
    varying, uses = varying_params(records), Counter(record.method for record in records)
    defaults = next((record.params for record in records if record.default_settings), {})

    def is_unusual(method: str, name: str, value: object) -> bool:
        if name in _USUAL_PARAMS:
            return value != _USUAL_PARAMS[name]
        if not defaults and name in ("factors", "reg"):
            return True
        return (method, name) in varying or defaults.get(name, value) != value

    def label(record: RunRecord) -> str:
        if record.external:
            digest = str(record.params.get("file_fingerprint", "earlier"))[:7]
            return f"{record.method} (external{f' #{digest}' if uses[record.method] > 1 else ''})"
        if record.default_settings:
            return record.method
        settings = [
            f"of {len(value)}" if isinstance(value, list) else written_param(name, value)
            for name, value in record.params.items()
            if is_unusual(record.method, name, value)
        ]
        return " ".join([record.method, *settings])

    return [label(record) for record in records]


# Tables


def _task_tables(task: RecordGroup[RunRecord]) -> list[ReportTable]:
    return [_results_table(task), *spread_tables(task, "mae", "ks"), *_mae_per_group(task)]


def _results_table(task: RecordGroup[RunRecord]) -> ReportTable:
    """Every result for one task, with intervals."""
    records = task.records
    rows: list[list[Cell]] = []
    front = on_the_front([(record.mae, record.ks) for record in records]) if len(records) > 1 else [False]
    for (label, record), (mae, ks), unbeaten in zip(task.labelled, best_figures(records, 4), front, strict=True):
        change: Cell = ""
        if interval := record.mae_difference_interval:
            change = f"{record.mae_difference:+z.4f}", f"±{(interval[1] - interval[0]) / 2:.4f}"
        mae_margin, ks_range = intervals_of(record, 4)
        rows.append([f"{label} *" if unbeaten else label, (mae, mae_margin), (ks, ks_range), change])
    headings = [Column("method"), Column("MAE", ("value", "95%")), Column("KS", ("value", "95%"))]
    if any(row[-1] for row in rows):
        headings.append(Column("MAE − baseline", ("value", "95%")))
    notes = _results_notes(task, any(front))
    return ReportTable(task.title, headings, [row[: len(headings)] for row in rows], notes)


def _results_notes(task: RecordGroup[RunRecord], has_front: bool) -> list[str]:
    notes = [f"KS floor: {fixed(task.first.ks_floor)}. Intervals are 95%, from resampling users."]
    if has_front:
        notes.append("* Nothing here beats it on both MAE and KS.")
    if len(task.first.per_group) > 2:
        notes += _pair_notes(task)
    if unseen := max(record.unseen for record in task.stored(task.first)):
        count = f"Up to {unseen:,}" if len(task.seeds) > 1 else f"{unseen:,}"
        notes.append(f"{count} ratings had a user or item unseen in training, and were predicted from the biases.")
    for record in task.records:
        if record.params.get("tune"):
            folds = [fold for stored in task.stored(record) for fold in stored.per_fold]
            picks = Counter(f"K={fold.factors} reg={fold.reg:g}" for fold in folds)
            picked = ", ".join(f"{pick} in {count} of {len(folds)} folds" for pick, count in picks.items())
            notes.append(f"{task.label(record)} picked {picked}.")
    return notes


def _pair_notes(task: RecordGroup[RunRecord]) -> list[str]:
    """Name the two groups behind each KS, with their sizes, as a small group's distance is mostly noise."""
    sizes = {group.group: group.size for group in task.first.per_group}
    labels = defaultdict(list)
    for record in task.records:
        for pair in dict.fromkeys(stored.ks_pair for stored in task.stored(record) if stored.ks_pair):
            labels[pair].append(task.label(record))
    return [
        f"The KS of {', '.join(methods)} is between {first!r} ({sizes.get(first, 0):,} ratings) "
        f"and {second!r} ({sizes.get(second, 0):,})."
        for (first, second), methods in labels.items()
    ]


def _mae_per_group(task: RecordGroup[RunRecord]) -> list[ReportTable]:
    """Methods down and groups across, which shows who pays for independence."""
    groups = [group.group for group in task.first.per_group]
    by_group = [
        mark_best([figure(value) for value in values], values)
        for values in zip(*([group.mae for group in record.per_group] for record in task.records), strict=False)
    ]
    per_panel = _GROUPS_PER_PANEL if max(map(len, groups)) <= _SHORT_NAME else _LONG_NAMES_PER_PANEL
    return [
        ReportTable(
            f"{task.name}: MAE per group" + (", continued" if index else ""),
            columns("method", *(name for name, _ in part)),
            [[task.label(record), *(cells[row] for _, cells in part)] for row, record in enumerate(task.records)],
        )
        for index, part in enumerate(panels(list(zip(groups, by_group, strict=False)), per_panel))
    ]
