"""Fit a calibration to a market's scores, from interactions that the recommender has not seen."""

from dataclasses import dataclass

import numpy as np

from ..data.pairs import Pairs
from ..runtime import notices
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import FairrecError, setting
from ..runtime.pool import Pool, map_in_order
from .calibration import Calibration, top_heavy_places
from .filtering import Filtered
from .relevance import Candidates, places_of, runs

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
_BINS = 40
_PRIOR_HITS = 0.01
"""Added to each bin, so that no score is given a rate of exactly zero."""
_LEAST_RISE = 1.1
"""How many times as likely a hit must be at the highest score as at the lowest, for the scores to say anything."""
_TILT = 1e-3
"""How much the rate rises from the lowest score to the highest at least, which keeps the order where it is flat."""


def calibrate(scores: Filtered, hits: Pairs, seed: int, pool: Pool) -> Calibration:
    """Return the map from score to hit rate, among the users who have some of the `hits`.

    Which points the map has, and where its bins lie, depend only on the order of the scores.
    """
    most_points = _MOST_POINTS_OF_CANDIDATES if isinstance(scores.scores, Candidates) else _MOST_POINTS
    summary, bin_starts = summarise_scores(scores, seed, pool, most_points)
    return calibration_of(summary, bin_starts, count_in_bins(scores, hits, bin_starts, seed, pool))


