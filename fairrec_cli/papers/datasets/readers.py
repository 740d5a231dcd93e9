"""How the files of each data set of ratings are laid out, and what its features mean."""

import codecs
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ...data.attributes import Attributes
from ...data.groups import Feature, Owner, popularity
from ...data.ratings import RATING_ROLES, Ratings
from ...runtime import notices
from ...runtime.arrays import Categorical
from ...runtime.errors import FairrecError, setting
from ...tables.columns import Layout
from ...tables.reading import parse_table
from ...tables.table import Table
from .archives import Bundle

ReadRatings: TypeAlias = Callable[[Table, Sequence[int]], Ratings]
"""Reads and checks a table's ratings, given the columns of the user, the item and the rating."""
Reader: TypeAlias = Callable[[Bundle, Sequence[str], ReadRatings], tuple[Ratings, list[Feature]]]
"""Reads a data set's ratings, and the named features of each."""

_LAST_OLD_YEAR = 1990
_UNDATED = "undated"
_AGE_BANDS = ["under 18", "18-24", "25-34", "35-44", "45-49", "50-55", "56 and over"]
_AGE_BAND_STARTS = [18, 25, 35, 45, 50, 56]
_OCCUPATIONS = (
    "other, academic/educator, artist, clerical/admin, college/grad student, customer service, "
    "doctor/health care, executive/managerial, farmer, homemaker, K-12 student, lawyer, programmer, retired, "
    "sales/marketing, scientist, self-employed, technician/engineer, tradesman/craftsman, unemployed, writer"
)
_SPELLED_OUT = {
    "gender": {"M": "male", "F": "female"},
    "occupation": {str(code): name for code, name in enumerate(_OCCUPATIONS.split(", "))},
}


@dataclass(frozen=True)
class MovieLens:
    """The layout of one edition of MovieLens (GroupLens; Harper and Konstan, 2015)."""

    rating_separator: str
    separator: str
    movies: str
    users: str
    user_fields: tuple[str, ...]

    def read(self, bundle: Bundle, names: Sequence[str], read_ratings: ReadRatings) -> tuple[Ratings, list[Feature]]:
        ratings = read_ratings(bundle.table(None, self.rating_separator, 3), (0, 1, 2))
        features = {}
        if "year" in names:  # first, as it leaves ratings out
            ratings, features["year"] = _dated_ratings(ratings, bundle.table(self.movies, self.separator, 2))
        return ratings, [features.get(name) or self._user_feature(bundle, name, ratings) for name in names]

    def _user_feature(self, bundle: Bundle, name: str, ratings: Ratings) -> Feature:
        users, column = bundle.table(self.users, self.separator, 4), self.user_fields.index(name)
        if name == "age":
            group = Categorical(np.digitize(users.numbers(column), _AGE_BAND_STARTS), _AGE_BANDS)
        else:
            codes, values = users.labels(column)
            group = Categorical(codes, [_SPELLED_OUT[name].get(value, value) for value in values])
        return Feature(name, Attributes("user", users, users.ids(0)).join(group, ratings.user), "user")


ML1M = MovieLens("::", "::", "movies.dat", "users.dat", ("user", "gender", "age", "occupation"))
ML100K = MovieLens("\t", "|", "u.item", "u.user", ("user", "age", "gender", "occupation"))


def _dated_ratings(ratings: Ratings, movies: Table) -> tuple[Ratings, Feature]:
    """Return the ratings of films that have a year, and their era. The year is a title's last number in brackets."""
    years = [re.findall(r"\((\d{4})\)", title) for title in movies.data[1].to_pylist()]
    eras = [f"up to {_LAST_OLD_YEAR}", f"after {_LAST_OLD_YEAR}", _UNDATED]
    era_of_film = np.array(
        [int(year[-1]) > _LAST_OLD_YEAR if year else eras.index(_UNDATED) for year in years], np.int32
    )
    era = Attributes("item", movies, movies.ids(0)).join(Categorical(era_of_film, eras), ratings.item)
    if _UNDATED not in era.names:
        return ratings, Feature("year", era, "item")
    dated = np.flatnonzero(era.codes != era.names.index(_UNDATED))
    if not len(dated):
        raise FairrecError(f"No title in {movies.name} has a year. Give {setting('origin')} the original files.")
    left_out = len(era.codes) - len(dated)
    notices.note("undated-films", f"Left out {left_out:,} ratings of films without a year.", left_out)
    return ratings.take(dated), Feature("year", Categorical(era.codes[dated], era.names), "item")


SUSHI_FEATURES: dict[str, tuple[Owner, int, list[str]]] = {
    "age": ("user", 2, ["15-19", "older"]),
    "gender": ("user", 1, ["male", "female"]),
    "seafood": ("item", 3, ["seafood", "other"]),
}
"""Whose feature it is, its field, and the names of the groups with 0 there and with anything else."""
_UNRATED = -1


def read_sushi(bundle: Bundle, names: Sequence[str], _: ReadRatings) -> tuple[Ratings, list[Feature]]:
    """Read the Sushi preference data (Toshihiro Kamishima, 2003).

    Its scores have a row per line of the users' file, and a column per line of the items'.
    """
    tables = {"user": bundle.table("sushi3.udata", "\t", 3), "item": bundle.table("sushi3.idata", "\t", 4)}
    users, items = tables["user"].ids(0), tables["item"].ids(0)
    table = bundle.table(None, " ", len(items.codes))
    scores = np.column_stack([table.numbers(column) for column in range(len(items.codes))])
    if len(scores) != len(users.names) or len(scores) != len(users.codes) or not np.isin(scores, range(-1, 5)).all():
        raise FairrecError(
            f"{table.name} should have a line per user, of scores from -1 to 4. "
            f"Give {setting('origin')} the original files."
        )
    row, column = np.nonzero(scores != _UNRATED)

    def feature(name: str) -> Feature:
        owner, field, values = SUSHI_FEATURES[name]
        group = (tables[owner].numbers(field) != 0).astype(np.int32)
        return Feature(name, Categorical(group[row if owner == "user" else column], values), owner)

    user = users.take(row)
    item = items.take(column)
    return Ratings(user, item, scores[row, column]), list(map(feature, names))


def read_flixster(bundle: Bundle, _: Sequence[str], read_ratings: ReadRatings) -> tuple[Ratings, list[Feature]]:
    """Read Flixster (Mohsen Jamali and Martin Ester, 2010): `ratings.txt`, `Ratings.timed.txt` or a re-saved CSV."""
    raw = bundle.read(bundle.ratings)
    if not raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raw = raw.replace(b"\0", b"")  # the 8-bit edition of the timed file has NULs around each date
    table = parse_table(raw, str(bundle.path / bundle.ratings), Layout(), RATING_ROLES)
    ratings = read_ratings(table, [table.need(role) for role in RATING_ROLES])
    return ratings, [Feature("popularity", popularity(ratings.item), "item")]
