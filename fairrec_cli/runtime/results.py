"""Results are frozen dataclasses. At the edge they become plain JSON values, and are checked on the way back."""

from typing import Any, TypeVar

import msgspec
import numpy as np

Result = TypeVar("Result")


def to_json(result: object) -> Any:
    """Return a result as dicts, lists, text and numbers, with None for any figure that is not finite."""
    return msgspec.json.decode(msgspec.json.encode(result, enc_hook=_plain))


def from_json(kind: type[Result], value: object) -> Result:
    """Build a result from plain values. Raise ValueError if they do not fit its fields' types."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error


def _plain(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise NotImplementedError(f"{type(value).__name__} has no form in JSON")
