"""What the library's `rank` returns."""

from typing import TYPE_CHECKING, Any, Unpack

from ..evaluation import list_files
from ..evaluation.outside_lists import read_outside_lists
from ..evaluation.rank_warnings import warn_of_cost
from ..evaluation.trial import Ranked
from ..runtime.errors import require, setting
from ..runtime.pool import Threads
from ..runtime.results import to_json
from ..tables.columns import Layout
from ..tables.reading import Source
from .fitted_ranker import fitted_ranker
from .keywords import LayoutKeywords, as_frame
from .rank_job import RankResults
from .rerank import Ranker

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

    def __init__(self, results: RankResults, jobs: int | None) -> None:
        self.records = to_json(results.records)
        self.record = self.records[0]
        self._trial, self._asked, self._jobs = results.trial, results.asked, jobs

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
        return as_frame(list(list_files.policy_tables(self._trial.named, self._only().solution.policy)))

    def lists(self, seed: int = 0) -> "pd.DataFrame":
        """Draw one list for each user.

        Args:
            seed: Decides the draw. The policy is fair on average over draws, so change it at every refresh.

        Returns:
            The columns `user, position, item`.

        Example:
            >>> ranking.lists(seed=20261226).to_csv("lists.csv", index=False)
        """
        ranked = self._only()
        warn_of_cost(ranked.record)
        with Threads(self._jobs) as pool:
            drawn, _ = self._trial.draw(ranked.solution.policy, seed, pool)
        return as_frame(list(list_files.list_tables(self._trial.named, drawn)))

    def ranker(self) -> Ranker:
        """Make a ranker that gives lists like these one request at a time, to users old and new.

        Returns:
            A ranker that has served nothing yet, with the prices, providers, calibration and floors of this policy.

        Example:
            >>> ranking.ranker().rank(["i3", "i7", "i9"], [0.9, 0.4, 0.7])
        """
        ranked = self._only()
        warn_of_cost(ranked.record)
        return fitted_ranker(self._trial, ranked)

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
        with Threads(self._jobs) as pool:
            outside = read_outside_lists(lists, self._trial.named, Layout(**layout))
            return dict(to_json(self._trial.evaluate(outside, pool)))

    def _only(self) -> Ranked:
        require(
            len(self._asked) == 1,
            f"This ranking compares {len(self._asked)} policies. Choose one from its `records`, and rank again with "
            f"that {setting('method')} and {setting('keep_utility')} alone.",
        )
        return self._asked[0]
