"""Make scores independent of a group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..data.fillers import Fillers
from ..fairness.adjust import MapSettings, adjust_table
from ..fairness.findings import Adjustment
from ..fairness.grouped_scores import GroupSource, read_attribute_tables, read_score_table
from ..fairness.maps import GroupMaps, load_maps, save_maps
from ..fairness.transforms import TRANSFORMS
from ..runtime import notices
from ..runtime.arrays import Floats
from ..runtime.errors import look_up, require, setting
from ..runtime.pool import Threads
from ..runtime.results import from_keywords
from ..runtime.words import listing
from ..tables.columns import Layout, plain
from ..tables.files import require_outputs
from ..tables.reading import Source
from ..tables.writing import require_table_path, write_extended
from .keywords import LayoutKeywords, layout_for, optional_path
from .score_arguments import ARRAY_COLUMN, as_table


def adjust(
    scores: "Source | ArrayLike",
    sensitive: "str | ArrayLike | Source | None" = None,
    method: Literal["ldt", "quantile"] | None = None,
    *,
    strength: float | None = None,
    fit_on: "Source | None" = None,
    threshold: float | None = None,
    user_attributes: "Source | None" = None,
    item_attributes: "Source | None" = None,
    skip_missing: bool = False,
    filler: float | str | Sequence[float | str] | None = None,
    fit_small_groups: bool = False,
    output: str | PathLike[str] | None = None,
    save: str | PathLike[str] | None = None,
    map: str | PathLike[str] | None = None,
    jobs: int | None = None,
    **layout: Unpack[LayoutKeywords],
) -> NDArray[np.float64]:
    """Make any recommender's scores independent of a group, keeping their order within each group.

    Whatever keeps that from working, such as ties, is logged as a warning to the logger `fairrec`.

    Args:
        scores: A table with a score in each row, as a path or a DataFrame; or an array of scores.
        sensitive: For a table, the column of groups, or a list of columns to cross. For an array, each score's
            group, or a DataFrame or dict of several features. With `map`, it defaults to the map's columns.
        method: `quantile`, the default, matches whole distributions; `ldt`, only means and spreads.
        strength: How far to move each score, from 0 to 1. By default 1, or what `map` was saved with.
        fit_on: A table of other scores, on which the maps are fitted instead.
        threshold: Splits the one numeric sensitive column into those up to and including it, and the rest.
        user_attributes: A table with a row for each user, in which `sensitive` is sought first.
        item_attributes: The same for items.
        skip_missing: Give NaN for a row without a score, and let a row whose group is missing or has no map keep
            its score, instead of refusing them. It is still an error if no row is adjusted.
        filler: A number such as -999 that stands for a missing score, or several. It gives NaN. One that looks like a
            filler is refused unless it is named here, or this is `"none"`.
        fit_small_groups: Also adjust groups with under 30 scores, or at most ten users or items, which otherwise keep
            their scores.
        output: A file to which the table is written, with the column `adjusted` added.
        save: A file in which to store the fitted maps.
        map: A file that `save` wrote, whose maps are applied instead of fitting any.
        jobs: The most threads to use. By default, one for each core.
        **layout: How to read the tables: `encoding`, `separator`, `decimal`, `user_column`, `item_column` and
            `score_column`.

    Returns:
        The adjusted scores, one for each row, in the same order.

    Example:
        >>> fair = adjust("scores.csv", "genre", save="map.npz")
        >>> fair_today = adjust("today.csv", map="map.npz")
    """
    output, save, map = optional_path(output), optional_path(save), optional_path(map)
    adjusted, _ = run_adjust(from_keywords(AdjustJob, locals() | {"layout": layout_for(adjust, layout)}))
    return np.asarray(adjusted, np.float64)


@dataclass(frozen=True, kw_only=True)
class AdjustJob:
    """The keywords of `adjust`, which says what each means."""

    scores: Any
    sensitive: Any = None
    method: str | None = None
    strength: float | None = None
    fit_on: "Source | None" = None
    threshold: float | None = None
    user_attributes: "Source | None" = None
    item_attributes: "Source | None" = None
    skip_missing: bool = False
    filler: Any = None
    fit_small_groups: bool = False
    output: Path | None = None
    save: Path | None = None
    map: Path | None = None
    jobs: int | None = None
    layout: Layout

    def __post_init__(self) -> None:
        if self.method is not None:
            look_up(TRANSFORMS, self.method, "method")
        require(self.strength is None or 0 <= self.strength <= 1, f"{setting('strength')} must be from 0 to 1.")
        require(
            self.map is None or (self.fit_on is None and self.save is None),
            f"{setting('map')} is fitted already, so it goes with neither {setting('fit_on')} nor {setting('save')}.",
        )
        if self.output is not None:
            require_table_path(self.output)
        # Only the table may replace its input, as it just adds a column.
        inputs = [self.scores, self.fit_on, self.map, self.user_attributes, self.item_attributes]
        require_outputs([self.save], inputs)
        require_outputs([self.output, self.save], inputs, may_replace=self.scores)


def run_adjust(job: AdjustJob) -> tuple[Floats, Adjustment]:
    """Fit or load the maps, apply them, and write the files, for the library and the command alike."""
    (scores, columns), layout = as_table(job.scores, job.sensitive), job.layout
    require(
        bool(columns or job.map),
        f"Name the column of groups with {setting('sensitive')}, or give a saved {setting('map')}.",
    )
    with notices.collecting() as given:
        saved = None if job.map is None else load_maps(job.map)
        if saved is not None:
            _require_as_fitted(saved, job.method, job.threshold)
            columns = _columns_for(saved, columns)
        with Threads(job.jobs):  # which limits the threads that read the tables
            tables = read_attribute_tables(job.user_attributes, job.item_attributes, layout, columns, job.skip_missing)
            table = read_score_table(scores, layout, columns, tables)
            reference = None if job.fit_on is None else read_score_table(job.fit_on, layout, columns, tables)
        if job.output is not None:
            table.require_free("adjusted")
        source = GroupSource(columns, job.threshold, tables, job.skip_missing, Fillers.of(job.filler))
        is_for_other_scores = job.save is not None or reference is not None
        settings = MapSettings(job.method or "quantile", job.strength, job.fit_small_groups, is_for_other_scores)
        adjusted, summary, fitted = adjust_table(table, source, saved or reference, settings)
        if job.output is not None:
            write_extended(job.output, table, {"adjusted": adjusted}, job.jobs)
        if job.save is not None:
            save_maps(job.save, fitted)
    warnings = [notice.text for notice in given if notice.level == "warning"]
    return adjusted, replace(summary, warnings=warnings, notices=given)


def _require_as_fitted(fitted: GroupMaps, method: str | None, threshold: float | None) -> None:
    """Refuse settings that contradict a saved map."""
    require(
        method in (None, fitted.header.method),
        f"{fitted.source} was fitted with {setting('method', fitted.header.method)}. Leave {setting('method')} out.",
    )
    require(
        threshold is None or threshold in fitted.header.thresholds,
        f"{fitted.source} was not fitted with {setting('threshold', threshold)}. Leave it out.",
    )


def _columns_for(fitted: GroupMaps, named: tuple[str, ...]) -> tuple[str, ...]:
    """Return the columns that hold a saved map's features, in its order. They are its own unless others are named."""
    own = fitted.header.sensitive
    columns = named or tuple(own)
    require(
        len(columns) == len(own),
        f"{fitted.source} was fitted on {listing(own)}, and needs as many columns in {setting('sensitive')}. "
        "Leave it out to use those.",
    )
    by_name = {plain(name): name for name in columns}
    if len(by_name) == len(columns) and set(by_name) == {plain(name) for name in own}:
        return tuple(by_name[plain(name)] for name in own)
    if ARRAY_COLUMN not in (*columns, *own):
        notices.note(
            "map-of-other-columns",
            f"{fitted.source} was fitted on {listing(own)}, and is applied to {listing(columns)}.",
        )
    return columns
