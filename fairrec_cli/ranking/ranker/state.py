"""All that changes as a ranker runs. With the fit, it decides every later list."""

import copy
import math
from dataclasses import dataclass, field

import numpy as np

from ...measure.totals import Totals, padded
from ...runtime.arrays import Floats, Ints, Mask
from .books import Books
from .budget import UtilityBudget
from .fit import Fit

_HEAVIEST = 1e100
_TINY = 1e-30
"""The least rate, as a share of a whole list's, so that a price which divides by it stays finite."""
_POSITIONS_PER_UNIT = 200
_LEAST_HALF_LIFE = 1000.0
_REQUESTS_PER_FITTED_USER = 3.0
_SAMPLE = 2048
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass
class DecayedRates:
    """Each unit's exposure or impact per request, for one group of users or for all: a mean in which old requests fade.

    They fade because each new request weighs more than the last, so a request touches its candidates alone.
    """

    totals: Floats
    """The weighted sum of what each unit got."""
    least: Floats
    """The lowest rate at which each unit can next be priced, however long it is absent until then."""
    requests: float
    """The weighted number of requests. It starts from the users of the fit."""
    weight: float = 1.0
    """The weight of the latest request."""

    @property
    def span(self) -> float:
        """How many requests like the latest weigh as much as all of them."""
        return self.requests / self.weight

    def of(self, units: Ints) -> Floats:
        """Return the rates at which these units would be priced now."""
        return np.asarray(np.maximum(self.totals[units] / self.requests, self.least[units]))

    def is_present(self, units: Ints) -> Mask:
        """Tell which units were offered so lately that their rates have not fallen to their least."""
        return self.totals[units] / self.requests > self.least[units]

    def advance(self, half_life: float) -> None:
        """Begin a request, against which all the earlier ones fade a little."""
        fading = -math.expm1(-math.log(2) / half_life)
        self.weight = max(self.weight, self.requests * fading) / (1 - fading)
        if self.weight > _HEAVIEST:
            self.totals /= self.weight
            self.requests, self.weight = self.span, 1.0

    def record(self, offered: Ints, rates: Floats, shown: Ints, gains: Floats, list_total: float) -> None:
        """Count a request, in which units were offered at these rates, and those shown had these gains.

        Time away earns a unit little. Until it is next offered, its rate can fall by what one list adds, and by half
        at most. So a provider that comes back after months is not owed those months.
        """
        self.totals[offered] = rates * self.requests
        np.add.at(self.totals, shown, gains * self.weight)
        self.requests += self.weight
        self.least[offered] = np.maximum(rates - list_total / self.span, rates * 0.5 + _TINY * list_total)

    def mix(self, other: "DecayedRates", units: Ints, share: float) -> None:
        """Move a share of the way to another's rates. Its units are these of ours."""
        span = (1 - share) * self.span + share * other.span
        rates = self.totals / self.requests
        rates[units] += share * (other.totals / other.requests - rates[units])
        self.least[units] += share * (other.least - self.least[units])
        self.totals, self.requests, self.weight = rates * span, span, 1.0


@dataclass(frozen=True)
class PriceStep:
    """How a welfare without a gradient prices a unit for now: by projecting `anchor_scale·anchor - rho·rate`."""

    anchor_scale: float = 1.0
    rho: float = 1.0
    knots: Floats = field(default_factory=lambda: np.zeros(1))
    prices: Floats = field(default_factory=lambda: np.zeros(1))
    """For a ranked welfare, the projection of each knot. It is straight between them."""


