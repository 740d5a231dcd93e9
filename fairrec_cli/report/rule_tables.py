"""How some lists fare against a shop's rules, for `evaluate` and `rank` alike."""

from collections.abc import Sequence
from typing import TypeAlias

from ..measure.rule_check import RuleOutcome, missed_rules
from .table import Alarm, Column, ReportTable, figure, panels

Checked: TypeAlias = Sequence[tuple[str, Sequence[RuleOutcome]]]
"""The outcomes of the same rules for some lists, each after its label."""

_LISTS_PER_PANEL = 3
_MISSES = "Misses: the lists that break a rule, or for a rule over all lists, the items, sellers or groups that do."
_PRICE = (
    "Price: the total utility, summed over users by their weights, that it would cost to tighten the rule by one unit "
    "of exposure for each item, seller or group that it limits."
)


def rule_tables(checked: Checked) -> list[ReportTable]:
    """Return a row for each rule and a column for each set of lists, in panels that fit a page. Without rules, none."""
    checked = [(label, outcomes) for label, outcomes in checked if outcomes]
    notes = [_MISSES, *[_PRICE] * any(_has_price(outcomes) for _, outcomes in checked)]
    return [
        ReportTable(
            "Rules, continued" if index else "Rules",
            [Column("rule"), *(Column(label, ("met", "misses", *["price"] * _has_price(one))) for label, one in part)],
            [
                [first.rule + " (soft)" * first.soft, *cells]
                for first, *cells in zip(part[0][1], *(_cells(outcomes) for _, outcomes in part), strict=True)
            ],
            () if index else notes,
        )
        for index, part in enumerate(panels(checked, _LISTS_PER_PANEL))
    ]


def _has_price(outcomes: Sequence[RuleOutcome]) -> bool:
    return any(one.price is not None for one in outcomes)


def _cells(outcomes: Sequence[RuleOutcome]) -> list[tuple[str, ...]]:
    has_price = _has_price(outcomes)
    return [
        ("yes" if one.met else Alarm("no"), f"{one.misses:,}", *[figure(one.price)] * has_price) for one in outcomes
    ]


def rule_warnings(checked: Checked) -> list[str]:
    """Say which rules each set of lists misses, soft ones too."""
    return [f"{label}: {sentence}" for label, outcomes in checked for sentence in missed_rules(outcomes, soft=True)]
