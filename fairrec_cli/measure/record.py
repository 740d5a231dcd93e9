"""The record that `evaluate` makes of one file of lists."""

from dataclasses import dataclass, field

import numpy as np

from ..data.records import Record
from ..runtime.arrays import Ints
from .click_metrics import ClickMetrics
from .engine import metric
from .gate import Check
from .inputs import MetricInputs, summed_over_users
from .metrics import ListMetrics
from .rule_check import RuleOutcome


@summed_over_users()
def _members(inputs: MetricInputs) -> int:
    return int(inputs.is_member.sum())


@summed_over_users()
def _in_both_and_in_one(inputs: MetricInputs) -> Ints:
    """Count the users whom these lists share with the reference, and those whom only one of the two has."""
    new, old = inputs.is_member, inputs.before.is_member
    return np.array([np.count_nonzero(new & old), np.count_nonzero(new ^ old)])


def _is_paired(inputs: MetricInputs) -> bool:
    in_both, in_one = _in_both_and_in_one(inputs)
    return bool(in_both and not in_one)


@dataclass(frozen=True, kw_only=True)
class EvaluateRecord(ListMetrics, ClickMetrics, Record):
    """What one file of lists delivers, or one arm of a file, at one cut-off.

    `method` names the file or the arm, and `task` the reference's file. `fingerprint` covers what those that were
    compared have in common: the users, the catalogue, the held-out rows, any weights or rules, and the reference.
    """

    kind: str = "evaluate"
    users: int | None = metric(lambda of: _members(of) or None, form="count")
    """Those of all the lists that were compared and of the held-out rows, or an arm's own. A log may name none."""
    positions: int
    reference: str | None = None
    """The lists that changes are relative to. None for those themselves."""
    paired: bool | None = metric(_is_paired)
    """Whether these lists are for the same users as the reference."""
    shared_users: int | None = metric(lambda of: int(_in_both_and_in_one(of)[0]), form="count")
    """How many users they have in common."""
    requirements: list[Check] = field(default_factory=list)
    """How the lists fare against the limits that were set, if those apply to them."""
    rules: list[RuleOutcome] = field(default_factory=list)
    """How the file fares against each rule that was given."""
