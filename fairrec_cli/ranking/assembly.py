"""The steps from scores and their tables to a market: its items, its users, and then the relevance.

The items' step is taken once. The other two may be taken for all the users at once, or for a bucket of them at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data.attributes import Attributes
from ..data.ids import picked, places, spelling_hint, unclaimed
from ..measure.impressions import Impressions
from ..measure.interactions import Interactions
from ..measure.joining import SideTables, gather_catalogue
from ..measure.joining_users import UserColumns, with_users
from ..measure.population import Population
from ..measure.rule_file import RuleFile, set_pins, set_quotas
from ..measure.rule_pins import StatedPin
from ..measure.rules import Rules
from ..runtime import notices, progress
from ..runtime.arrays import Categorical, Ints, Mask
from ..runtime.errors import FairrecError, setting
from ..runtime.pool import Pool, map_in_order
from ..runtime.postponed import about_all
from ..runtime.words import counted
from .calibration import Calibration
from .exclusion_tables import HiddenItems
from .exclusions import Exclusions, gather_exclusions, hidden_items
from .filtering import Filtered, SteppedCalibration
from .matching import account_for_items
from .overlaps import CalibrationRows, separate
from .pins import pinned_rows
from .problem import Problem
from .relevance import Candidates, Relevance, runs
from .scores import Sample, Scores

_PAIRS_PER_RUN = 1 << 18


@dataclass(frozen=True)
class MarketItems:
    """All of a market that does not depend on its users."""

    catalogue: Population
    hidden: Mask | None
    rules: Rules | None
    """Without their pins."""
    pins: list[StatedPin]


def set_items(
    scores: Scores,
    sample: Sample,
    side_tables: SideTables,
    exclude: Sequence[Interactions | HiddenItems],
    calibrate_on: Interactions | None,
    rule_file: RuleFile | None,
) -> MarketItems:
    """Join the scored items with the catalogue and the rules. Of the scores and the tables, only the items are read."""
    table = side_tables.table_of("item")
    # Without a catalogue, an item that is pinned is one of its items too.
    pinned = rule_file.pinned_items if rule_file else []
    unscored = picked(pinned, places(pinned, scores.item_ids) < 0) if pinned else []
    item_ids = scores.item_ids + unscored if unscored and not table else scores.item_ids
    known = _catalogue(scores, table) if table else item_ids
    if table and side_tables.provider:
        _require_providers(table, side_tables.provider)
    hidden = hidden_items(exclude, scores, sample, known, unscored)
    if calibrate_on:
        account_for_items(calibrate_on, scores, sample, is_seen=False)
    catalogue = gather_catalogue(item_ids, side_tables)
    if scores.item_group and not catalogue.item_group:
        codes = np.full(len(catalogue.item_ids), -1, np.int32)
        codes[: len(scores.item_ids)] = scores.item_group.codes
        catalogue = replace(catalogue, item_group=Categorical(codes, scores.item_group.names))
    if not rule_file:
        return MarketItems(catalogue, hidden, None, [])
    return MarketItems(catalogue, hidden, set_quotas(rule_file, catalogue.item_ids, table), rule_file.pins)


def _catalogue(scores: Scores, items: Attributes) -> list[str]:
    """Return the ids of the item attributes, which must have every scored item."""
    rows = places(scores.item_ids, items.ids)
    if lacking := picked(scores.item_ids, rows < 0):
        raise FairrecError(
            f"{items.table.name} lacks {len(lacking):,} of the {len(rows):,} scored items, such as {lacking[0]!r}, "
            f"and fairness is measured over that catalogue.{spelling_hint(lacking, unclaimed(items.ids, rows))} "
            f"Add them to {setting('item_attributes')}, or take them out of the scores."
        )
    return items.ids


def _require_providers(items: Attributes, column: str) -> None:
    """The welfares share out all exposure among the units, so every item must be some provider's."""
    place = items.table.column(column)
    if (is_blank := items.table.missing(place, markers=False)).any():
        raise items.table.fault(
            int(is_blank.argmax()),
            place,
            f"it is empty for {counted(int(is_blank.sum()), 'item')}, and to be fair to providers every item needs "
            "one. Fill it in: give your own stock one name, which is then treated like any provider, or give an item "
            f"that stands alone its own id. Or leave out {setting('provider')}, to be fair to single items.",
        )


@dataclass(frozen=True)
class JoinedUsers:
    """Some users' scores, with all that the other tables say of those users."""

    population: Population
    filtered: Filtered
    """The scores without the excluded pairs, and not yet calibrated."""
    exclusions: Exclusions
    held_out: Interactions | None
    to_fit: CalibrationRows | None
    rules: Rules | None
    pinned: Impressions | None


