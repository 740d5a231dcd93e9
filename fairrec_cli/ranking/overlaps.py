"""Settle the rows that the excluded, the calibration's and the held-out tables share, so that no figure misleads."""

from dataclasses import dataclass

import numpy as np

from ..data.ids import places_of_rows
from ..data.pairs import Pairs
from ..measure.interactions import Interactions
from ..runtime import notices
from ..runtime.arrays import Mask
from ..runtime.errors import FairrecError, setting
from ..runtime.hashing import id_keys
from ..runtime.postponed import about_all
from .exclusions import Exclusions
from .matching import account_for_users
from .scores import Sample, Scores

_TOLERATED_OVERLAP = 0.01
"""The share of a table's rows that may also be in another by chance, as users do return to an item."""


@dataclass(frozen=True)
class CalibrationRows:
    """What a calibration is fitted to."""

    hits: Pairs
    excluded: Pairs | None
    """The pairs that take no part in the fit, as the recommender may have been trained on them."""


def separate(
    held_out: Interactions | None,
    calibrate_on: Interactions | None,
    exclusions: Exclusions,
    scores: Scores,
    sample: Sample,
) -> tuple[Interactions | None, CalibrationRows | None]:
    """Return the held-out rows that lists can be judged on, and the rows to calibrate on."""
    if held_out and exclusions.rows:
        held_out = _without_excluded(held_out, exclusions.rows, scores)
    if not calibrate_on:
        return held_out, None
    account_for_users(calibrate_on, scores)
    excluded = _excluded_from_fit(calibrate_on, exclusions, scores)
    hits = calibrate_on.pairs_among(scores.user_ids, scores.item_ids)
    if held_out and _share_in(held_out.pairs_among(scores.user_ids, scores.item_ids), hits) > _TOLERATED_OVERLAP:
        held_out, calibrate_on = _split_users(held_out, calibrate_on, scores, sample.seed)
        hits = calibrate_on.pairs_among(scores.user_ids, scores.item_ids)
    return held_out, CalibrationRows(hits, excluded)


def _share_in(pairs: Pairs, others: Pairs) -> float:
    """Return the share of some pairs that are among others."""
    return int(others.holds(pairs.users, pairs.items).sum()) / max(len(pairs.items), 1)


def _are_of(rows: Interactions, user_ids: list[str]) -> Mask:
    """Return which rows belong to these users."""
    return np.asarray(places_of_rows(rows.user, user_ids) >= 0)


def _without_excluded(held_out: Interactions, excluded: Interactions, scores: Scores) -> Interactions:
    """Drop the held-out rows whose pairs are excluded. Those of hidden items stay, as that loss is real."""
    counted = _are_of(held_out, scores.user_ids)
    dropped = counted & (held_out.times_in(excluded) > 0)
    about_all(_account_for_dropped, None, int(counted.sum()), int(dropped.sum()))
    return held_out.take(~dropped) if dropped.any() else held_out


def _account_for_dropped(_: None, rows: int, dropped: int) -> None:
    if dropped == rows > 0:
        raise FairrecError(
            f"Every row of {setting('held_out')} for these users is in {setting('exclude')} too, so no list could "
            f"hit one. Take those rows out of {setting('exclude')}, or hold out what users chose later."
        )
    if dropped:
        notices.note(
            "held-out-rows-dropped",
            f"{dropped:,} of the {rows:,} rows of {setting('held_out')} are in {setting('exclude')} too. "
            "They can never be shown, so they are left out of NDCG and recall.",
            dropped,
        )


def _excluded_from_fit(calibrate_on: Interactions, exclusions: Exclusions, scores: Scores) -> Pairs | None:
    """Return the excluded pairs without the validation rows, which are hidden only after the fit.

    A pair that is excluded more often than the validation rows have it is a training row as well, and stays out.
    """
    rows, pairs = exclusions.rows, exclusions.pairs
    if not (rows and pairs and (validation := _validation_rows(calibrate_on, pairs, scores))):
        return pairs
    times, counted = rows.times_in(validation), _are_of(rows, scores.user_ids)
    shared = counted & (times > 0)
    of_both, is_validation = rows.take(shared), shared.copy()
    is_validation[shared] = of_both.times_in(of_both) <= times[shared]
    about_all(
        _account_for_validation, scores.hides_rated, *(int(one.sum()) for one in (counted, shared, is_validation))
    )
    return rows.take(~is_validation).pairs_among(scores.user_ids, scores.item_ids)


def _account_for_validation(hides_rated: bool, excluded: int, shared: int, validation: int) -> None:
    # A recommender is trained on more rows than it is validated on, so the larger part is taken for its training rows.
    if 2 * shared > excluded and not hides_rated:
        raise FairrecError(
            f"{setting('calibrate_on')} has {shared / excluded:.0%} of the rows of {setting('exclude')}. If "
            "the recommender was trained on them, the calibration would flatter it: calibrate on later rows. If it "
            f"was not, add all the rows that it was trained on to {setting('exclude')}, or calibrate on fewer."
        )
    notices.note(
        "calibrated-then-hidden",
        f"{validation:,} of the {excluded:,} rows of {setting('exclude')} are those of "
        f"{setting('calibrate_on')}. They are taken to be new to the recommender, calibrated on, and then hidden.",
        validation,
    )


def _validation_rows(calibrate_on: Interactions, excluded: Pairs, scores: Scores) -> Interactions | None:
    """Return the calibration's table if it is excluded as a whole, or else its hits if those are.

    If only some of them are excluded, those are returns to what the recommender was trained on.
    """
    whole = [Interactions.join([calibrate_on, calibrate_on.passed_over])] if calibrate_on.passed_over else []
    for rows in (*whole, calibrate_on):
        if _share_in(rows.pairs_among(scores.user_ids, scores.item_ids), excluded) >= 1 - _TOLERATED_OVERLAP:
            return rows
    return None


def _split_users(
    held_out: Interactions, calibrate_on: Interactions, scores: Scores, seed: int
) -> tuple[Interactions, Interactions]:
    """Halve the users who have rows in either table. Return one half's held-out rows, and the other's hits."""
    having = {*held_out.user.names, *calibrate_on.user.names}
    users = [user for user in scores.user_ids if user in having]
    order = np.argsort(id_keys(users, seed, "calibration"))
    fitted_on = [users[place] for place in order[: len(users) // 2]]
    to_measure, to_fit = held_out.take(~_are_of(held_out, fitted_on)), _are_of(calibrate_on, fitted_on)
    rows_each = int(to_fit.sum()), int(_are_of(to_measure, scores.user_ids).sum())
    about_all(_account_for_split, None, len(users), len(fitted_on), *rows_each)
    return to_measure, calibrate_on.take(to_fit)


def _account_for_split(_: None, users: int, fitted_on: int, rows_to_fit: int, rows_to_measure: int) -> None:
    cause = f"{setting('calibrate_on')} shares rows with {setting('held_out')}"
    if not (rows_to_fit and rows_to_measure):
        raise FairrecError(
            f"{cause}, and they have too few users to calibrate on some and measure on the others. "
            "Give them different rows, such as those of different days."
        )
    notices.note(
        "users-split",
        f"{cause}. So the calibration is fitted on {fitted_on:,} of their {users:,} users, and NDCG and "
        "recall are measured on the others.",
        fitted_on,
    )
