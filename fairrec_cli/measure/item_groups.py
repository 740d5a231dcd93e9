"""What each group of items gets: of the exposure, and of the hits or the clicks."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Categorical, Floats, Ints
from .inputs import MetricInputs, UndefinedError, sum_by, summed_over_users


@dataclass(frozen=True, kw_only=True)
class ItemGroup:
    """What one group of items gets."""

    group: str
    items: int
    catalogue_share: float
    exposure_share: float
    coverage: float
    """The share of the group's items with any exposure."""
    hits: float | None = None
    """On held-out rows. A user's several lists count as their mean."""
    hit_share: float | None = None
    """Its share of all the hits on held-out rows."""
    recall: float | None = None
    """The share of the held-out rows with its items that are found, which is the basis of REO."""
    click_share: float | None = None


def of_each_item_group(inputs: MetricInputs) -> list[ItemGroup]:
    group, exposure = inputs.item_group, inputs.item_exposure
    sizes, shown = sum_by(group, np.ones(len(exposure))), sum_by(group, exposure > 0)
    figures = {
        "catalogue_share": sizes / len(exposure),
        "exposure_share": sum_by(group, exposure) / (exposure.sum() + inputs.outside_exposure or 1),
        "coverage": shown / sizes,
    }
    for more_figures in _hits_of_item_groups, _clicks_of_item_groups:
        with suppress(UndefinedError), np.errstate(invalid="ignore"):  # a share of nothing is stored as null
            figures |= more_figures(inputs)
    return [
        ItemGroup(group=name, items=int(sizes[code]), **{key: values[code] for key, values in figures.items()})
        for code, name in enumerate(group.names)
    ]


def _sum_by_item_group(inputs: MetricInputs, item: Ints, amounts: Floats) -> Floats:
    """An item that is numbered past the catalogue's end is in no group."""
    codes, names = inputs.item_group
    return sum_by(Categorical(np.append(codes, -1).take(item, mode="clip"), names), amounts)


def _hits_of_item_groups(inputs: MetricInputs) -> dict[str, Floats]:
    found, to_find, all_found = _found_by_item_group(inputs)
    return {"hits": found, "hit_share": found / all_found, "recall": found / to_find}


@summed_over_users()
def _found_by_item_group(inputs: MetricInputs) -> Floats:
    """Return three rows: each group's hits, its held-out rows, and the hits of all items."""
    hits, held_out = inputs.judged.hits, inputs.judged.held_out
    if hits.item is None:
        raise UndefinedError("it is not known which items are hit")
    found = _sum_by_item_group(inputs, hits.item, hits.share)
    to_find = _sum_by_item_group(inputs, held_out.items, inputs.is_member[held_out.users].astype(float))
    return np.array([found, to_find, np.full(len(found), hits.share.sum())])


def _clicks_of_item_groups(inputs: MetricInputs) -> dict[str, Floats]:
    log = inputs.clicks
    return {"click_share": _sum_by_item_group(inputs, log.item, log.clicks_by_item) / log.clicks_by_item.sum()}
