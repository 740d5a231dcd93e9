"""A shop's rules, set among its catalogue and its users. The solver and the check of lists share these alone."""

from dataclasses import dataclass

import numpy as np

from ..data.pairs import pair_keys
from ..runtime.arrays import Categorical, Floats, Ints, Mask
from ..runtime.hashing import fingerprint
from .impressions import Impressions


@dataclass(frozen=True, kw_only=True)
class Quota:
    """A least and a most for each of some units: of positions in every list, or of exposure over all lists."""

    text: str
    """The rule in words."""
    unit: Categorical
    """For each item of the catalogue, or -1 where the rule does not cover it. Without `per`, there is one unit."""
    least: Floats
    """For each unit. It is 0 where there is no minimum."""
    most: Floats
    """It is infinite where there is no maximum."""
    least_is_share: bool = False
    """Whether `least` is a share of all exposure, from 0 to 1."""
    most_is_share: bool = False
    soft: bool = False
    per: str | None = None
    """The column whose values are the units, or `item`. Without one, the one unit is named by what it matches."""

    def limits(self, all_exposure: float) -> tuple[Floats, Floats]:
        """Return the least and the most of an overall rule as amounts of exposure."""
        return self.least * (all_exposure if self.least_is_share else 1), self.most * (
            all_exposure if self.most_is_share else 1
        )

    def name_of(self, unit: int) -> str:
        """Name a unit for a sentence, as in `seller 'acme'` or `size = small`."""
        return f"{self.per} {self.unit.names[unit]!r}" if self.per else self.unit.names[unit]


@dataclass(frozen=True, kw_only=True)
class Pin:
    """Items that are fixed at positions, with a row for each user and position. Each is a place in the population."""

    text: str
    user: Ints
    position: Ints
    """From 0."""
    item: Ints

    def covers(self, rows: Impressions) -> Mask:
        """Say which of some pinned rows are of this pin."""
        return np.isin(pair_keys(rows.row_user, rows.position), pair_keys(self.user, self.position))


@dataclass(frozen=True)
class Rules:
    """No two pins take the same position of a user's list, or put the same item in it."""

    each_list: list[Quota]
    overall: list[Quota]
    pins: list[Pin]

    @property
    def texts(self) -> tuple[str, ...]:
        """Each rule in words, in the order of their outcomes."""
        return (*(quota.text for quota in (*self.each_list, *self.overall)), *(pin.text for pin in self.pins))

    @property
    def fingerprint(self) -> str:
        """A digest of all that the rules say."""
        quotas = [
            fingerprint(
                repr((one.least_is_share, one.most_is_share, one.soft, one.unit.names)),
                one.unit.codes.astype(np.int32),
                np.array([one.least, one.most], float),
            )
            for one in (*self.each_list, *self.overall)
        ]
        pins = [np.array([pin.user, pin.position, pin.item], np.int32).ravel() for pin in self.pins]
        return fingerprint(repr((len(self.each_list), self.texts)), *quotas, *pins)

    @property
    def texts_of_each_list(self) -> list[str]:
        """In words, all that holds in every list, the pins too."""
        return [quota.text for quota in self.each_list] + [pin.text for pin in self.pins]
