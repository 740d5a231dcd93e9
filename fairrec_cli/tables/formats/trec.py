"""TREC's two layouts, which have no header and split on any white space: runs, and qrels."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

from ...runtime import progress
from ...runtime.errors import FairrecError
from ..columns import DOUBLE_COLON, Layout, Wanted
from ..delimited import Dialect, Opening, Text, matches
from ..numbers import NUMBER
from ..table import Table

Kind: TypeAlias = Literal["run", "qrels"]

DIALECT = Dialect(" ", quotechar="")
_FIELDS = {"run": ("user", "Q0", "item", "rank", "score", "tag"), "qrels": ("user", "0", "item", "grade")}
_KEPT = ("user", "item", "rank", "score", "grade")
_TITLES = {"run": "a TREC run", "qrels": "TREC qrels"}


def recognise(opening: Opening, suffix: str, wanted: Wanted) -> Kind | None:
    """Return which layout a file has, if either. Qrels are known only where grades are wanted."""
    rows = [_fields(line) for line in opening.lines]
    graded = all(len(row) == 4 and row[1] in ("0", "Q0") and re.fullmatch(NUMBER, row[3]) for row in rows)
    named = "" if opening.has_header else suffix
    if "grade" in wanted.roles and (graded or named == ".qrels"):
        return "qrels"
    ranked = len(rows[0]) == 6 and rows[0][1].upper() == "Q0" and re.fullmatch(NUMBER, rows[0][3])
    return "run" if ranked or named == ".trec" else None


def _fields(line: str) -> list[str]:
    return re.findall(r"[^ \t]+", line.replace(DOUBLE_COLON, "::"))


def read(texts: Iterable[Text], kind: Kind, opening: Opening) -> Iterator[Table]:
    """Yield the columns `user`, `item`, and a run's `rank` and `score` or the qrels' `grade`."""
    names, title = _FIELDS[kind], _TITLES[kind]
    kept = [name for name in names if name in _KEPT]
    for text in texts:
        if len(_fields(opening.lines[0])) != len(names):
            raise FairrecError(f"{text.name} is not {title}, whose lines have the fields {' '.join(names)}.")
        if text.first_line == opening.line:
            progress.note(f"{text.name} is read as {title}: {' '.join(names)}.")
        text = text._replace(body=_single_spaced(text.body))
        data = text.split(len(names)).rename_columns(names).select(kept)
        yield Table(text.name, data, Layout(), text, trec=kind, announced={*kept, "position", "relevance"})


def _single_spaced(body: bytes) -> bytes:
    body = body.replace(b"\t", b" ") if b"\t" in body else body
    if not matches(body, rb"(^|[ \r\n]) | [\r\n]"):
        return body
    return b"\n".join(b" ".join(line.split()) for line in body.splitlines()) + b"\n"
