"""Run ranking methods on one seed's market. Ours, the rivals and plug-ins all give lists, which are measured alike."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from ..data.records import Params
from ..measure.gini_change import PARCELS
from ..measure.impressions import Impressions
from ..measure.inequality import gini
from ..measure.inputs import MetricInputs
from ..measure.interactions import Interactions
from ..measure.metrics import METRICS
from ..measure.paired import Resampled
from ..measure.user_scores import user_ndcg
from ..papers.figures import PaperFigures
from ..papers.methods import RANKING_METHODS
from ..ranking.given_lists import GivenLists
from ..ranking.market import Market
from ..ranking.output import tables_of_lists
from ..ranking.problem import Problem
from ..ranking.relevance import count_per_user, pieces_of
from ..ranking.run import RankRun
from ..ranking.shard import Handle, Shards
from ..ranking.solve.solution import SolverSettings
from ..runtime.arrays import Floats, Ints, tally
from ..runtime.errors import FairrecError
from ..runtime.hashing import fingerprint
from ..runtime.pool import InTurn
from . import frames
from .plug_ins import Function, PlugIn, call_hook
from .record import Figures, Measured, StudyTerms

EXTRAS = ("seed", "exposure", "weights", "users", "seen")
"""The parameters that a re-ranker may name beside its knobs."""
_PAPERS_FIGURES = ("mean_max_envy", "better_off", "worse_off")


@dataclass(frozen=True)
class OwnMethod:
    """One of the methods of `rank`, with what it is to solve."""

    method: str
    problem: Problem
    settings: SolverSettings


ListMethod: TypeAlias = OwnMethod | PlugIn | Function


@dataclass(frozen=True)
class StudyMarket:
    """One seed's market. See `StudyData`."""

    market: Market
    problem: Problem
    """Of it, only the shape of a list, the providers and the weights count."""
    seen: Interactions | None
    """The pairs that are excluded."""
    candidates: int | None
    """How many of each user's best items were kept, if not all."""

    @property
    def name(self) -> str:
        return self.market.name

    @property
    def seed(self) -> int:
        return self.market.seed

    @property
    def gini_key(self) -> str:
        """The key of the figure of fairness."""
        return "provider_gini" if self.problem.provider else "item_gini"

    @cached_property
    def terms(self) -> StudyTerms:
        market, problem, population = self.market, self.problem, self.market.population
        units = f" of {market.units.count:,} providers ({problem.provider})" if problem.provider else ""
        parts = [
            f"Lists of {problem.positions} for {market.users:,} users ({market.name})",
            f"from each one's {self.candidates:,} best" if self.candidates else "",
            f"over {len(population.item_ids):,} items{units}",
            f"with {problem.exposure} exposure",
            f"weighted by {problem.weight}" if problem.weight else "",
        ]
        measure = "the true relevance" if market.truth else "calibrated scores" if market.calibration else "the scores"
        conditions = (
            f"{', '.join(filter(None, parts))}. Utility is by {measure}, as a share of that of sorting by score."
        )
        if held_out := population.held_out:
            conditions += f" NDCG is over the {np.count_nonzero(held_out.counts):,} users with held-out rows."
        untested, quality = ("frontier_gini", "least_kept"), "ndcg" if held_out else None
        return StudyTerms("lists", "utility_kept", self.gini_key, untested, quality, conditions, bool(market.truth))

    @cached_property
    def fingerprint(self) -> str:
        """Seeds that leave the market as it is give it the same one."""
        market, sources = self.market, filter(None, [self.market.relevance, self.market.truth])
        blocks = (piece.read() for source in sources for piece in pieces_of(source))
        return fingerprint(
            *(fingerprint(block.offsets, block.items, block.values) for block in blocks),
            *(frame(market).to_csv() for frame in (frames.items_frame, frames.users_frame)),
            market.population.fingerprint,
            repr((self.problem, market.params)),
        )

    def run(self, how: ListMethod, knobs: Params) -> Measured:
        problem = how.problem if isinstance(how, OwnMethod) else self.problem
        shards = Shards(self.market, problem, InTurn())
        run = RankRun(shards, problem, PaperFigures)
        lists = self._solve(run, how) if isinstance(how, OwnMethod) else self._rerank(shards, how, knobs)
        shown = shards.gather(lists)
        assert isinstance(shown, Impressions)
        result = run.evaluate(GivenLists(replace(shown, probability=None), lists, {}, [], ()))
        values = vars(result.record)
        figures: Figures = {
            key: values[key] for key in (*METRICS, *_PAPERS_FIGURES) if type(values.get(key)) in (int, float)
        }
        without_each = {"utility_kept": self._utility_kept(shards, lists), self.gini_key: self._gini(result.measured)}
        if "ndcg" in figures:
            ndcg = result.measured.ratio(user_ndcg)
            without_each["ndcg"] = _ratio(*(self._by_parcel(ndcg.user, one) for one in (ndcg.amount, ndcg.bases)))
        has_users = tally(self.market.population.parcel, PARCELS) > 0
        resampled = {key: Resampled.by_jackknife(values[key], one[has_users]) for key, one in without_each.items()}
        return Measured(figures, resampled, pa.concat_tables(tables_of_lists(shards, lists)))

    def _solve(self, run: RankRun, own: OwnMethod) -> Handle:
        """Return the lists that `rank` would write."""
        result = run.solve(own.method, RANKING_METHODS[own.method], own.problem, own.settings)
        policy = result.solution.policy
        return policy if result.record.has_whole_lists else run.shards.draw(policy, self.seed)

    def _rerank(self, shards: Shards, how: PlugIn | Function, knobs: Params) -> Handle:
        """Call a rival or a plug-in, and check its lists."""
        market, positions = self.market, len(shards.curve)
        arguments = frames.scores_frame(market), frames.items_frame(market), positions
        extras = (
            lambda: self.seed,
            shards.curve.copy,
            partial(frames.weights_series, market),
            partial(frames.users_frame, market),
            partial(frames.pairs_frame, self.seen),
        )
        with how.loaded(self.seed) if isinstance(how, PlugIn) else nullcontext(how) as function:
            returned = call_hook(function, arguments, knobs, dict(zip(EXTRAS, extras, strict=True)))
        blocks = (piece.read() for piece in pieces_of(market.relevance))
        candidates = np.concatenate([count_per_user(block, block.values >= 0) for block in blocks])
        shown = frames.returned_lists(returned, market, np.minimum(candidates, positions))
        lists = shards.adopt(shown)
        _require_allowed(shown, shards, lists)
        return lists

    # Each of these returns a figure without each parcel of users in turn.

    def _utility_kept(self, shards: Shards, lists: Handle) -> Floats:
        weight = self.market.population.users.weight

        def utility(policy: Handle) -> Floats:
            parts = shards.add_up(policy, on_truth=True).utilities
            return np.asarray(sum(self._by_parcel(part.user, part.utility * weight[part.user]) for part in parts))

        return _ratio(utility(lists), utility(shards.store(attrgetter("most_useful"))))

    def _gini(self, measured: MetricInputs) -> Floats:
        parcels = measured.provider_parcels if self.problem.provider else measured.item_parcels
        total, unshown = parcels.exposure.sum(axis=0), parcels.units - len(parcels.unit)
        return np.array([gini(total - one, unshown) or 0.0 for one in parcels.exposure])

    def _by_parcel(self, user: Ints, amounts: Floats) -> Floats:
        return tally(self.market.population.parcel[user], PARCELS, amounts)


def _ratio(amounts: Floats, bases: Floats) -> Floats:
    rest = bases.sum() - bases
    return np.asarray(np.divide(amounts.sum() - amounts, rest, out=np.zeros(PARCELS), where=rest > 0))


def _require_allowed(shown: Impressions, shards: Shards, adopted: Handle) -> None:
    """The shards leave out any pair that is none of a user's candidates."""
    allowed = shards.gather(adopted)
    assert isinstance(allowed, Impressions)
    if lost := len(shown.item) - len(allowed.item):
        user = (shown.sizes != allowed.sizes).argmax(keepdims=True)
        item = np.setdiff1d(shown.take(user).item, allowed.take(user).item)
        raise FairrecError(
            f"{frames.name_pair(shards.market, user, item, 0)}, which is not among that user's scores. "
            f"There are {lost:,} such rows."
        )
