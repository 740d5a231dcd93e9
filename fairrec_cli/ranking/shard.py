"""A market's users, placed on the workers once. Solving, measuring and drawing are all calls on these shards."""

import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from operator import attrgetter
from typing import Any, NewType, TypeVar, cast

import numpy as np
import pyarrow as pa

from ..measure.impressions import Impressions
from ..measure.population import Users
from ..measure.rule_check import RuleOutcome, check_rules
from ..measure.rules import Quota, Rules
from ..measure.totals import Totals, add_up
from ..runtime.arrays import Floats, Ints, Keys
from ..runtime.hashing import id_keys
from ..runtime.pool import Each, Pool
from .drawing import draw_by_rounding, draw_uniformly
from .market import Market
from .obedient_lists import ObedientLists, obedient_lists
from .policy import end_to_end
from .problem import Problem
from .relevance import FORBIDDEN, Matrix, Piece, Relevance, locate, pieces_of
from .scan import add_relevance, best_lists
from .uniform import Uniform, uniform_rows, uniform_totals

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])
Handle = NewType("Handle", int)
"""Names something of which every shard stores its own part, such as a policy or a solver's state."""

_ROWS_PER_PART = 1 << 18
_LEAST_PLACES_PER_ITEM = 4
"""How many places in its users' lists a shard needs for each item, to hold a typical part of that item's impact."""


class Remembered(cached_property[Result]):
    """`cached_property`, without the lock that Python 3.11 shares among all instances. Shards would wait in turn."""

    def __get__(self, shard: Any, owner: Any = None) -> Result:  # type: ignore[override]
        return cast(Result, self if shard is None else shard.__dict__.setdefault(self.attrname, self.func(shard)))


def only_reads(method: Function) -> Function:
    """Mark a method of something that shards store, if it changes nothing. Shards on disk then need not save it."""
    method.only_reads = True  # type: ignore[attr-defined]
    return method


def may_change(function: Callable[..., Any]) -> bool:
    return not (isinstance(function, attrgetter) or hasattr(function, "only_reads"))


