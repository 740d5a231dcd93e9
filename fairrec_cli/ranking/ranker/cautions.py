"""Watch a stream for requests unlike those of the fit, and warn once of each kind."""

import math

from ...runtime import progress
from ...runtime.errors import setting
from .fit import Fit
from .scores import Candidates

_DRIFT = 3.0
_OUTLIER = 100.0
_SMOOTHING = 0.02
_OFTEN = 0.2
"""After a fit on n users, only about one in n of their like has a score above all of theirs."""


class Cautions:
    """What one process has noticed. It is no part of the state, so a ranker that is loaded again warns again."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._warned: set[str] = set()
        self._share_beyond_calibration = 0.0

    def check_request(self, candidates: Candidates) -> None:
        if candidates.negative:
            self._warn("negative", f"Negative scores are never shown. To use them, fit with {setting('calibrate_on')}.")
        if candidates.best > _OUTLIER * self._fit.mean_best:
            self._warn(
                "outlier",
                f"One request's scores are {candidates.best / self._fit.mean_best:,.0f} times those of the fit, so it "
                "weighs as much as that many others in `utility_kept`. Check the scores.",
            )
        self._share_beyond_calibration += _SMOOTHING * (candidates.beyond_calibration - self._share_beyond_calibration)
        if self._share_beyond_calibration > _OFTEN:
            self._warn(
                "beyond",
                "Many requests have scores above all those that were calibrated. Such scores count as equally useful, "
                "so the lists may be much worse than the floors and `utility_kept` say. Fit again on the new scores.",
            )

    def check_scale(self, mean_best: float) -> None:
        """Compare the utility of the recent best lists with the fit's."""
        if abs(math.log(mean_best / self._fit.mean_best)) > math.log(_DRIFT):
            effect = (
                "the floors hold, but the prices may be far off"
                if self._fit.calibration is None
                else "the calibration no longer suits them, so the floors and `utility_kept` do not mean hits"
            )
            self._warn(
                "drift",
                f"The best lists are now over {_DRIFT:g} times as useful as in the fit, or as much less. "
                f"If the scores have changed scale, fit again: {effect}.",
            )

    def note_unknown(self, example: object) -> None:
        self._warn(
            "unknown",
            f"Some candidates, such as {example!r:.60}, are not in the catalogue, so they keep the places that their "
            "scores give.",
        )

    def _warn(self, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            progress.warn(message)
