"""The record that `evaluate` makes of one file of lists."""

from dataclasses import dataclass, field

from ..data.records import Record
from .click_metrics import ClickMetrics
from .engine import metric
from .gate import Check
from .metrics import ListMetrics
from .rule_check import RuleOutcome


@dataclass(frozen=True, kw_only=True)
class EvaluateRecord(ListMetrics, ClickMetrics, Record):
    """What one file of lists delivers, or one arm of a file, at one cut-off.

    `method` names the file or the arm, and `task` the reference's file. `fingerprint` covers what those that were
    compared have in common: the users, the catalogue, the held-out rows, any weights or rules, and the reference.
    """

    kind: str = "evaluate"
    users: int | None = metric(lambda of: int(of.is_member.sum()) or None, form="count")
    """Those of all the lists that were compared and of the held-out rows, or an arm's own. A log may name none."""
    positions: int
    reference: str | None = None
    """The lists that changes are relative to. None for those themselves."""
    paired: bool | None = metric(lambda of: bool((of.is_member == of.before.is_member).all() and of.is_member.any()))
    """Whether these lists are for the same users as the reference."""
    shared_users: int | None = metric(lambda of: int((of.is_member & of.before.is_member).sum()), form="count")
    """How many users they have in common."""
    requirements: list[Check] = field(default_factory=list)
    """How the lists fare against the limits that were set, if those apply to them."""
    rules: list[RuleOutcome] = field(default_factory=list)
    """How the file fares against each rule that was given."""
