"""The metrics of a log of impressions. As in `metrics`, each field is one."""

from dataclasses import dataclass

from .engine import FROM_0, change_interval_of, change_of, mean_of, metric, open_interval_of
from .inputs import MetricInputs, UndefinedError
from .intervals import Interval, UserRatio, ratio_interval


def clicks_over_impressions(inputs: MetricInputs) -> UserRatio:
    """Each member's clicks, and their impressions. Where the log has no users, rows stand for them."""
    log = inputs.clicks
    is_counted = log.impressions > 0 if inputs.group is None else inputs.is_member[log.user] & (log.impressions > 0)
    if not is_counted.any():
        raise UndefinedError(f"the group {inputs.group and inputs.group.name!r} has no impressions")
    return UserRatio(log.user[is_counted], log.clicks[is_counted], log.impressions[is_counted])


def user_clicks(inputs: MetricInputs) -> UserRatio:
    """Each member's clicks, which for many are 0."""
    if not (log := inputs.clicks).has_users:
        raise UndefinedError("the log has no users")
    if not (is_counted := inputs.is_member[log.user]).any():
        raise UndefinedError(f"the group {inputs.group and inputs.group.name!r} has no users here")
    return UserRatio(log.user[is_counted], log.clicks[is_counted])


def user_clicks_to_compare(inputs: MetricInputs) -> UserRatio:
    """The same, unless a change in them would only tell how each user's visits were split between the arms."""
    if inputs.reference is not None:
        inputs.require_like_traffic()
    return inputs.ratio(user_clicks)


def click_rate_interval(inputs: MetricInputs) -> Interval | None:
    interval = ratio_interval(inputs.ratio(clicks_over_impressions))
    return interval if inputs.clicks.are_amounts or not interval else (interval[0], min(interval[1], 1.0))


@dataclass(frozen=True, kw_only=True)
class ClickRates:
    """How much some users clicked. Clicks may be amounts, such as revenue, so a rate may pass 1."""

    impressions: int | None = metric(lambda of: int(of.ratio(clicks_over_impressions).bases.sum()), form="count")
    clicks: float | None = metric(lambda of: float(of.ratio(clicks_over_impressions).amount.sum()), span=FROM_0)

    click_rate: float | None = mean_of(clicks_over_impressions, "Click rate", span=FROM_0)
    click_rate_interval: Interval | None = metric(click_rate_interval, span=FROM_0)
    click_rate_change: float | None = change_of(clicks_over_impressions)
    click_rate_change_interval: Interval | None = change_interval_of(clicks_over_impressions)

    clicks_per_user: float | None = mean_of(user_clicks, "Clicks per user", span=FROM_0)
    clicks_per_user_interval: Interval | None = open_interval_of(user_clicks)
    clicks_per_user_change: float | None = change_of(user_clicks_to_compare)
    clicks_per_user_change_interval: Interval | None = change_interval_of(user_clicks_to_compare)


def rate_at_each_position(inputs: MetricInputs) -> list[float | None]:
    totals = zip(inputs.clicks.clicks_by_position, inputs.clicks.impressions_by_position, strict=True)
    return [clicks / impressions if impressions else None for clicks, impressions in totals]


@dataclass(frozen=True, kw_only=True)
class ClickMetrics(ClickRates):
    """What a log of impressions shows. Only `evaluate` reads one."""

    clicks_are_amounts: bool | None = metric(lambda of: of.clicks.are_amounts)
    """Whether any row's clicks are other than 0 or 1."""
    impressions_by_position: list[int] = metric(
        lambda of: of.clicks.impressions_by_position.astype(int).tolist(), form="count", many=True
    )
    clicks_by_position: list[float] = metric(lambda of: of.clicks.clicks_by_position.tolist(), span=FROM_0, many=True)
    click_rate_by_position: list[float | None] = metric(rate_at_each_position, span=FROM_0, many=True)
