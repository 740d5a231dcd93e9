"""The table of what `prepare` found."""

from ..data.task import TaskSummary
from .table import DATA_NOTES, ReportTable, columns, figure, percent


def task_table(summary: TaskSummary) -> ReportTable:
    """Return each group's size and mean, above notes on the whole task."""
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
