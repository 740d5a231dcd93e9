"""Delimited text as people save it, parsed to columns of text."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..runtime import progress
from ..runtime.errors import FairrecError, UsageError
from ..runtime.spelling import setting
from .columns import Layout, plain

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_DOUBLE_COLON = "\x1f"
"""Stands in for `::`, as parsers take one character."""
_SEPARATORS = [",", ";", "\t", "|", _DOUBLE_COLON]
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "::": _DOUBLE_COLON}
_HEAD_BYTES = 1 << 20
_HEAD_LINES = 100
_SAMPLE_LINES = 20


@dataclass(frozen=True)
class Text:
    """The UTF-8 of a table from its first row on, and how to split it."""

    name: str
    body: memoryview
    first_line: int
    separator: str
    has_header: bool

    @property
    def quoted(self) -> bool:
        return self.separator != _DOUBLE_COLON

    def quotes_below_header(self) -> bool:
        """Whether a quote follows the first line. Without one, no value spans lines, and parsing is faster."""
        whole: Any = self.body.obj
        start = len(whole) - len(self.body)
        first = re.match(rb"[^\r\n]*", self.body).end()  # type: ignore[union-attr]
        return bool(whole.count(b'"', start, start + first) % 2 or whole.find(b'"', start + first) >= 0)

    def rows(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that is not blank, with its line. It is slow, and serves to locate errors."""
        lines = io.TextIOWrapper(io.BytesIO(self.body), "utf-8", newline="")
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        reader = csv.reader(lines, delimiter=self.separator, quoting=quoting, strict=strict)
        line = self.first_line
        try:
            for fields in reader:
                if "".join(fields).strip():
                    yield line, fields
                line = self.first_line + reader.line_num
        except csv.Error as error:
            raise FairrecError(
                f"{self.name}, line {line}: a quote is never closed, or a field is too long ({error}). Mend it."
            ) from error

    def line_of(self, row: int) -> int:
        return next(islice(self.rows(), row + self.has_header, None))[0]


def parse(raw: bytes, name: str, layout: Layout, known: set[str]) -> tuple[pa.Table, Text]:
    """Return the columns. The header is the line with the most `known` names; with none, they are numbered."""
    text, first = _locate(_as_utf8(raw, name, layout.encoding), name, layout, known)
    width = len(first)
    names = [field.strip() for field in first] if text.has_header else [str(k + 1) for k in range(width)]
    keys = [str(index) for index in range(width)]
    may_span_lines = text.quoted and text.quotes_below_header()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.body),
            pyarrow.csv.ReadOptions(column_names=keys, block_size=1 << 21),
            pyarrow.csv.ParseOptions(
                delimiter=text.separator,
                quote_char='"' if text.quoted else False,
                newlines_in_values=may_span_lines,
                invalid_row_handler=lambda row: "error" if row.text.strip(f' \t"{text.separator}') else "skip",
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
        ).slice(text.has_header)
    except pa.ArrowInvalid as error:
        raise _uneven(text, width, error) from error
    chunks = (chunk for column in table.columns for chunk in column.chunks)
    if may_span_lines and any(b"\n" in bytes(chunk.buffers()[2] or b"") for chunk in chunks):
        for _ in text.rows(strict=True):  # an unclosed quote would have swallowed rows in silence
            pass
    table = _without_blank_rows(table)
    used = [k for k in range(width) if names[k] or not pc.all(_is_blank(table[k]), min_count=0).as_py()]
    return table.select(used).rename_columns([names[k] for k in used]), text


def _as_utf8(raw: bytes, name: str, encoding: str | None) -> bytes:
    if encoding is None:
        from charset_normalizer import from_bytes

        # Ids are not prose, so no text is too odd: the threshold lets any through.
        guess = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=10).best()
        if guess is None:
            raise FairrecError(f"{name} is not UTF-8, UTF-16 or Windows-1252 text. Name its {setting('encoding')}.")
        if guess.encoding == "utf_8":
            return raw
        if not guess.bom:
            progress.note(f"Read {name} as {guess.encoding}. If that is wrong, name its {setting('encoding')}.")
        return str(guess).encode()
    try:
        return raw.decode(encoding).encode()
    except LookupError as error:
        raise UsageError(f"There is no {setting('encoding')} {encoding!r}. Try utf-8, utf-16 or cp1252.") from error
    except UnicodeError as error:
        raise FairrecError(f"{name} is not {encoding} text ({error}). Name another {setting('encoding')}.") from error


