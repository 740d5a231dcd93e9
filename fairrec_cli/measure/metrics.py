"""The figures that say what lists deliver: the one statement of their keys. None means that a figure does not apply."""

from dataclasses import dataclass, field
from typing import TypeAlias

Interval: TypeAlias = tuple[float, float]
"""A 95% confidence interval over users."""


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """How well lists find what some users went on to choose. A change is relative: -0.02 is 2% below the reference."""

    held_out_users: int | None = None
    """The users with held-out rows, over whom these figures are means. One without a list scores 0."""
    ndcg: float | None = None
    ndcg_interval: Interval | None = None
    ndcg_change: float | None = None
    ndcg_change_interval: Interval | None = None
    recall: float | None = None
    recall_interval: Interval | None = None
    recall_change: float | None = None
    recall_change_interval: Interval | None = None
    dcg: float | None = None
    """Hits, discounted by position. Unlike NDCG, it gives more weight to users with more held-out rows."""
    dcg_change: float | None = None
    """The share of DCG kept, less 1."""
    dcg_change_interval: Interval | None = None


@dataclass(frozen=True, kw_only=True)
class UserGroup(Accuracy):
    """What one group of users gets."""

    group: str
    users: int
    users_without_list: int


@dataclass(frozen=True, kw_only=True)
class ItemGroup:
    """What one group of items gets."""

    group: str
    items: int
    catalogue_share: float
    exposure_share: float
    coverage: float
    """The share of the group's items with any exposure."""


@dataclass(frozen=True, kw_only=True)
class GroupVerdict:
    """Whether any two groups of users differ by more than they do when the users are dealt into groups at random."""

    p_value: float
    """It allows for the number of pairs."""
    significant: bool
    pair: tuple[str, str]
    """The two groups whose difference stands out most from chance. For NDCG, the worse served is first."""
    difference: float
    """Between that pair."""
    chance: float
    """The difference between that pair which 95% of permutations stay within."""
    could_be: float | None
    """How large a difference the data leave room for, among the groups that are large enough to judge."""
    too_small: list[str]
    """The groups with too few users to be cleared."""


@dataclass(frozen=True, kw_only=True)
class Unmatched:
    """Counts of the ids that one input has and another lacks."""

    items_outside_catalogue: int = 0
    """Items that the item attributes lack. They join the catalogue, but have no provider or group."""
    users_without_group: int = 0
    """Users whom the user attributes lack. They count in all figures but those of groups."""
    users_only_in_attributes: int = 0
    """Users of the user attributes who are in no other input, and count in no figure."""
    users_without_held_out: int = 0
    """Users who count toward exposure, but not toward NDCG or recall."""
    held_out_users_left_out: int = 0
    """In `rank`, users with held-out rows who are not in the market."""
    held_out_items_outside_catalogue: int = 0
    """Held-out items that are in no list and not in the item attributes. Their rows count as misses."""


@dataclass(frozen=True, kw_only=True)
class ListMetrics(Accuracy):
    """What one set of lists, or a policy in expectation, delivers to items, to providers and to users."""

    catalogue_items: int | None = None
    catalogue_given: bool | None = None
    """Whether item attributes named the catalogue. If not, items that are never listed cannot be counted."""
    item_gini: float | None = None
    """Of exposure, with zeros counted: 0 if all get the same, and near 1 if a few get everything."""
    item_coverage: float | None = None
    """The share with any exposure."""
    item_meaningful_share: float | None = None
    """The share with at least a tenth of what each would get if full lists were shared out equally."""
    item_worst_off_share: float | None = None
    """The poorest fifth's share of exposure."""
    item_lorenz: list[float] = field(default_factory=list)
    """The share of exposure held by the poorest 0%, 2%, … 100%."""

    catalogue_providers: int | None = None
    provider_gini: float | None = None
    provider_coverage: float | None = None
    provider_meaningful_share: float | None = None
    provider_worst_off_share: float | None = None
    provider_lorenz: list[float] = field(default_factory=list)

    worst_off_share: float | None = None
    """That of providers, or else of items."""
    item_groups: list[ItemGroup] = field(default_factory=list)
    user_groups: list[UserGroup] = field(default_factory=list)

    dependence: float | None = None
    """The largest total variation between two user groups' shares of exposure per item."""
    dependence_chance: float | None = None
    """The dependence that 95% of permutations stay within."""
    dependence_verdict: GroupVerdict | None = None
    provider_dependence: float | None = None
    """As `dependence`, with shares per provider."""
    ndcg_gap: float | None = None
    """The NDCG of the best-served user group less that of the worst-served. None if no group has a hit."""
    ndcg_gap_verdict: GroupVerdict | None = None

    users_without_list: int | None = None
    short_lists: int | None = None
    """Users whose list fills some of the positions, but not all."""
    repeated_items: int | None = None
    """Rows that show a user an item again. They count as exposure, but not as a second hit."""
    unmatched: Unmatched | None = None
