"""TREC's runs and qrels, as trec_eval reads them: split on white space, and without comments or further fields."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import PurePath
from typing import Literal, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from ..runtime import notices
from ..runtime.errors import FairrecError
from .columns import Layout, TableSpec
from .delimited import MAX_ROW_BYTES, Dialect, whole_rows
from .header import HEAD_LINES, find_header
from .table import Table
from .values import NUMBER

TrecKind: TypeAlias = Literal["run", "qrels"]

_FIELDS = {"run": ("user", "Q0", "item", "rank", "score", "run"), "qrels": ("user", "0", "item", "grade")}
_TITLES = {"run": "a TREC run", "qrels": "TREC qrels"}
_SUFFIXES = {"run": ".trec", "qrels": ".qrels"}
_is_number = re.compile(NUMBER).fullmatch


def trec_kind(start: bytes, name: str, suffix: str, spec: TableSpec) -> TrecKind | None:
    """Return which of TREC's layouts a text has, if either. Qrels are known only where grades are wanted."""
    lines = filter(None, map(_fields, start[: MAX_ROW_BYTES // 2].splitlines()))
    if not (rows := [[field.decode(errors="replace") for field in row] for row in islice(lines, HEAD_LINES)]):
        return None
    is_named_qrels = "qrel" in PurePath(name).name.lower()
    graded = all(len(row) == 4 and (row[1] in ("0", "Q0") or is_named_qrels) and _is_number(row[3]) for row in rows)
    kind: TrecKind = "qrels" if "grade" in spec.roles and (graded or suffix == _SUFFIXES["qrels"]) else "run"
    if graded if kind == "qrels" else _is_run(rows):
        return kind
    if suffix != _SUFFIXES[kind] or find_header([" ".join(row) for row in rows], spec) is not None:
        return None
    if len(rows[0]) < len(_FIELDS[kind]):
        raise FairrecError(f"{name} is not {_TITLES[kind]}, whose lines have the fields {' '.join(_FIELDS[kind])}.")
    return kind


def _is_run(rows: list[list[str]]) -> bool:
    """A run has `Q0` for its second field, or else keeps to one such field and to one word for its tag."""
    first = rows[0]
    if len(first) < 6 or not _is_number(first[3]):
        return False
    is_steady = all(row[1:6:4] == first[1:6:4] for row in rows) and len({row[3] for row in rows}) > 1
    return first[1].upper() == "Q0" or bool(is_steady and _is_number(first[4]) and not _is_number(first[5]))


def read_trec(blocks: Iterable[bytes], name: str, suffix: str, kind: TrecKind) -> Iterator[Table]:
    """Yield the columns `user`, `item`, and a run's `rank`, `score` and tag, as `run`, or the qrels' `grade`."""
    fields = _FIELDS[kind]
    if suffix != _SUFFIXES[kind]:
        notices.note("read-as-trec", f"{name} is read as {_TITLES[kind]}: {' '.join(fields)}.")
    kept = [field for field in fields if field not in ("Q0", "0")]
    for text in whole_rows(blocks, name, 1, [Dialect(" ", "none")]):
        text = text._replace(body=_tidied(text.body, len(fields)))
        yield Table(name, text.split(len(fields)).rename_columns(fields).select(kept), Layout(), text, trec=kind)


def _fields(line: bytes) -> list[bytes]:
    return [] if line.lstrip().startswith(b"#") else line.split()


def _tidied(body: bytes, width: int) -> bytes:
    """Return lines of at most `width` fields, one space apart. Arrow finds any others far faster than `re` does."""
    body = body.replace(b"\t", b" ")
    buffers = [None, pa.array([0, len(body)]).buffers()[1], pa.py_buffer(body)]  # one value, and no copy
    whole = pa.Array.from_buffers(pa.large_binary(), 1, buffers)
    untidy = rf"(^|[ \r\n]) | [\r\n]|(^|[\r\n])#|( [^ \r\n]*){{{width}}}"
    if not pc.match_substring_regex(whole, untidy)[0].as_py():
        return body
    return b"\n".join(b" ".join(_fields(line)[:width]) for line in body.splitlines()) + b"\n"
