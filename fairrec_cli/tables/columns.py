"""How a table is laid out, and the usual names of its columns."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache

from ..runtime.errors import FairrecError, require, setting

DOUBLE_COLON = "\x1f"
"""Stands in for MovieLens' `::`, as parsers take one character."""
SEPARATORS = ",;\t|" + DOUBLE_COLON
VALUE_ROLES = ("rating", "score", "prediction", "relevance")
"""A role is what a job uses a column for. These are the roles of the number that goes with a user and an item."""
OWN_FLAGS = ("position", "grade")
"""Roles of numbers that only one kind of table has, so that their flags cannot have been meant for another."""
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "::": DOUBLE_COLON}


@dataclass(frozen=True)
class Layout:
    """What the user says about a table. Whatever is None is worked out from the table itself."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    user_column: str | None = None
    item_column: str | None = None
    rating_column: str | None = None
    score_column: str | None = None
    position_column: str | None = None
    grade_column: str | None = None

    def __post_init__(self) -> None:
        require(self.decimal in (None, ".", ","), f"{setting('decimal')} must be '.' or ','.")
        mark = self.separator_mark() or ","
        usable = len(mark.encode()) == 1 and mark not in '"\r\n'
        require(usable, f"{setting('separator')} must be one plain character, 'tab' or '::'.")

    def separator_mark(self) -> str | None:
        """Return the one character that `separator` spells."""
        return _SPELLED.get(self.separator or "", self.separator)

    def named(self, role: str) -> str | None:
        """Return the column that a flag gave this role: its name, or its number from 1."""
        name = getattr(self, f"{_flag_role(role)}_column", None)
        return None if name is None else str(name)

    def where_present(self) -> "Layout":
        """Return the layout for a job's further tables, in which a column's flag holds only if it has that column."""
        return SharedLayout(**asdict(self))

    def user_where_present(self) -> "Layout":
        """As `where_present`, for the flag of the users' column alone."""
        return SharedUserLayout(**asdict(self))

    def is_shared(self, role: str) -> bool:
        """Whether the flag of this role may have been meant for another of the job's tables."""
        return False


class SharedLayout(Layout):
    """A layout whose flags may have been meant for another of the job's tables."""

    def is_shared(self, role: str) -> bool:
        return True


class SharedUserLayout(Layout):
    """A layout in which only the flag of the users' column may have been."""

    def is_shared(self, role: str) -> bool:
        return role == "user"


@dataclass(frozen=True)
class TableSpec:
    """What a job asks of a table: the columns by which a reader knows its header, and whether it comes whole."""

    layout: Layout
    roles: tuple[str, ...]
    names: tuple[str, ...] = ()
    """Columns that the user named for other purposes, such as the groups."""
    whole: bool = True
    """False if it is wanted a batch at a time."""
    may_be_empty: bool = False
    """Whether columns without any row will do."""
    skips_long_texts: bool = False
    """Whether a column of long texts that has no known name may be left empty, to save reading it."""
    only_known: bool = False
    """Whether every column without a known name may be."""

    @property
    def of_pairs(self) -> bool:
        """Whether the job wants a row for each pair of a user and an item."""
        return "user" in self.roles and "item" in self.roles

    def labels(self) -> list[str]:
        """Return every name or number by which the user named a column."""
        return [*self.names, *filter(None, map(self.layout.named, self.roles))]

    def known_names(self) -> dict[str, str]:
        """Return the plain names that a header may hold, each with what it would be used for."""
        usual = {name: role for role in self.roles for names in USUAL_NAMES[role] for name in names}
        return usual | {plain(label): f"the column {label}" for label in self.labels() if not label.isdecimal()}

    def unknown_among(self, columns: Sequence[str]) -> list[str]:
        """Return the columns for which the job has no name. If it goes by numbers, or finds no items, any may count."""
        known = self.known_names()
        uses = [known.get(plain(name)) for name in columns]
        is_found = {*(f"the column {label}" for label in self.labels()), *([] if self.layout.item_column else ["item"])}
        if len(set(columns)) < len(columns) or not is_found <= set(uses):
            return []
        return [name for name, use in zip(columns, uses, strict=True) if use is None]


def _ids(stems: str) -> tuple[set[str], set[str]]:
    return {f"{stem}id" for stem in stems.split()}, set(stems.split())


def _joined(firsts: str, lasts: str) -> set[str]:
    return {first + last for first in firsts.split() for last in lasts.split()}


RATINGS = {"rating", "ratings", "stars", "rate", "starrating", "userrating", "bookrating"}
_PREDICTIONS = (
    {"prediction", "predictions", "predicted", "pred", "preds", "est", "estimate"}
    | _joined("predicted prediction pred estimated est model", "score rating relevance value")
    | _joined("score rating y r", "pred predicted prediction hat")
)

