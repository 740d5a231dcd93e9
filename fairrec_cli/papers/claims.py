"""The papers' claims that one method is ahead of another, and whether our results bear them out.

Each claim's order is read off the published figures. Our difference is tested in pairs, and the p-values of each
paper's claims are corrected together for their number.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean
from typing import TypeAlias

import numpy as np

from ..data.records import AnyRecord
from ..measure.paired import LEVEL, holm, paired_test
from ..ranking.record import RankRecord
from ..rating.record import RunRecord
from .published import PAPER_MARKETS, RATING_FIGURES, RankingFigures

AGREES, DISAGREES, WITHIN_CHANCE, NOT_JUDGED = "agrees", "disagrees", "within chance", "not judged"

_RATING_CLAIMS = (
    ("ks", "mean-matching", "baseline"),
    ("ks", "ldt", "baseline"),
    ("ks", "ldt", "mean-matching"),
    ("mae", "mean-matching", "baseline"),
    ("mae", "ldt", "baseline"),
)
"""What section 4 of the independence paper compares: a figure, and two methods in no particular order."""
_PROPOSED = "sinkhorn"
"""The ranking paper's own method, which it sets beside each of the others."""
_ROUNDING = 1e-12

RunsByMethod: TypeAlias = Mapping[str, Sequence[RunRecord]]
RanksByMethod: TypeAlias = Mapping[str, Sequence[RankRecord]]


@dataclass(frozen=True)
class Claim:
    """A paper has a `figure` of one method `lower` than that of another, which is `higher`."""

    where: str
    """The task or the market."""
    figure: str
    """Its key in a record."""
    lower: str
    higher: str
    lead: float
    """Our figure of `higher` less that of `lower`, as a mean over seeds. It is above 0 if our order is the paper's."""
    p_value: float | None
    """It is None where chance cannot be judged."""

    @property
    def verdict(self) -> str:
        """Only a difference that is beyond chance agrees, or disagrees."""
        if self.p_value is None:
            return NOT_JUDGED
        if self.p_value >= LEVEL:
            return WITHIN_CHANCE
        return AGREES if self.lead > 0 else DISAGREES


def rating_claims(tasks: Mapping[str, RunsByMethod]) -> list[Claim]:
    """Check the independence paper's claims, given records at its data and settings by their task's name.

    Chance is that of the sample of users, and of the seeds if there are several.
    """
    claims = []
    for (name, runs), (figure, *methods) in product(tasks.items(), _RATING_CLAIMS):
        if not all(method in runs for method in methods):
            continue
        cells = RATING_FIGURES[str(runs[methods[0]][0].paper_task)]
        published = {method: cells[method][("mae", "ks").index(figure)] for method in methods}
        for lower, higher, lows, highs in _in_published_order(published, runs):
            p_value = None
            if all(getattr(record, f"{figure}_draws") for record in lows + highs):
                ours, theirs = ([run.resampled(figure) for run in side] for side in (highs, lows))
                p_value = paired_test(ours, theirs).p_value
            claims.append(Claim(name, figure, lower, higher, fmean(_leads(figure, lows, highs)), p_value))
    return _corrected(claims)


def ranking_claims(markets: Mapping[str, RanksByMethod]) -> list[Claim]:
    """Check how the ranking paper's method stands to each other one, given records by their market's task.

    Each seed draws a market of its own, so chance is that of the seeds, and one seed cannot tell it.
    """
    claims = []
    for (task, ranks), figure in product(markets.items(), RankingFigures._fields):
        market = PAPER_MARKETS[task]
        for other in market.rows:
            published = {method: getattr(market.rows[method], figure) for method in (_PROPOSED, other)}
            for lower, higher, lows, highs in _in_published_order(published, ranks):
                leads = _leads(figure, lows, highs)
                claims.append(Claim(market.title, figure, lower, higher, fmean(leads), _p_value_over_seeds(leads)))
    return _corrected(claims)


def _in_published_order(
    published: Mapping[str, float], records: Mapping[str, Sequence[AnyRecord]]
) -> Iterable[tuple[str, str, list[AnyRecord], list[AnyRecord]]]:
    """Yield two methods, the lower first, and each one's records for the seeds that both have.

    Nothing is yielded if the published figures are equal, as they then claim no order, or if no seed has both.
    """
    lower, higher = min(published, key=published.__getitem__), max(published, key=published.__getitem__)
    lows, highs = ({record.seed: record for record in records.get(method, ())} for method in (lower, higher))
    if lower != higher and (seeds := sorted(lows.keys() & highs.keys())):
        yield lower, higher, [lows[seed] for seed in seeds], [highs[seed] for seed in seeds]


def _leads(figure: str, lows: Sequence[AnyRecord], highs: Sequence[AnyRecord]) -> list[float]:
    return [getattr(high, figure) - getattr(low, figure) for low, high in zip(lows, highs, strict=True)]


def _p_value_over_seeds(leads: Sequence[float]) -> float | None:
    """Test by Student's t that the mean is 0. Leads that are all the same have no spread, so count only their sign."""
    from scipy.special import stdtr

    if (seeds := len(leads)) < 2:
        return None
    mean, error = abs(fmean(leads)), float(np.std(leads, ddof=1)) / seeds**0.5
    if error <= _ROUNDING:
        return 0.5 ** (seeds - 1) if mean > _ROUNDING else 1.0
    return 2 * float(stdtr(seeds - 1, -mean / error))


def _corrected(claims: Sequence[Claim]) -> list[Claim]:
    corrected = iter(holm([claim.p_value for claim in claims if claim.p_value is not None]))
    return [claim if claim.p_value is None else replace(claim, p_value=next(corrected)) for claim in claims]
