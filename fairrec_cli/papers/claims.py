"""Orders of two methods among the published figures, and whether our results bear them out.

Our difference is tested in pairs. The tests on one task or market are corrected together and apart from all others, so
that no verdict depends on what else was run.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from ..data.records import AnyRecord
from ..measure.paired import WITHIN_CHANCE, Difference, Resampled, correct_together, paired_test
from ..ranking.record import RankRecord
from ..rating.record import RunRecord
from .published import AGREES, DISAGREES, LAST_DIGITS, RATING_FIGURES, PaperMarket, RankingFigures

NOT_JUDGED = "not judged"

_RATING_PAIRS = (
    ("ks", "mean-matching", "baseline"),
    ("ks", "ldt", "baseline"),
    ("ks", "ldt", "mean-matching"),
    ("mae", "mean-matching", "baseline"),
    ("mae", "ldt", "baseline"),
)
"""A figure, and two methods in no particular order."""
_RANKING_PAIRS = [
    (figure, "sinkhorn", other)
    for figure in RankingFigures._fields
    for other in ("max-relevance", "exposure-fair", "greedy")
]
"""The authors' method beside each other that they ran. `block-ascent` is ours."""


@dataclass(frozen=True)
class Claim:
    """The published `figure` of one method is `lower` than that of another, which is `higher`."""

    data_name: str
    """The task or the market."""
    figure: str
    """Its key in a record."""
    lower: str
    higher: str
    lead: Difference
    """Our figure of `higher` less that of `lower`. It is above 0 if our order is the published one."""

    @property
    def verdict(self) -> str:
        """Only a difference that is beyond chance agrees, or disagrees."""
        if self.lead.is_beyond_chance:
            return AGREES if self.lead.mean > 0 else DISAGREES
        return NOT_JUDGED if self.lead.p_value is None else WITHIN_CHANCE


def rating_claims(task: str, runs: Mapping[str, Sequence[RunRecord]]) -> list[Claim]:
    """Check the orders in a column of Table 2, given each method's records for the same seeds.

    Chance is that of the sample of users, and of the seeds if there are several.
    """

    def test(figure: str, *sides: Sequence[RunRecord]) -> Difference | None:
        if not all(getattr(run, f"{figure}_draws") for side in sides for run in side):
            return None
        highs, lows = ([run.resampled(figure) for run in side] for side in sides)
        return paired_test(highs, lows)

    published = {method: {"mae": mae, "ks": ks} for method, (mae, ks) in RATING_FIGURES[task].items()}
    return _checked(task, _RATING_PAIRS, published, runs, test)


def ranking_claims(market: PaperMarket, ranks: Mapping[str, Sequence[RankRecord]]) -> list[Claim]:
    """Check the orders among the authors' figures for a market, given each method's records for the same seeds.

    Each seed draws a market of its own, so chance is that of the seeds, and one seed cannot tell it.
    """

    def test(figure: str, *sides: Sequence[RankRecord]) -> Difference | None:
        highs, lows = ([Resampled(getattr(record, figure), []) for record in side] for side in sides)
        return paired_test(highs, lows, has_new_users=True) if len(highs) > 1 else None

    published = {method: row._asdict() for method, row in market.rows.items()}
    return _checked(market.title, _RANKING_PAIRS, published, ranks, test)


def _checked(
    data_name: str,
    pairs: Iterable[tuple[str, str, str]],
    published: Mapping[str, Mapping[str, float]],
    records: Mapping[str, Sequence[AnyRecord]],
    test: Callable[[str, Sequence[AnyRecord], Sequence[AnyRecord]], Difference | None],
) -> list[Claim]:
    """Test each pair that we have records of, unless its published figures are within one unit of their rounding."""
    leads = {}
    for figure, *methods in pairs:
        (low, lower), (high, higher) = sorted((published[method][figure], method) for method in methods)
        if round((high - low) / LAST_DIGITS[figure]) > 1 and lower in records and higher in records:
            highs, lows = records[higher], records[lower]
            mean = fmean(getattr(one, figure) - getattr(other, figure) for one, other in zip(highs, lows, strict=True))
            leads[figure, lower, higher] = test(figure, highs, lows) or Difference(mean)
    return [Claim(data_name, *order, lead) for order, lead in correct_together(leads).items()]
