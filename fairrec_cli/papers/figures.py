"""The ranking paper's figures, which every `rank` record has, and a bound for the policies that prove none."""

import math

import numpy as np

from ..measure.inequality import lorenz
from ..measure.inputs import sum_by
from ..ranking.problem import Problem
from ..ranking.record import GroupImpact
from ..ranking.run import Outcome
from ..ranking.scan import best_value
from ..ranking.shard import Handle, Shard, Shards
from ..ranking.solve import nash_bound, nash_fast
from ..runtime import progress
from ..runtime.arrays import Categorical, Floats, Json
from .envy import envy_sample, mean_max_envy

_FREE_PAIRS = 50_000
"""Up to so many pairs, solving the market once more takes no time to speak of."""
_EFFORT = ((2_000_000, 1e-5, 1000), (50_000_000, 1e-4, 200))
"""Up to so many pairs, the tolerance and the most rounds with which to solve for the bound alone."""


class PaperFigures:
    """What the paper measures of each policy on one market. Where the market has a true relevance, it is on that."""

    def __init__(self, shards: Shards, uniform: Outcome, most_useful: Outcome) -> None:
        self._envious = envy_sample(shards.market)
        self._uniform_impact = uniform.impact
        self._wanted = nash_bound.wanted_items(self._uniform_impact)
        self._true_impacts: dict[Handle, Floats] = {}
        self._true_uniform_impact = self._true_impact(shards, uniform)
        self._most_true_utility = float(self._true_impact(shards, most_useful).sum())
        self._bound, self._bound_is_tight = math.inf, False
        """The least bound found so far on the paper's problem, without any floor."""

    def __call__(self, shards: Shards, problem: Problem, outcome: Outcome, is_comparison: bool) -> Json:
        """Return some fields of the policy's record. A mere `is_comparison` is worth no great effort for its bound."""
        impact, uniform = self._true_impact(shards, outcome), self._true_uniform_impact
        figures = {
            "mean_max_envy": mean_max_envy(shards, outcome.solution.policy, self._envious, impact)
            if len(self._envious)
            else None,
            "envy_items": len(self._envious),
            "better_off": float((impact > 1.1 * uniform).mean()),
            "worse_off": float((impact < 0.9 * uniform).mean()),
            "lorenz": lorenz(impact[self._wanted]),
            "per_group": _group_impacts(shards.market.population.item_group, impact),
        }
        if shards.market.truth:
            figures["user_utility"] = impact.sum() / shards.market.population.total_weight
            figures["utility_kept"] = impact.sum() / self._most_true_utility
        if problem.is_the_papers and not problem.whole_lists:
            figures["upper_bound"] = self._upper_bound(shards, outcome, is_comparison)
        return figures

    def _true_impact(self, shards: Shards, outcome: Outcome) -> Floats:
        """It takes a pass over the market, so the references' is remembered for their own records."""
        policy = outcome.solution.policy
        if shards.market.truth and policy not in self._true_impacts:
            self._true_impacts[policy] = shards.add_up(policy, on_truth=True).impact.sum(axis=0)[: shards.market.items]
        return self._true_impacts.get(policy, outcome.impact)

    def _upper_bound(self, shards: Shards, outcome: Outcome, is_comparison: bool) -> float:
        """Return a bound so near the optimum that a gap is a real distance, unless that would cost too much."""
        proven, pairs = outcome.solution.upper_bound, shards.market.relevance.pairs
        self._bound = min(self._bound, proven)
        is_worth_solving = pairs <= _FREE_PAIRS or (proven == math.inf and not is_comparison)
        efforts = [(tol, rounds) for most, tol, rounds in _EFFORT if pairs <= most]
        if is_worth_solving and efforts and not self._bound_is_tight:
            with progress.stage("Tightening the bound"):
                self._bound = min(self._bound, nash_fast.prove_bound(shards, *efforts[0]))
            self._bound_is_tight = True
        if self._bound == math.inf:  # any prices give a bound, for one scan
            impact = outcome.impact
            price = nash_bound.prices(np.where(impact > 0, impact, self._uniform_impact), self._wanted)
            self._bound = nash_bound.upper_bound(sum(shards(_best_value, price)), price, self._wanted)
        return self._bound


def _best_value(shard: Shard, price: Floats) -> float:
    return sum(best_value(piece.read(), price, shard.curve) for piece in shard.pieces)


def _group_impacts(group: Categorical | None, impact: Floats) -> list[GroupImpact]:
    """Return each group's share of the impact. The groups cover the catalogue, whose first items are the market's."""
    if not group:
        return []
    in_market = Categorical(group.codes[: len(impact)], group.names)
    sizes, shares = sum_by(in_market, np.ones(len(impact))), sum_by(in_market, impact) / (impact.sum() or 1)
    return [
        GroupImpact(group=name, items=int(size), impact_share=share)
        for name, size, share in zip(group.names, sizes, shares, strict=True)
        if size
    ]
