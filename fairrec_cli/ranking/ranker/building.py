"""Make a ranker from a solution's prices."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...runtime.arrays import Ints
from ...runtime.errors import FairrecError
from ..calibration import Calibration
from ..welfare import WELFARES
from .fit import AttributeColumns, Fit
from .server import Server
from .state import starting_state

if TYPE_CHECKING:
    from ..solve.solution import Prices


def build_server(
    prices: "Prices",
    *,
    welfare: str,
    items: Sequence[str],
    exposure: str,
    positions: int,
    users: int,
    best_utility: float,
    provider_of_item: Ints | None = None,
    providers: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
    group_sizes: Sequence[int] | Ints | None = None,
    columns: AttributeColumns | None = None,
    keep_utility: float | None = None,
    keep_each: float | None = None,
    min_relevance: float = 0.0,
    calibration: Calibration | None = None,
) -> Server:
    """Return a ranker that has served nothing yet.

    Args:
        prices: The solver's, with a column for each of the catalogue's units.
        welfare: The name of the welfare that was solved for.
        items: The ids of the whole catalogue. Without providers, item j is unit j.
        exposure: The name of the exposure curve.
        positions: The length of a list.
        users: How many users the market had.
        best_utility: The utility of their most useful lists, summed.
        provider_of_item: Each item's unit, if the units are providers.
        providers: Those units' names.
        groups: The names of the groups of users, for the rows of the prices. Read only if the welfare is by group.
        group_sizes: How many users each of those has.
        columns: The columns of the attributes that gave the providers and those groups.
        keep_utility: The floor for the stream.
        keep_each: The floor for each list.
        min_relevance: A candidate with less, after any calibration, is never shown.
        calibration: The map from scores to relevance, if the market had one.
    """
    by_group = WELFARES[welfare].by_group
    sizes = np.array(group_sizes if by_group else [users], np.float64)
    names = list(groups or ()) if by_group else None
    if prices.totals.shape != (len(sizes), len(items if providers is None else providers)):
        raise ValueError("The prices must have a row for each group and a column for each unit.")
    if not (np.isfinite(prices.of_utility) and best_utility > 0):
        raise FairrecError("This solution has no finite prices to start a ranker from. Check the relevance.")
    served = prices.totals.sum(axis=1) > 0
    if names is not None:
        names = [name for name, kept in zip(names, served, strict=True) if kept]
    fit = Fit(
        identity="",
        welfare_name=welfare,
        items=list(items),
        unit_of_item=np.arange(len(items)) if provider_of_item is None else np.array(provider_of_item, np.intp),
        providers=None if providers is None else list(providers),
        groups=names,
        columns=columns or AttributeColumns(),
        users=sizes[served],
        exposure=exposure,
        positions=int(positions),
        keep_utility=float(keep_utility or 0),
        keep_each=float(keep_each or 0),
        min_relevance=float(min_relevance),
        calibration=calibration,
        mean_best=float(best_utility / users),
        utility_price=float(prices.of_utility * users),
        unit_prices=np.nan_to_num(prices.of_unit[served] * users, posinf=0.0),
        rates=prices.totals[served] / sizes[served, None],
        weights=np.array(prices.weights, np.float64),
    )
    fit = replace(fit, identity=_digest(fit))
    return Server(fit, starting_state(fit))


def _digest(fit: Fit) -> str:
    settings = fit.welfare_name, fit.keep_utility, fit.keep_each, fit.min_relevance, fit.mean_best
    digest = hashlib.sha256(repr((settings, fit.items, fit.providers, fit.groups)).encode())
    for array in fit.unit_of_item, fit.curve, fit.unit_prices, fit.rates, fit.weights:
        digest.update(array.tobytes())
    return digest.hexdigest()
