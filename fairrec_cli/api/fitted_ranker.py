"""Turn a solved market into a ranker for single requests."""

import numpy as np

from ..evaluation.markets.named_market import NamedMarket
from ..evaluation.model_relevance import LEAST_RELEVANCE
from ..evaluation.trial import Ranked, Trial
from ..ranking.calibration import Calibration
from ..ranking.ranker.building import build_server
from ..ranking.ranker.fit import AttributeColumns
from ..runtime.errors import UsageError, setting
from .rerank import Ranker

_CALIBRATION_POINTS = 4096


def fitted_ranker(trial: Trial, ranked: Ranked) -> Ranker:
    """Return a ranker with a policy's prices, and its market's providers, groups, calibration and floors."""
    named, settings, prices = trial.named, ranked.settings, ranked.solution.prices
    if prices is None:
        raise UsageError(f"A ranker needs the prices of {setting('method', 'block-ascent')}. Rank with that.")
    provider, group, around = named.population.provider, named.population.user_group, named.surroundings
    users_tables = [table for table in around.attributes if table.owner == "user"]
    users_columns = tuple(name for name in around.sensitive if any(table.has(name) for table in users_tables))
    server = build_server(
        prices,
        welfare=settings.welfare,
        items=named.population.item_ids,
        exposure=named.settings.exposure,
        positions=named.settings.positions,
        users=named.market.users,
        best_utility=trial.best_utility,
        provider_of_item=provider.codes if provider else None,
        providers=provider.names if provider else None,
        groups=group.names if group else None,
        group_sizes=np.bincount(group.codes[group.codes >= 0]) if group else None,
        columns=AttributeColumns(around.provider, users_columns, around.threshold),
        keep_utility=settings.keep_utility,
        keep_each=settings.keep_each,
        min_relevance=named.settings.min_relevance or 0.0,
        calibration=_scores_to_relevance(named),
    )
    return Ranker(server)


def _scores_to_relevance(named: NamedMarket) -> Calibration | None:
    """Requests bring the recommender's own scores, which for a model of ratings are its predicted ratings."""
    calibration = named.calibration and named.calibration.thinned(_CALIBRATION_POINTS)
    if named.rating_scale is None:
        return calibration
    ratings, relevance = np.array(named.rating_scale), np.array([LEAST_RELEVANCE, 1.0])
    if calibration is None:
        return Calibration(ratings, relevance)
    return Calibration(np.interp(calibration.scores, relevance, ratings), calibration.rates)
