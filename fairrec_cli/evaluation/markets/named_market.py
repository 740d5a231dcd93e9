"""A market as the solvers see it, with all that gives its figures a meaning: ids, groups, providers, held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...data.attributes import Attributes
from ...data.records import Params
from ...measure.comparing import population_fingerprint
from ...measure.exposure import exposure_curve
from ...measure.held_out import Interactions
from ...measure.population import Population, gather_population
from ...ranking.calibration import Calibration
from ...ranking.market import Market, Units, UserGroups
from ...ranking.scores import Pairs
from ...runtime import progress
from ...runtime.arrays import Categorical
from ...runtime.errors import FairrecError, setting
from ...runtime.hashing import fingerprint
from ...runtime.pool import Pool
from .cautions import caution_of_overlaps, caution_of_scope
from .named_scores import Scores
from .screening import market_pairs, screen
from .settings import MarketSettings


@dataclass(frozen=True)
class Surroundings:
    """What is known about a market besides its scores."""

    attributes: Sequence[Attributes] = ()
    provider: str | None = None
    sensitive: Sequence[str] = ()
    threshold: float | None = None
    exclude: Interactions | None = None
    calibrate_on: Interactions | None = None
    held_out: Interactions | None = None


@dataclass(frozen=True, kw_only=True)
class NamedMarket:
    """A market, and who and what its users and items are. Its items are the first of the population's catalogue."""

    name: str
    fingerprint: str
    data: str
    settings: MarketSettings
    market: Market
    population: Population
    surroundings: Surroundings
    calibration: Calibration | None
    rating_scale: tuple[float, float] | None
    """The ratings that were moved to relevance, if the scores are a model's."""
    cautions: list[str]
    params: Params
    """What tells this market from another of the same scores, for its records."""

    @property
    def user_ids(self) -> list[str]:
        return self.population.user_ids

    @property
    def item_ids(self) -> list[str]:
        return self.population.item_ids[: self.market.items]


def name_market(
    scores: Scores, settings: MarketSettings, pool: Pool, surroundings: Surroundings | None = None
) -> NamedMarket:
    """Make a market of some scores. Its units are the providers, if a column is named for them, or else the items."""
    around = surroundings or Surroundings()
    population = _population(scores, around)
    with progress.collecting_cautions() as cautions:
        excluded = market_pairs(around.exclude, scores, settings, is_seen=True) if around.exclude else None
        hits = market_pairs(around.calibrate_on, scores, settings) if around.calibrate_on else None
        caution_of_scope(scores, settings, excluded)
        relevance, calibration = screen(scores, settings, excluded, hits, pool)
        if population.held_out:
            caution_of_overlaps(population.held_out, len(scores.item_ids), excluded, hits)
    items = relevance.shape[1]
    market = Market(
        relevance,
        exposure_curve(settings.exposure, min(settings.positions, items)),  # further positions could never be filled
        _units(population, items),
        scores.truth,
        population.user_group and _user_groups(population.user_group),
    )
    return NamedMarket(
        name=scores.name,
        fingerprint=scores.fingerprint,
        data=scores.data,
        settings=settings,
        market=market,
        population=population,
        surroundings=around,
        calibration=calibration,
        rating_scale=scores.rating_scale,
        cautions=cautions,
        params=_params(settings, around, population, excluded, calibration),
    )


def _population(scores: Scores, around: Surroundings) -> Population:
    population = gather_population(
        scores.user_ids,
        scores.item_ids,
        around.attributes,
        provider=around.provider,
        sensitive=around.sensitive,
        threshold=around.threshold,
        held_out=around.held_out,
    )
    if scores.item_group and not population.item_group:
        codes = np.full(len(population.item_ids), -1, np.int32)
        codes[: len(scores.item_ids)] = scores.item_group.codes
        return replace(population, item_group=Categorical(codes, scores.item_group.names))
    return population


def _units(population: Population, items: int) -> Units:
    if not (provider := population.provider):
        return Units(np.arange(items, dtype=np.int32), len(population.item_ids))
    if (lacking := provider.codes[:items] < 0).any():
        raise FairrecError(
            f"{lacking.sum():,} of the {items:,} items, "
            f"such as {population.item_ids[int(lacking.argmax())]!r}, have no "
            f"provider, so no ranking can be fair to theirs. Add them to {setting('item_attributes')}."
        )
    return Units(provider.codes[:items].astype(np.int32), len(provider.names))


def _user_groups(group: Categorical) -> UserGroups:
    """Users without a group, if there are any, make a last group of their own."""
    codes = np.where(group.codes < 0, len(group.names), group.codes).astype(np.int32)
    return UserGroups(codes, int(codes.max()) + 1)


def _params(
    settings: MarketSettings,
    around: Surroundings,
    population: Population,
    excluded: Pairs | None,
    calibration: Calibration | None,
) -> Params:
    """A setting that is not used is left out, so that it cannot change the names of earlier records."""
    params: Params = {
        "exposure": settings.exposure,
        "min_relevance": float(settings.min_relevance or 0),
        "include_rated": settings.include_rated,
    }
    optional: Params = {
        "provider": around.provider,
        "sensitive": ", ".join(around.sensitive) or None,
        "threshold": around.threshold,
        "calibrated": bool(calibration) or None,
    }
    if around.attributes or excluded or calibration or population.held_out:
        optional["other_inputs"] = _digest(population, excluded, calibration)
    return params | {name: value for name, value in optional.items() if value is not None}


def _digest(population: Population, excluded: Pairs | None, calibration: Calibration | None) -> str:
    """Return a digest of what the tables other than the scores have added."""
    exclusions = (excluded.offsets, excluded.items) if excluded else ()
    return fingerprint(population_fingerprint(population), calibration.rates if calibration else "", *exclusions)
