"""The settings with which a task is made."""

from dataclasses import dataclass, field, fields
from pathlib import Path

from ..runtime import progress
from ..runtime.errors import UsageError, require, setting
from ..tables.columns import Layout
from ..tables.reading import Source
from .ratings import Rules

ATTRIBUTE_TABLES = ("attributes", "user_attributes", "item_attributes")
_FOR_EVERY_SOURCE = ("sensitive", "name", "jobs")
_HARMLESS = ("seed", "duplicates")
"""Where these do not apply, the task is still the one that was meant, so they get a warning and not an error."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskSettings:
    """The parameters of `api.prepare.prepare`, which says what each means."""

    sensitive: tuple[str, ...] = ()
    name: str | None = None
    origin: Path | None = None
    url: str | None = None
    users: int | None = None
    items: int | None = None
    ratings: int | None = None
    seed: int | None = None
    attributes: "Source | None" = None
    user_attributes: "Source | None" = None
    item_attributes: "Source | None" = None
    threshold: float | None = None
    duplicates: str = "error"
    scale: tuple[float, float] | None = None
    layout: Layout = field(default_factory=Layout)
    jobs: int | None = None

    def __post_init__(self) -> None:
        require(not (self.origin and self.url), f"Give {setting('origin')} or {setting('url')}, not both.")
        require(self.seed is None or self.seed >= 0, f"{setting('seed')} cannot be negative.")
        require(
            self.attributes is None or len(self.attribute_tables) == 1,
            f"Give {setting('attributes')} alone, or {setting('user_attributes')} and {setting('item_attributes')}.",
        )

    @property
    def rules(self) -> Rules:
        return Rules(self.duplicates, self.scale, self.jobs)

    @property
    def attribute_tables(self) -> list[Source]:
        return [table for name in ATTRIBUTE_TABLES if (table := getattr(self, name)) is not None]

    def require_only(self, what: str, *allowed: str) -> None:
        """Refuse, or warn of, any setting that was given and is not allowed for this kind of source."""
        given = [one.name for one in fields(self) if one.default is None and getattr(self, one.name) is not None]
        if self.rules.duplicates != "error":
            given.append("duplicates")
        if "layout" not in allowed:
            given += [name for name, value in vars(self.layout).items() if value is not None]
        for name in given:
            if name in allowed or name in _FOR_EVERY_SOURCE:
                continue
            if name not in _HARMLESS:
                raise UsageError(f"{setting(name)} does not apply to {what}.")
            progress.warn(f"{setting(name)} makes no difference to {what}.")
