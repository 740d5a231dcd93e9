"""Fair lists one request at a time. Loading a ranker and serving from it need neither pandas nor Arrow."""

import math
import threading
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from numpy.typing import ArrayLike

from ..ranking.ranker.file import read_ranker, read_replica, write_ranker
from ..ranking.ranker.fit import Fit, make_fit
from ..ranking.ranker.index import as_list, as_text
from ..ranking.ranker.listings import NewListings, given_listings, read_listings
from ..ranking.ranker.price_table import price_table
from ..ranking.ranker.report import LiveCatalogue, RerankReport, StreamReport, stream_report
from ..ranking.ranker.request import as_numbers
from ..ranking.ranker.serving import Stream
from ..ranking.ranker.state import State, starting_state
from ..runtime import notices, progress
from ..runtime.errors import FairrecError, UsageError, require, setting
from ..runtime.results import to_json
from ..tables.columns import Layout
from ..tables.files import locked, require_outputs
from .keywords import layout_for, optional_path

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
        self._stream = Stream(fit, state)
        self._files: set[Path] = set()
        """Those that it was loaded from, or has saved to."""

    def __repr__(self) -> str:
        return f"<Ranker by {self._fit.problem.welfare} over {'providers' if self._fit.providers else 'items'}>"

    def rank(
        self,
        items: ArrayLike,
        scores: ArrayLike,
        group: str | int | None = None,
        *,
        pins: Mapping[int, str | int] | None = None,
        user: str | int | None = None,
        count: bool = True,
    ) -> list[Any]:
        """Choose one request's list. It keeps the floors, the pins and the rules for each list.

        Args:
            items: The candidates' ids, each once, as text or integers. The integer 196 is the id "196". An item
                that is not in the catalogue keeps the place that its score gives it, if that can pass no cap.
            scores: A score for each, on the scale that the ranker was fitted on. -inf means never shown.
            group: The user's group, if the welfare is `independence`.
            pins: An item for some of the positions, which count from 1. It need not be a candidate.
            user: The user's id, if the rules have a table of pins.
            count: Whether to count the list as shown. If not, give `shown` what the user really saw.

        Returns:
            The ids, best first. There are fewer than the fit's positions if fewer may be shown.

        Raises:
            FairrecError: For a repeated item, a NaN, an unknown group or pins that break a rule. The request then
                leaves no trace.

        Example:
            ranker.rank(["i3", "i7", "i9"], [0.9, 0.4, 0.7], pins={1: "ad-3"})
        """
        items, row = as_list(items, "items"), self._fit.place_of_group(group)
        values = as_numbers(scores, len(items))
        with self._lock:
            return self._stream.serve(items, values, row, pins, user, count)

    def shown(
        self,
        items: ArrayLike,
        group: str | int | None = None,
        *,
        scores: ArrayLike | None = None,
        user: str | int | None = None,
    ) -> None:
        """Count what a user really saw, after `rank` with `count=False`. Any replica may be told.

        Args:
            items: The ids from the first position on, with whatever you inserted. None is a position without an item.
            group: As for `rank`.
            scores: One for each, with -inf for an item that has none. Only `nash` needs them, and only for a list
                that this replica has not just made.
            user: As for `rank`.

        Example:
            listed = ranker.rank(["i3", "i7", "i9"], [0.9, 0.4, 0.7], count=False)
            ranker.shown(["ad-3", *listed[:2]])
        """
        items, row = as_list(items, "items"), self._fit.place_of_group(group)
        values = None if scores is None else as_numbers(scores, len(items))
        with self._lock:
            self._stream.count_shown(items, values, row, user)

    def wanted(self, count: int) -> list[str]:
        """Name items whose providers are owed most. Score these too, beside the usual candidates.

        Args:
            count: How many at most. There is one for each provider, and those that a rule needs come first.

        Returns:
            Their ids, as text. Under the welfare `none`, only the rules want anything.

        Example:
            candidates = list(dict.fromkeys([*map(str, retrieved), *ranker.wanted(50)]))
        """
        require(isinstance(count, Integral) and count >= 0, f"{setting('count')} must be a whole number, 0 or more.")
        with self._lock:
            return self._stream.wanted(count)

    def add(self, items: ArrayLike, providers: ArrayLike | None = None, attributes: Any = None) -> None:
        """Enter new items in the catalogue, or removed ones again. A new provider starts at the median one's price.

        Args:
            items: Their ids. One that the catalogue has already must have the same provider, and takes on the
                attributes that are given.
            providers: Each one's provider, if the ranker is fair to providers.
            attributes: A dict or a DataFrame of the other columns that the rules go by, with a value for each item.

        Example:
            ranker.add(["i90", "i91"], providers=["new shop", "new shop"])
        """
        self._enter(given_listings(self._fit, items, providers, attributes), restores=True)

    def remove(self, items: ArrayLike) -> None:
        """Never show these items again, even if pinned. A provider that has none left is in no figure or rule.

        Args:
            items: Their ids, which the catalogue must have.

        Example:
            ranker.remove(["i90"])
        """
        ids = as_text(as_list(items, "items"))
        with self._lock:
            self._stream.remove(ids)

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
        """Take in a replica's requests, and its added and removed items. Nothing is counted twice.

        Args:
            other: A ranker from the same fit. It is not changed.

        Example:
            ranker.merge(load_ranker("replica.npz"))
        """
        require(isinstance(other, Ranker), "Only a Ranker can be merged. Open a file with `load_ranker()`.")
        if other._fit.identity != self._fit.identity:
            raise FairrecError("These rankers come from different fits. Merge only replicas of one ranker.")
        self._take_in(other._snapshot())

    def report(self) -> dict[str, Any]:
        """Return the utility, the fairness and the rules' course, for all the requests and for the `recent` ones.

        Example:
            ranker.report()["utility_kept"]
        """
        return dict(to_json(self._report()))

    def prices(self) -> "pd.DataFrame":
        """Return the prices of the moment, for sorting by `score × multiply + add` in SQL or a search engine.

        Fixed prices follow nothing, and are for scores of 0 or more. Leave out removed items, which have no row.

        Returns:
            The columns `item, multiply, add`. With `independence`, each item has a row for each `group`. A calibrated
            ranker's table says in `applies_to` that it is for calibrated scores, and has the points of
            `calibration()` in `attrs["calibration"]`.

        Raises:
            FairrecError: If the fit has a floor for each list, rules or `min_relevance`, which no sort can keep, or
                if `wanted` has been used.

        Example:
            ranker.prices().to_csv("prices.csv", index=False)
        """
        with self._lock:
            state, catalogue = self._stream.snapshot(), self._stream.catalogue
            items, units = catalogue.ids.copy(), catalogue.live_unit.copy()
        return price_table(self._fit, state, items, units)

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
        relevance: Any = None,
        include_rated: bool = False,
        save: str | PathLike[str] | None = None,
        user_attributes: "Source | None" = None,
        item_attributes: "Source | None" = None,
        exclude: "Source | Sequence[Source] | None" = None,
        **layout: "Unpack[LayoutKeywords]",
    ) -> dict[str, Any]:
        """Serve a table of requests in order, in memory that does not grow with it.

        Args:
            candidates: `user, item, score`, and optionally `request`. A request is a run of rows in which `user`
                and `request` stay the same. If one is refused, no file is written, and those before it stay counted.
            lists: The file to write, as `user, position, item`, after `request` if there is one.
            relevance: Scores as for `rank`, such as factors. `candidates` is then a log of visits to replay, with a
                `user` in each row, who is offered all that they have scores for.
            include_rated: Whether factors may show what users have seen. Otherwise they need pairs to `exclude`.
            save: Where to save the ranker afterwards.
            user_attributes: Each user's group, if the welfare is `independence`.
            item_attributes: A catalogue. Its new items are added first, and the rules go by its attributes.
            exclude: Tables of `user, item` that these requests must not show, or of items that none of them may.
            layout: How to read the tables, as for `prepare`.

        Returns:
            What `report` returns afterwards, and the `notices` of this call. A ranker warns only once of its scores.

        Example:
            ranker.rerank("candidates.csv", "lists.csv")
        """
        tables, settings = (user_attributes, item_attributes, exclude), layout_for(Ranker.rerank, layout)
        report = rerank(self, candidates, Path(lists), optional_path(save), *tables, settings, relevance, include_rated)
        return dict(to_json(report))

    def save(self, path: str | PathLike[str]) -> None:
        """Merge with what replicas have saved in a file, and write the result there, whole or not at all.

        Any number of processes may share the file. Loaded again, it goes on exactly as this ranker will.

        Args:
            path: The file, usually ending in `.npz`.

        Raises:
            FairrecError: If this ranker came from that file or has saved to it, and it now holds another fit.

        Example:
            ranker.save("ranker.npz")
        """
        require_outputs([path])
        with locked(path := Path(path)):
            if replica := read_replica(path, self._fit, is_expected=path.resolve() in self._files):
                self._take_in(replica)
            with self._lock:
                snapshot = self._stream.snapshot_to_save()
            write_ranker(self._fit, snapshot, path)
        self._files.add(path.resolve())

    def _enter(self, listings: NewListings, restores: bool) -> None:
        with self._lock:
            self._stream.add(listings, restores)

    def _take_in(self, replica: State) -> None:
        with self._lock:
            self._stream.merge(replica)

    def _snapshot(self) -> State:
        with self._lock:
            return self._stream.snapshot()

    def _report(self) -> StreamReport:
        with self._lock:
            state, catalogue = self._stream.snapshot(), LiveCatalogue.of(self._stream.catalogue)
        return stream_report(self._fit, state, catalogue)

    def _unknown_among(self, items: list[str]) -> list[str]:
        with self._lock:
            return self._stream.catalogue.index.unknown_among(items)


