"""Make scores independent of a group."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..fairness.adjust import Adjustment, Grouped, apply_maps, fit_maps, group_scores
from ..fairness.group_maps import GroupMaps, load_maps, save_maps
from ..fairness.scores import Grouping, read_attribute_tables, read_score_table, read_scores
from ..fairness.transforms import TRANSFORMS
from ..fairness.wording import counted, listing
from ..runtime import progress
from ..runtime.arrays import Floats
from ..runtime.errors import look_up, require, setting
from ..runtime.pool import Threads
from ..tables.columns import Layout, plain
from ..tables.files import require_outputs
from ..tables.reading import Source
from ..tables.table import Table
from ..tables.writing import require_table_path, write_extended
from .keywords import LayoutKeywords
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
    save: str | PathLike[str] | None = None,
    map: str | PathLike[str] | None = None,
    jobs: int | None = None,
    **layout: Unpack[LayoutKeywords],
) -> NDArray[np.float64]:
    """Make any recommender's scores independent of a group, keeping their order within each group.

    Whatever keeps that from working, such as ties or a small group, is logged as a warning to the logger `fairrec`.

    Args:
        scores: A table with a score in each row, as a path or a DataFrame; or an array of scores.
        sensitive: For a table, the column of groups, or a list of columns to cross. For an array, each score's
            group, or a DataFrame or dict of several features. With `map`, it defaults to the map's columns.
        method: `quantile`, the default, matches whole distributions; `ldt`, only means and spreads.
            The command has no default.
        strength: How far to move each score, from 0 to 1. By default 1, or what `map` was saved with.
        fit_on: A table of other scores, on which the maps are fitted instead.
        threshold: Splits the one numeric sensitive column into those up to and including it, and the rest.
        user_attributes: A table with a row for each user, in which `sensitive` is sought first.
        item_attributes: The same for items.
        skip_missing: Give NaN for a row without a score, and let a row whose group is missing or has no map keep
            its score, instead of refusing them. It is still an error if no row is adjusted.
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
    source, names = as_table(scores, sensitive)
    settings = AdjustSettings(
        sensitive=names,
        method=method,
        strength=strength,
        threshold=threshold,
        fit_on=fit_on,
        user_attributes=user_attributes,
        item_attributes=item_attributes,
        skip_missing=skip_missing,
        save=None if save is None else Path(save),
        map=None if map is None else Path(map),
        layout=Layout(**layout),
    )
    return np.asarray(run_adjust(source, settings, jobs=jobs)[0], np.float64)


@dataclass(frozen=True, kw_only=True)
class AdjustSettings:
    """The keywords of `adjust`, which says what each means."""

    sensitive: tuple[str, ...]
    method: str | None
    strength: float | None
    threshold: float | None
    fit_on: "Source | None"
    user_attributes: "Source | None"
    item_attributes: "Source | None"
    skip_missing: bool
    save: Path | None
    map: Path | None
    layout: Layout

    def __post_init__(self) -> None:
        if self.method is not None:
            look_up(TRANSFORMS, self.method, "method")
        require(self.strength is None or 0 <= self.strength <= 1, f"{setting('strength')} must be from 0 to 1.")
        require(
            bool(self.sensitive or self.map),
            f"Name the column of groups with {setting('sensitive')}, or give a saved {setting('map')}.",
        )
        require(
            self.map is None or (self.fit_on is None and self.save is None),
            f"{setting('map')} is fitted already, so it goes with neither {setting('fit_on')} nor {setting('save')}.",
        )


def run_adjust(
    scores: Source, settings: AdjustSettings, output: Path | None = None, jobs: int | None = None
) -> tuple[Floats, Adjustment]:
    """Fit or load the maps, apply them, and write the files, for the library and the command alike."""
    _require_files(scores, settings, output)
    saved = None if settings.map is None else load_maps(settings.map)
    sensitive = settings.sensitive if saved is None else _columns_for(saved, settings)
    layout, skip_missing = settings.layout, settings.skip_missing
    with Threads(jobs):  # which limits the threads that read the tables
        attributes = read_attribute_tables(
            settings.user_attributes, settings.item_attributes, layout, sensitive, skip_missing
        )
        table = read_score_table(scores, layout, sensitive)
        reference = table if settings.fit_on is None else read_score_table(settings.fit_on, layout, sensitive)
    if output is not None:
        table.require_free("adjusted")

    grouping = Grouping(sensitive, settings.threshold, attributes, skip_missing)
    fitted, fitted_on = (saved, None) if saved else _fit(reference, grouping, settings)
    strength = fitted.header.strength if settings.strength is None else float(settings.strength)
    grouped = fitted_on if settings.fit_on is None else None
    grouped = grouped or group_scores(read_scores(table, replace(grouping, threshold=fitted.header.thresholds)))
    adjusted, summary = apply_maps(table, grouped, fitted, strength, fitted_on, skip_missing)

    if output is not None:
        write_extended(output, table, {"adjusted": adjusted}, jobs)
    if settings.save is not None:
        save_maps(settings.save, fitted)
    return adjusted, summary


def _fit(table: Table, grouping: Grouping, settings: AdjustSettings) -> tuple[GroupMaps, Grouped]:
    """Return maps that are fitted on a table, and its scores."""
    grouped = group_scores(read_scores(table, grouping))
    if settings.fit_on is not None and (skipped := len(table) - len(grouped.scores.values)):
        progress.warn(f"Left {counted(skipped, 'row')} of {table.name} out of the fit, for a missing value.")
    strength = 1.0 if settings.strength is None else float(settings.strength)
    return fit_maps(grouped, settings.method or "quantile", strength), grouped


def _require_files(scores: Source, settings: AdjustSettings, output: Path | None) -> None:
    """Refuse outputs that would destroy something. Only the table may replace its input, as it just adds a column."""
    if output is not None:
        require_table_path(output)
    inputs = [scores, settings.fit_on, settings.map, settings.user_attributes, settings.item_attributes]
    require_outputs([settings.save], inputs)
    require_outputs([output, settings.save], inputs, may_replace=scores)


def _columns_for(fitted: GroupMaps, settings: AdjustSettings) -> tuple[str, ...]:
    """Return the columns that hold a saved map's features, in its order. Refuse settings that contradict it."""
    header = fitted.header
    require(
        settings.method in (None, header.method),
        f"{fitted.source} was fitted with {setting('method', header.method)}. Leave {setting('method')} out.",
    )
    require(
        settings.threshold is None or settings.threshold in header.thresholds,
        f"{fitted.source} was not fitted with {setting('threshold', settings.threshold)}. Leave it out.",
    )
    given = settings.sensitive or tuple(header.sensitive)
    require(
        len(given) == len(header.sensitive),
        f"{fitted.source} was fitted on {listing(header.sensitive)}, and needs as many columns in "
        f"{setting('sensitive')}. Leave it out to use those.",
    )
    by_name = {plain(name): name for name in given}
    if len(by_name) == len(given) and set(by_name) == {plain(name) for name in header.sensitive}:
        return tuple(by_name[plain(name)] for name in header.sensitive)
    if ARRAY_COLUMN not in (*given, *header.sensitive):
        progress.warn(f"{fitted.source} was fitted on {listing(header.sensitive)}, and is applied to {listing(given)}.")
    return given
