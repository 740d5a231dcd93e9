"""Delimited text, from bytes to columns of text.

chardet names the encoding, `csv.Sniffer` finds the separator, and Arrow splits the rows. Arrow misreads in silence
any quotes but the standard's, so rows with others are first read by `csv.reader`, which is strict, and written anew.
"""

import codecs
import csv
import io
import re
import string
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice, pairwise, takewhile
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..runtime import notices
from ..runtime.errors import FairrecError, UsageError, setting
from .columns import DOUBLE_COLON, SEPARATORS

MAX_ROW_BYTES = 2_000_000
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]
_LINES_SNIFFED = 20
_BYTES_SCANNED_AT_ONCE = 1 << 18
_OPENING_QUOTE = r'(?<!\w)"'
"""Unlike that of `12" vinyl`."""
_BACKSLASHED = re.compile(r'\\(["\\])')
_QUOTED_FIELD = {"standard": r'"(?:[^"]|"")*+"', "backslash": r'"(?:[^"\\]|\\.|"")*+"'}
_ESCAPE = "\u0100"
"""Makes `csv.reader` take the next character as text. No byte is read as this character."""


def as_utf8(blocks: Iterator[bytes], name: str, encoding: str | None) -> Iterator[bytes]:
    """Yield the blocks of a text as UTF-8. Unless the encoding is given, the first block decides it."""
    import chardet

    first = next(blocks, b"")
    found = encoding or chardet.detect(first, max_bytes=len(first) + 1, include_encodings=_ENCODINGS)["encoding"]
    if found == "Windows-1252" and not encoding and not first.isascii():
        notices.note("encoding-guessed", f"Read {name} as {found}. If that is wrong, name its {setting('encoding')}.")
    blocks = chain([first], blocks)
    try:  # Arrow checks UTF-8 as it splits it, and chardet has no name for ASCII with control characters
        yield from blocks if found in ("ascii", "utf-8", None) else map(str.encode, codecs.iterdecode(blocks, found))
    except (LookupError, TypeError) as error:
        raise UsageError(f"There is no {setting('encoding')} {encoding!r}. Try utf-8, utf-16 or cp1252.") from error
    except UnicodeError as error:
        raise FairrecError(f"{name} is not {found} text ({error}). Name another {setting('encoding')}.") from error


def find_separator(lines: list[str], name: str) -> str:
    """Return the mark between the fields of a table's first lines. Of two that fit, the more frequent one wins.

    The sniffer is shown the marks alone, as apostrophes mislead it and unpaired quotes take it quadratic time. It sees
    each pattern of them once, as it decides after ten lines, and none from a field that spans lines.
    """
    top = lines[0]
    if " " in top.strip() and not set(top) & set(SEPARATORS):  # as R and the Sushi data have it
        return " "
    unquoted = [without_quoted_text(line) for line in lines[:_LINES_SNIFFED]]
    sample = list(takewhile(lambda line: not re.search(_OPENING_QUOTE, line), unquoted)) or unquoted[:1]
    patterns = [pattern for line in sample if (pattern := re.sub(f"[^{SEPARATORS}]", "", line))]
    marks = [mark for mark in SEPARATORS if patterns and mark in patterns[0]]
    if len(marks) < 2:
        return marks[0] if marks else ","
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(marks, key=patterns[0].count, reverse=True)
    try:
        return sniffer.sniff("\n".join(dict.fromkeys(patterns)), "".join(marks)).delimiter
    except csv.Error:
        shown = " or ".join(repr(mark.replace(DOUBLE_COLON, "::")) for mark in marks)
        raise FairrecError(
            f"Cannot tell whether {shown} sets the fields of {name} apart, as none splits its first lines evenly. "
            f"Name the {setting('separator')}."
        ) from None


def without_quoted_text(line: str) -> str:
    """Return a line with an `x` for all that stands in quotes."""
    if line.count('"') % 2 or re.search(rf'\\"[^{SEPARATORS}]', line):  # escapes, and not a path such as `"c:\"`
        line = line.replace('\\"', "")
    return re.sub(rf'{_OPENING_QUOTE}[^"]*"(?:"[^"]*")*', "x", line)


def csv_row(fields: Iterable[str], separator: str) -> str:
    """Return a row with the standard's quotes where it needs them, and without a line end."""
    row = io.StringIO()
    csv.writer(row, delimiter=separator).writerow(fields)
    return row.getvalue().removesuffix("\r\n")


class Dialect(NamedTuple):
    """How the fields of a row are set apart."""

    separator: str
    quoting: Literal["standard", "backslash", "none"]
    """The standard doubles a quote within quotes, and Spark and R put a backslash before it. Under `none` all quotes
    are text."""


