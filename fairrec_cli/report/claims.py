"""The orders among published figures beside our results, as a table and in sentences."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from ..measure.paired import LEVEL, ROUNDING, WITHIN_CHANCE
from ..papers.claims import NOT_JUDGED, Claim
from ..papers.published import AGREES, DISAGREES
from ..runtime.words import counted, series
from .list_tables import label_of
from .table import Alarm, Best, Cell, ReportTable, columns, fixed

_LEAST_P = 0.001


def mark_verdict(verdict: str) -> str:
    """Make a disagreement with a paper stand out."""
    return Alarm(verdict) if verdict == DISAGREES else verdict


def claim_tables(claims: Sequence[Claim], source: str, how_tested: str, why_not_judged: str) -> list[ReportTable]:
    """Return the table of the orders in a source of figures, if any were checked."""
    rows: list[list[Cell]] = []
    for name, own in groupby(claims, lambda claim: claim.data_name):
        rows += [[Best(f"On {name}:"), "", "", "", ""], *map(_row, own)]
    verdicts, notes = {claim.verdict for claim in claims}, []
    if verdicts - {NOT_JUDGED}:
        notes.append(f"An order agrees or disagrees only if p is under {LEVEL:.2f}. {how_tested}")
    if NOT_JUDGED in verdicts:
        notes.append(why_not_judged)
    headings = columns("published order", "ours", "by", "p", "verdict")
    return [ReportTable(f"Orders in {source}", headings, rows, notes)] if claims else []


def _row(claim: Claim) -> list[Cell]:
    lead, _, p_value = claim.lead
    ours = "equal" if abs(lead) < ROUNDING else "same" if lead > 0 else "reversed"
    written_p = f"<{_LEAST_P}" if p_value is not None and p_value < _LEAST_P else fixed(p_value, 3)
    order = f"{label_of(claim.figure)}: {claim.lower} < {claim.higher}"
    return [order, ours, fixed(abs(lead)), written_p, mark_verdict(claim.verdict)]


def claim_sentences(claims: Sequence[Claim], source: str) -> list[str]:
    """Count the verdicts on the orders in a source of figures, if any were checked."""
    count = Counter(claim.verdict for claim in claims)
    words = {
        AGREES: "bear out {}",
        DISAGREES: "reverse {}",
        WITHIN_CHANCE: "leave {} within chance",
        NOT_JUDGED: "cannot judge {}",
    }
    if not (parts := [phrase.format(count[verdict]) for verdict, phrase in words.items() if count[verdict]]):
        return []
    return [f"Of {counted(len(claims), 'order')} of two methods in {source}, our results {series(parts, len(words))}."]


def reversed_claims(claims: Sequence[Claim], source: str) -> list[str]:
    """Name each order that our results reverse beyond chance."""
    return [
        f"On {claim.data_name}, {source} has {claim.lower} below {claim.higher} in {label_of(claim.figure)}. "
        f"Ours disagrees: it is {fixed(-claim.lead.mean)} above, which is beyond chance."
        for claim in claims
        if claim.verdict == DISAGREES
    ]
