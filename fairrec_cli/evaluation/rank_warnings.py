"""What a user must be told about a policy before relying on it."""

from collections.abc import Sequence

from ..measure.gate import Requirement, check_requirements
from ..ranking.record import RankRecord
from ..runtime import progress
from ..runtime.errors import setting
from ..runtime.results import to_json

_SINKHORN_GAP = 1e-3
_HARMLESS_SHARE = 0.9
_HARMED_USER = 0.5
_ROUNDING = 1e-6


def warn_of_distance(record: RankRecord) -> None:
    """Warn if a solver stopped short of what it aims at."""
    if not record.converged:
        progress.warn(
            f"{record.method} ran out of iterations after {record.iterations:,}. "
            f"Its policy is feasible, and its gap holds. Raise {setting('max_iter')} to go on."
        )
    if record.method == "sinkhorn" and (record.gap is None or record.gap > _SINKHORN_GAP):
        distance = (
            "starves some items" if record.gap is None else f"ended up to {record.gap:.1e} short of the best welfare"
        )
        progress.warn(f"sinkhorn {distance}. {setting('method', 'block-ascent')} gets as near as you ask.")


def warn_of_cost(record: RankRecord) -> None:
    """Warn if a policy that is about to be served costs all users much, or some users most of what they could have."""
    if record.utility_kept < _HARMLESS_SHARE - _ROUNDING:
        progress.warn(
            f"These lists keep only {record.utility_kept:.1%} of the users' utility. "
            f"{setting('keep_utility', 0.95)} would keep 95%."
        )
    if record.least_kept is not None and record.least_kept < _HARMED_USER - _ROUNDING:
        progress.warn(
            f"The worst-served user keeps only {record.least_kept:.1%} of their best utility, and will at every "
            f"refresh. {setting('keep_each', 0.8)} would keep 80% for each."
        )
    if record.ndcg_change_interval and record.ndcg_change_interval[1] < _HARMLESS_SHARE - 1:
        progress.warn(f"These lists lose {-(record.ndcg_change or 0):.1%} of the held-out NDCG.")


def warn_of_unlucky_draw(record: RankRecord, requirements: Sequence[Requirement]) -> None:
    """A limit holds the policy, on average over draws. Warn if the lists that were written miss one that it meets."""
    if record.lists is None:
        return
    for of_policy, of_draw in zip(
        record.requirements, check_requirements(requirements, to_json(record.lists)), strict=True
    ):
        if of_policy.met and of_draw.value is not None and not of_draw.met:
            progress.warn(
                f"The policy meets {of_draw.requirement} on average, but in the lists that were written, "
                f"{of_draw.key} is {of_draw.value:.4g}. To hold those to it, require lists.{of_draw.requirement}."
            )
