"""The table of metrics: each field below is one, with its key, its function, its label and its form.

A field that is added here is at once in the JSON, the CSV, the tables and the gate of `evaluate` and of `rank`, and
one of `ExposureMetrics` in the ranker's report too. Records that were stored without it show it as null. Those of
logs of impressions are in `click_metrics`.

A figure of items or providers belongs in `ExposureMetrics`, one of the scores in `UtilityMetrics`, and any other in
`ListMetrics`. One of held-out rows belongs in `Accuracy`, which each group of users gets too: add each user's score to
`user_scores.py`, and copy NDCG's four fields. `interval_of` serves only scores from 0 to 1. For example:

    top_item_share: float | None = metric(lambda of: largest_share(of.item_exposure), "Top item's share", "share")

Where the lists lack what it reads, the figure is null, and a gate on it says why. Tables show a metric that has a
label, but a terminal's leave out one that is `minor`.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..runtime.arrays import Categorical, Floats
from ..runtime.errors import setting
from .click_metrics import ClickMetrics, ClickRates
from .engine import FROM_0, change_interval_of, change_of, interval_of, mean_of, measure, metric, metrics_of
from .gini_change import gini_change, gini_change_interval
from .inequality import coverage, entropy, gini, largest_total_variation, lorenz, meaningful_share, worst_off_share
from .inputs import MetricInputs, UndefinedError
from .intervals import Interval
from .item_groups import ItemGroup, of_each_item_group
from .population import Unmatched
from .user_scores import (
    user_average_precision,
    user_dcg,
    user_hit_rate,
    user_long_tail_share,
    user_ndcg,
    user_popularity,
    user_precision,
    user_recall,
    user_reciprocal_rank,
)
from .user_sums import GroupSums, as_share, held_out_users, quantile_kept, sums_by_activity, sums_by_group
from .verdicts import GroupVerdict, gap_verdict

# Exposure


@dataclass(frozen=True, kw_only=True)
class ExposureMetrics:
    """How the exposure is shared among the items of the catalogue, and among their providers. Zeros count.

    Listed ids that the catalogue lacks must make no figure look better. So a figure of inequality goes by the exposure
    `at_worst`, and they add nothing to a count of what is shown.
    """

    catalogue_items: int | None = metric(lambda of: len(of.item_exposure), form="count")
    item_gini: float | None = metric(lambda of: gini(of.at_worst(of.item_exposure)), "Item Gini")
    item_coverage: float | None = metric(lambda of: coverage(of.item_exposure), "Items shown", "share")
    item_meaningful_share: float | None = metric(
        lambda of: meaningful_share(of.item_exposure, of.on_offer), form="share"
    )
    item_worst_off_share: float | None = metric(lambda of: worst_off_share(of.at_worst(of.item_exposure)), form="share")
    item_entropy: float | None = metric(
        lambda of: entropy(of.at_worst(of.item_exposure)), "Item entropy", span=FROM_0, minor=True
    )
    item_lorenz: list[float] = metric(lambda of: lorenz(of.at_worst(of.item_exposure)), many=True)

    catalogue_providers: int | None = metric(lambda of: len(of.provider_exposure), form="count")
    provider_gini: float | None = metric(lambda of: gini(of.at_worst(of.provider_exposure)), "Provider Gini")
    provider_coverage: float | None = metric(lambda of: coverage(of.provider_exposure), "Providers shown", "share")
    provider_meaningful_share: float | None = metric(
        lambda of: meaningful_share(of.provider_exposure, of.on_offer), form="share"
    )
    provider_worst_off_share: float | None = metric(
        lambda of: worst_off_share(of.at_worst(of.provider_exposure)), form="share"
    )
    provider_entropy: float | None = metric(
        lambda of: entropy(of.at_worst(of.provider_exposure)), "Provider entropy", span=FROM_0, minor=True
    )
    provider_lorenz: list[float] = metric(lambda of: lorenz(of.at_worst(of.provider_exposure)), many=True)

    worst_off_share: float | None = metric(
        lambda of: worst_off_share(of.at_worst(of.provider_exposure if of.has_providers else of.item_exposure)),
        "Poorest fifth's share",
        "share",
    )
    item_groups: list[ItemGroup] = metric(of_each_item_group, many=True)


def change_in_gini(unit: str, inputs: MetricInputs) -> float | None:
    """The change in the Gini of each `item` or `provider`. Arms with different users are compared at one size."""
    inputs.require_like_traffic()
    sides = inputs.before, inputs
    if any(side.outside_exposure for side in sides):
        raise UndefinedError(f"some listed ids are not in the catalogue. Add them to {setting('item_attributes')}")
    if inputs.arm is not None:
        return gini_change(*(getattr(side, f"{unit}_parcels") for side in sides))
    old, new = (gini(getattr(side, f"{unit}_exposure")) for side in sides)
    return new / old - 1 if old and new is not None else None


def change_in_gini_interval(unit: str, inputs: MetricInputs) -> Interval | None:
    if (change := change_in_gini(unit, inputs)) is None:
        return None
    return gini_change_interval(change, *(getattr(side, f"{unit}_parcels") for side in (inputs.before, inputs)))


# Accuracy on held-out rows. A function gives each user's score, and four fields give its mean and its change.


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """How well lists find what some users went on to choose, as means over those users. One without a list scores 0."""

    held_out_users: int | None = metric(held_out_users, form="count")

    ndcg: float | None = mean_of(user_ndcg, "NDCG")
    ndcg_interval: Interval | None = interval_of(user_ndcg)
    ndcg_change: float | None = change_of(user_ndcg)
    ndcg_change_interval: Interval | None = change_interval_of(user_ndcg)

    recall: float | None = mean_of(user_recall, "Recall")
    recall_interval: Interval | None = interval_of(user_recall)
    recall_change: float | None = change_of(user_recall)
    recall_change_interval: Interval | None = change_interval_of(user_recall)

    dcg: float | None = mean_of(user_dcg, "DCG", span=FROM_0, minor=True)
    dcg_change: float | None = change_of(user_dcg)
    dcg_change_interval: Interval | None = change_interval_of(user_dcg)

    precision: float | None = mean_of(user_precision, "Precision", minor=True)
    precision_interval: Interval | None = interval_of(user_precision)
    precision_change: float | None = change_of(user_precision)
    precision_change_interval: Interval | None = change_interval_of(user_precision)

    hit_rate: float | None = mean_of(user_hit_rate, "Hit rate", minor=True)
    hit_rate_interval: Interval | None = interval_of(user_hit_rate)
    hit_rate_change: float | None = change_of(user_hit_rate)
    hit_rate_change_interval: Interval | None = change_interval_of(user_hit_rate)

    map: float | None = mean_of(user_average_precision, "MAP", minor=True)
    map_interval: Interval | None = interval_of(user_average_precision)
    map_change: float | None = change_of(user_average_precision)
    map_change_interval: Interval | None = change_interval_of(user_average_precision)

    mrr: float | None = mean_of(user_reciprocal_rank, "MRR", minor=True)
    mrr_interval: Interval | None = interval_of(user_reciprocal_rank)
    mrr_change: float | None = change_of(user_reciprocal_rank)
    mrr_change_interval: Interval | None = change_interval_of(user_reciprocal_rank)


# Groups of users


@dataclass(frozen=True, kw_only=True)
class GroupAccuracy(Accuracy):
    """How well lists find what one group of users went on to choose."""

    group: str
    users: int


def _figures_of_each(
    group: Categorical, sums: GroupSums, inputs: MetricInputs, table: type[GroupAccuracy]
) -> list[dict[str, Any]]:
    """Return each group's name and size, and the metrics of some table."""
    return [
        {"group": name, "users": int(size), **measure(table, of_group)}
        for name, size, of_group in zip(group.names, sums.users, inputs.for_each(group), strict=True)
    ]


