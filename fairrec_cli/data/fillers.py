"""Fillers: numbers such as -999, which a program writes where it has no score or rating."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Floats, Mask
from ..runtime.errors import FairrecError, UsageError, setting
from ..tables.table import Table

NO_FILLER = "none"
LOWEST_SCORE = -3.4e38
"""A score below this marks a pair that has none. `implicit` and FAISS fill up short lists with the lowest float32."""
_OUTERMOST = 3
"""So many distinct values at either end may be fillers."""
_GAP = 4
"""A filler lies this many times as far from the other values as those are wide."""
_GAP_IN_A_TAIL = 100
"""A value that may be the end of a long tail of real scores must lie this far."""
_FEW_VALUES = 60
"""Fewer values leave wide gaps by chance, so the gap must then be wider in proportion."""
_PRECISION = 1e-6
_STRIDE = 101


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
            found |= numbers < LOWEST_SCORE if value <= LOWEST_SCORE else np.isclose(numbers, value, _PRECISION, 0)
        return found

    def require_no_other(self, table: Table, column: int, values: Floats, samples: Sequence[Floats]) -> None:
        """Refuse a number that may stand for a missing one. `samples` are some of the column's `values`, sorted."""
        if not self.are_all and (filler := likely_filler(samples)) is not None:
            raise table.fault(int((values == filler).argmax()), column, _doubt(filler))

    def require_none_among(self, table: str, samples: Sequence[Floats]) -> None:
        """As `require_no_other`, for a table that is read in chunks, given the outermost values of each."""
        if not self.are_all and (filler := likely_filler(samples)) is not None:
            raise FairrecError(f"{table}: the score {_doubt(filler)}")


def _doubt(filler: float) -> str:
    return (
        f"{filler:.8g} lies far outside the other values. If it stands for a missing one, add "
        f"{setting('filler', float(f'{filler:.8g}'))}. If it is real, add {setting('filler', NO_FILLER)}."
    )


def outermost_above_zero(values: Floats) -> Floats:
    """Keep all of the positive values that `likely_filler` looks at: those at the ends, and whether they repeat."""
    if len(few := np.unique(values[::_STRIDE].clip(min=0))) > 2 * _FEW_VALUES:  # which spares sorting the middle
        values = values[(values <= few[_FEW_VALUES]) | (values >= few[-_OUTERMOST - 1])]
    sample = np.sort(values[values > 0]).astype(float)
    ends, low, high = [np.arange(_FEW_VALUES)], 0, len(sample)
    for _ in range(_OUTERMOST + 1):
        if low < high:
            ends.append(np.array([low, low + 1, high - 2, high - 1]))
            low, high = int(sample.searchsorted(sample[low], "right")), int(sample.searchsorted(sample[high - 1]))
    places = np.unique(np.concatenate(ends))
    return sample[places[(places >= 0) & (places < len(sample))]]


def likely_filler(samples: Sequence[Floats]) -> float | None:
    """Return a value of some sorted samples that lies alone, far outside all the others, or as -1 below 0."""
    distinct = [sample[np.r_[True, sample[1:] > sample[:-1]]] for sample in samples if len(sample)]
    ends = np.unique([value for one in distinct for value in (*one[: _OUTERMOST + 1], *one[-_OUTERMOST - 1 :])])
    if len(ends) < 3:
        return None

    def repeats(value: float) -> bool:
        return bool(sum(one.searchsorted(value, "right") - one.searchsorted(value) for one in samples) > 1)

    widening = max(1, _FEW_VALUES / sum(map(len, samples)))
    if ends[0] == -1 and ends[1] >= 0 and ends.tolist() != [-1, 0, 1] and (widening == 1 or repeats(-1)):
        return -1.0
    trimmed = min(_OUTERMOST, (len(ends) - 2) // 3)
    for inwards in ends.tolist(), ends[::-1].tolist():
        far_end = inwards[-1 - trimmed]  # which leaves out any fillers on the other side
        for place in range(max(trimmed, 1)):
            value, nearest = inwards[place : place + 2]
            is_rounder = value == round(value, 2) and nearest != round(nearest, 2)
            is_made_up = is_rounder or re.fullmatch("-?99+", f"{value:.10g}")
            gap = _GAP if is_made_up or repeats(value) or repeats(nearest) else _GAP_IN_A_TAIL
            if abs(value - nearest) > widening * gap * abs(nearest - far_end):
                return float(value)
    return None
