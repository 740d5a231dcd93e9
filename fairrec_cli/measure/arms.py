"""The sets of lists that one evaluation compares: the arms of a test, or algorithms. One of them is the reference."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ..data.ids import places
from ..data.pairs import pair_keys
from ..runtime.arrays import Ints, Mask
from ..runtime.errors import FairrecError, UsageError, setting
from ..runtime.limits import MAX_GROUPS
from ..runtime.words import listing
from ..tables.table import Table
from ..tables.values import group_key
from .hits import Judged

_NEARLY_ALL, _ALL_BUT_A_FEW, _ENOUGH_ROWS = 0.9, 0.98, 30
_CONTROL = re.compile(r"control|ctrl|baseline|holdout|incumbent|production|current")
_BEYOND_CHANCE, _MATERIAL = 3, 0.05
"""In standard errors, and as a part of the share itself."""


class ArmColumn:
    """Splits a table, or each of its batches, by a column. Spellings of an arm are one, as those of a group are."""

    def __init__(self, column: str | None, label: str) -> None:
        self._column, self._label = column, label
        self._names: dict[str, str] = {}

    def rows_of_each(self, table: Table) -> Iterator[tuple[str, Ints]]:
        """Yield each arm's name and rows, in the order in which they first appear. Without a column there is one."""
        if self._column is None:
            yield self._label, np.arange(len(table))
            return
        spelled = table.spellings(table.column(self._column))
        keys = [group_key(name) for name in spelled.names]
        if len({*keys, *self._names}) > MAX_GROUPS:
            raise FairrecError(
                f"The column {self._column!r} of {table.name} has more than the limit of {MAX_GROUPS} values. "
                f"With {setting('by')}, name the one that says which arm or algorithm a row is of."
            )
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
    controls = [name for name in names if _CONTROL.fullmatch(group_key(name))]
    if controls and names[0] not in controls:
        raise UsageError(
            f"The reference would be {names[0]!r}, which comes first, so the limits would be on {controls[0]!r}. "
            f"Say which it is, as with {setting('against', controls[0])}."
        )


def are_for_same_users(user_ids: Sequence[list[str]]) -> bool:
    """Whether the largest of some sets of users holds nearly all of each other. Any that one lacks has no list."""
    largest = max(user_ids, key=len)
    return all((places(ids, largest) >= 0).mean() >= _NEARLY_ALL for ids in user_ids)


def own_clicks_error(sign: str) -> FairrecError:
    """Return the error for held-out rows that are the clicks on the very lists that they are to judge."""
    return FairrecError(
        f"{sign} Clicks on the lists cannot judge them: only what was shown can be a hit, and users who never clicked "
        f"drop out, so worse lists can score higher. Give a row for each impression, and name its column of clicks "
        f"with {setting('click')}. If the rows are judgements of candidates, hold out only the hits, and give the "
        "lists of only the users who have some."
    )


def require_no_own_clicks(name: str, judged: Judged, is_listed: Mask) -> None:
    """Refuse held-out rows that some lists nearly all show, while many of those lists' users have none."""
    counts, hits = judged.held_out.counts[is_listed], judged.hits
    if (
        counts.sum() < _ENOUGH_ROWS
        or (counts > 0).mean() > _NEARLY_ALL
        or len(hits.user) < _ALL_BUT_A_FEW * counts.sum()
    ):
        return
    assert hits.item is not None
    if (found := len(np.unique(pair_keys(hits.user, hits.item))) / counts.sum()) >= _ALL_BUT_A_FEW:
        raise own_clicks_error(
            f"{name} shows {found:.0%} of its users' held-out rows, and {(counts == 0).mean():.0%} have none."
        )


def require_like_held_out(names: Sequence[str], arms: Sequence[Mask], has_held_out: Mask) -> None:
    """Refuse arms of which unlike shares have held-out rows. A worse arm would lose just its worst-served users."""
    (first, first_size), *others = [(float(has_held_out[arm].mean()), int(arm.sum())) for arm in arms]
    for name, (share, size) in zip(names[1:], others, strict=True):
        pooled = (first * first_size + share * size) / (first_size + size)
        error = math.sqrt(pooled * (1 - pooled) * (1 / first_size + 1 / size))
        if abs(share - first) > max(_BEYOND_CHANCE * error, _MATERIAL * pooled):
            raise FairrecError(
                f"{names[0]} and {name} are for different users, of whom {first:.1%} and {share:.1%} have held-out "
                "rows. Means over only those would hide that difference. To judge a live test, give the log of "
                f"impressions with {setting('click')}, which counts everyone. Or evaluate each by itself."
            )
