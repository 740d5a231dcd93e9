"""Why some rules cannot be met: which of them conflict, for whom, and by how much."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..measure.rule_check import RuleOutcome
from ..measure.rules import Rules
from ..runtime import notices
from ..runtime.errors import FairrecError, RulesConflictError
from ..runtime.words import counted, listing
from .obedient_lists import NO_LIST, PINS_PASS_A_CAP
from .shard import Handle, Shard, Shards


def require_lists_for_everyone(shards: Shards, rules: Rules) -> None:
    """Refuse rules for each list, and pins, that leave some user without any list that obeys them."""
    positions = len(shards.curve)
    for quota in rules.each_list:
        if (due := int(quota.least.sum())) > positions:
            raise RulesConflictError(
                f"No lists can meet the rule {quota.text!r}, and that is proven: it needs {due:,} positions in every "
                f"list, which is {due - positions:,} more than there are."
            )
    if not (faults := [found for found in shards(_faults) if found]):
        if not any(shards(_has_utility)):
            raise FairrecError(
                f"Under {listing(rules.texts_of_each_list)}, no list has room for an item with any relevance."
            )
        return
    first = min(faults)
    if first.fault == PINS_PASS_A_CAP:
        outcomes = shards.check_rules(_caps_alone(rules), shards.store(attrgetter("obedient.pinned")))
        broken = next(one for one in outcomes or () if not one.met)
        raise RulesConflictError(
            f"The pins conflict with the rule {broken.rule!r} for {counted(broken.misses, 'user')}, and that is "
            f"proven: with the pins alone, {broken.worst}."
        )
    texts = rules.texts_of_each_list
    is_proven = first.fault == NO_LIST
    due = sum(int(quota.least.sum()) for quota in rules.each_list)
    free, users = positions - first.pins, sum(found.users for found in faults)
    raise RulesConflictError(
        f"The rules {listing(texts)} conflict for {counted(users, 'user')}, such as "
        f"{shards.user_id(first.user)!r}. Their candidates could fill each minimum alone, but "
        f"{'no list holds' if is_proven else 'no list was found that holds'} them all: the minimums ask for up to "
        f"{due:,} items, and the list has {counted(free, 'free position')}.{' That is proven.' * is_proven}"
    )


def account_for_misses(shards: Shards, lists: Handle, outcomes: Sequence[RuleOutcome]) -> None:
    """Say which rules the solver's lists miss for want of candidates. Any other miss is a fault, and stops the job."""
    if not (rules := shards.market.rules):
        return
    overall = outcomes[len(rules.each_list) :][: len(rules.overall)]
    caps = outcomes[: len(rules.each_list)]
    if not all(one.met for one in caps):
        caps = shards.check_rules(_caps_alone(rules), lists) or caps
    if broken := [one.rule for one in (*caps, *overall) if not (one.met or one.soft)]:
        raise AssertionError(f"the lists break {listing(broken)}")
    for one in outcomes[: len(rules.each_list) + len(rules.overall)]:
        if not one.met:
            why = (
                "It is soft, and these are the nearest lists that were found"
                if one.soft
                else "They hold all that their users' candidates, pins and caps allow"
            )
            notices.warn(
                "rule-out-of-reach",
                f"The lists miss {one.rule!r} in {counted(one.misses, 'case')}: {one.worst}. {why}.",
                one.misses,
            )


def _has_utility(shard: Shard) -> bool:
    return bool(shard.best_utility @ shard.users.weight)


def _caps_alone(rules: Rules) -> Rules:
    return Rules([replace(quota, least=0 * quota.least) for quota in rules.each_list], [], [])


class _Faults(NamedTuple):
    """The first user of a shard who has the gravest fault, and how many have any."""

    fault: int
    user: int | str
    pins: int
    users: int


def _faults(shard: Shard) -> _Faults | None:
    if not len(at_fault := np.flatnonzero(fault := shard.obedient.fault)):
        return None
    first = int(at_fault[np.lexsort((shard.users.number[at_fault], fault[at_fault]))[0]])
    return _Faults(int(fault[first]), shard.label_of(first), int(shard.obedient.pinned.sizes[first]), len(at_fault))
