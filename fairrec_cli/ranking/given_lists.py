"""Anyone's lists, or policy, set in one of our markets so that they can be measured beside ours."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..data.ids import require_no_near_misses
from ..data.records import Params
from ..measure.comparing import served_users, warn_of_users_without_list
from ..measure.impressions import Impressions
from ..measure.list_files import ListFile, read_lists
from ..runtime import notices
from ..runtime.errors import FairrecError, setting
from ..runtime.hashing import fingerprint
from ..runtime.notices import Notice
from ..tables.columns import Layout
from ..tables.reading import Source
from ..tables.unpack import inner_path
from .shard import Handle, Shards


@dataclass(frozen=True)
class GivenLists:
    """Lists from elsewhere."""

    shown: Impressions
    """The rows for the market's users, which count for exposure and hits."""
    allowed: Handle
    """Those of them that the market allows, on which utility and welfare are measured."""
    params: Params
    """What tells their record from another's."""
    notices: list[Notice]
    columns: Sequence[str]


def read_given_lists(source: Source, layout: Layout, shards: Shards) -> GivenLists:
    """Read lists or a policy, hand it to the shards, and warn of every row that cannot count in full."""
    with notices.collecting() as noticed:
        lists = read_lists(source, layout, beside_scores=True)
        shown = _within_market(lists, shards)
        inside = shown.where(shown.item < len(shards.market.population.item_ids))
        handle = shards.adopt(inside)
        _warn_of_rows_outside_catalogue(lists.name, len(shown.item) - len(inside.item))
        allowed = shards.gather(handle)
        assert isinstance(allowed, Impressions)
        if not len(allowed.item):
            raise FairrecError(
                f"No row of {lists.name} can be shown in this market. "
                f"Check the ids, {setting('users')} and {setting('items')}."
            )
        if forbidden := len(inside.item) - len(allowed.item):
            notices.warn(
                "rows-not-allowed",
                f"{forbidden:,} rows of {lists.name} add nothing to utility or welfare, as their pairs may not be "
                "shown. They do count in the figures of exposure and quality.",
                forbidden,
            )
        population = shards.market.population
        warn_of_users_without_list(lists.name, served_users(shown, population), population)
    name = inner_path(Path(source)).name if isinstance(source, str | Path) else "DataFrame"
    digest = fingerprint(allowed.offsets, allowed.item, allowed.position, allowed.row_probability)
    if len(inside.item) < len(shown.item):
        digest = fingerprint(digest, lists.fingerprint)
    return GivenLists(shown, handle, {"file": name, "file_fingerprint": digest}, noticed, lists.columns)


def _warn_of_rows_outside_catalogue(name: str, rows: int) -> None:
    if rows:
        notices.warn(
            "rows-outside-catalogue",
            f"{rows:,} rows of {name} have ids that {setting('item_attributes')} lacks. They add nothing to utility, "
            "and their exposure counts against the lists: as the most shown item's or provider's, and as no group's.",
            rows,
        )


def _within_market(lists: ListFile, shards: Shards) -> Impressions:
    """Return the rows that count at all, as a policy with a list for each of the market's users."""
    population = shards.market.population
    require_no_near_misses(lists.name, lists.user_ids, population.user_ids)
    require_no_near_misses(lists.name, lists.item_ids, population.item_ids)
    rows = lists.among(population)
    user, item, probability = rows.row_user, rows.item, rows.row_probability.copy()
    if population.catalogue_given:  # ids that it lacks get a number past those of all held-out items, so none is a hit
        last_held_out = population.held_out.items.max(initial=0) if population.held_out else 0
        item = np.where(item < 0, max(len(population.item_ids), int(last_held_out) + 1), item)
    for fits, why in (
        (user >= 0, "their users are not in this market"),
        (item >= 0, "their items are not in this market"),
        (rows.position < len(shards.curve), f"they lie past {setting('positions')}"),
    ):
        if dropped := int((probability[~fits] > 0).sum()):
            text = f"{dropped:,} rows of {lists.name} count for nothing, as {why}."
            notices.warn("rows-outside-market", text, dropped)
        probability[~fits] = 0.0
    return Impressions.policy_of(shards.market.users, user, item, rows.position, probability)
