"""A ranker's file: its fit and its state as JSON, in which each array is the name of a member of the archive."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...data.storage import open_arrays, require_array, require_indices, save_arrays
from ...measure.totals import Totals
from ...runtime.errors import UsageError, setting
from .fit import Fit
from .state import State


def write_ranker(fit: Fit, state: State, path: Path) -> None:
    arrays: dict[str, NDArray[Any]] = {}

    def store(value: NDArray[Any] | np.generic) -> object:
        if isinstance(value, np.generic):
            return value.item()
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return name

    header = msgspec.to_builtins({"fit": fit, "state": state}, enc_hook=store)
    save_arrays(path, "ranker", header, arrays)


def read_ranker(path: Path) -> tuple[Fit, State]:
    with open_arrays(path, "ranker", f"Give a file that {setting('ranker')} saved.") as (header, arrays):

        def fetch(_kind: type, name: str) -> NDArray[Any]:
            array: NDArray[Any] = arrays[name]
            if not np.isfinite(array).all():
                raise ValueError("not finite")
            return array

        try:
            fit = msgspec.convert(header["fit"], Fit, dec_hook=fetch)
            state = msgspec.convert(header["state"], State, dec_hook=fetch)
            fit.problem.require_valid()
        except (msgspec.ValidationError, UsageError) as error:
            raise ValueError(str(error)) from error
        _require_consistent(fit, state)
        return fit, state


def _require_consistent(fit: Fit, state: State) -> None:
    """Find damage now, and not half-way through some later request."""
    (groups, fitted), budget = fit.rates.shape, state.budget
    require_indices(fit.unit_of_item, fitted)
    _require_totals(state.books.totals, fit, state.units)
    for ledger in state.books.ledgers.values():
        require_indices(ledger.units, state.units)
        _require_totals(ledger.totals, fit, len(ledger.units))
    per_unit = [state.weights, *(array for rates in state.rates for array in (rates.totals, rates.least))]
    holds = (
        fit.welfare.by_group == (fit.groups is not None)
        and len(fit.items) == len(fit.unit_of_item)
        and len(fit.providers or fit.items) == fitted
        and len(fit.groups or [None]) == len(fit.users) == len(state.rates) == groups
        and state.units == fitted + len(set(state.added.values()).difference(fit.providers or ()))
        and fit.unit_prices.shape == (groups, *fit.weights.shape) == (groups, fitted)
        and state.step.knots.shape == state.step.prices.shape
        and (fit.calibration is None or fit.calibration.scores.shape == fit.calibration.rates.shape)
        and all(array.shape == (state.units,) for array in per_unit)
        and state.anchors.shape == (groups, state.units)
        and min(fit.mean_best, budget.list_price, budget.mean_best, budget.objective_scale, state.half_life) > 0
        and all(min(rates.requests, rates.weight) > 0 for rates in state.rates)
    )
    if not holds:
        raise ValueError("its parts disagree")


def _require_totals(totals: Totals, fit: Fit, units: int) -> None:
    for name, like in vars(Totals.empty(len(fit.groups or ()), units)).items():
        if isinstance(like, np.ndarray):
            require_array(getattr(totals, name), like.dtype, like.shape)
