"""The order of `rank` records, and what to call each."""

from collections.abc import Sequence

from ..evaluation.rank_record import RankRecord
from ..evaluation.records import Params
from ..papers.published import SIZE_STUDY
from ..ranking.solvers import SOLVERS
from .studies import Study, numbers_in, place_in, side_by_side, varying_params, written_param

_MARKET_PARAMS = ("exposure", "min_relevance", "include_rated")
_USUAL_PARAMS: Params = {"tol": 1e-4, "eps": 1.0}


def is_size_study(record: RankRecord) -> bool:
    """Whether the record only times a solver, for the ranking paper's figure of time against size."""
    return SIZE_STUDY.items() <= record.params.items()


def ranking_studies(records: Sequence[RankRecord]) -> list[Study[RankRecord]]:
    """Gather the records by their market and seed, keeping their order."""
    compared = [record for record in records if not is_size_study(record)]
    return [
        Study(name, _conditions(members[0]), members, _labels(members))
        for name, members in side_by_side(compared, _market_of, seed_makes_data=True)
    ]


def in_report_order(records: Sequence[RankRecord]) -> list[RankRecord]:
    """Order the records by their market, and then by their method and its settings."""
    return sorted(
        records,
        key=lambda record: (
            record.task,
            record.seed,
            record.fingerprint,
            place_in(SOLVERS, record.method),
            numbers_in(record.params),
        ),
    )


def _market_of(record: RankRecord) -> tuple[object, ...]:
    return record.users, record.items, record.positions, *(str(record.params.get(name)) for name in _MARKET_PARAMS)


def _conditions(record: RankRecord) -> list[str]:
    params = record.params
    conditions = [f"{record.users:,} users × {record.items:,} items, K = {record.positions}"]
    conditions.append(f"{params.get('exposure')} exposure")
    if params.get("min_relevance"):
        conditions.append(f"relevance from {params['min_relevance']}")
    if params.get("include_rated"):
        conditions.append("rated items included")
    return conditions


def _labels(records: list[RankRecord]) -> list[str]:
    varying = varying_params(records)

    def label(record: RankRecord) -> str:
        words = [record.method]
        for name, value in record.params.items():
            if name == "file":
                words.append(str(value))
            elif name == "file_fingerprint":
                if (record.method, name) in varying:
                    words.append(str(value)[:6])
            elif name not in _MARKET_PARAMS and value not in (_USUAL_PARAMS.get(name), None):
                words.append(written_param(name, value))
        return " ".join(words)

    return [label(record) for record in records]