def fitted_ranker(run: "RankRun", result: "RankResult") -> Ranker:
    """Return a ranker that has served nothing yet, with a solution's problem and prices."""
    fit = _fit_of(run, result)
    return Ranker(fit, starting_state(fit))


def write_fresh_ranker(run: "RankRun", result: "RankResult", path: Path) -> None:
    """Put such a ranker in a file, in place of whatever is there."""
    fit = _fit_of(run, result)
    with locked(path):
        write_ranker(fit, starting_state(fit), path)


def _fit_of(run: "RankRun", result: "RankResult") -> Fit:
    if (prices := result.solution.prices) is None:
        raise UsageError(f"A ranker needs the prices of {setting('method', 'block-ascent')}. Rank with that.")
    best_utility = float(result.measured.totals.best_utility.sum())
    return make_fit(result.record.problem, prices, run.market, best_utility, run.shards.item_relevance[0])


def load_ranker(path: str | PathLike[str]) -> Ranker:
    """Open a ranker.

    Args:
        path: A ranker that `fairrec rank`, `fairrec rerank` or `Ranker.save` wrote.

    Returns:
        A replica of the ranker that was saved.

    Example:
        ranker = load_ranker("ranker.npz")
    """
    ranker = Ranker(*read_ranker(Path(path)))
    ranker._files.add(Path(path).resolve())
    return ranker


