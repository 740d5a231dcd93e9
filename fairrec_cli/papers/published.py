"""Every published figure, and how our results are judged beside them. No result is ever derived from them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from ..data.task import RatingTask
from .datasets import delicious

if TYPE_CHECKING:
    from ..ranking.record import RankRecord
    from ..rating.record import RunRecord

PAPER_FOLDS = 5
AGREES, BETTER, DISAGREES = "agrees", "better", "disagrees"


@dataclass(frozen=True)
class PaperData:
    """A column of Table 1 in the independence paper (Kamishima and colleagues)."""

    users: int
    items: int
    ratings: int
    means: tuple[float, ...]
    """The published mean rating, and then that of any later edition."""
    factors: int
    reg: float
    eta: float


TABLE_1 = {
    "ml1m": PaperData(6040, 3706, 1_000_209, (3.58,), 7, 1, 100),
    "flixster": PaperData(147_612, 48_794, 8_196_077, (3.61,), 20, 30, 100),
    "sushi": PaperData(5000, 100, 50_000, (1.27, 4 - 1.27), 5, 10, 100),  # the 2016 edition reverses the scale
}

GROUP_SIZES = {
    "ml1m-year": (456_683, 543_526),
    "ml1m-gender": (753_769, 246_440),
    "flixster-popularity": (3_868_842, 4_327_235),
    "sushi-age": (3150, 46_850),
    "sushi-gender": (23_730, 26_270),
    "sushi-seafood": (43_855, 6145),
}

PAPER_METHODS = ("baseline", "mean-matching", "ldt")
"""Table 2 of the independence paper."""
FOLLOW_UP_METHODS = ("shared", "bhattacharyya", "mutual-information")
"""Figure 2 of Kamishima, Akaho, Asoh and Sakuma, "Recommendation Independence" (2018), at eta = 100."""

# (MAE, KS) for the methods above, in that order.
_RATING_FIGURES = {
    "ml1m-year": (
        ((0.687, 0.1662), (0.697, 0.0271), (0.696, 0.0174)),
        ((0.685, 0.169), (0.700, 0.012), (0.699, 0.013)),
    ),
    "ml1m-gender": (
        ((0.691, 0.0319), (0.694, 0.0050), (0.692, 0.0047)),
        ((0.685, 0.039), (0.696, 0.009), (0.696, 0.006)),
    ),
    "flixster-popularity": (
        ((0.645, 0.1416), (0.653, 0.0165), (0.650, 0.0280)),
        ((0.655, 0.152), (0.657, 0.019), (0.656, 0.018)),
    ),
    "sushi-age": (
        ((0.918, 0.2445), (0.926, 0.0256), (0.915, 0.0462)),
        ((0.906, 0.111), (0.919, 0.063), (0.924, 0.061)),
    ),
    "sushi-gender": (
        ((0.922, 0.0739), (0.925, 0.0321), (0.925, 0.0235)),
        ((0.906, 0.050), (0.929, 0.021), (0.925, 0.025)),
    ),
    "sushi-seafood": (
        ((0.908, 0.3306), (0.925, 0.2002), (0.912, 0.2291)),
        ((0.906, 0.276), (0.914, 0.251), (0.915, 0.220)),
    ),
}
RATING_FIGURES = {
    task: dict(zip(PAPER_METHODS + FOLLOW_UP_METHODS, paper + follow_up, strict=True))
    for task, (paper, follow_up) in _RATING_FIGURES.items()
}

LAST_DIGITS = {
    "mae": 0.001,
    "ks": 0.0001,
    "user_utility": 0.01,
    "mean_max_envy": 0.01,
    "better_off": 0.001,
    "worse_off": 0.001,
}
"""The unit that each figure is rounded to, in Table 2 or in the ranking authors' notebook."""

MARKET_SIZE = {"users": 1000, "items": 500, "positions": 10}
FIXED_SIZE = 250
"""The users, or the items, while the paper times its solvers against the other."""
SIZE_STUDY = {"study": "size"}
"""Marks the params of the records of that experiment."""
DELICIOUS_SIZE = {"users": 10_137, "items": 100, "words": 500}
"""Its documents, labels and words, once those with few labels or documents are dropped."""
PAPER_SEEDS = 5


class RankingFigures(NamedTuple):
    """A row of the ranking paper's results, under the names that records give its figures."""

    user_utility: float
    mean_max_envy: float
    better_off: float
    worse_off: float


@dataclass(frozen=True)
class PaperMarket:
    """A market of the ranking paper, with the figures of Uehara and colleagues' notebook: means of five seeds."""

    title: str
    data: str
    """What records call its data."""
    size: dict[str, int]
    rows: dict[str, RankingFigures]
    """By our name for each method. `block-ascent` stands for the exact optimum, which the authors get from Mosek."""


SYNTHETIC_MARKET = "synthetic-market"
PAPER_MARKETS = {
    SYNTHETIC_MARKET: PaperMarket(
        "the synthetic market",
        "synthetic",
        MARKET_SIZE,
        {
            "max-relevance": RankingFigures(4.29, 0.17, 0.069, 0.930),
            "exposure-fair": RankingFigures(2.97, 0.01, 0.509, 0.432),
            "greedy": RankingFigures(2.08, 0.00, 0.938, 0.006),
            "sinkhorn": RankingFigures(2.16, 0.00, 0.973, 0.000),
            "block-ascent": RankingFigures(2.16, 0.00, 0.973, 0.000),
        },
    ),
    delicious.NAME: PaperMarket(
        "Delicious",
        "published",
        {"users": 1014, "items": 100, "positions": 10},
        {
            "max-relevance": RankingFigures(1.80, 0.03, 0.582, 0.376),
            "exposure-fair": RankingFigures(1.56, 0.01, 0.950, 0.024),
            "greedy": RankingFigures(1.34, 0.00, 1.000, 0.000),
            "sinkhorn": RankingFigures(1.33, 0.00, 0.998, 0.000),
            "block-ascent": RankingFigures(1.35, 0.00, 0.998, 0.000),
        },
    ),
}
"""By the name that records give as their task."""


