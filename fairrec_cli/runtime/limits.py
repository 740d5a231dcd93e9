"""The stated limits. Input past one is refused before any work starts."""

from functools import cache

import proclimits
import psutil

from .errors import FairrecError

MAX_GROUPS = 100
MAX_ID_LENGTH = 1000
MAX_POSITIONS = 1_000_000
MAX_STUDY_RUNS = 10_000
MAX_UNPACKED_BYTES = 20 * 10**9


@cache
def machine_memory() -> int:
    """Return the bytes that this process may use: the machine's, or less in a container or under ulimit."""
    limits = [psutil.virtual_memory().total]
    if budget := proclimits.get_memory_budget():
        limits.append(budget.limit)
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def require_memory(needed: float, work: str, remedy: str) -> None:
    """Refuse `work` if its estimated bytes exceed the machine's memory."""
    if needed > (limit := machine_memory()):
        raise FairrecError(
            f"{work} needs about {needed / 1e9:,.1f} GB of memory, past the limit of "
            f"{limit / 1e9:,.1f} GB that this machine has. {remedy}"
        )


def require_unpackable(size: int, name: str) -> None:
    """Refuse an archive that unpacks to more than the limit, or than memory holds."""
    if size > MAX_UNPACKED_BYTES:
        raise FairrecError(
            f"{name} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**9} GB. Use a smaller file."
        )
    require_memory(3 * size, f"Reading {name}", "Use a smaller file.")
