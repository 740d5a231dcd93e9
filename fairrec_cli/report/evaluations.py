"""The sections of a report that show `evaluate` records, and the same for a terminal."""

from collections.abc import Hashable, Sequence

from ..measure.record import EvaluateRecord
from ..runtime.words import counted
from .list_findings import comparison, findings, list_charts, missed_limits
from .list_tables import list_tables, without_catalogue
from .page import Answer, Question, Section
from .records import RecordGroup, group_records
from .render import print_closing, print_tables
from .rule_tables import rule_tables, rule_warnings


def evaluation_sections(records: Sequence[EvaluateRecord]) -> list[Section]:
    """Return a section for each set of lists that were measured against the same tables, in the same way."""
    groups = [
        _group(name, sorted(members, key=lambda record: (record.reference is not None, record.method)))
        for name, members in group_records(records, _settings)
    ]
    return [_section(group) for group in sorted(groups, key=lambda group: group.title)]


def print_evaluation(records: Sequence[EvaluateRecord]) -> None:
    """Print the tables of one evaluation, what they mean, and its notes. Its warnings have been printed already."""
    section = _section(_group(records[0].task, list(records)))
    print_tables(section.tables)
    soft_misses = rule_warnings([(record.method, [one for one in record.rules if one.soft]) for record in records[-1:]])
    print_closing([*section.findings, *soft_misses], [f"Note: {note}" for note in section.notes])


def _settings(record: EvaluateRecord) -> Hashable:
    settings = {name: value for name, value in record.params.items() if name != "file_fingerprint"}
    return record.positions, repr(sorted(settings.items()))


def _group(name: str, records: list[EvaluateRecord]) -> RecordGroup[EvaluateRecord]:
    """Where one file's name has stood for different lists, add the start of their fingerprint to it."""
    names = [record.method for record in records]
    labels = [
        name if names.count(name) == 1 else f"{name} #{str(record.params.get('file_fingerprint'))[:6]}"
        for name, record in zip(names, records, strict=True)
    ]
    params = records[0].params
    conditions = [f"{records[0].positions:,} positions", f"{params.get('exposure')} exposure"]
    if provider := params.get("provider"):
        conditions.append(f"providers by {provider}")
    if weight := params.get("weight"):
        conditions.append(f"weighted by {weight}")
    if isinstance(sensitive := params.get("sensitive"), list) and sensitive:
        conditions.append(f"groups by {', '.join(map(str, sensitive))}")
    if rules := len(records[0].rules):
        conditions.append(counted(rules, "rule"))
    return RecordGroup(name, conditions, records, labels)


def _section(group: RecordGroup[EvaluateRecord]) -> Section:
    """Describe the first lists in full, and each of the others by how it differs from them."""
    first, curve = group.first, str(group.first.params.get("exposure"))
    sentences, missed = findings(group.labels[0], first), []
    for label, record in group.labelled:
        if record.reference is not None:
            sentences.append(comparison(label, record, record.reference, None if first.reference else first))
        missed += missed_limits(label, record.requirements)
    checked = [(label, record.rules) for label, record in group.labelled]
    return Section(
        f"What lists deliver: {group.title}",
        [*rule_tables(checked), *list_tables(group.labelled, curve, first.positions, group.records[-1].reference)],
        f"lists-{group.stem}",
        list_charts(group.labelled, group.records, curve),
        [Answer(Question.TODAY, list(filter(None, sentences)), warnings=without_catalogue(first))],
        [*rule_warnings(checked), *missed, *group.notices("warning")],
        group.notices("note"),
    )