def join_users(
    items: MarketItems,
    scores: Scores,
    sample: Sample,
    problem: Problem,
    columns: UserColumns | None,
    exclude: Sequence[Interactions | HiddenItems],
    held_out: Interactions | None,
    calibrate_on: Interactions | None,
) -> JoinedUsers:
    exclusions = gather_exclusions(exclude, scores, items.hidden)
    held_out, to_fit = separate(held_out, calibrate_on, exclusions, scores, sample)
    population = replace(with_users(items.catalogue, scores.user_ids, columns, held_out), seen=exclusions.seen)
    rules = pinned = None
    if items.rules:
        pins = set_pins(items.pins, population, problem.positions)
        rules, pinned = replace(items.rules, pins=pins), pinned_rows(pins, exclude, scores, population)
    if scores.first_negative and not to_fit and problem.min_relevance is None:
        raise FairrecError(
            f"{scores.first_negative}. Relevance cannot be negative, and shifting the scores would make any floor on "
            f"utility meaningless. Give {setting('calibrate_on')} to turn them into chances of a hit, or "
            f"{setting('min_relevance', 0)} never to show such pairs."
        )
    filtered = Filtered(
        scores.values, scores.lowest_score, exclusions.pairs, least=problem.least_relevance, hidden=exclusions.hidden
    )
    return JoinedUsers(population, filtered, exclusions, held_out, to_fit, rules, pinned)


def relevance_of(
    filtered: Filtered,
    is_relevance: bool,
    calibration: Calibration | None,
    user_ids: list[str],
    problem: Problem,
    pool: Pool,
) -> Relevance:
    """Return the relevance to solve on. `is_relevance` says that the raw scores could be that as they are."""
    if is_relevance and not (filtered.excludes or calibration or problem.least_relevance):
        return filtered.scores
    filtered = replace(filtered, calibration=SteppedCalibration(calibration) if calibration else None)
    with progress.stage("Counting the pairs that may be shown"):
        _account_for_losses(filtered, user_ids, problem, pool)
    return filtered.written_out() if isinstance(filtered.scores, Candidates) else filtered


def _account_for_losses(filtered: Filtered, user_ids: list[str], problem: Problem, pool: Pool) -> None:
    """Count the pairs that are left out, and the users whose lists that has made short or empty."""
    jobs = [filtered.take(users) for users in runs(len(user_ids), filtered.pairs // _PAIRS_PER_RUN)]
    counts = np.concatenate(map_in_order(pool, _count_pairs, None, jobs), axis=1)
    scored, not_excluded, _, allowed = counts
    about_all(_account_for_pairs, (filtered.excludes, bool(filtered.calibration)), *counts[:3].sum(axis=1).tolist())
    wanted = np.minimum(scored, problem.positions)
    cut, by_exclusion, by_score = allowed < wanted, not_excluded < wanted, allowed < np.minimum(not_excluded, wanted)
    users = (int(one.sum()) for one in (cut & (allowed > 0), cut & (allowed == 0), by_exclusion, by_score))
    about_all(_account_for_short_lists, problem, len(cut), *users, user_ids[int(cut.argmax())] if cut.any() else None)


def _count_pairs(_: None, filtered: Filtered) -> Ints:
    return filtered.count_pairs()


def _account_for_pairs(subject: tuple[bool, bool], scored: int, not_excluded: int, negative: int) -> None:
    excludes, is_calibrated = subject
    if negative and not is_calibrated:
        notices.note(
            "negative-scores",
            f"{negative:,} of the {not_excluded:,} scores are negative, and those pairs are never shown. "
            f"With {setting('calibrate_on')} they could be.",
            negative,
        )
    if excludes:
        excluded = scored - not_excluded
        notices.note("excluded-pairs", f"{excluded:,} of the {scored:,} scored pairs are excluded.", excluded)


def _account_for_short_lists(
    problem: Problem, users: int, short: int, empty: int, by_exclusion: int, by_score: int, example: str | None
) -> None:
    if not short + empty:
        return
    causes = [setting("exclude")] if by_exclusion else []
    if by_score:
        causes.append(setting("min_relevance") if problem.min_relevance is not None else "negative scores")
    notices.warn(
        "lists-cut-short",
        f"Because of {' and '.join(causes)}, {short:,} of the {users:,} users get lists shorter than "
        f"{problem.positions}, and {empty:,} get no list. One of them is {example!r}. Sorting by score is cut short "
        "too, so the costs shown leave that loss out.",
        short + empty,
    )