# For each role, sets of names from the surest to the loosest. The first set with a match decides.
USUAL_NAMES: dict[str, tuple[set[str], ...]] = {
    "user": (
        *_ids("user"),
        *_ids("customer member reviewer client account visitor"),
        {"uid", "username"},
        {"useridx", "userindex", "personid"},
        {"qid", "queryid"},
    ),
    "item": (
        *_ids("item"),
        *_ids("movie product book film song track article business game anime"),
        {"iid", "asin", "isbn", "sku"},
        {"itemidx", "itemindex", "contentid"},
        {"docno"},
        {"docid", "documentid", "corpusid"},
    ),
    "rating": (RATINGS, {"score"}, {"value", "overall", "grade"}, {"rui"}),
    "truth": (RATINGS | {"truerating", "actual"}, {"rui", "ytrue"}),
    "score": ({"score", "scores"} | _PREDICTIONS, {"relevance"}, {"adjusted"}, RATINGS),
    "prediction": (_PREDICTIONS, {"score"}),
    "relevance": ({"relevance", "rel"}, {"score", "scores"} | _PREDICTIONS, RATINGS),
    "position": ({"position", "pos"}, {"rank"}),
    "probability": ({"probability", "prob"},),
    "request": ({"request", "requestid"},),
    "grade": ({"grade"},),
    "id": ({"id"},),
}
_NEVER_RIVALS = {"username", "qid", "queryid", "docid", "useridx", "userindex", "itemidx", "itemindex"}
"""Beside a better name, these are a label, a search, or a tool's own numbering."""
_SYNONYMS = {"score": "relevance", "relevance": "score", "position": "rank", "truth": "rating"}


def _flag_role(role: str) -> str:
    return {"truth": "rating", "prediction": "score", "relevance": "score"}.get(role, role)


def flag_for(role: str) -> str | None:
    """Return the setting that names a role's column, as a message spells it, if there is one."""
    stem = _flag_role(role)
    return setting(f"{stem}_column") if hasattr(Layout, f"{stem}_column") else None


@lru_cache(4096)
def plain(name: str) -> str:
    """Return a column's name without letter case, spaces, punctuation or RecBole's type, as in `user_id:token`."""
    untyped = re.sub(r":(token|float)(_seq)?\s*$", "", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"[\W_]", "", untyped) or name.strip()


def require_named_columns(layout: Layout, roles: Iterable[str], tables: Sequence[Sequence[str]]) -> None:
    """Refuse a flag that holds for whichever tables have its column, if none has. Each is given by its header."""
    columns = list(dict.fromkeys(column for table in tables for column in table))
    known = {*map(plain, columns), *map(str, range(1, max(map(len, tables), default=0) + 1))}
    for role in roles if tables else ():
        if (name := layout.named(role)) and plain(name) not in known:
            raise FairrecError(
                f"No table has the column {name!r} of {flag_for(role)}. Name one of: {', '.join(columns[:30])}."
            )


def is_own_name(name: str, role: str) -> bool:
    """Whether a column's name leaves no doubt that it has a role, as `User_ID` does and `customer` does not."""
    return plain(name) in (role, f"{role}s", f"{role}id", _SYNONYMS.get(role))


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort names so that the numbers in them go by value: `part-9` before `part-10`."""

    def key(name: str) -> list[str | int]:
        pieces = re.split(r"(\d+)", unicodedata.normalize("NFD", name))
        return [int(piece) if piece.isdecimal() else piece for piece in pieces]

    return sorted(sorted(names), key=key)


def usual_names(*roles: str) -> set[str]:
    """Return every plain name that a column with one of these roles may have."""
    return {name for role in roles for names in USUAL_NAMES[role] for name in names}


def find_by_role(columns: Sequence[str], role: str, table: str) -> int | None:
    """Return the column with a role's usual name, if there is one."""
    flag = flag_for(role)
    return match(columns, USUAL_NAMES[role], table, f"Name one with {flag}." if flag else "Rename one.")


def rival_of(columns: Sequence[str], column: int, role: str, reserved: Sequence[str], may_be_id: bool) -> str | None:
    """Return another column that could hold the users or the items, if the chosen one has only a loose name.

    `movie` is no rival of `movieId`. `id` is one only if it `may_be_id`, as in a table of attributes.
    """
    chosen, taken = plain(columns[column]), set(map(plain, reserved))
    if chosen in (role, f"{role}id", *taken):
        return None
    names = usual_names(role).union(["id"] if may_be_id else []) - taken - {chosen, chosen.removesuffix("id")}
    return next((name for name in columns if plain(name) in names - _NEVER_RIVALS), None)


def match(columns: Sequence[str], tiers: Sequence[set[str]], table: str, remedy: str) -> int | None:
    """Return the one column in the first set of plain names that has any."""
    for names in tiers:
        found = [index for index, column in enumerate(columns) if plain(column) in names]
        if len(found) > 1:
            both = " and ".join(f"{columns[index]!r} (number {index + 1})" for index in found)
            raise FairrecError(f"{table} has the columns {both}, and either could be meant. {remedy}")
        if found:
            return found[0]
    return None
