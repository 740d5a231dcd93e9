"""How unequally exposure is spread over units, which are items or providers."""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Floats

MEANINGFUL = 0.1
"""The part of an equal share from which exposure counts as meaningful."""
POOREST = 0.2
_LORENZ_POINTS = 51
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Inequality:
    """The figures of one kind of unit. `ListMetrics` says what each means."""

    coverage: float
    meaningful_share: float
    gini: float | None
    worst_off_share: float | None
    lorenz: list[float]


def inequality(exposure: Floats, on_offer: float) -> Inequality:
    """Describe the exposure of every unit of the catalogue, zeros included.

    `on_offer` is the exposure of a full list for every user. A meaningful amount is measured against that, and not
    against what was shown, so that showing less cannot lower the bar.

    The Gini is `Σ (2j - n - 1)·sorted(x)[j] / (n·Σx)`. Where a fifth of the units is no whole number, the last of
    them counts in part.
    """
    count, rising = len(exposure), np.sort(exposure)
    coverage = int(np.count_nonzero(rising)) / count
    meaningful = int(np.count_nonzero(rising >= MEANINGFUL * on_offer / count * (1 - _ROUNDING))) / count
    held = np.concatenate(([0], rising.cumsum()))
    if not (total := held[-1]):
        return Inequality(coverage, meaningful, None, None, [])
    gini = (np.arange(1 - count, count, 2) * rising).sum() / (count * total)
    shares = np.append(np.linspace(0, 1, _LORENZ_POINTS), POOREST)
    *lorenz, worst_off = (np.interp(shares * count, np.arange(count + 1), held) / total).tolist()
    return Inequality(coverage, meaningful, max(float(gini), 0.0), worst_off, [round(share, 5) for share in lorenz])
