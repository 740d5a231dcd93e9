"""Fillers: numbers such as -999, which a program writes where it has no score or rating."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Floats, Mask
from ..runtime.errors import UsageError, setting

NO_FILLER = "none"
_OUTERMOST = 3
"""So many distinct values at either end may be fillers."""
_GAP = 4
"""A filler that is round or repeated lies this many times as far from the other values as those are wide."""
_GAP_IF_UNIQUE = 100
"""Any other may be the end of a long tail of real scores, unless it lies this far."""
_FEW_VALUES = 60
"""Fewer values leave wide gaps by chance, so the gap must then be wider in proportion."""
_SINGLE_PRECISION = 1e-6


@dataclass(frozen=True)
class Fillers:
    """What the user says of a table's fillers."""

    values: tuple[float, ...] = ()
    are_all: bool = False
    """Whether any other number is real, however far out it lies."""

    @staticmethod
    def of(filler: float | str | Sequence[float | str] | None) -> "Fillers":
        """Read the setting `filler`: one or more numbers, or `none`."""
        given = [] if filler is None else np.ravel(filler).tolist()
        try:
            return Fillers(tuple(float(one) for one in given if one != NO_FILLER), NO_FILLER in given)
        except (TypeError, ValueError):
            raise UsageError(f"{setting('filler')} takes a number, or {NO_FILLER!r}.") from None

    def among(self, numbers: Floats) -> Mask:
        """Return which of some numbers are fillers, in single precision too."""
        found = np.zeros(len(numbers), bool)
        for value in self.values:
            found |= np.isclose(numbers, value, rtol=_SINGLE_PRECISION, atol=0)
        return found


def likely_filler(samples: Sequence[Floats]) -> float | None:
    """Return a value of some sorted samples that lies alone, far outside all the others."""
    distinct = [sample[np.r_[True, sample[1:] > sample[:-1]]] for sample in samples if len(sample)]
    ends = np.unique([value for one in distinct for value in (*one[: _OUTERMOST + 1], *one[-_OUTERMOST - 1 :])])
    if len(ends) < 3:
        return None
    widening = max(1, _FEW_VALUES / sum(map(len, samples)))
    trimmed = min(_OUTERMOST, (len(ends) - 2) // 3)
    for inwards in ends.tolist(), ends[::-1].tolist():
        far_end = inwards[-1 - trimmed]  # which leaves out any fillers on the other side
        for place in range(max(trimmed, 1)):
            value, nearest = inwards[place : place + 2]
            rows = sum(one.searchsorted(value, "right") - one.searchsorted(value) for one in samples)
            gap = _GAP if rows > 1 or value == round(value, 2) else _GAP_IF_UNIQUE
            if abs(value - nearest) > widening * gap * abs(nearest - far_end):
                return float(value)
    return None
