"""Which of the points tried to use, why, and the command that writes its lists."""

import shlex
from collections.abc import Iterator
from itertools import count

from ..ranking.problem import GENERAL_METHOD
from ..ranking.record import RankRecord
from ..runtime.errors import Keywords, flag_of, setting
from .costs import NO_WELFARE, Policies, fairness_gained
from .list_findings import accuracy_change
from .page import NO_CHART, Answer, Question
from .table import share

USUAL_MARGIN = 0.05
"""As much of the held-out quality as the usual floor gives up of the utility."""
_OF_THE_WHOLE_RUN = {flag_of(name) for name in ("keep_utility", "method", "eps", "policy", "ranker")}
"""The flags, each with a value, that the command for one point's lists leaves out."""


def fairest_within(policies: Policies, margin: float) -> RankRecord | None:
    """Return the fairest point whose measured loss of NDCG, against the plain sort, is at most the margin."""
    return next((point for point in _points(policies) if _loss(point) <= margin), None)


def recommendation(policies: Policies, margin: float) -> Answer:
    """Name that point, say why it is the one, and give its command. Without held-out rows, there is nothing to say."""
    points, chosen, limit = _points(policies), policies.recommended, f"{100 * margin:g}%"
    if not points:
        return Answer(Question.RECOMMENDATION, [])
    if chosen is None:
        nearest = min(points, key=_loss)
        sentences = [
            f"None of those tried: each loses more than the margin of {limit} in quality on held-out rows.",
            f"The nearest is '{policies.label(nearest)}'. {_gain_and_loss(policies, nearest)}",
            f"{_way_into(margin, policies)}, or give the report a wider {setting('margin')}.",
        ]
        return Answer(Question.RECOMMENDATION, sentences, NO_CHART)
    within = f"loss of quality on held-out rows is within the margin of {limit}"
    why = f"It is the fairest of the {len(points)} points tried whose {within}" if points[1:] else f"Its {within}"
    introduction, command = _how_to_write(chosen)
    sentences = [
        f"Use '{policies.label(chosen)}'. {why}.",
        _gain_and_loss(policies, chosen),
        " ".join(_alternatives(policies, points, chosen, margin)),
        introduction,
    ]
    return Answer(Question.RECOMMENDATION, list(filter(None, sentences)), "trade-off", command=command)


def _points(policies: Policies) -> list[RankRecord]:
    """Return, from the fairest down, the lists that were measured on held-out rows and that one command can write.

    Lists that miss a limit are not written, and the paper's problem by itself gives a policy.
    """
    points = [
        record
        for record in policies.alternatives
        if record.has_whole_lists and record.ndcg_change is not None and not record.problem.is_the_papers
        if all(check.met for check in record.requirements)
    ]
    sign = -1 if policies.higher_is_fairer else 1
    return sorted(points, key=lambda point: (sign * (getattr(point, policies.headline) or 0.0), _loss(point)))


def _loss(point: RankRecord) -> float:
    return -(point.ndcg_change or 0.0)


def _gain_and_loss(policies: Policies, point: RankRecord) -> str:
    gain = fairness_gained(policies, point)
    return f"Against sorting by score, it {gain}. " * bool(gain) + accuracy_change(point)


def _way_into(margin: float, policies: Policies) -> str:
    if (alone := policies.rules_only) and _loss(alone) > margin:
        return f"The rules for each list lose {share(_loss(alone))} by themselves, so no floor will help. Ease a rule"
    return f"Try a higher {setting('keep_utility')}{', ease a rule' * policies.has_rules}"


def _is_surely_within(point: RankRecord, margin: float) -> bool:
    return bool(point.ndcg_change_interval and -point.ndcg_change_interval[0] <= margin)


def _alternatives(policies: Policies, points: list[RankRecord], chosen: RankRecord, margin: float) -> Iterator[str]:
    """Say which point is safer, if the chosen one may pass the margin, and what the next fairer one would lose."""
    if not _is_surely_within(chosen, margin):
        yield "So its true loss may be past the margin."
        if safer := next((point for point in points if _is_surely_within(point, margin)), None):
            yield f"The fairest point that is within it at both ends of its range is '{policies.label(safer)}'."
        else:
            yield "The held-out rows rule that out for none of the points."
    if fairer := points[: points.index(chosen)]:
        label, loss = policies.label(fairer[-1]), share(_loss(fairer[-1]))
        yield f"The next fairer point, '{label}', is past the margin, with a loss of {loss}."
    elif chosen.problem.keep_utility and chosen.problem.welfare != NO_WELFARE:
        yield "Nothing fairer was tried that could be written, so a lower floor may fit the margin too."


def _how_to_write(point: RankRecord) -> tuple[str, str | None]:
    """Return a sentence, and the command that it introduces if the point came from one."""
    floor = point.problem.keep_utility
    if point.command is None:
        alone = "" if floor is None else f" with {Keywords().setting('keep_utility', floor)} alone"
        return f"For those lists, make the same call of `rank`{alone}, and take its `lists()`.", None
    given = shlex.split(point.command)
    flags = {word.partition("=")[0] for word in given}
    if flag_of("lists") in flags:
        return "Those lists were written by this command:", point.command
    kept, words = [], iter(given)
    for word in words:
        if word in _OF_THE_WHOLE_RUN:
            next(words)
        elif word.partition("=")[0] not in {*_OF_THE_WHOLE_RUN, flag_of("json")}:
            kept.append(word)
    kept += [flag_of("method"), GENERAL_METHOD] * (flag_of("method") in flags)
    kept += [] if floor is None else [flag_of("keep_utility"), repr(floor)]
    names = (f"fair-lists{f'-{number}' * (number > 1)}.csv" for number in count(1))
    kept += [flag_of("lists"), next(name for name in names if name not in point.command)]
    return "This command writes those very lists, from the same folder and files:", shlex.join(kept)
