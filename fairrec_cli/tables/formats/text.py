"""Text files: where the table starts, and which of this field's fixed layouts it has, if any."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from ...runtime.errors import FairrecError
from ...runtime.spelling import setting
from ..columns import DOUBLE_COLON, SEPARATORS, Wanted
from ..delimited import as_utf8, best_dialects, cut_at_rows
from ..header import OPENING_LINES, find_header, name_columns
from ..table import Table
from ..unpack import InputFile
from . import trec

_OPENING_BYTES = 1 << 20
_SAMPLE_LINES = 20


def read(file: InputFile, wanted: Wanted) -> Iterator[Table]:
    return read_blocks(filter(None, [file.read()]) if wanted.whole else file.blocks(), file.name, file.suffix, wanted)


def read_blocks(blocks: Iterator[bytes], name: str, suffix: str, wanted: Wanted) -> Iterator[Table]:
    """Yield a table for each block of a text."""
    blocks = as_utf8(blocks, name, wanted.layout.encoding)
    first = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    opening = first[:_OPENING_BYTES].splitlines(keepends=True)[:OPENING_LINES]
    lines = [line.decode(errors="replace").rstrip("\r\n").replace("::", DOUBLE_COLON) for line in opening]
    filled = [index for index, line in enumerate(lines) if re.search(r"\w", line)]
    if not filled:
        raise FairrecError(f"{name} is empty. Check that it is the right file.")
    kind = trec.recognise([lines[index].replace(DOUBLE_COLON, "::") for index in filled], suffix, wanted)
    header = None if kind else find_header(lines, wanted)
    top = filled[0] if header is None else header
    first = first[sum(map(len, opening[:top])) :]
    if "\0" in ("".join(lines) if header is None else lines[header]):
        raise FairrecError(f"{name} is not plain text. Save it as CSV, or name its {setting('encoding')}.")
    if kind:
        yield from trec.read(chain([first], blocks), name, top + 1, kind)
        return
    sample = [lines[index] for index in filled if index >= top][:_SAMPLE_LINES]
    spaced = " " in sample[0].strip() and not set(sample[0]) & set(SEPARATORS)  # as R and the Sushi data have it
    dialects = best_dialects(sample, wanted.layout.separator_mark() or (" " if spaced else SEPARATORS))
    if header is not None and _lacks_name_for_row_names(sample, dialects[0].delimiter):
        first = dialects[0].delimiter.encode() + first
    blocks = chain([first], blocks)
    if dialects[0].delimiter == DOUBLE_COLON:
        blocks = _with_one_character_marks(blocks)
    texts = cut_at_rows(blocks, name, top + 1, dialects)
    text = next(texts)
    width = text.width_of(next(text.rows())[1])
    table = name_columns(Table(name, text.split(width), wanted.layout, text), header is not None, wanted)
    yield table
    for text in texts:
        yield replace(table, data=text.split(width).rename_columns(table.columns), text=text, rows_above=0)


def _lacks_name_for_row_names(lines: list[str], separator: str) -> bool:
    """R's `write.table` starts each row with its quoted number, for which the header has no field."""
    fields = [re.sub(r'"(\\.|[^"])*"', "x", line).split(separator) for line in lines[:2]]
    numbered = len(lines) > 1 and lines[0].startswith('"') and re.match(r'"\d+"', lines[1])
    return bool(numbered and len(fields[1]) == len(fields[0]) + 1 and fields[1][-1])


def _with_one_character_marks(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Replace each `::`, even one that lies across two blocks."""
    held = b""
    for block in blocks:
        marked = (held + block).replace(b"::", DOUBLE_COLON.encode())
        held = b":" if marked.endswith(b":") else b""
        yield marked.removesuffix(held)
    yield from filter(None, [held])
