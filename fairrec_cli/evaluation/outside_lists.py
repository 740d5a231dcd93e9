"""Anyone's lists, or policy, set in one of our markets so that they can be measured beside ours."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..data.ids import places
from ..data.pairs import pair_keys
from ..data.records import Params
from ..measure.list_reading import read_lists
from ..measure.totals import Shown
from ..ranking.market import Market
from ..ranking.policy import Placements
from ..ranking.relevance import entries
from ..runtime import progress
from ..runtime.arrays import Ints, Mask
from ..runtime.errors import FairrecError, setting
from ..runtime.hashing import fingerprint
from ..tables.columns import Layout
from ..tables.reading import Source
from ..tables.unpack import inner_path
from .markets.named_market import NamedMarket


@dataclass(frozen=True)
class OutsideLists:
    """Lists from elsewhere."""

    policy: Placements
    """The rows that the market allows, on which utility and welfare are measured."""
    shown: Shown
    """Those and any other rows for the market's users and the catalogue's items, which count for exposure and hits."""
    params: Params
    """What tells their record from another's."""


def read_outside_lists(source: Source, named: NamedMarket, layout: Layout) -> OutsideLists:
    """Read lists or a policy, and warn of every row that cannot count in full."""
    lists, market = read_lists(source, layout), named.market
    user = places(lists.user.names, named.user_ids)[lists.user.codes]
    item = places(lists.item.names, named.population.item_ids)[lists.item.codes]
    probability = np.ones(len(user)) if lists.probability is None else lists.probability
    counted = np.ones(len(user), bool)
    for fits, why in (
        (user >= 0, "their users are not in this market"),
        (item >= 0, "their items are not in this market"),
        (lists.position < market.positions, f"they lie past {setting('positions')}"),
    ):
        if dropped := int((counted & ~fits).sum()):
            progress.warn(f"{dropped:,} rows of {lists.name} count for nothing, as {why}.")
        counted &= fits
    allowed = counted & _allowed(market, user, item)
    if not allowed.any():
        raise FairrecError(
            f"No row of {lists.name} can be shown in this market. "
            f"Check the ids, {setting('users')} and {setting('items')}."
        )
    if forbidden := int((counted & ~allowed).sum()):
        progress.warn(
            f"{forbidden:,} rows of {lists.name} add nothing to utility or welfare, as their pairs may not be shown. "
            "They do count in the figures of exposure and quality."
        )
    if without := market.users - len(np.unique(user[counted])):
        progress.warn(f"{lists.name} shows nothing to {without:,} of the market's {market.users:,} users.")
    policy = Placements.from_entries(
        market.users, user[allowed], item[allowed], lists.position[allowed], probability[allowed]
    )
    name = inner_path(Path(source)).name if isinstance(source, str | Path) else "DataFrame"
    shown = Shown(user, item, lists.position, lists.probability).take(counted)
    return OutsideLists(policy, shown, {"file": name, "file_fingerprint": fingerprint(*vars(policy).values())})


def _allowed(market: Market, user: Ints, item: Ints) -> Mask:
    """Return which of some pairs, in any order, may be shown."""
    order, allowed = np.argsort(user), np.zeros(len(user), bool)
    in_order = user[order]
    for users, piece in market.pieces():
        rows = order[in_order.searchsorted(users[0]) : in_order.searchsorted(users[-1], "right")]
        pairs = pair_keys(*entries(piece.relevance.read())[:2])
        if len(pairs):
            asked = pair_keys(user[rows] - users[0], item[rows])
            allowed[rows] = pairs.take(pairs.searchsorted(asked), mode="clip") == asked
    return allowed
