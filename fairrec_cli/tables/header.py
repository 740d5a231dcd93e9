"""Which line of a text file is its header, going by the names of the columns that a job wants."""

import re

from .columns import SEPARATORS, Wanted, plain
from .numbers import looks_like_number

OPENING_LINES = 100


def find_header(lines: list[str], wanted: Wanted) -> int | None:
    """Return the line that names the most wanted columns, and then has the most fields, if it is a header.

    One name alone may be a value, as `film` is in `1,10,5,film`. Its line is a header only if no other line has
    that word, none above is as wide, and it holds no number, unless the name comes first, as it does in a matrix.
    """
    known = wanted.known_names()
    mostly_marked = 2 * sum(bool(set(line) & set(SEPARATORS)) for line in lines) >= sum(map(bool, lines))
    marks = wanted.layout.separator_mark() or (SEPARATORS if mostly_marked else " ")
    rows = [_fields(line, marks) for line in lines]
    names = [known.keys() & set(map(plain, row)) for row in rows]
    roles = [len({known[name] for name in found}) for found in names]
    best = max(range(len(rows)), key=lambda index: (roles[index], len(rows[index])))
    if roles[best] != 1:
        return best if roles[best] else None
    alone = sum(bool(found & names[best]) for found in names) == 1
    widest = all(len(row) < len(rows[best]) for row in rows[:best])
    wordy = plain(rows[best][0]) in known or not any(map(looks_like_number, rows[best]))
    return best if alone and widest and wordy else None


def _fields(line: str, marks: str) -> list[str]:
    return [field for part in re.split(f"[{re.escape(marks)}]", line) if (field := part.strip(' "'))]
