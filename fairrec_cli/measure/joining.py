"""Join users and items with the tables about them, and account for every id that finds no match."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..data import groups
from ..data.attributes import Attributes, holder_of
from ..data.groups import Owner
from ..data.ids import no_match, picked, places, require_same_spelling, unclaimed
from ..runtime import notices
from ..runtime.arrays import Categorical, Ints, tally
from ..runtime.errors import FairrecError, require, setting
from .interactions import Interactions
from .joining_users import UserColumns, with_users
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

    def table_of(self, owner: Owner) -> Attributes | None:
        return next((table for table in self.attributes if table.owner == owner), None)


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
    held_out, catalogue = side_tables.held_out, gather_catalogue(item_ids, side_tables)
    population = with_users(catalogue, user_ids, user_columns(side_tables), held_out, listed_users)
    if group := population.user_group:
        population = replace(population, user_group=_look_up(group, np.arange(len(user_ids))))
    return with_held_out_items(population, held_out.name, held_out.item.names) if held_out else population


def gather_catalogue(item_ids: list[str], side_tables: SideTables) -> Population:
    """Return a population that has its items, and as yet no users."""
    item_groups, column = _groups_of("item", side_tables), side_tables.provider
    if not (items := side_tables.table_of("item")):
        return Population([], item_ids, weight_column=side_tables.weight)
    item_ids, rows, outside_ids = _catalogue(item_ids, items)
    provider = item_group = None
    if column:
        provider = _look_up(items.where_filled([column], lambda filled: filled.providers(column)), rows)
        _account_for_blanks(provider, item_ids, "provider", items.table.name)
    if item_groups:
        item_group = _look_up(item_groups, rows)
        _account_for_blanks(item_group, item_ids, "group", items.table.name)
    return Population(
        [],
        item_ids,
        catalogue_given=True,
        provider=provider,
        item_group=item_group,
        unmatched=Unmatched(items_outside_catalogue=len(outside_ids)),
        weight_column=side_tables.weight,
        outside_ids=outside_ids,
    )


def user_columns(side_tables: SideTables) -> UserColumns | None:
    """Return what is used of the users' attributes, if anything is."""
    if not (users := side_tables.table_of("user")):
        return None
    group = _groups_of("user", side_tables)
    weight = None if side_tables.weight is None else users.weights(side_tables.weight)
    if group is None and weight is None:
        notices.no_effect(users.table.name, f"{setting('sensitive')} names none of its columns")
        return None
    return UserColumns(users.table.name, users.ids, weight, group)


def with_held_out_items(population: Population, table: str, ids: list[str]) -> Population:
    """Account for the held-out items that are outside the catalogue."""
    item_ids, catalogue_given = population.item_ids + population.outside_ids, population.catalogue_given
    item = places(ids, item_ids)
    if strangers := picked(ids, item < 0):
        if len(strangers) == len(item) and catalogue_given:
            raise no_match(item_ids, "items of the catalogue", table, strangers)
        require_same_spelling(table, strangers, unclaimed(item_ids, item), item_ids)
        # Without a catalogue it is usual that some of what users chose was never listed.
        suspect = catalogue_given or len(strangers) == len(item)
        (notices.warn if suspect else notices.note)(
            "held-out-items-outside-catalogue",
            f"{len(strangers):,} of the {len(item):,} items of {table}, such as {strangers[0]!r}, are "
            f"{'not in the catalogue' if catalogue_given else 'in no list'}. Their rows count as misses.",
            len(strangers),
        )
    return replace(population, unmatched=replace(population.unmatched, held_out_items_outside_catalogue=len(strangers)))


def _groups_of(owner: Owner, side_tables: SideTables) -> Categorical | None:
    """Return a group, or -1, for each id of the users' table or the items', if it holds any sensitive column."""
    sensitive, threshold = side_tables.sensitive, side_tables.threshold
    require(threshold is None or bool(sensitive), f"{setting('threshold')} splits a column of {setting('sensitive')}.")
    holders = [_holder(column, side_tables.attributes) for column in sensitive]
    found = [(holder.table, holder.table.column(name)) for holder, name in zip(holders, sensitive, strict=True)]
    cuts = groups.thresholds_for(found, threshold)
    if not (own := [place for place, holder in enumerate(holders) if holder.owner == owner]):
        return None
    cut = threshold if any(cuts[place] is not None for place in own) else None
    columns = [sensitive[place] for place in own]
    return holders[own[0]].where_filled(columns, partial(Attributes.groups, columns=columns, threshold=cut))


def _holder(column: str, attributes: Sequence[Attributes]) -> Attributes:
    if (holder := holder_of(column, attributes)) is None:
        listing = " ".join(f"{one.table.name} has: {', '.join(one.table.columns[:30])}." for one in attributes)
        raise FairrecError(f"No table of attributes has a column {column!r}. {listing} Name one of those.")
    return holder


def _look_up(values: Categorical, rows: Ints) -> Categorical:
    """Return the values at some rows, with -1 for the row -1, and without the names that none of them has."""
    codes = np.append(values.codes, np.int32(-1))[rows]
    return Categorical(codes, values.names).only(tally(codes, len(values.names) + 1)[:-1] > 0)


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
        if len(strangers) == len(item_ids):
            raise no_match(item_ids, "items of the lists", items.table.name, others)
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
