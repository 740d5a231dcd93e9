"""Names, counts and shares, as verdicts and warnings write them."""

import math
from collections.abc import Sequence

_MOST_NAMED = 10


def listing(names: Sequence[str]) -> str:
    """Write names as `'a', 'b' and 'c'`, and only the number of those beyond the first few."""
    return series([repr(name) for name in names], _MOST_NAMED)


def series(phrases: Sequence[str], most: int) -> str:
    """Write `a, b and c`, and only the number of the phrases beyond the first `most`."""
    shown = list(phrases[:most])
    if len(phrases) > most:
        shown.append(f"{len(phrases) - most:,} more")
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"


def counted(number: int, noun: str) -> str:
    """Write `1 row` or `2,000 rows`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def decimals(share: float) -> int:
    """Return the decimals that show a percentage to two digits at least, so that a rare gap never reads as none."""
    return 1 if share < 1e-9 else max(1, -math.floor(math.log10(share)) - 1)


def percent(share: float) -> str:
    """Write a share as `1.5%`, or as `none`."""
    return f"{share:.{decimals(share)}%}" if share else "none"


def points(share: float) -> str:
    """Write a gap between two shares."""
    return f"{100 * share:.{decimals(share)}f} percentage points"


def points_at_most(share: float) -> str:
    """Write an upper bound on a gap, which is rounded up."""
    steps = 10 ** (2 + decimals(share))
    return points(math.ceil(share * steps - 1e-9) / steps)


def paragraph(*sentences: str) -> str:
    """Join the sentences that are not empty."""
    return " ".join(filter(None, sentences))
