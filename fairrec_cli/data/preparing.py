"""Make a task from any source, with the options that apply to it."""

from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path

from ..runtime import progress
from ..runtime.errors import FairrecError, UsageError, require
from ..runtime.spelling import setting
from ..tables.columns import Layout
from ..tables.reading import Source
from ..tables.unpack import inner_path
from .ratings import Rules, task_from_table
from .sources import DATA_SETS, task_from_data_set
from .sources.synthetic import synthetic_task
from .task import Task


@dataclass(frozen=True)
class TaskSettings:
    sensitive: str | None = None
    name: str | None = None
    duplicates: str = "error"
    origin: Path | None = None
    url: str | None = None
    users: int | None = None
    items: int | None = None
    ratings: int | None = None
    seed: int = 0
    attributes: "Source | None" = None
    threshold: float | None = None
    scale: tuple[float, float] | None = None
    layout: Layout = field(default_factory=Layout)

    def allow(self, what: str, *options: str) -> None:
        """Refuse any option that this kind of source would ignore."""
        for name in [option.name for option in fields(self) if option.default is None]:
            if getattr(self, name) is not None and name not in ("sensitive", "name", *options):
                raise UsageError(f"{setting(name)} does not apply to {what}.")
        require("layout" in options or self.layout == Layout(), f"The flags for tables do not apply to {what}.")


def prepare_task(source: Source, recipe: TaskSettings, downloads: Path) -> Task:
    """`source` is a built-in data set, `synthetic`, a file or a DataFrame."""
    built_in = source.lower() if isinstance(source, str) else None
    with progress.stage("Preparing"):
        if built_in == "synthetic":
            recipe.allow("synthetic data", "users", "items", "ratings")
            return synthetic_task(
                recipe.users, recipe.items, recipe.ratings, recipe.seed, recipe.sensitive, recipe.name
            )
        if built_in in DATA_SETS:
            recipe.allow(built_in, "origin", "url")
            require(not (recipe.origin and recipe.url), f"Give {setting('origin')} or {setting('url')}, not both.")
            return task_from_data_set(
                built_in,
                recipe.sensitive,
                downloads,
                recipe.origin,
                recipe.url,
                recipe.duplicates,
                recipe.name,
            )
        return _own(source, recipe)


def _own(source: Source, recipe: TaskSettings) -> Task:
    stem = "ratings"
    if isinstance(source, str | PathLike):
        if not Path(source).exists():
            raise FairrecError(
                f"There is no file or data set {str(source)!r}. The data sets are: {', '.join(DATA_SETS)}, synthetic."
            )
        stem = inner_path(Path(source)).stem
    recipe.allow("a file", "attributes", "threshold", "scale", "layout")
    if recipe.sensitive is None:
        raise UsageError(
            f"Name the sensitive column with {setting('sensitive')}, or give {setting('sensitive', 'popularity')}."
        )
    name = f"{stem}-{recipe.sensitive}"[:200] if recipe.name is None else recipe.name
    rules = Rules(recipe.duplicates, recipe.scale)
    return task_from_table(source, name, recipe.sensitive, recipe.layout, rules, recipe.attributes, recipe.threshold)
