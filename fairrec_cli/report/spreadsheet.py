"""Records as one CSV, a row each, in which no cell can become a formula."""

import csv
import io
import json
from collections.abc import Sequence

from ..data.records import Record
from ..papers.published import rating_verdict
from ..rating.record import RunRecord
from ..runtime.arrays import Json
from ..runtime.results import to_json
from .rating_tables import published_figures
from .table import printable

_COLUMNS = """
    kind task data method external params seed fingerprint seconds folds mae mae_low mae_high rmse ks ks_low ks_high
    ks_floor cdf_area mae_difference mae_difference_low mae_difference_high published_mae published_ks verdict
    users items positions objective upper_bound gap converged iterations user_utility utility_kept mean_max_envy
    better_off worse_off least_kept item_gini item_coverage provider_gini provider_coverage worst_off_share ndcg recall
    ndcg_change recall_change dependence dependence_chance
"""


def render(records: Sequence[Record]) -> str:
    """Return the CSV, with a header."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS.split(), extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in _row(record).items()} for record in records)
    return text.getvalue()


def _row(record: Record) -> Json:
    row: Json = to_json(record) | {"params": json.dumps(record.params)}
    for name in ("mae", "ks", "mae_difference"):
        row |= zip((f"{name}_low", f"{name}_high"), row.get(f"{name}_interval") or (), strict=False)
    if isinstance(record, RunRecord) and (published := published_figures(record)):
        verdict = rating_verdict(record.mae, record.ks, published)
        row |= {"published_mae": published[0], "published_ks": published[1], "verdict": verdict}
    return row


def _inert(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if not isinstance(value, str):
        return value
    return f"'{printable(value)}" if value.lstrip().startswith(("=", "+", "-", "@")) else printable(value)
