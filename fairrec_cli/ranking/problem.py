"""What is asked of the lists. The solver, the record and the ranker all hold this one object.

A new field is a constraint whenever it is not at its default: it is stored, it labels the result, and every method but
the general one refuses it. Check its range in `require_valid`, and express it in `least_relevance`, `least_utility` or
`keeps_all_utility`. A rule that ties a list's items to each other is more likely a `Quota` of `measure/rules.py`.
"""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from ..measure.impressions import exposure_curve, measured_curve
from ..runtime.arrays import Floats
from ..runtime.errors import UsageError, look_up, require, setting
from .welfare import WELFARES, Welfare

Utility = TypeVar("Utility", float, Floats)

GENERAL_METHOD = "block-ascent"
"""The one method that honours every aim and constraint."""

_SHAPE = ("positions", "exposure", "min_relevance")
_AIM = ("welfare", "provider", "merit", "weight")
_NO_CONSTRAINTS = (*_SHAPE, *_AIM, "whole_lists")
_FLOORS = ("keep_utility", "keep_each")
_USUAL_KEEP_EACH = 0.9
_ALL_UTILITY = 1 - 1e-8
ROUNDING = 1e-13
"""The share of a floor by which a sum may miss it, so that lists which lie exactly on it count as keeping it."""


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Maximise a welfare of the units' totals, over the lists that keep every constraint.

    Each field has the name of its keyword. The defaults are the problem of Uehara and colleagues.
    """

    # The shape of a list.
    positions: int = 10
    exposure: str = "inverse"
    """The `curve_name` of the curve by which attention falls with the position: a name, or measured numbers."""
    min_relevance: float | None = None
    """Pairs with less are never shown. Once it is given, negative scores are dropped and not refused."""

    # The aim.
    welfare: str = "nash"
    provider: str | None = None
    """The column of the item attributes whose values are the units. Without one, each item is a unit."""
    merit: float = 0.0
    """The power of a unit's total relevance that weighs it in a logarithmic welfare."""
    weight: str | None = None
    """The column of the user attributes that says how often each user's list will be seen."""

    whole_lists: bool = False
    """Whether the answer is one list for each user. If not, it is a policy, whose floors hold on average over draws."""

    # Every other field is a constraint. Only `block-ascent` keeps those, and the other methods refuse them.
    keep_utility: float | None = None
    """The share of the most useful lists' total utility to keep."""
    keep_each: float | None = None
    """The share of their own best utility that every user keeps."""
    rules: tuple[str, ...] = ()
    """A shop's rules, each in words."""

    def require_valid(self) -> None:
        """Refuse settings that are out of range, or that contradict each other."""
        require(self.positions >= 1, f"{setting('positions')} must be at least 1.")
        self._require_falling_curve()
        require(0 <= self.least_relevance < math.inf, f"{setting('min_relevance')} must be a finite number, 0 or more.")
        welfare = look_up(WELFARES, self.welfare, "welfare")
        require(0 <= self.merit < math.inf, f"{setting('merit')} must be a finite number, 0 or more.")
        with_merit = " or ".join(setting("welfare", name) for name, other in WELFARES.items() if other.logarithmic)
        require(welfare.logarithmic or not self.merit, f"{setting('merit')} applies only to {with_merit}.")
        for floor in _FLOORS:
            require(0 <= (getattr(self, floor) or 0) <= 1, f"{setting(floor)} must be from 0 to 1.")

    def _require_falling_curve(self) -> None:
        """A measured curve must reach the last position, and never rise, as the solvers put the best item first."""
        if (measured := measured_curve(self.exposure)) is None:
            return
        rises = measured[1:] > measured[:-1]
        if rises.any():
            raise UsageError(
                f"{setting('exposure')} rises at position {rises.argmax() + 2}, but lists are made with the best item "
                "first. Give numbers that fall or stay level: replace those of a stretch that rises by their mean."
            )
        exposure_curve(self.exposure, self.positions)

    @property
    def welfare_function(self) -> Welfare:
        return WELFARES[self.welfare]

    @property
    def curve(self) -> Floats:
        """`e`: the attention that each position gets."""
        return exposure_curve(self.exposure, self.positions)

    @property
    def least_relevance(self) -> float:
        """What a pair needs, to be shown at all."""
        return self.min_relevance or 0.0

    def least_utility(self, best: Utility) -> Utility:
        """Return the utility that a list must have, given that of the same user's most useful list."""
        return (self.keep_each or 0.0) * best

    @property
    def _aims_at_utility(self) -> bool:
        """A stored record may name a welfare that is gone."""
        return self.welfare in WELFARES and self.welfare_function.is_utility

    def with_usual_floor_for_each(self) -> "Problem":
        """Let any one user give up twice the share that all may, but never hold one to more than 0.9."""
        share = 1.0 if self._aims_at_utility else 2 * (self.keep_utility or 0.0) - 1
        return replace(self, keep_each=round(min(max(share, 0.0), _USUAL_KEEP_EACH), 12))

    @property
    def changed(self) -> dict[str, Any]:
        """The settings that are not at their defaults."""
        return {one.name: value for one in fields(self) if (value := getattr(self, one.name)) != one.default}

    @property
    def aims(self) -> list[str]:
        """The names of the settings that make the aim another than Nash welfare of single items, all weighed alike."""
        return [name for name in self.changed if name in _AIM]

    @property
    def constraints(self) -> list[str]:
        """The names of the constraints that are in force. A floor of 0 is none."""
        lifted = [floor for floor in _FLOORS if not getattr(self, floor)]
        return [name for name in self.changed if name not in (*_NO_CONSTRAINTS, *lifted)]

    @property
    def keeps_all_utility(self) -> bool:
        """Whether the constraints leave nothing to choose but the order of ties. No finite price holds them then."""
        return any((getattr(self, floor) or 0.0) > _ALL_UTILITY for floor in _FLOORS)

    @property
    def has_a_policy(self) -> bool:
        """Whether a policy can answer it too. Rules, and the utility as the aim, are for whole lists alone."""
        return not (self.rules or self._aims_at_utility)

    @property
    def is_the_papers(self) -> bool:
        """Whether this is Nash welfare of single items, with no weights and under no constraint."""
        return not (self.aims or self.constraints)

    @property
    def is_nearly_the_papers(self) -> bool:
        """Whether nothing but a floor on the total utility, if even that, sets it apart from the paper's."""
        return replace(self, keep_utility=None).is_the_papers

    def unconstrained(self) -> "Problem":
        """Return the same shape and aim, by which the references and other methods are judged."""
        return Problem(**{name: getattr(self, name) for name in _NO_CONSTRAINTS})
