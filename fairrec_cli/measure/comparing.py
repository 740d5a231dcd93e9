"""Measure several files of lists on the same users, the same catalogue and the same number of positions."""

from collections.abc import Sequence

import numpy as np

from ..data.ids import picked, require_no_near_misses, require_same_spelling, union
from ..runtime import notices
from ..runtime.arrays import Floats, Mask
from ..runtime.errors import FairrecError, setting
from .impressions import Impressions
from .joining import SideTables, gather_population, no_match
from .list_files import ListFile
from .population import Population
from .totals import Totals, add_up

MAX_POSITIONS = 1_000_000


def longest_list(files: Sequence[ListFile]) -> int:
    """Return the last position that any of the files uses."""
    longest = max(files, key=lambda lists: int(lists.shown.position.max()))
    if (positions := int(longest.shown.position.max()) + 1) > MAX_POSITIONS:
        raise FairrecError(
            f"{longest.name} has a position of {positions:,}, past the limit of {MAX_POSITIONS:,}. "
            f"Check that positions start again for each user, or set {setting('positions')}."
        )
    return positions


def common_population(files: Sequence[ListFile], side_tables: SideTables) -> Population:
    """Gather the users of all the files and of the held-out rows, and the items that any file shows."""
    has_catalogue = any(table.owner == "item" for table in side_tables.attributes)
    for lists in files[1:] if not has_catalogue else ():  # a catalogue settles which items there are
        require_no_near_misses(lists.name, lists.item_ids, files[0].item_ids)
    listed = union([lists.user_ids for lists in files])
    user_ids = union([listed, side_tables.held_out.user.names]) if side_tables.held_out else listed
    return gather_population(user_ids, union([lists.item_ids for lists in files]), side_tables, listed)


def add_up_file(lists: ListFile, population: Population, side_tables: SideTables, curve: Floats) -> Totals:
    """Return the totals of one of the files, and warn of users without a list, of short lists and of repeats."""
    shown, users = lists.among(population), len(population.user_ids)
    if side_tables.held_out and population.held_out:
        _require_held_out_users(lists.name, shown, population, side_tables.held_out.name)
    warn_of_users_without_list(lists.name, shown, population)
    totals = add_up(shown, population.users, curve)
    if short := int(totals.short_lists.sum()):
        notices.warn(
            "short-lists",
            f"{lists.name} has short lists: {short:,} of the {users:,} users get fewer than {len(curve):,} items. "
            f"To measure fewer positions, set {setting('positions')}.",
            short,
        )
    if repeats := int(totals.repeats.sum()):
        notices.warn(
            "repeated-items",
            f"{repeats:,} rows of {lists.name} repeat an item within a user's list. "
            "They count as exposure, but not as a second hit.",
            repeats,
        )
    return totals


def warn_of_users_without_list(name: str, shown: Impressions, population: Population) -> None:
    """Warn if the file of this name shows some users nothing."""
    ids, is_served = population.user_ids, _served(shown, population)
    if unserved := picked(ids, ~is_served):
        require_same_spelling(name, unserved, served := picked(ids, is_served), served)
        scoring = " Those with held-out rows score 0." if population.held_out else ""
        notices.warn(
            "users-without-list",
            f"{name} has no list for {len(unserved):,} of the {len(ids):,} users, such as {unserved[0]!r}.{scoring}",
            len(unserved),
        )


def _require_held_out_users(name: str, shown: Impressions, population: Population, held_out_name: str) -> None:
    """Refuse lists that are for none of the held-out users. An NDCG of 0 would say nothing about them."""
    assert population.held_out
    ids, is_served, is_judged = population.user_ids, _served(shown, population), population.held_out.counts > 0
    if not (is_served & is_judged).any():
        raise no_match(picked(ids, is_served), f"users of {name}", held_out_name, picked(ids, is_judged))


def _served(shown: Impressions, population: Population) -> Mask:
    is_served = np.zeros(len(population.user_ids), bool)
    is_served[shown.user[shown.sizes > 0]] = True
    return is_served