class Shard:
    """Some of a market's users, numbered from 0. It stays on one worker.

    Every call on it is deterministic, so that a shard that is lost can be had again by repeating them.
    """

    def __init__(self, market: Market, users: Users, curve: Floats, stored: dict[Handle, Any]) -> None:
        self.users, self.curve, self.stored = users, curve, stored
        self.units, self.items = market.units, market.items
        self.rules = market.rules and replace(market.rules, pins=[])
        self._pinned = market.pinned and market.pinned.take(users.number)
        self._rows_of_pins = (
            [pin.covers(self._pinned) for pin in market.rules.pins] if market.rules and self._pinned else []
        )
        self.truth = market.truth and market.truth.take(users.number)
        self._whole_relevance: Relevance | None = market.relevance

    def __getstate__(self) -> dict[str, Any]:
        """Send a worker only these users' relevance, and not the pieces that it can cut again."""
        own = self._whole_relevance.take(self.users.number) if self._whole_relevance else self.relevance
        state = vars(self) | {"relevance": own, "_whole_relevance": None}
        return {name: value for name, value in state.items() if name != "pieces"}

    @Remembered
    def relevance(self) -> Relevance:
        """It is copied out of the market's only once it is needed, and by the shard's own thread."""
        assert self._whole_relevance
        return self._whole_relevance.take(self.users.number)

    @Remembered
    def pieces(self) -> list[Piece]:
        return pieces_of(self.relevance)

    @Remembered
    def most_useful(self) -> Impressions:
        """Each user's items, sorted by relevance. Ties go to the earlier item."""
        price, parts = np.ones(self.items), []
        for piece in self.pieces:
            lists, relevance = best_lists(piece.read(), price, len(self.curve))
            parts.append(replace(Impressions.from_lists(lists), relevance=relevance[lists >= 0]))
        return end_to_end(parts)

    @Remembered
    def obedient(self) -> ObedientLists:
        """Each user's most useful list under the pins and the rules for each list. Without any, it is `most_useful`."""
        if not (self.rules and self._pinned):
            return ObedientLists.without_rules(self.most_useful)
        return self._obeying(self.rules.each_list, self._pinned)

    def _obeying(self, quotas: Sequence[Quota], pinned: Impressions) -> ObedientLists:
        pinned = replace(pinned, user=np.arange(len(self.users)))
        pinned = replace(pinned, relevance=self._relevance_of(pinned).clip(min=0))
        return obedient_lists(self.pieces, quotas, pinned, self.curve, len(self.units.of_item))

    def utility_under_each_rule(self) -> Floats:
        """Return the most utility, by weight, under each rule of `each_list` alone, and then under each pin alone."""
        assert self.rules and self._pinned
        no_pins = self._pinned.where(np.zeros(len(self._pinned.item), bool))
        alone = itertools.chain(
            (self._obeying([quota], no_pins) for quota in self.rules.each_list),
            (self._obeying([], self._pinned.where(rows)) for rows in self._rows_of_pins),
        )
        return np.array([self.users.weight @ self.utility_of(lists.with_pins(lists.free)) for lists in alone])

    @Remembered
    def rules_only(self) -> Impressions:
        """Those lists, with their pins."""
        return self.obedient.with_pins(self.obedient.free)

    @Remembered
    def best_utility(self) -> Floats:
        """The utility of each of those. Floors are shares of it."""
        return self.utility_of(self.rules_only)

    def find_references(self) -> None:
        """Find now the lists that are otherwise found when they are first needed."""
        attrgetter("most_useful", "best_utility")(self)

    def label_of(self, user: int) -> int | str:
        """Return a user's id, or else their place among the market's."""
        return int(self.users.number[user])

    def rows_of(self, policy: Handle) -> Iterator[Impressions]:
        """Yield a policy in parts, with these users numbered from 0."""
        return rows_of(self.stored[policy], self.relevance, len(self.curve), np.arange(len(self.users)))

    def utility_of(self, lists: Impressions) -> Floats:
        return lists.sum_by_list(lists.weigh(self.curve) * self._relevance_of(lists))

    @Remembered
    def item_relevance(self) -> tuple[Floats, Floats]:
        """Each item's relevance, summed over the users by weight, and its largest for any user who has weight."""
        sums, largest = np.zeros(self.items), np.full(self.items, FORBIDDEN)
        for piece in self.pieces:
            add_relevance(piece.read(), self.users.weight[piece.users], sums, largest)
        return sums, largest

    @Remembered
    def uniform_totals(self) -> Totals:
        return uniform_totals(self.pieces, self.users, self.curve, self.best_utility)

    def add_up(self, policy: Handle, on_truth: bool) -> Totals:
        """Return a policy's totals, on the relevance that solvers see or on the market's true relevance."""
        shown, truth = self.stored[policy], self.truth if on_truth else None
        if isinstance(shown, Uniform) and truth:
            return uniform_totals(self.pieces, self.users, self.curve, self.best_utility, truth)
        if isinstance(shown, Uniform):
            return self.uniform_totals
        scored = replace(shown, relevance=self._relevance_of(shown, truth).clip(min=0))  # a pin needs no score
        totals = add_up(scored, self.users, self.curve, self.best_utility)
        # Rows are dear to send home, so they go only where groups or held-out rows ask for a judgement of the lists.
        return totals if self.users.held_out or self.users.totals_shape[0] > 1 else replace(totals, rows=[])

    def allowed_part(self, policy: Impressions) -> Impressions:
        """Return a policy for these users, without any pair that may not be shown."""
        own = replace(policy, user=np.arange(len(self.users)))
        relevance = self._relevance_of(own)
        return replace(own, relevance=relevance).where(relevance >= 0)

    def draw(self, policy: Handle, keys: Keys) -> Impressions:
        """Draw a list for each user, whose key is all its randomness."""
        shown, positions = self.stored[policy], len(self.curve)
        if isinstance(shown, Uniform):
            return end_to_end([draw_uniformly(piece.read(), positions, keys[piece.users]) for piece in self.pieces])
        return draw_by_rounding(shown, positions, keys)

    def _relevance_of(self, shown: Impressions, truth: Relevance | None = None) -> Floats:
        """Return the relevance of each row of one list for each user, which is negative where it may not be shown."""
        if shown.relevance is not None and not truth:
            return shown.relevance
        if isinstance(source := truth or self.relevance, Matrix) and shown.item.max(initial=0) < self.items:
            return source.at(shown.row_user, shown.item)
        relevance = np.full(len(shown.item), FORBIDDEN)
        for piece in self.pieces if len(shown.item) else ():
            block = truth.take(piece.users).read() if truth else piece.read()
            part, rows = shown.take(piece.users), relevance[shown.offsets[piece.users[0]] :]
            places = locate(block, part.row_user - piece.users[0], part.item)
            found = np.flatnonzero(places >= 0)
            rows[found] = block.values[places[found]]
        return relevance


