"""Tables for what `prepare` and `audit` find."""

from ..runtime.arrays import Json
from .table import ReportTable, columns, figure, fixed


def audit_tables(audit: Json) -> list[ReportTable]:
    title = f"{audit['score_column']} by {audit['sensitive']}"
    parts = [(f"{title}, where {audit['by']} is {part['value']}", part) for part in audit["slices"]]
    return [_audit_table(name, part, audit["unit"]) for name, part in parts or [(title, audit)]]


def _audit_table(title: str, audit: Json, unit: str | None) -> ReportTable:
    keys = {"mean": "mean", "spread": "std"}
    if any(group["mae"] is not None for group in audit["groups"]):
        keys |= {"MAE": "mae", "RMSE": "rmse", "mean error": "mean_error"}
    rows = [
        [group["group"], f"{group['size']:,}", *(figure(group[key]) for key in keys.values())]
        for group in audit["groups"]
    ]
    notes = [audit["verdict"]]
    if audit["ks"] is not None:
        notes.insert(
            0,
            f"KS {fixed(audit['ks'])}, beside a floor of {fixed(audit['ks_floor'])}. Permuting groups over "
            f"{f'whole values of {unit!r}' if unit else 'rows'} gives up to {fixed(audit['ks_chance'])} "
            f"in 95% of tries (p = {audit['p_value']:.3g}).",
        )
    return ReportTable(title, columns("group", "rows", *keys), rows, notes)
