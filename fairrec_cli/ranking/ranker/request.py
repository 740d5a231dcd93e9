"""From a request's scores to the relevance of what may be shown, and warnings of scores unlike the fit's."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...runtime import notices
from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import bare_kernel, bound, helper
from ...runtime.errors import FairrecError, setting
from .catalogue import Catalogue
from .fit import Fit
from .index import UNKNOWN, FoundItems

NOTHING = -2
EXCLUDED, _TOO_LOW = -2.0, -1.0
"""In place of relevance: for a score of -inf, which bars even a pin, and for one below `min_relevance`."""
_LARGEST_SCALE = 1e6
_OUTLIER = 100.0
_DRIFT = 3.0
_SMOOTHING = 0.02
_OFTEN = 0.2
"""After a fit on n users, only about one in n of their like has a score above all of theirs."""


class RequestArrays(NamedTuple):
    """Room for one request. The first few have an entry for each candidate, and the last two for each position."""

    found: FoundItems
    unit: Ints
    """Negative for a candidate that the catalogue lacks, or that may not be shown."""
    relevance: Floats
    """Negative for one that may not be shown."""
    prices: Floats
    """Those of the units, for each group of users."""
    rule_prices: Floats
    gain: Floats
    order: Ints
    listed: Ints
    """The list's items, with UNKNOWN for one that the catalogue lacks, and NOTHING for an empty position."""
    listed_relevance: Floats


class Request:
    """One request on its way to a list. A ranker uses the same one again, as new arrays take too long to make."""

    def __init__(self, fit: Fit, room: int) -> None:
        self.room, self.arrays = (
            room,
            RequestArrays(
                found=FoundItems.with_room(room),
                unit=np.zeros(room, np.int32),
                relevance=np.zeros(room),
                prices=np.zeros((len(fit.users), room)),
                rule_prices=np.zeros(room),
                gain=np.zeros(room),
                order=np.zeros(room, np.int32),
                listed=np.zeros(len(fit.curve), np.int32),
                listed_relevance=np.zeros(len(fit.curve)),
            ),
        )
        self.ids: Sequence[Any] = ()
        self.candidates = self.length = 0
        """How many entries of the arrays are in use."""
        self.unknown = self.negative = 0
        """How many candidates the catalogue lacks, and how many are left out for a negative score."""
        self.highest = 0.0
        """The most relevance that any has."""
        self.best = self.utility = self.wanted = 0.0
        """The utility of the most useful list, of its own, and of its own but for the floor on the whole stream."""

    def copy(self, fit: Fit) -> "Request":
        """Return all that it takes to count the list later."""
        kept, count = Request(fit, self.candidates), self.candidates
        vars(kept).update(vars(self), room=count, arrays=(arrays := kept.arrays), ids=())
        arrays.found.item[:], arrays.unit[:] = self.arrays.found.item[:count], self.arrays.unit[:count]
        arrays.relevance[:], arrays.listed[:] = self.arrays.relevance[:count], self.arrays.listed
        arrays.listed_relevance[:] = self.arrays.listed_relevance
        return kept


def as_numbers(scores: Any, count: int) -> Floats:
    """Return the scores as plain numbers, with -inf for those that are masked."""
    try:
        if type(scores) is not np.ndarray and isinstance(scores, np.ma.MaskedArray):
            scores = np.ma.filled(scores.astype(np.float64), -math.inf)
        values = np.asarray(scores, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise FairrecError(f"The scores must be a list or an array of numbers: {error}.") from error
    if values.shape != (count,):
        raise FairrecError(f"There are {count:,} items, and scores of shape {values.shape}. Give one for each item.")
    return values


class Screen:
    """Finds a request's candidates, checks and calibrates their scores, and marks those that may not be shown."""

    def __init__(self, fit: Fit, catalogue: Catalogue) -> None:
        limits, self._index = (float(fit.problem.least_relevance), _LARGEST_SCALE * fit.mean_best), catalogue.index
        self._screen = bound(
            _screen, catalogue.live_unit, *fit.calibration_points, *limits, like=(Request(fit, 2).arrays, 0)
        )

    def read(self, request: Request, ids: Sequence[Any], scores: Floats) -> None:
        arrays, count = request.arrays, len(ids)
        request.ids, request.candidates, arrays.gain[:count] = ids, count, scores
        request.unknown = self._index.look_up(ids, arrays.found)
        fault, request.negative, request.highest = self._screen(arrays, count)
        if fault >= 0:
            problem = "is over a million times those of the fit" if math.isfinite(scores[fault]) else "is not finite"
            raise FairrecError(
                f"The score of item {ids[fault]!r}, {scores[fault]:g}, {problem}. Correct it or drop it."
            )


@helper
def interpolate(values: Floats, knots: Floats, heights: Floats, lows: Ints, results: Floats) -> None:
    """`np.interp`. All the searches take each step together, so that none waits for its last."""
    size = len(knots)
    for place in range(len(values)):
        lows[place] = 0
    while size > 1:
        half, size = size >> 1, size - (size >> 1)
        for place in range(len(values)):
            lows[place] += half * (knots[np.uint32(lows[place] + half)] <= values[place])
    for place, value in enumerate(values):
        at, after = np.uint32(lows[place]), np.uint32(min(lows[place] + 1, len(knots) - 1))
        share = (value - knots[at]) / (knots[after] - knots[at]) if knots[at] < value < knots[after] else 0.0
        results[place] = heights[at] + share * (heights[after] - heights[at])


@bare_kernel
def _screen(
    live_unit: Ints, knots: Floats, rates: Floats, least: float, largest: float, request: RequestArrays, count: int
) -> tuple[int, int, float]:
    """The scores come in `gain`. Return the place of a faulty one or -1, how many are negative, and the highest."""
    item, unit, scores, negative, highest = request.found.item, request.unit, request.gain[:count], 0, 0.0
    for place in range(count):
        unit[place] = UNKNOWN if item[place] == UNKNOWN else live_unit[np.uint32(item[place])]
    if len(knots):
        interpolate(scores, knots, rates, request.order, request.relevance)
    for place, score in enumerate(scores):
        relevance = request.relevance[place] if len(knots) and abs(score) < np.inf else score
        if not relevance <= largest:
            return place, 0, 0.0
        highest = max(highest, relevance)
        if score == -np.inf or (unit[place] < 0 and item[place] != UNKNOWN):
            relevance, unit[place] = EXCLUDED, UNKNOWN
        elif relevance < least:
            relevance, unit[place], negative = _TOO_LOW, UNKNOWN, negative + (least == 0)
        request.relevance[place], request.rule_prices[place] = relevance, 0.0
    return -1, negative, highest


class Monitor:
    """Watches a stream for requests unlike those of the fit, and gives each warning once.

    It is no part of the state, so a ranker that is loaded again warns again.
    """

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._codes_given: set[str] = set()
        self._share_beyond_calibration = 0.0

    def check(self, request: Request, mean_best: float) -> None:
        """Look at a request, given the mean utility of the recent best lists."""
        fit, best = self._fit, request.best
        if request.unknown and self._is_first("unknown-candidates"):
            example = request.ids[int(request.arrays.found.item[: request.candidates].argmin())]
            notices.warn(
                "unknown-candidates",
                f"Some candidates, such as {example!r:.60}, are not in the catalogue. They "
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
