"""What a ranker starts from, and never changes: the catalogue, the settings and a solution's prices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...measure.impressions import exposure_curve
from ...runtime.arrays import Floats, Ints
from ..calibration import Calibration
from ..welfare import WELFARES, Welfare

_FAR = 1e6
_TIE_BREAK = 1e-3


@dataclass(frozen=True)
class AttributeColumns:
    """Where the fit found providers and groups in the tables of attributes, so that newer tables can be read."""

    provider: str | None = None
    sensitive: tuple[str, ...] = ()
    threshold: float | None = None


@dataclass(frozen=True)
class Fit:
    """A solved market, per request: totals are divided by the number of users, and prices multiplied by it."""

    identity: str
    """A digest of the other fields. Rankers that share it are replicas."""
    welfare_name: str
    items: list[str]
    unit_of_item: Ints
    providers: list[str] | None
    """None if each item is a unit of its own."""
    groups: list[str] | None
    """The groups of users, if the welfare is by group."""
    columns: AttributeColumns
    users: Floats
    """How many users it was fitted on, in each group or in all."""
    exposure: str
    """The name of the exposure curve."""
    positions: int
    keep_utility: float
    keep_each: float
    min_relevance: float
    calibration: Calibration | None
    mean_best: float
    """The utility of a user's most useful list, on average."""
    utility_price: float
    unit_prices: Floats
    """As groups × units."""
    rates: Floats
    """What each unit got per user of each group, as groups × units."""
    weights: Floats
    """Each unit's weight in Nash welfare. It is 0 for a unit that the fit could not show."""

    @property
    def welfare(self) -> Welfare:
        return WELFARES[self.welfare_name]

    @cached_property
    def curve(self) -> Floats:
        return exposure_curve(self.exposure, self.positions)

    @cached_property
    def group_shares(self) -> Floats:
        """Each group's share of the users."""
        return np.asarray(self.users / self.users.sum())

    @cached_property
    def list_total(self) -> float:
        """What an average list adds to all the units' totals together."""
        return float((self.group_shares * self.rates.sum(axis=1)).sum())

    @cached_property
    def rising_calibration(self) -> Calibration | None:
        """The calibration, tilted very slightly beyond its ends so that scores out there keep their order."""
        if self.calibration is None:
            return None
        scores, rates = self.calibration.scores, self.calibration.rates
        reach = _FAR * (scores[-1] - scores[0] or 1.0)
        return Calibration(
            np.concatenate(([scores[0] - reach], scores, [scores[-1] + reach])),
            np.concatenate(([rates[0] * (1 - _TIE_BREAK)], rates, [rates[-1] * (1 + _TIE_BREAK)])),
        )
