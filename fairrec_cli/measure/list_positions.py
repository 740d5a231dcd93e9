"""Read the positions of lists, and the probabilities of a policy."""

from contextlib import suppress

import numpy as np

from ..data.pairs import first_repeat, pair_keys
from ..data.score_column import account_for_unscored, lacks_item, read_scores_of_rows
from ..runtime import notices
from ..runtime.arrays import Floats, Ints, Mask, tally
from ..runtime.errors import FairrecError, setting
from ..runtime.postponed import about_all, same_for_all
from ..tables.columns import is_own_name
from ..tables.table import Table
from .list_order import ListRows, Order, order_by_key, order_by_score, stable_order

_LAST_POSITION = 2**30
_SLACK = 1e-4
"""How far from 1 the probabilities in a file may add up, as they may have been rounded."""


def order_by_position(rows: ListRows, column: int) -> Order:
    """Put rows in the order of a column whose lowest goes first: positions, ranks, or distances that the user named."""
    score = rows.table.peek("score")
    is_shown = _shown_rows(rows.table, score)
    account_for_unscored(rows.table, is_shown)
    rows = rows.where(is_shown)
    if not is_shown.any():
        return Order.of_none(rows)
    table, owner, item, _ = rows
    numbers, is_named = table.numbers(column), table.flagged("position") is not None
    if is_named and same_for_all(
        table.name, "it holds distances, not positions", _are_distances(rows, column, numbers)
    ):
        return order_by_key(rows, column, -numbers)
    if score is not None and not is_named and _are_mostly_gaps(owner.codes, numbers):
        raise FairrecError(
            f"By its {table.columns[column]!r}, most positions of {table.name} would be empty, so that may rank "
            f"something else. Name it with {setting('position_column')} if it holds the positions, or else "
            f"name {table.columns[score]!r} with {setting('score_column')}."
        )
    position = _positions(rows, column, numbers)
    if (probability := _policy_probabilities(rows, position)) is not None:
        rows.require_unmerged(position, column)
        _require_policy(rows, position, probability)
        order: Ints = np.lexsort((item.codes, pair_keys(owner.codes, position)))
        return Order(rows, order, position[order], probability[order])
    order = stable_order(owner.codes)
    is_in_order = (np.diff(pair_keys(owner.codes, position)[order]) > 0).all()
    if not is_named and table.flagged("score") is not None:
        has_ties = not is_in_order and first_repeat(owner.codes, position) is not None
        if same_for_all(table.name, "its positions have ties, so that its scores give the order", has_ties):
            return order_by_score(rows)
    if not is_in_order:
        order = _without_copies(rows, column, position)
    return Order(rows, order, position[order])


def _shown_rows(table: Table, score: int | None) -> Mask:
    """Return which rows are not ruled out and do not just fill up a list. A mere lack of a score hides no item."""
    is_shown = None
    if score is not None:
        with suppress(FairrecError):  # the order does not depend on it, so it may hold anything
            is_shown = np.asarray(read_scores_of_rows(table, score) != -np.inf)
        same_for_all(table.name, "its scores are numbers", is_shown is not None)
    return ~lacks_item(table) if is_shown is None else is_shown


def _are_distances(rows: ListRows, column: int, numbers: Floats) -> bool:
    """Whether a column that the user named gives the order alone. Positions are whole, and most lists start at 1."""
    table, owner = rows.table, rows.owner.codes
    if (numbers % 1).any() or is_own_name(table.columns[column], "position"):
        return bool((numbers % 1).any())
    if 2 * len(np.unique(owner[numbers <= 1])) < len(np.unique(owner)):
        return True
    if _are_mostly_gaps(owner, numbers):
        raise FairrecError(
            f"The column {table.columns[column]!r} of {table.name} may hold positions, most of which are empty, or "
            "distances. If they are positions, give it the header 'position'. If they are distances, add 2 to each."
        )
    return False


def _are_mostly_gaps(owner: Ints, numbers: Floats) -> bool:
    """Whether the mean position is over twice what it would be in lists without gaps."""
    sizes = np.bincount(owner)
    return bool(numbers.sum() > sizes @ (sizes + 1))


def _positions(rows: ListRows, column: int, numbers: Floats) -> Ints:
    """Read positions that count from 1, or from 0 if any is 0, and return them from 0."""
    if_fractions = f" To go by its order alone, lowest first, name it with {setting('position_column')}."
    whole = whole_positions(rows.table, column, numbers, if_fractions)
    table, owner, zeros = rows.table, rows.owner, np.flatnonzero(whole == 0)
    with_zero, lists = len(np.unique(owner.codes[zeros])), np.count_nonzero(tally(owner.codes, len(owner.names)))
    first = table.where(int(zeros[0])) if with_zero else ""
    about_all(_check_zeros, (table.name, table.columns[column]), with_zero, lists, first)
    return whole if same_for_all(table.name, "its positions count from 0", with_zero > 0) else whole - 1


