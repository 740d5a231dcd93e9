"""What the library's `rank` returns."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Unpack

from ..ranking.given_lists import read_given_lists
from ..ranking.harm import warn_of_harm
from ..ranking.output import tables_of_lists, tables_of_policy
from ..ranking.record import RankRecord
from ..ranking.run import RankResult, RankRun
from ..runtime.errors import require, setting
from ..runtime.pool import Threads
from ..runtime.results import to_json
from ..tables.columns import Layout
from ..tables.reading import Source
from .keywords import LayoutKeywords, as_frame
from .rerank import Ranker, fitted_ranker

if TYPE_CHECKING:
    import pandas as pd


class Ranking:
    """A policy and its figures. Get one from `rank`.

    Attributes:
        record: The policy's record, as the command prints it in JSON. Of several policies, it is the first one's.
        records: Every record: of each policy asked for, of any lists to `evaluate`, and of the two references.
    """

    record: dict[str, Any]
    records: list[dict[str, Any]]

    def __init__(self, run: RankRun, asked: list[RankResult], records: list[RankRecord], jobs: int | None) -> None:
        self.records = to_json(records)
        self.record = self.records[0]
        self._run, self._asked, self._jobs = run, asked, jobs

    def __repr__(self) -> str:
        record = self._asked[0].record
        return f"<Ranking by {record.method}: objective {record.objective}, gap {record.gap}>"

    def policy(self) -> "pd.DataFrame":
        """Write out the policy's probabilities.

        Returns:
            The columns `user, item, position, probability`. Positions count from 1, and zeros are left out.

        Example:
            >>> ranking.policy().groupby("item").probability.sum()
        """
        with self._resumed() as run:
            return as_frame(list(tables_of_policy(run.shards, self._only().solution.policy)))

    def lists(self, seed: int = 0) -> "pd.DataFrame":
        """Draw one list for each user.

        Args:
            seed: Decides the draw. The policy is fair on average over draws, so change it at every refresh.

        Returns:
            The columns `user, position, item`.

        Example:
            >>> ranking.lists(seed=20261226).to_csv("lists.csv", index=False)
        """
        result = self._only()
        warn_of_harm(result.record)
        with self._resumed() as run:
            lists = run.shards.draw(result.solution.policy, seed)
            return as_frame(list(tables_of_lists(run.shards, lists)))

    def ranker(self) -> Ranker:
        """Make a ranker that gives lists like these one request at a time, to users old and new.

        Returns:
            A ranker that has served nothing yet, with the prices, providers, calibration and floors of this policy.

        Example:
            >>> ranking.ranker().rank(["i3", "i7", "i9"], [0.9, 0.4, 0.7])
        """
        result = self._only()
        warn_of_harm(result.record)
        return fitted_ranker(self._run, result)

    def evaluate(self, lists: Source, **layout: Unpack[LayoutKeywords]) -> dict[str, Any]:
        """Measure other lists, or another policy, on the same market and by the same welfare.

        Args:
            lists: A table of `user, item` with a `position`, `rank` or `score`, or a policy, or a TREC run.
            **layout: How the table is written, where that cannot be told, such as `user_column="shopper"`.

        Returns:
            Their record, whose `method` is `evaluated`.

        Example:
            >>> ranking.evaluate("served.csv")["item_gini"]
        """
        with self._resumed() as run:
            given = read_given_lists(lists, Layout(**layout), run.shards)
            return dict(to_json(run.evaluate(given).record))

    @contextmanager
    def _resumed(self) -> Iterator[RankRun]:
        with Threads(self._jobs) as pool:
            yield self._run.on_pool(pool)

    def _only(self) -> RankResult:
        require(
            len(self._asked) == 1,
            f"This ranking compares {len(self._asked)} policies. Choose one from its `records`, and rank again with "
            f"that {setting('method')} and {setting('keep_utility')} alone.",
        )
        return self._asked[0]
