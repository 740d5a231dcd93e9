"""A market as the DataFrames that a re-ranker is given, and the check of the lists that it returns.

Ids are plain text, as pandas groups and joins its categories in surprising ways.
"""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ..data.groups import Owner
from ..data.ids import places, spelling_hint
from ..measure.impressions import Impressions
from ..measure.interactions import Interactions
from ..ranking.market import Market
from ..ranking.relevance import entries, pieces_of
from ..runtime.arrays import NO_IDS, Categorical, Ints, places_in_runs, tally
from ..runtime.errors import FairrecError
from ..runtime.hashing import id_keys
from ..tables.columns import Layout
from ..tables.reading import read_table
from ..tables.writing import id_column

if TYPE_CHECKING:
    import pandas as pd

BYTES_PER_PAIR = 120
"""For the scores as a DataFrame, and a re-ranker's own copies."""
_COLUMNS = ["user", "position", "item"]


def scores_frame(market: Market) -> "pd.DataFrame":
    """Return `user, item, score` for each pair that may be shown.

    A user's rows are together, the best first. The seed decides the order of the users, on which some methods depend.
    """
    population, parts = market.population, []
    arrival = np.argsort(id_keys(population.user_ids, market.seed, "arrival"))
    for piece in pieces_of(market.relevance.take(arrival)):
        user, item, score = entries(piece.read())
        order = np.lexsort((-score, user))
        parts.append((arrival[piece.users][user], item[order], score[order]))
    user, item, score = map(np.concatenate, zip(*parts, strict=True))
    return _frame(
        {"user": id_column(population.user_ids, user), "item": id_column(population.item_ids, item), "score": score}
    )


def items_frame(market: Market) -> "pd.DataFrame":
    """Return the catalogue: `item`, the columns of its attributes, and `provider`, which is else the item."""
    item_ids, provider = market.population.item_ids, market.population.provider
    providers = id_column(provider.names, provider.codes) if provider else pa.array(item_ids)
    return _frame(_attributes(market, "item", item_ids) | {"provider": providers})


def users_frame(market: Market) -> "pd.DataFrame":
    """Return `user`, and the columns of the users' attributes."""
    return _frame(_attributes(market, "user", market.population.user_ids))


def weights_series(market: Market) -> "pd.Series[float]":
    """Return how often each user's list is seen, by the user's id."""
    population = market.population
    return _frame({"user": population.user_ids, "weight": population.users.weight}).set_index("user")["weight"]


def pairs_frame(rows: Interactions | None) -> "pd.DataFrame":
    """Return `user, item`."""
    user, item = (rows.user, rows.item) if rows else [NO_IDS] * 2
    return _frame({"user": id_column(user.names, user.codes), "item": id_column(item.names, item.codes)})


def _frame(columns: dict[str, Any]) -> "pd.DataFrame":
    """Return a DataFrame that shares no memory with the market, so that a plug-in may change it."""
    frame: pd.DataFrame = pa.table(columns).to_pandas()
    return frame


def _attributes(market: Market, owner: Owner, ids: list[str]) -> dict[str, Any]:
    """Return the ids, and each one's first row of attributes. Columns of text that hold only numbers become those."""
    columns: dict[str, Any] = {owner: pa.array(ids)}
    for attributes in (one for one in market.side_tables.attributes if one.owner == owner):
        table, place = attributes.table, places(ids, attributes.ids)
        first_rows = pa.array(np.unique(attributes.id_of_row.codes, return_index=True)[1][place], mask=place < 0)
        for column, name in enumerate(table.columns):
            values = table.data[column]
            if table.text:
                with suppress(FairrecError):
                    values = pa.array(table.numbers(column, allow_empty=True), from_pandas=True)
            columns.setdefault(name, values.take(first_rows))
    return columns


def returned_lists(returned: Any, market: Market, lengths: Ints) -> Impressions:
    """Take what a re-ranker returned, unless it is anything but a full list for each user, of different items.

    `lengths` has the number of items that each user must get.
    """
    if not set(_COLUMNS) <= set(getattr(returned, "columns", ())):
        has = f" with {', '.join(map(str, returned.columns))}" if hasattr(returned, "columns") else ""
        raise FairrecError(
            f"It must return a DataFrame with user, position and item, not {type(returned).__name__}{has}."
        )
    table, population = read_table(returned[_COLUMNS], Layout(), _COLUMNS), market.population
    user = _known(table.ids(table.need("user")), population.user_ids, "user")
    item = _known(table.ids(table.need("item")), population.item_ids, "item")
    position = table.numbers(table.need("position"))
    sizes = tally(user, market.users)
    if (is_wrong := sizes != lengths).any():
        one = int(is_wrong.argmax())
        raise FairrecError(
            f"{is_wrong.sum():,} of the {market.users:,} users get a list of the wrong length, such as "
            f"{population.user_ids[one]!r}, with {sizes[one]:,} items and not {lengths[one]:,}."
        )
    order = np.lexsort((position, user))
    user, item, place = user[order], item[order], places_in_runs(sizes)
    if (is_wrong := position[order] != place + (position.min() != 0)).any():
        name = population.user_ids[user[is_wrong.argmax()]]
        raise FairrecError(f"The positions of user {name!r} are not 1, 2, 3 and so on, each once.")
    by_item = np.lexsort((item, user))
    if (is_wrong := (np.diff(user[by_item]) == 0) & (np.diff(item[by_item]) == 0)).any():
        raise FairrecError(f"{name_pair(market, user, item, by_item[is_wrong.argmax()])} twice.")
    return Impressions.policy_of(market.users, user, item, place, np.ones(len(user)))


def name_pair(market: Market, user: Ints, item: Ints, row: Any) -> str:
    """Begin a sentence about one row of some lists."""
    return f"User {market.population.user_ids[user[row]]!r} is shown {market.population.item_ids[item[row]]!r}"


def _known(ids: Categorical, own: list[str], what: str) -> Ints:
    found = places(ids.names, own)
    if strangers := [name for name, place in zip(ids.names, found, strict=True) if place < 0]:
        raise FairrecError(
            f"It returned {len(strangers):,} {what}s that it was not given, such as {strangers[0]!r}."
            f"{spelling_hint(strangers, own)}"
        )
    return found[ids.codes]
