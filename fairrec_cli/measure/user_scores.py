"""Each user's score by the usual metrics: of accuracy, as trec_eval defines them at a cut-off, and of popularity."""

from collections.abc import Callable
from functools import wraps

import numpy as np

from ..runtime.arrays import Floats, Ints
from ..runtime.errors import setting
from .hits import Judged
from .inputs import MetricInputs, UndefinedError
from .intervals import UserRatio
from .population import Popularity


def _of_each_user(score: Callable[[Judged], Floats]) -> Callable[[MetricInputs], UserRatio]:
    """Make a function of the hits into one of a metric's inputs, which covers the users that these ask for."""
    return wraps(score)(lambda inputs: inputs.scores(score))


def _dcg(judged: Judged) -> Floats:
    return judged.sum(judged.hits.grade * judged.discount[judged.hits.position])


def _hit_numbers(judged: Judged) -> Ints:
    if judged.hits.number is None:
        raise UndefinedError("a policy does not say which items share a list")
    return judged.hits.number


def _at_most_1(scores: Floats) -> Floats:
    """Rounding, here or of a file's probabilities, may take a perfect score past 1."""
    return np.asarray(np.minimum(scores, 1))


@_of_each_user
def user_dcg(judged: Judged) -> Floats:
    """Grades, discounted by position. Unlike NDCG, its mean gives more weight to users with more held-out rows."""
    return _dcg(judged)


@_of_each_user
def user_ndcg(judged: Judged) -> Floats:
    """DCG over that of the best list."""
    return _at_most_1(_dcg(judged) / judged.best_dcg)


@_of_each_user
def user_recall(judged: Judged) -> Floats:
    """The share of all the user's held-out items that are shown."""
    return _at_most_1(judged.sum(1.0) / judged.held_out_rows)


@_of_each_user
def user_precision(judged: Judged) -> Floats:
    """The share of the positions that hold a hit. An empty one is a miss."""
    return _at_most_1(judged.sum(1.0) / judged.positions)


@_of_each_user
def user_hit_rate(judged: Judged) -> Floats:
    """1 if the list has any hit."""
    return _at_most_1(judged.sum((_hit_numbers(judged) == 1).astype(float)))


@_of_each_user
def user_average_precision(judged: Judged) -> Floats:
    """The precision down to each hit, added up, over the number of all the user's held-out items."""
    return _at_most_1(judged.sum(_hit_numbers(judged) / (judged.hits.position + 1)) / judged.held_out_rows)


@_of_each_user
def user_reciprocal_rank(judged: Judged) -> Floats:
    """1 over the position of the first hit, or 0 without one."""
    return _at_most_1(judged.sum((_hit_numbers(judged) == 1) / (judged.hits.position + 1)))


def _mean_over_shown(inputs: MetricInputs, trait: Callable[[Popularity], Floats]) -> UserRatio:
    """Return the mean of some trait over the items in each user's lists, for the users who see any."""
    if (popularity := inputs.population.popularity) is None:
        raise UndefinedError(f"it is not known what is popular. Give the training rows with {setting('seen')}")
    sums, rows = np.zeros((2, len(inputs.is_member)))
    for part in inputs.rows():
        np.add.at(rows, part.user, part.sum_by_list(part.row_probability))
        np.add.at(
            sums, part.user, part.sum_by_list(part.row_probability * trait(popularity).take(part.item, mode="clip"))
        )
    user = np.flatnonzero(rows)
    return UserRatio(user, sums[user] / rows[user])


def user_popularity(inputs: MetricInputs) -> UserRatio:
    """How many users had seen the items, on average: the part of ARP (Abdollahpouri, Burke and Mobasher, 2019)."""
    return _mean_over_shown(inputs, lambda popularity: popularity.users)


def user_long_tail_share(inputs: MetricInputs) -> UserRatio:
    """The share of the items that are in the long tail: the part of the same paper's APLT."""
    return _mean_over_shown(inputs, lambda popularity: popularity.in_long_tail)
