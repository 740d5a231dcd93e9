"""A model as a file, which is checked whole when it is read."""

import math
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.groups import grouping_header, read_grouping
from ..data.storage import (
    open_arrays,
    require_array,
    require_ids,
    require_indices,
    require_range,
    save_arrays,
)
from ..fairness.transforms import ScoreMap
from ..runtime.errors import job
from ..runtime.results import from_json
from .factorisation import Factors
from .membership import Membership
from .model import FittedModel, ModelSummary
from .sgd import table_width
from .training import Predictor


@dataclass(frozen=True)
class _Scalars:
    """The part of `Factors` that is not a table."""

    mean: float
    unit: float


@dataclass(frozen=True, kw_only=True)
class _Header:
    """All of a model but its groups and its arrays. These names are the file's."""

    about: ModelSummary
    user_ids: list[str]
    item_ids: list[str]
    scale: tuple[float, float]
    factors: list[_Scalars]
    """One for each pair of the arrays `users_N` and `items_N`."""
    slopes: list[float]
    """One for each pair of the arrays `knots_N` and `values_N`."""
    bounds: tuple[float, float] | None


def save_model(model: FittedModel, path: str | PathLike[str]) -> None:
    """Write a model, whole or not at all."""
    predictor = model.predictor
    header = _Header(
        about=model.summary,
        user_ids=model.user_ids,
        item_ids=model.item_ids,
        scale=model.scale,
        factors=[_Scalars(factors.mean, factors.unit) for factors in predictor.models],
        slopes=[score_map.slope for score_map in predictor.maps],
        bounds=predictor.bounds,
    )
    arrays: dict[str, NDArray[Any]] = {
        "group_share": model.membership.group_share,
        "rated_offsets": model.rated_offsets,
        "rated_items": model.rated_items,
    }
    for index, values in enumerate(model.membership.member_values):
        arrays[f"member_values_{index}"] = values
    for index, factors in enumerate(predictor.models):
        arrays |= {f"users_{index}": factors.users, f"items_{index}": factors.items}
    for index, score_map in enumerate(predictor.maps):
        arrays |= {f"knots_{index}": score_map.knots, f"values_{index}": score_map.values}
    save_arrays(Path(path), "model", grouping_header(model) | vars(header), arrays)


def read_model(path: str | PathLike[str]) -> FittedModel:
    """Open a model, or say that it is damaged or of a newer format."""
    with open_arrays(Path(path), "model", f"Make one with {job('train')}.") as (stored, arrays):
        grouping, header = read_grouping(stored), from_json(_Header, stored)
        models = tuple(
            Factors(scalars.mean, scalars.unit, arrays[f"users_{index}"], arrays[f"items_{index}"])
            for index, scalars in enumerate(header.factors)
        )
        maps = tuple(
            ScoreMap(arrays[f"knots_{index}"], arrays[f"values_{index}"], slope)
            for index, slope in enumerate(header.slopes)
        )
        member_values = [arrays[f"member_values_{index}"] for index in range(len(grouping.features))]
        model = FittedModel(
            **vars(grouping),
            summary=header.about,
            user_ids=header.user_ids,
            item_ids=header.item_ids,
            scale=header.scale,
            membership=Membership(grouping.features, member_values, arrays["group_share"]),
            rated_offsets=arrays["rated_offsets"],
            rated_items=arrays["rated_items"],
            predictor=Predictor(models, maps, header.bounds),
        )
        for check in (_require_members, _require_rated_pairs, _require_predictor):
            check(model)
        return model


def _require_members(model: FittedModel) -> None:
    """Raise ValueError unless each user and item has an id of its own, and a value of each of its features."""
    require_ids(model.user_ids)
    require_ids(model.item_ids)
    members = {"user": len(model.user_ids), "item": len(model.item_ids), "event": 0}
    for feature, values in zip(model.features, model.membership.member_values, strict=True):
        require_array(values, np.int16, (members[feature.owner],))
        require_indices(values, len(feature.values))
    share = model.membership.group_share
    require_array(share, np.float64, (len(model.group_names),))
    if share.min() <= 0 or not math.isclose(share.sum(), 1):
        raise ValueError("the groups' shares do not add up")


def _require_rated_pairs(model: FittedModel) -> None:
    """Raise ValueError unless the rated items form a rising run for each user."""
    offsets, items = model.rated_offsets, model.rated_items
    require_array(offsets, np.int64, (len(model.user_ids) + 1,))
    require_array(items, np.int32, (int(offsets[-1]),))
    require_indices(items, len(model.item_ids))
    if offsets[0] != 0 or (np.diff(offsets) < 0).any():
        raise ValueError("the users' runs are out of order")
    in_order = np.r_[True, items[1:] > items[:-1], True]
    in_order[offsets] = True  # where the next user's run starts
    if not in_order.all():
        raise ValueError("a user's items are out of order")


def _require_predictor(model: FittedModel) -> None:
    """Raise ValueError unless the tables are as the kernels, which check no bounds, expect, and every map rises."""
    predictor, groups = model.predictor, len(model.group_names)
    if len(predictor.models) not in (1, groups) or len(predictor.maps) not in (0, groups):
        raise ValueError("the parts do not fit the groups")
    require_range(model.scale)
    require_range(predictor.bounds or model.scale)
    width = table_width(from_json(int, model.summary.params["factors"]))
    for factors in predictor.models:
        require_array(factors.users, np.float32, (len(model.user_ids), width))
        require_array(factors.items, np.float32, (len(model.item_ids), width))
        if not (width > 0 and math.isfinite(factors.mean) and 0 < factors.unit < math.inf):
            raise ValueError("a model has no factors, mean or unit")
    for score_map in predictor.maps:
        for points in (score_map.knots, score_map.values):
            require_array(points, np.float64, (len(score_map.knots),))
        rises = (np.diff(score_map.knots) > 0).all() and (np.diff(score_map.values) >= 0).all()
        if not (rises and 0 <= score_map.slope < math.inf):
            raise ValueError("a map does not rise")