@dataclass(frozen=True, kw_only=True)
class UserGroup(GroupAccuracy, ClickRates):
    """What one group of users gets."""

    users_without_list: int


def of_each_user_group(inputs: MetricInputs) -> list[UserGroup]:
    return [
        UserGroup(**figures, users_without_list=int(inputs.totals.users_without_list[code]))
        for code, figures in enumerate(_figures_of_each(inputs.user_group, sums_by_group(inputs), inputs, UserGroup))
    ]


@dataclass(frozen=True, kw_only=True)
class ActivityGroup(GroupAccuracy):
    """What the light, the medium or the heavy users get. Activity is their weight, or else how much they have seen."""

    least_activity: float
    most_activity: float
    utility_kept: float | None = None
    least_kept: float | None = None


def of_each_activity_group(inputs: MetricInputs) -> list[ActivityGroup]:
    (group, ranges), sums = inputs.activity, sums_by_activity(inputs)
    figures = zip(_figures_of_each(group, sums, inputs, ActivityGroup), sums.kept(), ranges, strict=True)
    return [
        ActivityGroup(**accuracy, **kept, least_activity=least, most_activity=most)
        for accuracy, kept, (least, most) in figures
    ]


def dependence_by_item(inputs: MetricInputs) -> float:
    """The largest total variation between two groups' shares of exposure."""
    return _dependence(inputs.list_totals.exposure[: len(inputs.user_group.names)], inputs)


