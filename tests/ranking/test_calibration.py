import numpy as np
import pytest
from scipy.special import expit

from fairrec_cli import FairrecError
from fairrec_cli.data.pairs import Pairs
from fairrec_cli.ranking import fit_calibration
from fairrec_cli.ranking.calibration import Calibration
from fairrec_cli.ranking.filtering import Filtered, SteppedCalibration
from fairrec_cli.ranking.relevance import Matrix
from fairrec_cli.runtime.arrays import offsets_of


def calibrated(scores, hit, pool):
    hits = Pairs(offsets_of(hit.sum(axis=1)), np.nonzero(hit)[1].astype(np.int32))
    calibration = fit_calibration.calibrate(Filtered(Matrix.whole(scores), -np.inf), hits, 0, pool)
    return SteppedCalibration(calibration)(scores.ravel()).reshape(scores.shape)


@pytest.mark.parametrize("seed", range(5))
def test_the_look_up_is_searchsorted(seed):
    random = np.random.default_rng(seed)
    points = np.unique(random.standard_cauchy(1 + 40 * seed))
    scores = np.concatenate([points, np.nextafter(points, -np.inf), random.standard_cauchy(300), [-np.inf, 1e100]])
    found = SteppedCalibration(Calibration(points, np.arange(len(points), dtype=float)))(scores)
    np.testing.assert_array_equal(found, (points.searchsorted(scores, "right") - 1).clip(min=0))


@pytest.mark.parametrize("summarised", [False, True])
def test_known_chances_are_recovered_from_the_order_of_the_scores_alone(pool, monkeypatch, summarised):
    if summarised:
        for name, size in ("_MOST_POINTS", 2000), ("_SUMMARY_SIZE", 20_000), ("_PAIRS_PER_RUN", 50_000):
            monkeypatch.setattr(fit_calibration, name, size)
    random = np.random.default_rng(0)
    scores = random.normal(size=(1500, 200))
    chance = expit(1.5 * scores - 3.5)
    hit = random.random(scores.shape) < chance
    rates = calibrated(scores, hit, pool)
    top = scores > 1.5
    assert np.mean(np.abs(rates[top] / chance[top] - 1)) < 0.05
    assert (np.diff(rates.ravel()[scores.ravel().argsort()]) >= 0).all()
    np.testing.assert_array_equal(calibrated(np.exp(3 * scores) - 5, hit, pool), rates)


def test_scores_that_predict_nothing_are_refused(pool):
    scores = np.random.default_rng(0).random((200, 50))
    with pytest.raises(FairrecError, match="no more of the"):
        calibrated(scores, scores < 0.2, pool)
