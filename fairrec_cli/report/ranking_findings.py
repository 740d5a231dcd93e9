"""What the policies of a market show, in plain sentences: what a change buys, who pays, and what to beware of."""

from collections.abc import Sequence

from ..fairness.significance import SMALL_GROUP
from ..measure.metrics import UserGroup
from ..ranking.record import RankRecord
from ..runtime.errors import setting
from . import delivery_findings
from .cost_tables import alternatives, unfairness
from .delivery_tables import change, share
from .ranking_published import PublishedRow, by_market
from .ranking_studies import floor_of, is_papers_market
from .studies import Study

_NASH_METHODS = ("block-ascent", "sinkhorn")
_MOST_DESCRIBED = 3
_ALL_BUT_WHOLE = 0.999
_HARMED_USER = 0.499
"""Under half, with room for rounding."""
_WORSE_OFF = "worse off than random lists would"


def today(study: Study[RankRecord]) -> list[str]:
    """Describe what sorting by score delivers. Like `cost` and `who_pays`, it takes the policies to serve."""
    most_useful = _most_useful(study)
    return delivery_findings.findings("Sorting by score", most_useful) if most_useful else []


def cost(study: Study[RankRecord]) -> list[str]:
    """Say what the gentlest and the boldest policy buy, and at what price."""
    return [_cost_of(study, record) for record in _gentlest_and_boldest(study)] + _draws(study)


def _gentlest_and_boldest(study: Study[RankRecord]) -> list[RankRecord]:
    """Return the policies to speak of, or of many the first and last. They are the general solver's, if it ran."""
    others = alternatives(study)
    others = [record for record in others if record.method == "block-ascent"] or others
    return others if len(others) <= _MOST_DESCRIBED else [others[0], others[-1]]


def _cost_of(study: Study[RankRecord], record: RankRecord) -> str:
    unfair, before = unfairness(record), _most_useful(study)
    kept = f"{share(record.utility_kept)} of the {'expected hits' if record.params.get('calibrated') else 'utility'}"
    if before is None or unfair.of(before) is None or unfair.of(record) is None:
        return f"{study.label(record)} keeps {kept}.{_quality_of(record)}"
    subject = f"{study.label(record)} keeps {kept}. It" if floor_of(record) is None else f"Keeping {kept}"
    gain = f"takes the {unfair.name} from {unfair.of(before):.3f} to {unfair.of(record):.3f}"
    seen_before, seen = share(unfair.poorer_half(before)), share(unfair.poorer_half(record))
    if seen != seen_before:
        gain += f", and the less shown half's share of exposure from {seen_before} to {seen}"
    return f"{subject} {gain}.{_quality_of(record)}"


def _quality_of(record: RankRecord) -> str:
    if record.ndcg_change is None:
        return ""
    moved = f" Accuracy (NDCG) changes by {change(record.ndcg_change)}"
    if record.ndcg_change_interval is None:
        return f"{moved}, on too few hits to be sure."
    low, high = record.ndcg_change_interval
    moved += f", likely {change(low)} to {change(high)}"
    sentence = f"{moved}, so it may be chance." if low < 0 < high else f"{moved}."
    if record.params.get("calibrated"):
        sentence += f" Held-out hits (DCG) change by {change(record.dcg_change)}."
    return sentence


def who_pays(study: Study[RankRecord]) -> list[str]:
    """Say what the worst-served users give up, and under the boldest policy each group of users."""
    if not (records := _gentlest_and_boldest(study)):
        return []
    groups = _groups_quality(records[-1].user_groups) or _groups_utility(records[-1])
    return [_worst_served(study, records), *(f"Under '{study.label(records[-1])}', {sentence}" for sentence in groups)]


def _worst_served(study: Study[RankRecord], records: Sequence[RankRecord]) -> str:
    losses = [
        (study.label(record), share(record.fifth_percentile_kept))
        for record in records
        if (record.fifth_percentile_kept or 0) < _ALL_BUT_WHOLE
    ]
    if not losses:
        return f"Under '{study.label(records[-1])}', nineteen users in twenty keep all but a trace of their utility."
    (label, kept), *bolder = losses
    others = "".join(f", and under '{name}' at most {less}" for name, less in bolder)
    return f"Under '{label}', one user in twenty keeps at most {kept} of their own best utility{others}."


def harmed_users(study: Study[RankRecord]) -> list[str]:
    """Name the gentlest solved policy that takes most of some user's utility, and the remedy."""
    for label, record in zip(study.labels, study.records, strict=True):
        if record.method in _NASH_METHODS and (record.least_kept or 0) < _HARMED_USER:
            return [
                f"Under '{label}', the worst-served user keeps only {share(record.least_kept)} of their best utility. "
                f"{setting('keep_each', 0.8)} would keep 80% for each."
            ]
    return []


