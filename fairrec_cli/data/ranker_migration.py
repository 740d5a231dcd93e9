"""The conversion of a ranker's file from format 1 to format 3. No ranker was ever written in format 2."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Json

_COUNTS = 6
"""Format 1 kept its sums in one array, with a column for each group. So many rows were counts, and the rest units."""


def upgrade_ranker(header: Json, arrays: Mapping[str, NDArray[Any]]) -> tuple[Json, dict[str, NDArray[Any]]]:
    """Gather the settings into a problem, split the sums into tables, and rename some of the state.

    In both formats, an array stands in the header as its name. Format 1 lacks a few things: `merit`, which is in the
    weights already; the items' appeal; the exposure of unknown items; and where the recent spell starts.
    """
    fit, state, arrays = dict(header["fit"]), dict(header["state"]), dict(arrays)
    columns, counts, steering, rule = fit.pop("columns"), state.pop("counts"), state.pop("steering"), state.pop("rule")
    memories, added, groups = state.pop("memories"), dict(state.pop("added")), len(fit["groups"] or [None])

    def stored(array: NDArray[Any]) -> str:
        arrays[name := f"converted_{len(arrays)}"] = np.ascontiguousarray(array)
        return name

    def ledger(rows: NDArray[Any], sums: NDArray[Any]) -> list[list[str]]:
        """A ledger had only those rows of the sums that were not all zeros."""
        if len(rows) != len(sums):
            raise ValueError("a ledger's parts disagree")
        is_count = rows < _COUNTS
        tables = (rows[is_count], rows[~is_count] - _COUNTS), (sums[is_count].T, sums[~is_count].T)
        return [[stored(part) for part in parts] for parts in tables]

    problem = {name: fit.pop(name) for name in ("positions", "exposure")}
    problem |= {name: fit.pop(name) or None for name in ("min_relevance", "keep_utility", "keep_each")}
    problem |= {"welfare": fit.pop("welfare_name"), "provider": columns["provider"]}
    fit |= {"problem": problem, "sensitive": columns["sensitive"], "threshold": columns["threshold"]}
    fit["appeal"] = stored(np.zeros(len(fit["items"])))
    sums, fitted = arrays[counts["sums"]].T, set(fit["providers"] or ())
    start = {
        "requests": 0,
        "before": ledger(np.zeros(0, int), np.zeros((0, groups))),
        "least_kept": counts["least_kept"],
    }
    state |= {
        "rates": [
            *(stored(np.array([arrays[one[name]] for one in memories])) for name in ("totals", "least")),
            *(stored(np.array([one[name] for one in memories], float)) for name in ("requests", "weight")),
        ],
        "listings": {item: [owner] for item, owner in added.items()},
        "new_owners": [owner for owner in dict.fromkeys(added.values()) if owner not in fitted],
        "until_refresh": state.pop("until_review"),
        "budget": _renamed(steering, worth="list_price", saved="surplus", overdraft="most_deficit"),
        "step": _renamed(rule, anchoring="anchor_scale", stiffness="rho", standings="knots"),
        "books": {
            "sums": [stored(np.pad(sums[:, :_COUNTS], ((0, 0), (0, 1)))), stored(sums[:, _COUNTS:])],
            "marks": [start] * 3,
            "served_by": counts["served_by"],
            "ledgers": {
                replica: ledger(arrays[old["rows"]], arrays[old["sums"]])
                for replica, old in dict(counts["ledgers"]).items()
            },
        },
    }
    return header | {"fit": fit, "state": state}, arrays


def _renamed(values: Json, **new_names: str) -> Json:
    return {new_names.get(name, name): value for name, value in dict(values).items()}
