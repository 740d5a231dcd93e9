"""The conversion of a ranker's file from format 1 to format 3. No ranker was ever written in format 2."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Json

_COUNTS = ("lists", "utility", "best_utility", "short_lists", "unknown_items", "negative_scores")
"""Format 1 kept its sums in one array, with a column for each group. These were its rows, and then the units."""


def upgrade_ranker(header: Json, arrays: Mapping[str, NDArray[Any]]) -> tuple[Json, dict[str, NDArray[Any]]]:
    """Gather the settings into a problem, turn the sums into totals, and rename some of the state.

    In both formats, an array stands in the header as its name. Format 1 lacks a few things, none of which moves a list
    or a figure: `merit`, which is in the weights already; which short lists were empty; and which group or replica had
    the list that kept least.
    """
    fit, state, arrays = dict(header["fit"]), dict(header["state"]), dict(arrays)
    columns, counts, steering, rule = fit.pop("columns"), state.pop("counts"), state.pop("steering"), state.pop("rule")

    def stored(array: NDArray[Any]) -> str:
        arrays[name := f"converted_{len(arrays)}"] = np.ascontiguousarray(array)
        return name

    def totals(sums: NDArray[Any]) -> Json:
        """Totals have a row for each group, and one more for users who have none."""
        by_group = np.pad(sums.T, ((0, 1 if fit["groups"] else 0), (0, 0)))
        exposure, groups = by_group[:, len(_COUNTS) :], len(by_group)
        return {name: stored(by_group[:, place].copy()) for place, name in enumerate(_COUNTS)} | {
            "exposure": stored(exposure),
            "impact": stored(np.zeros(exposure.shape)),
            "users_without_list": stored(np.zeros(groups)),
            "repeats": stored(np.zeros(groups)),
            "least_kept": stored(np.full(groups, float(counts["least_kept"]))),
        }

    def ledger(old: Json) -> Json:
        """A ledger had only those rows of the sums that were not all zeros."""
        rows, sums = arrays[old["rows"]], arrays[old["sums"]]
        is_count, all_counts = np.isin(rows, range(len(_COUNTS))), np.zeros((len(_COUNTS), sums.shape[1]))
        all_counts[rows[is_count]] = sums[is_count]
        units = rows[~is_count] - len(_COUNTS)
        return {"units": stored(units), "totals": totals(np.concatenate((all_counts, sums[~is_count])))}

    problem = {name: fit.pop(name) for name in ("positions", "exposure")}
    problem |= {name: fit.pop(name) or None for name in ("min_relevance", "keep_utility", "keep_each")}
    problem |= {"welfare": fit.pop("welfare_name"), "provider": columns["provider"]}
    fit |= {"problem": problem, "sensitive": columns["sensitive"], "threshold": columns["threshold"]}
    state |= {
        "rates": state.pop("memories"),
        "until_refresh": state.pop("until_review"),
        "budget": _renamed(steering, worth="list_price", saved="surplus", overdraft="most_deficit"),
        "step": _renamed(rule, anchoring="anchor_scale", stiffness="rho", standings="knots"),
        "books": {
            "totals": totals(arrays[counts["sums"]]),
            "served_by": counts["served_by"],
            "ledgers": {replica: ledger(old) for replica, old in dict(counts["ledgers"]).items()},
        },
    }
    return header | {"fit": fit, "state": state}, arrays


def _renamed(values: Json, **new_names: str) -> Json:
    return {new_names.get(name, name): value for name, value in dict(values).items()}
