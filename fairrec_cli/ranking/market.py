"""A market: relevance as the solvers see it, with all that gives its figures a meaning."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..data.attributes import Attributes
from ..data.ids import picked, places, spelling_hint, unclaimed
from ..data.records import Params
from ..measure.impressions import Impressions
from ..measure.interactions import Interactions
from ..measure.joining import SideTables, gather_population
from ..measure.popularity import popularity_of
from ..measure.population import Population
from ..measure.rule_file import RuleFile, set_rules
from ..measure.rules import Rules
from ..runtime import notices, progress
from ..runtime.arrays import Categorical, Floats, Ints, tally
from ..runtime.errors import FairrecError, setting
from ..runtime.hashing import fingerprint
from ..runtime.pool import Pool, map_in_order
from ..runtime.words import counted
from .calibration import Calibration
from .exclusion_tables import HiddenItems
from .exclusions import Exclusions, gather_exclusions
from .filtering import Filtered, SteppedCalibration
from .fit_calibration import calibrate
from .overlaps import CalibrationRows, separate
from .pins import pinned_rows
from .problem import Problem
from .record import Selection
from .relevance import FORBIDDEN, Candidates, Relevance, runs
from .scores import Sample, Scores

_PAIRS_PER_RUN = 1 << 18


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
    item_table = next((table for table in side_tables.attributes if table.owner == "item"), None)
    # Without a catalogue, an item that is pinned is one of its items too.
    pinned = rule_file.pinned_items if rule_file else []
    unscored = picked(pinned, places(pinned, scores.item_ids) < 0) if pinned else []
    item_ids = scores.item_ids + unscored if unscored and not item_table else scores.item_ids
    catalogue = _catalogue(scores, item_table) if item_table else item_ids
    if item_table and side_tables.provider:
        _require_providers(item_table, side_tables.provider)
    exclusions = gather_exclusions(exclude, scores, sample, catalogue, unscored)
    held_out, to_fit = separate(side_tables.held_out, calibrate_on, exclusions, scores, sample)
    side_tables = replace(side_tables, held_out=held_out)
    population = replace(_population(scores, item_ids, side_tables), seen=exclusions.seen)
    if population.held_out and exclusions.rows:
        population = replace(population, popularity=popularity_of(exclusions.rows, population.item_ids))
    rules = set_rules(rule_file, population, item_table, problem.positions) if rule_file else None
    _warn_of_scope(scores)
    all_users, all_items = scores.source_shape
    relevance, calibration = _relevance(scores, problem, exclusions, to_fit, sample.seed, pool)
    # A setting that is not used is left out, so that a new one does not change what earlier records are called.
    params: Params = {
        "sensitive": ", ".join(side_tables.sensitive) or None,
        "threshold": side_tables.threshold,
        "calibrated": bool(calibration) or None,
        "rules": len(problem.rules) or None,
    }
    if side_tables.attributes or exclusions.contents or calibration or population.held_out or rules:
        rates = calibration.rates if calibration else ""
        params["other_inputs"] = fingerprint(
            population.fingerprint, rates, *exclusions.contents, *([rules.fingerprint] if rules else [])
        )
    return Market(
        relevance,
        population,
        truth=scores.truth,
        calibration=calibration,
        rating_scale=scores.rating_scale,
        side_tables=side_tables,
        rules=rules,
        rule_file=rule_file,
        pinned=pinned_rows(rules.pins, exclude, scores, population) if rules else None,
        seed=sample.seed,
        name=scores.name,
        fingerprint=scores.fingerprint,
        data=scores.data,
        selection=Selection(all_users=all_users, all_items=all_items, model=scores.model) if all_users else None,
        params={"include_rated": sample.include_rated} | {key: one for key, one in params.items() if one is not None},
    )


def _catalogue(scores: Scores, items: Attributes) -> list[str]:
    """Return the ids of the item attributes, which must have every scored item."""
    rows = places(scores.item_ids, items.ids)
    if lacking := picked(scores.item_ids, rows < 0):
        raise FairrecError(
            f"{items.table.name} lacks {len(lacking):,} of the {len(rows):,} scored items, such as {lacking[0]!r}, "
            f"and fairness is measured over that catalogue.{spelling_hint(lacking, unclaimed(items.ids, rows))} "
            f"Add them to {setting('item_attributes')}, or take them out of the scores."
        )
    return items.ids


def _require_providers(items: Attributes, column: str) -> None:
    """The welfares share out all exposure among the units, so every item must be some provider's."""
    place = items.table.column(column)
    if (is_blank := items.table.missing(place, markers=False)).any():
        raise items.table.fault(
            int(is_blank.argmax()),
            place,
            f"it is empty for {counted(int(is_blank.sum()), 'item')}, and to be fair to providers every item needs "
            "one. Fill it in: give your own stock one name, which is then treated like any provider, or give an item "
            f"that stands alone its own id. Or leave out {setting('provider')}, to be fair to single items.",
        )


