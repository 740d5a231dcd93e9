"""All that a metric may look at."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import numpy as np

from ..runtime.arrays import Categorical, Floats, Ints, Mask, tally
from ..runtime.errors import setting
from .activity import Activity
from .gini_change import PARCELS, Parcels
from .hits import Hits, Judged
from .impressions import Impressions
from .inequality import given_to_richest
from .intervals import UserRatio, change_interval
from .population import Population
from .totals import ROWS_IN_CACHE, Totals
from .verdicts import GroupVerdict, Permutations, dependence_verdict

if TYPE_CHECKING:  # a ranker reports by this code, and must not load Arrow
    from .clicks import Clicks


STRAYS = 0.25
"""The share of an arm's users who may be in another too, while the two are still arms of different users."""
_LIKE_TRAFFIC = 0.02

Sum = TypeVar("Sum")


class UndefinedError(Exception):
    """A metric has no value here, so its figure is null. The message says why, as a clause."""


class NoUsersError(UndefinedError):
    """None of these users counts toward a figure."""


class Group(NamedTuple):
    """Some of the population's users."""

    name: str
    is_of_activity: bool
    is_member: Mask
    everyone: "MetricInputs"
    """The inputs for all users, whose work is not done again for each group."""


@dataclass(frozen=True)
class MetricInputs:
    """All that a metric may look at. Asking for what these lists lack raises UndefinedError."""

    totals: Totals
    population: Population
    curve: Floats
    reference: "MetricInputs | None" = None
    """Those of the lists that changes are relative to, in the same population."""
    permutations: Permutations | None = None
    """None leaves out the verdicts on groups of users, which cost far more than all the rest."""
    by_provider: bool = False
    """Whether the totals have a column for each provider and not for each item, as a ranker's may."""
    arm: Mask | None = None
    """Which users these lists are for, if not for all of the population."""
    log: "Clicks | None" = None
    """For a log of impressions, where its clicks fell. Its totals then have only the exposure."""
    group: Group | None = None
    """The one group of users whose accuracy or clicks are wanted, if not everyone's."""

    @cached_property
    def item_exposure(self) -> Floats:
        """The exposure of each item of the catalogue, zeros included."""
        if self.by_provider:
            raise UndefinedError("only the providers' totals are kept")
        return np.asarray(self.totals.exposure.sum(axis=0))

    @cached_property
    def provider_exposure(self) -> Floats:
        """The exposure of each provider, zeros included."""
        return self.per_provider(self.totals.exposure.sum(axis=0))

    @property
    def outside_exposure(self) -> float:
        """The exposure of listed ids that the catalogue lacks."""
        return float(self.totals.outside.sum())

    @property
    def outside_share(self) -> float:
        """That, as a share of all exposure."""
        outside = self.outside_exposure
        return outside and outside / (outside + float(self.totals.exposure.sum()))

    def at_worst(self, exposure: Floats) -> Floats:
        """Return the units' exposure as if all that is outside the catalogue had gone to the most shown of them."""
        return given_to_richest(exposure, self.outside_exposure)

    @property
    def has_providers(self) -> bool:
        return self.by_provider or self.population.provider is not None

    def per_provider(self, amounts: Floats) -> Floats:
        """Turn one row of the totals into a sum for each provider."""
        return amounts if self.by_provider else sum_by(self.provider, amounts)

    @property
    def provider(self) -> Categorical:
        if self.population.provider is None:
            raise UndefinedError(f"there are no providers. Give them with {setting('provider')}")
        return self.population.provider

    @property
    def views(self) -> float:
        """How often lists are seen in all: the sum of the weights, or without any the number of lists."""
        if self.population.weight is None:
            return float(self.totals.lists.sum())
        is_everyone = self.population.counted and self.arm is None
        return self.population.total_weight if is_everyone else _weight_of_members(self)

    @property
    def on_offer(self) -> float:
        """The exposure that there would be if every list were full. Of a log, it is all that there was."""
        if self.log is not None:
            return float(self.item_exposure.sum()) + self.outside_exposure
        return self.views * float(self.curve.sum())

    @property
    def item_group(self) -> Categorical:
        if self.population.item_group is None:
            raise UndefinedError(f"items have no groups. Give them with {setting('sensitive')}")
        return self.population.item_group

    @property
    def user_group(self) -> Categorical:
        if self.population.user_group is None:
            raise UndefinedError(f"users have no groups. Give them with {setting('sensitive')}")
        return self.population.user_group

    @property
    def activity(self) -> Activity:
        if self.population.activity is not None:
            return self.population.activity
        if self.population.weight is None and self.population.seen is None:
            raise UndefinedError(f"it is not known how active each user is. Give that with {setting('weight')}")
        raise UndefinedError("all users are equally active")

    def for_each(self, group: Categorical) -> Iterator["MetricInputs"]:
        """Yield the inputs for each group's own figures, in the order of their names."""
        is_of_activity = group is not self.population.user_group
        return (
            replace(self, group=Group(name, is_of_activity, group.codes == code, self))
            for code, name in enumerate(group.names)
        )

    @cached_property
    def before(self) -> "MetricInputs":
        """Those of the reference, for the same group of users."""
        if self.reference is None:
            raise UndefinedError("there are no earlier lists to compare with")
        if self.group is None:
            return self.reference
        return replace(self.reference, group=self.group._replace(everyone=self.reference))

    @cached_property
    def is_member(self) -> Mask:
        """Which of the population's users the figures are of: those of this arm who are in the group, if any."""
        everyone = np.ones(len(self.population.user_ids), bool) if self.arm is None else self.arm
        return everyone if self.group is None else everyone & self.group.is_member

    @cached_property
    def judged(self) -> Judged:
        if self.group is not None:
            return self.group.everyone.judged
        if self.population.held_out is None:
            raise UndefinedError(f"there are no held-out rows. Give them with {setting('held_out')}")
        return Judged(Hits.join(self.totals.hits), self.population.held_out, len(self.curve))

    @cached_property
    def judged_members(self) -> Ints:
        """The places of the members among the users who have held-out rows."""
        return np.flatnonzero(self.is_member[self.judged.user])

    def scores(self, score: Callable[[Judged], Floats]) -> UserRatio:
        """Return the score of each member who has held-out rows."""
        if not len(members := self.judged_members):
            raise self._no_held_out_rows
        user, scores = self.judged.user, self.judged.scores(score)
        return UserRatio(user, scores) if len(members) == len(user) else UserRatio(user[members], scores[members])

    def ratio(self, of_users: Callable[["MetricInputs"], UserRatio]) -> UserRatio:
        """Return what each user adds to a figure. It is worked out once for the figure, change and intervals."""
        if self.totals.pooled:
            return cast(UserRatio, self.pooled(of_users).as_ratio())
        if of_users not in self._ratios:
            self._ratios[of_users] = of_users(self)
        return self._ratios[of_users]

    def key_of(self, function: Callable[..., object]) -> Hashable:
        """Return the key in `Totals.pooled` of what a function gives for these users."""
        return function.__name__, self.group and self.group[:2]

    def pooled(self, function: Callable[..., object]) -> Any:
        """Return what a function gave for these users in each bucket, added up."""
        if isinstance(found := self.totals.pooled.get(self.key_of(function), self._no_held_out_rows), UndefinedError):
            raise found
        return found

    @property
    def _no_held_out_rows(self) -> NoUsersError:
        return NoUsersError(f"the group {self.group and self.group.name!r} has no held-out rows")

    @cached_property
    def _ratios(self) -> dict[object, UserRatio]:
        return {}

    @property
    def clicks(self) -> "Clicks":
        if self.log is None:
            raise UndefinedError(f"these are not read as a log of clicks. Name its column with {setting('click')}")
        return self.log

    @cached_property
    def is_split_unevenly(self) -> bool:
        """Whether this log and the reference share many users, of whom one of them shows surely more to each."""
        if self.group is not None:
            return self.group.everyone.is_split_unevenly
        new, old = self.is_member, self.before.is_member
        if self.log is None or np.count_nonzero(new & old) <= STRAYS * min(new.sum(), old.sum()):
            return False
        interval = change_interval(*(UserRatio(log.user, log.impressions) for log in (self.log, self.before.clicks)))
        return interval is not None and (interval[0] > _LIKE_TRAFFIC or interval[1] < -_LIKE_TRAFFIC)

    def require_like_traffic(self) -> None:
        """Call this for the change in a figure that moves with how much each user is shown."""
        if self.is_split_unevenly:
            raise UndefinedError("the arms share users and show them unlike amounts, so it would measure that split")

    @property
    def list_totals(self) -> Totals:
        """The totals, for a figure that needs to know which rows were one list."""
        if self.log is not None:
            raise UndefinedError(f"with {setting('click')}, impressions are not put together into lists")
        return self.totals

    def require_all_lists(self) -> None:
        """Call this for a figure that sums over buckets of users cannot give."""
        if self.totals.pooled:
            raise UndefinedError("it needs all the lists at once, and these are too many")

    def rows(self) -> Iterator[Impressions]:
        """Yield all that was shown, a few lists at a time."""
        self.require_all_lists()
        if not self.list_totals.rows:
            raise UndefinedError(
                f"the rows of these lists are not kept. Those of a solver are, with {setting('held_out')}"
            )
        return (part for shown in self.totals.rows for part in shown.parts(ROWS_IN_CACHE))

    @cached_property
    def item_parcels(self) -> Parcels:
        """The items' exposure, for a change in its Gini."""
        if self.log is not None:
            return self.log.parcels(len(self.item_exposure))
        parts, shown = self.rows(), np.flatnonzero(self.item_exposure)
        column = np.full(len(self.item_exposure) + 1, len(shown))  # a last one takes the rows that are never seen
        column[shown] = np.arange(len(shown))
        exposure, parcel = np.zeros((PARCELS, len(shown) + 1)), self.population.parcel
        for part in parts:
            cell = parcel[part.row_user].astype(np.intp) * exposure.shape[1] + column.take(part.item, mode="clip")
            np.add.at(exposure.reshape(-1), cell, part.weigh(self.curve))
        return Parcels(exposure[:, :-1], shown, len(self.item_exposure), tally(parcel[self.is_member], PARCELS))

    @cached_property
    def provider_parcels(self) -> Parcels:
        return self.item_parcels.by_provider(self.provider)

    @cached_property
    def dependence_test(self) -> tuple[GroupVerdict, float]:
        """The permutation test of what groups are shown, which is dear and gives two figures."""
        self.require_all_lists()
        if not (self.permutations and self.totals.rows):
            raise UndefinedError("these lists have no rows to permute")
        return dependence_verdict(self.totals, self.curve, self.user_group, self.permutations)


SUMS_OVER_USERS: list[tuple[Callable[[MetricInputs], Any], bool]] = []
"""Each such function, with whether it is wanted for each group of users too."""


def summed_over_users(
    for_each_group: bool = False,
) -> Callable[[Callable[[MetricInputs], Sum]], Callable[[MetricInputs], Sum]]:
    """Mark a function that looks at single users, and whose results for different users add up with `+`.

    Where the users are in buckets, it is run in each, and gives the sum.
    """

    def mark(function: Callable[[MetricInputs], Sum]) -> Callable[[MetricInputs], Sum]:
        SUMS_OVER_USERS.append((function, for_each_group))
        return wraps(function)(lambda inputs: inputs.pooled(function) if inputs.totals.pooled else function(inputs))

    return mark


@summed_over_users()
def _weight_of_members(inputs: MetricInputs) -> float:
    weight = inputs.population.weight
    return 0.0 if weight is None else float(weight[inputs.is_member].sum())


def sum_by(owner: Categorical, amounts: Floats | Mask) -> Floats:
    """Add up amounts for each name, leaving out those whose code is -1."""
    return tally(owner.codes, len(owner.names) + 1, amounts.astype(float, copy=False))[:-1]
