"""Refuse held-out rows that cannot judge the lists that they are given with."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..data.ids import no_match, picked
from ..data.pairs import pair_keys
from ..runtime import notices
from ..runtime.arrays import Mask
from ..runtime.errors import FairrecError, setting
from ..runtime.postponed import about_all
from ..tables.columns import plain, usual_names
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
    keys = [pair_keys(part.user, part.item) for part in hits if part.item is not None]
    found = len(np.unique(np.concatenate(keys))) if keys else 0
    about_all(_require_no_own_clicks, name, int(counts.sum()), found, len(counts), np.count_nonzero(counts))


def _require_no_own_clicks(name: str, rows: int, found: int, users: int, judged: int) -> None:
    if rows >= _ENOUGH_ROWS and judged / users <= NEARLY_ALL and found / rows >= _ALL_BUT_A_FEW:
        sign = f"{name} shows {found / rows:.0%} of its users' held-out rows, and {1 - judged / users:.0%} have none."
        raise own_clicks_error(sign)


def require_held_out_users(name: str, held_out_name: str, population: Population, is_served: Mask) -> None:
    """Refuse lists that are for none of the held-out users. An NDCG of 0 would say nothing about them."""
    assert population.held_out
    ids, is_judged = population.user_ids, population.held_out.counts > 0
    both = np.count_nonzero(is_served & is_judged)
    examples = ([], []) if both else (picked(ids, is_served), picked(ids, is_judged))
    about_all(_require_some_judged, (name, held_out_name), both, *examples)


def _require_some_judged(names: tuple[str, str], both: int, served: list[str], judged: list[str]) -> None:
    if not both:
        raise no_match(served, f"users of {names[0]}", names[1], judged)


def require_like_arms(names: Sequence[str], arms: Sequence[Mask], has_held_out: Mask) -> None:
    """Refuse sets of users whose means would compare the users, and not their lists."""
    for (name, users), (other, others) in combinations(zip(names, arms, strict=True), 2):
        counted = users & others, users, others, users & has_held_out, others & has_held_out
        about_all(_require_like_pair, (name, other), *map(np.count_nonzero, counted))


def _require_like_pair(names: tuple[str, str], shared: int, *counts: int) -> None:
    """`counts` are each one's users, and then each one's users with held-out rows."""
    (name, other), sizes, judged = names, counts[:2], counts[2:]
    if STRAYS * min(sizes) < shared < NEARLY_ALL * max(sizes):
        raise FairrecError(
            f"{name} and {other} have {sizes[0]:,} and {sizes[1]:,} users, and share {shared:,}. They may be two "
            "samples, or each may have failed some users. Keep only the users that both have, or evaluate each by "
            "itself. Or add lists that cover everyone: then users who get no list score 0."
        )
    first, second, pooled = judged[0] / sizes[0], judged[1] / sizes[1], sum(judged) / sum(sizes)
    error = math.sqrt(pooled * (1 - pooled) * (1 / sizes[0] + 1 / sizes[1]))
    if abs(second - first) > max(_BEYOND_CHANCE * error, _MATERIAL * pooled):
        raise FairrecError(
            f"{name} and {other} are for different users, of whom {first:.1%} and {second:.1%} have held-out "
            "rows. Means over only those would hide that difference. To judge a live test, give the log of "
            f"impressions with {setting('click')}, which counts everyone. Or evaluate each by itself."
        )


def warn_of_rows_seen(held_out: Interactions, seen: Interactions) -> None:
    """Warn of held-out rows that the recommender was trained on."""
    about_all(_warn_of_rows_seen, (held_out.name, seen.name), np.count_nonzero(held_out.times_in(seen)))


def _warn_of_rows_seen(names: tuple[str, str], rows: int) -> None:
    if rows:
        text = f"{rows:,} rows of {names[0]} are in {names[1]} too. Lists of unseen items miss them."
        notices.warn("held-out-rows-seen", text, rows)


def require_rows_for_all_lists(held_out: Interactions, list_columns: Sequence[str], by: str | None) -> None:
    """Refuse held-out rows that are each for one of a user's lists, as a user's rows judge all of theirs."""
    splitting = usual_names("request").intersection(map(plain, list_columns))
    for name in held_out.columns:
        if plain(name) in splitting or (by is not None and plain(name) == plain(by)):
            each = f"give {setting('user_column', name)}" if plain(name) in splitting else "give each its own files"
            raise FairrecError(
                f"{held_out.name} has the column {name!r} too, but all of a user's held-out rows would judge each of "
                f"their lists. If that is meant, drop it there. To judge each list by its own rows, {each}. If they "
                f"are clicks on these very lists, give the log of impressions with {setting('click')} instead."
            )
