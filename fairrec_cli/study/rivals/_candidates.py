"""What the rivals share: a hook's tables as arrays, and the chosen rows as a table of lists.

A row is a row of `scores`. Each user's rows lie together with the best first, and a place counts them from 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from ...runtime.arrays import Floats, Ints, offsets_of, places_in_runs, tally
from ...runtime.errors import require, setting

UserWeights: TypeAlias = "pd.Series[float] | None"


@dataclass(frozen=True)
class RivalInput:
    """Users are numbered in their order of arrival, and sellers from 0 among those who have a candidate."""

    table: pd.DataFrame
    offsets: Ints  # where each user's rows start, and where the last user's end
    lengths: Ints  # of each user's list
    weight: Floats  # of each user, with a mean of 1
    attention: Floats  # of each position
    score: Floats  # of each row, in units of the mean score in the plain lists
    seller: Ints  # of each row
    sellers: int

    @property
    def users(self) -> range:
        return range(len(self.lengths))

    def rows(self, user: int) -> slice:
        return slice(self.offsets[user], self.offsets[user + 1])

    def exposure_of(self, user: int) -> Floats:
        """Return the exposure that each position of a user's list gives."""
        exposure: Floats = self.weight[user] * self.attention[: self.lengths[user]]
        return exposure

    def plain_exposure(self) -> Floats:
        """Return each seller's exposure if every user is shown their best candidates."""
        places = places_in_runs(self.lengths)
        rows = np.repeat(self.offsets[:-1], self.lengths) + places
        return tally(self.seller[rows], self.sellers, np.repeat(self.weight, self.lengths) * self.attention[places])

    def popularity(self) -> Floats:
        """Return each seller's exposure under the plain sort, on a logarithmic scale from 0 (none) to 1 (the most)."""
        exposure = self.plain_exposure()
        if not exposure.any():
            return exposure
        popularity: Floats = np.log1p(exposure / (exposure.mean() / 2))
        return popularity / float(popularity.max())

    def serve_in_order(self, choose: Callable[[int, Floats], Ints]) -> list[Ints]:
        """Return each user's list from `choose(user, each seller's exposure in the lists before it)`."""
        so_far, lists = np.zeros(self.sellers), []
        for user in self.users:
            lists.append(choose(user, so_far))
            np.add.at(so_far, self.seller[self.rows(user)][lists[-1]], self.exposure_of(user))
        return lists

    def best_by(self, user: int, value: Floats) -> Ints:
        """List a user's candidates by falling value. Among positions of equal attention, the better score is first."""
        chosen = np.argsort(-value, kind="stable")[: self.lengths[user]]
        return chosen[np.lexsort((chosen, -self.attention[: len(chosen)]))]

    def as_table(self, lists: list[Ints]) -> pd.DataFrame:
        """Return `user, position, item`, given each user's list as places among that user's candidates."""
        rows = np.repeat(self.offsets[:-1], self.lengths) + np.concatenate([np.zeros(0, np.int64), *lists])
        shown: pd.DataFrame = self.table[["user", "item"]].iloc[rows].reset_index(drop=True)
        shown.insert(1, "position", places_in_runs(self.lengths) + 1)
        return shown


def read_input(
    scores: pd.DataFrame, items: pd.DataFrame, positions: int, exposure: Floats | None, weights: UserWeights
) -> RivalInput:
    """Turn a hook's arguments into arrays. Attention is flat, and users weigh the same, unless it is said otherwise."""
    user, user_ids = pd.factorize(scores["user"])
    item, item_ids = pd.factorize(scores["item"])
    seller_of_item, seller_ids = pd.factorize(items.set_index("item")["provider"].loc[item_ids], use_na_sentinel=False)
    counts = tally(user, len(user_ids))
    offsets, score = offsets_of(counts), scores["score"].to_numpy(np.float64)
    plain_scores = score[places_in_runs(counts) < positions]
    weight = np.ones(len(user_ids)) if weights is None else weights.loc[user_ids].to_numpy(np.float64)
    return RivalInput(
        table=scores,
        offsets=offsets,
        lengths=np.minimum(counts, positions),
        weight=weight / weight.mean() if weight.any() else weight,
        attention=np.ones(positions) if exposure is None else np.asarray(exposure, np.float64),
        score=score / plain_scores.mean() if plain_scores.any() else score,
        seller=seller_of_item[item],
        sellers=len(seller_ids),
    )


def require_between(name: str, value: object, least: float, most: float) -> None:
    """Refuse a knob unless it is a number in a range, ends included."""
    holds = isinstance(value, int | float | np.integer | np.floating) and bool(least <= value <= most)
    require(holds, f"{setting(name)} must be a number from {least:g} to {most:g}, not {value!r}.")
