"""Put several files of lists on one footing: the same users, the same catalogue and the same number of positions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data.attributes import Attributes
from ..data.ids import picked, places, spelling_hint, unclaimed, union
from ..runtime import progress
from ..runtime.arrays import Categorical, Floats, Ints, compact
from ..runtime.errors import FairrecError, setting
from ..runtime.hashing import fingerprint
from .held_out import Interactions
from .list_reading import Lists
from .metrics import ListMetrics
from .population import Population, gather_population, no_match
from .totals import Shown, Totals, add_up

MAX_POSITIONS = 1_000_000


@dataclass(frozen=True)
class Footing:
    """Files of lists, cut to one number of positions, with the population that they all are measured on."""

    files: list[Lists]
    positions: int
    population: Population
    held_out_name: str

    def add_up(self, lists: Lists, curve: Floats) -> Totals:
        """Return the totals of one of the files, with its rows kept for the verdicts."""
        user = places(lists.user.names, self.population.user_ids)
        item = places(lists.item.names, self.population.item_ids)
        shown = Shown(
            user.take(lists.user.codes), item.take(lists.item.codes), lists.position, lists.probability, lists.repeat
        )
        totals = add_up(self.population, [shown], curve, keep_rows=True)
        if lists.per_user is None:
            return totals
        requests = np.ones(len(self.population.user_ids), np.int64)
        requests[user] = lists.per_user
        return totals.over_requests(requests)

    def require_held_out_users(self, lists: Lists, totals: Totals) -> None:
        """Refuse lists that are for none of the held-out users. An NDCG of 0 would say nothing about them."""
        held_out, ids = self.population.held_out, self.population.user_ids
        if held_out and not totals.filled[held_out.rows > 0].any():
            served, judged = picked(ids, totals.filled > 0), picked(ids, held_out.rows > 0)
            raise no_match(served, f"users of {lists.name}", self.held_out_name, judged)

    def warn_of_flaws(self, lists: Lists, totals: Totals, delivery: ListMetrics) -> None:
        """Warn of users without a list, of short lists and of repeated items."""
        ids = self.population.user_ids
        if unserved := picked(ids, totals.filled == 0):
            scoring = " Those with held-out rows score 0." if self.population.held_out else ""
            progress.warn(
                f"{lists.name} has no list for {len(unserved):,} of the {len(ids):,} users, such as {unserved[0]!r}."
                f"{scoring}{spelling_hint(unserved, picked(ids, totals.filled > 0))}"
            )
        if delivery.short_lists:
            progress.warn(
                f"{lists.name} has short lists: {delivery.short_lists:,} of the {len(ids):,} users get fewer than "
                f"{self.positions:,} items. To measure fewer positions, set {setting('positions')}."
            )
        if delivery.repeated_items:
            progress.warn(
                f"{delivery.repeated_items:,} rows of {lists.name} repeat an item within a user's list. "
                "They count as exposure, but not as a second hit."
            )


def common_footing(
    files: Sequence[Lists],
    attributes: Sequence[Attributes],
    held_out: Interactions | None,
    *,
    positions: int | None,
    provider: str | None,
    sensitive: Sequence[str],
    threshold: float | None,
) -> Footing:
    """Gather the users of all the files and of the held-out rows, and the items that any file shows.

    Without `positions`, all that any file uses count. The other settings are those of `gather_population`.
    """
    positions = int(positions or _longest_list(files))
    cut = [_top_of(lists, positions) for lists in files]
    for lists in cut[1:]:
        _warn_of_other_spellings(lists, cut[0])
    user_ids = [lists.user.names for lists in cut]
    population = gather_population(
        union([*user_ids, held_out.user.names] if held_out else user_ids),
        union([lists.item.names for lists in cut]),
        attributes,
        provider=provider,
        sensitive=sensitive,
        threshold=threshold,
        held_out=held_out,
    )
    return Footing(cut, positions, population, held_out.name if held_out else "")


def _longest_list(files: Sequence[Lists]) -> int:
    """Return the last position that any of the files uses."""
    longest = max(files, key=lambda lists: int(lists.position.max()))
    if (positions := int(longest.position.max()) + 1) > MAX_POSITIONS:
        raise FairrecError(
            f"{longest.name} has a position of {positions:,}, past the limit of {MAX_POSITIONS:,}. "
            f"Check that positions start again for each user, or set {setting('positions')}."
        )
    return positions


def _top_of(lists: Lists, positions: int) -> Lists:
    """Keep what is shown within the first positions, just as if the file held nothing else. All its users stay."""
    shown = lists.position < positions
    if not shown.all():
        progress.note(f"{(~shown).sum():,} rows of {lists.name} lie past position {positions}, and are left out.")
    if lists.probability is not None:
        shown &= lists.probability > 0
    if shown.all():
        return lists
    if not shown.any():
        raise FairrecError(f"{lists.name} shows nothing within {positions:,} positions. Check the file.")
    return replace(
        lists,
        user=Categorical(lists.user.codes[shown], lists.user.names),
        item=compact(Categorical(lists.item.codes[shown], lists.item.names)),
        position=lists.position[shown],
        probability=None if lists.probability is None else lists.probability[shown],
        repeat=None if lists.repeat is None else lists.repeat[shown],
    )


def _warn_of_other_spellings(lists: Lists, first: Lists) -> None:
    """Warn if a file seems to spell items otherwise than the first, which would count each of them twice."""
    shared = places(lists.item.names, first.item.names)
    if hint := spelling_hint(picked(lists.item.names, shared < 0), unclaimed(first.item.names, shared)):
        progress.warn(f"{lists.name} has items that {first.name} seems to spell otherwise.{hint}")


def lists_fingerprint(lists: Lists) -> str:
    """Return a digest of what a file shows, whatever the order of its rows."""
    extras = [column for column in (lists.probability, lists.per_user) if column is not None]
    return fingerprint(*_digestible(lists.user), *_digestible(lists.item), lists.position, *extras)


def population_fingerprint(population: Population) -> str:
    """Return a digest of the users, the catalogue, their groups and providers, and the held-out rows."""
    columns = (population.provider, population.item_group, population.user_group)
    return fingerprint(
        "\0".join(population.user_ids),
        "\0".join(population.item_ids),
        *(fingerprint(*_digestible(column)) if column else "" for column in columns),
        population.held_out.pairs if population.held_out else "",
    )


def _digestible(column: Categorical) -> tuple[str, Ints]:
    return "\0".join(column.names), column.codes.astype(np.int32, copy=False)