def task_label(task: RatingTask) -> str:
    """Say what a task's data is: `published` (in Table 2), `differs` (from that set), `synthetic` or `other`."""
    if (sizes := GROUP_SIZES.get(f"{task.source}-{task.sensitive}")) is None:
        return "synthetic" if task.source == "synthetic" else "other"
    paper = TABLE_1[task.source]
    same = (
        (len(task.user_ids), len(task.item_ids)) == (paper.users, paper.items)
        and sorted(task.group_sizes.tolist()) == sorted(sizes)
        and any(math.isclose(task.mean, mean, abs_tol=0.006) for mean in paper.means)
    )
    return "published" if same else "differs"


def documents_summary(documents: delicious.Documents) -> delicious.DocumentsSummary:
    """Count the documents, labels and words, and compare them with the papers'."""
    sizes = {"users": len(documents.words), "items": len(documents.label_names), "words": documents.words.shape[1]}
    data = "published" if sizes == DELICIOUS_SIZE else "differs"
    return delicious.DocumentsSummary(task=delicious.NAME, data=data, fingerprint=documents.fingerprint, **sizes)


def rating_verdict(mae: float, ks: float, published: tuple[float, float]) -> str:
    """`agrees`: MAE from 0.025 below to 0.010 above, and KS within 0.015 or 30%.

    Otherwise `better` if neither is worse than those margins allow, or else `disagrees`.
    """
    mae_change, ks_change, margin = mae - published[0], ks - published[1], max(0.015, 0.3 * published[1])
    if mae_change > 0.010 or ks_change > margin:
        return DISAGREES
    return AGREES if mae_change >= -0.025 and ks_change >= -margin else BETTER


def ranking_agrees(ours: RankingFigures, published: RankingFigures) -> bool:
    """Whether utility is within 2%, envy within 0.01, and the shares better and worse off within 3 points.

    Envy is published to two decimals, mostly as 0.00 or 0.01, so its margin is one unit of the last decimal.
    """
    return (
        abs(ours.user_utility / published.user_utility - 1) <= 0.02
        and abs(ours.mean_max_envy - published.mean_max_envy) <= 0.01
        and abs(ours.better_off - published.better_off) <= 0.03
        and abs(ours.worse_off - published.worse_off) <= 0.03
    )


TABLE_2, FOLLOW_UP = "Table 2", "the follow-up"


@dataclass(frozen=True)
class RatingComparison:
    """One of our `run` records beside the published MAE and KS."""

    record: "RunRecord"
    mae: float
    ks: float

    @staticmethod
    def of(record: "RunRecord") -> "RatingComparison | None":
        """Return the comparison, if the record has a paper's data, its method and its settings."""
        figures = RATING_FIGURES.get(record.paper_task or "", {}).get(record.method)
        is_comparable = record.default_settings and record.folds == PAPER_FOLDS
        return RatingComparison(record, *figures) if figures and is_comparable else None

    @property
    def source(self) -> str:
        """Where the figures are published."""
        return TABLE_2 if self.record.method in PAPER_METHODS else FOLLOW_UP

    @property
    def verdict(self) -> str:
        """`agrees`, `better` or `disagrees`."""
        return rating_verdict(self.record.mae, self.record.ks, (self.mae, self.ks))


@dataclass(frozen=True)
class RankingComparison:
    """One method on one of the ranking paper's markets, with our record of it for each seed."""

    market: PaperMarket
    method: str
    records: "list[RankRecord]"

    @property
    def source(self) -> str:
        """The market whose figures are published."""
        return self.market.title

    @property
    def ours(self) -> RankingFigures:
        """The means over our seeds."""
        means = (fmean(getattr(record, key) for record in self.records) for key in RankingFigures._fields)
        return RankingFigures(*means)

    @property
    def published(self) -> RankingFigures:
        """The means over the authors' seeds."""
        return self.market.rows[self.method]

    @property
    def verdict(self) -> str:
        """`agrees` or `disagrees`."""
        return AGREES if ranking_agrees(self.ours, self.published) else DISAGREES


def count_verdicts(comparisons: Iterable[RatingComparison | RankingComparison]) -> dict[str, Counter[str]]:
    """Count the verdicts on each source's figures, with Table 2 first."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for comparison in sorted(comparisons, key=lambda comparison: comparison.source != TABLE_2):
        counts[comparison.source][comparison.verdict] += 1
    return counts


def is_size_study(record: "RankRecord") -> bool:
    """Whether the record only times a solver, for the ranking paper's figure of time against size."""
    return SIZE_STUDY.items() <= record.params.items()


def is_papers_market(record: "RankRecord") -> bool:
    """Whether it is on the synthetic market, at any size, or on Delicious. Only these have a true relevance."""
    return record.task in PAPER_MARKETS and record.data in ("synthetic", "published", "differs")


def is_papers_experiment(record: "RankRecord") -> bool:
    """Whether it has the paper's aim on one of the paper's markets, with no tables of the user's own."""
    return is_papers_market(record) and not (record.problem.aims or record.params.get("other_inputs"))


def has_published_market(record: "RankRecord") -> bool:
    """Whether it is the paper's experiment with the very data, size and shape of list of the published rows."""
    if not is_papers_experiment(record):
        return False
    market, shape = PAPER_MARKETS[record.task], record.problem.unconstrained()
    has_size = all(getattr(record, side) == size for side, size in market.size.items())
    return has_size and record.data == market.data and not any(shape.changed.values())
