"""Make requests of a log of visits, from scores such as `rank` reads, to see what a ranker would have served."""

from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np

from ...data.ids import places_of_rows
from ...runtime.errors import FairrecError, setting
from ...tables.columns import Layout
from ...tables.reading import Source, read_batches
from ..scores import Scores
from .request_tables import RequestRows


def replayed_requests(visits: Source, scores: Scores, layout: Layout) -> Iterator[RequestRows]:
    """Yield a request for each row, with all that its user has scores for. Without ids, they are numbered from 1."""
    item_ids, numbers = np.array(scores.item_ids, object), map(str, count(1))
    for batch in read_batches(visits, layout, ("user", "item", "request")):
        if batch.find("item") is not None:
            raise FairrecError(
                f"{batch.name} has items, but with {setting('relevance')} each of its rows is a whole visit. "
                "Keep one row for each visit, without the items."
            )
        user = batch.ids(batch.need("user"))
        request = None if (column := batch.find("request")) is None else batch.ids(column)
        for row, place in enumerate(places_of_rows(user, scores.user_ids).tolist()):
            if place < 0:
                raise FairrecError(f"{batch.where(row)}: the user {user.at(row)!r} has no scores. Drop their visits.")
            own = scores.values.take(np.array([place])).read()
            key = {"request": next(numbers) if request is None else request.at(row), "user": user.at(row)}
            values = np.where(own.values < scores.lowest_score, -np.inf, own.values)
            yield RequestRows(key, item_ids[own.items].tolist(), [values], partial(batch.where, row))
