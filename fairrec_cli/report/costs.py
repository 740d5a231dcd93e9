"""What fairer lists cost, and who pays, as tables and as sentences. All of it is about the policies of one market."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..measure.metrics import ListMetrics
from ..ranking.record import RankRecord
from ..ranking.welfare import WELFARES
from .list_findings import accuracy_change, who_loses_quality
from .list_tables import figure_of, label_of
from .records import RecordGroup
from .table import Cell, Column, ReportTable, change, columns, figure, panels, share

_POLICIES_PER_PANEL = 5
_MOST_DESCRIBED = 3
_ALL_BUT_WHOLE = 0.999


@dataclass(frozen=True)
class Policies(RecordGroup[RankRecord]):
    """The policies of a market that someone might serve, from the most useful down, under short labels."""

    @staticmethod
    def of(market: RecordGroup[RankRecord]) -> "Policies":
        """Leave out the random policy. Call those that differ in nothing but their floor on utility by that floor."""
        records = [record for record in market.records if record.method != "uniform"] or list(market.records)
        records.sort(key=lambda record: (record.method != "max-relevance", -record.utility_kept))
        is_one_curve = len(along_one_curve(records)) == sum(one.problem.keep_utility is not None for one in records)
        labels = [(is_one_curve and floor_label(record)) or market.label(record) for record in records]
        return Policies(market.name, market.conditions, records, labels)

    @property
    def sorted_by_score(self) -> RankRecord | None:
        """The most useful lists, against which costs are measured."""
        return self.first if self.first.method == "max-relevance" else None

    @property
    def alternatives(self) -> list[RankRecord]:
        """All the other policies."""
        return [record for record in self.records if record.method != "max-relevance"]

    @property
    def unit(self) -> str:
        """What is treated fairly: `item` or `provider`."""
        return "provider" if self.first.problem.provider else "item"

    @cached_property
    def headline(self) -> str:
        """The key of the metric that shows best what their welfare achieves. A stored welfare may be unknown today."""
        welfare = WELFARES.get(self.first.problem.welfare)
        return welfare.headline(self.unit == "provider") if welfare else f"{self.unit}_gini"

    def poorer_half(self, lists: ListMetrics) -> float | None:
        """Return the share of all exposure that goes to the less shown half of the units."""
        lorenz: list[float] = getattr(lists, f"{self.unit}_lorenz")
        return lorenz[len(lorenz) // 2] if lorenz else None


def along_one_curve(records: Sequence[RankRecord]) -> list[RankRecord]:
    """Return the first policy that has a floor on utility, and those that differ from it in that floor alone."""

    def all_else(record: RankRecord) -> object:
        return replace(record.problem, keep_utility=None), record.params | {"keep_utility": None}

    floored = [(record, all_else(record)) for record in records if record.problem.keep_utility is not None]
    return [record for record, settings in floored if settings == floored[0][1]]


def floor_label(record: RankRecord) -> str | None:
    """Name a policy by its floor on utility, if it has one."""
    return None if (floor := record.problem.keep_utility) is None else f"keep {100 * floor:g}%"


# What it costs


def cost_table(policies: Policies, notes: Sequence[str]) -> ReportTable:
    """Set each policy's fairness beside the utility that it keeps, and beside its quality on held-out rows."""
    has_quality = any(record.ndcg_change is not None for record in policies.records)
    headings = columns("policy", label_of(policies.headline), "poorer half", "utility kept", "worst user")
    key = (
        f"Averages over draws. max-relevance sorts by score. Poorer half: the share of exposure of the less "
        f"shown half of the {policies.unit}s. Worst user: the least that anyone keeps of their own best utility."
    )
    if has_quality:
        headings.append(Column("NDCG change", ("value", "95% interval")))
        key += " NDCG is on held-out rows, against max-relevance."
    rows = []
    for label, record in policies.labelled:
        shares = policies.poorer_half(record), record.utility_kept, record.least_kept
        row: list[Cell] = [label, figure_of(record, policies.headline, 3), *map(share, shares)]
        if has_quality:
            row.append((change(record.ndcg_change), " to ".join(map(change, record.ndcg_change_interval or ()))))
        rows.append(row)
    return ReportTable(f"What fairness costs: {policies.title}", headings, rows, [key, *notes, *drawn_lists(policies)])


def drawn_lists(policies: Policies) -> list[str]:
    """Say what the lists that were written deliver, as one draw is less even than the average."""
    notes = []
    for label, record in policies.labelled:
        if lists := record.lists:
            shown = lists.provider_coverage if policies.unit == "provider" else lists.items_shown
            note = (
                f"The lists drawn from '{label}' have a utility of {figure(lists.user_utility, 3)}, "
                f"and show {share(shown)} of the {policies.unit}s."
            )
            if getattr(lists, policies.headline, None):
                drawn = figure_of(lists, policies.headline, 3)
                note += f" Their {label_of(policies.headline)} is {drawn}: one draw is noisier than the average."
            notes.append(note)
    return notes


