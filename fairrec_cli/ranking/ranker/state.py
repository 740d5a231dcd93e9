"""All that changes as a ranker runs. With the fit, it decides every later list."""

from dataclasses import dataclass, field

import numpy as np

from ...runtime.arrays import Floats, Ints
from .counts import FIRST_UNIT, Counts
from .fit import Fit
from .memory import Memory
from .steering import LEAST_WORTH, Steering

_SLOTS_PER_UNIT = 200
_LEAST_HALF_LIFE = 1000.0
_FIT_WORTH = 3.0
_SAMPLE = 2048
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class PriceRule:
    """How a welfare without a gradient prices a unit until the next review."""

    anchoring: float = 1.0
    stiffness: float = 1.0
    """A unit's standing is `anchoring · anchor - stiffness · rate`."""
    standings: Floats = field(default_factory=lambda: np.zeros(1))
    prices: Floats = field(default_factory=lambda: np.zeros(1))
    """For a welfare of the sorted totals: the price at each of those standings."""


@dataclass
class State:
    """Arrays with a value per unit may have room for more units than there are."""

    units: int
    half_life: float
    """After so many requests, an earlier one counts half as much in the prices."""
    weights: Floats
    anchors: Floats
    """The prices to which a welfare without a gradient adds its corrections, as groups × units. At first, the fit's."""
    memories: list[Memory]
    """One for each group of users."""
    steering: Steering
    counts: Counts
    added: dict[str, str] = field(default_factory=dict)
    """Each item that came after the fit, in order, with its provider or else its own id again."""
    rule: PriceRule = field(default_factory=PriceRule)
    until_review: int = 0
    """How many more requests there are until the rule and some of the anchors are brought up to date."""
    next_anchor: int = 0
    """The unit at which the next review goes on with the anchors."""

    def sample(self) -> Ints:
        """Return all the units or, if there are many, a fixed number that are spread evenly and in no rhythm."""
        if self.units <= _SAMPLE:
            return np.arange(self.units)
        return (np.arange(_SAMPLE) * _GOLDEN_RATIO % 1 * self.units).astype(np.intp)

    def start_as_typical(self, units: Ints, among: Ints, fit: Fit) -> None:
        """Price units that have no history like the median one `among` others, and alike for every group.

        They have had nothing yet, so it is their least rate that holds the price until they are first offered.
        """
        rates = sum(
            (share * memory.rates(among) for share, memory in zip(fit.group_shares, self.memories, strict=True)),
            start=np.zeros(len(among)),
        )
        middle = np.argsort(rates, kind="stable")[len(among) // 2]
        self.weights[units] = self.weights[among[middle]]
        self.anchors[:, units] = 0.0 if fit.welfare.by_group else self.anchors[0, among[middle]]
        for memory in self.memories:
            memory.totals[units], memory.least[units] = 0.0, rates[middle]

    def add_units(self, count: int, fit: Fit) -> None:
        among, first = self.sample(), self.units
        self.units += count
        if self.units > len(self.weights):
            self.set_room(self.units + self.units // 4)
        self.start_as_typical(np.arange(first, self.units), among, fit)

    def set_room(self, units: int) -> None:
        self.weights, self.anchors = resized(self.weights, units), resized(self.anchors.T, units).T.copy()
        self.counts.sums = resized(self.counts.sums, FIRST_UNIT + units)
        for memory in self.memories:
            memory.totals, memory.least = resized(memory.totals, units), resized(memory.least, units)


def resized(array: Floats, rows: int) -> Floats:
    """Return a copy with so many rows, of which any new ones are zeros."""
    result = np.zeros((rows, *array.shape[1:]))
    result[: len(array)] = array[:rows]
    return result


def starting_state(fit: Fit) -> State:
    """Begin as if the users of the fit had just been served its policy.

    A change in a unit's price moves its exposure by several times as much, in proportion. So fitted prices are better
    evidence than the counts of as many requests, and each user counts `_FIT_WORTH` times. Not so for impact, of which
    many units are due less than one showing, and would wait that much longer for it.

    The default half-life is the time in which an average unit fills 200 positions. With much less, a unit's rate
    would be mostly chance, and so would its price.
    """
    groups, units = fit.rates.shape
    prior = fit.users if fit.welfare.counts_impact else _FIT_WORTH * fit.users
    state = State(
        units=units,
        half_life=max(_LEAST_HALF_LIFE, _SLOTS_PER_UNIT * units / len(fit.curve)),
        weights=fit.weights.copy(),
        anchors=fit.unit_prices.copy(),
        memories=[
            Memory(rates * requests, rates.copy(), requests)
            for rates, requests in zip(fit.rates, prior.tolist(), strict=True)
        ],
        steering=Steering(max(fit.utility_price * fit.mean_best, LEAST_WORTH), fit.mean_best),
        counts=Counts(np.zeros((FIRST_UNIT + units, groups))),
    )
    # A unit that had no candidates is as good as new. So is one that got nothing where the price divides by that.
    fitted = (fit.weights > 0) & (fit.rates[0] > 0) if fit.welfare.logarithmic else fit.weights > 0
    state.start_as_typical(np.flatnonzero(~fitted), np.flatnonzero(fitted), fit)
    return state
