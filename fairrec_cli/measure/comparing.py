"""Measure several sets of lists, or logs, on the same catalogue and the same number of positions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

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
from ..runtime.hashing import fingerprint
from ..runtime.limits import MAX_POSITIONS
from ..runtime.postponed import about_all
from .arms import are_for_same_users, users_in_common
from .clicks import Clicks
from .held_out_checks import require_held_out_users, require_like_arms, require_no_own_clicks
from .impressions import Impressions
from .inputs import MetricInputs
from .interactions import Interactions
from .joining import SideTables, gather_population
from .list_files import ListFile
from .per_user import per_user_table
from .popularity import popularity_of
from .population import Population
from .record import EvaluateRecord
from .request_logs import require_like_visits
from .rule_check import RuleOutcome, check_rules
from .rule_file import RuleFile, set_rules
from .rule_statements import ITEM
from .rules import Rules
from .totals import Totals, add_up


class Compared(NamedTuple):
    """Sets of lists, or logs, that are compared at one cut-off. The reference is first."""

    positions: int
    labels: list[str]
    shown: Sequence[ListFile | Clicks]


class JoinedLists(Protocol):
    """What is `Compared`, joined with the tables about its users and items: in memory, or in buckets."""

    population: Population
    rules: Rules | None
    digests: list[str]
    """One for each set of lists."""
    population_digest: str

    def add_up(self, place: int, curve: Floats) -> tuple[MetricInputs, list[RuleOutcome]]:
        """Return what the metrics need of one set of lists, and how it fares against the rules."""

    def per_user(self, record: EvaluateRecord, inputs: MetricInputs, keys: Sequence[str]) -> Iterator[pa.Table]:
        """Yield each user's own figures, for the set of lists that has this record."""


class JoinedInMemory:
    """See `JoinedLists`."""

    def __init__(self, side_tables: SideTables, rule_file: RuleFile | None, compared: Compared) -> None:
        self._shown, self._side_tables = compared.shown, side_tables
        self.population, self._arms = common_population(compared.shown, side_tables)
        self.digests, self.population_digest = [one.fingerprint for one in compared.shown], self.population.fingerprint
        self.rules: Rules | None = None
        if rule_file:
            self._ruled = with_ruled_items(rule_file, self.population, side_tables)
            self.rules = set_rules(rule_file, self._ruled, side_tables.table_of("item"), compared.positions)

    def add_up(self, place: int, curve: Floats) -> tuple[MetricInputs, list[RuleOutcome]]:
        shown, arm, population = self._shown[place], self._arms[place], self.population
        if isinstance(shown, Clicks):
            log = shown.among(population, place)
            return MetricInputs(log.totals(population), population, curve, arm=arm, log=log), []
        outcomes = check_rules(self.rules, shown.among(self._ruled), self._ruled, curve, arm) if self.rules else []
        totals = add_up_file(shown, population, arm, curve, self._side_tables)
        return MetricInputs(totals, population, curve, arm=arm), outcomes

    def per_user(self, record: EvaluateRecord, inputs: MetricInputs, keys: Sequence[str]) -> Iterator[pa.Table]:
        yield per_user_table(record, inputs, keys)


def digest_in_common(joined: JoinedLists) -> str:
    """Return a digest of the population, the reference, and any rules and popularity."""
    rules, popularity = joined.rules, joined.population.popularity
    of_rules, of_seen = [rules.fingerprint] if rules else [], [popularity.users] if popularity else []
    return fingerprint(joined.population_digest, joined.digests[0], *of_rules, *of_seen)


def longest_list(lengths: Iterable[tuple[str, int]]) -> int:
    """Return the last position that any file uses, given each one's name and its own last."""
    name, positions = max(lengths, key=lambda one: one[1])
    if positions > MAX_POSITIONS:
        raise FairrecError(
            f"{name} has a position of {positions:,}, past the limit of {MAX_POSITIONS:,}. "
            f"Check that positions start again for each user, or set {setting('positions')}."
        )
    return positions


def common_population(
    files: Sequence[ListFile | Clicks], side_tables: SideTables
) -> tuple[Population, Sequence[Mask | None]]:
    """Gather the users of all the files, and the items that any shows. Also return which users are each one's own.

    That is None for lists that are all for the same users.
    """
    item_ids, own_ids = listed_items(files, side_tables), [lists.user_ids for lists in files]
    have_own_users = isinstance(files[0], Clicks) or not are_for_same_users(users_in_common(own_ids))
    user_ids, listed = common_users(files, side_tables.held_out, have_own_users)
    population = gather_population(user_ids, item_ids, side_tables, listed)
    if seen := side_tables.seen:
        require_seen_items(population, seen, files)
        population = replace(with_seen(population, seen), popularity=popularity_of(seen, population.item_ids))
    return population, arms_of(files, population) if have_own_users else [None] * len(files)