def likely_dialects(lines: list[str], separator: str) -> list[Dialect]:
    """Return the dialects that a table may have. Those come first that give its first lines one width."""
    if separator == DOUBLE_COLON:
        return [Dialect(separator, "none")]
    dialects = [Dialect(separator, "standard"), Dialect(separator, "backslash")]
    dialects += [] if separator in ",; " else [Dialect(separator, "none")]
    sample = "".join(f"{line}\n" for line in lines[:_LINES_SNIFFED]).encode()

    def is_ragged(dialect: Dialect) -> bool:
        block = TextBlock("", _standard_rows(sample, dialect).body, 1, dialect)
        return len({len(fields) for _, fields in block.rows()}) > 1

    return sorted(dialects, key=is_ragged) if b'"' in sample else dialects


class TextBlock(NamedTuple):
    """Whole rows of a file, as UTF-8 with no quotes but the standard's, and the line that they start on."""

    name: str
    body: bytes
    first_line: int
    dialect: Dialect

    def line_of(self, row: int) -> int:
        """Return the line that a row starts on, where blank rows do not count."""
        return next(islice(self.rows(), row, None))[0]

    def split(self, width: int | None = None) -> pa.Table:
        """Return the rows that are not blank as columns of text, named by their numbers from 1.

        Each row must have `width` fields, or else as many as the first.
        """
        width = width or next((len(fields) for _, fields in self.rows()), 1)
        names = [str(number + 1) for number in range(width)]
        reading = pyarrow.csv.ReadOptions(column_names=names, block_size=MAX_ROW_BYTES)
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.dialect.separator,
            quote_char=self._quote or False,
            newlines_in_values=bool(re.compile(rb"[\r\n]").search(self.body, 0, self.body.rfind(b'"'))),
            invalid_row_handler=lambda row: "skip" if self._is_blank(row.text) else "error",
        )
        types = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(self.body), reading, parsing, types)
        except pa.ArrowInvalid as error:
            raise FairrecError(self._explain(width, error)) from error
        if not pc.any(pc.less(table[0], "!")).as_py():  # no row starts empty or with a space, so none is blank
            return table
        return table.filter(pc.not_equal(pc.ascii_trim_whitespace(pc.binary_join_element_wise(*table.columns, "")), ""))

    @property
    def _quote(self) -> str:
        return "" if self.dialect.quoting == "none" else '"'

    def _is_blank(self, row: str) -> bool:
        return not row.strip(f" \t\r\n{self._quote}{self.dialect.separator}")

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line and the fields of each row that is not blank. It is slow, and serves to locate errors."""
        reader = csv.reader(_lines(self.body), delimiter=self.dialect.separator, quotechar=self._quote or None)
        line = self.first_line
        with _fields_of_any_length():
            for fields in reader:
                if "".join(fields).strip(string.whitespace):
                    yield line, fields
                line = self.first_line + reader.line_num

    def _explain(self, width: int, error: Exception) -> str:
        for line, fields in self.rows():
            if len(fields) + sum(map(len, fields)) > MAX_ROW_BYTES:
                return f"{self.name}, line {line}: the row is past the limit of 2 MB. Shorten it, or use Parquet."
            if len(fields) != width:
                remedy = f"Mend the line, quote any value that holds the separator, or name the {setting('separator')}."
                remedy += " If a line holds all of a user's items, write a row for each pair instead."
                return f"{self.name}, line {line}: {len(fields)} fields, where there should be {width}. {remedy}"
        return f"Cannot read {self.name}: {error}. Name its {setting('encoding')}."


def whole_rows(blocks: Iterable[bytes], name: str, line: int, dialects: list[Dialect]) -> Iterator[TextBlock]:
    """Cut blocks of bytes between rows. The first block decides the dialect: it is the first whose quotes it obeys."""
    left = b""
    for block, following in pairwise(chain(blocks, [b""])):
        body = left + block if following or block.endswith(b"\n") else left + block + b"\n"
        last_line_end = max(body.rfind(b"\n"), body.rfind(b"\r", -MAX_ROW_BYTES, -1))  # a last `\r` may await its `\n`
        reached = 0
        for dialect in dialects:
            rows = _standard_rows(body[: last_line_end + 1], dialect)
            if not rows.broken and len(body) - rows.end <= (MAX_ROW_BYTES if following else 0):
                break
            reached = max(reached, rows.end)
        else:
            line += len(body[:reached].splitlines())
            raise FairrecError(f"{name}, line {line}: a quote is never closed, or text follows it. Mend it.")
        yield TextBlock(name, rows.body, line, dialect)
        if following:
            left, line, dialects = body[rows.end :], line + len(rows.body.splitlines()), [dialect]


class _StandardRows(NamedTuple):
    """The first rows of a text, with the standard's quotes, and where they ended in that text."""

    body: bytes
    end: int
    broken: bool = False
    """Whether the next row breaks the dialect. If not, it is only unfinished, or there is none."""


