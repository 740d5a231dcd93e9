"""From a request's scores to the relevance of what may be shown, and warnings of scores unlike the fit's."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...runtime import notices
from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import bare_kernel, helper
from ...runtime.errors import FairrecError, setting
from .catalogue import Catalogue
from .fit import Fit
from .index import UNKNOWN

EXCLUDED, _TOO_LOW = -2.0, -1.0
"""In place of relevance: for a score of -inf, which bars even a pin, and for one below `min_relevance`."""
_LARGEST_SCALE = 1e6
_OUTLIER = 100.0
_DRIFT = 3.0
_SMOOTHING = 0.02
_OFTEN = 0.2
"""After a fit on n users, only about one in n of their like has a score above all of theirs."""


class Request(NamedTuple):
    """A request's candidates, in the order in which they were given."""

    ids: Sequence[Any]
    keys: Ints
    item: Ints
    unit: Ints
    """Negative for one that the catalogue lacks, or that may not be shown."""
    relevance: Floats
    """Negative for one that may not be shown."""
    unknown: int
    """How many the catalogue lacks."""
    negative: int
    """How many are left out for a negative score."""
    highest: float
    """The most relevance that any has."""


def as_numbers(scores: Any, count: int) -> Floats:
    """Return a copy of the scores as plain numbers, with -inf for those that are masked."""
    try:
        if type(scores) is not np.ndarray and isinstance(scores, np.ma.MaskedArray):
            scores = np.ma.filled(scores.astype(np.float64), -math.inf)
        values = np.array(scores, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise FairrecError(f"The scores must be a list or an array of numbers: {error}.") from error
    if values.shape != (count,):
        raise FairrecError(f"There are {count:,} items, and scores of shape {values.shape}. Give one for each item.")
    return values


def screened(fit: Fit, catalogue: Catalogue, ids: Sequence[Any], scores: Floats) -> Request:
    """Find the candidates, check and calibrate their scores in place, and mark those that may not be shown."""
    found = catalogue.index.find(ids)
    found.require_distinct(ids)
    unit, largest = np.empty_like(found.item), _LARGEST_SCALE * fit.mean_best
    fault, negative, highest = _screen(
        scores, found.item, catalogue.live_unit, *fit.calibration_points, fit.problem.least_relevance, largest, unit
    )
    if fault >= 0:
        problem = "is over a million times those of the fit" if math.isfinite(scores[fault]) else "is not finite"
        raise FairrecError(f"The score of item {ids[fault]!r}, {scores[fault]:g}, {problem}. Correct it or drop it.")
    return Request(ids, found.keys, found.item, unit, scores, found.unknown, negative, highest)


@helper
def interpolated(value: float, knots: Floats, heights: Floats) -> float:
    """`np.interp`, by a search that has no branch for the processor to guess."""
    low, size = 0, len(knots)
    while size > 1:
        half = size >> 1
        low, size = low + half * (knots[np.uint32(low + half)] <= value), size - half
    at, after = np.uint32(low), np.uint32(min(low + 1, len(knots) - 1))
    if not knots[at] < value < knots[after]:
        return float(heights[at])
    return float(heights[at] + (value - knots[at]) * (heights[after] - heights[at]) / (knots[after] - knots[at]))


@bare_kernel
def _screen(
    scores: Floats, item: Ints, live_unit: Ints, knots: Floats, rates: Floats, least: float, largest: float, unit: Ints
) -> tuple[int, int, float]:
    """Return the place of a score that cannot be right or else -1, how many are negative, and the highest."""
    negative, highest = 0, 0.0
    for place in range(len(item)):
        unit[place] = UNKNOWN if item[place] == UNKNOWN else live_unit[np.uint32(item[place])]
    for place, score in enumerate(scores):
        relevance = interpolated(score, knots, rates) if len(knots) and abs(score) < np.inf else score
        if not relevance <= largest:
            return place, 0, 0.0
        highest = max(highest, relevance)
        if score == -np.inf or (unit[place] < 0 and item[place] != UNKNOWN):
            relevance, unit[place] = EXCLUDED, UNKNOWN
        elif relevance < least:
            relevance, unit[place], negative = _TOO_LOW, UNKNOWN, negative + (least == 0)
        scores[place] = relevance
    return -1, negative, highest


class Monitor:
    """Watches a stream for requests unlike those of the fit, and gives each warning once.

    It is no part of the state, so a ranker that is loaded again warns again.
    """

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._codes_given: set[str] = set()
        self._share_beyond_calibration = 0.0

    def check(self, request: Request, best: float, mean_best: float) -> None:
        """Look at a request, given the utility of its best list and the mean of that over the recent ones."""
        fit = self._fit
        if request.unknown and self._is_first("unknown-candidates"):
            notices.warn(
                "unknown-candidates",
                f"Some candidates, such as {request.ids[request.item.argmin()]!r:.60}, are not in the catalogue. They "
                "keep the places that their scores give, as far as that is sure to pass no cap. Add them.",
            )
        if request.negative and self._is_first("negative-candidates"):
            notices.warn(
                "negative-candidates",
                f"Negative scores are never shown. To use them, fit with {setting('calibrate_on')}.",
            )
        if best > _OUTLIER * fit.mean_best and self._is_first("outlying-request"):
            notices.warn(
                "outlying-request",
                f"One request's scores are {best / fit.mean_best:,.0f} times those of the fit, so it weighs as "
                "much as that many others in `utility_kept`. Check the scores.",
            )
        if fit.calibration is not None:
            is_beyond = request.highest > fit.calibration.rates.item(-1)
            self._share_beyond_calibration += _SMOOTHING * (is_beyond - self._share_beyond_calibration)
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
