"""What `evaluate` is asked to do, checked before any file is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..data.groups import column_names
from ..data.records import Params
from ..measure.impressions import curve_name
from ..measure.joining import require_tables_for
from ..measure.rule_file import RuleSource
from ..runtime import errors
from ..runtime.errors import require_seed, setting
from ..runtime.limits import MAX_POSITIONS
from ..tables.columns import Layout
from ..tables.files import require_outputs
from ..tables.locations import is_uri, path_or_uri, without_secrets
from ..tables.reading import Source
from ..tables.writing import require_table_path

_NOT_WITH_CLICK = {
    "held_out": "the log's own clicks are what is judged",
    "grade_column": "the log's own clicks are what is judged",
    "score_column": "only a position says where an item was shown",
    "weight": "a log counts each user as often as they came",
    "rules": "impressions are not put together into lists",
    "seen": "impressions are not put together into lists",
}


@dataclass(kw_only=True)
class EvaluateJob:
    """The keywords of `evaluate`, which says what each means."""

    lists: Sequence[Any]
    held_out: "Source | None" = None
    click: str | None = None
    by: str | None = None
    against: str | None = None
    seen: "Source | None" = None
    user_attributes: "Source | None" = None
    item_attributes: "Source | None" = None
    provider: str | None = None
    weight: str | None = None
    sensitive: Sequence[str] = ()
    threshold: float | None = None
    positions: Sequence[int] = ()
    exposure: str = "log"
    require: str | Sequence[str] = ()
    rules: RuleSource | None = None
    per_user: Path | None = None
    seed: int = 0
    jobs: int | None = None
    layout: Layout

    def __post_init__(self) -> None:
        self.lists = [one for given in self.lists for one in (given if isinstance(given, list | tuple) else [given])]
        *self.lists, self.held_out, self.seen = (
            path_or_uri(one) if is_uri(one) else one for one in (*self.lists, self.held_out, self.seen)
        )
        self.sensitive, self.exposure = column_names(self.sensitive), curve_name(self.exposure)
        self.positions = _cut_offs(self.positions)
        self.click, self.by, self.against = (
            None if one is None else str(one) for one in (self.click, self.by, self.against)
        )
        errors.require(len(self.lists) > 0, "Give at least one table of lists.")
        errors.require(
            self.by is None or self.click is not None or len(self.lists) == 1,
            f"{setting('by')} splits one table of lists. Join the tables first.",
        )
        for name, why in _NOT_WITH_CLICK.items() if self.click is not None else ():
            errors.require(
                (vars(self) | vars(self.layout))[name] is None,
                f"Leave out {setting(name)}: with {setting('click')}, {why}.",
            )
        require_seed(self.seed)
        require_tables_for(self.provider, self.sensitive, self.user_attributes, self.item_attributes, self.weight)
        if self.per_user is not None:
            require_table_path(per_user := Path(self.per_user))
            self.per_user = per_user
        tables = *self.lists, self.held_out, self.seen, self.user_attributes, self.item_attributes
        require_outputs([self.per_user], [*tables, self.rules])

    @property
    def gates_every_arm(self) -> bool:
        """Whether limits are on all but the reference. Files of lists come in the user's order, and the last counts."""
        return (self.click, self.by, self.against) != (None, None, None)

    @property
    def labels(self) -> list[str]:
        """A name of its own for each table of lists: its file's, or its whole path, or failing those its number too."""
        sources = [without_secrets(source) if is_uri(source) else source for source in self.lists]
        paths = [Path(source) if isinstance(source, str | PathLike) else Path("DataFrame") for source in sources]
        names = [path.name or str(path) for path in paths]
        names = [name if names.count(name) == 1 else str(path) for name, path in zip(names, paths, strict=True)]
        names = [name if names.count(name) == 1 else f"{name} {number}" for number, name in enumerate(names, 1)]
        return [name.encode(errors="replace").decode() for name in names]

    @property
    def params(self) -> Params:
        """The settings that label a record. One that is not used is left out, so that it renames no earlier record."""
        optional = {name: value for name in ("weight", "click", "by") if (value := getattr(self, name)) is not None}
        usual: Params = {"exposure": self.exposure, "provider": self.provider, "sensitive": list(self.sensitive)}
        return usual | optional | {"threshold": self.threshold}

    def attribute_columns(self, ruled: Sequence[str]) -> tuple[str, ...]:
        """Return the columns that are wanted of the attributes, given those that the rules name."""
        return (*self.sensitive, *column_names(self.provider), *column_names(self.weight), *ruled)

    def require_catalogue_for(self, limited: Sequence[str]) -> None:
        """Refuse a limit on how items fare without a catalogue, as those that are never listed could not be counted."""
        for key in limited:
            errors.require(
                self.item_attributes is not None or not key.startswith(("item_", "worst_off")),
                f"A limit on {key} needs the catalogue, as without it only the items that are listed count. "
                f"Give it with {setting('item_attributes')}.",
            )


def _cut_offs(positions: Any) -> list[int]:
    given = list(positions) if isinstance(positions, list | tuple | range | np.ndarray) else [positions]
    errors.require(
        all(isinstance(one, int | np.integer) and 1 <= one <= MAX_POSITIONS for one in given),
        f"{setting('positions')} must be a whole number from 1 to {MAX_POSITIONS:,}, or several.",
    )
    return list(dict.fromkeys(map(int, given)))
