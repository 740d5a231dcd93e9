"""A trained method with all that it needs to predict for ids."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..data.groups import Grouping
from ..data.ids import places_of_rows
from ..data.pairs import pair_keys
from ..data.records import Params
from ..data.storage import fields_of
from ..data.task import RatingTask, require_real_ratings
from ..fairness.maps import is_too_small, name_too_small
from ..runtime import notices, progress
from ..runtime.arrays import Floats, Ints, Mask, offsets_of, tally
from ..runtime.errors import FairrecError, job, require, require_seed, setting
from ..runtime.hashing import fingerprint
from ..tables.table import Table
from .events import shuffled_events
from .membership import Membership
from .methods import Choices, grid
from .training import Predictor, require_room, train


@dataclass(frozen=True, kw_only=True)
class ModelSummary:
    """What `train` reports: where a model came from."""

    task: str
    method: str
    params: Params
    """The settings that bear on the method, with the `factors` and `reg` that any tuning picked."""
    seed: int
    data: str
    """What the task's data is, as in its own summary."""
    fingerprint: str
    """The task's."""


class Predictions(NamedTuple):
    """The columns that a model adds to a table of pairs."""

    prediction: Floats
    known: Mask
    """Whether both the user and the item were trained on."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FittedModel(Grouping):
    """A predictor, with the ids and groups of the task that it was trained on."""

    summary: ModelSummary
    user_ids: list[str]
    item_ids: list[str]
    scale: tuple[float, float]
    membership: Membership
    rated_offsets: Ints
    rated_items: Ints
    """User u has rated `rated_items[rated_offsets[u] : rated_offsets[u + 1]]`, which are in rising order."""
    predictor: Predictor

    @property
    def fingerprint(self) -> str:
        """A digest of the data, the settings and the seed, which together decide the model."""
        return fingerprint(json.dumps(asdict(self.summary), sort_keys=True))

    @cached_property
    def _was_trained_on(self) -> dict[str, Mask]:
        """Whether each user, and each item, has a rating outside any fold that was left out. Place -1 is a stranger."""
        counts = {"user": np.diff(self.rated_offsets), "item": tally(self.rated_items, len(self.item_ids))}
        return {owner: np.append(count > 0, False) for owner, count in counts.items()}

    def predict(self, pairs: Table) -> Predictions:
        """Predict each row of a table that has a user and an item, and warn of the rows that need a stand-in."""
        users, items = pairs.ids(pairs.need("user")), pairs.ids(pairs.need("item"))
        user, item = places_of_rows(users, self.user_ids), places_of_rows(items, self.item_ids)
        if len(self.predictor.models) > 1 or self.predictor.maps:
            prediction = self._predict_by_group(pairs, user, item)
        else:
            prediction = self.predictor.predict(user, item, np.zeros(len(user), np.uint8))
        known_user, known_item = self._was_trained_on["user"][user], self._was_trained_on["item"][item]
        known = known_user & known_item
        if unknown := int((~known).sum()):
            row = int(known.argmin())
            owner, given, own = ("item", items, self.item_ids) if known_user[row] else ("user", users, self.user_ids)
            notices.warn(
                "unknown-pairs",
                f"{unknown:,} of {len(known):,} pairs have an unknown user or item, and are predicted from "
                f"the biases. One is the {owner} {given.at(row)!r}, where the model has such {owner}s as {own[0]!r}.",
                unknown,
            )
        return Predictions(prediction, known)

    def _predict_by_group(self, pairs: Table, user: Ints, item: Ints) -> Floats:
        combination, values = self.membership.combinations_in(pairs, {"user": user, "item": item})
        mixtures = [self.membership.mixture(one) for one in values]
        group = np.array([next(iter(mixture)) for mixture in mixtures], np.uint8)[combination]
        prediction = self.predictor.predict(user, item, group)
        for index, mixture in enumerate(mixtures):
            if len(mixture) > 1:
                rows = np.flatnonzero(combination == index)
                prediction[rows] = sum(
                    weight * self.predictor.predict(user[rows], item[rows], np.full(len(rows), member, np.uint8))
                    for member, weight in mixture.items()
                )
        if new := np.array([self.membership.is_new(one) for one in values])[combination].sum():
            notices.warn(
                "unrated-group",
                f"{new:,} of {len(user):,} pairs are in a group of {self.sensitive!r} that no rating had, "
                "and are predicted from the groups most like it.",
                new,
            )
        return prediction


def fit_model(
    task: RatingTask, method: str, choices: Choices, seed: int, data: str, fold: tuple[int, int] | None = None
) -> FittedModel:
    """Train one method on a task's ratings. `data` says what those are, as in the task's summary.

    `fold` is one to leave out, from 1, and the number of folds. The settings still go by the whole task, so the model
    is the one that cross-validation tests on that fold.
    """
    settings, *others = grid(task, [method], choices)
    require(
        not others, f"One model takes one value of each setting. Grids are for {job('run')}, or use {setting('tune')}."
    )
    require_seed(seed)
    require_real_ratings(task)
    if settings.definition.transform and not choices.get("fit_small_groups"):
        _require_large_groups(task)
    require_room(task, [settings], 1)
    events, params = shuffled_events(task, seed)[0], settings.params
    if fold:
        events = events.split(fold[0] - 1, fold[1])[0]
        params |= {"without_fold": fold[0], "folds": fold[1]}
    with progress.stage(f"Training {method} on {task.name}"):
        trained = next(train(events, [settings], seed, task.declared_scale))
    params |= {"factors": trained.factors, "reg": trained.reg}
    return FittedModel(
        **fields_of(task, Grouping),
        summary=ModelSummary(
            task=task.name, method=method, params=params, seed=int(seed), data=data, fingerprint=task.fingerprint
        ),
        user_ids=task.user_ids,
        item_ids=task.item_ids,
        scale=task.scale,
        membership=Membership.of_task(task),
        rated_offsets=offsets_of(tally(events.user, events.users)),
        rated_items=np.sort(pair_keys(events.user, events.item)).astype(np.int32),
        predictor=trained.predictor,
    )


def _require_large_groups(task: RatingTask) -> None:
    units = task.group_sizes
    if task.owner == "user" or task.owner == "item":
        member, ids = task.members(task.owner)
        group_of_member = np.zeros(len(ids), task.group.dtype)
        group_of_member[member] = task.group
        units = tally(group_of_member, len(task.group_names))
    sizes = zip(task.group_names, task.group_sizes, units, strict=True)
    if small := [name for name, rows, count in sizes if is_too_small(rows, count)]:
        raise FairrecError(name_too_small(small, f"task {task.name!r}"))
