"""A market: relevance as the solvers see it, with all that gives its figures a meaning."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..data.ids import picked, places, spelling_hint, unclaimed
from ..data.pairs import Pairs
from ..data.records import Params
from ..measure.interactions import Interactions
from ..measure.joining import SideTables, gather_population
from ..measure.population import Population
from ..runtime import notices, progress
from ..runtime.arrays import Categorical, Floats, Ints, tally
from ..runtime.errors import FairrecError, setting
from ..runtime.hashing import fingerprint
from ..runtime.pool import Pool, map_in_order
from .calibration import Calibration
from .filtering import Filtered, SteppedCalibration
from .fit_calibration import calibrate
from .problem import Problem
from .relevance import Candidates, FactorScores, Relevance, runs
from .scores import Sample, Scores, is_numbered

_PAIRS_PER_RUN = 1 << 18
_TOLERATED_OVERLAP = 0.01
"""The share of held-out rows that may also be in another table, as users do return to an item."""


@dataclass(frozen=True)
class Units:
    """Whom a market is fair to: its items, or their providers."""

    of_item: Ints
    """The unit of each of the market's items, as int32."""
    count: int
    """All the catalogue's units, including those without an item in the market, which can get nothing."""

    def sum(self, amounts: Floats) -> Floats:
        """Add up amounts for the catalogue's items, of which only the market's count, to one for each unit."""
        return tally(self.of_item, self.count, amounts[: len(self.of_item)])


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
    seed: int = 0
    name: str = ""
    """Like `fingerprint` and `data`, it is that of the scores."""
    fingerprint: str = ""
    data: str = "other"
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
        return min(problem.positions, self.items)

    @cached_property
    def usual_weight(self) -> float:
        """The mean weight of the users whose lists will be seen."""
        weight = self.population.users.weight
        return float(weight[weight > 0].mean())

    @cached_property
    def units(self) -> Units:
        if provider := self.population.provider:
            return Units(provider.codes[: self.items].astype(np.int32), len(provider.names))
        return Units(np.arange(self.items, dtype=np.int32), len(self.population.item_ids))


def make_market(
    scores: Scores,
    sample: Sample,
    problem: Problem,
    pool: Pool,
    side_tables: SideTables | None = None,
    exclude: Interactions | None = None,
    calibrate_on: Interactions | None = None,
) -> Market:
    """Join scores with the tables about them, leave out the pairs that may not be shown, and calibrate the rest."""
    side_tables = side_tables or SideTables()
    population = _population(scores, side_tables)
    excluded = _pairs_in_market(exclude, scores, sample, is_seen=True) if exclude else None
    hits = _pairs_in_market(calibrate_on, scores, sample, is_seen=False) if calibrate_on else None
    _warn_of_scope(scores, sample, excluded)
    if population.held_out:
        _warn_of_overlaps(population.held_out, len(scores.item_ids), excluded, hits)
    relevance, calibration = _relevance(scores, problem, excluded, hits, sample.seed, pool)
    # A setting that is not used is left out, so that a new one does not change what earlier records are called.
    params: Params = {
        "sensitive": ", ".join(side_tables.sensitive) or None,
        "threshold": side_tables.threshold,
        "calibrated": bool(calibration) or None,
    }
    if side_tables.attributes or excluded or calibration or population.held_out:
        exclusions = (excluded.offsets, excluded.items) if excluded else ()
        rates = calibration.rates if calibration else ""
        params["other_inputs"] = fingerprint(population.fingerprint, rates, *exclusions)
    return Market(
        relevance,
        population,
        truth=scores.truth,
        calibration=calibration,
        rating_scale=scores.rating_scale,
        side_tables=side_tables,
        seed=sample.seed,
        name=scores.name,
        fingerprint=scores.fingerprint,
        data=scores.data,
        params={"include_rated": sample.include_rated} | {key: one for key, one in params.items() if one is not None},
    )


def _population(scores: Scores, side_tables: SideTables) -> Population:
    population, items = gather_population(scores.user_ids, scores.item_ids, side_tables), len(scores.item_ids)
    if population.provider and (lacking := picked(scores.item_ids, population.provider.codes[:items] < 0)):
        raise FairrecError(
            f"{len(lacking):,} of the {items:,} items, such as {lacking[0]!r}, have no provider, so no ranking can be "
            f"fair to theirs. Add them to {setting('item_attributes')}."
        )
    if scores.item_group and not population.item_group:
        codes = np.full(len(population.item_ids), -1, np.int32)
        codes[:items] = scores.item_group.codes
        return replace(population, item_group=Categorical(codes, scores.item_group.names))
    return population


