"""A ranker's file: its fit and its state as JSON, in which each array is the name of a member of the archive."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...data.storage import open_arrays, require_array, require_indices, save_arrays
from ...runtime.errors import FairrecError, UsageError, setting
from ...tables.files import is_stream
from .fit import Fit
from .state import State, shapes_of_sums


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
            if np.isnan(array).any():
                raise ValueError("not a number")
            return array

        try:
            fit = msgspec.convert(header["fit"], Fit, dec_hook=fetch)
            state = msgspec.convert(header["state"], State, dec_hook=fetch)
            fit.problem.require_valid()
        except (msgspec.ValidationError, UsageError) as error:
            raise ValueError(str(error)) from error
        _require_consistent(fit, state)
        return fit, state


def read_replica(path: Path, fit: Fit, is_expected: bool) -> State | None:
    """Return what a replica of a fit has saved in a file. Where one `is_expected`, refuse any other content."""
    if is_stream(path) or not path.exists():
        return None
    try:
        stored, state = read_ranker(path)
    except FairrecError:
        if is_expected:
            raise
        return None
    if stored.identity != fit.identity and is_expected:
        raise FairrecError(
            f"{path} now holds a ranker of another fit, which saving this one would destroy. "
            "Load that one and go on with it, or save this one under another name."
        )
    return state if stored.identity == fit.identity else None


def _require_consistent(fit: Fit, state: State) -> None:
    """Find damage now, and not half-way through some later request. Kernels check no bounds."""
    (groups, fitted), budget, books, rules = fit.rates.shape, state.budget, state.books, fit.rules
    units, items, by_unit = fitted + len(state.new_owners), len(fit.items), (state.anchors, *state.rates[:2])
    require_indices(fit.unit_of_item, fitted)
    for array, shape in [
        *zip(books.sums, shapes := shapes_of_sums(fit, units, state.new_rule_units), strict=True),
        *((array, (groups, units)) for array in by_unit),
        *((array, (groups,)) for array in (fit.users, *state.rates[2:])),
        *((array, (len(state.step.knots),)) for array in (state.step.knots, state.step.prices)),
        (state.weights, (units,)),
        (fit.weights, (fitted,)),
        (fit.unit_prices, (groups, fitted)),
        (fit.appeal, (items,)),
    ]:
        require_array(array, np.float64, shape)
    for ledger in (*books.ledgers.values(), *(mark.before for mark in books.marks)):
        for columns, sums, (rows, all_columns) in zip(*ledger, shapes, strict=True):
            require_indices(columns, all_columns)
            require_array(sums, np.float64, (rows, len(columns)))
    for quota in rules.quotas:
        require_indices(quota.unit.codes + 1, len(quota.unit.names) + 1)
    owners = {*(fit.providers or fit.items), *state.new_owners} if state.listings else set()
    holds = (
        fit.welfare.by_group == (fit.groups is not None)
        and all(len(codes) == items for codes in (fit.unit_of_item, *(quota.unit.codes for quota in rules.quotas)))
        and all(len(quota.least) == len(quota.most) == len(quota.unit.names) for quota in rules.quotas)
        and len(fit.providers or fit.items) == fitted
        and len(fit.groups or [None]) == groups
        and len(books.marks) == 3
        and all(one.owner in owners and (fit.providers or one.owner == item) for item, one in state.listings.items())
        and (fit.calibration is None or fit.calibration.scores.shape == fit.calibration.rates.shape)
        and min(fit.mean_best, budget.list_price, budget.mean_best, budget.objective_scale, state.half_life) > 0
        and min(*state.rates.requests, *state.rates.weight, fit.period, len(state.step.knots)) > 0
    )
    if not holds:
        raise ValueError("its parts disagree")
