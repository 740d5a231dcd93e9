"""When a policy costs its users so much that whoever serves it must be told."""

from ..runtime import notices
from ..runtime.errors import setting
from .record import RankRecord

CODE = "costly-lists"
_HARMLESS_SHARE = 0.9
_HARMED_USER = 0.5
_ROUNDING = 1e-6


def harm_of(record: RankRecord) -> str:
    """Say so if a policy costs all users much, or some users most of what they could have."""
    costs = []
    if record.utility_kept < _HARMLESS_SHARE - _ROUNDING:
        costs.append(f"These lists keep only {record.utility_kept:.1%} of the users' utility.")
    if record.least_kept is not None and record.least_kept < _HARMED_USER - _ROUNDING:
        costs.append(f"The worst-served user keeps only {record.least_kept:.1%} of their best, at every refresh.")
    if record.ndcg_change_interval and record.ndcg_change_interval[1] < _HARMLESS_SHARE - 1:
        costs.append(f"Held-out NDCG falls by {-(record.ndcg_change or 0):.1%}.")
    return " ".join(costs)


def warn_of_harm(record: RankRecord) -> None:
    """Call this on a policy that is about to be served."""
    if harm := harm_of(record):
        floors = f"Raise {setting('keep_utility')} to protect users in all, or {setting('keep_each')} to protect each."
        notices.warn(CODE, f"{harm} {floors}")
