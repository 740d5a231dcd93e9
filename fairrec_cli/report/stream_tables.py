"""The table of what a per-request ranker has served."""

from ..ranking.ranker.books import StreamReport
from .table import ReportTable, columns, fixed, percent


def stream_table(report: StreamReport) -> ReportTable:
    """List the figures that apply, each beside its floor if it has one."""
    kept = [
        ("Utility kept", report.utility_kept, report.keep_utility),
        *((f" by {group.group}", group.utility_kept, None) for group in report.user_groups or ()),
        ("Least kept by one list", report.least_kept, report.keep_each),
    ]
    indices = {"Item Gini": report.item_gini, "Provider Gini": report.provider_gini, "Dependence": report.dependence}
    shares = {
        "Items shown": report.item_coverage,
        "Providers shown": report.provider_coverage,
        "Exposure of the poorest fifth": report.worst_off_share,
    }
    counts = {
        "Short lists": report.short_lists,
        "Candidates not in the catalogue": report.unknown_items,
        "Negative scores left out": report.negative_scores,
    }
    rows = [
        *((name, percent(value), percent(floor) if floor else "") for name, value, floor in kept if value is not None),
        *((name, fixed(value), "") for name, value in indices.items() if value is not None),
        *((name, percent(value), "") for name, value in shares.items() if value is not None),
        *((name, f"{count:,}", "") for name, count in counts.items() if count),
    ]
    return ReportTable(
        f"Requests served by this {report.welfare} ranker so far: {report.requests:,}",
        columns("Figure", "Value", "Floor"),
        rows,
        [f"Exposure follows the {report.exposure} curve."],
    )
