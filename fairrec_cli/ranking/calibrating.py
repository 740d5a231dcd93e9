"""Fit a calibration to a market's scores, from interactions that the recommender has not seen."""

import numpy as np

from ..data.pairs import Pairs
from ..runtime import notices
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import FairrecError, setting
from ..runtime.pool import Pool, map_in_order
from .calibration import Calibration, ScoreRanks, fit_calibration, top_heavy_places
from .filtering import Filtered
from .relevance import Candidates, places_of

_MOST_POINTS = 1 << 16
"""So many distinct scores are all told apart. Of more, those within about 0.03% in rank may tie.

More points would not fit the processor's cache, in which every scan of a dense market looks them up.
"""
_MOST_POINTS_OF_CANDIDATES = 1 << 20
"""Candidates are looked up only once."""
_MOST_PAIRS = 200_000_000
"""Of a larger market, a seeded sample of the users is read."""
_SUMMARY_SIZE = 1 << 21
_PAIRS_PER_RUN = 1 << 20
_NARROWEST_BIN = 100
_FEW_HITS = 200


def calibrate(scores: Filtered, hits: Pairs, seed: int, pool: Pool) -> Calibration:
    """Return the map from score to hit rate, among the users who have some of the `hits`.

    Which points the map has, and where its bins lie, depend only on the order of the scores.
    """
    title, everyone = setting("calibrate_on"), _runs(scores, np.arange(scores.shape[0]), seed)
    parts = map_in_order(pool, _summarise, _SUMMARY_SIZE // len(everyone), [scores.take(users) for users in everyone])
    points, counts = (np.concatenate(column) for column in zip(*parts, strict=True))
    if not len(points):
        raise FairrecError("No pair may be shown, so there are no scores to calibrate. Check the input.")
    most_points = _MOST_POINTS_OF_CANDIDATES if isinstance(scores.scores, Candidates) else _MOST_POINTS
    summary = ScoreRanks.merged(points, counts, most_points)
    bin_starts = summary.bin_starts(max(_NARROWEST_BIN, sum(map(len, everyone)) / 4))
    known = _runs(scores, np.flatnonzero(np.diff(hits.offsets)), seed)
    jobs = [(scores.take(users), hits.take(users)) for users in known]
    pairs_in_bin, hits_in_bin = np.sum(map_in_order(pool, _count_bins, bin_starts, jobs), axis=0)
    _require_evidence(hits_in_bin, title)
    calibration = fit_calibration(summary, bin_starts, pairs_in_bin, hits_in_bin)
    notices.note(
        "calibrated",
        f"Calibrated on {hits_in_bin.sum():,} hits among {pairs_in_bin.sum():,} pairs. The chance of a hit goes from "
        f"{calibration.rates[0]:.2g} at the lowest score to {calibration.rates[-1]:.2g} at the highest.",
        hits_in_bin.sum(),
    )
    if calibration.rates[-1] < 1.1 * calibration.rates[0]:
        notices.warn(
            "flat-calibration",
            f"Higher scores get no more hits in {title} than lower ones. Calibrated, all items are about equally "
            "useful, so a floor on utility restrains nothing. Check that a higher score means a better item.",
        )
    return calibration


def _runs(scores: Filtered, users: Ints, seed: int) -> list[Ints]:
    """Cut the users, or a sample of them if they have too many pairs, into runs small enough to read at once."""
    pairs_each = max(scores.pairs / scores.shape[0], 1)
    if len(users) * pairs_each > _MOST_PAIRS:
        users = np.sort(np.random.default_rng(seed).choice(users, max(1, int(_MOST_PAIRS / pairs_each)), replace=False))
    return np.array_split(users, max(1, min(len(users), int(len(users) * pairs_each) // _PAIRS_PER_RUN)))


def _summarise(most: int, scores: Filtered) -> tuple[Floats, Ints]:
    """Return at most `most` of the scores, each with how many it stands for: itself, and those up to the next."""
    values = scores.read_scores().values
    values = np.sort(values[values > -np.inf])
    kept = top_heavy_places(len(values), most)
    return values[kept], np.diff(kept, append=len(values))


def _count_bins(bin_starts: Floats, run: tuple[Filtered, Pairs]) -> Ints:
    """Return the pairs in each bin, and under them the hits."""
    scores, hits = run
    block = scores.read_scores()

    def in_bins(values: Floats) -> Ints:
        values = np.sort(values[values > -np.inf])
        return np.diff(values.searchsorted(bin_starts[1:]), prepend=0, append=len(values))

    return np.array([in_bins(block.values), in_bins(block.values[places_of(hits, block)])])


def _require_evidence(hits_in_bin: Ints, title: str) -> None:
    if not (hits := int(hits_in_bin.sum())):
        raise FairrecError(
            f"No row of {title} is a pair that has a score and may be shown, so there is nothing to calibrate on. "
            "Give interactions that came after the recommender was trained, and that are not excluded."
        )
    if hits < _FEW_HITS:
        text = f"Only {hits:,} rows of {title} are among the scored pairs, so the calibration is rough."
        notices.warn("rough-calibration", text, hits)