def _locate(data: bytes, name: str, layout: Layout, known: set[str]) -> tuple[Text, list[str]]:
    """Find the table's first row, below any title, and its separator."""
    start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    head = data[start : start + _HEAD_BYTES].splitlines(keepends=True)[: _HEAD_LINES + _SAMPLE_LINES]
    lines = [line.decode(errors="replace").replace("::", _DOUBLE_COLON) for line in head]
    if any("\0" in line for line in lines):
        raise FairrecError(
            f"{name} is not plain text. Save it as CSV or Parquet, "
            f"or name its {setting('encoding')}, such as utf-16-le."
        )
    filled = [index for index, line in enumerate(lines[:_HEAD_LINES]) if re.search(r"\w", line)]
    if not filled:
        raise FairrecError(f"{name} is empty. Check that it is the right file.")
    separator = _SPELLED.get(layout.separator or "", layout.separator)
    if separator and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise UsageError(f"{setting('separator')} must be one plain character, 'tab' or '::'.")
    header = _header_line({index: lines[index] for index in filled}, known, separator)
    top = filled[0] if header is None else header
    if not separator:
        import clevercsv

        sample = "".join(line[:2000].rstrip("\r\n") + "\n" for line in lines[top : top + _SAMPLE_LINES])
        marks = [mark for mark in _SEPARATORS if mark in lines[top]] or [" "]
        dialect = clevercsv.Detector().detect(sample, delimiters=marks)
        if dialect is None:
            raise FairrecError(f"Cannot tell what separates the columns of {name}. Name the {setting('separator')}.")
        separator = dialect.delimiter or marks[0]
    start += sum(map(len, head[:top]))
    if separator == _DOUBLE_COLON:
        data, start = data[start:].replace(b"::", _DOUBLE_COLON.encode()), 0
    if not data.endswith((b"\n", b"\r")) and len(head) == top + 1:
        data += b"\n"  # Arrow takes a lone line only if it is ended
    text = Text(name, memoryview(data)[start:], top + 1, separator, header is not None)
    opening = Text(name, text.body[: len(b"".join(head[top:]))], top + 1, separator, text.has_header)
    return text, next(opening.rows())[1]


def _header_line(lines: dict[int, str], known: set[str], separator: str | None) -> int | None:
    """Return the line with the most known column names, and then the most fields, if any line has one."""
    for marks in [separator] if separator else ["".join(_SEPARATORS), " "]:
        fields = {index: re.split(f"[{re.escape(marks)}]", line) for index, line in lines.items()}
        merit = {index: (len(known & set(map(plain, row))), len(row)) for index, row in fields.items()}
        best = max(merit, key=merit.__getitem__)
        if merit[best][0] and (merit[best][1] > 1 or marks == " " or separator):
            return best
    return None


def _is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.or_(pc.equal(column, ""), pc.ascii_is_space(column))


def _without_blank_rows(table: pa.Table) -> pa.Table:
    if not pc.any(pc.less(table[0], "!")).as_py():  # a quick no: none starts empty, or with a space
        return table
    blank = None
    for column in table.columns:
        blank = _is_blank(column) if blank is None else pc.and_(blank, _is_blank(column))
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))


def _uneven(text: Text, width: int, error: Exception) -> FairrecError:
    for line, fields in text.rows():
        if len(fields) != width:
            return FairrecError(
                f"{text.name}, line {line}: {len(fields)} fields, where line {text.first_line} has {width}. "
                f"Mend the line, quote any value that holds the separator, or name the {setting('separator')}."
            )
    return FairrecError(f"Cannot read {text.name}: {error}. Check its quotes, or name the {setting('separator')}.")
