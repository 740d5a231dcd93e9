"""The exposures that one user can give, and the nearest of them to any point.

A policy mixes rankings, so a user's exposures E range over the convex hull of the permutations of the exposure curve e,
padded with zeros. Given a level z for each item, the E that minimises `Σ (z + E)²` is the projection of `-z` on that
hull. It lifts the lowest levels first, and as evenly as it can. The same E maximises `Σ f(z + E)` for every concave f,
the logarithm included (Fujishige, 1980).
"""

from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import helper


@helper
def project(levels: Floats, curve: Floats, exposure: Floats, pool_total: Floats, pool_size: Ints) -> None:
    """Write into `exposure` the projection of `-levels`, which must be sorted so that `levels` rises.

    The j-th lowest item is first given the j-th position. Wherever that lifts it above the next, the two pool their
    positions and end at one level: this is isotonic regression of `levels + curve`, by pooling adjacent violators.
    The last two arguments are space for each pool's sum of levels and its number of items.
    """
    pools = pooled = 0
    while pooled < len(exposure):
        total, size = levels[pooled], 1
        if pooled < len(curve):
            total += curve[pooled]
        elif total * pool_size[pools - 1] >= pool_total[pools - 1]:
            break  # this item and all the later ones are higher than the last pool, and get nothing
        while pools > 0 and pool_total[pools - 1] * size > total * pool_size[pools - 1]:
            pools -= 1
            total, size = total + pool_total[pools], size + pool_size[pools]
        pool_total[pools], pool_size[pools] = total, size
        pools += 1
        pooled += 1
    for j in range(len(exposure)):
        exposure[j] = 0.0
    start = 0
    for pool in range(pools):
        if pool_size[pool] == 1:  # exactly, however large its level is
            exposure[start] = curve[start]
        else:
            level = pool_total[pool] / pool_size[pool]
            for j in range(start, start + pool_size[pool]):
                exposure[j] = max(level - levels[j], 0.0)
        start += pool_size[pool]
