"""Which records stand side by side, what they are called, and what they warn of."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Generic, Literal

from ..data.records import AnyRecord, Params
from ..data.workspace import file_stem
from ..runtime.words import series
from .table import DATA_NOTES

_SHORT_NAMES = {
    "keep_utility": "keep",
    "keep_each": "each",
    "learning_rate": "rate",
    "max_iter": "max-iter",
    "factors": "K",
}


@dataclass(frozen=True)
class RecordGroup(Generic[AnyRecord]):
    """Records of one kind on the same data, with the same folds or market."""

    name: str
    conditions: Sequence[str]
    """What the records have in common, such as `5 folds`."""
    records: list[AnyRecord]
    labels: list[str]
    """What tables call each record: its method, and whichever settings are unusual or tell it from another."""
    averaged: Sequence[Sequence[AnyRecord]] = ()
    """Where the records are means over seeds, the stored ones of each. All have the same seeds, in order."""

    @property
    def first(self) -> AnyRecord:
        """The first record, which stands for what they all have in common."""
        return self.records[0]

    @property
    def seeds(self) -> list[int]:
        """Those that each of the records stands for."""
        return [record.seed for record in self.stored(self.first)]

    @property
    def title(self) -> str:
        """The name, with the conditions in brackets."""
        data = [DATA_NOTES[self.first.data]] if self.first.data in DATA_NOTES else []
        return f"{self.name} ({'; '.join([*data, *self.conditions, written_seeds(self.seeds)])})"

    @property
    def stem(self) -> str:
        """The start of the names of its figures' files."""
        return file_stem(self.name) + (f"-seed-{self.first.seed}" if len(self.seeds) == 1 and self.first.seed else "")

    def label(self, record: AnyRecord) -> str:
        """Return what tables call one of the records."""
        return self.labels[self._places[id(record)]]

    def stored(self, *records: AnyRecord) -> list[AnyRecord]:
        """Return the stored records that some of these are the means of."""
        if not self.averaged:
            return list(records)
        return [stored for record in records for stored in self.averaged[self._places[id(record)]]]

    def each_seed(self) -> "list[RecordGroup[AnyRecord]]":
        """Return a group of the stored records for each seed."""
        by_seed = zip(*map(self.stored, self.records), strict=True)
        return [RecordGroup(self.name, self.conditions, list(records), self.labels) for records in by_seed]

    @property
    def labelled(self) -> list[tuple[str, AnyRecord]]:
        """Each record, after its label."""
        return list(zip(self.labels, self.records, strict=True))

    def notices(self, level: Literal["warning", "note"]) -> list[str]:
        """Return the text of each of the records' notices once. One that only some have is put under their labels."""
        holders: dict[str, list[str]] = defaultdict(list)
        for label, record in self.labelled:
            given = (notice for one in self.stored(record) for notice in one.notices)
            for text in dict.fromkeys(notice.text for notice in given if notice.level == level):
                holders[text].append(label)
        return [
            text
            if len(labels) == len(self.records) or all(label in text for label in labels)
            else f"{series(labels, 3)}: {text}"
            for text, labels in holders.items()
        ]

    @cached_property
    def _places(self) -> dict[int, int]:
        return {id(record): place for place, record in enumerate(self.records)}


def group_records(
    records: Iterable[AnyRecord],
    conditions: Callable[[AnyRecord], Hashable],
    data_of: Callable[[AnyRecord], str] = attrgetter("fingerprint"),
) -> list[tuple[str, list[AnyRecord]]]:
    """Gather the records with the same data and conditions, and name each set after its task.

    Where one name has stood for different data, the start of the fingerprint is added to it.
    """
    gathered: dict[tuple[str, str, Hashable], list[AnyRecord]] = defaultdict(list)
    for record in records:
        gathered[record.task, data_of(record), conditions(record)].append(record)
    meanings = Counter(task for task, _ in {key[:2] for key in gathered})
    return [
        (f"{task} #{members[0].fingerprint[:6]}" if meanings[task] > 1 else task, members)
        for (task, _, _), members in gathered.items()
    ]


def written_seeds(seeds: Sequence[int], what: str = "means") -> str:
    """Write `seed 0`, or `means over seeds 0, 1 and 2`."""
    return f"seed {seeds[0]}" if len(seeds) == 1 else f"{what} over seeds {series(list(map(str, seeds)), 5)}"


def varying_params(records: Iterable[AnyRecord]) -> set[tuple[str, str]]:
    """Return each method and setting for which the records have more than one value."""
    values = defaultdict(set)
    for record in records:
        for name, value in record.params.items():
            values[record.method, name].add(repr(value))
    return {method_and_name for method_and_name, found in values.items() if len(found) > 1}


def written_param(name: str, value: object) -> str:
    """Write one setting for a label, briefly."""
    if value is True:
        return {"tune": "tuned", "clip": "clipped"}.get(name, name)
    return f"{_SHORT_NAMES.get(name, name)}={value:g}" if isinstance(value, int | float) else f"{name}={value}"


def numbers_in(params: Params) -> list[float]:
    """Return the settings that are numbers, by which the records of one method are ordered."""
    return [float(value or 0) for value in params.values() if isinstance(value, int | float | None)]


def place_in(names: Iterable[str], name: str) -> int:
    """Return a name's place in a usual order, or the place after the last."""
    order = list(names)
    return order.index(name) if name in order else len(order)