def listed_items(files: Sequence[ListFile | Clicks], side_tables: SideTables) -> list[str]:
    """Return the items that any of the files shows."""
    for lists in files[1:] if side_tables.table_of("item") is None else ():  # a catalogue settles which items there are
        require_no_near_misses(lists.name, lists.item_ids, files[0].item_ids)
    return union([lists.item_ids for lists in files])


def common_users(
    files: Sequence[ListFile | Clicks], held_out: Interactions | None, have_own_users: bool
) -> tuple[list[str], list[str]]:
    """Return the users who count, and those of them whom any file lists. Refuse logs that cannot be compared.

    Everyone with held-out rows counts where the files owe everyone a list, which arms and logs of requests do not.
    """
    listed = union([lists.user_ids for lists in files])
    list_files = [one for one in files if isinstance(one, ListFile)]
    if has_log := any(one.has_requests for one in list_files):
        require_like_visits(list_files, listed, held_out is not None)
    return union([listed, held_out.user.names]) if held_out and not (have_own_users or has_log) else listed, listed


def arms_of(files: Sequence[ListFile | Clicks], population: Population) -> list[Mask]:
    """Return which users are each file's own, and refuse arms that cannot be compared."""
    listed = population.user_ids
    arms = np.zeros((len(files), len(listed)), bool)
    for arm, lists in zip(arms, files, strict=True):
        arm[lists.user if isinstance(lists, Clicks) and lists.has_users else places(lists.user_ids, listed)] = True
    for lists in files[1:]:
        require_no_near_misses(lists.name, lists.user_ids, files[0].user_ids)
    if population.held_out:
        require_like_arms([lists.name for lists in files], list(arms), population.held_out.counts > 0)
    return list(arms)


def require_seen_items(population: Population, seen: Interactions, files: Sequence[ListFile | Clicks]) -> None:
    """Refuse training rows that spell items otherwise, or have none of some file's."""
    require_no_near_misses(seen.name, seen.item.names, population.item_ids + population.outside_ids)
    for lists in files:
        if (places(lists.item_ids, seen.item.names) < 0).all():
            raise no_match(lists.item_ids, f"items of {lists.name}", seen.name, seen.item.names)


def with_seen(population: Population, seen: Interactions) -> Population:
    """Add how much each user has seen."""
    require_no_near_misses(seen.name, seen.user.names, population.user_ids)
    return replace(population, seen=seen.items_of_each(population.user_ids))


def with_ruled_items(file: RuleFile, population: Population, side_tables: SideTables) -> Population:
    """Return the population that rules are set in.

    Without a catalogue only the listed items are known, so any others that the rules name are added.
    """
    if side_tables.table_of("item") is None:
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
    return population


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
    counts = len(users), int(totals.short_lists.sum()), int(totals.repeats.sum())
    about_all(_warn_of_flawed_lists, (lists.name, len(curve)), *counts)
    return totals


def _warn_of_flawed_lists(subject: tuple[str, int], users: int, short: int, repeats: int) -> None:
    name, positions = subject
    if short:
        notices.warn(
            "short-lists",
            f"{name} has short lists: {short:,} of the {users:,} users get fewer than {positions:,} items. "
            f"To measure fewer positions, set {setting('positions')}.",
            short,
        )
    if repeats:
        notices.warn(
            "repeated-items",
            f"{repeats:,} rows of {name} repeat an item within a user's list. "
            "They count as exposure, but not as a second hit.",
            repeats,
        )


def warn_of_users_without_list(name: str, is_served: Mask, population: Population, arm: Mask | None = None) -> None:
    """Warn if the file of this name shows nothing to some users, or to some of those of its `arm`."""
    ids = population.user_ids
    is_due = np.ones(len(ids), bool) if arm is None else arm
    if unserved := picked(ids, is_due & ~is_served):
        require_same_spelling(name, unserved, served := picked(ids, is_served), served)
    about_all(_warn_of_unserved, (name, bool(population.held_out)), int(is_due.sum()), len(unserved), unserved)


def _warn_of_unserved(subject: tuple[str, bool], due: int, unserved: int, examples: list[str]) -> None:
    name, has_held_out = subject
    if unserved:
        scoring = " Those with held-out rows score 0." if has_held_out else ""
        notices.warn(
            "users-without-list",
            f"{name} has no list for {unserved:,} of the {due:,} users, such as {examples[0]!r}.{scoring}",
            unserved,
        )


def served_users(shown: Impressions, population: Population) -> Mask:
    """Return which users are shown anything."""
    is_served = np.zeros(len(population.user_ids), bool)
    is_served[shown.user[shown.sizes > 0]] = True
    return is_served
