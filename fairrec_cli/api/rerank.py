"""Fair lists one request at a time. Loading a ranker and serving from it need no library heavier than NumPy."""

import math
import threading
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..ranking.ranker.books import Replica, StreamReport, stream_report
from ..ranking.ranker.catalogue import UNKNOWN, Catalogue, as_list, item_owners
from ..ranking.ranker.file import read_ranker, write_ranker
from ..ranking.ranker.fit import Fit, make_fit
from ..ranking.ranker.prices import fixed_prices
from ..ranking.ranker.request import Monitor, filter_request
from ..ranking.ranker.serving import serve
from ..ranking.ranker.state import State, starting_state
from ..runtime import notices, progress
from ..runtime.errors import FairrecError, UsageError, require, setting
from ..runtime.results import to_json
from ..tables.columns import Layout
from ..tables.files import require_outputs
from .keywords import optional_path

if TYPE_CHECKING:
    import pandas as pd

    from ..ranking.run import RankResult, RankRun
    from ..tables.reading import Source
    from .keywords import LayoutKeywords


class Ranker:
    """Makes one fair list per request, from prices that follow what it has shown. It is safe under threads.

    Get one from `Ranking.ranker` or `load_ranker`.
    """

    def __init__(self, fit: Fit, state: State) -> None:
        self._fit, self._state, self._lock = fit, state, threading.Lock()
        self._catalogue, self._replica, self._monitor = Catalogue(fit, state), Replica(state.books), Monitor(fit)

    def __repr__(self) -> str:
        return f"<Ranker by {self._fit.problem.welfare} over {'providers' if self._fit.providers else 'items'}>"

    def rank(self, items: ArrayLike, scores: ArrayLike, group: str | int | None = None) -> list[Any]:
        """Choose one request's list, and count it as shown.

        Args:
            items: The candidates' ids, each once, as text or integers. The integer 196 is the id "196". An item
                that is not in the catalogue keeps the place that its score gives it.
            scores: A score for each, on the scale that the ranker was fitted on. -inf means never shown.
            group: The user's group, if the welfare is `independence`.

        Returns:
            Some of `items`, best first. There are fewer than the fit's positions if fewer may be shown.

        Raises:
            FairrecError: For a repeated item, a NaN or an unknown group. The request then leaves no trace.

        Example:
            ranker.rank(["i3", "i7", "i9"], [0.9, 0.4, 0.7])
        """
        items, row = as_list(items, "items"), self._fit.place_of_group(group)
        request = filter_request(self._fit, scores, items)
        with self._lock:
            units, unknown = self._catalogue.index.look_up(items)
            self._replica.notice_fork()
            chosen = serve(self._fit, self._state, request, units, unknown, row)
        self._monitor.check_candidates(request, items[int((units == UNKNOWN).argmax())] if unknown else None)
        self._monitor.check_scale(request, self._state.budget.mean_best)
        return [items[place] for place in chosen.tolist()]

    def add(self, items: ArrayLike, providers: ArrayLike | None = None) -> None:
        """Enter new items in the catalogue. A new provider, or item, starts at the price of the median one.

        Args:
            items: Their ids. One that the catalogue has already, with the same provider, is passed over.
            providers: Each one's provider, if the ranker is fair to providers.

        Example:
            ranker.add(["i90", "i91"], providers=["new shop", "new shop"])
        """
        owner_of = item_owners(self._fit, items, providers)
        with self._lock:
            self._catalogue.add(owner_of)

    @property
    def half_life(self) -> float:
        """After how many requests an earlier one counts half as much in the prices. It can be set."""
        return self._state.half_life

    @half_life.setter
    def half_life(self, requests: float) -> None:
        valid = isinstance(requests, Real) and 1 <= requests < math.inf
        require(valid, f"{setting('half_life')} must be a finite number of requests, 1 or more.")
        with self._lock:
            self._state.half_life = float(requests)

    def merge(self, other: "Ranker") -> None:
        """Take in a replica's requests and new items. Whatever this ranker has of them already is not counted again.

        Args:
            other: A ranker from the same fit. It is not changed.

        Example:
            ranker.merge(load_ranker("replica.npz"))
        """
        require(isinstance(other, Ranker), "Only a Ranker can be merged. Open a file with `load_ranker()`.")
        if other._fit.identity != self._fit.identity:
            raise FairrecError("These rankers come from different fits. Merge only replicas of one ranker.")
        theirs = other._snapshot()
        with self._lock:
            self._replica.update_ledger()
            self._state.books.require_mergeable(theirs.books)
            self._catalogue.add(theirs.added)
            if self._state.books.news(theirs.books):
                units = self._catalogue.units_of_replica(theirs)
                self._state.mix(theirs, units)
                self._replica.merge(theirs.books, units)

    def report(self) -> dict[str, Any]:
        """Return the utility kept and the fairness of all the requests so far, as `fairrec rerank` prints them.

        Example:
            ranker.report()["utility_kept"]
        """
        return dict(to_json(self._report()))

    def prices(self) -> "pd.DataFrame":
        """Return the prices of the moment, for sorting by `score × multiply + add` in SQL or a search engine.

        Fixed prices follow nothing, and hold no floor. For a calibrated ranker, put the score through
        `calibration()` first.

        Returns:
            The columns `item, multiply, add`. With `independence`, each item has a row for each `group`.

        Example:
            ranker.prices().to_csv("prices.csv", index=False)
        """
        import pandas as pd

        fit, state = self._fit, self._snapshot()
        if fit.calibration is not None:
            notices.warn(
                "prices-need-calibration",
                "These prices apply to calibrated scores. Put raw ones through `calibration()` first.",
            )
        if fit.problem.least_utility(state.budget.mean_best) > 0:
            notices.warn(
                "prices-lack-floor",
                "These prices rely on the ranker's floor for each list. Sorted by them alone, lists can lose several "
                f"times what was allowed. To export prices, fit without {setting('keep_each')}.",
            )
        items, units = self._catalogue.items(state)
        multiply, add = (values[:, units].ravel() for values in fixed_prices(fit, state))
        if fit.groups is None:
            return pd.DataFrame({"item": items, "multiply": multiply, "add": add})
        groups = np.repeat(fit.groups, len(items))
        return pd.DataFrame({"group": groups, "item": items * len(fit.groups), "multiply": multiply, "add": add})

    def calibration(self) -> "pd.DataFrame | None":
        """Return the points `score, relevance` between which scores are interpolated, or None if they are not.

        Example:
            points = ranker.calibration()
            relevance = numpy.interp(scores, points["score"], points["relevance"])
        """
        import pandas as pd

        points = self._fit.calibration
        return None if points is None else pd.DataFrame({"score": points.scores, "relevance": points.rates})

    def rerank(
        self,
        candidates: "Source",
        lists: str | PathLike[str],
        *,
        save: str | PathLike[str] | None = None,
        user_attributes: "Source | None" = None,
        item_attributes: "Source | None" = None,
        **layout: "Unpack[LayoutKeywords]",
    ) -> dict[str, Any]:
        """Serve a table of requests in order, in memory that does not grow with it.

        Args:
            candidates: `user, item, score`, and optionally `request`. A request is a run of rows in which `user`
                and `request` stay the same. If one is refused, no file is written, and those before it stay counted.
            lists: The file to write, as `user, position, item`, after `request` if there is one.
            save: Where to save the ranker afterwards.
            user_attributes: Each user's group, if the welfare is `independence`.
            item_attributes: A catalogue, whose new items and providers are added first.
            layout: How to read the tables, as for `prepare`.

        Returns:
            What `report` returns afterwards.

        Example:
            ranker.rerank("candidates.csv", "lists.csv")
        """
        saved = optional_path(save)
        report = rerank(self, candidates, Path(lists), saved, user_attributes, item_attributes, Layout(**layout))
        return dict(to_json(report))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the ranker whole or not at all. Loaded again, it goes on exactly as this one would.

        Args:
            path: The file, usually ending in `.npz`.

        Example:
            ranker.save("ranker.npz")
        """
        require_outputs([path])
        write_ranker(self._fit, self._snapshot(), Path(path))

    def _snapshot(self) -> State:
        """Return a copy of the state between two requests, which slow work can then read without the lock."""
        with self._lock:
            self._replica.update_ledger()
            return self._state.snapshot()

    def _report(self) -> StreamReport:
        state = self._snapshot()
        return stream_report(self._fit, state.books.totals, self._catalogue.population(state), state.half_life)

    def _knows_any(self, items: list[str]) -> bool:
        with self._lock:
            return bool((self._catalogue.index.units_of(items) != UNKNOWN).any())


def fitted_ranker(run: "RankRun", result: "RankResult") -> Ranker:
    """Return a ranker that has served nothing yet, with a policy's problem and prices.

    A stream mixes many lists for like users, as a policy does, so it starts better from that than from whole lists.
    """
    if (prices := result.solution.prices) is None:
        raise UsageError(f"A ranker needs the prices of {setting('method', 'block-ascent')}. Rank with that.")
    fit = make_fit(result.record.problem, prices, run.market, run.best_utility)
    return Ranker(fit, starting_state(fit))


def load_ranker(path: str | PathLike[str]) -> Ranker:
    """Open a ranker.

    Args:
        path: A ranker that `fairrec rank`, `fairrec rerank` or `Ranker.save` wrote.

    Returns:
        A replica of the ranker that was saved.

    Example:
        ranker = load_ranker("ranker.npz")
    """
    return Ranker(*read_ranker(Path(path)))


def rerank(
    source: Ranker | Path,
    candidates: "Source",
    lists: Path,
    save: Path | None,
    user_attributes: "Source | None",
    item_attributes: "Source | None",
    layout: Layout,
) -> StreamReport:
    """Stream requests through a ranker, or the one in a file, and write their lists."""
    from ..ranking.ranker import request_tables as tables
    from ..tables.writing import require_table_path, write_table

    require_table_path(lists)
    require_outputs([lists, save], [candidates, user_attributes, item_attributes])
    require_outputs([lists], [source])
    ranker = load_ranker(source) if isinstance(source, Path) else source
    fit = ranker._fit
    group_of = tables.read_user_groups(fit, user_attributes, layout.where_present())
    if item_attributes is not None:
        ranker.add(*tables.read_catalogue(fit, item_attributes, layout.where_present()))
    requests = tables.watching_for_returns(tables.read_requests(candidates, layout), fit.problem.positions)
    requests = tables.watching_for_strangers(requests, ranker._knows_any, fit.items[0])
    with progress.stage("Ranking requests"):
        write_table(lists, tables.ranked_tables(ranker.rank, requests, group_of))
    if save is not None:
        ranker.save(save)
    return ranker._report()
