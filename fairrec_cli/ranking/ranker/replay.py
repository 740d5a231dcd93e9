"""Make requests of a log of visits, from scores such as `rank` reads, to see what a ranker would have served."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from ...data.fillers import Fillers
from ...data.ids import places_of_rows
from ...measure.interactions import Interactions
from ...runtime.errors import FairrecError, setting
from ...runtime.pool import Threads
from ...tables.columns import Layout
from ...tables.reading import Source, read_batches
from ..exclusion_tables import HiddenItems
from ..exclusions import require_seen_pairs
from ..scores import Sample, Scores
from ..sources import read_scores
from .request_tables import RequestRows


def read_scores_to_replay(
    relevance: Any, include_rated: bool, excluded: Sequence[Interactions | HiddenItems], layout: Layout
) -> Scores:
    """Read every user's scores. Factors need pairs among the `excluded`, or `include_rated`, as they do in `rank`."""
    sample = Sample(include_rated=include_rated)
    with Threads() as pool:
        scores = read_scores(relevance, sample, layout, pool, Fillers())
    require_seen_pairs(scores, sample, excluded)
    return scores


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
