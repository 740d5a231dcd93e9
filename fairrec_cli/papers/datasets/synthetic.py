"""Seeded, invented ratings, with a planted gap between groups and a long tail of items."""

from collections.abc import Sequence

import numpy as np

from ...data.groups import Feature, popularity
from ...data.ratings import Ratings, make_task
from ...data.task import RatingTask
from ...runtime import progress
from ...runtime.arrays import Categorical, Floats, Ints
from ...runtime.errors import require, require_seed, setting
from ...runtime.limits import require_memory
from . import choose_features

_USERS, _ITEMS, _RATINGS_PER_USER = 2000, 500, 30
_HEAD_SHARE = 0.47
"""Of all ratings, the part on the top 1% of items, as in Flixster, where those items have room for it."""
_SECOND_GROUP_SHARE = 0.4
_GROUP_GAP = 0.4
_POPULARITY_GAP = 0.2
_TASTES = 3


def synthetic_task(
    users: int | None = None,
    items: int | None = None,
    ratings: int | None = None,
    seed: int = 0,
    sensitive: Sequence[str] = (),
    name: str | None = None,
) -> RatingTask:
    """Ratings from 1 to 5, in which every user and item appears. Group `b` rates lower, and less evenly."""
    names = choose_features("synthetic", ("group", "popularity"), sensitive or "group")
    users, items = _USERS if users is None else users, _ITEMS if items is None else items
    require_seed(seed)
    require(min(users, items) >= 2, f"{setting('users')} and {setting('items')} must be at least 2.")
    if ratings is None:
        ratings = max(users, items, min(users * _RATINGS_PER_USER, users * items // 2))
    require(
        max(users, items) <= ratings <= users * items,
        f"{setting('ratings')} must be from {max(users, items):,} to {users * items:,} for these users and items.",
    )
    require_memory(100 * (ratings + users + items), f"Making {ratings:,} ratings", f"Lower {setting('ratings')}.")
    drawn, group = _draw_ratings(np.random.default_rng(seed), users, items, ratings)
    features = [
        Feature(one, group, "user") if one == "group" else Feature(one, popularity(drawn.item), "item") for one in names
    ]
    default_name = "synthetic" if names == ["group"] else "-".join(["synthetic", *names])
    return make_task(name or default_name, "synthetic", drawn, features, (1, 5))


def _draw_ratings(random: np.random.Generator, users: int, items: int, ratings: int) -> tuple[Ratings, Categorical]:
    """Return the ratings, and the group of each one's user."""
    head = max(1, items // 100)
    user, item = (part.astype(np.int32) for part in np.divmod(_pairs(random, users, items, ratings, head), items))
    second = random.permutation(users) < max(1, round(_SECOND_GROUP_SHARE * users))
    user_bias = random.normal(0, 0.35, users) * (1 + 0.5 * second) - _GROUP_GAP * second
    item_bias = random.normal(0, 0.4, items) + _POPULARITY_GAP * (np.arange(items) < head)
    score = 3.6 + user_bias[user] + item_bias[item] + random.normal(0, 0.6, ratings)
    for _ in range(_TASTES):
        score += random.normal(0, 0.5, users)[user] * random.normal(0, 0.5, items)[item]
    drawn = Ratings(_numbered(user, users), _numbered(item, items), score.round().clip(1, 5))
    return drawn, Categorical(second[user].view(np.uint8), ["a", "b"])


def _numbered(codes: Ints, count: int) -> Categorical:
    return Categorical(codes, [str(number + 1) for number in range(count)])


def _pairs(random: np.random.Generator, users: int, items: int, ratings: int, head: int) -> Ints:
    """Return distinct pairs, each as `user·items + item`."""
    turn = np.arange(max(users, items))
    pairs = np.sort(random.permutation(users)[turn % users] * items + turn % items)
    if 3 * ratings > users * items:  # too full to find free pairs by chance
        free = np.setdiff1d(np.arange(users * items), pairs)
        return np.sort(np.concatenate((pairs, random.permutation(free)[: ratings - len(pairs)])))
    activity = random.lognormal(0, 0.8, users)
    appeal = 1 / np.sqrt(np.arange(items) + 10.0 * head)
    on_head = min(round(_HEAD_SHARE * ratings), users * head // 3) - int((pairs % items < head).sum())
    pairs = _add(random, pairs, min(on_head, ratings - len(pairs)), activity, appeal * (np.arange(items) < head))
    return _add(random, pairs, ratings - len(pairs), activity, appeal * (np.arange(items) >= head))


def _add(random: np.random.Generator, pairs: Ints, count: int, activity: Floats, appeal: Floats) -> Ints:
    """Add `count` new pairs to sorted ones, drawing users by activity and items by appeal."""
    goal = len(pairs) + count
    while (missing := goal - len(pairs)) > 0:
        user, item = (
            np.repeat(np.arange(len(weight)), random.multinomial(missing, weight / weight.sum()))
            for weight in (activity, appeal)
        )
        pairs = np.sort(np.concatenate((pairs, user * len(appeal) + random.permutation(item))), kind="stable")
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        progress.advance()
    return pairs
