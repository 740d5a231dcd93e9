"""A study's file: which data, which methods, and which of their settings. Mistakes are refused before any work."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from ..data.records import Params
from ..runtime import errors
from ..runtime.errors import FairrecError
from ..runtime.limits import MAX_STUDY_RUNS
from ..runtime.words import listing, series
from ..tables.columns import Layout
from ..tables.toml_files import naming, read_toml, refuse_unless, require_known

_Positive = Annotated[int, msgspec.Meta(ge=1)]
_Seed = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
_Name = Annotated[str, msgspec.Meta(pattern=r"\S")]

# The keys, each with its type. Those that are keywords of `rank` or `cross_validate` mean what they do there.
LIST_KNOBS = {"keep_utility": float, "keep_each": float, "merit": float, "tol": float, "max_iter": int, "eps": float}
_MODEL_KNOBS = {"factors": int, "reg": float, "epochs": int}
RATING_KNOBS = _MODEL_KNOBS | {"eta": float, "strength": float, "learning_rate": float, "tune": bool, "clip": bool}
_OF_ANY_STUDY = {
    "seeds": Annotated[list[_Seed], msgspec.Meta(min_length=1)],
    "against": str,
    "caption": str,
    "label": Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9:._-]+\Z")],
    "method": list[dict[str, Any]],
}
_OF_ANY_MARKET: dict[str, Any] = {
    "users": _Positive | Literal["all"],
    "items": _Positive | Literal["all"],
    "positions": _Positive,
    "exposure": str | list[float],
    "exclude": str | list[str],
    "min_relevance": float,
    "user_attributes": str,
    "item_attributes": str,
    "provider": str,
    "weight": str,
    "sensitive": str | list[str],
    "threshold": float,
    **LIST_KNOBS,
    **dict.fromkeys((one.name for one in fields(Layout)), str | int),
}
_OF_SCORES = _OF_ANY_MARKET | {"include_rated": bool, "calibrate_on": str, "held_out": str}
_KEYS_BY_SOURCE: dict[str, dict[str, Any]] = {
    "relevance": _OF_SCORES | {"candidates": _Positive, "filler": float | str | list[float]},
    "model": _OF_SCORES | {"candidates": _Positive},
    "market": _OF_SCORES,
    "clicks": _OF_ANY_MARKET
    | _MODEL_KNOBS
    | {"candidates": _Positive, "split": tuple[float, float, float], "time_column": str | int},
    "task": RATING_KNOBS | {"folds": int},
}
_PATHS = "relevance model clicks exclude calibrate_on held_out user_attributes item_attributes".split()  # noqa: SIM905
_METHOD_KEYS = {"use": _Name, "name": _Name, "grid": dict[str, bool | int | float | str | list[Any]]}
_FLAGS = ("jobs", "scheduler", "output", "workspace")


@dataclass(frozen=True)
class StatedMethod:
    """One `[[method]]`."""

    name: str
    use: str
    grid: list[Params]
    """Every combination of its knobs. Without a grid there is one, which sets none."""


@dataclass(frozen=True)
class StudyFile:
    """What a study's file says."""

    path: Path
    source: str
    """The key that names the data: `relevance`, `model`, `market`, `clicks` or `task`."""
    keys: dict[str, Any]
    """The top-level keys that it gives. Paths are now relative to the current folder."""
    methods: list[StatedMethod]
    seeds: list[int]
    against: str
    """The name of the method that the others are tested against."""

    @property
    def inputs(self) -> list[Path]:
        """The files that it names, but for plug-ins."""
        named = [self.keys[key] for key in _PATHS if key in self.keys]
        return [path for one in named for path in (one if isinstance(one, list) else [one])]

    def among(self, names: Collection[str]) -> dict[str, Any]:
        """Return those of some top-level keys that it gives."""
        return {key: value for key, value in self.keys.items() if key in names}


