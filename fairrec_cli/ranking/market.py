"""A market: relevance as the solvers see it, with all that gives its figures a meaning."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..data.records import Params
from ..measure.impressions import Impressions
from ..measure.interactions import Interactions
from ..measure.joining import SideTables, user_columns, with_held_out_items
from ..measure.popularity import popularity_of
from ..measure.population import Population
from ..measure.rule_file import RuleFile
from ..measure.rules import Rules
from ..runtime import notices, progress
from ..runtime.arrays import Floats, Ints, tally
from ..runtime.errors import setting
from ..runtime.hashing import fingerprint
from ..runtime.pool import Pool
from .assembly import join_users, relevance_of, set_items
from .calibration import Calibration
from .exclusion_tables import HiddenItems
from .fit_calibration import calibrate
from .problem import Problem
from .record import Selection
from .relevance import FORBIDDEN, Relevance
from .scores import Sample, Scores


@dataclass(frozen=True)
class Units:
    """Whom a market is fair to: its items, or their providers."""

    of_item: Ints
    """The unit of each of the catalogue's items, as int32."""
    count: int
    """It includes the units without an item in the market, which can get nothing unless one is pinned."""

    def sum(self, amounts: Floats) -> Floats:
        """Add up amounts for the market's items, or the catalogue's, to one for each unit."""
        return tally(self.of_item[: len(amounts)], self.count, amounts)

    def largest(self, relevance: Floats) -> Floats:
        """Return the largest of each unit's items' relevance, or FORBIDDEN for a unit that has none."""
        largest = np.full(self.count, FORBIDDEN)
        np.maximum.at(largest, self.of_item[: len(relevance)], relevance)
        return largest


@dataclass(frozen=True)
class Market:
    """Users, items, and how relevant each is to each. Its items are the first of the population's catalogue."""

    relevance: Relevance
    population: Population
    truth: Relevance | None = None
    """The relevance that outcomes are measured on, where solvers see only a noisy copy."""
    calibration: Calibration | None = None
    rating_scale: tuple[float, float] | None = None
    """The ratings that were moved to relevance, if the scores are a model's."""
    side_tables: SideTables = field(default_factory=SideTables)
    """The tables that the population was gathered from."""
    rules: Rules | None = None
    rule_file: RuleFile | None = None
    """The same rules as they were stated."""
    pinned: Impressions | None = None
    """With rules, each user's pins, as a list. They may be of items that are in the catalogue alone."""
    seed: int = 0
    name: str = ""
    """Like `fingerprint` and `data`, it is that of the scores."""
    fingerprint: str = ""
    data: str = "other"
    selection: Selection | None = None
    params: Params = field(default_factory=dict)
    """What tells this market from another of the same scores, for its records."""

    @property
    def users(self) -> int:
        return self.relevance.shape[0]

    @property
    def items(self) -> int:
        return self.relevance.shape[1]

    def fillable(self, problem: Problem) -> int:
        """Return how many of a list's positions there are items for."""
        return problem.positions if self.rules else min(problem.positions, self.items)

    @cached_property
    def usual_weight(self) -> float:
        """The mean weight of the users whose lists will be seen."""
        if self.population.counted:
            return self.population.total_weight / self.population.counted.users_with_weight
        weight = self.population.users.weight
        return float(weight[weight > 0].mean())

    @cached_property
    def units(self) -> Units:
        if provider := self.population.provider:
            return Units(provider.codes.astype(np.int32), len(provider.names))
        return Units(np.arange(len(self.population.item_ids), dtype=np.int32), len(self.population.item_ids))


def make_market(
    scores: Scores,
    sample: Sample,
    problem: Problem,
    pool: Pool,
    side_tables: SideTables | None = None,
    exclude: Sequence[Interactions | HiddenItems] = (),
    calibrate_on: Interactions | None = None,
    rule_file: RuleFile | None = None,
) -> Market:
    """Join scores with the tables about them, leave out the pairs that may not be shown, and calibrate the rest."""
    side_tables = side_tables or SideTables()
    items = set_items(scores, sample, side_tables, exclude, calibrate_on, rule_file)
    joined = join_users(
        items, scores, sample, problem, user_columns(side_tables), exclude, side_tables.held_out, calibrate_on
    )
    population, exclusions = joined.population, joined.exclusions
    if group := population.user_group:
        population = replace(population, user_group=group.only(population.headcount.users_by_group[:-1] > 0))
    if joined.held_out:
        population = with_held_out_items(population, joined.held_out.name, joined.held_out.item.names)
    if population.held_out and exclusions.rows:
        population = replace(population, popularity=popularity_of(exclusions.rows, population.item_ids))
    _warn_of_scope(scores)
    calibration, filtered = None, joined.filtered
    if joined.to_fit:
        with progress.stage("Calibrating"):
            calibration = calibrate(
                replace(filtered, excluded=joined.to_fit.excluded), joined.to_fit.hits, sample.seed, pool
            )
    relevance = relevance_of(filtered, scores.is_relevance, calibration, scores.user_ids, problem, pool)
    market = Market(
        relevance,
        population,
        truth=scores.truth,
        calibration=calibration,
        side_tables=replace(side_tables, held_out=joined.held_out),
        rules=joined.rules,
        rule_file=rule_file,
        pinned=joined.pinned,
    )
    return described(market, scores, sample, problem, exclusions.contents)


def described(
    market: Market, scores: Scores, sample: Sample, problem: Problem, excluded: Sequence[str | Ints]
) -> Market:
    """Add what records call a market. `excluded` stands for all that is, and for anything else that it lacks."""
    side_tables, calibration, rules = market.side_tables, market.calibration, market.rules
    # A setting that is not used is left out, so that a new one does not change what earlier records are called.
    params: Params = {
        "sensitive": ", ".join(side_tables.sensitive) or None,
        "threshold": side_tables.threshold,
        "calibrated": bool(calibration) or None,
        "rules": len(problem.rules) or None,
    }
    if side_tables.attributes or excluded or calibration or market.population.held_out or rules:
        rates = calibration.rates if calibration else ""
        params["other_inputs"] = fingerprint(
            market.population.fingerprint, rates, *excluded, *([rules.fingerprint] if rules else [])
        )
    all_users, all_items = scores.source_shape
    return replace(
        market,
        rating_scale=scores.rating_scale,
        selection=Selection(all_users=all_users, all_items=all_items, model=scores.model) if all_users else None,
        seed=sample.seed,
        name=scores.name,
        fingerprint=scores.fingerprint,
        data=scores.data,
        params={"include_rated": sample.include_rated} | {key: one for key, one in params.items() if one is not None},
    )


def _warn_of_scope(scores: Scores) -> None:
    """Say where sorting this market by score is not what the recommender does today, as costs are relative to it."""
    users, items = scores.source_shape
    if len(scores.user_ids) < users:
        notices.note(
            "users-sampled",
            f"These figures are for {len(scores.user_ids):,} of the {users:,} users. "
            "With all, more items would be shown.",
            users - len(scores.user_ids),
        )
    if len(scores.item_ids) < items:
        notices.warn(
            "items-left-out",
            f"Only the {len(scores.item_ids):,} {'most rated' if scores.model else 'highest scored'} of the {items:,} "
            "items take part, in sorting by score too. So the figures leave out what that cut costs, and what it would "
            f"cost to be fair to the rest. {setting('items', 'all')} takes every item.",
            items - len(scores.item_ids),
        )
