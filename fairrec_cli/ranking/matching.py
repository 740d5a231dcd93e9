"""Match the ids of a table of exclusions or of hits with those of a market, and account for any that it lacks."""

from collections.abc import Sequence

from ..data.ids import picked, places, require_same_spelling, unclaimed
from ..measure.interactions import Interactions
from ..runtime import notices
from ..runtime.errors import FairrecError
from ..runtime.postponed import about_all
from .relevance import Candidates
from .scores import Sample, Scores, is_numbered


def has_every_item(scores: Scores, sample: Sample) -> bool:
    """Whether all the items that the recommender knows are in the market, and not only some candidates."""
    return not isinstance(scores.values, Candidates) and sample.items in (None, "all")


def account_for_users(rows: Interactions, scores: Scores) -> None:
    """Say which of a table's users are not in the market."""
    account_for_ids(rows.name, "users", rows.user.names, scores.user_ids, should_all_match=False)


def account_for_items(
    rows: Interactions, scores: Scores, sample: Sample, is_seen: bool, pinned: Sequence[str] = ()
) -> None:
    """Say which of a table's items are not in the market.

    `is_seen` says that the recommender was trained on these rows, and so should know all their items. `pinned` has the
    items that may be shown without a score.
    """
    # Where every item has a score, an item that matches none is a sign that the two files number them differently.
    should_know_items = has_every_item(scores, sample) and (is_seen or is_numbered(scores.item_ids))
    ids = [*scores.item_ids, *pinned] if pinned else scores.item_ids
    account_for_ids(rows.name, "items", rows.item.names, ids, should_know_items)


def account_for_ids(table: str, owners: str, own: list[str], ids: list[str], should_all_match: bool) -> None:
    """Say which of a table's `own` ids are not among the market's. A table that shares none of them is refused."""
    found = places(own, ids)
    if strangers := picked(own, found < 0):
        require_same_spelling(table, strangers, unclaimed(ids, found), ids)
    hint = f" The market's {owners} go by their numbers, from 0." if ids and is_numbered(ids) else ""
    about_all(_account_for_strangers, (table, owners, should_all_match), len(own), len(strangers), strangers, ids, hint)


def _account_for_strangers(
    subject: tuple[str, str, bool], own: int, count: int, strangers: list[str], ids: list[str], hint: str
) -> None:
    table, owners, should_all_match = subject
    if count == own > 0:
        raise FairrecError(
            f"{table} has none of the market's {owners}: it has {strangers[0]!r} and the market {ids[0]!r}.{hint} "
            "Check that it is the right file. If it is, leave it out, as it has no bearing on this market."
        )
    if count:
        (notices.warn if should_all_match else notices.note)(
            "ids-outside-market",
            f"{count:,} of the {own:,} {owners} of {table}, such as {strangers[0]!r}, "
            f"are not in this market, so their rows have no effect.{hint}",
            count,
        )
