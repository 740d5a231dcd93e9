"""What the library's `rank` returns."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Unpack

from ..ranking.given_lists import read_given_lists
from ..ranking.output import tables_of_lists, tables_of_policy
from ..ranking.record import RankRecord
from ..ranking.run import RankResult, RankRun
from ..ranking.solve import GENERAL_METHOD
from ..runtime import notices
from ..runtime.errors import require, setting
from ..runtime.pool import Threads
from ..runtime.results import to_json
from ..tables.reading import Source
from .keywords import LayoutKeywords, as_frame, layout_for
from .rank_plan import require_a_policy_for
from .rerank import Ranker, fitted_ranker

if TYPE_CHECKING:
    import pandas as pd


class Ranking:
    """Fair lists and their figures. Get one from `rank`.

    Where large scores were ranked in buckets, and `lists` were written, it has only its records.

    Attributes:
        record: The record, as the command prints it in JSON. Of several methods or floors, it is the first one's.
        records: Every record: of each method and floor, of any lists to `evaluate`, and of the two references.
    """

    record: dict[str, Any]
    records: list[dict[str, Any]]

    def __init__(self, run: RankRun, asked: list[RankResult], records: list[RankRecord], jobs: int | None) -> None:
        self.records = to_json(records)
        self.record = self.records[0]
        self._run, self._asked, self._jobs = run, asked, jobs
        self._other_answer: RankResult | None = None

    def __repr__(self) -> str:
        record = self._asked[0].record
        return f"<Ranking by {record.method}: objective {record.objective}, gap {record.gap}>"

    def policy(self) -> "pd.DataFrame":
        """Give each item's probability at each position. The floors hold only on average over draws from it.

        Where the record is of whole lists, the first call solves for the policy.

        Returns:
            The columns `user, item, position, probability`. Positions count from 1, and zeros are left out.

        Example:
            >>> ranking.policy().groupby("item").probability.sum()
        """
        policy = self._answer(whole_lists=False).solution.policy
        with self._resumed() as run:
            return as_frame(list(tables_of_policy(run.shards, policy)))

    def lists(self, seed: int | None = None) -> "pd.DataFrame":
        """Give one list for each user. They keep every floor.

        Args:
            seed: Only for the paper's problem, whose lists are drawn from a policy. That is fair on average over
                draws, so change the seed at every refresh. The default is 0.

        Returns:
            The columns `user, position, item`.

        Example:
            >>> ranking.lists().to_csv("lists.csv", index=False)
        """
        is_drawn = self._only().record.method != GENERAL_METHOD or self._only().record.problem.is_the_papers
        if seed is not None and not is_drawn:
            notices.no_effect(setting("seed"), "these lists are solved for, and not drawn")
        answer = self._answer(whole_lists=not is_drawn).solution.policy
        with self._resumed() as run:
            lists = run.shards.draw(answer, seed or 0) if is_drawn else answer
            return as_frame(list(tables_of_lists(run.shards, lists)))

    def ranker(self) -> Ranker:
        """Make a ranker that gives lists like these one request at a time, to users old and new.

        Returns:
            A ranker that has served nothing yet, with the prices, calibration, floors and rules of these lists.

        Example:
            >>> ranking.ranker().rank(["i3", "i7", "i9"], [0.9, 0.4, 0.7])
        """
        # A stream mixes many lists for like users, as a policy does, so it starts better from one, if there is one.
        answer = self._answer(whole_lists=not self._only().record.problem.has_a_policy)
        with self._resumed() as run:
            return fitted_ranker(run, answer)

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
            given = read_given_lists(lists, layout_for(self.evaluate, layout), run.shards)
            return dict(to_json(run.evaluate(given).record))

    def _answer(self, whole_lists: bool) -> RankResult:
        """Return the lists or the policy, solving once for the one that the record is not of."""
        self._require_in_memory()
        if self._only().record.has_whole_lists == whole_lists:
            return self._only()
        if self._other_answer is None:
            require_a_policy_for(self._only().record.problem, "a policy")
            with self._resumed() as run:
                answer = run.solve_other_kind(self._only().record)
                run.shards.bring_home()
            self._run, self._other_answer = run, answer
        return self._other_answer

    @contextmanager
    def _resumed(self) -> Iterator[RankRun]:
        self._require_in_memory()
        with Threads(self._jobs) as pool:
            yield self._run.on_pool(pool)

    def _require_in_memory(self) -> None:
        require(
            not self._run.market.population.counted,
            "These users were ranked in buckets, and only the records are in memory. Read the lists from where they "
            "were written, and measure others with `fairrec.evaluate`. For a policy or a ranker, give `rank` a file "
            f"as {setting('policy')} or {setting('ranker')}. Without {setting('lists')}, it keeps all in memory.",
        )

    def _only(self) -> RankResult:
        require(
            len(self._asked) == 1,
            f"This ranking compares {len(self._asked)} answers. Choose one from its `records`, and rank again with "
            f"that {setting('method')} and {setting('keep_utility')} alone.",
        )
        return self._asked[0]
