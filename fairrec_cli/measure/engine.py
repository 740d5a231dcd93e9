"""What a metric is, how one is declared, and how a table of metrics is worked out."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeAlias

from .inputs import MetricInputs, UndefinedError
from .intervals import UserRatio, change_interval, ratio_interval, relative_change, score_interval

Form: TypeAlias = Literal["number", "share", "count", "change"]
OfUsers: TypeAlias = Callable[[MetricInputs], UserRatio]
"""Gives what each user adds to a figure, such as their own NDCG."""
Span: TypeAlias = tuple[float, float]
FROM_0_TO_1: Span = (0, 1)
FROM_0: Span = (0, math.inf)
FROM_MINUS_1: Span = (-1, math.inf)


@dataclass(frozen=True)
class Metric:
    """One line of the table of metrics."""

    compute: Callable[[MetricInputs], Any]
    """Works out the figure. For no figure, it returns None or raises UndefinedError."""
    label: str | None
    """What tables call it. One without a label is in no table by itself."""
    form: Form
    """How it is written: as 0.8431, 84.3%, 1,820 or +2.1%."""
    span: Span
    """The least and the most that it can be. A gate refuses a limit outside them, which is most likely a slip."""
    is_minor: bool
    """Whether it is left to reports, so that a terminal shows only what matters most."""
    of_users: OfUsers | None
    """For a figure over users, what each adds to it."""


def metric(
    compute: Callable[[MetricInputs], Any],
    label: str | None = None,
    form: Form = "number",
    span: Span | None = None,
    many: bool = False,
    minor: bool = False,
    of_users: OfUsers | None = None,
) -> Any:
    """Declare a field of a result as a metric. With no figure it is None or, if it holds `many`, an empty list.

    Unless `span` says otherwise, a count is at least 0, a change at least -1, and anything else from 0 to 1.
    """
    span = span or {"count": FROM_0, "change": FROM_MINUS_1}.get(form, FROM_0_TO_1)
    about = {"metric": Metric(compute, label, form, span, minor, of_users)}
    return field(default_factory=list, metadata=about) if many else field(default=None, metadata=about)


def mean_of(of_users: OfUsers, label: str, form: Form = "number", span: Span | None = None, minor: bool = False) -> Any:
    """Declare a mean over users, or a ratio of two sums over them."""
    return metric(lambda of: of.ratio(of_users).value, label, form, span, minor=minor, of_users=of_users)


def interval_of(of_users: OfUsers) -> Any:
    """Declare the 95% interval of a mean of scores from 0 to 1."""
    return metric(lambda of: score_interval(of.ratio(of_users)))


def open_interval_of(of_users: OfUsers) -> Any:
    """Declare the 95% interval of a figure that has no upper limit."""
    return metric(lambda of: ratio_interval(of.ratio(of_users)), span=FROM_0)


def change_of(of_users: OfUsers) -> Any:
    """Declare the figure's change from the reference's: -0.02 is 2% lower."""
    return metric(lambda of: relative_change(of.ratio(of_users), of.before.ratio(of_users)), form="change")


def change_interval_of(of_users: OfUsers) -> Any:
    """Declare that change's 95% interval."""
    return metric(lambda of: change_interval(of.ratio(of_users), of.before.ratio(of_users)), form="change")


def metrics_of(table: type[Any]) -> dict[str, Metric]:
    """Return the metrics among a result's fields, by their keys."""
    return {one.name: one.metadata["metric"] for one in fields(table) if "metric" in one.metadata}


def measure(table: type[Any], inputs: MetricInputs) -> dict[str, Any]:
    """Work out the metrics among a result's fields, and return those that have a figure, by their keys."""
    figures = {}
    for key, one in metrics_of(table).items():
        try:
            figures[key] = one.compute(inputs)
        except UndefinedError:
            continue
    return figures
