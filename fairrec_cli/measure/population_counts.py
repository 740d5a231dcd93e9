"""What is kept of the users of buckets, and how a bucket's population and the whole one are made of it."""

import operator
from collections import Counter
from dataclasses import dataclass, fields, replace

import numpy as np

from ..data.ids import places
from ..data.pairs import Pairs
from ..runtime.arrays import NO_IDS, Floats, Mask, tally
from .activity import coarse, ranges_of_thirds
from .interactions import Interactions
from .joining import with_held_out_items
from .popularity import popularity_by_counts, users_of_each_item
from .population import Headcount, Population, Unmatched

_COUNTS_OF_USERS = [one.name for one in fields(Unmatched) if "users" in one.name]


@dataclass(frozen=True)
class PopulationCounts:
    """All that is kept of the users of some buckets."""

    population: Population
    """It has none of them, but their counts."""
    activity: Counter[float]
    """How many are at each level."""
    seen_by: Floats
    """How many have seen each of the `seen_items`."""

    @staticmethod
    def of(population: Population, seen: Interactions | None, seen_items: list[str]) -> "PopulationCounts":
        """Count one bucket. `seen_items` are those of all the buckets' seen rows, if their popularity is wanted."""
        seen_by = np.zeros(len(seen_items))
        if seen and seen_items:
            seen_by = tally(places(seen.item.names, seen_items), len(seen_items), users_of_each_item(seen))
        amounts, lacking = population.amounts_of_activity, population.lacks_weight
        known = np.empty(0) if amounts is None else amounts if lacking is None else amounts[~lacking]
        levels, counts = np.unique(coarse(known), return_counts=True)
        nobody = Population(
            [],
            [],
            user_group=population.user_group and NO_IDS._replace(names=population.user_group.names),
            held_out=population.held_out and Pairs(np.zeros(1, np.int64), NO_IDS.codes),
            unmatched=population.unmatched,
            weight=None if population.weight is None else np.empty(0),
            seen=None if population.seen is None else NO_IDS.codes,
            grade_column=population.grade_column,
            counted=population.headcount,
        )
        return PopulationCounts(nobody, Counter(dict(zip(levels.tolist(), counts.tolist(), strict=True))), seen_by)

    def __add__(self, other: "PopulationCounts") -> "PopulationCounts":
        first, second = self.population, other.population
        counted = Headcount(*map(operator.add, first.headcount, second.headcount))
        counts = {name: getattr(first.unmatched, name) + getattr(second.unmatched, name) for name in _COUNTS_OF_USERS}
        both = replace(first, counted=counted, unmatched=replace(first.unmatched, **counts))
        both = replace(both, grade_column=first.grade_column or second.grade_column)
        return PopulationCounts(both, self.activity + other.activity, self.seen_by + other.seen_by)

    @property
    def has_users(self) -> Mask:
        """Which of the table's groups have any. The others are dropped."""
        return np.asarray(self.population.headcount.users_by_group[:-1] > 0)

    def beside(self, catalogue: Population, held_out: Interactions | None, seen_items: list[str]) -> Population:
        """Return the population of all the buckets: its items, and the counts of its users."""
        own, levels, rows = self.population, sorted(self.activity), np.append(self.has_users, True)
        counted = own.headcount
        whole = replace(
            catalogue,
            **{name: getattr(own, name) for name in ("held_out", "unmatched", "weight", "seen", "grade_column")},
            user_group=own.user_group and own.user_group.only(self.has_users),
            counted=counted._replace(
                users_by_group=counted.users_by_group[rows], weight_by_group=counted.weight_by_group[rows]
            ),
            activity_ranges=ranges_of_thirds(np.array(levels), np.array([self.activity[one] for one in levels])),
            popularity=popularity_by_counts(self.seen_by, seen_items, catalogue.item_ids) if seen_items else None,
        )
        return with_held_out_items(whole, held_out.name, held_out.item.names) if held_out else whole


def as_part_of(whole: Population, bucket: Population, has_users: Mask) -> Population:
    """Give one bucket's population the items, the groups and the ranges of activity of the whole."""
    own = {name: getattr(bucket, name) for name in ("user_ids", "held_out", "weight", "seen", "lacks_weight")}
    return replace(whole, **own, user_group=bucket.user_group and bucket.user_group.only(has_users), counted=None)
