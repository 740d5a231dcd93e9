"""The parts of a report that show `evaluate` records, and the same for a terminal."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from ..measure.record import EvaluateRecord
from . import delivery_findings
from .delivery_tables import delivery_tables
from .section import Section
from .studies import Study, side_by_side
from .table import ReportTable, printable
from .terminal import print_tables

if TYPE_CHECKING:
    from .charts import Chart


def sections(records: Sequence[EvaluateRecord]) -> list[Section]:
    """Return a part for each set of lists that were measured on the same footing."""
    studies = [_study(name, members) for name, members in side_by_side(records, _conditions)]
    return [
        Section(
            f"What lists deliver: {study.title}",
            _tables(study.labels, study.records),
            f"lists-{study.stem}",
            partial(_charts, study),
            _findings(study.labels, study.records),
            _warnings(study.labels, study.records),
        )
        for study in sorted(studies, key=lambda study: study.title)
    ]


def print_summary(records: Sequence[EvaluateRecord]) -> None:
    """Print the tables of one evaluation, and then what they mean."""
    labels = [record.method for record in records]
    print_tables(_tables(labels, records))
    console = Console(highlight=False)
    console.print(Text("\nIn short", "bold"))
    for sentence in [*_findings(labels, records), *_warnings(labels, records)]:
        console.print(Text(printable(sentence)))


def _conditions(record: EvaluateRecord) -> Hashable:
    settings = {name: value for name, value in record.params.items() if name != "file_fingerprint"}
    return record.positions, repr(sorted(settings.items()))


def _study(name: str, members: list[EvaluateRecord]) -> Study[EvaluateRecord]:
    """Put the reference first. Where one name has stood for different lists, add the start of their fingerprint."""
    records = sorted(members, key=lambda record: (record.reference is not None, record.method))
    names = [record.method for record in records]
    labels = [
        name if names.count(name) == 1 else f"{name} #{str(record.params.get('file_fingerprint'))[:6]}"
        for name, record in zip(names, records, strict=True)
    ]
    params = records[0].params
    conditions = [f"{records[0].positions:,} positions", f"{_curve(records)} exposure"]
    if provider := params.get("provider"):
        conditions.append(f"providers by {provider}")
    if isinstance(sensitive := params.get("sensitive"), list) and sensitive:
        conditions.append(f"groups by {', '.join(map(str, sensitive))}")
    return Study(name, conditions, records, labels)


def _curve(records: Sequence[EvaluateRecord]) -> str:
    return str(records[0].params.get("exposure"))


def _tables(labels: Sequence[str], records: Sequence[EvaluateRecord]) -> list[ReportTable]:
    return delivery_tables(labels, records, _curve(records), records[0].positions, records[-1].reference)


def _findings(labels: Sequence[str], records: Sequence[EvaluateRecord]) -> list[str]:
    """Describe the first lists in full, and each of the others by how it differs from them."""
    before = records[0] if records[0].reference is None else None
    sentences = delivery_findings.findings(labels[0], records[0])
    for label, record in zip(labels, records, strict=True):
        if record.reference is not None:
            sentences.append(delivery_findings.comparison(label, record, record.reference, before))
    return [sentence for sentence in sentences if sentence]


def _warnings(labels: Sequence[str], records: Sequence[EvaluateRecord]) -> list[str]:
    warnings = delivery_findings.population_cautions(records[0])
    for label, record in zip(labels, records, strict=True):
        warnings += delivery_findings.cautions(label, record)
        warnings += delivery_findings.gate_cautions(label, record.requirements)
    return warnings


def _charts(study: Study[EvaluateRecord]) -> list["Chart"]:
    from .delivery_charts import delivery_charts

    return delivery_charts(study.labels, study.records, study.records, _curve(study.records))
