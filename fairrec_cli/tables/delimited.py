"""Delimited text: chardet names its encoding, CleverCSV scores its dialects, and Arrow splits it into text columns."""

import codecs
import re
from collections.abc import Iterator
from functools import reduce
from itertools import chain, dropwhile, takewhile
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..runtime import progress
from ..runtime.errors import FairrecError, UsageError, setting
from .columns import DOUBLE_COLON, SEPARATORS, Wanted
from .header import OPENING_LINES, find_header

MAX_ROW_BYTES = 2_000_000
_LINE_SEEN = 20_000
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]


def as_utf8(first: bytes, rest: Iterator[bytes], name: str, encoding: str | None) -> Iterator[bytes]:
    """Yield the blocks of a text as UTF-8. Unless the encoding is given, the first block decides it."""
    import chardet

    found = encoding or chardet.detect(first, max_bytes=len(first) + 1, include_encodings=_ENCODINGS)["encoding"]
    if found == "Windows-1252" and not encoding and not first.isascii():
        progress.note(f"Read {name} as {found}. If that is wrong, name its {setting('encoding')}.")
    blocks = chain([first], rest)
    try:  # Arrow checks UTF-8 as it splits it, and chardet has no name for ASCII with control characters
        yield from blocks if found in ("ascii", "utf-8", None) else map(str.encode, codecs.iterdecode(blocks, found))
    except (LookupError, TypeError) as error:
        raise UsageError(f"There is no {setting('encoding')} {encoding!r}. Try utf-8, utf-16 or cp1252.") from error
    except UnicodeError as error:
        raise FairrecError(f"{name} is not {found} text ({error}). Name another {setting('encoding')}.") from error


class Dialect(NamedTuple):
    """How fields are set apart, in CleverCSV's words. Without an `escapechar`, a quote within quotes is doubled."""

    delimiter: str
    quotechar: str = '"'
    escapechar: str = ""

    def regex(self, template: str) -> bytes:
        """Spell out the words in capitals, for a regular expression that both Python and Arrow can run."""
        words = {
            "ROW": r"(?:FIELDSEP)*FIELD(?:\r\n?|\n)",
            "FIELD": "PAD(?:QUOTEDPAD|PHRASE|BARE|)" if self.quotechar else r"[^SEP\r\n]*",
            "QUOTED": r'"[^"\\]*(?:\\[\s\S][^"\\]*)*"' if self.escapechar else '"[^"]*(?:""[^"]*)*"',
            "PHRASE": r'"[^"\\SEP\r\n]+"PADBARE',  # such as `"Big" One`, whose quotes are text
            "BARE": r'[^" SEP\r\n][^SEP\r\n]*',
            "PAD": "" if self.delimiter == " " else " *",
            "SEP": rf"\x{ord(self.delimiter):02x}",
        }
        return reduce(lambda text, word: text.replace(word, words[word]), words, template).encode()

    def whole_rows(self, body: bytes) -> int:
        """Return how many bytes of `body` are whole rows. Arrow would let an open quote swallow rows in silence."""
        if body.endswith(b"\n") and matches(_up_to_last_quote(body), self.regex("^(?:ROW)*$")):
            return len(body)
        return next(re.finditer(self.regex("(?:ROW)*+"), body)).end()

    def standard(self, body: bytes) -> bytes:
        """Rewrite quoted fields as Arrow takes them: with no space before them, and quotes within them doubled."""
        unusual = self.regex(r'SEP +"|(?:^|[SEP\r\n])PHRASE')
        if not self.escapechar and not (self.quotechar and matches(_up_to_last_quote(body), unusual)):
            return body
        escapes = {b'\\"': b'""', b"\\\\": b"\\"} if self.escapechar else {}

        def rewrite(field: re.Match[bytes]) -> bytes:
            if phrase := field[1]:
                return b'"%s"' % phrase.replace(b'"', b'""')
            return re.sub(rb'\\["\\]', lambda pair: escapes.get(pair[0], pair[0]), field[2])

        return re.sub(self.regex(r"(?<![^SEP\r\n])PAD(?:(PHRASE)|(QUOTED))"), rewrite, body)


def matches(body: bytes, regex: bytes) -> bool:
    """Whether a regular expression is found in a text. Arrow's engine takes one quick pass, where Python's is slow."""
    buffers = [None, pa.array([0, len(body)]).buffers()[1], pa.py_buffer(body)]  # one value, and no copy
    return bool(pc.match_substring_regex(pa.Array.from_buffers(pa.large_binary(), 1, buffers), regex)[0].as_py())


def _up_to_last_quote(body: bytes) -> bytes:
    return body[: body.find(b"\n", last) + 1] if (last := body.rfind(b'"')) >= 0 else b""


class Opening(NamedTuple):
    """Where a table starts, below any title, and its first lines that are not blank."""

    offset: int
    line: int
    has_header: bool
    lines: list[str]


