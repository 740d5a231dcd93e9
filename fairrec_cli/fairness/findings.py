"""What `audit` finds and what `adjust` did. These classes are the schemas of their JSON."""

from dataclasses import dataclass, field
from typing import Literal

from ..runtime.notices import Notice

Finding = Literal["differs", "differs in a slice", "no evidence", "not enough data", "one group"]


@dataclass(frozen=True, kw_only=True)
class GroupStatistics:
    """One group's scores."""

    group: str
    size: int
    """Its rows."""
    units: int
    """Its users or items, or its rows where those count as independent."""
    mean: float
    std: float
    mae: float | None = None
    """Against the ratings, like the next two. None without any."""
    rmse: float | None = None
    mean_error: float | None = None
    """The mean of score less rating."""


@dataclass(frozen=True, kw_only=True)
class PairGap:
    """How far apart the scores of two groups lie."""

    groups: tuple[str, str]
    ks: float
    """The largest gap, at any cut-off, between the two groups' shares of scores above it."""
    cutoff: float
    """The score at which that gap lies."""
    shares_above: tuple[float, float]
    """Each group's share of scores above the cut-off."""
    ks_floor: float
    """The mean KS of independent samples of these sizes. It is no threshold, as one user's scores are correlated."""
    cdf_area: float
    """The area between the two CDFs."""
    ks_chance: float | None
    """The KS that 95% of the permutations stay within, for this pair alone."""
    ks_bound: float
    """The true KS is at most this, with 95% confidence: the size of difference that could have been missed."""
    p_value: float | None = None
    """Allows for all that is tested with it. None where the groups differ in features of both users and items."""
    significant: bool = False

    @property
    def lower_and_higher(self) -> list[tuple[float, str]]:
        """Each group's share of scores above the cut-off, with its name. The smaller share comes first."""
        return sorted(zip(self.shares_above, self.groups, strict=True))

    @property
    def order(self) -> tuple[float, float]:
        """Sorts the surest difference first. Clear ones share the least p, and go by KS over what chance gives."""
        return self.p_value or 2, -self.ks / max(self.ks_chance or 0, self.ks_floor / 100)


@dataclass(frozen=True, kw_only=True)
class ScoreComparison:
    """The groups of one feature, or of several crossed, compared on some rows."""

    sensitive: str
    unit: str | None
    """The column over whose whole values the groups are permuted. None for rows."""
    rows: int
    groups: list[GroupStatistics]
    pairs: list[PairGap]
    ks: float | None
    """The largest over the pairs, like the next four. None with only one group."""
    ks_floor: float | None
    cdf_area: float | None
    ks_chance: float | None
    ks_bound: float | None
    ks_bound_judged: float | None
    """The same without the groups that are `too_small`, as the verdict quotes it. None if no pair is left."""
    p_value: float | None
    """For there being no difference in any of its pairs or `features`. A slice's allows for the other slices."""
    significant: bool
    finding: Finding
    pair: tuple[str, str] | None
    """The two groups that differ most surely, if any do."""
    too_small: list[str]
    """The groups of ten units or fewer. They are tested too, but the verdict never clears them."""
    verdict: str
    features: list["ScoreComparison"]
    """Where features are crossed, each of them alone."""

    @property
    def shows_a_gap(self) -> bool:
        """Whether KS tells some pair apart: among the crossed groups, or in a feature alone."""
        return any(pair.significant for one in (self, *self.features) for pair in one.pairs)

    def surest_difference(self) -> tuple["ScoreComparison", PairGap]:
        """Return where a gap is shown most surely: this comparison or else that of a feature alone, and the pair."""
        comparison = next(one for one in (self, *self.features) if one.pair)
        return comparison, next(pair for pair in comparison.pairs if pair.groups == comparison.pair)


@dataclass(frozen=True, kw_only=True)
class Slice(ScoreComparison):
    """The comparison among the rows that have one value of `by`."""

    value: str


@dataclass(frozen=True, kw_only=True)
class FarScores:
    """The scores that lie far outside the rest."""

    example: float
    """The most common of them."""
    rows: dict[str, int]
    """How many each group has."""
    p_value: float | None = None
    """For the groups being equally likely to get one. None where there are too few to test."""
    significant: bool = False
    """If so, the whole audit is."""


@dataclass(frozen=True, kw_only=True)
class Audit(ScoreComparison):
    """The comparison over all rows, and how it was made. Its verdict also covers the slices and the limit."""

    score_column: str
    seed: int
    permutations: int
    skipped: int
    """Rows that were left out for a missing value."""
    skipped_by_group: dict[str, int]
    """Those of them whose group is known. Empty if there are none."""
    far_out: FarScores | None
    by: str | None
    slices: list[Slice]
    differing_slices: list[str]
    """The values of `by` within which the groups differ."""
    uncompared_rows: int
    """The rows of the slices that hold only one group."""
    uncompared: ScoreComparison | None
    """Those rows together, if `max_ks` is held against them beside other slices."""
    ks_from_mix: float | None
    """The part of `pair`'s gap that would remain if the groups scored alike within each value of `by`.
    None without such a gap, or where `by` stands in for the group."""
    max_ks: float | None
    exceeded: bool = False
    """Whether KS is above `max_ks` in the comparison that is `gated`."""
    notices: list[Notice] = field(default_factory=list)

    @property
    def held_to_limit(self) -> list[ScoreComparison]:
        """The comparisons that `max_ks` is held against, which between them cover every row.

        The slices that hold one group each are compared together. If that is one group too, all rows are instead.
        """
        held: list[ScoreComparison] = [part for part in self.slices if part.pairs]
        if self.uncompared_rows or not held:
            held.append(self.uncompared if self.uncompared and self.uncompared.pairs else self)
        return held

    @property
    def gated(self) -> ScoreComparison:
        """The widest of those."""
        return max(self.held_to_limit, key=lambda part: part.ks or 0)

    @property
    def meets_limit(self) -> bool:
        return self.max_ks is not None and not self.exceeded


@dataclass(frozen=True, kw_only=True)
class Adjustment:
    """What adjusting did."""

    method: str
    strength: float
    sensitive: str
    score_column: str
    rows: int
    """Those that were adjusted, over which the figures below are taken."""
    skipped: int
    """Rows without a score, which get no adjusted one."""
    unknown_group: int
    """Rows whose group is missing, has no map or is too small to fit, which keep their score."""
    ks_before: float | None
    """The largest over pairs of groups, like the next two. None with only one group."""
    ks_after: float | None
    ks_floor: float | None
    mean_change: float
    """How far a score moves, on average."""
    can_change_lists: bool | None
    """False if the group belongs to the user, whose scores then keep their order. None if that cannot be told."""
    warnings: list[str] = field(default_factory=list)
    """The text of each notice that is a warning."""
    notices: list[Notice] = field(default_factory=list)
