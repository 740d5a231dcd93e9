"""Flixster (Mohsen Jamali and Martin Ester, 2010): `ratings.txt`, `Ratings.timed.txt` or a re-saved CSV."""

import codecs

from ...data.grouping import Owner
from ...data.groups import popularity
from ...data.ratings import Ratings, Rules, read_ratings
from ...runtime.arrays import Categorical
from ...tables.columns import Layout
from ...tables.reading import parse_table
from .bundle import Bundle, DataSet


def _read(bundle: Bundle, feature: str, rules: Rules) -> tuple[Ratings, Owner, Categorical]:
    roles = ("user", "item", "rating")
    raw = bundle.read(bundle.ratings)
    if not raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raw = raw.replace(b"\0", b"")  # the 8-bit edition of the timed file has NULs around each date
    table = parse_table(raw, str(bundle.path / bundle.ratings), Layout(), roles)
    user, item, rating = map(table.need, roles)
    ratings, _ = read_ratings(table, (user, item, rating), rules)
    return ratings, "item", popularity(ratings.item)


FLIXSTER = DataSet(
    "Flixster",
    ("popularity",),
    (0.5, 5),
    _read,
    "flixster.zip",
    ("ratings.txt", "ratings.timed.txt", "flixster*.csv", "flixster*.txt"),
)
