"""What a policy delivers, measured a block of users at a time."""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Floats, Ints, Keys
from ..runtime.compiled import bare_kernel
from ..runtime.pool import Pool
from .envy import MOST_CELLS, Envy
from .market import Market
from .policy import Placements, Policy, Uniform
from .relevance import Block, row_of


@dataclass(frozen=True)
class Outcome:
    """A policy's totals. All but `true_impact` and the envy are on the relevance that the solver saw."""

    group_impact: Floats
    """Groups × items: each item's impact from each group of users. Without groups there is one row."""
    group_exposure: Floats
    """Groups × items: each item's exposure to each group of users."""
    utility: Floats
    """Each user's `Σ_i r·E`."""
    true_impact: Floats
    """Each item's impact on the market's true relevance, where it has one, and otherwise the same as `impact`."""
    mean_max_envy: float
    """On the true relevance too. It is 0 if no item's envy was asked for."""

    @property
    def impact(self) -> Floats:
        """Each item's `Σ_u r·E`."""
        return np.asarray(self.group_impact.sum(axis=0))

    @property
    def exposure(self) -> Floats:
        """Each item's `Σ_u E`."""
        return np.asarray(self.group_exposure.sum(axis=0))


def measure(market: Market, policy: Policy, envious: Ints, pool: Pool) -> Outcome:
    """Return the policy's totals, with the envy of the items in `envious`, which must rise and may be empty."""
    if isinstance(policy, Uniform):
        envious = envious[:0]  # whoever may see an item shows it as much as any other, so it envies none
    # Each shard fills tables with a row per item, so a market with many items gets fewer shards.
    cells = market.items * (len(envious) + 2 * _group_count(market))
    runs = market.runs(min(market.shard_count, 5 * MOST_CELLS // cells))
    parts = pool.place([(market.take(users), policy.take(users)) for users in runs])(_measure_shard, envious)
    observed, true_impacts, envy = zip(*parts, strict=True)
    true_impact = np.sum(true_impacts, axis=0)
    return Outcome(
        np.sum([totals.impact for totals in observed], axis=0),
        np.sum([totals.exposure for totals in observed], axis=0),
        np.concatenate([totals.utility for totals in observed]),
        true_impact,
        Envy.mean_max(envy, true_impact, pool) / market.users,
    )


def _measure_shard(shard: tuple[Market, Policy], envious: Ints) -> tuple["_Totals", Floats, Envy]:
    market, policy = shard
    observed_totals, envy = _Totals(market), Envy(market.items, envious)
    true_totals = _Totals(market) if market.truth else observed_totals
    for users, piece in market.pieces():
        observed = truth = piece.relevance.read()
        exposures = policy.take(users).exposures(observed, market.exposure)
        observed_totals.add(users, observed, exposures)
        if piece.truth:
            truth = piece.truth.read()
            true_totals.add(users, truth, exposures)
        envy.add(observed, truth, exposures)
    return observed_totals, true_totals.impact.sum(axis=0), envy


def _group_count(market: Market) -> int:
    return market.user_groups.count if market.user_groups else 1


class _Totals:
    """Impact and exposure by group and item, and utility by user, as they add up over a market's pieces."""

    def __init__(self, market: Market) -> None:
        groups = market.user_groups
        self.group = groups.of_user.astype(np.int64) if groups else np.zeros(market.users, np.int64)
        self.impact, self.exposure = np.zeros((2, _group_count(market), market.items))
        self.utility, self._zeros = np.zeros(market.users), np.zeros(market.items)

    def add(self, users: Ints, relevance: Block, exposures: Block) -> None:
        """Count a run of neighbouring users."""
        run = slice(users[0], users[-1] + 1)
        _add_totals(relevance, exposures, self.group[run], self._zeros, self.impact, self.exposure, self.utility[run])


@bare_kernel
def _add_totals(
    relevance: Block, exposures: Block, group: Ints, zeros: Floats, impact: Floats, exposure: Floats, utility: Floats
) -> None:
    """Add each shown pair to its item's and its user's totals. A sparse row is spread over `zeros` for the while."""
    for user in range(len(group)):
        items, row = row_of(relevance, user)
        spread = 0 if relevance.dense else len(row)
        for j in range(spread):
            zeros[np.uint32(items[j])] = row[j]
        by_item = row if relevance.dense else zeros
        shown, attention = row_of(exposures, user)
        group_impact, group_exposure, gained = impact[group[user]], exposure[group[user]], 0.0
        for j in range(len(shown)):
            item = np.uint32(shown[j])
            gain = max(by_item[item], 0.0) * attention[j]
            group_impact[item] += gain
            group_exposure[item] += attention[j]
            gained += gain
        utility[user] = gained
        for j in range(spread):
            zeros[np.uint32(items[j])] = 0.0


def draw(market: Market, policy: Policy, keys: Keys, pool: Pool) -> tuple[Ints, float]:
    """Return a list for each user, drawn with that user's key, and the lists' mean utility on the true relevance."""
    runs = market.runs(market.shard_count)
    parts = pool.place([(market.take(users), policy.take(users), keys[users]) for users in runs])(_draw_shard)
    return np.concatenate([lists for lists, _ in parts]), sum(utility for _, utility in parts) / market.users


def _draw_shard(shard: tuple[Market, Policy, Keys]) -> tuple[Ints, float]:
    market, policy, keys = shard
    lists, totals = np.empty((market.users, market.positions), np.int32), _Totals(market)
    for users, piece in market.pieces():
        observed = piece.relevance.read()
        lists[users] = drawn = policy.take(users).draw(observed, market.positions, keys[users])
        exposures = Placements.from_lists(drawn).exposures(observed, market.exposure)
        totals.add(users, piece.truth.read() if piece.truth else observed, exposures)
    return lists, float(totals.utility.sum())


def better_and_worse_off(impact: Floats, uniform: Floats) -> tuple[float, float]:
    """Return the shares of items with over 1.1, and under 0.9, times their impact under the uniform policy."""
    return float((impact > 1.1 * uniform).mean()), float((impact < 0.9 * uniform).mean())


def lorenz(impact: Floats, points: int = 50) -> Floats:
    """Return the share of all impact held by the poorest 0, 1/points, 2/points, ... of the items."""
    held = np.concatenate(([0], np.sort(impact).cumsum())) / (impact.sum() or 1)
    return np.interp(np.linspace(0, len(impact), points + 1), np.arange(len(held)), held)
