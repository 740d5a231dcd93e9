"""What a ranker says of itself: how its stream has gone, and its prices of the moment."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ...runtime.arrays import Floats
from ..welfare import WELFARES
from . import counts, pricing
from .fit import Fit
from .state import State


@dataclass(frozen=True)
class GroupReport:
    """What one group of users has paid."""

    group: str
    requests: int
    utility_kept: float | None


@dataclass(frozen=True)
class StreamReport:
    """Figures of all the requests that were really served. The fit is no part of them, and nothing fades."""

    welfare: str
    exposure: str
    """The name of the exposure curve."""
    positions: int
    keep_utility: float | None
    keep_each: float | None
    half_life: float
    requests: int
    utility_kept: float | None
    """The lists' utility, as a share of that of the most useful lists of the same candidates."""
    least_kept: float | None
    """The smallest such share of any one list."""
    item_gini: float | None
    """Like `item_coverage`, only where the units are items."""
    item_coverage: float | None
    provider_gini: float | None
    provider_coverage: float | None
    worst_off_share: float | None
    dependence: float | None
    """The largest total variation between two groups' shares of exposure per unit."""
    user_groups: list[GroupReport] | None
    short_lists: int
    """Requests with fewer candidates that may be shown than there are positions."""
    unknown_items: int
    """Candidates that were not in the catalogue, over all requests."""
    negative_scores: int
    """Candidates that were left out for a negative score, where no `min_relevance` was asked for."""


def stream_report(fit: Fit, state: State) -> StreamReport:
    by_group = state.counts.sums
    sums = by_group.sum(axis=1)
    exposure = sums[None, counts.FIRST_UNIT :]
    gini = coverage = worst_off_share = None
    if exposure.any():
        gini = 0.0 - WELFARES["gini"].value(exposure, state.weights)
        coverage = float((exposure > 0).mean())
        worst_off_share = WELFARES["worst-off"].value(exposure, state.weights) / 5
    shares = [row / row.sum() for row in by_group[counts.FIRST_UNIT :].T if row.any()]
    groups = [
        GroupReport(name, int(by_group[counts.REQUESTS, column]), _kept(by_group[:, column]))
        for column, name in enumerate(fit.groups or ())
    ]
    of_items = fit.providers is None
    return StreamReport(
        welfare=fit.welfare_name,
        exposure=fit.exposure,
        positions=len(fit.curve),
        keep_utility=fit.keep_utility or None,
        keep_each=fit.keep_each or None,
        half_life=state.half_life,
        requests=int(sums[counts.REQUESTS]),
        utility_kept=_kept(sums),
        least_kept=state.counts.least_kept if sums[counts.BEST] else None,
        item_gini=gini if of_items else None,
        item_coverage=coverage if of_items else None,
        provider_gini=None if of_items else gini,
        provider_coverage=None if of_items else coverage,
        worst_off_share=worst_off_share,
        dependence=max((float(np.abs(one - other).sum()) / 2 for one, other in combinations(shares, 2)), default=None),
        user_groups=groups or None,
        short_lists=int(sums[counts.SHORT_LISTS]),
        unknown_items=int(sums[counts.UNKNOWN_ITEMS]),
        negative_scores=int(sums[counts.NEGATIVE_SCORES]),
    )


def _kept(sums: Floats) -> float | None:
    return float(sums[counts.UTILITY] / sums[counts.BEST]) if sums[counts.BEST] else None


def fixed_prices(fit: Fit, state: State) -> tuple[Floats, Floats]:
    """Return `multiply` and `add` as groups × units, given a copy of the state.

    They are scaled so that 1 and 0, which suit an item that the table lacks, are the mean over what is being shown.
    """
    if state.until_review <= 0:
        pricing.review(fit, state)
    units, utility_price = np.arange(state.units), state.steering.price
    rates = np.array([memory.rates(units) for memory in state.memories])
    prices = pricing.all_prices(fit, state, units)
    usual = np.average(prices, axis=1, weights=rates, keepdims=True)
    if fit.welfare.counts_impact:
        return (utility_price + prices) / (utility_price + usual), np.zeros_like(prices)
    return np.ones_like(prices), (prices - usual) / utility_price
