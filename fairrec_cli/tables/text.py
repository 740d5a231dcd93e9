"""Text files as tables, whole or a block at a time, with the ways in which MovieLens and R write them."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, dropwhile, pairwise
from typing import NamedTuple

from ..runtime.errors import FairrecError, setting
from .columns import DOUBLE_COLON, SEPARATORS, TableSpec
from .delimited import MAX_ROW_BYTES, as_utf8, find_separator, likely_dialects, whole_rows, without_quoted_text
from .header import HEAD_LINES, find_header, name_columns
from .table import Table
from .trec import read_trec, trec_kind
from .unpack import InputFile

_BYTES_SEEN_OF_A_LINE = 20_000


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
    if kind := trec_kind(first, name, suffix, spec):
        return read_trec(chain([first], blocks), name, suffix, kind)
    head = _find_head(first, name, spec)
    return _read_delimited(chain([first[head.offset :]], blocks), name, head, spec)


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
