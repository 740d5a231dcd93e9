"""TREC's two layouts, which have no header and split on any white space: runs, and qrels."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from ...runtime import progress
from ...runtime.errors import FairrecError
from ..columns import DOUBLE_COLON, Layout, Wanted
from ..delimited import Dialect, cut_at_rows
from ..numbers import NUMBER
from ..table import Table

Kind: TypeAlias = Literal["run", "qrels"]

_FIELDS = {"run": ("user", "Q0", "item", "rank", "score", "tag"), "qrels": ("user", "0", "item", "grade")}
_KEPT = ("user", "item", "rank", "score", "grade")
_TITLES = {"run": "a TREC run", "qrels": "TREC qrels"}


def recognise(lines: list[str], suffix: str, wanted: Wanted) -> Kind | None:
    """Return which layout the opening lines of a file have, if either. Qrels are known only where grades are read."""

    def all_like(pattern: str) -> bool:
        return all(re.fullmatch(pattern.replace(" ", r"\s+"), line.strip()) for line in lines)

    if "grade" in wanted.roles and (suffix == ".qrels" or all_like(rf"\S+ Q?0 \S+ {NUMBER}")):
        return "qrels"
    return "run" if suffix == ".trec" or re.fullmatch(r"\S+\s+[Qq]0(\s+\S+){4}", lines[0].strip()) else None


def read(blocks: Iterable[bytes], name: str, first_line: int, kind: Kind) -> Iterator[Table]:
    """Yield the columns `user`, `item`, and a run's `rank` and `score` or the qrels' `grade`."""
    names = _FIELDS[kind]
    progress.note(f"{name} is read as {_TITLES[kind]}: {' '.join(names)}.")
    for text in cut_at_rows(blocks, name, first_line, [Dialect(DOUBLE_COLON, quotechar="")]):
        fields = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(text.split(1)[0]))
        if (row := pc.index(pc.not_equal(pc.list_value_length(fields), len(names)), True).as_py()) >= 0:
            raise FairrecError(
                f"{name}, line {text.line_of(row)}: this is not {_TITLES[kind]}, whose lines have the "
                f"{len(names)} fields {' '.join(names)}. Mend it."
            )
        data = pa.table({key: pc.list_element(fields, index) for index, key in enumerate(names) if key in _KEPT})
        yield Table(name, data, Layout(), text, trec=kind, announced=set(data.column_names) | {"position"})