def _standard_rows(body: bytes, dialect: Dialect) -> _StandardRows:
    """Read whole lines as far as they obey a dialect."""
    if dialect.quoting == "none" or (dialect.quoting == "standard" and _has_standard_quotes(body, dialect.separator)):
        return _StandardRows(body, len(body))
    return _rewritten_rows(body, dialect)


def _rewritten_rows(body: bytes, dialect: Dialect) -> _StandardRows:
    """As `_standard_rows`, by the slow way: `csv.reader` reads each row that has a quote."""
    lines, rows = _lines(body), io.BytesIO()
    row: list[str] = []
    mark, quoted = re.escape(dialect.separator), _QUOTED_FIELD[dialect.quoting]
    padding = "" if dialect.separator == " " else rf"(?: +(?=[{mark}\r\n]))?"
    unpadded = partial(re.compile(rf"(?<![^{mark}])( *{quoted}){padding}").sub, r"\1")

    def lines_with_quotes() -> Iterator[str]:
        """Collect the lines of the row that is being read. A row without quotes passes by the reader as it is."""
        for line in lines:
            if row or '"' in line:
                row.append(line)
                yield unpadded(line) if len(row) == 1 else unpadded(f'"{line}')[1:]  # it goes on within quotes
            else:
                rows.write(line.encode("latin-1"))

    reader = csv.reader(
        _escaped(lines_with_quotes(), dialect),
        delimiter=dialect.separator,
        escapechar=_ESCAPE,
        skipinitialspace=dialect.separator != " ",
        strict=True,
    )
    with suppress(csv.Error), _fields_of_any_length():
        for fields in reader:
            rows.write(_requoted("".join(row), fields, dialect))
            row.clear()
    unread = sum(map(len, lines))
    return _StandardRows(rows.getvalue(), len(body) - sum(map(len, row)) - unread, broken=unread > 0)


def _escaped(lines: Iterable[str], dialect: Dialect) -> Iterator[str]:
    """Yield lines for `csv.reader`, with an escape before each character that it would not take as text.

    Those are the spaces before a field without quotes, the first quote of `"Big" One`, and what a backslash escapes.
    """
    mark = re.escape(dialect.separator)
    plain_field = re.compile(rf'(?<![^{mark}])(?:(?= +[^ "])| *(?="[^"\\{mark}]+" *[^" {mark}\r\n]))')
    for line in lines:
        line = plain_field.sub(_ESCAPE, line)
        yield _BACKSLASHED.sub(rf"\\{_ESCAPE}\1", line) if dialect.quoting == "backslash" else line


def _requoted(row: str, fields: list[str], dialect: Dialect) -> bytes:
    """Write a row's fields as the standard does. A backslash escapes only in those that were quoted."""
    if dialect.quoting == "backslash" and "\\" in row:
        unquoted = row.rstrip("\r\n").split(dialect.separator)
        fields = [field if field in unquoted else _BACKSLASHED.sub(r"\1", field) for field in fields]
    return csv_row(fields, dialect.separator).encode("latin-1") + b"\r\n"


def _has_standard_quotes(body: bytes, separator: str) -> bool:
    """Whether the quotes come in pairs, with a separator, a line end or another quote on the outside of each."""
    text = np.frombuffer(body, np.uint8)
    is_boundary = np.isin(np.arange(256), list(f'{separator}\r\n"'.encode()))
    seen = 0
    for start in range(0, body.rfind(b'"') + 1, _BYTES_SCANNED_AT_ONCE):
        quotes = start + np.flatnonzero(text[start : start + _BYTES_SCANNED_AT_ONCE] == ord('"'))
        opening, closing = quotes[seen % 2 :: 2], quotes[1 - seen % 2 :: 2]
        # The body ends with a line end, which is thus also what stands before its first byte.
        if not (is_boundary.take(text.take(opening - 1)).all() and is_boundary.take(text.take(closing + 1)).all()):
            return False
        seen += len(quotes)
    return seen % 2 == 0


def _lines(body: bytes) -> Iterator[str]:
    """Return lines with their ends, and with a character for each byte, so that any bytes come through."""
    return io.TextIOWrapper(io.BytesIO(body), "latin-1", newline="")


@contextmanager
def _fields_of_any_length() -> Iterator[None]:
    """The limit of `csv.reader` is the whole process's, and so is put back."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)