def rows_of(policy: Impressions | Uniform, relevance: Relevance, positions: int, users: Ints) -> Iterator[Impressions]:
    """Yield in parts, and without its zeros, a policy that has a list for each of these users."""
    if isinstance(policy, Uniform):
        return (replace(uniform_rows(piece.read(), positions), user=piece.users) for piece in pieces_of(relevance))
    parts = replace(policy, user=users, relevance=None).parts(_ROWS_PER_PART)
    return (part if part.probability is None else part.where(part.probability > 0) for part in parts)


def shard_count(market: Market, problem: Problem) -> int:
    """Return how many shards work side by side. The size alone decides, so that no result depends on the cores.

    A shard steps as if every other moved the same items in the same way. So it needs many users, or its share of each
    item's impact is not typical and the rounds multiply. On a long tail none is typical, though two shards cost few
    rounds on any market. Past 32 shards each call's overhead counts too, so they grow before there are more.
    """
    by_users = max(min(32, market.users // 2000), market.users // 50_000, 1)
    by_items = max(market.users * market.fillable(problem) // (_LEAST_PLACES_PER_ITEM * market.items), 2)
    return 1 << (min(by_users, by_items).bit_length() - 1)


class Shards:
    """All of a market's users, on a pool. What a call makes stays with each shard, unless it is returned."""

    def __init__(self, market: Market, problem: Problem, pool: Pool) -> None:
        self.market, self.pool = market, pool
        self.curve = problem.curve[: market.fillable(problem)]
        # Users in a meaningful order would make the shards unlike each other, and the rounds many times more.
        shuffled, everyone = np.random.default_rng(0).permutation(market.users), market.population.users
        self._members = [everyone.take(users) for users in np.array_split(shuffled, shard_count(market, problem))]
        self._handles = itertools.count()
        self._place([{} for _ in self._members])

    def _place(self, stored: list[dict[Handle, Any]]) -> None:
        parts = zip(self._members, stored, strict=True)
        self._placed = self.pool.place([Shard(self.market, users, self.curve, own) for users, own in parts])

    def __len__(self) -> int:
        return len(self._members)

    def __call__(self, function: Callable[..., Result], *arguments: Any, on: Handle | None = None) -> list[Result]:
        """Return `function(shard, *arguments)` for each shard, or the same of what it has stored `on` a handle."""
        return self._placed(_call, on, function, *arguments)

    def fold(
        self,
        combine: Callable[[Any, Any], Any],
        function: Callable[..., Result],
        *arguments: Any,
        on: Handle | None = None,
    ) -> Result:
        """Combine what a call returns for each shard, always in the same order."""
        return reduce(combine, self(function, *arguments, on=on))

    def sum(self, function: Callable[..., Floats], *arguments: Any, on: Handle | None = None) -> Floats:
        """Add up the arrays that a call returns."""
        return self.fold(np.add, function, *arguments, on=on)

    def store(self, function: Callable[..., Any], *arguments: Any, on: Handle | None = None) -> Handle:
        """Make a call, and have each shard store its result."""
        handle = Handle(next(self._handles))
        self._placed(_store, handle, on, function, *arguments)
        return handle

    def release(self, handle: Handle) -> None:
        """Let go of what the shards have stored."""
        self._placed(_release, handle)

    def adopt(self, policy: Impressions) -> Handle:
        """Hand the shards a policy that was made elsewhere, with a list for each of the market's users."""
        return self.store(Shard.allowed_part, Each([policy.take(users.number) for users in self._members]))

    @Remembered
    def item_relevance(self) -> tuple[Floats, Floats]:
        """As `Shard.item_relevance`, for all the users."""
        sums, largest = self.fold(_sum_and_largest, attrgetter("item_relevance"))
        return sums, largest

    def add_up(self, policy: Handle, on_truth: bool = False) -> Totals:
        """Return a policy's totals."""
        return Totals.merge(self(Shard.add_up, policy, on_truth))

    def draw(self, policy: Handle, seed: int) -> Handle:
        """Draw a list for each user. Their id and the seed alone decide which."""
        keys = id_keys(self.market.population.user_ids, seed, "list")
        return self.store(Shard.draw, policy, Each([keys[users.number] for users in self._members]))

    def gather(self, policy: Handle) -> Impressions | Uniform:
        """Fetch a policy, with its lists in the order of the market's users."""
        parts = self(_without_relevance, on=policy)
        if isinstance(parts[0], Uniform):
            return parts[0]
        user: Ints = np.concatenate([users.number for users in self._members])
        place = np.empty_like(user)
        place[user] = np.arange(len(user))
        return Impressions.join(parts, user).take(place)

    def check_rules(self, rules: Rules, lists: Handle) -> list[RuleOutcome] | None:
        """Check whole lists against some rules, by the code that checks anyone's. Return None for a policy."""
        if isinstance(shown := self.gather(lists), Uniform) or not (shown.row_probability == 1).all():
            return None
        return check_rules(rules, replace(shown, probability=None), self.market.population, self.curve)

    def parts(self, policy: Handle) -> Iterator[tuple[Impressions, pa.Array]]:
        """Yield a policy in parts, each with the ids that its users are places among."""
        ids, whole = pa.array(self.market.population.user_ids, pa.large_string()), self.gather(policy)
        return ((rows, ids) for rows in rows_of(whole, self.market.relevance, len(self.curve), np.arange(len(ids))))

    def user_id(self, label: int | str) -> str:
        """Return the id of a user, given what `Shard.label_of` gave."""
        return label if isinstance(label, str) else self.market.population.user_ids[label]

    def bring_home(self) -> None:
        """Fetch what the shards have stored, so that it outlasts their pool, and let go of all else."""
        self._stored = self(attrgetter("stored"))
        del self._placed

    def on_pool(self, pool: Pool) -> "Shards":
        """Return shards that were brought home, on a new pool."""
        moved = copy.copy(self)
        moved.pool = pool
        moved._place([dict(own) for own in self._stored])
        return moved


def _sum_and_largest(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return first[0] + second[0], np.maximum(first[1], second[1])


def _call(shard: Shard, on: Handle | None, function: Callable[..., Result], *arguments: Any) -> Result:
    return function(shard if on is None else shard.stored[on], *arguments)


def _store(shard: Shard, handle: Handle, *call: Any) -> None:
    shard.stored[handle] = _call(shard, *call)


def _release(shard: Shard, handle: Handle) -> None:
    del shard.stored[handle]


def _without_relevance(policy: Any) -> Any:
    return policy if isinstance(policy, Uniform) else replace(policy, relevance=None)