def cost_sentences(policies: Policies) -> list[str]:
    """Say what the gentlest and the boldest policy buy, and at what price."""
    sentences = []
    for record in _gentlest_and_boldest(policies):
        parts = [_gain(policies, record), accuracy_change(record)]
        if record.params.get("calibrated") and record.ndcg_change_interval:
            parts.append(f"Held-out hits (DCG) change by {change(record.dcg_change)}.")
        sentences.append(" ".join(filter(None, parts)))
    return sentences


def _gentlest_and_boldest(policies: Policies) -> list[RankRecord]:
    """Return the policies to speak of, or of many the first and last. They are the general solver's, if it ran."""
    others = [record for record in policies.alternatives if record.method == "block-ascent"] or policies.alternatives
    return others if len(others) <= _MOST_DESCRIBED else [others[0], others[-1]]


def _gain(policies: Policies, record: RankRecord) -> str:
    key, before, label = policies.headline, policies.sorted_by_score, policies.label(record)
    kept = f"{share(record.utility_kept)} of the {'expected hits' if record.params.get('calibrated') else 'utility'}"
    if before is None or getattr(before, key) is None or getattr(record, key) is None:
        return f"{label} keeps {kept}."
    subject = f"{label} keeps {kept}. It" if record.problem.keep_utility is None else f"Keeping {kept}"
    gain = f"takes the {label_of(key)} from {figure_of(before, key, 3)} to {figure_of(record, key, 3)}"
    seen_before, seen = share(policies.poorer_half(before)), share(policies.poorer_half(record))
    if seen != seen_before:
        gain += f", and the less shown half's share of exposure from {seen_before} to {seen}"
    return f"{subject} {gain}."


def item_group_tables(policies: Policies) -> list[ReportTable]:
    """Show each group of items' share of exposure, with a column for each policy."""
    tables = []
    for records in panels(policies.records, _POLICIES_PER_PANEL) if policies.first.item_groups else ():
        exposures = [{group.group: group.exposure_share for group in record.item_groups} for record in records]
        rows = [
            [group.group, share(group.catalogue_share), *(share(shares.get(group.group)) for shares in exposures)]
            for group in policies.first.item_groups
        ]
        headings = columns("group", "of catalogue", *map(policies.label, records))
        tables.append(ReportTable("Each group of items' share of exposure", headings, rows))
    return tables


# Who pays


def paying(policies: Policies) -> list[RankRecord]:
    """Return the alternatives of which it is known what each user keeps."""
    return [record for record in policies.alternatives if record.least_kept is not None]


def who_pays_tables(policies: Policies) -> list[ReportTable]:
    """Show what the worst-served users and each group of users keep, with a column for each policy."""
    return [
        ReportTable(
            "Who pays, continued" if index else "Who pays",
            columns("utility kept by", *map(policies.label, records)),
            _payers(records),
        )
        for index, records in enumerate(panels(paying(policies), _POLICIES_PER_PANEL))
    ]


def _payers(records: Sequence[RankRecord]) -> list[list[str]]:
    rows = [
        ["the worst 5%, at most", *(share(record.fifth_percentile_kept) for record in records)],
        ["the worst user", *(share(record.least_kept) for record in records)],
    ]
    utilities = [{group.group: group.utility_kept for group in record.user_group_utility} for record in records]
    qualities = [{group.group: group.ndcg_change for group in record.user_groups} for record in records]
    for group in records[0].user_group_utility:
        rows.append([f"{group.group} ({group.users:,} users)", *(share(kept.get(group.group)) for kept in utilities)])
        if any(changes.get(group.group) is not None for changes in qualities):
            rows.append([" NDCG change", *(change(changes.get(group.group)) for changes in qualities)])
    return rows


def who_pays_sentences(policies: Policies) -> list[str]:
    """Say what the worst-served users give up, and under the boldest policy each group of users."""
    if not (records := [record for record in _gentlest_and_boldest(policies) if record.least_kept is not None]):
        return []
    boldest, sentences = records[-1], [_worst_served(policies, records)]
    if by_group := who_loses_quality(boldest) or _who_loses_utility(boldest):
        sentences.append(f"Under '{policies.label(boldest)}', {by_group}")
    return sentences


def _worst_served(policies: Policies, records: Sequence[RankRecord]) -> str:
    losses = [
        (policies.label(record), share(record.fifth_percentile_kept))
        for record in records
        if (record.fifth_percentile_kept or 0) < _ALL_BUT_WHOLE
    ]
    if not losses:
        return f"Under '{policies.label(records[-1])}', nineteen users in twenty keep all but a trace of their utility."
    (label, kept), *bolder = losses
    others = "".join(f", and under '{name}' at most {less}" for name, less in bolder)
    return f"Under '{label}', one user in twenty keeps at most {kept} of their own best utility{others}."


def _who_loses_utility(record: RankRecord) -> str:
    if len(kept := sorted((group.utility_kept, group.group) for group in record.user_group_utility)) < 2:
        return ""
    (least, worst), (most, best) = kept[0], kept[-1]
    if share(least) == share(most):
        return f"every group keeps {share(least)} of its utility."
    return f"the utility kept runs from {share(least)} for the group {worst!r} to {share(most)} for {best!r}."
