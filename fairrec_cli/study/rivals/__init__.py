"""The re-rankers that a study compares with. Each is written to the same hook as a user's plug-in."""

from collections.abc import Callable

import pandas as pd

from . import det_const_sort, fa_ir, mmr, p_mmf, popularity_penalty, round_robin

RIVALS: dict[str, Callable[..., pd.DataFrame]] = {
    "mmr": mmr.rerank,
    "popularity-penalty": popularity_penalty.rerank,
    "round-robin": round_robin.rerank,
    "det-const-sort": det_const_sort.rerank,
    "fa-ir": fa_ir.rerank,
    "p-mmf": p_mmf.rerank,
}
