"""Measure several sets of lists, or logs, on the same catalogue and the same number of positions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.ids import (
    no_match,
    picked,
    places,
    require_no_near_misses,
    require_same_spelling,
    spelling_hint,
    union,
)
from ..runtime import notices
from ..runtime.arrays import Floats, Mask
from ..runtime.errors import FairrecError, require, setting
from ..runtime.limits import MAX_POSITIONS
from .arms import are_for_same_users
from .clicks import Clicks
from .held_out_checks import require_held_out_users, require_like_arms, require_no_own_clicks
from .impressions import Impressions
from .interactions import Interactions
from .joining import SideTables, gather_population
from .list_files import ListFile
from .popularity import popularity_of
from .population import Population
from .rule_file import RuleFile, set_rules
from .rule_statements import ITEM
from .rules import Rules
from .totals import Totals, add_up


def longest_list(files: Sequence[ListFile]) -> int:
    """Return the last position that any of the files uses."""
    longest = max(files, key=lambda lists: int(lists.shown.position.max()))
    if (positions := int(longest.shown.position.max()) + 1) > MAX_POSITIONS:
        raise FairrecError(
            f"{longest.name} has a position of {positions:,}, past the limit of {MAX_POSITIONS:,}. "
            f"Check that positions start again for each user, or set {setting('positions')}."
        )
    return positions


def common_population(
    files: Sequence[ListFile | Clicks], side_tables: SideTables
) -> tuple[Population, Sequence[Mask | None]]:
    """Gather the users of all the files, and the items that any shows. Also return which users are each one's own.

    That is None for lists that are all for the same users, who include those of the held-out rows.
    """
    has_catalogue = side_tables.table_of("item") is not None
    for lists in files[1:] if not has_catalogue else ():  # a catalogue settles which items there are
        require_no_near_misses(lists.name, lists.item_ids, files[0].item_ids)
    listed, item_ids = union([lists.user_ids for lists in files]), union([lists.item_ids for lists in files])
    have_own_users = isinstance(files[0], Clicks) or not are_for_same_users([lists.user_ids for lists in files])
    held_out = None if have_own_users else side_tables.held_out
    population = gather_population(
        union([listed, held_out.user.names]) if held_out else listed, item_ids, side_tables, listed
    )
    if side_tables.seen:
        population = _with_seen(population, side_tables.seen, files)
    if not have_own_users:
        return population, [None] * len(files)
    arms = np.zeros((len(files), len(listed)), bool)
    for arm, lists in zip(arms, files, strict=True):
        arm[lists.user if isinstance(lists, Clicks) and lists.has_users else places(lists.user_ids, listed)] = True
    for lists in files[1:]:
        require_no_near_misses(lists.name, lists.user_ids, files[0].user_ids)
    if population.held_out:
        require_like_arms([lists.name for lists in files], list(arms), population.held_out.counts > 0)
    return population, list(arms)


def _with_seen(population: Population, seen: Interactions, files: Sequence[ListFile | Clicks]) -> Population:
    """Add how popular each item is, and how much each user has seen."""
    require_no_near_misses(seen.name, seen.item.names, population.item_ids + population.outside_ids)
    require_no_near_misses(seen.name, seen.user.names, population.user_ids)
    for lists in files:
        if (places(lists.item_ids, seen.item.names) < 0).all():
            raise no_match(lists.item_ids, f"items of {lists.name}", seen.name, seen.item.names)
    counts = seen.items_of_each(population.user_ids)
    return replace(population, seen=counts, popularity=popularity_of(seen, population.item_ids))


def rules_for_lists(
    file: RuleFile, population: Population, side_tables: SideTables, positions: int
) -> tuple[Rules, Population]:
    """Return the rules, and the population that they are set in.

    Without a catalogue only the listed items are known, so any others that the rules name are added to that one.
    """
    attributes = side_tables.table_of("item")
    if attributes is None:
        for quota in (*file.each_list, *file.overall):
            require(
                not (quota.per == ITEM and ITEM not in quota.where and quota.least and quota.least.amount),
                f"{quota.name}: A minimum for each item needs the catalogue, as without it only the items that are "
                f"listed count. Give it with {setting('item_attributes')}.",
            )
        if unlisted := picked(file.named_items, places(file.named_items, population.item_ids) < 0):
            if hint := spelling_hint(unlisted, population.item_ids):
                raise FairrecError(
                    f"The rules name an item that is in no list.{hint} Mend it, or if both exist, give the catalogue "
                    f"with {setting('item_attributes')}."
                )
            notices.note(
                "ruled-items-not-listed",
                f"{len(unlisted):,} of the items that the rules name, such as {unlisted[0]!r}, are in no list. "
                f"Without {setting('item_attributes')}, their spelling cannot be checked.",
                len(unlisted),
            )
            population = replace(population, item_ids=population.item_ids + unlisted)
    return set_rules(file, population, attributes, positions), population


def add_up_file(
    lists: ListFile, population: Population, arm: Mask | None, curve: Floats, side_tables: SideTables
) -> Totals:
    """Return the totals of one of the files, and warn of users without a list, of short lists and of repeats."""
    shown, users = lists.among(population), population.users
    is_served = served_users(shown, population)
    if side_tables.held_out:
        require_held_out_users(lists.name, side_tables.held_out.name, population, is_served)
    warn_of_users_without_list(lists.name, is_served, population, arm)
    if arm is not None:
        users = users.take(np.flatnonzero(arm))
        shown = replace(shown, user=users.number.searchsorted(shown.user))
    totals = add_up(shown, users, curve)
    if side_tables.held_out:
        require_no_own_clicks(lists.name, totals.hits, population, is_served)
    if short := int(totals.short_lists.sum()):
        notices.warn(
            "short-lists",
            f"{lists.name} has short lists: {short:,} of the {len(users):,} users get fewer than {len(curve):,} items. "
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


def warn_of_users_without_list(name: str, is_served: Mask, population: Population, arm: Mask | None = None) -> None:
    """Warn if the file of this name shows nothing to some users, or to some of those of its `arm`."""
    ids = population.user_ids
    is_due = np.ones(len(ids), bool) if arm is None else arm
    if unserved := picked(ids, is_due & ~is_served):
        require_same_spelling(name, unserved, served := picked(ids, is_served), served)
        due, scoring = is_due.sum(), " Those with held-out rows score 0." if population.held_out else ""
        notices.warn(
            "users-without-list",
            f"{name} has no list for {len(unserved):,} of the {due:,} users, such as {unserved[0]!r}.{scoring}",
            len(unserved),
        )


def served_users(shown: Impressions, population: Population) -> Mask:
    """Return which users are shown anything."""
    is_served = np.zeros(len(population.user_ids), bool)
    is_served[shown.user[shown.sizes > 0]] = True
    return is_served
