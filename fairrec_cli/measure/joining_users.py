"""Join users with their weights, groups and held-out rows. They may be all of a job's users, or one bucket of them."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.ids import no_match, picked, places, require_same_spelling, spelling_hint, unclaimed
from ..data.pairs import Pairs
from ..runtime import notices
from ..runtime.arrays import Categorical, Floats, Mask
from ..runtime.errors import FairrecError, setting
from ..runtime.postponed import about_all
from .interactions import Interactions
from .population import Population


@dataclass(frozen=True)
class UserColumns:
    """What is used of a table of users' attributes, with a value for each of its distinct ids."""

    name: str
    ids: list[str]
    weight: Floats | None
    group: Categorical | None
    """The code -1 means none."""


def with_users(
    catalogue: Population,
    user_ids: list[str],
    columns: UserColumns | None,
    held_out: Interactions | None,
    listed_users: list[str] | None = None,
) -> Population:
    """Return a population with these users. `listed_users` are those who have lists, if not all do."""
    population = replace(catalogue, user_ids=user_ids)
    if columns:
        population = _with_columns(population, columns, user_ids if listed_users is None else listed_users)
    return _with_held_out(population, held_out) if held_out else population


def _with_columns(population: Population, columns: UserColumns, listed_users: list[str]) -> Population:
    user_ids, counts = population.user_ids, {}
    rows = places(user_ids, columns.ids)
    others = unclaimed(columns.ids, rows)
    if columns.weight is not None:
        weight = np.append(columns.weight, 0.0)
        of_listed = rows if listed_users is user_ids else places(listed_users, columns.ids)
        strangers = picked(listed_users, of_listed < 0)
        hint = spelling_hint(strangers, unclaimed(columns.ids, of_listed))
        facts = len(listed_users), int(np.count_nonzero(weight[of_listed])), len(strangers), strangers, hint
        about_all(_require_weights, (columns.name, population.weight_column), *facts)
        population = replace(population, weight=weight[rows], lacks_weight=rows < 0)
    if columns.group:
        group = Categorical(np.append(columns.group.codes, np.int32(-1))[rows], columns.group.names)
        _require_match(columns.name, user_ids, rows < 0, others, columns.ids)
        without = picked(user_ids, group.codes < 0)
        about_all(_account_for_groups, columns.name, len(user_ids), len(without), without)
        population, counts["users_without_group"] = replace(population, user_group=group), len(without)
    return replace(population, unmatched=replace(population.unmatched, users_only_in_attributes=len(others), **counts))


def _with_held_out(population: Population, held_out: Interactions) -> Population:
    """Held-out items that are outside the catalogue are numbered on from its end."""
    user_ids, numbered = population.user_ids, population.item_ids + population.outside_ids
    found, item = places(held_out.user.names, user_ids), places(held_out.item.names, numbered).copy()
    strangers, is_without = picked(held_out.user.names, found < 0), np.ones(len(user_ids) + 1, bool)
    is_without[found] = False
    _require_match(held_out.name, user_ids, is_without[:-1], strangers, user_ids)
    about_all(_account_for_left_out, held_out.name, len(strangers), strangers)
    item[item < 0] = len(numbered) + np.arange(np.count_nonzero(item < 0))
    user = found.take(held_out.user.codes)
    grades = None if held_out.grades is None else held_out.grades[user >= 0]
    counts = {"users_without_held_out": int(is_without[:-1].sum()), "held_out_users_left_out": len(strangers)}
    return replace(
        population,
        held_out=Pairs.of(user[user >= 0], item.take(held_out.item.codes)[user >= 0], len(user_ids), grades),
        grade_column=held_out.grade_column,
        unmatched=replace(population.unmatched, **counts),
    )


def _require_match(table: str, user_ids: list[str], is_lacking: Mask, its_own: list[str], known: list[str]) -> None:
    """Refuse a table that has none of the users, or seems to spell some of those that it lacks in its own way."""
    lacking = picked(user_ids, is_lacking)
    about_all(_require_some_match, table, len(user_ids) - len(lacking), lacking, its_own)
    require_same_spelling(table, *((its_own, lacking) if known is user_ids else (lacking, its_own)), known)


# Each of these is given the sums over all the users.


def _require_some_match(table: str, matches: int, lacking: list[str], its_own: list[str]) -> None:
    if not matches:
        raise no_match(lacking, "users of the lists", table, its_own)


def _require_weights(
    subject: tuple[str, str], users: int, with_weight: int, lacking: int, examples: list[str], hint: str
) -> None:
    table, column = subject
    if lacking:
        raise FairrecError(
            f"{table} lacks {lacking:,} of the {users:,} users, such as {examples[0]!r}, so {setting('weight')} cannot "
            f"say how often their lists are seen.{hint} Add them, with 0 for those who never come."
        )
    if not with_weight:
        raise FairrecError(
            f"In {table}, {column!r} is 0 for all {users:,} users who get a list, so none would be seen. "
            f"Name another column with {setting('weight')}, or leave that out."
        )


def _account_for_groups(table: str, users: int, without: int, examples: list[str]) -> None:
    if without == users:
        raise FairrecError(f"{table} gives no group for any of the users, such as {examples[0]!r}. Fill them in.")
    if without:
        notices.warn(
            "users-without-group",
            f"{table} gives no group for {without:,} of the {users:,} users, such as {examples[0]!r}. "
            "They count in the overall figures, but in no group.",
            without,
        )


def _account_for_left_out(table: str, strangers: int, examples: list[str]) -> None:
    if strangers:
        notices.warn(
            "held-out-users-left-out",
            f"{strangers:,} users of {table}, such as {examples[0]!r}, are not among those ranked for, "
            "and are left out of NDCG and recall.",
            strangers,
        )
