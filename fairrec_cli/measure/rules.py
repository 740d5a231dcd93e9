"""A shop's rules, set among its catalogue and its users. The solver and the check of lists share these alone."""

from dataclasses import dataclass

from ..runtime.arrays import Categorical, Floats, Ints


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


@dataclass(frozen=True, kw_only=True)
class Pin:
    """Items that are fixed at positions, with a row for each user and position. Each is a place in the population."""

    text: str
    user: Ints
    position: Ints
    """From 0."""
    item: Ints


@dataclass(frozen=True)
class Rules:
    """No two pins take the same position of a user's list, or put the same item in it."""

    each_list: list[Quota]
    overall: list[Quota]
    pins: list[Pin]
