"""The table of what `prepare` found."""

from ..data.task import TaskSummary
from ..papers.datasets.delicious import DocumentsSummary
from .table import DATA_NOTES, ReportTable, columns, figure, percent


def _documents_table(summary: DocumentsSummary) -> ReportTable:
    """Return the sizes of Delicious."""
    notes = ["A tenth of the documents, drawn by the seed, are the users of the market. The labels are its items."]
    if summary.data in DATA_NOTES:
        notes.append(f"This is {DATA_NOTES[summary.data]}.")
    rows = [["documents", f"{summary.users:,}"], ["labels", f"{summary.items:,}"], ["words", f"{summary.words:,}"]]
    return ReportTable(f"Task {summary.task}", columns("kept", "number"), rows, notes)


def task_table(summary: TaskSummary | DocumentsSummary) -> ReportTable:
    """Return each group's size and mean, above notes on the whole task."""
    if isinstance(summary, DocumentsSummary):
        return _documents_table(summary)
    low, high = summary.scale
    owner = "user and the item together" if summary.owner == "pair" else summary.owner
    notes = [
        f"{summary.users:,} users, {summary.items:,} items and {summary.ratings:,} ratings "
        f"from {low:g} to {high:g}, with a mean of {figure(summary.mean, 2)}.",
        f"The feature {summary.sensitive!r} belongs to the {owner}.",
    ]
    if summary.data in DATA_NOTES:
        notes.append(f"This is {DATA_NOTES[summary.data]}.")
    rows = [
        [group.group, f"{group.size:,}", percent(group.size / summary.ratings), figure(group.mean, 2)]
        for group in summary.groups
    ]
    return ReportTable(f"Task {summary.task}", columns("group", "ratings", "share", "mean"), rows, notes)
