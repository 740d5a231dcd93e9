"""Join users and items with the tables about them, and account for every id that finds no match."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..data import groups
from ..data.attributes import Attributes, holder_of
from ..data.ids import picked, places, require_same_spelling, spelling_hint, unclaimed
from ..data.pairs import Pairs
from ..runtime import notices
from ..runtime.arrays import Categorical, Floats, Ints, Mask, tally
from ..runtime.errors import FairrecError, require, setting
from .interactions import Interactions
from .population import Population, Unmatched


@dataclass(frozen=True)
class SideTables:
    """What is known about users and items besides their lists or scores."""

    attributes: Sequence[Attributes] = ()
    provider: str | None = None
    """A column of the items' attributes."""
    sensitive: Sequence[str] = ()
    """Columns that hold groups. Those of one table are crossed."""
    threshold: float | None = None
    """Splits the one of those columns that holds numbers."""
    held_out: Interactions | None = None
    weight: str | None = None
    """A column of the users' attributes."""
    seen: Interactions | None = None
    """What the recommender was trained on."""


def require_tables_for(
    provider: str | None,
    sensitive: Sequence[str],
    user_attributes: object,
    item_attributes: object,
    weight: str | None = None,
) -> None:
    """Refuse a column of attributes whose table is not given. It needs no file, so call it before any is read."""
    require(
        provider is None or item_attributes is not None,
        f"{setting('provider')} names a column of {setting('item_attributes')}. Give that table.",
    )
    require(
        not sensitive or user_attributes is not None or item_attributes is not None,
        f"{setting('sensitive')} names a column of {setting('user_attributes')} or of {setting('item_attributes')}. "
        "Give the table that has it.",
    )
    require(
        weight is None or user_attributes is not None,
        f"{setting('weight')} names a column of {setting('user_attributes')}. Give that table.",
    )


def gather_population(
    user_ids: list[str], item_ids: list[str], side_tables: SideTables, listed_users: list[str] | None = None
) -> Population:
    """Return the population of these users and items. They keep their order, but a catalogue takes only its own items.

    `listed_users` are those who have lists, if not all do. Only they must have a weight.
    """
    tables, provider, held_out = (
        {table.owner: table for table in side_tables.attributes},
        side_tables.provider,
        side_tables.held_out,
    )
    group_of = _groups_by_owner(side_tables.attributes, side_tables.sensitive, side_tables.threshold)
    counts: dict[str, int] = {}
    outside_ids: list[str] = []
    item_provider = item_group = user_group = pairs = weight = lacks_weight = None
    if items := tables.get("item"):
        item_ids, rows, outside_ids = _catalogue(item_ids, items)
        counts["items_outside_catalogue"] = len(outside_ids)
        if provider:
            item_provider = _look_up(items.where_filled([provider], lambda filled: filled.providers(provider)), rows)
            _account_for_blanks(item_provider, item_ids, "provider", items.table.name)
        if "item" in group_of:
            item_group = _look_up(group_of["item"], rows)
            _account_for_blanks(item_group, item_ids, "group", items.table.name)
    if side_tables.weight is not None:
        weight, lacks_weight = _weights(user_ids, listed_users or user_ids, tables["user"], side_tables.weight)
        counts["users_only_in_attributes"] = len(tables["user"].ids) - int((~lacks_weight).sum())
    if "user" in group_of:
        user_group, counts["users_only_in_attributes"] = _user_groups(user_ids, tables["user"], group_of["user"])
        counts["users_without_group"] = int((user_group.codes < 0).sum())
    elif "user" in tables and weight is None:
        notices.no_effect(tables["user"].table.name, f"{setting('sensitive')} names none of its columns")
    if held_out:
        user, counts["users_without_held_out"], counts["held_out_users_left_out"] = _held_out_users(held_out, user_ids)
        numbered = item_ids + outside_ids
        item, counts["held_out_items_outside_catalogue"] = _held_out_items(held_out, numbered, items is not None)
        known = user >= 0
        grades = None if held_out.grades is None else held_out.grades[known]
        pairs = Pairs.of(user[known], item[known], len(user_ids), grades)
    return Population(
        user_ids,
        item_ids,
        catalogue_given=items is not None,
        provider=item_provider,
        item_group=item_group,
        user_group=user_group,
        held_out=pairs,
        unmatched=Unmatched(**counts),
        weight=weight,
        weight_column=side_tables.weight,
        lacks_weight=lacks_weight,
        outside_ids=outside_ids,
        grade_column=held_out.grade_column if held_out else None,
    )


