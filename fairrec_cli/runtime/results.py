"""Results are frozen dataclasses. At the edge they become plain JSON values, and are checked on the way back."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np

Result = TypeVar("Result")


def to_json(result: object) -> Any:
    """Return a result as dicts, lists, text and numbers, with None for any figure that is not finite."""
    return msgspec.json.decode(msgspec.json.encode(_fields_as_dicts(result), enc_hook=_plain))


def from_json(kind: type[Result], value: object) -> Result:
    """Build a result from plain values. Raise ValueError if they do not fit its fields' types."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error


def from_keywords(kind: type[Result], keywords: Mapping[str, Any]) -> Result:
    """Fill a dataclass from those of some keywords that are named like its fields. None leaves any default in place."""
    given = {}
    for field in fields(kind):  # type: ignore[arg-type]
        has_default = field.default is not MISSING or field.default_factory is not MISSING
        if field.name in keywords and not (keywords[field.name] is None and has_default):
            given[field.name] = keywords[field.name]
    return kind(**given)


def as_stored(result: Result) -> Result:
    """Return a new result as it would be read back: checked, without NumPy's types, and with None for NaN."""
    return from_json(type(result), to_json(result))


def _fields_as_dicts(value: object) -> object:
    """msgspec would leave out a field that it filled with its default when it read the result."""
    if is_dataclass(value):
        return {field.name: _fields_as_dicts(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {key: _fields_as_dicts(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and value and not isinstance(value[0], float):
        return [_fields_as_dicts(item) for item in value]
    return value


def _plain(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise NotImplementedError(f"{type(value).__name__} has no form in JSON")
