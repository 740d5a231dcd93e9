"""The uniform policy, under which every allowed item is equally likely at every position.

It has too many rows to write out unless someone asks for them, so its totals are worked out from the relevance.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.pairs import Pairs
from ..measure.hits import Hits
from ..measure.impressions import Impressions
from ..measure.population import Users
from ..measure.totals import Totals
from ..runtime.arrays import Floats, Ints, offsets_of, places_in_runs, tally
from ..runtime.compiled import bare_kernel
from .relevance import Block, Piece, Relevance, entries, locate, row_of


class Uniform:
    """Stands for the policy where `Impressions` would."""


def uniform_rows(relevance: Block, positions: int) -> Impressions:
    """Write the policy out for some users."""
    user, item, _ = entries(relevance)
    allowed = np.bincount(user, minlength=relevance.users)
    pair, position = np.nonzero(np.arange(positions) < allowed[user, None])
    offsets = offsets_of(allowed * np.minimum(allowed, positions))
    return Impressions(np.arange(len(allowed)), offsets, item[pair], position.astype(np.int32), 1 / allowed[user[pair]])


def uniform_totals(
    pieces: Sequence[Piece], users: Users, curve: Floats, best: Floats, truth: Relevance | None = None
) -> Totals:
    """Return what `add_up` would for the policy's rows. With a `truth`, impact and utility are measured on that."""
    exposure, impact = np.zeros((2, *users.totals_shape))
    (utility, findable, grades), allowed = np.zeros((3, len(users))), np.zeros(len(users), np.int64)
    for piece in pieces:
        block, run = piece.read(), slice(piece.users[0], piece.users[-1] + 1)
        values = truth.take(piece.users).read().values if truth else block.values
        group, weight = users.group[run], users.weight[run]
        _add_uniform(block, values, group, weight, curve, exposure, impact, allowed[run], utility[run])
        if users.held_out:
            findable[run], grades[run] = _findable(users.held_out.take(piece.users), block)
    filled = np.minimum(allowed, len(curve))
    totals = Totals.of_users(users, exposure, impact, filled.astype(float), utility, best, len(curve))
    if not users.held_out:
        return totals
    # Each position that a user's list fills has the same chance of a hit, though of no one item.
    sizes = np.where(findable > 0, filled, 0)
    user = np.repeat(np.arange(len(users)), sizes)
    chance, mean_grade = findable[user] / allowed[user], grades[user] / findable[user]
    return replace(totals, hits=[Hits(users.number[user], places_in_runs(sizes), chance, mean_grade)])


def _findable(held_out: Pairs, block: Block) -> tuple[Floats, Floats]:
    """Return how many of each user's held-out items they may be shown, and the sum of the grades of those."""
    places = locate(block, held_out.users, held_out.items)
    allowed = np.flatnonzero(places >= 0)[block.values[places[places >= 0]] >= 0]
    user, grades = held_out.users[allowed], None if held_out.grades is None else held_out.grades[allowed]
    return tally(user, block.users), tally(user, block.users, grades)


@bare_kernel
def _add_uniform(
    block: Block,
    values: Floats,
    group: Ints,
    weight: Floats,
    curve: Floats,
    exposure: Floats,
    impact: Floats,
    allowed: Ints,
    utility: Floats,
) -> None:
    """A user fills as many positions as they have allowed items, at most, and those items share the attention equally.

    The block says which pairs are allowed, and `values`, which are laid out alike, what each is worth. Exposure and
    impact are weighted, and each user's own utility is not.
    """
    for user in range(len(allowed)):
        items, row = row_of(block, user)
        worth = values[block.offsets[user] : block.offsets[user + 1]]
        count, attention, gained = 0, 0.0, 0.0
        for j in range(len(row)):
            count += row[j] >= 0
        for position in range(min(count, len(curve))):
            attention += curve[position] / count
        group_exposure, group_impact, views = exposure[group[user]], impact[group[user]], weight[user]
        for j in range(len(row)):
            item, share = np.uint64(j if block.dense else items[j]), attention if row[j] >= 0 else 0.0
            gain = worth[j] * share if row[j] >= 0 else 0.0
            group_exposure[item] += share * views
            group_impact[item] += gain * views
            gained += gain
        allowed[user], utility[user] = count, gained