def dependence_by_provider(inputs: MetricInputs) -> float:
    """The same, with shares per provider."""
    by_group = inputs.list_totals.exposure[: len(inputs.user_group.names)]
    return _dependence(np.array([inputs.per_provider(exposure) for exposure in by_group]), inputs)


def _dependence(exposure: Floats, inputs: MetricInputs) -> float:
    if (largest := largest_total_variation(exposure, inputs.totals.outside[: len(exposure)])) is None:
        raise UndefinedError("fewer than two groups of users have lists that are seen")
    return largest


def largest_ndcg_gap(inputs: MetricInputs) -> float:
    """The NDCG of the best-served group less that of the worst-served."""
    means = [one.ratio(user_ndcg).value for one in inputs.for_each(inputs.user_group) if held_out_users(one)]
    if len(means) < 2:
        raise UndefinedError("fewer than two groups of users have held-out rows")
    if not any(means):
        raise UndefinedError("no group's lists hold any of their users' held-out items")
    return max(means) - min(means)


def ndcg_gap_test(inputs: MetricInputs) -> GroupVerdict | None:
    largest_ndcg_gap(inputs)  # without a gap there is nothing to test
    inputs.require_all_lists()
    if not inputs.permutations:
        return None
    ndcg = user_ndcg(inputs)
    group = Categorical(inputs.user_group.codes[ndcg.user], inputs.user_group.names)
    return gap_verdict(ndcg.amount, group, inputs.permutations)


def dependence_test(inputs: MetricInputs) -> tuple[GroupVerdict, float]:
    """The verdict on dependence, and the dependence that 95% of permutations stay within."""
    dependence_by_item(inputs)  # without any there is nothing to test
    return inputs.dependence_test