def _groups_by_owner(
    attributes: Sequence[Attributes], sensitive: Sequence[str], threshold: float | None
) -> dict[str, Categorical]:
    """Return a group, or -1, for each id of every table that holds some of the sensitive columns."""
    require(threshold is None or bool(sensitive), f"{setting('threshold')} splits a column of {setting('sensitive')}.")
    holders = [_holder(column, attributes) for column in sensitive]
    found = [(holder.table, holder.table.column(name)) for holder, name in zip(holders, sensitive, strict=True)]
    cuts = groups.thresholds_for(found, threshold)
    by_owner: dict[str, Categorical] = {}
    for table in attributes:
        if own := [place for place, holder in enumerate(holders) if holder is table]:
            cut = threshold if any(cuts[place] is not None for place in own) else None
            columns = [sensitive[place] for place in own]
            by_owner[table.owner] = table.where_filled(
                columns, partial(Attributes.groups, columns=columns, threshold=cut)
            )
    return by_owner


def _holder(column: str, attributes: Sequence[Attributes]) -> Attributes:
    if (holder := holder_of(column, attributes)) is None:
        listing = " ".join(f"{one.table.name} has: {', '.join(one.table.columns[:30])}." for one in attributes)
        raise FairrecError(f"No table of attributes has a column {column!r}. {listing} Name one of those.")
    return holder


def _look_up(values: Categorical, rows: Ints) -> Categorical:
    """Return the values at some rows, with -1 for the row -1, and without the names that none of them has."""
    codes = np.append(values.codes, np.int32(len(values.names)))[rows]
    used = tally(codes, len(values.names) + 1)[:-1] > 0
    renumbered = np.append(used.cumsum() - 1, -1).astype(np.int32)
    return Categorical(renumbered[codes], picked(values.names, used))


def _account_for_blanks(values: Categorical, item_ids: list[str], what: str, table: str) -> None:
    """Count the items of the catalogue that have no `provider`, or no `group`."""
    if blank := picked(item_ids, values.codes < 0):
        notices.warn(
            f"items-without-{what}",
            f"{table} gives no {what} for {len(blank):,} of its {len(item_ids):,} items, such as {blank[0]!r}. "
            f"They stay in the catalogue, and their exposure is no {what}'s.",
            len(blank),
        )


def _catalogue(item_ids: list[str], items: Attributes) -> tuple[list[str], Ints, list[str]]:
    """Return the catalogue's ids with these first, each one's place among the attributes', and the ids it lacks."""
    rows = places(item_ids, items.ids)
    listed = np.zeros(len(items.ids) + 1, bool)
    listed[rows] = True
    strangers, others = picked(item_ids, rows < 0), picked(items.ids, ~listed[:-1])
    if strangers:
        _require_some_match(strangers, item_ids, "items", items.table.name, others)
        require_same_spelling(items.table.name, strangers, others + picked(item_ids, rows >= 0), items.ids)
        notices.warn(
            "items-outside-catalogue",
            f"{items.table.name} lacks {len(strangers):,} of the {len(item_ids):,} items that appear, such as "
            f"{strangers[0]!r}. Their exposure counts against the lists: as the most shown item's or provider's, "
            "and as no group's. Add them to that table.",
            len(strangers),
        )
        item_ids, rows = picked(item_ids, rows >= 0), rows[rows >= 0]
    return item_ids + others, np.concatenate([rows, np.flatnonzero(~listed[:-1])]), strangers