def _groups_quality(groups: Sequence[UserGroup]) -> list[str]:
    known = sorted(
        (group.ndcg_change, group.ndcg_change_interval, group.group)
        for group in groups
        if group.ndcg_change is not None and group.ndcg_change_interval and (group.held_out_users or 0) > SMALL_GROUP
    )
    if len(known) < 2:
        return []
    (least, (_, worst_at_best), worst), (most, (best_at_worst, _), best) = known[0], known[-1]
    sentence = (
        f"the change in quality runs from {change(least)} for the group {worst!r} to {change(most)} for {best!r}."
    )
    return [
        f"{sentence} Their intervals overlap, so that may be chance." if worst_at_best >= best_at_worst else sentence
    ]


def _groups_utility(record: RankRecord) -> list[str]:
    if len(kept := sorted((group.utility_kept, group.group) for group in record.user_group_utility)) < 2:
        return []
    (least, worst), (most, best) = kept[0], kept[-1]
    if share(least) == share(most):
        return [f"every group keeps {share(least)} of its utility."]
    return [f"the utility kept runs from {share(least)} for the group {worst!r} to {share(most)} for {best!r}."]


def welfare(study: Study[RankRecord]) -> list[str]:
    """Say, in the paper's terms, what Nash welfare does for the items of any market, and what it costs the users."""
    solved = [record for record in study.records if record.method in _NASH_METHODS and not floor_of(record)]
    others = [record for record in study.records if record.method not in ("max-relevance", "uniform")]
    sentences = []
    if most_useful := _most_useful(study):
        sentences.append(f"Sorting by relevance leaves {share(most_useful.worse_off)} of the items {_WORSE_OFF}.")
    for record in (solved or others)[:1]:
        sentences.append(
            f"{study.label(record)} leaves {share(record.worse_off)} worse off and {share(record.better_off)} better "
            f"off, and keeps {share(record.utility_kept)} of the users' utility."
        )
    return sentences


def beside_paper(rows: Sequence[PublishedRow]) -> list[str]:
    """Say how many of the published rows agree, and what each market shows."""
    if not rows:
        return []
    agreeing = sum(row.verdict == "agrees" for row in rows)
    sentences = [f"{agreeing} of the {len(rows)} results compared with the ranking paper agree with it."]
    for title, own in by_market(rows).items():
        ours = {row.method: row.ours for row in own}
        before, after = ours.get("max-relevance"), next((ours[name] for name in _NASH_METHODS if name in ours), None)
        if before and after:
            sentences.append(
                f"On {title}, sorting by relevance leaves {share(before.worse_off)} of the items {_WORSE_OFF}. "
                f"Nash welfare leaves {share(after.worse_off)}, and keeps "
                f"{share(after.user_utility / before.user_utility)} of the users' utility."
            )
    return sentences


def warnings(study: Study[RankRecord]) -> list[str]:
    """Say what in a market's policies, or in their inputs, makes the figures less than they seem."""
    found = [*study.first.cautions, *delivery_findings.population_cautions(study.first)]
    for label, record in zip(study.labels, study.records, strict=True):
        if record.method in ("max-relevance", "evaluated"):
            found += delivery_findings.cautions(label, record)
        if not record.converged:
            found.append(f"{label} ran out of iterations, so it may be less fair than it could be.")
    return found


def missed_limits(study: Study[RankRecord]) -> list[str]:
    """Name each policy that misses a limit that it was held to."""
    return [
        sentence
        for label, record in zip(study.labels, study.records, strict=True)
        for sentence in delivery_findings.gate_cautions(label, record.requirements)
    ]


def _draws(study: Study[RankRecord]) -> list[str]:
    """Say what the lists that were written deliver, as one draw is less even than the average."""
    sentences = []
    for record in _gentlest_and_boldest(study):
        unfair = unfairness(record)
        if record.lists and (drawn := unfair.of(record.lists)) is not None:
            shown = share(getattr(record.lists, f"{unfair.unit}_coverage"))
            sentences.append(
                f"Those are averages over draws. In the lists written for '{study.label(record)}', "
                f"the {unfair.name} is {drawn:.3f}, "
                f"and {shown} of the {unfair.unit}s are shown."
            )
    return sentences


def unmeasured_cost(study: Study[RankRecord]) -> list[str]:
    """Warn if the only cost on show is in the scores' own units."""
    first = study.first
    if first.ndcg is not None or first.params.get("calibrated") or is_papers_market(first) or not alternatives(study):
        return []
    return ["The cost was not measured on what users really chose. Clicks may fall by much more than the utility does."]


def _most_useful(study: Study[RankRecord]) -> RankRecord | None:
    return next((record for record in study.records if record.method == "max-relevance"), None)
