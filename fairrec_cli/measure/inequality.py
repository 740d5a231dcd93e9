"""How unequally exposure is spread: over units, which are items or providers, and between groups of users."""

import numpy as np

from ..runtime.arrays import Floats

MEANINGFUL = 0.1
"""The part of an equal share from which exposure counts as meaningful."""
POOREST = 0.2
_LORENZ_POINTS = 51
_ROUNDING = 1e-9
_DECIMALS = 12
"""Sums that differ only by their order must not look like a difference between groups."""


def given_to_richest(amounts: Floats, extra: float) -> Floats:
    """Return the amounts with some more for the unit that has most. No other use of it would be less equal."""
    if not extra:
        return amounts
    result = amounts.copy()
    result[amounts.argmax()] += extra
    return result


def gini(amounts: Floats, zeros: int = 0) -> float | None:
    """Return `Σ (2j - n - 1)·sorted(x)[j] / (n·Σx)`, with some more `zeros`, or None if there is nothing to share."""
    count, total = len(amounts) + zeros, float(amounts.sum())
    weighted = float((np.arange(2 * zeros + 1 - count, count, 2) * np.sort(amounts)).sum())
    return max(weighted / (count * total), 0.0) if total else None


def entropy(amounts: Floats) -> float | None:
    """Return `-Σ s·log2(s)` for the units' shares s, or None if there is nothing to share."""
    shares = amounts[amounts > 0] / (amounts.sum() or 1)
    return float((shares * np.log2(1 / shares)).sum()) if len(shares) else None


def coverage(amounts: Floats) -> float:
    """Return the share of the units that get anything."""
    return int(np.count_nonzero(amounts)) / len(amounts)


def meaningful_share(amounts: Floats, on_offer: float) -> float:
    """Return the share of the units that get a tenth or more of an equal part of what is `on_offer`.

    That is the exposure of full lists, and not of what was shown, so that showing less cannot lower the bar.
    """
    return coverage(amounts * (amounts >= MEANINGFUL * on_offer / len(amounts) * (1 - _ROUNDING)))


def worst_off_share(amounts: Floats) -> float | None:
    """Return the poorest fifth's share, or None if there is nothing to share."""
    return float(_held_by_poorest(amounts, np.array([POOREST]))[0]) if amounts.any() else None


def lorenz(amounts: Floats) -> list[float]:
    """Return the share that is held by the poorest 0%, 2%, … 100%, or no points if there is nothing to share."""
    shares = _held_by_poorest(amounts, np.linspace(0, 1, _LORENZ_POINTS)).tolist() if amounts.any() else []
    return [round(share, 5) for share in shares]


def _held_by_poorest(amounts: Floats, parts: Floats) -> Floats:
    """Where a part is no whole number of units, the last of them counts in part."""
    held = np.concatenate(([0], np.sort(amounts).cumsum()))
    return np.asarray(np.interp(parts * len(amounts), np.arange(len(held)), held) / held[-1])


def pair_distances(exposure: Floats, sums: Floats) -> Floats:
    """Given groups × units of exposure, return `Σ |s[g] - s[h]|` for each pair, where s are shares of a group's sum.

    Pairs are in the order of `significance.pairs_of`.
    """
    from scipy.spatial.distance import pdist

    return np.asarray(pdist(np.divide(exposure, sums[:, None], order="C"), "cityblock"))


def total_variations(distances: Floats, outside: Floats) -> Floats:
    """Return the part of one group's exposure that would have to move for both of a pair to see the same.

    `distances` are `pair_distances` over all the units. Each group's share `outside` them counts as something that no
    other group sees.
    """
    first, second = np.triu_indices(outside.shape[-1], 1)
    return np.asarray((distances + outside[..., first] + outside[..., second]) / 2).round(_DECIMALS)


def largest_total_variation(exposure: Floats, outside: Floats) -> float | None:
    """Return the largest total variation between the groups that have any exposure, or None without two of them."""
    sums = exposure.sum(axis=1) + outside
    if len(served := np.flatnonzero(sums)) < 2:
        return None
    distances = pair_distances(exposure[served], sums[served])
    return float(total_variations(distances, outside[served] / sums[served]).max())
