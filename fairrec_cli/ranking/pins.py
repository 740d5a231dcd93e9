"""The pins that a market will really show."""

from collections.abc import Sequence

import numpy as np

from ..data.ids import places
from ..measure.impressions import Impressions
from ..measure.interactions import Interactions
from ..measure.population import Population
from ..measure.rules import Pin
from ..runtime import notices
from ..runtime.arrays import Mask, offsets_of, tally
from ..runtime.errors import setting
from ..runtime.postponed import about_all
from .exclusion_tables import HiddenItems
from .relevance import locate, pieces_of
from .scores import Scores


def pinned_rows(
    pins: Sequence[Pin], exclude: Sequence[Interactions | HiddenItems], scores: Scores, population: Population
) -> Impressions:
    """Return each user's pins, as a list. One that an exclusion forbids is left out, and its position is free."""
    users, no_rows = len(population.user_ids), np.empty(0, np.int32)
    user, position, item = (
        np.concatenate([no_rows, *(getattr(pin, column) for pin in pins)]).astype(np.int32)
        for column in ("user", "position", "item")
    )
    order = np.lexsort((position, user))
    rows = Impressions(np.arange(users), offsets_of(tally(user, users)), item[order], position[order])
    is_excluded = _are_excluded(rows, exclude, population)
    if scores.hides_rated and len(item):
        is_excluded |= _are_rated(rows, scores)
    about_all(_account_for_excluded, None, int(is_excluded.sum()))
    return rows.where(~is_excluded)


def _account_for_excluded(_: None, count: int) -> None:
    if count:
        notices.warn(
            "pins-excluded",
            f"{count:,} pins are not shown, as their users have seen the item or {setting('exclude')} hides it. "
            "Their positions are filled as usual, and they count as misses.",
            count,
        )


def _are_excluded(rows: Impressions, exclude: Sequence[Interactions | HiddenItems], population: Population) -> Mask:
    is_excluded = np.zeros(len(rows.item), bool)
    for table in exclude if len(rows.item) else ():
        if isinstance(table, HiddenItems):
            is_excluded |= (places(population.item_ids, table.ids) >= 0)[rows.item]
        else:
            is_excluded |= table.pairs_among(population.user_ids, population.item_ids).holds(rows.row_user, rows.item)
    return is_excluded


def _are_rated(rows: Impressions, scores: Scores) -> Mask:
    """A model gives the pairs that it was trained on no score."""
    are_rated = []
    for piece in pieces_of(scores.values):
        block, own = piece.read(), rows.take(piece.users)
        place = locate(block, own.row_user - piece.users[0], own.item)
        are_rated.append((place >= 0) & (block.values[place] < scores.lowest_score))
    return np.concatenate(are_rated)
