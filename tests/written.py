"""The figures of a table of lists, worked out in pandas from their definitions. It shares nothing with the package."""

import numpy as np
import pandas as pd

CURVES = {
    "log": lambda position: 1 / np.log2(position + 1),
    "inverse": lambda position: 1 / position,
    "exp": lambda position: np.exp(1.0 - position),
    "flat": lambda position: 1.0 + 0 * position,
}


def gini(totals):
    totals = np.asarray(totals, float)
    return np.abs(totals[:, None] - totals).mean() / (2 * totals.mean())


class Written:
    """`lists` has user, position, item; `scores` user, item, score; `unit` and `weight` are Series by id."""

    def __init__(self, lists, scores, unit, positions=10, exposure="log", weight=None):
        lists, scores = (table.astype({"user": str, "item": str}) for table in (lists, scores))
        self.unit, users = unit.rename(str), scores.user.unique()
        self.weight = pd.Series(1.0, users) if weight is None else weight.rename(str)[users]
        self.scores, self.curve, self.positions = scores, CURVES[exposure], positions
        best = scores.sort_values("score", ascending=False).groupby("user").head(positions)
        best = best.assign(position=best.groupby("user").cumcount() + 1)
        self.rows = self._weighed(lists.merge(scores, on=["user", "item"], validate="1:1"))
        assert len(self.rows) == len(lists), "a list shows an item that is no candidate"
        assert sorted(zip(lists.user, lists.position, strict=True)) == sorted(
            zip(best.user, best.position, strict=True)
        )
        self.utility, self.best = (rows.groupby("user").utility.sum() for rows in (self.rows, self._weighed(best)))

    def _weighed(self, rows):
        attention, weight = self.curve(rows.position), rows.user.map(self.weight)
        utility = attention * rows.score
        return rows.assign(utility=utility, exposure=attention * weight, impact=utility * weight)

    @property
    def utility_kept(self):
        return (self.utility * self.weight).sum() / (self.best * self.weight).sum()

    @property
    def least_kept(self):
        return (self.utility / self.best).min()

    def totals(self, column="exposure"):
        sums = self.rows.groupby(self.rows["item"].map(self.unit))[column].sum()
        return sums.reindex(self.unit.unique(), fill_value=0.0)

    def nash_welfare(self, column):
        """The mean logarithm over the units that are relevant to a user with weight, each with its offset."""
        seen = self.scores[self.scores.user.map(self.weight) > 0]
        largest = seen.groupby(seen["item"].map(self.unit)).score.max().loc[lambda score: score > 0]
        offset = 0.1 * self.curve(self.positions) * self.weight[self.weight > 0].mean()
        return np.log(self.totals(column)[largest.index] + offset * (largest if column == "impact" else 1)).mean()
