"""Rank fairly, and measure what it costs."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from ..data.groups import column_names
from ..data.record_store import RecordStore
from ..data.workspace import Workspace
from ..evaluation.markets.settings import MarketSettings
from ..measure.gate import misses
from ..runtime import progress
from ..tables.columns import Layout
from ..tables.reading import Source
from .keywords import LayoutKeywords
from .rank_job import RankJob, run_ranking
from .ranking import Ranking


def rank(
    relevance: Any = None,
    method: str | Sequence[str] = "auto",
    *,
    model: str | PathLike[str] | None = None,
    market: bool = False,
    users: int | Literal["all"] | None = None,
    items: int | Literal["all"] | None = None,
    positions: int = 10,
    exposure: Literal["inverse", "log", "exp", "flat"] = "inverse",
    exclude: "Source | None" = None,
    include_rated: bool = False,
    min_relevance: float | None = None,
    calibrate_on: "Source | None" = None,
    welfare: str = "nash",
    provider: str | None = None,
    merit: float | None = None,
    keep_utility: float | Sequence[float] | None = None,
    keep_each: float | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    eps: float | None = None,
    user_attributes: "Source | None" = None,
    item_attributes: "Source | None" = None,
    attributes: "Source | None" = None,
    sensitive: str | Sequence[str] | None = None,
    threshold: float | None = None,
    held_out: "Source | None" = None,
    evaluate: "Source | Sequence[Source]" = (),
    require: str | Sequence[str] = (),
    policy: str | PathLike[str] | None = None,
    lists: str | PathLike[str] | None = None,
    ranker: str | PathLike[str] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    workspace: str | PathLike[str] | None = None,
    **layout: Unpack[LayoutKeywords],
) -> Ranking:
    """Find the lists that are fairest to items or their providers, among those that keep enough of the users' utility.

    Args:
        relevance: The scores. They may be a table of `user, item, relevance`; a users × items matrix, as an array,
            a masked array, a SciPy sparse matrix or a wide DataFrame; a mapping or an object with `user_factors` and
            `item_factors`, and perhaps `user_ids` and `item_ids`; the path of any of these; a `Task`; or a `Model`.
        method: `block-ascent`, `sinkhorn`, `greedy`, `exposure-fair`, `max-relevance` or `uniform`; or several, or
            `all`. `auto` is `block-ascent`, except that the papers' experiments use `sinkhorn`.
        model: The file of a `Model`, in place of `relevance`.
        market: Whether to rank the papers' synthetic market, in place of `relevance`.
        users: How many users to sample. The default is all of them, or 1,000 of a task or the synthetic market.
        items: How many of the highest-scored or most rated items to keep. The default is all, or likewise 500.
        positions: The length of a list.
        exposure: How attention falls with the position.
        exclude: A table of `user, item` that must not be shown, such as what each user has seen. For
            scores whose ids are their numbers, it may be a SciPy sparse matrix of users × items.
        include_rated: Whether the users of a task or a model may be shown what they have rated.
        min_relevance: Pairs with less relevance, after any calibration, are never shown. Giving it drops negative
            scores, which are otherwise refused.
        calibrate_on: A table of `user, item` that the recommender was not trained on. Scores become chances of a hit.
        welfare: What fair means: `nash`, `nash-exposure`, `gini`, `worst-off` or `independence`.
        provider: The column of `item_attributes` whose values to be fair to, in place of single items.
        merit: For the two Nash welfares, the power of its total relevance that weighs an item or provider. At the
            default of 0 all count alike, and at 1 worthless listings earn nothing.
        keep_utility: The share of the most useful lists' utility to keep, or several shares for a trade-off. The
            default is none for the paper's problem, and 0.95 with `provider`, `merit` or another `welfare`.
        keep_each: The share of their own best utility that every user keeps.
        tol: The proven gap at which `block-ascent` stops. The default is 1e-4 for Nash welfare, and otherwise 1e-3.
        max_iter: The most iterations that a solver may take.
        eps: The weight of entropy in `sinkhorn`. The default is 1.
        user_attributes: A table with a row for each user.
        item_attributes: A table with a row for each item. It is the catalogue, over which fairness is measured.
        attributes: The older name of `item_attributes`.
        sensitive: Columns of either table that hold groups. Those of one table are crossed.
        threshold: Splits the one numeric column of `sensitive`: up to and including it, and over.
        held_out: A table of `user, item` that users went on to choose. It gives NDCG and recall.
        evaluate: Other lists or policies to measure beside these.
        require: Limits on the figures of each policy asked for, such as `"ndcg_change>=-0.03"`. One that is missed
            is warned of, and is not `met` in the record's `requirements`.
        policy: A file to write the probabilities to.
        lists: A file to write one drawn list per user to. Their figures join the record, under `lists`.
        ranker: A file to save the per-request ranker to.
        seed: For the sample of users, the draw of `lists` and the permutation tests.
        jobs: Threads, or local Dask workers. The default is one for each core.
        scheduler: The address of a Dask cluster to work on, or `local` to start one.
        workspace: A folder in which to store the records for a report. By default none is stored.
        **layout: How the tables are written, where that cannot be told, such as `user_column="shopper"`.

    Returns:
        The ranking, whose `record` has the figures, and which can draw lists or become a per-request ranker.

    Example:
        >>> ranking = fairrec.rank(scores, item_attributes=items, provider="seller", welfare="nash-exposure")
        >>> ranking.record["provider_gini"], ranking.lists(seed=1)
    """
    job = RankJob(
        relevance=relevance,
        model=model,
        market=market,
        market_settings=MarketSettings(users, items, positions, exposure, min_relevance, include_rated, seed),
        exclude=exclude,
        calibrate_on=calibrate_on,
        methods=column_names(method),
        welfare=welfare,
        merit=merit,
        keep_utility=() if keep_utility is None else np.ravel(keep_utility).tolist(),
        keep_each=keep_each,
        tol=tol,
        max_iter=max_iter,
        eps=eps,
        attributes=attributes,
        user_attributes=user_attributes,
        item_attributes=item_attributes,
        provider=provider,
        sensitive=column_names(sensitive),
        threshold=threshold,
        held_out=held_out,
        evaluate=evaluate if isinstance(evaluate, Sequence) and not isinstance(evaluate, str) else [evaluate],
        require=require,
        policy=None if policy is None else Path(policy),
        lists=None if lists is None else Path(lists),
        ranker=None if ranker is None else Path(ranker),
        layout=Layout(**layout),
        jobs=jobs,
        scheduler=scheduler,
    )
    results = run_ranking(job, RecordStore(None if workspace is None else Workspace.at(workspace)))
    for miss in misses([check for ranked in results.asked for check in ranked.record.requirements]):
        progress.warn(miss)
    return Ranking(results, jobs)
