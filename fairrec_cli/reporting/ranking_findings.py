"""What a market's policies show, in plain sentences: how unequal today's lists are, what a change buys, who pays."""

from ..evaluation.rank_record import RankRecord
from . import delivery_findings
from .cost_tables import worth_serving
from .delivery_tables import share
from .studies import Study

_TODAY = "Sorting by score"


def findings(study: Study[RankRecord]) -> list[str]:
    """Describe the most useful lists in full, and each other policy by how it differs from them."""
    records = worth_serving(study)
    today = next((record for record in records if record.method == "max-relevance"), None)
    sentences = delivery_findings.findings(_TODAY, today) if today else []
    for record in records:
        if record is not today:
            compared = delivery_findings.comparison(study.label(record), record, _TODAY.lower(), today)
            sentences.append(f"{compared} {_utility(record)}".strip())
    return sentences


def _utility(record: RankRecord) -> str:
    what = "the expected hits" if record.params.get("calibrated") else "the utility in the scores' own units"
    return f"It keeps {share(record.utility_kept)} of {what}, and the worst-served user {share(record.least_kept)}."


def warnings(study: Study[RankRecord]) -> list[str]:
    """Say what in the policies, or in their inputs, makes the figures less than they seem."""
    records = worth_serving(study)
    found = delivery_findings.population_cautions(records[0]) if records else []
    for record in records:
        label = study.label(record)
        if record.method in ("max-relevance", "evaluated"):
            found += delivery_findings.cautions(label, record)
        if not record.converged:
            found.append(f"{label} ran out of iterations, so it may be less fair than it could be.")
        if missed := [check.requirement for check in record.requirements if not check.met]:
            found.append(f"{label} does not meet {' or '.join(missed)}.")
    return found
