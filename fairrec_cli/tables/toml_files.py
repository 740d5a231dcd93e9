"""Read a TOML file of settings, such as rules or a study, and refuse its mistakes by name."""

import tomllib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ..runtime.errors import FairrecError
from ..runtime.words import series

_KEYS_LISTED = 20


def read_toml(path: Path, heading: str) -> dict[str, Any]:
    """Return a file's content. `heading` is one that such a file repeats, for the message about a mistake."""
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise FairrecError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise FairrecError(f"{path} is not text in UTF-8, as TOML must be. Save it so.") from error
    except (ValueError, RecursionError) as error:
        raise FairrecError(
            f'{path} is not valid TOML: {error}. Mend it. Text needs quotes, as in "seller" and "3%", and each entry '
            f"starts with double brackets, as in {heading}."
        ) from error


@contextmanager
def naming(entry: str) -> Iterator[None]:
    """Put the name of a file, or of an entry in it, before whatever is refused in this block."""
    try:
        yield
    except FairrecError as error:
        raise FairrecError(f"{entry}: {error}") from error


def refuse_unless(holds: object, mistake: str) -> None:
    if not holds:
        raise FairrecError(mistake)


def require_known(given: Collection[Any], known: Collection[str], kind: str = "key") -> None:
    """Refuse a key that would otherwise be passed over in silence."""
    for key in given:
        if key not in known:
            (nearest,) = get_close_matches(str(key).lower(), known, 1, cutoff=0)
            among = f", of {series(list(known), len(known))}" if len(known) <= _KEYS_LISTED else ""
            raise FairrecError(f"There is no {kind} {key!r}. The nearest is {nearest!r}{among}.")
