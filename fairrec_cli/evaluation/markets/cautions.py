"""What in a market's inputs makes its figures less than they seem. Each caution is kept in the market's records."""

import numpy as np

from ...measure.held_out import HeldOut
from ...ranking.scores import FactorScores, Pairs
from ...runtime import progress
from ...runtime.arrays import Floats
from ...runtime.errors import setting
from .named_scores import Scores
from .settings import MarketSettings

_TOLERATED_OVERLAP = 0.01
"""The share of held-out rows that may also be in another table, as users do return to an item."""


def caution_of_scope(scores: Scores, settings: MarketSettings, excluded: Pairs | None) -> None:
    """Say where sorting this market by score is not what the recommender does today, as costs are relative to it."""
    if isinstance(scores.scores, FactorScores) and excluded is None:
        progress.caution(
            f"Without {setting('exclude')}, users are shown what they have seen already, which factors score highest. "
            "Sorting by score is then not what you serve today, and fairness looks cheaper than it is."
        )
    if settings.users == len(scores.user_ids) < scores.source_users:
        progress.caution(
            f"These figures are for a sample of {settings.users:,} of the {scores.source_users:,} users. "
            "With all of them, more items would be shown."
        )
    if settings.items == len(scores.item_ids) < scores.source_items:
        progress.caution(
            f"Only {settings.items:,} of the {scores.source_items:,} scored items take part, in sorting by score too. "
            f"So the costs shown leave out what {setting('items')} itself costs."
        )


def caution_of_overlaps(held_out: HeldOut, items: int, excluded: Pairs | None, hits: Pairs | None) -> None:
    """Held-out rows that cannot be shown, or that were calibrated on, give figures that mislead."""
    in_market = max(int((held_out.pairs % (1 << 32) < items).sum()), 1)

    def share_in(pairs: Pairs | None) -> float:
        return float(held_out.holds(pairs.users, pairs.items).sum()) / in_market if pairs and len(pairs.items) else 0

    if (share := share_in(excluded)) > _TOLERATED_OVERLAP:
        progress.caution(
            f"{share:.0%} of the rows of {setting('held_out')} are in {setting('exclude')} too. "
            "They can never be shown, so they lower NDCG and recall."
        )
    if (share := share_in(hits)) > _TOLERATED_OVERLAP:
        progress.caution(
            f"{setting('calibrate_on')} is the same data as {share:.0%} of {setting('held_out')}, so the quality that "
            "is measured is no independent check of the calibration. Give them different users, or different days."
        )


def caution_of_unreachable(exposure_at_random: Floats) -> None:
    """Count the providers that even random lists never show, given each one's exposure under those."""
    if unreachable := int(np.count_nonzero(exposure_at_random == 0)):
        progress.caution(
            f"{unreachable:,} of the {len(exposure_at_random):,} providers are no one's candidate, so no ranking can "
            "show them. A lower floor cannot help them, but more candidates for each user can."
        )