def read_study(path: Path) -> StudyFile:
    """Read and check a study's file. It runs no code."""
    content = read_toml(path, "[[method]]")
    with naming(str(path)):
        refuse_unless(
            "rules" not in content,
            f"A study takes no rules, as rivals and plug-ins would not obey them. Use {errors.job('rank')}.",
        )
        require_known(content, {*_OF_ANY_STUDY, *_KEYS_BY_SOURCE}.union(*_KEYS_BY_SOURCE.values()))
        sources = [key for key in _KEYS_BY_SOURCE if key in content]
        refuse_unless(len(sources) == 1, f"Name the data by exactly one of {listing(list(_KEYS_BY_SOURCE))}.")
        types = _OF_ANY_STUDY | _KEYS_BY_SOURCE[sources[0]] | {sources[0]: _Name}
        for key in content:
            refuse_unless(key in types, f"The key {key!r} does not go with {sources[0]!r}. Leave it out.")
        refuse_unless(
            isinstance(content.get("method"), list) and content["method"],
            "It has no methods. Start each with [[method]], in double brackets.",
        )
        keys = typed(content, types)
    seeds = list(dict.fromkeys(keys.get("seeds", [0])))
    methods = []
    for number, entry in enumerate(keys["method"], 1):
        with naming(f"{path}, method {number}"):
            methods.append(_stated_method(entry))
    names = [method.name for method in methods]
    with naming(str(path)):
        for name in names:
            refuse_unless(names.count(name) == 1, f"Two methods are called {name!r}. Give each its own `name`.")
        require_known([keys.setdefault("against", names[0])], names, "method to test against called")
        _require_few_runs(len(seeds) * sum(len(method.grid) for method in methods))
    for key in set(_PATHS) & set(keys):
        given = keys[key]
        keys[key] = [path.parent / one for one in given] if isinstance(given, list) else path.parent / given
    return StudyFile(path, sources[0], keys, methods, seeds, keys["against"])


def typed(given: Mapping[str, Any], types: Mapping[str, Any], kind: str = "key") -> dict[str, Any]:
    """Return some keys' values, each as its type, and refuse a key that is unknown or a value that does not fit."""
    refuse_unless(types or not given, f"It takes no {kind}s, so it cannot be given {series(list(given) or [''], 3)}.")
    require_known(given, types, kind)
    values = {}
    for key, value in given.items():
        try:
            values[key] = msgspec.convert(value, types[key])
        except msgspec.ValidationError as error:
            raise FairrecError(f"{_Keys.written(key, value)} is not valid. {error}.") from error
    return values


def _stated_method(entry: Mapping[str, Any]) -> StatedMethod:
    for key in entry:
        refuse_unless(
            key in _METHOD_KEYS,
            f"A method has `use`, `name` and `grid`, but no {key!r}. If that is a knob, put it in its `grid`. "
            "If it is for the whole study, move it above the first method.",
        )
    keys = typed(entry, _METHOD_KEYS)
    refuse_unless("use" in keys, 'It does not say what to run. Add `use = "mmr"`, or `use = "mine.py:rerank"`.')
    grid = {knob: one if isinstance(one, list) else [one] for knob, one in keys.get("grid", {}).items()}
    for knob, values in grid.items():
        refuse_unless(values, f"Its grid has no value for {knob!r}. Give one, or leave the knob out.")
    _require_few_runs(prod(map(len, grid.values())))
    combinations = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    return StatedMethod(keys.get("name", keys["use"]).strip(), keys["use"].strip(), combinations)


def _require_few_runs(runs: int) -> None:
    refuse_unless(runs <= MAX_STUDY_RUNS, f"{runs:,} runs are past the limit of {MAX_STUDY_RUNS:,}. Use smaller grids.")


@contextmanager
def naming_keys() -> Iterator[None]:
    """Have messages name settings as a study's file does."""
    token = errors.spelling.set(_Keys(errors.spelling.get()))
    try:
        yield
    finally:
        errors.spelling.reset(token)


@dataclass(frozen=True)
class _Keys:
    """Writes `keep_utility = 0.95`. What is no key is written as the caller does."""

    caller: errors.Spelling

    @staticmethod
    def written(name: str, value: object) -> str:
        return f"`{name}`" if value is None else f"`{name} = {json.dumps(value, default=str, ensure_ascii=False)}`"

    def setting(self, name: str, value: object) -> str:
        return self.caller.setting(name, value) if name in _FLAGS else self.written(name, value)

    def job(self, name: str) -> str:
        return self.caller.job(name)
