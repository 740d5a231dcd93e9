"""Intervals from resampled figures. It is apart from `bootstrap` so that reading records loads no compiler."""

from ..runtime.arrays import Floats

Z_95 = 1.96
"""The standard deviations on either side of its mean that hold 95% of a normal distribution."""


def normal_interval(estimate: float, draws: Floats) -> tuple[float, float]:
    """Return the estimate less and plus 1.96 standard deviations of its resampled values."""
    margin = Z_95 * float(draws.std(ddof=1))
    return estimate - margin, estimate + margin
