"""Turn a solved market into a ranker for single requests."""

import numpy as np

from ..ranking.calibration import Calibration
from ..ranking.market import Market
from ..ranking.model_scores import LEAST_RELEVANCE
from ..ranking.ranker.building import build_server
from ..ranking.ranker.fit import AttributeColumns
from ..ranking.run import RankResult, RankRun
from ..runtime.errors import UsageError, setting
from .rerank import Ranker

_CALIBRATION_POINTS = 4096


def fitted_ranker(run: RankRun, result: RankResult) -> Ranker:
    """Return a ranker with a policy's prices, and its market's providers, groups, calibration and floors."""
    market, problem, prices = run.market, result.record.problem, result.solution.prices
    if prices is None:
        raise UsageError(f"A ranker needs the prices of {setting('method', 'block-ascent')}. Rank with that.")
    provider, group, around = market.population.provider, market.population.user_group, market.inputs
    users_tables = [table for table in around.attributes if table.owner == "user"]
    users_columns = tuple(name for name in around.sensitive if any(table.has(name) for table in users_tables))
    server = build_server(
        prices,
        welfare=problem.welfare,
        items=market.population.item_ids,
        exposure=problem.exposure,
        positions=problem.positions,
        users=market.users,
        best_utility=run.best_utility,
        provider_of_item=provider.codes if provider else None,
        providers=provider.names if provider else None,
        groups=group.names if group else None,
        group_sizes=np.bincount(group.codes[group.codes >= 0]) if group else None,
        columns=AttributeColumns(around.provider, users_columns, around.threshold),
        keep_utility=problem.keep_utility,
        keep_each=problem.keep_each,
        min_relevance=problem.min_relevance or 0.0,
        calibration=_scores_to_relevance(market),
    )
    return Ranker(server)


def _scores_to_relevance(market: Market) -> Calibration | None:
    """Requests bring the recommender's own scores, which for a model of ratings are its predicted ratings."""
    calibration = market.calibration and market.calibration.thinned(_CALIBRATION_POINTS)
    if market.rating_scale is None:
        return calibration
    ratings, relevance = np.array(market.rating_scale), np.array([LEAST_RELEVANCE, 1.0])
    if calibration is None:
        return Calibration(ratings, relevance)
    return Calibration(np.interp(calibration.scores, relevance, ratings), calibration.rates)
