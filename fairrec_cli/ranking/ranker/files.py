"""A ranker's file: its fit and its state as JSON, in which each array is the name of a member of the archive."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...data.storage import open_arrays, require_indices, save_arrays
from ...runtime.errors import setting
from ..welfare import WELFARES
from .counts import FIRST_UNIT
from .fit import Fit
from .server import Server
from .state import State


def save_server(server: Server, path: Path) -> None:
    arrays: dict[str, NDArray[Any]] = {}

    def store(value: NDArray[Any] | np.generic) -> object:
        if isinstance(value, np.generic):
            return value.item()
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return name

    header = msgspec.to_builtins({"fit": server.fit, "state": server.snapshot()}, enc_hook=store)
    save_arrays(path, "ranker", header, arrays)


def load_server(path: Path) -> Server:
    with open_arrays(path, "ranker", f"Give a file that {setting('ranker')} saved.") as (header, arrays):

        def fetch(_kind: type, name: str) -> NDArray[Any]:
            array: NDArray[Any] = arrays[name]
            if not np.isfinite(array).all():
                raise ValueError("not finite")
            return array

        try:
            fit = msgspec.convert(header["fit"], Fit, dec_hook=fetch)
            state = msgspec.convert(header["state"], State, dec_hook=fetch)
        except msgspec.ValidationError as error:
            raise ValueError(str(error)) from error
        _require_consistent(fit, state)
        return Server(fit, state)


def _require_consistent(fit: Fit, state: State) -> None:
    """Find damage now, and not half-way through some later request."""
    groups, fitted = fit.rates.shape
    require_indices(fit.unit_of_item, fitted)
    for ledger in state.counts.ledgers.values():
        require_indices(ledger.rows, FIRST_UNIT + state.units)
    per_unit = [state.weights, *(array for memory in state.memories for array in (memory.totals, memory.least))]
    holds = (
        WELFARES[fit.welfare_name].by_group == (fit.groups is not None)
        and len(fit.curve) > 0
        and len(fit.items) == len(fit.unit_of_item)
        and len(fit.providers or fit.items) == fitted
        and len(fit.groups or [None]) == len(fit.users) == len(state.memories) == groups
        and state.units == fitted + len(set(state.added.values()).difference(fit.providers or ()))
        and fit.unit_prices.shape == (groups, *fit.weights.shape) == (groups, fitted)
        and all(ledger.sums.shape == (len(ledger.rows), groups) for ledger in state.counts.ledgers.values())
        and state.rule.standings.shape == state.rule.prices.shape
        and (fit.calibration is None or fit.calibration.scores.shape == fit.calibration.rates.shape)
        and all(array.shape == (state.units,) for array in per_unit)
        and state.anchors.shape == (groups, state.units)
        and state.counts.sums.shape == (FIRST_UNIT + state.units, groups)
        and min(fit.mean_best, state.steering.worth, state.steering.mean_best, state.half_life) > 0
        and all(min(memory.requests, memory.weight) > 0 for memory in state.memories)
    )
    if not holds:
        raise ValueError("its parts disagree")
