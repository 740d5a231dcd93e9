"""A task or a model that is not as it was written is refused, and never gives figures."""

import json
from pathlib import Path

import numpy as np
import pytest

import fairrec_cli as fr
from tests.samples import ratings_frame


def with_nan(array):
    array.flat[-1] = np.nan
    return array


def swapped(array):
    array[[1, 2]] = array[[2, 1]]
    return array


def shortened(array):
    return array[:-1]


def doubled(ids):
    return [ids[1], *ids[1:]]


def rewrite(path, name, change):
    """Change one of an archive's arrays, or one entry of its header."""
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    part = arrays if name in arrays else header
    part[name] = change(part[name])
    with Path(path).open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("rating", with_nan),
        ("rating", shortened),
        ("rating", lambda array: array.astype(np.float32)),
        ("rating", lambda array: array.reshape(-1, 1)),
        ("user", lambda array: array - 1),
        ("item", shortened),
        ("group", np.zeros_like),
        ("group", lambda array: np.roll(array, 1)),
        ("user_ids", doubled),
        ("item_ids", lambda ids: [*ids, "unrated"]),
        ("group_names", lambda names: [1, 2]),
        ("owner", lambda owner: "pair"),
        ("sensitive", lambda name: "another"),
        ("crossed", lambda features: []),
        ("crossed", lambda features: [features[0] | {"value_of_group": [0, 0]}]),
        ("declared_scale", lambda scale: [2, 3]),
    ],
)
def test_a_damaged_task_is_refused(name, change):
    fr.prepare(ratings_frame(), "gender", name="own", workspace=".")
    rewrite("datasets/own.npz", name, lambda same: same)
    fr.load_task("own")
    rewrite("datasets/own.npz", name, change)
    with pytest.raises(fr.FairrecError, match=r"own\.npz is damaged"):
        fr.load_task("own")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *((name, with_nan) for name in ("users_0", "items_0", "knots_1", "values_1", "group_share")),
        *((name, swapped) for name in ("knots_0", "values_0", "rated_offsets", "rated_items")),
        *((name, shortened) for name in ("member_values_1", "rated_items", "values_0", "slopes", "crossed")),
        ("items_0", lambda table: np.tile(table, 2)),
        ("users_0", np.asfortranarray),
        ("group_share", lambda share: 2 * share),
        ("member_values_0", lambda values: values + 1),
        ("factors", lambda _: [{"mean": float("nan"), "unit": 1.0}]),
        ("scale", lambda scale: scale[::-1]),
        ("bounds", lambda _: [5, 1]),
        ("user_ids", doubled),
        ("about", lambda _: {}),
    ],
)
def test_a_damaged_model_is_refused(name, change):
    fr.train(fr.prepare(ratings_frame(), ["gender", "genre"]), "quantile", epochs=2).save("model")
    rewrite("model", name, lambda same: same)
    fr.load_model("model")
    rewrite("model", name, change)
    with pytest.raises(fr.FairrecError, match="model is damaged"):
        fr.load_model("model")
