"""NDCG and recall on held-out rows, with intervals over users."""

import math
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Floats, Ints
from .exposure import exposure_curve
from .metrics import Accuracy, Interval

CONFIDENCE = 0.95


@dataclass(frozen=True)
class UserScores:
    """Each figure for each of some users who have held-out rows."""

    ndcg: Floats
    recall: Floats
    dcg: Floats

    def take(self, users: Ints) -> "UserScores":
        """Return the scores of these users."""
        return UserScores(self.ndcg[users], self.recall[users], self.dcg[users])


def discounts(positions: int) -> Floats:
    """Return the weight that DCG gives a hit at each position."""
    return exposure_curve("log", positions)


def user_scores(dcg: Floats, hits: Floats, held_out_rows: Ints, positions: int) -> UserScores:
    """Score each user against the best list, which starts with as many of their held-out items as fit."""
    best = discounts(positions).cumsum()[np.minimum(held_out_rows, positions) - 1]
    return UserScores(np.minimum(dcg / best, 1), np.minimum(hits / held_out_rows, 1), dcg)


def quality(scores: UserScores, reference: UserScores | None) -> Accuracy:
    """Return the means over users, and their changes from the same users' scores in a reference."""
    if not len(scores.ndcg):
        return Accuracy(held_out_users=0)
    ndcg_change, ndcg_change_interval = relative_change(scores.ndcg, reference.ndcg if reference else None)
    recall_change, recall_change_interval = relative_change(scores.recall, reference.recall if reference else None)
    dcg_change, dcg_change_interval = relative_change(scores.dcg, reference.dcg if reference else None)
    return Accuracy(
        held_out_users=len(scores.ndcg),
        ndcg=float(scores.ndcg.mean()),
        ndcg_interval=mean_interval(scores.ndcg),
        ndcg_change=ndcg_change,
        ndcg_change_interval=ndcg_change_interval,
        recall=float(scores.recall.mean()),
        recall_interval=mean_interval(scores.recall),
        recall_change=recall_change,
        recall_change_interval=recall_change_interval,
        dcg=float(scores.dcg.mean()),
        dcg_change=dcg_change,
        dcg_change_interval=dcg_change_interval,
    )


def mean_interval(scores: Floats) -> Interval | None:
    """Return an interval for the mean of scores from 0 to 1, or None for a single score.

    Most users score 0, so the usual symmetric interval falls short in small groups, and has no width if all do.
    This is Wilson's interval for a proportion, at the number of coin flips whose mean would vary as much as this one.
    """
    if (users := len(scores)) < 2:
        return None
    mean = float(scores.mean())
    flips = users * mean * (1 - mean) / float(scores.var(ddof=1)) if np.ptp(scores) > 1e-12 else users
    pull = _student(users - 1) ** 2 / flips
    centre = (mean + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    return min(max(centre - reach, 0.0), mean), max(min(centre + reach, 1.0), mean)


def relative_change(new: Floats, old: Floats | None) -> tuple[float | None, Interval | None]:
    """Return `mean(new) / mean(old) - 1` for the same users' scores, and its interval.

    The interval is Fieller's: every change c at which a paired t test would accept that `new - old - c·old` has a mean
    of 0. That is a quadratic in c. It has no bounds, and so is None, if `old`'s mean cannot be told from 0.
    """
    if old is None or not (base := float(old.mean())):
        return None, None
    gain = new - old
    change = float(gain.mean()) / base
    if (users := len(old)) < 2:
        return change, None
    # About the estimate, with d = c - change: (d·base)² ≤ t²·var(residual - d·old) / users.
    residual, spread = gain - change * old, old - base
    scale = _student(_freedom(residual)) ** 2 / (users * (users - 1))
    square = base**2 - scale * float((spread * spread).sum())
    linear, constant = scale * float((residual * spread).sum()), scale * float((residual * residual).sum())
    if square <= 0:
        return change, None
    centre, reach = change - linear / square, math.sqrt(linear**2 + square * constant) / square
    return change, (max(centre - reach, -1.0), centre + reach)


def _freedom(residual: Floats) -> float:
    """Return the degrees of freedom of a variance, by Satterthwaite's rule.

    Where two sets of lists differ for only a few users, the variance rests on those few, however many there are.
    """
    squares = residual**2
    unevenness = float(((squares - squares.mean()) ** 2).sum())
    return min(len(residual) - 1, 2 * float(squares.sum()) ** 2 / unevenness) if unevenness else len(residual) - 1


def _student(freedom: float) -> float:
    """Return how many standard errors an interval reaches, by Student's t."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