def whole_positions(table: Table, column: int, numbers: Floats, if_fractions: str = "") -> Ints:
    """Return a column's numbers as whole ones, and refuse any that is no position."""
    whole = numbers.clip(0, _LAST_POSITION).astype(np.int32)
    if (odd := whole != numbers).any():
        remedy = if_fractions if numbers[odd.argmax()] % 1 else ""
        raise table.fault(int(odd.argmax()), column, f"positions are whole numbers from 1, or from 0.{remedy}")
    return whole


def _check_zeros(subject: tuple[str, str], with_zero: int, lists: int, first: str) -> None:
    """Positions count from 0 if any is 0. Refuse that if most lists have no 0, as a stray one would shift them all."""
    table, column = subject
    if 0 < 2 * with_zero < lists:
        raise FairrecError(
            f"{first}, column {column!r}: only {with_zero:,} of the {lists:,} lists have a position 0, and counting "
            "from 0 would move all the others down a place. Mend those rows, or add 1 to every position if they do "
            "count from 0."
        )
    if 0 < with_zero < lists:
        notices.warn(
            "empty-first-position",
            f"The {column!r} of {table} counts from 0, so {lists - with_zero:,} lists that have "
            "no 0 start with an empty position.",
            int(lists - with_zero),
        )


def _policy_probabilities(rows: ListRows, position: Ints) -> Floats | None:
    """Return a policy's probabilities, or None for plain lists, whose `probability` is a predicted chance of a click.

    A policy has items that share a position. It fills each list's first for certain, or else they trade places.
    """
    table, owner, item, _ = rows
    if (column := table.find("probability")) is None:
        return None
    if first_repeat(owner.codes, position) is not None:
        probability = table.numbers(column)
        if probability.min() < 0:
            raise table.fault(int(probability.argmin()), column, "a probability cannot be negative.")
        of_first = tally(owner.codes, len(owner.names), probability * (position == 0))
        fills_first = of_first.any() and (np.abs(of_first[of_first > 0] - 1) <= _SLACK).all()
        if fills_first or first_repeat(owner.codes, item.codes) is not None:
            same_for_all(table.name, "it is a policy", True)
            return probability
    with suppress(FairrecError):
        if (table.numbers(column) == 1).all():  # as a policy it would mean the same
            return None
    same_for_all(table.name, "it is a policy", False)
    text = f"{table.name} is no policy, so its {table.columns[column]!r} is not taken for a chance of being shown."
    notices.note("probability-unused", text)
    return None


def _require_policy(rows: ListRows, position: Ints, probability: Floats) -> None:
    """Refuse probabilities that add up to over 1 for a user's item or position."""
    for what, other in ("item", rows.item.codes), ("position", position):
        _, pair = np.unique(pair_keys(rows.owner.codes, other), return_inverse=True)
        if (over := np.bincount(pair, probability)[pair] > 1 + _SLACK).any():
            row = int(np.flatnonzero(over)[-1])
            raise rows.repeated(row, what, position[row], "Its probabilities add up to more than 1. Mend them.")


def _without_copies(rows: ListRows, column: int, position: Ints) -> Ints:
    """Return the rows in order of list and position. One that copies another in a log is left out."""
    keys, items = pair_keys(rows.owner.codes, position), rows.item.codes
    order = np.argsort(keys)
    if not len(again := np.flatnonzero(np.diff(keys[order]) == 0) + 1):
        return order
    rows.require_unmerged(position, column)
    clashes = again[items[order[again]] != items[order[again - 1]]] if rows.as_logged else again
    if len(clashes):
        row = int(np.flatnonzero(keys == keys[order[clashes[0]]])[-1])
        remedy = (
            f"If these are ranks or distances with ties, name scores with {setting('score_column')}, and no column of "
            f"positions. If not, mend the file. {rows.how_to_separate}"
        )
        raise rows.repeated(row, "position", position[row], remedy)
    about_all(_warn_of_copies, rows.table.name, len(again))
    return np.delete(order, again)


def _warn_of_copies(table: str, copies: int) -> None:
    text = f"{copies:,} rows of {table} repeat an item at the same position, and count once."
    notices.warn("copied-rows", text, copies)
