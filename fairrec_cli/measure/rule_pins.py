"""Pins: read them, refuse those that clash, and set them among a population's users and items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..data.ids import no_match, picked, places, places_of_rows, spelling_hint, unclaimed
from ..runtime import notices
from ..runtime.arrays import Categorical, Ints
from ..runtime.errors import FairrecError, setting
from ..runtime.limits import MAX_POSITIONS
from ..runtime.postponed import about_all
from ..tables.columns import Layout
from ..tables.reading import read_table
from ..tables.toml_files import refuse_unless, require_known
from .rule_quotas import RuledItems
from .rule_statements import from_numpy
from .rules import Pin


@dataclass(frozen=True, kw_only=True)
class StatedPin:
    """The rows of a table of pins, or one row that holds for every user."""

    name: str
    text: str
    user: Categorical | None
    position: Ints
    """From 0."""
    item: Categorical
    table: Path | None = None


def stated_pin(entry: Mapping[str, Any], name: str, folder: Path, layout: Layout) -> StatedPin:
    """Check one pin, and read its table if it has one. That is sought from `folder`."""
    require_known(entry, ("item", "position", "table"))
    item, position, table = (from_numpy(entry.get(key)) for key in ("item", "position", "table"))
    refuse_unless((item is None) != (table is None), "Give it either `item` or `table`, and not both.")
    if table is not None:
        refuse_unless(position is None, "A table holds its own positions. Remove `position`.")
        refuse_unless(isinstance(table, str | PathLike) and table, f"`table` takes a file's path, not {table!r:.60}.")
        return _read_pins(folder / table, name, layout)
    refuse_unless(
        isinstance(item, str | int) and not isinstance(item, bool) and str(item).strip(),
        f'`item` takes one id, such as "sku-17", not {item!r}.',
    )
    refuse_unless(
        type(position) is int and 1 <= position <= MAX_POSITIONS,
        f"Give it a `position`: a whole number from 1 to {MAX_POSITIONS:,}, without quotes.",
    )
    only = Categorical(np.zeros(1, np.int32), [str(item).strip()])
    text = f"item {only.names[0]} at position {position} in every list"
    return StatedPin(name=name, text=text, user=None, position=np.array([position - 1], np.int32), item=only)


def _read_pins(path: Path, name: str, layout: Layout) -> StatedPin:
    table = read_table(path, replace(layout, position_column=None).where_present(), ("user", "item", "position"))
    if (column := table.find("position")) is None:
        raise FairrecError(f"{table.name} has no position column. Give it the header: user, position, item.")
    position = table.numbers(column)
    whole = position.clip(1, MAX_POSITIONS).astype(np.int32)
    if (odd := whole != position).any():
        raise table.fault(int(odd.argmax()), column, "a pin's position is a whole number from 1. Mend it.")
    user, item = table.ids(table.need("user")), table.ids(table.need("item"))
    return StatedPin(name=name, text=f"the pins of {path.name}", user=user, position=whole - 1, item=item, table=path)


def require_no_clash(pins: Sequence[StatedPin]) -> None:
    """Refuse two pins on one position of a user's list, and an item that is pinned twice in it."""
    if not pins:
        return
    users = list(dict.fromkeys(name for pin in pins if pin.user for name in pin.user.names))
    items = list(dict.fromkeys(name for pin in pins for name in pin.item.names))
    owner = np.repeat(np.arange(len(pins)), [len(pin.position) for pin in pins])
    user = np.concatenate([places_of_rows(pin.user, users) if pin.user else [-1] for pin in pins])
    position = np.concatenate([pin.position for pin in pins])
    item = np.concatenate([places_of_rows(pin.item, items) for pin in pins])
    for taken in position, item:
        order = np.lexsort((user, taken))  # a row for every user, -1, comes just before any that it clashes with
        before, after = order[:-1], order[1:]
        clashes = np.flatnonzero((taken[before] == taken[after]) & ((user[before] == user[after]) | (user[before] < 0)))
        if len(clashes):
            row, other = after[clashes[0]], before[clashes[0]]
            first, last = sorted((owner[row], owner[other]))
            what = f"Position {position[row] + 1}" if taken is position else f"The item {items[item[row]]!r}"
            whose = f" for user {users[user[row]]!r}" if user[row] >= 0 else ""
            where = "" if first == last else f", here and in pin {first + 1}"
            raise FairrecError(f"{pins[last].name}: {what} is pinned twice{whose}{where}. Keep one.")


def set_pin(stated: StatedPin, user_ids: list[str], catalogue: RuledItems, positions: int) -> Pin:
    """Return a row for each of the users whom the pin concerns."""
    last = int(stated.position.max(initial=0)) + 1
    refuse_unless(
        last <= positions,
        f"Position {last:,} is past the end of lists of {positions:,}. Move the pin, or set "
        f"{setting('positions', last)}.",
    )
    user: Ints
    if stated.user is None:
        user, rows = np.arange(len(user_ids), dtype=np.int32), np.zeros(len(user_ids), np.intp)
    else:
        user = _known_users(stated.user.names, user_ids, str(stated.table))[stated.user.codes]
        rows = np.lexsort((stated.position, user))[np.count_nonzero(user < 0) :]
        user = user[rows]
    item = stated.item.take(rows)
    return Pin(
        text=stated.text, user=user, position=stated.position[rows], item=catalogue.places_of(item.names)[item.codes]
    )


def _known_users(names: list[str], user_ids: list[str], table: str) -> Ints:
    found = places(names, user_ids)
    strangers = picked(names, found < 0)
    hint = spelling_hint(strangers, unclaimed(user_ids, found))
    about_all(_account_for_users, table, len(names), len(strangers), strangers, user_ids, hint)
    return found


def _account_for_users(
    table: str, users: int, left_out: int, strangers: list[str], known: list[str], hint: str
) -> None:
    if left_out == users:
        raise no_match(known, "users of the lists", table, strangers)
    if left_out:
        notices.note(
            "pinned-users-left-out",
            f"{left_out:,} users of {table}, such as {strangers[0]!r}, are not among those of the lists, so "
            f"their pins are left out.{hint}",
            left_out,
        )
