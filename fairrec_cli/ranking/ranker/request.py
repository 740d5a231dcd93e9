"""From a request's scores to the relevance of what may be shown, and warnings of scores unlike the fit's."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...runtime import notices
from ...runtime.arrays import Floats, Ints
from ...runtime.errors import FairrecError, setting
from .fit import Fit

_LARGEST_SCALE = 1e6
_OUTLIER = 100.0
_DRIFT = 3.0
_SMOOTHING = 0.02
_OFTEN = 0.2
"""After a fit on n users, only about one in n of their like has a score above all of theirs."""


class Request(NamedTuple):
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


def filter_request(fit: Fit, scores: Any, items: Sequence[Any]) -> Request:
    """Check the scores, calibrate them, and leave out those that are -inf or below `min_relevance`."""
    values = _as_numbers(scores, len(items))
    relevance = values
    if (calibration := fit.rising_calibration) is not None:
        relevance = np.where(np.isfinite(values), calibration(values), values)
    rising = relevance.copy()
    rising.sort()  # NaN comes last
    places, negative, least = None, 0, fit.problem.least_relevance
    if len(rising) and not rising[-1] <= _LARGEST_SCALE * fit.mean_best:
        place = int(relevance.argsort()[-1])
        problem = "is over a million times those of the fit" if math.isfinite(values[place]) else "is not finite"
        raise FairrecError(f"The score of item {items[place]!r}, {values[place]:g}, {problem}. Correct it or drop it.")
    if len(rising) and rising[0] < least:
        places = (relevance >= least).nonzero()[0]
        if not least:
            negative = len(rising) - len(places) - int(rising.searchsorted(-math.inf, "right"))
        relevance = relevance[places]
    curve = fit.curve[: len(relevance)]
    best = float(rising[: -len(curve) - 1 : -1].dot(curve))
    beyond = fit.calibration is not None and len(rising) > 0 and bool(rising[-1] > fit.calibration.rates[-1])
    return Request(places, relevance, curve, best, negative, beyond)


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


class Monitor:
    """Watches a stream for requests unlike those of the fit, and gives each warning once.

    It is no part of the state, so a ranker that is loaded again warns again.
    """

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._codes_given: set[str] = set()
        self._share_beyond_calibration = 0.0

    def check_candidates(self, request: Request, unknown_item: object) -> None:
        """`unknown_item` is one of the request's that the catalogue lacks, or None."""
        if unknown_item is not None and self._is_first("unknown-candidates"):
            notices.warn(
                "unknown-candidates",
                f"Some candidates, such as {unknown_item!r:.60}, are not in the catalogue, so they keep the places "
                "that their scores give.",
            )
        if request.negative and self._is_first("negative-candidates"):
            notices.warn(
                "negative-candidates",
                f"Negative scores are never shown. To use them, fit with {setting('calibrate_on')}.",
            )

    def check_scale(self, request: Request, mean_best: float) -> None:
        """Compare a request's scores with the fit's, and likewise the mean utility of the recent best lists."""
        fit = self._fit
        if request.best > _OUTLIER * fit.mean_best and self._is_first("outlying-request"):
            notices.warn(
                "outlying-request",
                f"One request's scores are {request.best / fit.mean_best:,.0f} times those of the fit, so it weighs as "
                "much as that many others in `utility_kept`. Check the scores.",
            )
        self._share_beyond_calibration += _SMOOTHING * (request.beyond_calibration - self._share_beyond_calibration)
        if self._share_beyond_calibration > _OFTEN and self._is_first("scores-beyond-calibration"):
            notices.warn(
                "scores-beyond-calibration",
                "Many requests have scores above all those that were calibrated. Such scores count as equally useful, "
                "so the lists may be much worse than the floors and `utility_kept` say. Fit again on the new scores.",
            )
        if not 1 / _DRIFT <= mean_best / fit.mean_best <= _DRIFT and self._is_first("scores-changed-scale"):
            effect = (
                "the floors hold, but the prices may be far off"
                if fit.calibration is None
                else "the calibration no longer suits them, so the floors and `utility_kept` do not mean hits"
            )
            notices.warn(
                "scores-changed-scale",
                f"The best lists are now over {_DRIFT:g} times as useful as in the fit, or as much less. "
                f"If the scores have changed scale, fit again: {effect}.",
            )

    def _is_first(self, code: str) -> bool:
        is_first = code not in self._codes_given
        self._codes_given.add(code)
        return is_first
