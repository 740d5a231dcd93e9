"""Fair lists one request at a time. Loading a ranker and serving from it need no library heavier than NumPy."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..ranking.ranker.files import load_server, save_server
from ..ranking.ranker.report import StreamReport, fixed_prices, stream_report
from ..ranking.ranker.server import Server
from ..runtime import progress
from ..runtime.errors import require, setting
from ..runtime.results import to_json
from ..tables.columns import Layout
from ..tables.files import require_outputs

if TYPE_CHECKING:
    import pandas as pd

    from ..tables.reading import Source
    from .keywords import LayoutKeywords


class Ranker:
    """Makes one fair list per request, from prices that follow what it has shown. It is safe under threads.

    Get one from `Ranking.ranker` or `load_ranker`.
    """

    def __init__(self, server: Server) -> None:
        self._server = server

    def __repr__(self) -> str:
        fit = self._server.fit
        return f"<Ranker by {fit.welfare_name} over {'items' if fit.providers is None else 'providers'}>"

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
        return self._server.rank(items, scores, group)

    def add(self, items: ArrayLike, providers: ArrayLike | None = None) -> None:
        """Enter new items in the catalogue. A new provider, or item, starts at the price of the median one.

        Args:
            items: Their ids. One that the catalogue has already, with the same provider, is passed over.
            providers: Each one's provider, if the ranker is fair to providers.

        Example:
            ranker.add(["i90", "i91"], providers=["new shop", "new shop"])
        """
        self._server.add(items, providers)

    @property
    def half_life(self) -> float:
        """After how many requests an earlier one counts half as much in the prices. It can be set."""
        return self._server.half_life

    @half_life.setter
    def half_life(self, requests: float) -> None:
        self._server.set_half_life(requests)

    def merge(self, other: "Ranker") -> None:
        """Take in a replica's requests and new items. Whatever this ranker has of them already is not counted again.

        Args:
            other: A ranker from the same fit. It is not changed.

        Example:
            ranker.merge(load_ranker("replica.npz"))
        """
        require(isinstance(other, Ranker), "Only a Ranker can be merged. Open a file with `load_ranker()`.")
        self._server.merge(other._server)

    def report(self) -> dict[str, Any]:
        """Return the utility kept and the fairness of all the requests so far, as `fairrec rerank` prints them.

        Example:
            ranker.report()["utility_kept"]
        """
        return dict(to_json(stream_report(self._server.fit, self._server.snapshot())))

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

        fit, state = self._server.fit, self._server.snapshot()
        if fit.calibration is not None:
            progress.warn("These prices apply to calibrated scores. Put raw ones through `calibration()` first.")
        if fit.keep_each:
            progress.warn(
                "These prices rely on the ranker's floor for each list. Sorted by them alone, lists can lose several "
                f"times what was allowed. To export prices, fit without {setting('keep_each')}."
            )
        items, units = self._server.catalogue(state)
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

        points = self._server.fit.calibration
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
        saved = None if save is None else Path(save)
        report = rerank(
            self._server, candidates, Path(lists), saved, user_attributes, item_attributes, Layout(**layout)
        )
        return dict(to_json(report))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the ranker whole or not at all. Loaded again, it goes on exactly as this one would.

        Args:
            path: The file, usually ending in `.npz`.

        Example:
            ranker.save("ranker.npz")
        """
        require_outputs([path])
        save_server(self._server, Path(path))


def load_ranker(path: str | PathLike[str]) -> Ranker:
    """Open a ranker.

    Args:
        path: A ranker that `fairrec rank`, `fairrec rerank` or `Ranker.save` wrote.

    Returns:
        A replica of the ranker that was saved.

    Example:
        ranker = load_ranker("ranker.npz")
    """
    return Ranker(load_server(Path(path)))


def rerank(
    source: Server | Path,
    candidates: "Source",
    lists: Path,
    save: Path | None,
    user_attributes: "Source | None",
    item_attributes: "Source | None",
    layout: Layout,
) -> StreamReport:
    """Stream requests through a ranker, or the one in a file, and write their lists."""
    from ..ranking.ranker import requests
    from ..tables.writing import require_table_path, write_table

    require_table_path(lists)
    require_outputs([lists, save], [candidates, user_attributes, item_attributes])
    require_outputs([lists], [source])
    server = load_server(source) if isinstance(source, Path) else source
    group_of = requests.read_user_groups(server.fit, user_attributes, layout.where_present())
    if item_attributes is not None:
        requests.add_catalogue(server, item_attributes, layout.where_present())
    with progress.stage("Ranking requests"):
        write_table(lists, requests.ranked_tables(server, requests.read_requests(candidates, layout), group_of))
    if save is not None:
        save_server(server, save)
    return stream_report(server.fit, server.snapshot())
