"""The sets of lists that one evaluation compares: the arms of a test, or algorithms. One of them is the reference."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ..data.ids import places, union
from ..runtime.arrays import Ints
from ..runtime.errors import FairrecError, UsageError, setting
from ..runtime.limits import MAX_GROUPS
from ..runtime.words import listing
from ..tables.table import Table
from ..tables.values import MISSING_MARKERS, group_key

NEARLY_ALL = 0.9
_NAMES_OF_CONTROLS = (
    r"\b(control|ctrl|baseline|holdout|incumbent|production|current|today)",
    r"\b(a|0|off|old|false)$",
)
"""The surer ones are first: beside `control`, an arm `A` is a treatment."""


class ArmColumn:
    """Splits a table, or each of its batches, by a column. Spellings of an arm are one, as those of a group are."""

    def __init__(self, column: str | None) -> None:
        self._column = column
        self._names: dict[str, str] = {}

    def rows_of_each(self, table: Table, label: str) -> Iterator[tuple[str, Ints | None]]:
        """Yield each arm's name and rows, in the order in which they first appear.

        Without a column there is one arm, which has the `label`, and None stands for all the rows.
        """
        if self._column is None:
            yield label, None
            return
        spelled = table.spellings(table.column(self._column))
        keys = [group_key(name) for name in spelled.names]
        if len({*keys, *self._names}) > MAX_GROUPS:
            raise FairrecError(
                f"The column {self._column!r} of {table.name} has more than the limit of {MAX_GROUPS} values. "
                f"With {setting('by')}, name the one that says which arm or algorithm a row is of."
            )
        if marker := next((name for name in spelled.names if name.lower() in set(MISSING_MARKERS) - {"none"}), None):
            problem = f"{marker!r} may mark rows that are in no arm. Drop those, or give the arm a longer name."
            raise table.fault(spelled.first_row_of(marker), table.column(self._column), problem)
        arm = np.array([keys.index(key) for key in keys], np.int16).take(spelled.codes)
        for rows in sorted(
            (np.flatnonzero(arm == code) for code in set(map(keys.index, keys))), key=lambda rows: int(rows[0])
        ):
            yield self._names.setdefault(keys[arm[rows[0]]], spelled.at(int(rows[0]))), rows


def reference_among(names: Sequence[str], against: str) -> int:
    """Return the place of the one that `against` names, in any spelling. A file may go by its path or its stem."""
    for spell in str, group_key, lambda name: Path(name).name, lambda name: Path(name).stem:
        if len(found := [place for place, name in enumerate(names) if spell(name) == spell(against)]) == 1:
            return found[0]
    raise UsageError(f"{setting('against')} must name one of {listing(names)}, and not {against!r}.")


def require_sure_reference(names: Sequence[str]) -> None:
    """Refuse to gate against the first arm by default, if the name of another says that it is the control."""
    words = {name: group_key(Path(name).stem).replace("_", " ") for name in names}
    found = ([name for name in names if re.search(pattern, words[name])] for pattern in _NAMES_OF_CONTROLS)
    controls = next(filter(None, found), None)
    if controls and names[0] not in controls:
        raise UsageError(
            f"The reference would be {names[0]!r}, which comes first, so the limits would be on {controls[0]!r}. "
            f"Say which it is, as with {setting('against', controls[0])}."
        )


def users_in_common(user_ids: Sequence[list[str]]) -> Ints:
    """Return how many users each two of some sets share. The counts of different buckets add up."""
    everyone = union(user_ids)
    is_in = np.zeros((len(user_ids), len(everyone)), bool)
    for row, ids in zip(is_in, user_ids, strict=True):
        row[places(ids, everyone)] = True
    return np.array([[np.count_nonzero(one & other) for other in is_in] for one in is_in])


def are_for_same_users(in_common: Ints) -> bool:
    """Whether the largest of some sets of users holds nearly all of each other. Any that one lacks has no list."""
    sizes = in_common.diagonal()
    return bool((in_common[sizes.argmax()] / sizes >= NEARLY_ALL).all())
