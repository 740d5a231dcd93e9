"""The Sushi preference data (Toshihiro Kamishima, 2003)."""

import numpy as np

from ...data.grouping import Owner
from ...data.ratings import Ratings, Rules
from ...runtime.arrays import Categorical, compact
from ...runtime.errors import FairrecError, setting
from .bundle import Bundle, DataSet

# Whose feature it is, its field, and the names of the groups with 0 there and with anything else.
_FEATURES: dict[str, tuple[Owner, int, list[str]]] = {
    "age": ("user", 2, ["15-19", "older"]),
    "gender": ("user", 1, ["male", "female"]),
    "seafood": ("item", 3, ["seafood", "other"]),
}
_UNRATED = -1


def _read(bundle: Bundle, feature: str, rules: Rules) -> tuple[Ratings, Owner, Categorical]:
    """The scores have a row per line of the users' file, and a column per line of the items'."""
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
    user, item = (
        compact(Categorical(users.codes[row], users.names)),
        compact(Categorical(items.codes[column], items.names)),
    )
    owner, field, names = _FEATURES[feature]
    group = (tables[owner].numbers(field) != 0).astype(np.int32)[row if owner == "user" else column]
    return Ratings(user, item, scores[row, column]), owner, Categorical(group, names)


SUSHI = DataSet(
    "Sushi",
    tuple(_FEATURES),
    (0, 4),
    _read,
    "sushi3-2016.zip",
    ("sushi3b.5000.10.score",),
    ("https://www.kamishima.net/asset/sushi3-2016.zip",),
    "4f8bbf3acd6f796cb3d0add6c73c394664982c57d3b48e75e92014e5278558a8",
)
