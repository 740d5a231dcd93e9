"""Warnings of requests that are unlike those of the fit."""

from ...runtime import notices
from ...runtime.errors import setting
from .fit import Fit
from .request import Request

_OUTLIER = 100.0
_DRIFT = 3.0
_SMOOTHING = 0.02
_OFTEN = 0.2
"""After a fit on n users, only about one in n of their like has a score above all of theirs."""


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
                "have no price, and a cap or a ban can keep them out of the lists altogether. Add them.",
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
