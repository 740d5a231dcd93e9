"""Text files as tables, whole or a block at a time, with this field's fixed layouts: MovieLens', R's and TREC's."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

from ..columns import DOUBLE_COLON, SEPARATORS, Wanted
from ..delimited import MAX_ROW_BYTES, Dialect, Opening, Text, as_utf8, best_dialects, checked_text, find_opening
from ..naming import name_columns
from ..table import Table
from ..unpack import InputFile
from . import trec


def read(file: InputFile, wanted: Wanted) -> Iterator[Table]:
    return read_blocks(iter([file.read()]) if wanted.whole else file.blocks(), file.name, file.suffix, wanted)


def read_blocks(blocks: Iterator[bytes], name: str, suffix: str, wanted: Wanted) -> Iterator[Table]:
    """Yield a table for each block of a text."""
    blocks = as_utf8(next(blocks, b""), blocks, name, wanted.layout.encoding)
    first = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    opening = find_opening(first, name, wanted)
    blocks = chain([first[opening.offset :]], blocks)
    if kind := trec.recognise(opening, suffix, wanted):
        return trec.read(_texts(blocks, name, opening.line, [trec.DIALECT]), kind, opening)
    return _tables(blocks, name, opening, wanted)


def _tables(blocks: Iterator[bytes], name: str, opening: Opening, wanted: Wanted) -> Iterator[Table]:
    top = opening.lines[0]
    spaced = " " in top.strip() and not set(top) & set(SEPARATORS)  # as R and the Sushi data have it
    dialects = best_dialects(opening.lines, wanted.layout.separator_mark() or (" " if spaced else SEPARATORS))
    separator = dialects[0].delimiter
    if opening.has_header and _lacks_name_for_row_names(opening.lines, separator):
        blocks = chain([separator.encode() + next(blocks)], blocks)
    if separator == DOUBLE_COLON:
        blocks = _with_one_character_marks(blocks)
    texts = _texts(blocks, name, opening.line, dialects)
    text = next(texts)
    width = text.width_of(next(text.rows())[1])
    table = name_columns(Table(name, text.split(width), wanted.layout, text), opening.has_header, wanted)
    yield table
    for text in texts:
        yield replace(table, data=text.split(width).rename_columns(table.columns), text=text, rows_above=0)


def _texts(blocks: Iterable[bytes], name: str, line: int, dialects: list[Dialect]) -> Iterator[Text]:
    """Cut the blocks between rows. What is left of one goes before the next."""
    left = b""
    for block, following in pairwise(chain(blocks, [b""])):
        body = left + block if following or block.endswith(b"\n") else left + block + b"\n"
        held = b"\r" if body.endswith(b"\r") else b""  # its `\n` may be in the next block
        text = checked_text(name, body.removesuffix(held), line, dialects, MAX_ROW_BYTES if following else 0)
        yield text
        if following:
            left, line, dialects = body[len(text.body) :], line + len(text.body.splitlines()), [text.dialect]


def _lacks_name_for_row_names(lines: list[str], separator: str) -> bool:
    """R's `write.table` starts each row with its number, for which the header has no field.

    So that no ragged row passes for one, the number must be quoted, or count from 1 between spaces or tabs.
    """
    header, *rows = (re.sub(r'"(\\.|[^"\\])*"', "x", line).split(separator) for line in lines)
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
