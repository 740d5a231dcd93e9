"""Which line of a text file is its header, going by the names of the columns that a job wants."""

import re

from .columns import SEPARATORS, Wanted, plain
from .numbers import looks_like_number

OPENING_LINES = 100


def find_header(lines: list[str], wanted: Wanted) -> int | None:
    """Return the line that names the most wanted columns. Spaces set names apart only if no other mark does."""
    marks, known = wanted.layout.separator_mark() or SEPARATORS, wanted.known_names()
    rows = [re.split(f"[{re.escape(marks)}]", line) for line in lines]
    if (header := _best_row(rows, known)) is not None or wanted.layout.separator:
        return header
    return _best_row([row if len(row) > 1 else row[0].split() for row in rows], known)


def _best_row(cells: list[list[str]], known: dict[str, str]) -> int | None:
    """Return the row with names for the most uses, and then the most fields, if it is a header.

    One name alone may be a value, as `film` is in `1,10,5,film`. Its row is a header only if no other row has
    that word, none above is as wide, and it holds no number, unless the name comes first, as it does in a matrix.
    """
    rows = [[field for cell in row if (field := cell.strip(' "'))] for row in cells]
    names = [known.keys() & set(map(plain, row)) for row in rows]
    uses = [len({known[name] for name in found}) for found in names]
    best = max(range(len(rows)), key=lambda index: (uses[index], len(rows[index])))
    if uses[best] != 1:
        return best if uses[best] else None
    alone = sum(bool(found & names[best]) for found in names) == 1
    widest = all(len(row) < len(rows[best]) for row in rows[:best])
    wordy = plain(rows[best][0]) in known or not any(map(looks_like_number, rows[best]))
    return best if alone and widest and wordy else None
