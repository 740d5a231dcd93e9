"""Delimited text: chardet names its encoding, CleverCSV scores its dialects, and Arrow splits it into text columns."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise, takewhile
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..runtime import progress
from ..runtime.errors import FairrecError, UsageError
from ..runtime.spelling import setting
from .columns import DOUBLE_COLON

MAX_ROW_BYTES = 2_000_000
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]


def as_utf8(blocks: Iterator[bytes], name: str, encoding: str | None) -> Iterator[bytes]:
    """Yield the blocks of a text as UTF-8. Unless the encoding is given, the first block decides it."""
    import chardet

    first = next(blocks, b"\n")
    found = encoding or chardet.detect(first, max_bytes=len(first), include_encodings=_ENCODINGS)["encoding"]
    if found == "Windows-1252" and not encoding and not first.isascii():
        progress.note(f"Read {name} as {found}. If that is wrong, name its {setting('encoding')}.")
    blocks = chain([first], blocks)
    try:  # Arrow checks UTF-8 as it splits it, and chardet gives no name to text with control characters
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

    def pattern(self, template: str) -> str:
        """Spell out ROW, FIELD, QUOTED, PAD and SEP in a regular expression that both Python and Arrow can run."""
        words = {
            "ROW": r"(?:FIELDSEP)*FIELD(?:\r\n?|\n)",
            "FIELD": r'PAD(?:QUOTEDPAD|[^" SEP\r\n][^SEP\r\n]*|)' if self.quotechar else r"[^SEP\r\n]*",
            "QUOTED": r'"[^"\\]*(?:\\[\s\S][^"\\]*)*"' if self.escapechar else '"[^"]*(?:""[^"]*)*"',
            "PAD": "" if self.delimiter == " " else " *",
            "SEP": rf"\x{ord(self.delimiter):02x}",
        }
        for word, meaning in words.items():
            template = template.replace(word, meaning)
        return template

    def whole_rows(self, body: bytes) -> int:
        """Return how many bytes of `body` are whole rows. Arrow would let an open quote swallow rows in silence."""
        if body.endswith((b"\n", b"\r")) and (b'"' not in body or _matches(body, self.pattern("^(?:ROW)*$"))):
            return len(body)
        return next(re.finditer(self.pattern("(?:ROW)*+").encode(), body)).end()

    def standard(self, body: bytes) -> bytes:
        """Rewrite quoted fields as Arrow takes them: with no space before them, and quotes within them doubled."""
        if not (self.quotechar and b'"' in body and (self.escapechar or f'{self.delimiter} "'.encode() in body)):
            return body
        escapes = {b'\\"': b'""', b"\\\\": b"\\"} if self.escapechar else {}

        def rewrite(field: re.Match[bytes]) -> bytes:
            return re.sub(rb'\\["\\]', lambda pair: escapes.get(pair[0], pair[0]), field[1])

        return re.sub(self.pattern(r"(?<![^SEP\r\n])PAD(QUOTED)").encode(), rewrite, body)


def _matches(body: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(pa.scalar(body, pa.large_binary()), pattern).as_py())


def best_dialects(lines: list[str], separators: Iterable[str]) -> list[Dialect]:
    """Return the dialects that split a table's opening lines most evenly: the standard's quotes, Spark's, or none."""
    from clevercsv.detect_pattern import pattern_score

    dialects: list[Any] = []
    for mark in separators:
        dialects += [] if mark == DOUBLE_COLON else [Dialect(mark), Dialect(mark, escapechar="\\")]
        dialects += [] if mark in ",; " else [Dialect(mark, quotechar="")]
    sample = "\n".join([lines[0], *takewhile(lambda line: line.count('"') % 2 == 0, lines[1:])])
    scores = {dialect: pattern_score(sample, dialect) for dialect in dialects}
    return [dialect for dialect in dialects if scores[dialect] == max(scores.values())]


@dataclass(frozen=True)
class Text:
    """Whole rows of a file, as UTF-8, and the line that they start on."""

    name: str
    body: bytes
    first_line: int
    dialect: Dialect

    def rows(self) -> Iterator[tuple[int, bytes]]:
        """Yield each row that is not blank, with its line. It is slow, and serves to locate errors."""
        line = self.first_line
        for row in re.finditer(self.dialect.pattern("ROW").encode(), self.body):
            if not self._is_blank(row[0].decode(errors="replace")):
                yield line, row[0]
            line += len(row[0].splitlines())

    def line_of(self, row: int) -> int:
        return next(islice(self.rows(), row, None))[0]

    def width_of(self, row: bytes) -> int:
        return len(re.findall(self.dialect.pattern(r"FIELD(?:SEP|\r\n?|\n)").encode(), row))

    def _is_blank(self, row: str) -> bool:
        return not row.strip(f" \t\r\n{self.dialect.quotechar}{self.dialect.delimiter}")

    def split(self, width: int) -> pa.Table:
        """Return the rows that are not blank as `width` columns of text, named by their numbers from 1."""
        names = [str(number + 1) for number in range(width)]
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.dialect.delimiter,
            quote_char=self.dialect.quotechar or False,
            newlines_in_values=b'"' in self.body,
            invalid_row_handler=lambda row: "skip" if self._is_blank(row.text) else "error",
        )
        reading = pyarrow.csv.ReadOptions(column_names=names, block_size=MAX_ROW_BYTES)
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
                return (
                    f"{self.name}, line {line}: {found} fields, where the first row has {width}. "
                    f"Mend the line, quote any value that holds the separator, or name the {setting('separator')}."
                )
        return f"Cannot read {self.name}: {error}. Name its {setting('encoding')}."


def cut_at_rows(blocks: Iterable[bytes], name: str, line: int, dialects: list[Dialect]) -> Iterator[Text]:
    """Yield the blocks, cut between rows, in the first of the dialects that their quotes obey."""
    body = b""
    for block, following in pairwise(chain(blocks, [b""])):
        body += block if following or block.endswith((b"\n", b"\r")) else block + b"\n"
        for dialect in dialects:
            if len(body) - (end := dialect.whole_rows(body)) <= (MAX_ROW_BYTES if following else 0):
                break
        else:
            line += max(len(body[: dialect.whole_rows(body)].splitlines()) for dialect in dialects)
            raise FairrecError(f"{name}, line {line}: a quote is never closed, or text follows it. Mend it.")
        yield Text(name, body[:end], line, dialect)
        line += len(body[:end].splitlines()) if following else 0
        body, dialects = body[end:], [dialect]
