"""From a request's scores to the relevance of the candidates that may be shown."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.errors import FairrecError
from .fit import Fit

_LARGEST_SCALE = 1e6


class Candidates(NamedTuple):
    """Those of a request's candidates that may be shown."""

    places: Ints | None
    """Where they are in the request, or None if they are all of it."""
    relevance: Floats
    curve: Floats
    """The exposure of as many positions as they can fill."""
    best: float
    """The utility of the most useful list of them."""
    negative: int
    """How many others were left out for a negative score."""
    beyond_calibration: bool
    """Whether a score is above all those that were calibrated."""


def showable(fit: Fit, scores: Any, items: Sequence[Any]) -> Candidates:
    """Check the scores, calibrate them, and leave out those that are -inf or below `min_relevance`."""
    values = _as_numbers(scores, len(items))
    relevance = values
    if (calibration := fit.rising_calibration) is not None:
        relevance = np.where(np.isfinite(values), calibration(values), values)
    rising = np.sort(relevance)  # NaN comes last
    places, negative = None, 0
    if len(rising) and not rising[-1] <= _LARGEST_SCALE * fit.mean_best:
        place = int(relevance.argsort()[-1])
        problem = "is over a million times those of the fit" if math.isfinite(values[place]) else "is not finite"
        raise FairrecError(f"The score of item {items[place]!r}, {values[place]:g}, {problem}. Correct it or drop it.")
    if len(rising) and rising[0] < fit.min_relevance:
        places = (relevance >= fit.min_relevance).nonzero()[0]
        if not fit.min_relevance:
            negative = len(rising) - len(places) - int(rising.searchsorted(-math.inf, "right"))
        relevance = relevance[places]
    curve = fit.curve[: len(relevance)]
    best = float(rising[: -len(curve) - 1 : -1].dot(curve))
    beyond = fit.calibration is not None and len(rising) > 0 and bool(rising[-1] > fit.calibration.rates[-1])
    return Candidates(places, relevance, curve, best, negative, beyond)


def _as_numbers(scores: Any, count: int) -> Floats:
    try:
        if isinstance(scores, np.ndarray) and hasattr(scores, "mask"):
            scores = np.ma.filled(scores.astype(np.float64), -math.inf)
        values = np.asarray(scores, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise FairrecError(f"The scores must be a list or an array of numbers: {error}.") from error
    if values.shape != (count,):
        raise FairrecError(f"There are {count:,} items, and scores of shape {values.shape}. Give one for each item.")
    return values