def _population(scores: Scores, item_ids: list[str], side_tables: SideTables) -> Population:
    population, items = gather_population(scores.user_ids, item_ids, side_tables), len(scores.item_ids)
    if scores.item_group and not population.item_group:
        codes = np.full(len(population.item_ids), -1, np.int32)
        codes[:items] = scores.item_group.codes
        return replace(population, item_group=Categorical(codes, scores.item_group.names))
    return population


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


def _relevance(
    scores: Scores, problem: Problem, exclusions: Exclusions, to_fit: CalibrationRows | None, seed: int, pool: Pool
) -> tuple[Relevance, Calibration | None]:
    """Return the relevance to solve on, and the calibration that made it, if there are rows to fit one to."""
    if scores.first_negative and not to_fit and problem.min_relevance is None:
        raise FairrecError(
            f"{scores.first_negative}. Relevance cannot be negative, and shifting the scores would make any floor on "
            f"utility meaningless. Give {setting('calibrate_on')} to turn them into chances of a hit, or "
            f"{setting('min_relevance', 0)} never to show such pairs."
        )
    filtered = Filtered(
        scores.values, scores.lowest_score, exclusions.pairs, least=problem.least_relevance, hidden=exclusions.hidden
    )
    if scores.is_relevance and not (filtered.excludes or to_fit or problem.least_relevance):
        return scores.values, None
    calibration = None
    if to_fit:
        with progress.stage("Calibrating"):
            calibration = calibrate(replace(filtered, excluded=to_fit.excluded), to_fit.hits, seed, pool)
        filtered = replace(filtered, calibration=SteppedCalibration(calibration))
    with progress.stage("Counting the pairs that may be shown"):
        _account_for_losses(filtered, scores.user_ids, problem, pool)
    return (filtered.written_out() if isinstance(scores.values, Candidates) else filtered), calibration


def _account_for_losses(filtered: Filtered, user_ids: list[str], problem: Problem, pool: Pool) -> None:
    """Count the pairs that are left out, and warn of the users whose lists that has made short or empty."""
    jobs = [filtered.take(users) for users in runs(len(user_ids), filtered.pairs // _PAIRS_PER_RUN)]
    scored, not_excluded, negative, allowed = np.concatenate(map_in_order(pool, _count_pairs, None, jobs), axis=1)
    if negative.any() and not filtered.calibration:
        notices.note(
            "negative-scores",
            f"{negative.sum():,} of the {not_excluded.sum():,} scores are negative, and those pairs are never shown. "
            f"With {setting('calibrate_on')} they could be.",
            negative.sum(),
        )
    if filtered.excludes:
        excluded = (scored - not_excluded).sum()
        notices.note("excluded-pairs", f"{excluded:,} of the {scored.sum():,} scored pairs are excluded.", excluded)
    wanted = np.minimum(scored, problem.positions)
    if not (cut := allowed < wanted).any():
        return
    causes = [setting("exclude")] if (not_excluded < wanted).any() else []
    if (allowed < np.minimum(not_excluded, wanted)).any():
        causes.append(setting("min_relevance") if problem.min_relevance is not None else "negative scores")
    notices.warn(
        "lists-cut-short",
        f"Because of {' and '.join(causes)}, {(cut & (allowed > 0)).sum():,} of the {len(cut):,} users get lists "
        f"shorter than {problem.positions}, and {(cut & (allowed == 0)).sum():,} get no list. "
        f"One of them is {user_ids[int(cut.argmax())]!r}. Sorting by score is cut short too, "
        "so the costs shown leave that loss out.",
        cut.sum(),
    )


def _count_pairs(_: None, filtered: Filtered) -> Ints:
    return filtered.count_pairs()
