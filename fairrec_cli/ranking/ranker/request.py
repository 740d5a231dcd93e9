"""From a request's scores to the relevance of what may be shown."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import bare_kernel, bound
from ...runtime.errors import FairrecError
from .catalogue import Catalogue
from .fit import Fit
from .index import UNKNOWN, FoundItems
from .interpolation import interpolate

NOTHING = -2
EXCLUDED, _TOO_LOW = -2.0, -1.0
"""In place of relevance: for a score of -inf, which bars even a pin, and for one below `min_relevance`."""
_LARGEST_SCALE = 1e6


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

    @staticmethod
    def with_room(candidates: int, groups: int, positions: int) -> "RequestArrays":
        return RequestArrays(
            found=FoundItems.with_room(candidates),
            unit=np.zeros(candidates, np.int32),
            relevance=np.zeros(candidates),
            prices=np.zeros((groups, candidates)),
            rule_prices=np.zeros(candidates),
            gain=np.zeros(candidates),
            order=np.zeros(candidates, np.int32),
            listed=np.zeros(positions, np.int32),
            listed_relevance=np.zeros(positions),
        )


ANY_ARRAYS = RequestArrays.with_room(0, 1, 1)
"""An example of their types."""


@dataclass(eq=False, slots=True)
class Request:
    """One request on its way to a list. A ranker uses the same one again, as new arrays take too long to make."""

    arrays: RequestArrays
    ids: Sequence[Any] = ()
    group: int = 0
    """The place of the user's group among the fit's, or 0 if it has none."""
    candidates: int = 0
    length: int = 0
    """That of the list."""
    unknown: int = 0
    """How many candidates the catalogue lacks."""
    negative: int = 0
    """How many are left out for a negative score."""
    highest: float = 0.0
    """The most relevance that any has."""
    best: float = 0.0
    """The utility of the most useful list."""
    utility: float = 0.0
    unrepaired_utility: float = 0.0
    """What it would have been, but for the floor on the whole stream."""

    @staticmethod
    def with_room(candidates: int, fit: Fit) -> "Request":
        return Request(RequestArrays.with_room(candidates, len(fit.users), len(fit.curve)))

    def copy(self) -> "Request":
        """Return a copy that has only the arrays which it takes to count the list."""
        own, count = self.arrays, self.candidates
        arrays = ANY_ARRAYS._replace(
            found=ANY_ARRAYS.found._replace(item=own.found.item[:count].copy()),
            unit=own.unit[:count].copy(),
            relevance=own.relevance[:count].copy(),
            listed=own.listed.copy(),
            listed_relevance=own.listed_relevance.copy(),
        )
        return replace(self, arrays=arrays, ids=())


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
        self._screen = bound(_screen, catalogue.live_unit, *fit.calibration_points, *limits, like=(ANY_ARRAYS, 0))

    def read(self, request: Request, ids: Sequence[Any], scores: Floats, distinct: bool = True) -> None:
        arrays, count = request.arrays, len(ids)
        request.ids, request.candidates, arrays.gain[:count] = ids, count, scores
        request.unknown = self._index.look_up(ids, arrays.found, distinct)
        fault, request.negative, request.highest = self._screen(arrays, count)
        if fault >= 0:
            problem = "is over a million times those of the fit" if math.isfinite(scores[fault]) else "is not finite"
            raise FairrecError(
                f"The score of item {ids[fault]!r}, {scores[fault]:g}, {problem}. Correct it or drop it."
            )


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