def _pairs_in_market(rows: Interactions, scores: Scores, sample: Sample, is_seen: bool) -> Pairs:
    """Return the pairs of a table that lie in the market, and account for the ids that do not.

    `is_seen` says that the recommender was trained on these rows, and so should know all their items.
    """
    # Where every item has a score, an item that matches none is a sign that the two files number them differently.
    has_every_item = not isinstance(scores.values, Candidates) and sample.items in (None, "all")
    should_know_items = has_every_item and (is_seen or is_numbered(scores.item_ids))
    user = _places(rows.name, "users", rows.user, scores.user_ids, should_all_match=False)
    item = _places(rows.name, "items", rows.item, scores.item_ids, should_know_items)
    inside = (user >= 0) & (item >= 0)
    return Pairs.of(user[inside], item[inside], len(scores.user_ids))


def _places(table: str, owners: str, column: Categorical, ids: list[str], should_all_match: bool) -> Ints:
    """Return each row's place among the market's ids, or -1. A table that shares none of them is refused."""
    found = places(column.names, ids)
    if strangers := picked(column.names, found < 0):
        near_miss = spelling_hint(strangers, unclaimed(ids, found))
        hint = near_miss or (f" The market's {owners} go by their numbers, from 0." if is_numbered(ids) else "")
        if len(strangers) == len(found):
            raise FairrecError(
                f"{table} has none of the market's {owners}: it has {strangers[0]!r} and the market {ids[0]!r}.{hint} "
                "Check that it is the right file."
            )
        (notices.warn if should_all_match or near_miss else notices.note)(
            "ids-outside-market",
            f"{len(strangers):,} of the {len(found):,} {owners} of {table}, such as {strangers[0]!r}, "
            f"are not in this market, so their rows have no effect.{hint}",
            len(strangers),
        )
    return found[column.codes]


def _warn_of_scope(scores: Scores, sample: Sample, excluded: Pairs | None) -> None:
    """Say where sorting this market by score is not what the recommender does today, as costs are relative to it."""
    if isinstance(scores.values, FactorScores) and excluded is None:
        notices.warn(
            "seen-items-shown",
            f"Without {setting('exclude')}, users are shown what they have seen already, which factors score highest. "
            "Sorting by score is then not what you serve today, and fairness looks cheaper than it is.",
        )
    users, items = scores.source_shape
    if sample.users == len(scores.user_ids) < users:
        notices.note(
            "users-sampled",
            f"These figures are for {sample.users:,} of the {users:,} users. With all, more items would be shown.",
            users - len(scores.user_ids),
        )
    if sample.items == len(scores.item_ids) < items:
        notices.warn(
            "items-left-out",
            f"Only {sample.items:,} of the {items:,} scored items take part, in sorting by score too. "
            f"So the costs shown leave out what {setting('items')} itself costs.",
            items - len(scores.item_ids),
        )


def _warn_of_overlaps(held_out: Pairs, items: int, excluded: Pairs | None, hits: Pairs | None) -> None:
    """Held-out rows that cannot be shown, or that were calibrated on, give figures that mislead."""
    in_market = max(int((held_out.items < items).sum()), 1)
    hidden, fitted = (int(held_out.holds(one.users, one.items).sum()) if one else 0 for one in (excluded, hits))
    if hidden / in_market > _TOLERATED_OVERLAP:
        notices.warn(
            "held-out-excluded",
            f"{hidden / in_market:.0%} of the rows of {setting('held_out')} are in {setting('exclude')} too. "
            "They can never be shown, so they lower NDCG and recall.",
            hidden,
        )
    if fitted / in_market > _TOLERATED_OVERLAP:
        notices.warn(
            "held-out-calibrated-on",
            f"{setting('calibrate_on')} is the same data as {fitted / in_market:.0%} of {setting('held_out')}, so the "
            "quality that is measured is no independent check of the calibration. "
            "Give them different users, or different days.",
            fitted,
        )


def _relevance(
    scores: Scores, problem: Problem, excluded: Pairs | None, hits: Pairs | None, seed: int, pool: Pool
) -> tuple[Relevance, Calibration | None]:
    """Return the relevance to solve on, and the calibration that made it, if there are `hits` to fit one to."""
    if scores.first_negative and not hits and problem.min_relevance is None:
        raise FairrecError(
            f"{scores.first_negative}. Relevance cannot be negative, and shifting the scores would make any floor on "
            f"utility meaningless. Give {setting('calibrate_on')} to turn them into chances of a hit, or "
            f"{setting('min_relevance', 0)} never to show such pairs."
        )
    if scores.is_relevance and not (excluded or hits or problem.least_relevance):
        return scores.values, None
    filtered, calibration = Filtered(scores.values, scores.lowest_score, excluded, least=problem.least_relevance), None
    if hits:
        with progress.stage("Calibrating"):
            calibration = calibrate(filtered, hits, seed, pool)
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
    if filtered.excluded:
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
