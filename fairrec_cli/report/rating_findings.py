"""What `run` records show, in plain sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..papers.published import PAPER_METHODS, rating_verdict
from ..rating.record import RunRecord
from .rating_studies import before_and_after, first_of_each_task
from .rating_tables import published_figures, table_2_cells
from .studies import Study
from .table import DATA_NOTES, figure, fixed

_MOST_TASKS_IN_WORDS = 3


def findings(studies: Sequence[Study[RunRecord]]) -> list[str]:
    """Say how far the papers are reproduced, and what independence gains and costs on the first few tasks."""
    tasks = first_of_each_task(studies)
    sentences = [*_agreement(studies), *map(_trade_off, tasks[:_MOST_TASKS_IN_WORDS])]
    if len(tasks) > _MOST_TASKS_IN_WORDS:
        sentences.append(f"The tables have all {len(tasks)} tasks.")
    return sentences


def paper_warnings(studies: Sequence[Study[RunRecord]]) -> list[str]:
    """Name each result that disagrees with its published one."""
    return [
        f"{record.method} on {record.task} disagrees with {_source(record)}: MAE {figure(record.mae, 3)} and KS "
        f"{fixed(record.ks)}, against the published {published[0]:g} and {published[1]:g}."
        for record, published in _compared(studies)
        if rating_verdict(record.mae, record.ks, published) == "disagrees"
    ]


def _compared(studies: Sequence[Study[RunRecord]]) -> Iterator[tuple[RunRecord, tuple[float, float]]]:
    """Yield each result that Table 2 sets beside a published MAE and KS, with those."""
    for cells in table_2_cells(studies).values():
        yield from ((record, published) for record in cells.values() if (published := published_figures(record)))


def _source(record: RunRecord) -> str:
    return "the independence paper" if record.method in PAPER_METHODS else "the independence paper's follow-up"


def _agreement(studies: Sequence[Study[RunRecord]]) -> Iterator[str]:
    verdicts: dict[str, Counter[str]] = {}
    for record, published in _compared(studies):
        verdicts.setdefault(_source(record), Counter())[rating_verdict(record.mae, record.ks, published)] += 1
    for source, count in verdicts.items():
        better = f" Another {count['better']} did better than it." if count["better"] else ""
        yield f"{count['agrees']} of the {count.total()} results compared with {source} agree with it.{better}"


def _trade_off(study: Study[RunRecord]) -> str:
    name = f"{study.name} ({DATA_NOTES[study.first.data]})" if study.first.data in DATA_NOTES else study.name
    floor = f"Its KS floor is {fixed(study.first.ks_floor, 3)}."
    if pair := before_and_after(study):
        before, after = pair
        return (
            f"On {name}, going from {study.label(before)} to {study.label(after)} takes KS from {fixed(before.ks, 3)} "
            f"to {fixed(after.ks, 3)}, and MAE from {figure(before.mae, 3)} to {figure(after.mae, 3)}. {floor}"
        )
    best = min(study.records, key=lambda record: (record.is_all_but_constant, record.ks))
    return (
        f"On {name}, {study.label(best)} has a KS of {fixed(best.ks, 3)} and an MAE of {figure(best.mae, 3)}. {floor}"
    )
