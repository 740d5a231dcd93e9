"""What may not be shown in a market: the pairs that users have seen, and the items that are hidden from everyone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..data.ids import picked, places
from ..data.pairs import Pairs
from ..measure.interactions import Interactions
from ..runtime import notices
from ..runtime.arrays import Ints, Mask
from ..runtime.errors import FairrecError, setting
from .exclusion_tables import HiddenItems
from .matching import account_for_ids, account_for_items, account_for_users, has_every_item
from .relevance import FactorScores
from .scores import Sample, Scores, is_numbered


@dataclass(frozen=True)
class Exclusions:
    """All the tables of `exclude`, set in a market. The first three are None unless some table holds pairs."""

    rows: Interactions | None
    """Those of all the tables of pairs, with their repeats."""
    pairs: Pairs | None
    """The pairs that lie in the market."""
    seen: Ints | None
    """How many items each user has in those tables, whether or not the items are in the market."""
    hidden: Mask | None
    """Which of the market's items nobody may be shown, if there are any."""

    @property
    def contents(self) -> list[str | Ints]:
        """All that is excluded, for a fingerprint."""
        pairs: list[str | Ints] = [self.pairs.offsets, self.pairs.items] if self.pairs else []
        return pairs if self.hidden is None else [*pairs, "hidden", np.flatnonzero(self.hidden)]


def hidden_items(
    tables: Sequence[Interactions | HiddenItems],
    scores: Scores,
    sample: Sample,
    catalogue: list[str],
    pinned: Sequence[str],
) -> Mask | None:
    """Account for the items of all the tables, and return which of the scored ones nobody may be shown, if any."""
    of_pairs = [table for table in tables if isinstance(table, Interactions)]
    require_seen_pairs(scores, sample, tables)
    hidden = _hidden([table for table in tables if isinstance(table, HiddenItems)], scores, catalogue)
    for table in of_pairs:
        _require_same_numbers(table, scores, sample, catalogue)
        account_for_items(table, scores, sample, is_seen=True, pinned=pinned)
    return hidden


def gather_exclusions(tables: Sequence[Interactions | HiddenItems], scores: Scores, hidden: Mask | None) -> Exclusions:
    """Set the tables of pairs in the market of these scores, and account for the users who are not in it."""
    if not (of_pairs := [table for table in tables if isinstance(table, Interactions)]):
        return Exclusions(None, None, None, hidden)
    for table in of_pairs:
        account_for_users(table, scores)
    rows = Interactions.join(of_pairs)
    seen = rows.items_of_each(scores.user_ids)
    return Exclusions(rows, rows.pairs_among(scores.user_ids, scores.item_ids), seen, hidden)


def require_seen_pairs(scores: Scores, sample: Sample, tables: Sequence[Interactions | HiddenItems]) -> None:
    """Factors need either the pairs that they were trained on, or `include_rated` to say that those may be shown."""
    if isinstance(scores.values, FactorScores) and not any(isinstance(table, Interactions) for table in tables):
        if not sample.include_rated:
            raise FairrecError(
                "Factors give their highest scores to what users have seen already, so the lists would be full of "
                f"that. Give {setting('exclude')} a table of the `user, item` pairs that they were trained on, "
                f"or allow such pairs with {setting('include_rated', True)}."
            )
    elif sample.include_rated and scores.rating_scale is None:
        why = f"it applies only to a task, a model, or factors without pairs in {setting('exclude')}"
        notices.no_effect(setting("include_rated"), why)


def _require_same_numbers(table: Interactions, scores: Scores, sample: Sample, catalogue: list[str]) -> None:
    """Refuse items that a matrix has no column for. The table's other rows would then hide the wrong items."""
    if not (has_every_item(scores, sample) and is_numbered(scores.item_ids)) or scores.hides_rated:
        return
    if strangers := picked(table.item.names, places(table.item.names, catalogue) < 0):
        raise FairrecError(
            f"The scores number their items from 0 to {scores.item_ids[-1]}, but {table.name} has {strangers[0]!r}. If "
            "it goes by other ids, it would hide the wrong items: write it in those numbers. If such items only lack "
            f"scores, give a catalogue that has them with {setting('item_attributes')}, or drop their rows."
        )


def _hidden(tables: Sequence[HiddenItems], scores: Scores, catalogue: list[str]) -> Mask | None:
    """Return which of the scored items the tables name, or None if they name none."""
    hidden = np.zeros(len(scores.item_ids), bool)
    for table in tables:
        account_for_ids(table.name, "items", table.ids, catalogue, should_all_match=False)
        hidden |= places(scores.item_ids, table.ids) >= 0
    if not (count := int(hidden.sum())):
        return None
    if hidden.all():
        raise FairrecError(
            f"{setting('exclude')} hides all {count:,} scored items from everyone, so there is nothing to show. "
            "A table with an item column alone must list the items to hide, and not those to keep."
        )
    text = f"{count:,} of the {len(hidden):,} scored items are hidden from everyone. They stay in the catalogue."
    notices.note("hidden-items", text, count)
    return hidden
