"""The formats of tables: a file each, and a line in `FORMATS`. Each imports its library only when it is read."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..columns import Wanted
from ..table import Table
from ..unpack import InputFile
from . import excel, feather, json_lines, parquet, text


class Format(NamedTuple):
    """A format is known by how a file starts, or else by how its name ends."""

    start: bytes
    """A regular expression."""
    suffixes: tuple[str, ...]
    read: Callable[[InputFile, Wanted], Iterator[Table]]
    """Yields the whole table if that is wanted, and else its batches."""


FORMATS = (
    Format(rb"PAR1\x15", (".parquet", ".pq"), parquet.read),
    Format(rb"ARROW1\0|\xff{4}", (".feather", ".arrow"), feather.read),
    Format(rb"PK\x03\x04|\xd0\xcf\x11\xe0", (".xlsx", ".xlsm"), excel.read),
    Format(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', (".jsonl", ".ndjson", ".json"), json_lines.read),
)


def read_any(file: InputFile, wanted: Wanted) -> Iterator[Table]:
    """Read a file in its format. What is in none of the others is delimited text."""
    readers = [known.read for known in FORMATS if file.starts_with(known.start)]
    readers += [known.read for known in FORMATS if file.suffix in known.suffixes]
    return (readers[0] if readers else text.read)(file, wanted)
