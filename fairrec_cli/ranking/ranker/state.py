"""All that changes as a ranker runs. With the fit, it decides every later list."""

import copy
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints, padded
from .books import FIRST_MISS, UNITS, Books
from .budget import UtilityBudget
from .fit import Fit
from .rates import DecayedRates

_POSITIONS_PER_UNIT = 200
_LEAST_HALF_LIFE = 1000.0
_REQUESTS_PER_FITTED_USER = 3.0
_SAMPLE = 2048
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class PriceStep:
    """How a welfare without a gradient prices a unit for now: by projecting `anchor_scale·anchor - rho·rate`."""

    anchor_scale: float = 1.0
    rho: float = 1.0
    knots: Floats = field(default_factory=lambda: np.zeros(1))
    prices: Floats = field(default_factory=lambda: np.zeros(1))
    """For a ranked welfare, the projection of each knot. It is straight between them."""


class Listing(NamedTuple):
    """What a caller has last said of an item."""

    owner: str
    """Its provider, or its own id again if the units are items."""
    rule_units: tuple[str | None, ...] = ()
    """For each of the fit's quotas, the name of the unit that it counts toward, if any."""
    is_removed: bool = False
    time: int = 0
    """When that was, in nanoseconds. Where replicas differ, the later listing holds."""


class RuleUnit(NamedTuple):
    """A seller, say, that a rule has come to cover after the fit."""

    quota: int
    name: str
    least: float
    most: float
    since: int = 0
    """How many requests had been served by then. An overall rule owes it nothing for those."""


@dataclass
class State:
    """What the fit lacks is numbered on from what it has, in the order in which this replica heard of it."""

    half_life: float
    """After so many requests, an earlier one counts half as much in the prices."""
    weights: Floats
    anchors: Floats
    """The prices to which a welfare without a gradient adds its corrections, as groups × units. At first, the fit's."""
    rates: DecayedRates
    budget: UtilityBudget
    books: Books
    listings: dict[str, Listing] = field(default_factory=dict)
    """Each item that was added, changed or removed after the fit."""
    new_owners: list[str] = field(default_factory=list)
    new_rule_units: list[RuleUnit] = field(default_factory=list)
    step: PriceStep = field(default_factory=PriceStep)
    until_refresh: int = 0
    """How many more requests there are until the step and some of the anchors are brought up to date."""
    next_anchor: int = 0
    """The unit at which the next refresh goes on with the anchors."""
    has_wanted: bool = False
    """Whether any replica has been asked for items to add to the candidates."""
    own_requests: int = 0
    """How many requests the replica served between its last two merges."""
    others_requests: int = 0
    """How many the others served meanwhile."""

    @property
    def units(self) -> int:
        return len(self.weights)

    def sample(self) -> Ints:
        """Return all the units or, if there are many, a fixed number that are spread evenly and in no rhythm."""
        if self.units <= _SAMPLE:
            return np.arange(self.units)
        return (np.arange(_SAMPLE) * _GOLDEN_RATIO % 1 * self.units).astype(np.intp)

    def start_as_typical(self, units: Ints, among: Ints, fit: Fit) -> None:
        """Price units that have no history like the median one `among` others, and alike for every group.

        They have had nothing yet, so it is their least rate that holds the price until they are first offered.
        """
        overall = (fit.group_shares[:, None] * self.rates.of(among)).sum(axis=0)
        middle = np.argsort(overall, kind="stable")[len(among) // 2]
        self.weights[units] = self.weights[among[middle]]
        self.anchors[:, units] = 0.0 if fit.welfare.by_group else self.anchors[0, among[middle]]
        self.rates.totals[:, units], self.rates.least[:, units] = 0.0, overall[middle]

    def add_owners(self, owners: list[str], fit: Fit) -> None:
        among, first, units = self.sample(), self.units, self.units + len(owners)
        self.new_owners += owners
        self.weights, self.anchors = padded(self.weights, units), padded(self.anchors, units)
        self.books.sums[UNITS] = padded(self.books.sums[UNITS], units)
        totals, least, *clock = self.rates
        self.rates = DecayedRates(padded(totals, units), padded(least, units), *clock)
        self.start_as_typical(np.arange(first, units), among, fit)

    def snapshot(self) -> "State":
        """Return a copy. The entries of the large collections never change, so it can share them."""
        shared = self.listings, self.new_owners, self.new_rule_units, self.books.ledgers
        return copy.deepcopy(self, {id(entries): entries.copy() for entries in shared})

    def mix(self, other: "State", units: Ints, share: float) -> None:
        """Move all that sets the welfare's prices a share of the way to a replica's, whose units are these of ours.

        Added up, their corrections would overshoot: every replica makes up for a unit's shortfall by itself, so the
        sum would do so many times.
        """
        self.rates.mix(other.rates, units, share)
        self.anchors[:, units] += share * (other.anchors - self.anchors[:, units])
        self.budget.mix(other.budget, share)


def shapes_of_sums(fit: Fit, units: int, new_rule_units: list[RuleUnit]) -> list[tuple[int, int]]:
    """Return the shape of each table of the books."""
    rules, groups = fit.rules, len(fit.users)
    sizes = np.bincount([unit.quota for unit in new_rule_units], minlength=len(rules.quotas))
    of_rules = [(2, len(quota.most) + int(new)) for quota, new in zip(rules.quotas, sizes, strict=True)]
    counts = FIRST_MISS + len(rules.each_list) + len(rules.pins)
    return [(groups, counts), (groups, units), *of_rules[len(rules.each_list) :]]


def starting_state(fit: Fit) -> State:
    """Begin as if the users of the fit had just been served its answer.

    A change in a unit's price moves its exposure by several times as much, in proportion. So fitted prices are better
    evidence than the counts of as many requests, and each user counts as several. Not so for impact, of which many
    units are due less than one showing, and would wait that much longer for it.

    The default half-life is the time in which an average unit fills 200 positions. With much less, a unit's rate
    would be mostly chance, and so would its price. It counts real requests, so the scale of the users' weights moves
    neither it nor how much the fit counts.
    """
    prior = fit.users * (1.0 if fit.welfare.counts_impact else _REQUESTS_PER_FITTED_USER)
    state = State(
        half_life=max(_LEAST_HALF_LIFE, _POSITIONS_PER_UNIT * fit.units / len(fit.curve)),
        weights=fit.weights.copy(),
        anchors=fit.unit_prices.copy(),
        rates=DecayedRates(fit.rates * prior[:, None], fit.rates.copy(), prior, np.ones_like(prior)),
        budget=UtilityBudget.starting_from(fit),
        books=Books.empty(shapes_of_sums(fit, fit.units, [])),
    )
    # A unit that had no candidates is as good as new. So is one that got nothing where the price divides by that.
    fitted = (fit.weights > 0) & (fit.rates[0] > 0) if fit.welfare.logarithmic else fit.weights > 0
    state.start_as_typical(np.flatnonzero(~fitted), np.flatnonzero(fitted), fit)
    return state