@dataclass
class State:
    """Arrays with a value per unit may have room for more units than there are."""

    units: int
    half_life: float
    """After so many requests, an earlier one counts half as much in the prices."""
    weights: Floats
    anchors: Floats
    """The prices to which a welfare without a gradient adds its corrections, as groups × units. At first, the fit's."""
    rates: list[DecayedRates]
    """One for each group of users."""
    budget: UtilityBudget
    books: Books
    added: dict[str, str] = field(default_factory=dict)
    """Each item that came after the fit, in order, with its provider or else its own id again."""
    step: PriceStep = field(default_factory=PriceStep)
    until_refresh: int = 0
    """How many more requests there are until the step and some of the anchors are brought up to date."""
    next_anchor: int = 0
    """The unit at which the next refresh goes on with the anchors."""

    def rates_of(self, units: Ints) -> Floats:
        """Return the rates at which these units would be priced now, as groups × units."""
        if len(self.rates) == 1:  # a request has no time for a needless copy
            return self.rates[0].of(units)[None]
        return np.array([rates.of(units) for rates in self.rates])

    def sample(self) -> Ints:
        """Return all the units or, if there are many, a fixed number that are spread evenly and in no rhythm."""
        if self.units <= _SAMPLE:
            return np.arange(self.units)
        return (np.arange(_SAMPLE) * _GOLDEN_RATIO % 1 * self.units).astype(np.intp)

    def start_as_typical(self, units: Ints, among: Ints, fit: Fit) -> None:
        """Price units that have no history like the median one `among` others, and alike for every group.

        They have had nothing yet, so it is their least rate that holds the price until they are first offered.
        """
        overall = (fit.group_shares[:, None] * self.rates_of(among)).sum(axis=0)
        middle = np.argsort(overall, kind="stable")[len(among) // 2]
        self.weights[units] = self.weights[among[middle]]
        self.anchors[:, units] = 0.0 if fit.welfare.by_group else self.anchors[0, among[middle]]
        for rates in self.rates:
            rates.totals[units], rates.least[units] = 0.0, overall[middle]

    def add_units(self, count: int, fit: Fit) -> None:
        among, first = self.sample(), self.units
        self.units += count
        if self.units > len(self.weights):
            self._set_room(self.units + self.units // 4)
        self.start_as_typical(np.arange(first, self.units), among, fit)

    def _set_room(self, units: int) -> None:
        self.weights, self.anchors = padded(self.weights, units), padded(self.anchors, units)
        self.books.totals = self.books.totals.resized(units)
        for rates in self.rates:
            rates.totals, rates.least = padded(rates.totals, units), padded(rates.least, units)

    def snapshot(self) -> "State":
        """Return a copy with no spare room in its arrays."""
        added, ledgers = self.added, self.books.ledgers  # their entries never change, so the copy can share them
        state = copy.deepcopy(self, {id(added): dict(added), id(ledgers): dict(ledgers)})
        if len(state.weights) > state.units:
            state._set_room(state.units)
        return state

    def mix(self, other: "State", units: Ints) -> None:
        """Average all that sets the prices with a replica's snapshot, whose units are these of ours.

        Each side weighs as much as the requests that the other has not seen. Added up, their corrections would
        overshoot: every replica makes up for a unit's shortfall by itself, so the sum would do so many times.
        """
        new_to_us, new_to_them = self.books.news(other.books).values(), other.books.news(self.books).values()
        share = sum(new_to_us) / (sum(new_to_us) + sum(new_to_them))
        for ours, theirs in zip(self.rates, other.rates, strict=True):
            ours.mix(theirs, units, share)
        self.anchors[:, units] += share * (other.anchors - self.anchors[:, units])
        self.budget.mix(other.budget, share)


def starting_state(fit: Fit) -> State:
    """Begin as if the users of the fit had just been served its policy.

    A change in a unit's price moves its exposure by several times as much, in proportion. So fitted prices are better
    evidence than the counts of as many requests, and each user counts as several. Not so for impact, of which many
    units are due less than one showing, and would wait that much longer for it.

    The default half-life is the time in which an average unit fills 200 positions. With much less, a unit's rate
    would be mostly chance, and so would its price. It counts real requests, so the scale of the users' weights moves
    neither it nor how much the fit counts.
    """
    prior = fit.users if fit.welfare.counts_impact else _REQUESTS_PER_FITTED_USER * fit.users
    state = State(
        units=fit.units,
        half_life=max(_LEAST_HALF_LIFE, _POSITIONS_PER_UNIT * fit.units / len(fit.curve)),
        weights=fit.weights.copy(),
        anchors=fit.unit_prices.copy(),
        rates=[
            DecayedRates(rates * requests, rates.copy(), requests)
            for rates, requests in zip(fit.rates, prior.tolist(), strict=True)
        ],
        budget=UtilityBudget.starting_from(fit),
        books=Books(Totals.empty(len(fit.groups or ()), fit.units)),
    )
    # A unit that had no candidates is as good as new. So is one that got nothing where the price divides by that.
    fitted = (fit.weights > 0) & (fit.rates[0] > 0) if fit.welfare.logarithmic else fit.weights > 0
    state.start_as_typical(np.flatnonzero(~fitted), np.flatnonzero(fitted), fit)
    return state
