"""What the solver, the records and the ranker need to know of a welfare, and what several welfares share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats, Mask
from ...runtime.errors import FairrecError, setting

_MOST_SORTS = 200
_LEAST_WEIGHT = 1e-30


@dataclass(frozen=True)
class Welfare(ABC):
    """A concave measure W of how fairly the units' totals x are spread. More is fairer, and no unit is favoured.

    Totals, prices and rho are arrays of groups × units, with one row unless the welfare is `by_group`. `weights` has
    one value for each unit, from `unit_weights`. Lists are always filled, so each row of exposure has the same sum
    under every policy, and a welfare may treat that sum as a constant.

    The solver's bound is proven only if the four abstract methods agree. `RankedWelfare` derives them all from one.
    """

    logarithmic: bool = False
    """Whether W is `Σ m·log x`. It then honours `merit`, and is -inf if a unit that has weight gets nothing."""
    counts_impact: bool = False
    """Whether a unit's total is its impact, which is relevance × exposure, rather than its exposure."""
    by_group: bool = False
    """Whether each group of users has totals of its own."""
    is_utility: bool = False
    """Whether the objective is the users' utility, and W is 0."""
    higher_is_fairer: bool = False
    """Whether its `headline` figure rises as lists get fairer."""
    tol: float = 1e-3
    """The gap to solve to, unless another is asked for. It is in W's own units, which should run over about 1."""

    def __post_init__(self) -> None:
        if self.counts_impact and not self.logarithmic:
            raise ValueError("The solver rescales each unit's impact, which only a logarithmic welfare allows.")

    @abstractmethod
    def value(self, totals: Floats, weights: Floats) -> float:
        """Return W(x), which is the `objective` of a policy with these totals."""

    @abstractmethod
    def gradient(self, totals: Floats, weights: Floats) -> Floats:
        """Return what one more of each total adds to W. Where totals tie, it is one of the supergradients."""

    @abstractmethod
    def proximal_step(self, totals: Floats, prices: Floats, rho: Floats, weights: Floats) -> Floats:
        """Return new prices: W's gradient at the z that maximises `W(z) - y·z - Σ rho·(z - x)² / 2`.

        They equal `y - rho·(x - z)`, so a unit that has less than its target z gets a higher price.
        The old prices y may be any numbers, and rho is positive.
        """

    @abstractmethod
    def conjugate(self, prices: Floats, totals: Floats, weights: Floats) -> float:
        """Return the most that `W(z) - y·z` can be, for prices from `proximal_step` or a mean of such prices.

        It is 0 for a welfare that is the least of `y·z` over a set of prices. `totals` are those of any policy, for
        a welfare that needs their constant sum.
        """

    def ceiling(self, totals: Floats, weights: Floats, reachable: Mask) -> float:
        """Return a value that no policy exceeds, given any policy's totals and the units that can get anything.

        No spread of exposure is fairer than an even one.
        """
        return self.value(totals.sum(axis=1, keepdims=True) * (reachable / reachable.sum()), weights)

    def headline(self, by_provider: bool) -> str:
        """Return the key of the metric that shows best what this welfare achieves, for reports to lead with."""
        return "provider_gini" if by_provider else "item_gini"

    def require_something_to_gain(self, reachable: Mask) -> None:  # noqa: B027 (most welfares always have)
        """Refuse a market in which nothing can be achieved, given which units are anyone's candidate."""


