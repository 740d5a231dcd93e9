"""A trained method with all that it needs to predict for ids, in this process or from a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..data import groups
from ..data.ratings import pair_keys
from ..data.storage import open_arrays, require_indices, save_arrays
from ..data.task import Owner, Task
from ..fairness.transforms import ScoreMap
from ..papers.published import data_label
from ..runtime import progress
from ..runtime.arrays import Floats, Ints, Json, offsets_of
from ..runtime.errors import FairrecError, require
from ..runtime.spelling import job, setting
from ..tables.columns import Layout
from ..tables.files import require_writable
from ..tables.reading import Source, read_table
from ..tables.table import Table, group_key
from .factorisation import Factors
from .methods import Predictor, train
from .training import Training, grid, require_room, shuffled_events

_HEADER = ("about", "sensitive", "threshold", "owner", "user_ids", "item_ids", "group_names", "scale")
_ARRAYS = ("member_group", "group_share", "rated_offsets", "rated_items")


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    about: Json
    """The task, method, params, seed, data and fingerprint behind it."""
    sensitive: str
    threshold: float | None
    owner: Owner
    user_ids: list[str]
    item_ids: list[str]
    group_names: list[str]
    scale: Sequence[float]
    member_group: Ints
    """Each user's or item's group, whichever is the owner."""
    group_share: Floats
    rated_offsets: Ints
    rated_items: Ints
    predictor: Predictor

    def predict(self, source: Source, layout: Layout) -> pa.Table:
        """Add each row's `prediction`, and as `known` whether both its user and its item were trained on."""
        pairs = read_table(source, layout, ("user", "item"), [self.sensitive])
        pairs.require_free("prediction", "known")
        user = pairs.ids(pairs.need("user")).index_in(self.user_ids)
        item = pairs.ids(pairs.need("item")).index_in(self.item_ids)
        group = self._groups(pairs, user if self.owner == "user" else item)
        prediction = self.predictor.predict(user, item, group.clip(min=0))
        if len(rows := np.flatnonzero(group < 0)):  # a stranger might be in any group
            prediction[rows] = sum(
                share * self.predictor.predict(user[rows], item[rows], np.full(len(rows), index))
                for index, share in enumerate(self.group_share)
            )
        known = (user >= 0) & (item >= 0)
        if not known.all():
            progress.warn(
                f"{(~known).sum():,} of {len(known):,} pairs have an unknown user or item, "
                "and are predicted from the biases."
            )
        return pairs.data.append_column("prediction", [prediction]).append_column("known", [known])

    def _groups(self, pairs: Table, member: Ints) -> Ints:
        """Return each row's group: the stored one, or else the one that the row gives, or else -1."""
        column = pairs.lookup(self.sensitive)
        if self.owner == "event":
            if column is None:
                raise FairrecError(
                    f"This model's groups belong to the event, so {pairs.name} needs the column {self.sensitive!r}."
                )
            given = groups.read_groups(pairs, column, self.threshold)
            group = given.index_in(self.group_names, group_key)
            if group.min() < 0:
                row = int(group.argmin())
                raise pairs.fault(row, column, f"{given.at(row)!r} is none of: {', '.join(self.group_names)}.")
            return group
        group = np.where(member >= 0, self.member_group[member], -1)
        if column is not None and len(rows := pairs.filled(column, np.flatnonzero(member < 0))):
            given = groups.read_groups(pairs.take(rows), column, self.threshold)
            group[rows] = given.index_in(self.group_names, group_key)
        return group


def fit_model(task: Task, method: str, training: Training, seed: int) -> FittedModel:
    """Train on all of a task's ratings."""
    settings, *others = grid(task, [method], training)
    require(not others, f"One model takes one value of each setting. Grids are for `run`, or use {setting('tune')}.")
    require(seed >= 0, f"{setting('seed')} cannot be negative.")
    require_room(task, [settings], 1)
    with progress.stage(f"Training {method} on {task.name}"):
        trained = next(train(shuffled_events(task, seed)[0], [settings], seed, task.declared_scale))
    member, members = (task.user, task.user_ids) if task.owner == "user" else (task.item, task.item_ids)
    member_group = groups.group_of_each(member, len(members), task.group)
    about = {
        "task": task.name,
        "method": settings.method,
        "params": settings.params | {"factors": trained.fit.factors, "reg": trained.fit.reg},
        "seed": seed,
        "data": data_label(task.source, task.sensitive, task.summary()),
        "fingerprint": task.fingerprint,
    }
    return FittedModel(
        about,
        **{field: getattr(task, field) for field in _HEADER[1:]},
        member_group=np.empty(0, np.int16) if member_group is None else member_group,
        group_share=np.bincount(task.group) / len(task),
        rated_offsets=offsets_of(np.bincount(task.user)),
        rated_items=np.sort(pair_keys(task.user, task.item)).astype(np.int32),
        predictor=trained.predictor,
    )


def save_model(model: FittedModel, path: str | PathLike[str]) -> None:
    require_writable(Path(path))
    predictor = model.predictor
    header = {field: getattr(model, field) for field in _HEADER} | {
        "factors": [{"mean": factors.mean, "unit": factors.unit} for factors in predictor.models],
        "slopes": [curve.slope for curve in predictor.curves],
        "bounds": predictor.bounds,
    }
    arrays: dict[str, Any] = {field: getattr(model, field) for field in _ARRAYS}
    for index, factors in enumerate(predictor.models):
        arrays |= {f"users_{index}": factors.users, f"items_{index}": factors.items}
    for index, curve in enumerate(predictor.curves):
        arrays |= {f"knots_{index}": curve.knots, f"values_{index}": curve.values}
    save_arrays(Path(path), "model", header, arrays)


def read_model(path: str | PathLike[str]) -> FittedModel:
    with open_arrays(Path(path), "model", f"Make one with {job('train')}.") as (header, arrays):
        users, items = len(header["user_ids"]), len(header["item_ids"])
        models = tuple(
            Factors(users=arrays[f"users_{index}"], items=arrays[f"items_{index}"], **scalars)
            for index, scalars in enumerate(header["factors"])
        )
        for factors in models:
            factors.require_shape(users, items)
        curves = tuple(
            ScoreMap(arrays[f"knots_{index}"], arrays[f"values_{index}"], slope)
            for index, slope in enumerate(header["slopes"])
        )
        model = FittedModel(
            **{field: header[field] for field in _HEADER},
            **{field: arrays[field] for field in _ARRAYS},
            predictor=Predictor(models, curves, header["bounds"] and tuple(header["bounds"])),
        )
        count = len(model.group_names)
        if len(models) not in (1, count) or len(curves) not in (0, count) or len(model.group_share) != count:
            raise ValueError("the parts do not fit the groups")
        require_indices(model.rated_items, items)
        require_indices(model.rated_offsets.reshape(users + 1), len(model.rated_items) + 1)
        require_indices(model.member_group, count)
        return model
