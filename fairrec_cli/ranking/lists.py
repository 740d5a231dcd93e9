"""Draw one ranking per user, so that each item lands on each position with the policy's probability."""

import numpy as np

from ..runtime.arrays import Floats, Ints, Keys
from ..runtime.compiled import helper, kernel
from ..runtime.hashing import scramble
from .relevance import Block, row_of

_SLIVER = 1e-12
_scramble = helper(scramble)


@helper
def _uniform(key: np.uint64, draw: int) -> float:
    """Return number `draw` of the key's SplitMix64 stream, in [0, 1)."""
    state = key + np.uint64(draw + 1) * np.uint64(0x9E3779B97F4A7C15)
    return float(_scramble(state) >> np.uint64(11)) / 2.0**53  # type: ignore[arg-type]


@kernel
def draw_uniformly(relevance: Block, positions: int, keys: Keys) -> Ints:
    """Shuffle the first positions of each user's allowed items."""
    lists = np.full((len(keys), positions), -1, np.int32)
    for user in range(len(keys)):
        items, row = row_of(relevance, user)
        deck = items[row >= 0]
        for k in range(min(positions, len(deck))):
            pick = k + int(_uniform(keys[user], k) * (len(deck) - k))
            lists[user, k], deck[pick] = deck[pick], deck[k]
    return lists


@kernel
def draw_by_rounding(
    offsets: Ints, item: Ints, position: Ints, probability: Floats, positions: int, keys: Keys
) -> Ints:
    """Round each user's probabilities to a ranking, and read it off."""
    lists = np.full((len(keys), positions), -1, np.int32)
    for user in range(len(keys)):
        rows = slice(offsets[user], offsets[user + 1])
        items, places, mass = item[rows], position[rows], probability[rows].copy()
        if len(mass) and mass.min() < 1 - _SLIVER:
            _round(items, places, mass, positions, keys[user])
        # Only rounding error can leave two winners for a position or an item. The first stands.
        last = -1
        for entry in range(len(mass)):
            if mass[entry] > 0.5 and items[entry] != last and lists[user, places[entry]] < 0:
                lists[user, places[entry]] = last = items[entry]
    return lists


@kernel
def _round(item: Ints, position: Ints, mass: Floats, positions: int, key: np.uint64) -> None:
    """Dependent rounding of a bipartite graph of positions and items, in place.

    Along a cycle or a maximal path of fractional edges, raise and lower alternate edges until one is whole,
    in a direction drawn so that no expectation changes. Inner nodes keep their totals, so every position
    ends with one item, and no item with two positions.
    """
    edges = len(mass)
    ends = np.empty((edges, 2), np.int64)
    nodes = positions
    for edge in range(edges):
        nodes += edge == 0 or item[edge] != item[edge - 1]
        ends[edge, 0], ends[edge, 1] = position[edge], nodes - 1
    # Each node's edges as a linked list of half-edges, from which whole ones are dropped when met.
    head, following = np.full(nodes, -1), np.empty(2 * edges, np.int64)
    for half in range(2 * edges):
        node = ends[half >> 1, half & 1]
        following[half], head[node] = head[node], half
    step_of, walked, path = np.full(nodes, -1), np.empty(nodes + 1, np.int64), np.empty(nodes + 1, np.int64)
    draws = 0
    for start in range(positions):
        while _other_edge(head, following, mass, start, -1) >= 0:
            first, length = _walk(ends, head, following, mass, start, step_of, walked, path)
            if first < 0:  # a dead end: from there the walk finds a maximal path, or a cycle
                first, length = _walk(ends, head, following, mass, walked[length], step_of, walked, path)
            _shift(mass, path[max(first, 0) : length], _uniform(key, draws))
            draws += 1


@helper
def _other_edge(head: Ints, following: Ints, mass: Floats, node: int, used: int) -> int:
    """Return a fractional edge of the node other than `used`, or -1."""
    previous, half = -1, head[node]
    while half >= 0:
        if _SLIVER < mass[half >> 1] < 1 - _SLIVER:
            if half >> 1 != used:
                return int(half >> 1)
            previous = half
        elif previous < 0:
            head[node] = following[half]
        else:
            following[previous] = following[half]
        half = following[half]
    return -1


@helper
def _walk(
    ends: Ints, head: Ints, following: Ints, mass: Floats, node: int, step_of: Ints, walked: Ints, path: Ints
) -> tuple[int, int]:
    """Fill `path` with edges from `node`. Return the step where a cycle starts (or -1), and the length."""
    length, edge = 0, -1
    while step_of[node] < 0:
        step_of[node], walked[length] = length, node
        edge = _other_edge(head, following, mass, node, edge)
        if edge < 0:
            break
        path[length] = edge
        length += 1
        node = ends[edge, 0] + ends[edge, 1] - node
    first = step_of[node] if edge >= 0 else -1
    step_of[node] = -1
    for step in range(length):
        step_of[walked[step]] = -1
    return first, length


@helper
def _shift(mass: Floats, path: Ints, chance: float) -> None:
    up = down = 1.0
    for step in range(len(path)):
        level = 1 - mass[path[step]] if step & 1 else mass[path[step]]
        up, down = min(up, 1 - level), min(down, level)
    change = up if chance * (up + down) < down else -down
    for step in range(len(path)):
        mass[path[step]] += -change if step & 1 else change
