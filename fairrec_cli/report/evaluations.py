"""The sections of a report that show `evaluate` records, and the same for a terminal."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import groupby

from ..measure.record import EvaluateRecord
from ..runtime.words import counted
from .list_findings import comparison, exposure_comparison, exposure_findings, findings, list_charts, missed_limits
from .list_tables import conditions_of, exposure_tables, list_tables, without_catalogue
from .live_test import click_chart, click_sentences, click_tables
from .page import NO_CHART, Answer, Question, Section
from .records import RecordGroup, group_records
from .render import print_closing, print_tables
from .rule_tables import rule_tables, rule_warnings


def evaluation_sections(records: Sequence[EvaluateRecord]) -> list[Section]:
    """Return a section for each set of lists that were measured against the same tables in the same way, in order."""
    groups = [
        _group(name, sorted(members, key=lambda record: (record.reference is not None, record.method)))
        for name, members in group_records(records, _settings)
    ]
    return [_section(group) for group in groups]


def print_evaluation(records: Sequence[EvaluateRecord]) -> None:
    """Print the main tables of each cut-off, what those of the last mean, and the notes. Warnings are out already."""
    by_cut_off = [list(members) for _, members in groupby(records, lambda record: record.positions)]
    sections = [_section(_group(members[0].task, members), brief=True) for members in by_cut_off]
    print_tables([table for section in sections for table in section.tables])
    soft_misses = rule_warnings([(record.method, [one for one in record.rules if one.soft]) for record in records[-1:]])
    which = [f"At {counted(records[-1].positions, 'position')}:"] * (len(sections) > 1)
    notes = dict.fromkeys(f"Note: {note}" for section in sections for note in section.notes)
    print_closing([*which, *sections[-1].findings, *soft_misses], list(notes))


def _settings(record: EvaluateRecord) -> Hashable:
    settings = {name: value for name, value in record.params.items() if name != "file_fingerprint"}
    return record.seed, record.positions, repr(sorted(settings.items()))


def _group(name: str, records: list[EvaluateRecord]) -> RecordGroup[EvaluateRecord]:
    """Where one file's name has stood for different lists, add the start of their fingerprint to it."""
    names = [record.method for record in records]
    labels = [
        name if names.count(name) == 1 else f"{name} #{str(record.params.get('file_fingerprint'))[:6]}"
        for name, record in zip(names, records, strict=True)
    ]
    params = records[0].params
    conditions = [f"{records[0].positions:,} positions", f"{params.get('exposure')} exposure"]
    if click := params.get("click"):
        conditions = [f"clicks in {click}", *conditions * bool(records[0].impressions_by_position)]
    if provider := params.get("provider"):
        conditions.append(f"providers by {provider}")
    if weight := params.get("weight"):
        conditions.append(f"weighted by {weight}")
    if isinstance(sensitive := params.get("sensitive"), list) and sensitive:
        conditions.append(f"groups by {', '.join(map(str, sensitive))}")
    if rules := len(records[0].rules):
        conditions.append(counted(rules, "rule"))
    return RecordGroup(name, conditions, records, labels)


def _section(group: RecordGroup[EvaluateRecord], brief: bool = False) -> Section:
    """Describe the first lists in full, and each of the others by how it differs from them."""
    first, curve = group.first, str(group.first.params.get("exposure"))
    if first.impressions is not None:
        return _test_section(group, curve if first.impressions_by_position else "flat")
    checked = [(label, record.rules) for label, record in group.labelled]
    rules = rule_tables(checked)
    all_but_the_reference = checked[1:] or checked  # today's lists are not meant to obey yet, as the table shows
    tables = list_tables(group.labelled, curve, first.positions, group.records[-1].reference, brief)
    answers = [
        Answer(Question.MEASURED, findings(group.labels[0], first), warnings=without_catalogue(first)),
        Answer(Question.COMPARED, _comparisons(group, comparison), NO_CHART),
    ]
    if len(rules) == 1:
        answers[0] = replace(answers[0], table=rules[0])
    return Section(
        f"What lists deliver: {group.title}",
        [*rules, *tables],
        f"lists-{group.stem}",
        list_charts(group.labelled, group.records, curve),
        answers,
        [*rule_warnings(all_but_the_reference), *_warnings(group)],
        group.notices("note"),
        records=group.records,
    )


def _test_section(group: RecordGroup[EvaluateRecord], curve: str) -> Section:
    """Say whether the clicks held, and then what became of the exposure."""
    first, clicks = group.first, click_tables(group.labelled)
    sentences = [*_comparisons(group, exposure_comparison), *exposure_findings(group.labels[0], first)]
    return Section(
        f"Live test: {group.title}",
        [*clicks, *exposure_tables(group.labelled, conditions_of(first, curve, first.positions))],
        f"test-{group.stem}",
        [click_chart(group.labelled), *list_charts(group.labelled, group.records, curve)],
        [
            Answer(Question.LIVE_TEST, click_sentences(group.labelled), table=clicks[0]),
            Answer(Question.TEST_EXPOSURE, sentences, warnings=without_catalogue(first)),
        ],
        _warnings(group),
        group.notices("note"),
        records=group.records,
    )


def _comparisons(group: RecordGroup[EvaluateRecord], compare: Callable[..., str]) -> list[str]:
    before = None if group.first.reference else group.first
    sentences = (compare(label, one, one.reference, before) for label, one in group.labelled if one.reference)
    return list(filter(None, sentences))


def _warnings(group: RecordGroup[EvaluateRecord]) -> list[str]:
    missed = [miss for label, record in group.labelled for miss in missed_limits(label, record.requirements)]
    return [*missed, *group.notices("warning")]
