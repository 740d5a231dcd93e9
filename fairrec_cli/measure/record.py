"""The record that `evaluate` makes of one file of lists."""

from dataclasses import dataclass, field

from ..data.records import Record
from .gate import Check
from .metrics import ListMetrics
from .rule_check import RuleOutcome


@dataclass(frozen=True, kw_only=True)
class EvaluateRecord(ListMetrics, Record):
    """What one file of lists delivers.

    `method` names the file, and `task` the first of those that were compared. `fingerprint` covers what they have in
    common: the users, the catalogue, the held-out rows, any weights or rules, and that first file.
    """

    kind: str = "evaluate"
    users: int
    """Those of all the lists that were compared, and of the held-out rows."""
    positions: int
    reference: str | None = None
    """The lists that changes are relative to. None for the first file."""
    requirements: list[Check] = field(default_factory=list)
    """How the last file fares against the limits that were set."""
    rules: list[RuleOutcome] = field(default_factory=list)
    """How the file fares against each rule that was given."""
