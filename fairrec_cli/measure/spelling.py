"""Refuse two tables that spell their ids differently, as every figure that joins them would be wrong."""

from ..data.ids import spelling_hint
from ..runtime.errors import FairrecError


def require_same_spelling(table: str, strangers: list[str], others: list[str], known: list[str]) -> None:
    """Refuse ids that match none of the `known` ones, but nearly match some `others` among those.

    Where the known ids themselves differ only in letter case, as short codes do, a near miss is chance.
    """
    if (hint := spelling_hint(strangers, others)) and len(set(map(str.lower, known))) == len(known):
        raise FairrecError(
            f"{table} seems to spell ids otherwise than another input does.{hint} "
            "Spell them alike in every table, or rename one if they are different."
        )
