"""Whether one rating method's MAE or KS differs from another's by more than chance.

Each function takes both methods' records for the same data, folds and seeds, in the same order.
"""

from collections.abc import Sequence

import numpy as np

from ..measure.paired import Difference, Resampled, paired_test
from .record import RunRecord


def mae_difference(records: Sequence[RunRecord], others: Sequence[RunRecord]) -> Difference:
    """Test the first method's MAE less the other's."""
    ours, theirs = ([Resampled.by_bootstrap(one.mae, one.mae_draws) for one in side] for side in (records, others))
    return paired_test(ours, theirs)


def ks_difference(records: Sequence[RunRecord], others: Sequence[RunRecord]) -> Difference:
    """Test the first method's KS less the other's. Every record must have its `ks_draws`.

    KS drops the sign of the gap between the groups. Where a resample can flip that sign, as near the floor, the
    draws are lopsided, and Student's t alone finds a difference in up to a fifth of the cases that have none. So the
    p-value is at least twice the share of the resamples that do not keep the two methods' order.
    """
    ours, theirs = ([Resampled.by_bootstrap(one.ks, one.ks_draws) for one in side] for side in (records, others))
    mean, p_value = paired_test(ours, theirs)
    drawn = np.subtract([one.ks_draws for one in records], [one.ks_draws for one in others])
    return Difference(mean, min(max(p_value, 2 * float(np.mean(drawn * mean <= 0))), 1.0))