def summarise_scores(
    scores: Filtered, seed: int, pool: Pool, most_points: int = _MOST_POINTS
) -> tuple["ScoreRanks", Floats]:
    """Return the scores that the map is to have points at, and the lowest score of each bin."""
    everyone = _sampled_runs(scores, np.arange(scores.shape[0]), seed, _MOST_PAIRS)
    parts = map_in_order(pool, _summarise, _SUMMARY_SIZE // len(everyone), [scores.take(users) for users in everyone])
    points, counts = (np.concatenate(column) for column in zip(*parts, strict=True))
    if not len(points):
        raise FairrecError("No pair may be shown, so there are no scores to calibrate. Check the input.")
    summary = ScoreRanks.merged(points, counts, most_points)
    return summary, summary.bin_starts(max(_NARROWEST_BIN, sum(map(len, everyone)) / 4))


def count_in_bins(scores: Filtered, hits: Pairs, bin_starts: Floats, seed: int, pool: Pool, parts: int = 1) -> Ints:
    """Return the pairs in each bin, and under them the hits. The users are one of so many `parts` of the market's."""
    known = _sampled_runs(scores, np.flatnonzero(np.diff(hits.offsets)), seed, _MOST_PAIRS // parts)
    jobs = [(scores.take(users), hits.take(users)) for users in known if len(users)]
    return sum(map_in_order(pool, _count_bins, bin_starts, jobs), np.zeros((2, len(bin_starts)), np.int64))


def calibration_of(summary: "ScoreRanks", bin_starts: Floats, counts: Ints) -> Calibration:
    """Fit the map to what was counted in the bins, unless that says too little."""
    title, (pairs_in_bin, hits_in_bin) = setting("calibrate_on"), counts
    _require_evidence(hits_in_bin, title)
    calibration = fit_calibration(summary, bin_starts, pairs_in_bin, hits_in_bin)
    if calibration.rates[-1] < _LEAST_RISE * calibration.rates[0]:
        raise FairrecError(
            f"Higher scores get no more of the {hits_in_bin.sum():,} hits in {title} than lower ones. Calibrated, all "
            "items would be about equally useful, so no floor on utility would hold anything back. Check that a higher "
            f"score means a better item, and that the ids are the same. Then give more rows, or leave out {title}."
        )
    notices.note(
        "calibrated",
        f"Calibrated on {hits_in_bin.sum():,} hits among {pairs_in_bin.sum():,} pairs. The chance of a hit goes from "
        f"{calibration.rates[0]:.2g} at the lowest score to {calibration.rates[-1]:.2g} at the highest.",
        hits_in_bin.sum(),
    )
    return calibration


def _sampled_runs(scores: Filtered, users: Ints, seed: int, most_pairs: int) -> list[Ints]:
    """Cut the users, or a sample of them if they have too many pairs, into runs small enough to read at once."""
    pairs_each = max(scores.pairs / scores.shape[0], 1)
    if len(users) * pairs_each > most_pairs:
        users = np.sort(np.random.default_rng(seed).choice(users, max(1, int(most_pairs / pairs_each)), replace=False))
    return [users[run] for run in runs(len(users), int(len(users) * pairs_each) // _PAIRS_PER_RUN)]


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
            "Give interactions that came after the recommender was trained. If it left those out of its candidates, "
            f"have it score them too, and hide them with {setting('exclude')}, beside the rows that it was trained on."
        )
    if hits < _FEW_HITS:
        text = f"Only {hits:,} rows of {title} are among the scored pairs, so the calibration is rough."
        notices.warn("rough-calibration", text, hits)


@dataclass(frozen=True)
class ScoreRanks:
    """A summary of many scores: some of them in rising order, each with how many scores are at least as high."""

    scores: Floats
    ranks: Floats

    @staticmethod
    def merged(scores: Floats, counts: Ints, most: int) -> "ScoreRanks":
        """Summarise scores in any order, each of which stands for `counts` of them, in at most `most` points."""
        distinct, place = np.unique(scores, return_inverse=True)
        ranks = np.bincount(place, counts)[::-1].cumsum()[::-1]
        if len(distinct) <= most:
            return ScoreRanks(distinct, ranks)
        kept = np.union1d(_places_of_ranks(ranks, np.geomspace(1, ranks[0], most - 1)), [0])
        return ScoreRanks(distinct[kept], ranks[kept])

    def bin_starts(self, narrowest: float) -> Floats:
        """Return the lowest score of each bin. Bins narrow toward the top, where lists are drawn from."""
        wanted = np.geomspace(min(narrowest, self.ranks[0] / 2), self.ranks[0], _BINS)
        return self.scores.take(np.union1d(_places_of_ranks(self.ranks, wanted), [0]))


def _places_of_ranks(ranks: Floats, wanted: Floats) -> Ints:
    """Return the highest place whose rank is at least each wanted one. Ranks fall as places rise."""
    return np.asarray(np.searchsorted(-ranks, -wanted, "right").clip(min=1) - 1)


def fit_calibration(summary: ScoreRanks, bin_starts: Floats, pairs: Ints, hits: Ints) -> Calibration:
    """Fit the hit rate by isotonic regression over the bins, and interpolate it by the logarithm of rank.

    Args:
        summary: The scores that the map is to have points at.
        bin_starts: The lowest score of each bin, from `summary.bin_starts`.
        pairs: How many of the pairs whose outcome is known fall in each bin.
        hits: How many of those were hits.
    """
    from scipy.optimize import isotonic_regression

    start_ranks = summary.ranks[summary.scores.searchsorted(bin_starts)]
    seen = pairs > 0
    height_of_bin = -np.log((start_ranks + np.append(start_ranks[1:], 0) + 1) / 2)[seen]
    pairs, hits = pairs[seen], hits[seen]
    fitted = isotonic_regression((hits + _PRIOR_HITS) / pairs, weights=pairs)
    # Bins that the regression pooled become one point at their middle, so that the map has no flat steps.
    pools = fitted.blocks[:-1]
    middles = np.add.reduceat(height_of_bin * pairs, pools) / np.add.reduceat(pairs, pools)
    height = -np.log((summary.ranks + np.append(summary.ranks[1:], 0) + 1) / 2)
    rates = np.exp(np.interp(height, middles, np.log(fitted.x[pools])))
    return Calibration(summary.scores, rates * (1 + _TILT * np.linspace(-1, 0, len(rates))))
