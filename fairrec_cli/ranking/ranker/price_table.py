"""The prices of the moment as a table, by which SQL or a search engine can sort."""

from typing import TYPE_CHECKING

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.errors import FairrecError, setting
from .fit import Fit
from .prices import refresh, unit_prices
from .state import State

if TYPE_CHECKING:
    import pandas as pd


def price_table(fit: Fit, snapshot: State, items: list[str], unit_of_item: Ints) -> "pd.DataFrame":
    """Return a row for each item whose unit is not below 0, and for each group of users if they have their own."""
    import pandas as pd

    _require_a_sort_to_suffice(fit, snapshot)
    live = np.flatnonzero(unit_of_item >= 0)
    multiply, add = (values[:, unit_of_item[live]].ravel() for values in _fixed_prices(fit, snapshot))
    groups = {} if fit.groups is None else {"group": np.repeat(fit.groups, len(live))}
    ids = [items[item] for item in live.tolist()] * len(fit.users)
    table = pd.DataFrame({**groups, "item": ids, "multiply": multiply, "add": add})
    if (points := fit.calibration) is not None:
        table["applies_to"] = "calibrated score"
        table.attrs["calibration"] = {"score": points.scores.tolist(), "relevance": points.rates.tolist()}
    return table


def _require_a_sort_to_suffice(fit: Fit, state: State) -> None:
    """Prices that were held back by something else would, by themselves, cost several times what was allowed."""
    if state.has_wanted:
        raise FairrecError(
            "This ranker has used `wanted()`, so its prices are for candidates that change with every request. "
            "Fixed, they would show the same few everywhere. Export them from a ranker that gets only the usual ones."
        )
    problem = fit.problem
    has_floor = problem.least_utility(state.budget.mean_best) > 0
    remedies = [f"with {setting('keep_each', 0)}"] * has_floor
    remedies += [f"without {setting(name)}" for name in ("rules", "min_relevance") if getattr(problem, name)]
    if remedies:
        raise FairrecError(
            "A sort by fixed prices cannot keep what this ranker promises of each list, and its prices rely on that. "
            f"To export prices, fit {' and '.join(remedies)}."
        )


def _fixed_prices(fit: Fit, state: State) -> tuple[Floats, Floats]:
    """Return `multiply` and `add` as groups × units, given a snapshot of the state.

    They are scaled so that 1 and 0, which suit an item that the table lacks, are the mean over what is being shown.
    """
    if state.until_refresh <= 0:
        refresh(fit, state)
    units, utility_price = np.arange(state.units), state.budget.price
    prices = unit_prices(fit, state, state.rates, units)
    usual = np.average(prices, axis=1, weights=state.rates.of(units), keepdims=True)
    if fit.welfare.counts_impact:
        return (utility_price + prices) / (utility_price + usual), np.zeros_like(prices)
    return np.ones_like(prices), (prices - usual) / utility_price