def rerank(
    source: Ranker | Path,
    candidates: "Source",
    lists: Path,
    save: Path | None,
    user_attributes: "Source | None",
    item_attributes: "Source | None",
    exclude: "Source | Sequence[Source] | None",
    layout: Layout,
    relevance: Any = None,
    include_rated: bool = False,
) -> RerankReport:
    """Stream requests through a ranker, or the one in a file, and write their lists."""
    from ..ranking.exclusion_tables import exclusion_sources, read_excluded
    from ..ranking.ranker import request_tables as tables
    from ..ranking.ranker.excluding import without_excluded
    from ..tables.writing import require_table_path, write_table

    exclude, shared = exclusion_sources(exclude), layout.where_present()
    require_table_path(lists)
    require_outputs([lists, save], [candidates, relevance, user_attributes, item_attributes, *exclude])
    require_outputs([lists], [source])
    ranker = load_ranker(source) if isinstance(source, Path) else source
    fit, stream = ranker._fit, ranker._stream
    with notices.collecting() as given:
        group_of = tables.read_user_groups(fit, user_attributes, shared)
        if item_attributes is not None:
            ranker._enter(read_listings(fit, item_attributes, shared), restores=False)
        excluded = [read_excluded(table, shared) for table in exclude]
        if relevance is None:
            require(not include_rated, f"{setting('include_rated')} is for factors in {setting('relevance')}.")
            requests = tables.read_requests(candidates, layout)
        else:
            from ..ranking.ranker.replay import read_scores_to_replay, replayed_requests

            scores = read_scores_to_replay(relevance, include_rated, excluded, shared)
            requests = replayed_requests(candidates, scores, shared)
        requests = tables.watching_for_returns(requests, fit.problem.positions)
        requests = tables.watching_for_strangers(requests, ranker._unknown_among, stream.catalogue.ids)
        if excluded:
            requests = without_excluded(requests, excluded, stream.catalogue.ids, stream.pinner)
        with progress.stage("Ranking requests"):
            write_table(lists, tables.ranked_tables(ranker.rank, requests, group_of))
    if save is not None:
        ranker.save(save)
    return RerankReport(**vars(ranker._report()), notices=given)