def find_opening(data: bytes, name: str, wanted: Wanted) -> Opening:
    """Return the start of a table: its header, or else the first line with a word."""
    head = data[: MAX_ROW_BYTES // 2].splitlines(keepends=True)[:OPENING_LINES]
    lines = [line[:_LINE_SEEN].decode(errors="replace").rstrip("\r\n").replace("::", DOUBLE_COLON) for line in head]
    header = find_header(lines or [""], wanted)
    filled = [index for index in range(header or 0, len(lines)) if lines[index].strip(" " + SEPARATORS)]
    filled = list(dropwhile(lambda index: not re.search(r"\w", lines[index]), filled))
    if not filled:
        raise FairrecError(f"{name} is empty. Check that it is the right file.")
    if "\0" in ("".join(lines) if header is None else lines[header]):
        raise FairrecError(f"{name} is not plain text. Save it as CSV, or name its {setting('encoding')}.")
    return Opening(sum(map(len, head[: filled[0]])), filled[0] + 1, header is not None, [lines[k] for k in filled])


def best_dialects(lines: list[str], separators: str = SEPARATORS) -> list[Dialect]:
    """Return the dialects that split the opening lines most evenly: with the standard's quotes, Spark's, or none."""
    from clevercsv.detect_pattern import pattern_score

    dialects: list[Any] = [Dialect(m, '"', escape) for m in separators if m != DOUBLE_COLON for escape in ("", "\\")]
    dialects += [Dialect(mark, quotechar="") for mark in separators if mark not in ",; "]
    sample = "\n".join([lines[0], *takewhile(lambda line: line.count('"') % 2 == 0, lines[1:20])])
    scores = {dialect: pattern_score(sample.replace("\0", "0"), dialect) for dialect in dialects}  # it stops at a NUL
    return [dialect for dialect in dialects if scores[dialect] == max(scores.values())]


class Text(NamedTuple):
    """Whole rows of a file, as UTF-8, and the line that they start on."""

    name: str
    body: bytes
    first_line: int
    dialect: Dialect

    def rows(self) -> Iterator[tuple[int, bytes]]:
        """Yield each row that is not blank, with its line. It is slow, and serves to locate errors."""
        line = self.first_line
        for row in re.finditer(self.dialect.regex("ROW"), self.body):
            if not self._is_blank(row[0].decode(errors="replace")):
                yield line, row[0]
            line += len(row[0].splitlines())

    def width_of(self, row: bytes) -> int:
        return len(re.findall(self.dialect.regex(r"FIELD(?:SEP|\r\n?|\n)"), row))

    def _is_blank(self, row: str) -> bool:
        return not row.strip(f" \t\r\n{self.dialect.quotechar}{self.dialect.delimiter}")

    def split(self, width: int) -> pa.Table:
        """Return the rows that are not blank as `width` columns of text, named by their numbers from 1."""
        names = [str(number + 1) for number in range(width)]
        reading = pyarrow.csv.ReadOptions(column_names=names, block_size=MAX_ROW_BYTES)
        parsing = pyarrow.csv.ParseOptions(delimiter=self.dialect.delimiter, quote_char=self.dialect.quotechar or False)
        parsing.newlines_in_values = bool(re.compile(rb"[\r\n]").search(self.body, 0, self.body.rfind(b'"')))
        parsing.invalid_row_handler = lambda row: "skip" if self._is_blank(row.text) else "error"
        types = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(self.dialect.standard(self.body)), reading, parsing, types)
        except pa.ArrowInvalid as error:
            raise FairrecError(self._explain(width, error)) from error
        if not pc.any(pc.less(table[0], "!")).as_py():  # no row starts empty or with a space, so none is blank
            return table
        return table.filter(pc.not_equal(pc.ascii_trim_whitespace(pc.binary_join_element_wise(*table.columns, "")), ""))

    def _explain(self, width: int, error: Exception) -> str:
        for line, row in self.rows():
            if len(row) > MAX_ROW_BYTES:
                return f"{self.name}, line {line}: the row is past the limit of 2 MB. Shorten it, or use Parquet."
            if (found := self.width_of(row)) != width:
                remedy = f"Mend the line, quote any value that holds the separator, or name the {setting('separator')}."
                return f"{self.name}, line {line}: {found} fields, where there should be {width}. {remedy}"
        return f"Cannot read {self.name}: {error}. Name its {setting('encoding')}."


def checked_text(name: str, body: bytes, line: int, dialects: list[Dialect], unfinished: int = 0) -> Text:
    """Return the rows in the first of equally good dialects whose quotes they obey, but for `unfinished` last bytes."""
    for dialect in dialects:
        if len(body) - (end := dialect.whole_rows(body)) <= unfinished:
            return Text(name, body[:end], line, dialect)
    line += max(len(body[: dialect.whole_rows(body)].splitlines()) for dialect in dialects)
    raise FairrecError(f"{name}, line {line}: a quote is never closed, or text follows it. Mend it.")
