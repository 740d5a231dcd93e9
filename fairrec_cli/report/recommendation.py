"""Which of the points tried to use, why, and the command that writes its lists."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from ..ranking.problem import GENERAL_METHOD
from ..ranking.record import RankRecord
from ..runtime.errors import Keywords, flag_of, setting
from ..runtime.words import listing
from .costs import NO_WELFARE, Policies, fairness_gained
from .list_findings import accuracy_change
from .page import NO_CHART, Answer, Question
from .table import share

USUAL_MARGIN = 0.05
"""As much of the held-out quality as the usual floor gives up of the utility."""
_OF_THE_WHOLE_RUN = {flag_of(name) for name in ("keep_utility", "method", "eps", "policy", "ranker")}
"""The flags, each with a value, that the command for one point's lists leaves out."""


def with_a_choice(policies: Policies, margin: float) -> Policies:
    """Choose the fairest point whose measured loss of NDCG is within the margin, or else the one that loses least."""
    policies, points = replace(policies, margin=margin), _points(policies)
    nearest = min(points, key=_loss, default=None)
    return replace(policies, chosen=next(filter(policies.is_within_margin, points), nearest))


def recommendation(policies: Policies) -> Answer:
    """Name that point, say why it is the one, and give its command. Without held-out rows, there is nothing to say."""
    if (margin := policies.margin) is None:
        return Answer(Question.RECOMMENDATION, [])
    points, chosen, limit = _points(policies), policies.chosen, f"{100 * margin:g}%"
    missing_a_limit = [policies.label(point) for point in _tried(policies) if not _meets_its_limits(point)]
    passed_over = (
        [f"Passed over for missing a limit that you set: {listing(missing_a_limit)}."] if missing_a_limit else []
    )
    if chosen is None:
        return Answer(Question.RECOMMENDATION, ["None of those tried.", *passed_over] if passed_over else [], NO_CHART)
    which = "that meet your limits" if passed_over else "in this run"
    if not policies.recommended:
        sentences = [
            f"None. All the lists {which} lose more than the margin of {limit} in quality on held-out rows.",
            f"The nearest is '{policies.label(chosen)}'. {_gain_and_loss(policies, chosen)}",
            *passed_over,
            f"{_what_to_try(policies, margin)}, or give the report a wider {setting('margin')}.",
        ]
        return Answer(Question.RECOMMENDATION, sentences, "trade-off")
    within = f"loss of quality on held-out rows is within the margin of {limit}"
    why = f"Of the {len(points)} points {which}, it is the fairest whose {within}" if points[1:] else f"Its {within}"
    introduction, command = _how_to_write(chosen, margin)
    sentences = [
        f"Use '{policies.label(chosen)}'. {why}.",
        _gain_and_loss(policies, chosen),
        " ".join([*_alternatives(policies, points, chosen, margin), *passed_over]),
        introduction,
    ]
    return Answer(Question.RECOMMENDATION, list(filter(None, sentences)), "trade-off", command=command)


def _tried(policies: Policies) -> list[RankRecord]:
    """Return the whole lists that were measured on held-out rows. The paper's problem by itself gives a policy."""
    return [
        record
        for record in policies.alternatives
        if record.has_whole_lists and record.ndcg_change is not None and not record.problem.is_the_papers
    ]


def _meets_its_limits(point: RankRecord) -> bool:
    return all(check.met for check in point.requirements)


def _points(policies: Policies) -> list[RankRecord]:
    """Return, from the fairest down, the lists that one command can write. It writes none that miss a limit."""
    sign = -1 if policies.higher_is_fairer else 1
    points = filter(_meets_its_limits, _tried(policies))
    return sorted(points, key=lambda point: (sign * (getattr(point, policies.headline) or 0.0), _loss(point)))


def _loss(point: RankRecord) -> float:
    return -(point.ndcg_change or 0.0)


def _gain_and_loss(policies: Policies, point: RankRecord) -> str:
    gain, loss = fairness_gained(policies, point), accuracy_change(point)
    return f"Against sorting by score, it {gain}. {loss}" if gain else loss


def _what_to_try(policies: Policies, margin: float) -> str:
    if not (alone := policies.rules_only):
        return f"Try a higher {setting('keep_utility')}"
    if _loss(alone) > margin:
        return f"The rules for each list lose {share(_loss(alone))} by themselves, so no floor will help. Ease a rule"
    return f"Try a higher {setting('keep_utility')}, ease a rule"


def _is_surely_within(point: RankRecord, margin: float) -> bool:
    return bool(point.ndcg_change_interval and -point.ndcg_change_interval[0] <= margin)


def _alternatives(policies: Policies, points: list[RankRecord], chosen: RankRecord, margin: float) -> Iterator[str]:
    """Say which point is safer, if the chosen one may pass the margin, and what the next fairer one would lose."""
    if not _is_surely_within(chosen, margin):
        yield "So its true loss may be past the margin."
        if safer := next((point for point in points if _is_surely_within(point, margin)), None):
            yield f"The fairest point that is within it at both ends of its range is '{policies.label(safer)}'."
        else:
            yield "No point is surely within it."
    if fairer := points[: points.index(chosen)]:
        label, loss = policies.label(fairer[-1]), share(_loss(fairer[-1]))
        yield f"The next fairer point, '{label}', is past the margin, with a loss of {loss}."
    elif chosen.problem.keep_utility and chosen.problem.welfare != NO_WELFARE:
        yield "A lower floor would be fairer still, and may fit the margin too."


def _how_to_write(point: RankRecord, margin: float) -> tuple[str, str | None]:
    """Return a sentence, and the command that it introduces if the point came from one.

    Its limit keeps it from writing lists past the margin, should the rules or the scores have changed since.
    """
    floor = point.problem.keep_utility
    if point.command is None:
        alone = "" if floor is None else f" with {Keywords().setting('keep_utility', floor)} alone"
        return f"For those lists, make the same call of `rank`{alone}, and take its `lists()`.", None
    words = shlex.split(point.command)
    flags = {word.partition("=")[0] for word in words}
    words = _without_flags_of_the_whole_run(words)
    if flag_of("method") in flags:
        words += [flag_of("method"), GENERAL_METHOD]
    if floor is not None:
        words += [flag_of("keep_utility"), repr(floor)]
    if (limit := f"ndcg_change>={-margin!r}") not in words:
        words += [flag_of("require"), limit]
    if flag_of("lists") not in flags:
        words += [flag_of("lists"), f"lists-{point.key[-6:]}.csv"]  # a name that no other lists have
    return "This command writes those very lists, as long as its files are unchanged:", shlex.join(words)


def _without_flags_of_the_whole_run(words: list[str]) -> list[str]:
    kept, remaining = [], iter(words)
    for word in remaining:
        if word in _OF_THE_WHOLE_RUN:
            next(remaining)  # its value
        elif word.partition("=")[0] not in {*_OF_THE_WHOLE_RUN, flag_of("json")}:
            kept.append(word)
    return kept
