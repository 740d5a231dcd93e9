"""From the totals of what was shown to the figures of a `ListMetrics`."""

from dataclasses import replace

import numpy as np

from ..runtime.arrays import Categorical, Floats, Mask, tally
from .dependence import dependence
from .inequality import inequality
from .metrics import ItemGroup, ListMetrics, UserGroup
from .population import Population
from .quality import UserScores, quality, user_scores
from .totals import Totals
from .verdicts import Permutations, dependence_verdict, gap_verdict

_UNFILLED = 1e-3
"""The part of its positions that a list may lack and still be full, as probabilities may have been rounded."""


def measure(
    population: Population, totals: Totals, reference: Totals | None = None, permutations: Permutations | None = None
) -> ListMetrics:
    """Return what some lists, or a policy in expectation, deliver to a population.

    Changes in quality are relative to `reference`, paired by user. The verdicts on user groups, which cost far more
    than all the rest, are given only with `permutations`, and need totals that kept their rows.
    """
    positions = len(totals.curve)
    delivery = ListMetrics(
        users_without_list=int((totals.filled == 0).sum()),
        short_lists=int(((totals.filled > 0) & (totals.filled < positions - min(_UNFILLED * positions, 0.5))).sum()),
        repeated_items=totals.repeats,
        unmatched=population.unmatched,
    )
    delivery = _with_exposure(delivery, population, totals)
    scores, reference_scores = _scores(population, totals), _scores(population, reference)
    if scores:
        delivery = replace(delivery, **vars(quality(scores, reference_scores)))
    if not (group := population.user_group):
        return delivery
    judged = group.codes[population.held_out.rows > 0] if population.held_out else group.codes[:0]
    user_groups = _user_groups(group, totals.filled == 0, Categorical(judged, group.names), scores, reference_scores)
    means = [one.ndcg for one in user_groups if one.ndcg is not None]
    delivery = replace(
        delivery,
        user_groups=user_groups,
        ndcg_gap=max(means) - min(means) if len(means) > 1 and any(means) else None,
        dependence=dependence(totals.group_exposure[:-1]),
        provider_dependence=_provider_dependence(population.provider, totals.group_exposure[:-1]),
    )
    if permutations and delivery.dependence is not None:
        verdict, chance = dependence_verdict(totals, group, permutations)
        delivery = replace(delivery, dependence_verdict=verdict, dependence_chance=chance)
    if permutations and scores and delivery.ndcg_gap is not None:
        verdict = gap_verdict(scores.ndcg, Categorical(judged, group.names), permutations)
        delivery = replace(delivery, ndcg_gap_verdict=verdict)
    return delivery


def _with_exposure(delivery: ListMetrics, population: Population, totals: Totals) -> ListMetrics:
    """Add the figures of items, of their groups and of providers."""
    on_offer = (len(population.user_ids) + totals.further_lists) * float(totals.curve.sum())
    items = inequality(totals.exposure, on_offer)
    delivery = replace(
        delivery,
        catalogue_items=len(population.item_ids),
        catalogue_given=population.catalogue_given,
        item_gini=items.gini,
        item_coverage=items.coverage,
        item_meaningful_share=items.meaningful_share,
        item_worst_off_share=items.worst_off_share,
        item_lorenz=items.lorenz,
        worst_off_share=items.worst_off_share,
        item_groups=_item_groups(population.item_group, totals.exposure) if population.item_group else [],
    )
    if not population.provider:
        return delivery
    providers = inequality(_sum_by(population.provider, totals.exposure), on_offer)
    return replace(
        delivery,
        catalogue_providers=len(population.provider.names),
        provider_gini=providers.gini,
        provider_coverage=providers.coverage,
        provider_meaningful_share=providers.meaningful_share,
        provider_worst_off_share=providers.worst_off_share,
        provider_lorenz=providers.lorenz,
        worst_off_share=providers.worst_off_share,
    )


def _sum_by(owner: Categorical, amounts: Floats | Mask) -> Floats:
    """Add up amounts for each name. A spare place at the end takes those whose code is -1."""
    return tally(owner.codes, len(owner.names) + 1, amounts.astype(float, copy=False))[:-1]


def _sizes(group: Categorical) -> list[int]:
    return list(tally(group.codes, len(group.names) + 1)[:-1].tolist())


def _item_groups(group: Categorical, exposure: Floats) -> list[ItemGroup]:
    shares, shown = _sum_by(group, exposure) / (exposure.sum() or 1), _sum_by(group, exposure > 0)
    return [
        ItemGroup(
            group=name,
            items=size,
            catalogue_share=size / len(exposure),
            exposure_share=float(shares[code]),
            coverage=float(shown[code]) / size,
        )
        for code, (name, size) in enumerate(zip(group.names, _sizes(group), strict=True))
    ]


def _scores(population: Population, totals: Totals | None) -> UserScores | None:
    """Return the scores of the users who have held-out rows."""
    if not population.held_out or not totals:
        return None
    judged = population.held_out.rows > 0
    return user_scores(totals.dcg[judged], totals.hits[judged], population.held_out.rows[judged], len(totals.curve))


def _user_groups(
    group: Categorical, unserved: Mask, judged: Categorical, scores: UserScores | None, reference: UserScores | None
) -> list[UserGroup]:
    """`group` and `unserved` cover all users. `judged` has the groups of those with held-out rows, as scores do."""
    without_list, user_groups = _sum_by(group, unserved), []
    for code, (name, size) in enumerate(zip(group.names, _sizes(group), strict=True)):
        figures = UserGroup(group=name, users=size, users_without_list=int(without_list[code]))
        if scores:
            members = np.flatnonzero(judged.codes == code)
            own = quality(scores.take(members), reference.take(members) if reference else None)
            figures = replace(figures, **vars(own))
        user_groups.append(figures)
    return user_groups


def _provider_dependence(provider: Categorical | None, group_exposure: Floats) -> float | None:
    return dependence(np.array([_sum_by(provider, exposure) for exposure in group_exposure])) if provider else None
