"""Lists and counts, as sentences have them."""

from collections.abc import Sequence

_MOST_NAMES = 10


def listing(names: Sequence[str]) -> str:
    """Write names as `'a', 'b' and 'c'`, and only the number of those beyond the first few."""
    return series([repr(name) for name in names], _MOST_NAMES)


def series(phrases: Sequence[str], most: int) -> str:
    """Write `a, b and c`, and only the number of the phrases beyond the first `most`."""
    shown = list(phrases[:most])
    if len(phrases) > most:
        shown.append(f"{len(phrases) - most:,} more")
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"


def is_or_are(subjects: Sequence[str]) -> str:
    return "is" if len(subjects) == 1 else "are"


def counted(number: int, noun: str) -> str:
    """Write `1 row` or `2,000 rows`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
