"""The uniform policy, under which every allowed item is equally likely at every position.

It has too many rows to write out unless someone asks for them, so its totals are worked out from the relevance.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..measure.impressions import Impressions
from ..measure.population import Users
from ..measure.totals import Totals
from ..runtime.arrays import Floats, Ints, offsets_of, places_in_runs
from ..runtime.compiled import bare_kernel
from .relevance import Block, Piece, Relevance, entries, places_of, row_of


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
    utility, (allowed, held_out) = np.zeros(len(users)), np.zeros((2, len(users)), np.int64)
    for piece in pieces:
        block, run = piece.read(), slice(piece.users[0], piece.users[-1] + 1)
        values = truth.take(piece.users).read().values if truth else block.values
        group, weight = users.group[run], users.weight[run]
        _add_uniform(block, values, group, weight, curve, exposure, impact, allowed[run], utility[run])
        if users.held_out:
            places = places_of(users.held_out.take(piece.users), block)
            held_out[run] = np.diff(places[block.values[places] >= 0].searchsorted(block.offsets))
    filled = np.minimum(allowed, len(curve))
    totals = Totals.of_users(users, exposure, impact, filled.astype(float), utility, best, len(curve))
    return replace(totals, hits=[_hits(users, held_out / np.maximum(allowed, 1), filled)] if users.held_out else [])


def _hits(users: Users, chance: Floats, filled: Ints) -> Impressions:
    """Each position that a user's list fills has the same chance of a hit, though of no one item."""
    sizes = np.where(chance > 0, filled, 0)
    offsets, position = offsets_of(sizes), places_in_runs(sizes)
    return Impressions(users.number, offsets, np.full(len(position), -1, np.int32), position, np.repeat(chance, sizes))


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
