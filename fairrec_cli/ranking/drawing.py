"""Draw one ranking per user, so that each item lands on each position with the policy's probability.

A user's probabilities are the edges of a bipartite graph of positions and items. *Dependent rounding* (Gandhi, Khuller,
Parthasarathy and Srinivasan, 2006) takes a cycle or a maximal path of fractional edges, and raises and lowers alternate
edges until one is whole, in a direction drawn so that no expectation changes. Inner nodes keep their totals, so every
position ends with one item, and no item with two positions.
"""

import numpy as np

from ..measure.impressions import Impressions
from ..runtime.arrays import Floats, Ints, Keys
from ..runtime.compiled import bare_kernel, helper
from ..runtime.hashing import scramble
from .relevance import Block, row_of

_SLIVER = 1e-12
"""An edge that is this near to 0 or 1 is whole."""
_NONE = -1

# The rows of one user's graph. Nodes are the positions and then the items. Edge e has the half-edges 2e, at its
# position, and 2e + 1, at its item. Each node's half-edges form a linked list.
_NODE_OF_HALF, _NEXT_HALF, _HALF_OF_NODE, _STEP_OF_NODE, _PATH = range(5)

_scramble = helper(scramble)


def draw_by_rounding(policy: Impressions, positions: int, keys: Keys) -> Impressions:
    """Round each user's probabilities to one ranking. A user's key is all its randomness."""
    probability, most_edges = policy.row_probability.copy(), policy.sizes.max(initial=0)
    graph = np.empty((_PATH + 1, 2 * most_edges + positions), np.int64)
    lists = np.full((len(keys), positions), -1, np.int32)
    _round_all(policy.offsets, policy.item, policy.position, probability, keys, graph, lists)
    return Impressions.from_lists(lists)


def draw_uniformly(relevance: Block, positions: int, keys: Keys) -> Impressions:
    """Put each user's allowed items in a random order."""
    lists = np.full((len(keys), positions), -1, np.int32)
    _shuffle_all(relevance, keys, np.empty(np.diff(relevance.offsets).max(initial=0), np.int32), lists)
    return Impressions.from_lists(lists)


@helper
def _random(key: np.uint64, draw: int) -> float:
    """Return number `draw` of the key's SplitMix64 stream, in [0, 1)."""
    state = key + np.uint64(draw + 1) * np.uint64(0x9E3779B97F4A7C15)
    return float(_scramble(state) >> np.uint64(11)) / 2.0**53  # type: ignore[arg-type]


@bare_kernel
def _shuffle_all(relevance: Block, keys: Keys, deck: Ints, lists: Ints) -> None:
    """Deal each user's list from its allowed items, by the first steps of Fisher and Yates's shuffle."""
    for user in range(len(lists)):
        items, row = row_of(relevance, user)
        allowed = 0
        for j in range(len(row)):
            deck[allowed] = items[j]
            allowed += row[j] >= 0
        for k in range(min(lists.shape[1], allowed)):
            pick = k + int(_random(keys[user], k) * (allowed - k))
            lists[user, k], deck[pick] = deck[pick], deck[k]


@bare_kernel
def _round_all(
    offsets: Ints, item: Ints, position: Ints, probability: Floats, keys: Keys, graph: Ints, lists: Ints
) -> None:
    for user in range(len(lists)):
        own = slice(offsets[user], offsets[user + 1])
        items, places, mass = item[own], position[own], probability[own]
        _link_edges(graph, items, places, lists.shape[1])
        draws = 0
        for start in range(lists.shape[1]):
            while True:
                cycle_start, length = _find_cycle_or_path(graph, mass, start)
                if length == 0:
                    break
                _shift(mass, graph[_PATH], cycle_start, length, _random(keys[user], draws))
                draws += 1
        # Only rounding error can leave two winners for a position or an item. The first stands.
        placed = _NONE
        for edge in range(len(mass)):
            if mass[edge] > 0.5 and items[edge] != placed and lists[user, places[edge]] < 0:
                lists[user, places[edge]] = placed = items[edge]


@helper
def _link_edges(graph: Ints, item: Ints, position: Ints, positions: int) -> None:
    """Build one user's graph from its rows, which are grouped by item."""
    for node in range(positions + len(item)):
        graph[_HALF_OF_NODE, node] = graph[_STEP_OF_NODE, node] = _NONE
    item_node = positions
    for half in range(2 * len(item)):
        edge = half >> 1
        if half & 1 and edge > 0 and item[edge] != item[edge - 1]:
            item_node += 1
        node = item_node if half & 1 else position[edge]
        graph[_NODE_OF_HALF, half], graph[_NEXT_HALF, half] = node, graph[_HALF_OF_NODE, node]
        graph[_HALF_OF_NODE, node] = half


@helper
def _find_cycle_or_path(graph: Ints, mass: Floats, node: int) -> tuple[int, int]:
    """Walk along fractional edges from `node`, noting the half-edge by which each step leaves.

    Return the steps at which a cycle or a maximal path starts and stops, which are both 0 if the node is settled.
    A walk that meets a dead end starts again from there, so that a path has a dead end on either side.
    """
    from_dead_end = False
    while True:
        length, half = 0, _NONE
        while graph[_STEP_OF_NODE, node] == _NONE:
            half = _fractional_half(graph, mass, node, half ^ 1)
            if half == _NONE:
                break
            graph[_STEP_OF_NODE, node], graph[_PATH, length] = length, half
            length += 1
            node = graph[_NODE_OF_HALF, half ^ 1]
        cycle_start = graph[_STEP_OF_NODE, node]
        for step in range(length):
            graph[_STEP_OF_NODE, graph[_NODE_OF_HALF, graph[_PATH, step]]] = _NONE
        if cycle_start != _NONE or from_dead_end or length == 0:
            return max(cycle_start, 0), length
        from_dead_end = True


@helper
def _fractional_half(graph: Ints, mass: Floats, node: int, arrived_by: int) -> int:
    """Return a fractional half-edge of the node other than `arrived_by`, if any. Whole ones are unlinked when met."""
    previous, half = _NONE, graph[_HALF_OF_NODE, node]
    while half != _NONE:
        if _SLIVER < mass[half >> 1] < 1 - _SLIVER:
            if half != arrived_by:
                break
            previous = half
        elif previous == _NONE:
            graph[_HALF_OF_NODE, node] = graph[_NEXT_HALF, half]
        else:
            graph[_NEXT_HALF, previous] = graph[_NEXT_HALF, half]
        half = graph[_NEXT_HALF, half]
    return half  # type: ignore[no-any-return]


@helper
def _shift(mass: Floats, path: Ints, start: int, stop: int, chance: float) -> None:
    """Raise and lower alternate edges of `path[start:stop]` until one is whole.

    They can move `up` in one direction or `down` in the other. Going up with probability `down / (up + down)` leaves
    every edge's expectation as it was.
    """
    up = down = 1.0
    for step in range(start, stop):
        level = 1 - mass[path[step] >> 1] if (step - start) & 1 else mass[path[step] >> 1]
        up, down = min(up, 1 - level), min(down, level)
    change = up if chance * (up + down) < down else -down
    for step in range(start, stop):
        mass[path[step] >> 1] += change
        change = -change
