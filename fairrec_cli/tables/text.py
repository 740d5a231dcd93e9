"""Text files as tables, whole or a block at a time, with this field's fixed layouts: MovieLens', R's and TREC's."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, dropwhile, pairwise
from typing import Literal, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from ..runtime import notices
from ..runtime.errors import FairrecError, setting
from .columns import DOUBLE_COLON, SEPARATORS, Layout, TableSpec
from .delimited import MAX_ROW_BYTES, Dialect, as_utf8, find_separator, likely_dialects, whole_rows, without_quoted_text
from .header import HEAD_LINES, find_header, name_columns
from .table import Table
from .unpack import InputFile
from .values import NUMBER

TrecKind: TypeAlias = Literal["run", "qrels"]

_BYTES_SEEN_OF_A_LINE = 20_000
_TREC_FIELDS = {"run": ("user", "Q0", "item", "rank", "score", "tag"), "qrels": ("user", "0", "item", "grade")}
_TREC_TITLES = {"run": "a TREC run", "qrels": "TREC qrels"}
_TREC_SUFFIXES = {"run": ".trec", "qrels": ".qrels"}


class FileHead(NamedTuple):
    """Where a table starts in its file, below any title, and its first lines that are not blank."""

    offset: int
    first_line: int
    has_header: bool
    lines: list[str]


def read_text(file: InputFile, spec: TableSpec) -> Iterator[Table]:
    return read_blocks(iter([file.read()]) if spec.whole else file.blocks(), file.name, file.suffix, spec)


def read_blocks(blocks: Iterator[bytes], name: str, suffix: str, spec: TableSpec) -> Iterator[Table]:
    """Yield a table for each block of a text."""
    blocks = as_utf8(blocks, name, spec.layout.encoding)
    first = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    head = _find_head(first, name, spec)
    blocks = chain([first[head.offset :]], blocks)
    if kind := _trec_kind(head, suffix, spec):
        return _read_trec(blocks, name, suffix, head, kind)
    return _read_delimited(blocks, name, head, spec)


def _find_head(block: bytes, name: str, spec: TableSpec) -> FileHead:
    """A table starts at its header, or else at the first line with a word."""
    raw = block[: MAX_ROW_BYTES // 2].splitlines(keepends=True)[:HEAD_LINES]
    decoded = (line[:_BYTES_SEEN_OF_A_LINE].decode(errors="replace") for line in raw)
    lines = [line.rstrip("\r\n").replace("::", DOUBLE_COLON) for line in decoded]
    header = find_header(lines or [""], spec)
    filled = [index for index in range(header or 0, len(lines)) if lines[index].strip(" " + SEPARATORS)]
    filled = list(dropwhile(lambda index: not re.search(r"\w", lines[index]), filled))
    if not filled:
        raise FairrecError(f"{name} is empty. Check that it is the right file.")
    if "\0" in ("".join(lines) if header is None else lines[header]):
        raise FairrecError(f"{name} is not plain text. Save it as CSV, or name its {setting('encoding')}.")
    return FileHead(sum(map(len, raw[: filled[0]])), filled[0] + 1, header is not None, [lines[k] for k in filled])


def _read_delimited(blocks: Iterator[bytes], name: str, head: FileHead, spec: TableSpec) -> Iterator[Table]:
    separator = spec.layout.separator_mark() or find_separator(head.lines, name)
    if head.has_header and _lacks_name_for_row_names(head.lines, separator):
        blocks = chain([separator.encode() + next(blocks)], blocks)
    if separator == DOUBLE_COLON:
        blocks = _with_one_character_marks(blocks)
    texts = whole_rows(blocks, name, head.first_line, likely_dialects(head.lines, separator))
    text = next(texts)
    table = name_columns(Table(name, text.split(), spec.layout, text), head.has_header, spec)
    yield table
    for text in texts:
        yield replace(table, data=text.split(len(table.columns)).rename_columns(table.columns), text=text, rows_above=0)


def _lacks_name_for_row_names(lines: list[str], separator: str) -> bool:
    """R's `write.table` starts each row with its number, for which the header has no field.

    So that no ragged row passes for one, the number must be quoted, or count from 1 between spaces or tabs.
    """
    header, *rows = (without_quoted_text(line).split(separator) for line in lines)
    if not rows or len(rows[0]) != len(header) + 1 or not rows[0][-1]:
        return False
    counted = separator in " \t" and len(rows) > 1 and all(row[0] == str(k) for k, row in enumerate(rows, 1))
    return counted or bool(lines[0].startswith('"') and re.match(r'"\d+"', lines[1]))


def _with_one_character_marks(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Replace each `::`, even one that lies across two blocks."""
    held = b""
    for block, following in pairwise(chain(blocks, [b""])):
        marked = (held + block).replace(b"::", DOUBLE_COLON.encode())
        held = b":" if following and marked.endswith(b":") else b""
        yield marked.removesuffix(held)


def _trec_kind(head: FileHead, suffix: str, spec: TableSpec) -> TrecKind | None:
    """Return which of TREC's layouts a file has, if either. Qrels are known only where grades are wanted."""
    rows = [_trec_fields(line) for line in head.lines]
    graded = all(len(row) == 4 and row[1] in ("0", "Q0") and re.fullmatch(NUMBER, row[3]) for row in rows)
    named = "" if head.has_header else suffix
    if "grade" in spec.roles and (graded or named == _TREC_SUFFIXES["qrels"]):
        return "qrels"
    ranked = len(rows[0]) == 6 and rows[0][1].upper() == "Q0" and re.fullmatch(NUMBER, rows[0][3])
    return "run" if ranked or named == _TREC_SUFFIXES["run"] else None


def _trec_fields(line: str) -> list[str]:
    return re.findall(r"[^ \t]+", line.replace(DOUBLE_COLON, "::"))


def _read_trec(blocks: Iterable[bytes], name: str, suffix: str, head: FileHead, kind: TrecKind) -> Iterator[Table]:
    """Yield the columns `user`, `item`, and a run's `rank` and `score` or the qrels' `grade`."""
    fields, title = _TREC_FIELDS[kind], _TREC_TITLES[kind]
    if len(_trec_fields(head.lines[0])) != len(fields):
        raise FairrecError(f"{name} is not {title}, whose lines have the fields {' '.join(fields)}.")
    if suffix != _TREC_SUFFIXES[kind]:
        notices.note("read-as-trec", f"{name} is read as {title}: {' '.join(fields)}.")
    kept = [field for field in fields if field not in ("Q0", "0", "tag")]
    for text in whole_rows(blocks, name, head.first_line, [Dialect(" ", "none")]):
        text = text._replace(body=_single_spaced(text.body))
        yield Table(name, text.split(len(fields)).rename_columns(fields).select(kept), Layout(), text, trec=kind)


def _single_spaced(body: bytes) -> bytes:
    """Return lines with one space for each run of white space. Arrow finds such runs far faster than `re` does."""
    body = body.replace(b"\t", b" ")
    buffers = [None, pa.array([0, len(body)]).buffers()[1], pa.py_buffer(body)]  # one value, and no copy
    whole = pa.Array.from_buffers(pa.large_binary(), 1, buffers)
    if not pc.match_substring_regex(whole, rb"(^|[ \r\n]) | [\r\n]")[0].as_py():
        return body
    return b"\n".join(b" ".join(line.split()) for line in body.splitlines()) + b"\n"