def _weights(user_ids: list[str], listed_users: list[str], users: Attributes, column: str) -> tuple[Floats, Mask]:
    """Return each user's weight, and which users the table lacks. Those must have no list, and they weigh 0."""
    by_id, name = np.append(users.weights(column), 0.0), users.table.name
    of_listed = places(listed_users, users.ids)
    if strangers := picked(listed_users, of_listed < 0):
        raise FairrecError(
            f"{name} lacks {len(strangers):,} of the {len(listed_users):,} users, such as {strangers[0]!r}, so "
            f"{setting('weight')} cannot say how often their lists are seen."
            f"{spelling_hint(strangers, unclaimed(users.ids, of_listed))} Add them, with 0 for those who never come."
        )
    if not by_id[of_listed].any():
        raise FairrecError(
            f"In {name}, {column!r} is 0 for all {len(listed_users):,} users who get a list, so none would be seen. "
            f"Name another column with {setting('weight')}, or leave that out."
        )
    rows = places(user_ids, users.ids)
    return by_id[rows], rows < 0


def _user_groups(user_ids: list[str], users: Attributes, group_of_id: Categorical) -> tuple[Categorical, int]:
    """Return each user's group, which is -1 without a row or a value, and how many other users the attributes list."""
    rows, name = places(user_ids, users.ids), users.table.name
    strangers, others = picked(user_ids, rows < 0), unclaimed(users.ids, rows)
    _require_some_match(strangers, user_ids, "users", name, others)
    require_same_spelling(name, strangers, others, users.ids)
    group = _look_up(group_of_id, rows)
    if not group.names:
        raise FairrecError(f"{name} gives no group for any of the users, such as {user_ids[0]!r}. Fill them in.")
    if without := picked(user_ids, group.codes < 0):
        notices.warn(
            "users-without-group",
            f"{name} gives no group for {len(without):,} of the {len(user_ids):,} users, such as {without[0]!r}. "
            "They count in the overall figures, but in no group.",
            len(without),
        )
    return group, len(others)


def _held_out_users(held_out: Interactions, user_ids: list[str]) -> tuple[Ints, int, int]:
    """Return each row's user or -1, how many users have no rows, and how many of the rows' users are unknown."""
    user = places(held_out.user.names, user_ids)
    strangers, without = picked(held_out.user.names, user < 0), unclaimed(user_ids, user)
    _require_some_match(without, user_ids, "users", held_out.name, strangers)
    require_same_spelling(held_out.name, strangers, without, user_ids)
    if strangers:
        notices.warn(
            "held-out-users-left-out",
            f"{len(strangers):,} users of {held_out.name}, such as {strangers[0]!r}, are not among those ranked for, "
            "and are left out of NDCG and recall.",
            len(strangers),
        )
    return user.take(held_out.user.codes), len(without), len(strangers)


def _held_out_items(held_out: Interactions, item_ids: list[str], catalogue_given: bool) -> tuple[Ints, int]:
    """Return each row's item, and how many are outside the catalogue. Those are numbered on from its end."""
    item = places(held_out.item.names, item_ids).copy()
    if strangers := picked(held_out.item.names, item < 0):
        if len(strangers) == len(item) and catalogue_given:
            raise no_match(item_ids, "items of the catalogue", held_out.name, strangers)
        require_same_spelling(held_out.name, strangers, unclaimed(item_ids, item), item_ids)
        # Without a catalogue it is usual that some of what users chose was never listed.
        suspect = catalogue_given or len(strangers) == len(item)
        (notices.warn if suspect else notices.note)(
            "held-out-items-outside-catalogue",
            f"{len(strangers):,} of the {len(item):,} items of {held_out.name}, such as {strangers[0]!r}, are "
            f"{'not in the catalogue' if catalogue_given else 'in no list'}. Their rows count as misses.",
            len(strangers),
        )
        item[item < 0] = len(item_ids) + np.arange(len(strangers))
    return item.take(held_out.item.codes), len(strangers)


def _require_some_match(unmatched: list[str], ids: list[str], what: str, table: str, its_ids: list[str]) -> None:
    if len(unmatched) == len(ids):
        raise no_match(ids, f"{what} of the lists", table, its_ids)


def no_match(ids: list[str], what: str, table: str, its_ids: list[str]) -> FairrecError:
    """Return the error for a table that shares no id with the lists, as every figure from it would be void."""
    return FairrecError(
        f"{table} has none of the {what}, such as {ids[0]!r}. Its own are like {its_ids[0]!r}."
        f"{spelling_hint(ids, its_ids)} Check that it is the right file, and the right column."
    )
