"""The books: what a ranker has really served, without the fit and without forgetting, and whose requests they were."""

from dataclasses import dataclass, field

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.errors import FairrecError

MAX_LEDGERS = 64

# The rows of `Counts.sums` before the units' own.
REQUESTS, UTILITY, BEST, SHORT_LISTS, UNKNOWN_ITEMS, NEGATIVE_SCORES = range(6)
FIRST_UNIT = 6


@dataclass(frozen=True)
class Ledger:
    """The part of the sums that one replica served itself: the rows in which it has anything, and those rows."""

    rows: Ints
    sums: Floats


@dataclass
class Counts:
    """Sums that only grow, and enough about where they came from to add another replica's just once.

    A replica is one ranker in one process, from when it is made or loaded. Rankers that have merged, or that were
    loaded from one file, both hold some replicas' requests. For each replica, the one that knows of more wins.
    """

    sums: Floats
    """A column for each group of users. A row for each of the constants above, and then each unit's exposure."""
    least_kept: float = 1.0
    served_by: dict[str, int] = field(default_factory=dict)
    """How many of each replica's requests are in the sums."""
    ledgers: dict[str, Ledger] = field(default_factory=dict)
    """The parts of the replicas that were heard from last, with the latest last."""

    def note(self, replica: str, own_sums: Floats) -> None:
        """Enter all that a replica has served so far."""
        if requests := int(own_sums[REQUESTS].sum()):
            rows = np.flatnonzero(own_sums.any(axis=1))
            self._enter(replica, requests, Ledger(rows, own_sums[rows]))

    def news(self, other: "Counts") -> dict[str, int]:
        """Return how many more of each replica's requests the other has."""
        more = {replica: count - self.served_by.get(replica, 0) for replica, count in other.served_by.items()}
        return {replica: count for replica, count in more.items() if count > 0}

    def require_mergeable(self, other: "Counts") -> None:
        for replica in self.news(other):
            if replica not in other.ledgers or (replica in self.served_by and replica not in self.ledgers):
                raise FairrecError(
                    f"These rankers are more than {MAX_LEDGERS} replicas apart, so their requests cannot be told "
                    "apart any more. Load the replicas from one merged file, and merge often in both directions."
                )

    def merge(self, other: "Counts", units: Ints) -> None:
        """Add the requests that only the other has. Its units are these of ours."""
        rows = np.append(np.arange(FIRST_UNIT), FIRST_UNIT + units)
        news, earlier = self.news(other), dict(self.ledgers)
        for replica in (replica for replica in other.ledgers if replica in news):
            ledger = Ledger(rows[other.ledgers[replica].rows], other.ledgers[replica].sums)
            self.sums[ledger.rows] += ledger.sums
            if replica in earlier:
                self.sums[earlier[replica].rows] -= earlier[replica].sums
            self._enter(replica, other.served_by[replica], ledger)
        self.least_kept = min(self.least_kept, other.least_kept)

    def _enter(self, replica: str, requests: int, ledger: Ledger) -> None:
        self.served_by[replica] = requests
        self.ledgers.pop(replica, None)
        self.ledgers[replica] = ledger
        if len(self.ledgers) > MAX_LEDGERS:
            del self.ledgers[next(iter(self.ledgers))]
