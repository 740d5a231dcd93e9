"""A paper's claims beside our results, as a table and in sentences."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from ..papers.claims import AGREES, DISAGREES, NOT_JUDGED, WITHIN_CHANCE, Claim
from ..runtime.words import counted, series
from .table import MISSING, Best, Cell, ReportTable, columns, fixed, mark_verdict

_FIGURES = {
    "ks": "KS",
    "mae": "MAE",
    "user_utility": "utility",
    "mean_max_envy": "envy",
    "better_off": "better off",
    "worse_off": "worse off",
}
_LEAST_P = 0.001


def claim_tables(claims: Sequence[Claim], paper: str, test: str, why_not_judged: str) -> list[ReportTable]:
    """Return the table of a paper's claims, if any were checked. `test` says in words how they were."""
    rows: list[list[Cell]] = []
    for where, own in groupby(claims, lambda claim: claim.where):
        rows += [[Best(f"On {where}:"), "", "", "", ""], *map(_row, own)]
    notes = []
    if judged := sum(claim.verdict != NOT_JUDGED for claim in claims):
        notes.append(
            f"p is from {test}, corrected for {counted(judged, 'test')} by Holm's rule. "
            "An order agrees or disagrees only if p is under 0.05."
        )
    if judged < len(claims):
        notes.append(why_not_judged)
    headings = columns("the paper's order", "ours", "by", "p", "verdict")
    return [ReportTable(f"The claims of {paper}", headings, rows, notes)] if claims else []


def _row(claim: Claim) -> list[Cell]:
    ours = "equal" if abs(claim.lead) < 1e-12 else "same" if claim.lead > 0 else "reversed"
    p_value = MISSING if claim.p_value is None else fixed(claim.p_value, 3)
    if claim.p_value is not None and claim.p_value < _LEAST_P:
        p_value = f"<{_LEAST_P}"
    order = f"{_FIGURES[claim.figure]}: {claim.lower} < {claim.higher}"
    return [order, ours, fixed(abs(claim.lead)), p_value, mark_verdict(claim.verdict)]


def claim_sentences(claims: Sequence[Claim], paper: str) -> list[str]:
    """Count the verdicts on a paper's claims, if any were checked."""
    count = Counter(claim.verdict for claim in claims)
    words = {
        AGREES: "bear out {}",
        DISAGREES: "reverse {}",
        WITHIN_CHANCE: "leave {} within chance",
        NOT_JUDGED: "cannot judge {}",
    }
    if not (parts := [phrase.format(count[verdict]) for verdict, phrase in words.items() if count[verdict]]):
        return []
    which = f"{counted(len(claims), 'claim')} in {paper} that one method is ahead of another"
    return [f"Of {which}, our results {series(parts, len(words))}."]


def reversed_claims(claims: Sequence[Claim], paper: str) -> list[str]:
    """Name each claim that our results reverse beyond chance."""
    return [
        f"On {claim.where}, {paper} has {claim.lower} below {claim.higher} in {_FIGURES[claim.figure]}. "
        f"Ours disagrees: it is {fixed(-claim.lead)} above, which is beyond chance."
        for claim in claims
        if claim.verdict == DISAGREES
    ]
