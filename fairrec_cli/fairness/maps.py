"""A fitted adjustment: a map for each group's scores, which can be saved and applied to other scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..data import groups
from ..data.groups import Owner
from ..data.storage import open_arrays, save_arrays
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import job, setting
from ..runtime.limits import MAX_GROUPS
from ..runtime.results import from_json, to_json
from ..runtime.words import is_or_are, listing
from ..tables.values import group_key
from .significance import SMALL_GROUP
from .transforms import TRANSFORMS, ScoreMap

_KIND = "map"
_FEWEST_ROWS = 30
"""With fewer, a group's mean is known only to about a fifth of its spread."""


def is_too_small(rows: int, units: int) -> bool:
    """Say whether a group's map would follow a few scores, users or items, and erase what sets those few apart."""
    return rows < _FEWEST_ROWS or units <= SMALL_GROUP


def name_too_small(names: Sequence[str], source: str) -> str:
    """Say that some groups are too small, and what can be done about it."""
    return (
        f"{listing(names)} {is_or_are(names)} too small to fit, with under {_FEWEST_ROWS} rows or no more than "
        f"{SMALL_GROUP} users or items in {source}. Merge small groups, fit on more rows, or add "
        f"{setting('fit_small_groups', True)} for maps that follow those few."
    )


@dataclass(frozen=True)
class FittedGroup:
    parts: list[str]
    """Its group in each feature."""
    rows: int
    units: int
    """The users or items that those rows came from, or the rows again if the group belongs to neither."""
    span: tuple[float, float] | None = None
    """Its lowest and highest score."""


@dataclass(frozen=True)
class MapHeader:
    """How maps were fitted, and to what. A saved map holds this beside its arrays, and no user or item."""

    method: str
    strength: float
    """How far scores are moved unless told otherwise. The maps themselves go the whole way."""
    sensitive: list[str]
    thresholds: list[float | None]
    """For each feature, where its numbers were split."""
    groups: list[FittedGroup]
    owners: list[Owner | None] | None = None
    """Whose each feature is, where that could be told."""
    fit_small_groups: bool = False
    """Whether the maps of groups that are too small to fit were asked for all the same."""


@dataclass(frozen=True)
class GroupMaps:
    header: MapHeader
    maps: tuple[ScoreMap, ...]
    source: str
    """The name of the scores that they were fitted on, or of the file that they were loaded from."""

    @property
    def names(self) -> list[str]:
        return groups.combination_names([group.parts for group in self.header.groups])

    @property
    def too_small(self) -> list[int]:
        """The places of the groups that are too small to fit, unless their maps were asked for."""
        small = [place for place, group in enumerate(self.header.groups) if is_too_small(group.rows, group.units)]
        return [] if self.header.fit_small_groups else small

    def places(self, combinations: list[tuple[str, ...]]) -> Ints:
        """Return the map of each of some groups, however they are spelled, or -1 where there is none."""
        known = {tuple(map(group_key, group.parts)): place for place, group in enumerate(self.header.groups)}
        return np.array([known.get(tuple(map(group_key, parts)), -1) for parts in combinations], np.int32)


def save_maps(path: Path, fitted: GroupMaps) -> None:
    """Write the maps as an archive of arrays, whole or not at all."""
    arrays: dict[str, Floats] = {"slopes": np.array([one.slope for one in fitted.maps], np.float64)}
    for place, one in enumerate(fitted.maps):
        arrays |= {f"knots_{place}": one.knots, f"values_{place}": one.values}
    save_arrays(path, _KIND, to_json(fitted.header), arrays)


def load_maps(path: Path) -> GroupMaps:
    """Open what `save_maps` wrote, and refuse it as damaged unless every map is finite and rising."""
    with open_arrays(path, _KIND, f"Make one with {job('adjust')} and {setting('save')}.") as (stored, arrays):
        header = from_json(MapHeader, stored)
        maps = tuple(
            ScoreMap(arrays[f"knots_{place}"], arrays[f"values_{place}"], float(slope))
            for place, slope in enumerate(arrays["slopes"])
        )
        fitted = GroupMaps(header, maps, str(path))
        if not (_is_consistent(fitted) and all(map(_is_rising, maps))):
            raise ValueError("the maps do not fit their header, or do not rise")
    return fitted


def _is_consistent(fitted: GroupMaps) -> bool:
    header = fitted.header
    widths = {len(header.sensitive), len(header.thresholds), *(len(group.parts) for group in header.groups)}
    places = fitted.places([tuple(group.parts) for group in header.groups])
    return (
        header.method in TRANSFORMS
        and 0 <= header.strength <= 1
        and len(widths) == 1
        and (header.owners is None or len(header.owners) in widths)
        and all(cut is None or np.isfinite(cut) for cut in header.thresholds)
        and 2 <= len(fitted.maps) <= MAX_GROUPS
        and places.tolist() == list(range(len(fitted.maps)))
    )


def _is_rising(one: ScoreMap) -> bool:
    return bool(
        one.knots.dtype == one.values.dtype == np.float64
        and np.isfinite([one.knots, one.values]).all()
        and (np.diff(one.knots) > 0).all()
        and (np.diff(one.values) >= 0).all()
        and 0 <= one.slope < np.inf
    )
