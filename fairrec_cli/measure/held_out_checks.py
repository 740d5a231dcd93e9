"""Refuse held-out rows that cannot judge the lists that they are given with."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..data.ids import no_match, picked
from ..data.pairs import pair_keys
from ..runtime.arrays import Mask
from ..runtime.errors import FairrecError, setting
from ..tables.columns import USUAL_NAMES, plain
from .arms import NEARLY_ALL
from .hits import Hits
from .inputs import STRAYS
from .interactions import Interactions
from .population import Population

_ALL_BUT_A_FEW, _ENOUGH_ROWS = 0.98, 30
_BEYOND_CHANCE, _MATERIAL = 3, 0.05
"""In standard errors, and as a part of the share itself."""


def own_clicks_error(sign: str) -> FairrecError:
    """Return the error for held-out rows that are the clicks on the very lists that they are to judge."""
    return FairrecError(
        f"{sign} Clicks on the lists cannot judge them: only what was shown can be a hit, and users who never clicked "
        f"drop out, so worse lists can score higher. Give a row for each impression, and name its column of clicks "
        f"with {setting('click')}. If the rows are no clicks but judgements of candidates, hold out only the hits, "
        "and give the lists of only the users who have some."
    )


def require_no_own_clicks(name: str, hits: Sequence[Hits], population: Population, is_served: Mask) -> None:
    """Refuse held-out rows that some lists nearly all show, while many of those lists' users have none."""
    assert population.held_out
    counts = population.held_out.counts[is_served]
    rows, found = int(counts.sum()), sum(len(part.user) for part in hits)
    if rows < _ENOUGH_ROWS or (counts > 0).mean() > NEARLY_ALL or found < _ALL_BUT_A_FEW * rows:
        return
    joined = Hits.join(hits)
    assert joined.item is not None
    if (share := len(np.unique(pair_keys(joined.user, joined.item))) / rows) >= _ALL_BUT_A_FEW:
        sign = f"{name} shows {share:.0%} of its users' held-out rows, and {(counts == 0).mean():.0%} have none."
        raise own_clicks_error(sign)


def require_held_out_users(name: str, held_out_name: str, population: Population, is_served: Mask) -> None:
    """Refuse lists that are for none of the held-out users. An NDCG of 0 would say nothing about them."""
    assert population.held_out
    ids, is_judged = population.user_ids, population.held_out.counts > 0
    if not (is_served & is_judged).any():
        raise no_match(picked(ids, is_served), f"users of {name}", held_out_name, picked(ids, is_judged))


def require_like_arms(names: Sequence[str], arms: Sequence[Mask], has_held_out: Mask) -> None:
    """Refuse sets of users whose means would compare the users, and not their lists."""
    for (name, users), (other, others) in combinations(zip(names, arms, strict=True), 2):
        sizes, shared = (int(users.sum()), int(others.sum())), int((users & others).sum())
        if STRAYS * min(sizes) < shared < NEARLY_ALL * max(sizes):
            raise FairrecError(
                f"{name} and {other} have {sizes[0]:,} and {sizes[1]:,} users, and share {shared:,}. They may be two "
                "samples, or each may have failed some users. Keep only the users that both have, or evaluate each by "
                "itself. Or add lists that cover everyone: then users who get no list score 0."
            )
        first, second = float(has_held_out[users].mean()), float(has_held_out[others].mean())
        pooled = float(np.average([first, second], weights=sizes))
        error = math.sqrt(pooled * (1 - pooled) * (1 / sizes[0] + 1 / sizes[1]))
        if abs(second - first) > max(_BEYOND_CHANCE * error, _MATERIAL * pooled):
            raise FairrecError(
                f"{name} and {other} are for different users, of whom {first:.1%} and {second:.1%} have held-out "
                "rows. Means over only those would hide that difference. To judge a live test, give the log of "
                f"impressions with {setting('click')}, which counts everyone. Or evaluate each by itself."
            )


def require_rows_for_all_lists(held_out: Interactions, list_columns: Sequence[str], by: str | None) -> None:
    """Refuse held-out rows that are each for one of a user's lists, as a user's rows judge all of theirs."""
    splitting = set().union(*USUAL_NAMES["request"]).intersection(map(plain, list_columns))
    for name in held_out.columns:
        if plain(name) in splitting or (by is not None and plain(name) == plain(by)):
            each = f"give {setting('user_column', name)}" if plain(name) in splitting else "give each its own files"
            raise FairrecError(
                f"{held_out.name} has the column {name!r} too, but all of a user's held-out rows would judge each of "
                f"their lists. If that is meant, drop it there. To judge each list by its own rows, {each}. If they "
                f"are clicks on these very lists, give the log of impressions with {setting('click')} instead."
            )