@dataclass(frozen=True)
class RankedWelfare(Welfare):
    """`Σ w[j]·sorted(x)[j]`, for weights w that never rise: Do and Usunier's generalised Gini welfares (2022).

    Its prices are the hull of the permutations of w.
    """

    @abstractmethod
    def rank_prices(self, units: int, exposure: float) -> Floats:
        """Return w, from the poorest unit to the richest, given the sum of all totals."""

    def value(self, totals: Floats, weights: Floats) -> float:
        return float((self.rank_prices(totals.shape[1], float(totals.sum())) * np.sort(totals[0])).sum())

    def gradient(self, totals: Floats, weights: Floats) -> Floats:
        prices = np.empty_like(totals)
        prices[0, np.argsort(totals[0], kind="stable")] = self.rank_prices(totals.shape[1], float(totals.sum()))
        return prices

    def proximal_step(self, totals: Floats, prices: Floats, rho: Floats, weights: Floats) -> Floats:
        """Project `y - rho·x` on the hull of the permutations of w, in the metric `1/rho`.

        Given the order of the targets z, that is one isotonic regression. The order is right once the prices
        fall within each run of equal targets, so those runs are sorted by price until they do. If all units
        have the same rho, the first order is already right.
        """
        from scipy.optimize import isotonic_regression  # slow to import, and most users of a welfare only measure

        by_rank, rho = self.rank_prices(totals.shape[1], float(totals.sum())), rho[0]
        start = prices[0] - rho * totals[0]
        order = np.argsort(totals[0] - prices[0] / rho.min())
        for _ in range(_MOST_SORTS):
            ordered, slope = start[order], rho[order]
            fit = isotonic_regression((by_rank - ordered) / slope, weights=slope)
            stepped = ordered + slope * fit.x
            run = np.repeat(np.arange(len(fit.blocks) - 1), np.diff(fit.blocks))
            key = run - stepped / (3 * np.abs(stepped).max() or 1)
            if (key[1:] >= key[:-1] - 1e-11).all() or rho.min() == rho.max():
                break
            order = order[np.argsort(key)]
        else:  # rounding kept the order from settling, and a step with one rho gives valid prices too
            return self.proximal_step(totals, prices, np.full_like(totals, rho.min()), weights)
        result = np.empty_like(prices)
        result[0, order] = stepped
        return result

    def conjugate(self, prices: Floats, totals: Floats, weights: Floats) -> float:
        return 0.0


def unit_weights(relevance: Floats, merit: float = 0.0) -> Floats:
    """Return m, given each unit's relevance summed over all the pairs that may be shown.

    Weights are in proportion to that sum to the power `merit`, and add up to 1. A unit without relevance has none.
    """
    if not (relevance > 0).any():
        raise FairrecError(
            f"No pair that may be shown has any relevance. Check the input and {setting('min_relevance')}."
        )
    if not np.isfinite(relevance.sum()):
        raise FairrecError("The relevance is too large to add up. Divide it by a constant.")
    weights = np.where(relevance > 0, np.maximum((relevance / relevance.max()) ** merit, _LEAST_WEIGHT), 0.0)
    return np.asarray(weights / weights.sum())


def clip_to_sum(start: Floats, slope: Floats, low: float, high: float, total: float) -> Floats:
    """Return `clip(start + slope·c, low, high)`, with the c for each column that makes it add up to `total`.

    `start` and `slope` have one shape, and slopes are positive. A column's sum rises with c, and is straight
    between the corners at which a value leaves `low` or reaches `high`.
    """
    corners = np.sort(np.concatenate(((low - start) / slope, (high - start) / slope)), axis=0)
    columns = np.arange(start.shape[1])
    below, above = np.zeros_like(columns), np.full_like(columns, len(corners) - 1)

    def values_at(corner: np.ndarray) -> Floats:
        return np.asarray(np.clip(start + slope * corners[corner, columns], low, high))

    for _ in range((len(corners) - 2).bit_length()):
        middle = (below + above) // 2
        short = values_at(middle).sum(axis=0) < total
        below, above = np.where(short, middle, below), np.where(short, above, middle)
    least, most = values_at(below), values_at(above)
    missing, room = total - least.sum(axis=0), (most - least).sum(axis=0)
    share = np.divide(missing, room, out=np.zeros_like(room), where=room > 0)
    return np.asarray(least + np.clip(share, 0, 1) * (most - least))
