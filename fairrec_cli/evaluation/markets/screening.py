"""From raw scores to relevance: leave out what users have seen, calibrate, and say what that costs their lists."""

from dataclasses import replace

import numpy as np

from ...data.ids import picked, places, spelling_hint, unclaimed
from ...data.pairs import pair_keys
from ...measure.held_out import Interactions
from ...ranking.calibration import Calibration
from ...ranking.market import Market, Units
from ...ranking.relevance import Candidates, Relevance
from ...ranking.scores import Pairs, Screened, SteppedCalibration, count_per_user
from ...runtime import progress
from ...runtime.arrays import Categorical, Ints, offsets_of, tally
from ...runtime.errors import FairrecError, setting
from ...runtime.pool import Pool
from .calibrating import calibrate
from .named_scores import Scores, is_numbered
from .settings import MarketSettings


def market_pairs(rows: Interactions, scores: Scores, settings: MarketSettings, is_seen: bool = False) -> Pairs:
    """Return the distinct pairs of a table that lie in the market, and account for the ids that do not.

    `is_seen` says that the recommender was trained on these rows, and so should know all their items.
    """
    # Where every item has a score, an item that matches none is a sign that the two files number them differently.
    has_every_item = not isinstance(scores.scores, Candidates) and settings.items in (None, "all")
    user = _places(rows.name, "users", rows.user, scores.user_ids, should_all_match=False)
    item = _places(
        rows.name, "items", rows.item, scores.item_ids, has_every_item and (is_seen or is_numbered(scores.item_ids))
    )
    inside = (user >= 0) & (item >= 0)
    keys = np.sort(pair_keys(user[inside], item[inside]))
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return Pairs(offsets_of(tally(keys >> 32, len(scores.user_ids))), keys.astype(np.int32))


def _places(table: str, owners: str, column: Categorical, ids: list[str], should_all_match: bool) -> Ints:
    """Return each row's place among the market's ids, or -1. A table that shares none of them is refused."""
    found = places(column.names, ids)
    if strangers := picked(column.names, found < 0):
        near_miss = spelling_hint(strangers, unclaimed(ids, found))
        hint = near_miss or (f" The market's {owners} go by their numbers, from 0." if is_numbered(ids) else "")
        if len(strangers) == len(found):
            raise FairrecError(
                f"{table} has none of the market's {owners}: it has {strangers[0]!r} and the market {ids[0]!r}.{hint} "
                "Check that it is the right file."
            )
        (progress.caution if should_all_match or near_miss else progress.note)(
            f"{len(strangers):,} of the {len(found):,} {owners} of {table}, such as {strangers[0]!r}, "
            f"are not in this market, so their rows have no effect.{hint}"
        )
    return found[column.codes]


def screen(
    scores: Scores,
    settings: MarketSettings,
    excluded: Pairs | None,
    hits: Pairs | None,
    pool: Pool,
) -> tuple[Relevance, Calibration | None]:
    """Return the relevance to solve on, and the calibration that made it, if there are `hits` to fit one to."""
    if scores.first_negative and not hits and settings.min_relevance is None:
        raise FairrecError(
            f"{scores.first_negative}. Relevance cannot be negative, and shifting the scores would make any floor on "
            f"utility meaningless. Give {setting('calibrate_on')} to turn them into chances of a hit, or "
            f"{setting('min_relevance', 0)} never to show such pairs."
        )
    if scores.is_relevance and not (excluded or hits or settings.min_relevance):
        return scores.scores, None
    screened, calibration = (
        Screened(scores.scores, scores.lowest_score, excluded, least=settings.min_relevance or 0.0),
        None,
    )
    if hits:
        with progress.stage("Calibrating"):
            calibration = calibrate(screened, hits, setting("calibrate_on"), settings.seed, pool)
        screened = replace(screened, calibration=SteppedCalibration(calibration))
    with progress.stage("Counting the pairs that may be shown"):
        _account_for_losses(screened, scores, settings, pool)
    return (_written_out(screened) if isinstance(scores.scores, Candidates) else screened), calibration


def _written_out(screened: Screened) -> Candidates:
    """Candidates are in memory already, so they are screened once, and not at every scan."""
    block = screened.read()
    kept = block.values >= 0
    return Candidates(offsets_of(kept)[block.offsets], block.items[kept], block.values[kept], screened.shape[1])


def _account_for_losses(screened: Screened, scores: Scores, settings: MarketSettings, pool: Pool) -> None:
    """Count the negative scores, and warn of the users whose lists the screening has made short or empty."""
    market = Market(screened, np.ones(1), Units.items(screened.shape[1]))
    scored, not_excluded, negative, allowed = np.concatenate(pool.place(market.shards())(_count_pairs), axis=1)
    if negative.any() and not screened.calibration:
        progress.note(
            f"{negative.sum():,} of the {not_excluded.sum():,} scores are negative, and those pairs are never shown. "
            f"With {setting('calibrate_on')} they could be."
        )
    if screened.excluded:
        progress.note(f"{(scored - not_excluded).sum():,} of the {scored.sum():,} scored pairs are excluded.")
    wanted = np.minimum(scored, settings.positions)
    if not (cut := allowed < wanted).any():
        return
    causes = [setting("exclude")] if (not_excluded < wanted).any() else []
    if (allowed < np.minimum(not_excluded, wanted)).any():
        causes.append(setting("min_relevance") if settings.min_relevance is not None else "negative scores")
    progress.caution(
        f"Because of {' and '.join(causes)}, {(cut & (allowed > 0)).sum():,} of the {len(cut):,} users get lists "
        f"shorter than {settings.positions}, and {(cut & (allowed == 0)).sum():,} get no list. "
        f"One of them is {scores.user_ids[int(cut.argmax())]!r}. Sorting by score is cut short too, "
        "so the costs shown leave that loss out."
    )


def _count_pairs(market: Market) -> Ints:
    """Count each user's scored pairs, those not excluded, the negative ones among those, and the allowed ones."""
    counts = []
    for _, piece in market.pieces():
        screened = piece.relevance
        assert isinstance(screened, Screened)
        scored = replace(screened, excluded=None).read_scores()
        left = screened.without_excluded(scored)
        present = left.values > -np.inf
        # Every calibrated score is allowed unless there is a threshold, which spares looking them all up.
        allowed = present if screened.calibration and not screened.least else screened.screen(left).values >= 0
        masks = scored.values > -np.inf, present, present & (left.values < 0), allowed
        counts.append([count_per_user(scored, mask) for mask in masks])
    return np.concatenate(counts, axis=1)