@dataclass(frozen=True, kw_only=True)
class ListMetrics(ExposureMetrics, Accuracy):
    """What one set of lists, or a policy in expectation, delivers to items, to providers and to users."""

    catalogue_given: bool | None = metric(lambda of: of.population.catalogue_given)
    """Whether item attributes named the catalogue. If not, items that are never listed cannot be counted."""
    outside_catalogue_share: float | None = metric(lambda of: of.outside_share, form="share")
    """The share of all exposure that goes to listed ids which the catalogue lacks."""
    weighted_by: str | None = metric(lambda of: of.population.weight_column)
    """The column of the user attributes by which exposure, impact and utility are weighted."""
    graded_by: str | None = metric(lambda of: of.population.grade_column)
    """The column of the held-out rows that gives NDCG and DCG their gains, unless all rows count alike."""

    item_gini_change: float | None = metric(partial(change_in_gini, "item"), form="change")
    item_gini_change_interval: Interval | None = metric(partial(change_in_gini_interval, "item"), form="change")
    provider_gini_change: float | None = metric(partial(change_in_gini, "provider"), form="change")
    provider_gini_change_interval: Interval | None = metric(partial(change_in_gini_interval, "provider"), form="change")

    popularity: float | None = mean_of(user_popularity, "Popularity (ARP)", span=FROM_0, minor=True)
    long_tail_share: float | None = mean_of(user_long_tail_share, "Long tail (APLT)", "share", minor=True)

    activity_groups: list[ActivityGroup] = metric(of_each_activity_group, span=FROM_0, many=True)
    user_groups: list[UserGroup] = metric(of_each_user_group, many=True)
    dependence: float | None = metric(dependence_by_item, "Dependence")
    dependence_verdict: GroupVerdict | None = metric(lambda of: dependence_test(of)[0])
    dependence_chance: float | None = metric(lambda of: dependence_test(of)[1])
    provider_dependence: float | None = metric(dependence_by_provider, "Provider dependence")
    ndcg_gap: float | None = metric(largest_ndcg_gap, "NDCG gap")
    ndcg_gap_verdict: GroupVerdict | None = metric(ndcg_gap_test)

    users_without_list: int | None = metric(lambda of: int(of.list_totals.users_without_list.sum()), form="count")
    short_lists: int | None = metric(lambda of: int(of.list_totals.short_lists.sum()), form="count")
    repeated_items: int | None = metric(lambda of: int(of.list_totals.repeats.sum()), form="count")
    unmatched: Unmatched | None = metric(lambda of: of.population.unmatched)


# Utility, where the recommender's scores are known


@dataclass(frozen=True, kw_only=True)
class GroupUtility:
    """What one group of users pays for fairness, in the utility that the scores promise."""

    group: str
    users: int
    utility_kept: float
    least_kept: float


def utility_of_each_group(inputs: MetricInputs) -> list[GroupUtility]:
    group = inputs.user_group
    return [
        GroupUtility(group=group.names[code], users=int(inputs.totals.lists[code]), **kept)
        for code, kept in enumerate(sums_by_group(inputs).kept())
        if kept
    ]


def mean_utility(inputs: MetricInputs) -> float:
    """The weighted mean over lists of `Σ r·e`."""
    return float(inputs.totals.utility.sum() / inputs.views)


def share_of_best_utility(inputs: MetricInputs) -> float | None:
    """The lists' utility over that of the most useful lists."""
    best = inputs.totals.best_utility.sum()
    return as_share(inputs.totals.utility.sum() / best) if best else None


def least_share_of_best(inputs: MetricInputs) -> float | None:
    """The smallest share of their own best utility that any user keeps."""
    return as_share(inputs.totals.least_kept.min()) if inputs.totals.best_utility.any() else None


@dataclass(frozen=True, kw_only=True)
class UtilityMetrics:
    """What lists cost their users, against each user's most useful list."""

    user_utility: float = metric(mean_utility, span=FROM_0)
    utility_kept: float = metric(share_of_best_utility, "Utility kept", "share", FROM_0)
    least_kept: float | None = metric(least_share_of_best, "Least kept by one list", "share", FROM_0)
    fifth_percentile_kept: float | None = metric(lambda of: quantile_kept(0.05, of), form="share", span=FROM_0)
    """The share of their own best that the worst-served twentieth of the users do not reach."""
    median_kept: float | None = metric(lambda of: quantile_kept(0.5, of), form="share", span=FROM_0)
    user_group_utility: list[GroupUtility] = metric(utility_of_each_group, many=True)


METRICS = metrics_of(UtilityMetrics) | metrics_of(ListMetrics) | metrics_of(ClickMetrics)
"""Every metric, by its key."""
