"""How much of an overall gap comes from the groups' different mix of slices."""

import numpy as np

from ..runtime.arrays import Categorical, Ints, tally
from .findings import Comparison
from .units import Rows
from .verdicts import surest_difference

_ALL_BUT_ABSENT = 0.05
"""A slice is one group's own if it holds under this much of the other group, for each part that it holds of the one."""


def gap_from_mix(whole: Comparison, rows: Rows, crossed: Categorical, slices: Categorical) -> float | None:
    """Return the gap that the named pair would have at its cut-off, if the two scored alike within each slice.

    Return None if half the gap or more comes from slices that are one group's own. The slice then stands in for the
    group, and to say that it explains the gap would be circular.
    """
    source, pair = surest_difference(whole)
    group = next((feature.group for feature in rows.features if feature.name == source.sensitive), crossed)
    lower, higher = (
        group.codes == group.names.index(name) for _, name in sorted(zip(pair.shares_above, pair.groups, strict=True))
    )
    sizes = np.array([tally(slices.codes[own], len(slices.names)) for own in (lower, higher)])
    high = tally(slices.codes[(lower | higher) & (rows.scores > pair.cutoff)], len(slices.names))
    mix = sizes / sizes.sum(axis=1, keepdims=True)
    shared = mix.min(axis=0) > _ALL_BUT_ABSENT * mix.max(axis=0)
    gap = _gap(sizes, high)
    gap_where_shared = _gap(sizes[:, shared], high[shared]) if shared.any() else 0.0
    return None if gap - gap_where_shared >= pair.ks / 2 else gap


def _gap(sizes: Ints, high: Ints) -> float:
    """Give two groups their joint share of `high` scores in each slice, and return how far the second then leads."""
    share = high / np.maximum(sizes.sum(axis=0), 1)
    return max(float(share @ (sizes[1] / sizes[1].sum() - sizes[0] / sizes[0].sum())), 0.0)
