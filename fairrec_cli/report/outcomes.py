"""What one set of fair lists does for a shop's rules, and for its groups of items."""

from ..ranking.record import RankRecord
from ..runtime.words import counted
from .costs import NO_WELFARE, Policies
from .list_findings import group_change_sentences
from .page import NO_CHART, Answer, Question
from .table import Alarm, Cell, Column, ReportTable, columns, share, small_share

_COSTS = (
    "Cost: the share of the plain sort's utility that a rule for each list, or a pin, would take as the only rule.",
    "A tenth tighter: about what share of the utility it would take to tighten a rule over all lists by a tenth, at "
    "the same fairness. It is 0 where the lists pass the limit anyway, and unknown where they miss it or where "
    "fairness would pay and not utility.",
)


def rules_answer(policies: Policies) -> Answer:
    """Show each rule, whether the lists in focus meet it and the plain sort does, and what it costs."""
    lists, today = policies.in_focus, policies.sorted_by_score
    if lists is None or today is None or not lists.rules:
        return Answer(Question.RULES, [])
    label = policies.label(lists)
    sentences = [
        f"'{label}' {_how_many_met(lists)}. Sorting by score {_how_many_met(today)}.",
        *_joint_costs(policies, lists),
    ]
    rows = [
        [
            rule.rule + " (soft)" * rule.soft,
            "yes" if before.met else "no",
            "yes" if rule.met else Alarm("no"),
            small_share(rule.cost),
            small_share(rule.tightening_cost),
        ]
        for rule, before in zip(lists.rules, today.rules, strict=True)
    ]
    headings = columns("rule", "met by the sort", f"met by {label}", "cost", "a tenth tighter")
    return Answer(Question.RULES, sentences, NO_CHART, ReportTable("What each rule costs", headings, rows, _COSTS))


def _how_many_met(lists: RankRecord) -> str:
    missed = sum(not rule.met for rule in lists.rules)
    return f"misses {missed} of {counted(len(lists.rules), 'rule')}" if missed else "meets every rule"


def _joint_costs(policies: Policies, lists: RankRecord) -> list[str]:
    if not (alone := policies.rules_only) or alone.utility_of_sort is None or lists.utility_of_sort is None:
        return []
    of_each_list, of_the_rest = 1 - alone.utility_of_sort, alone.utility_of_sort - lists.utility_of_sort
    causes, sentences = [], []
    if any(rule.cost is None for rule in lists.rules):
        causes.append("the rules over all lists")
    if lists.problem.welfare != NO_WELFARE:
        causes.append("fairness")
    if any(rule.cost is not None for rule in lists.rules):
        sentences.append(
            f"The rules for each list, with any pins, take {small_share(of_each_list)} of the sort's utility."
        )
    if causes:
        more = "A further " if sentences else ""
        sentences.append(f"{more}{small_share(of_the_rest)} of the sort's utility goes to {' and '.join(causes)}.")
    return [" ".join(sentences)]


def who_gains_answer(policies: Policies) -> Answer:
    """Set each group of items' exposure beside its hits, under the plain sort and under the lists in focus."""
    lists, today = policies.in_focus, policies.sorted_by_score
    if (
        lists is None
        or today is None
        or not (sentences := list(group_change_sentences(today, lists, policies.label(lists))))
    ):
        return Answer(Question.WHO_GAINS, [])
    label, parts = policies.label(lists), {"exposure": "exposure_share", "hits": "hit_share"}
    parts = {name: key for name, key in parts.items() if getattr(today.item_groups[0], key) is not None}
    rows: list[list[Cell]] = [
        [
            old.group,
            share(old.catalogue_share),
            *(tuple(share(getattr(one, key)) for key in parts.values()) for one in (old, new)),
        ]
        for old, new in zip(today.item_groups, lists.item_groups, strict=True)
    ]
    headings = [*columns("group", "of catalogue"), Column("by score", tuple(parts)), Column(label, tuple(parts))]
    return Answer(Question.WHO_GAINS, sentences, NO_CHART, ReportTable("Who gains", headings, rows))
