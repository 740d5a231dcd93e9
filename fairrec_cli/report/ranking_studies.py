"""The order of `rank` records, and what to call each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..data.records import Params
from ..papers.methods import RANKING_METHODS
from ..papers.published import PAPER_MARKETS, SIZE_STUDY
from ..ranking.record import RankRecord
from ..ranking.welfare import WELFARES
from .studies import Study, numbers_in, place_in, side_by_side, varying_params, written_param

_MARKET_PARAMS = (
    *("exposure", "min_relevance", "include_rated", "calibrated"),
    *("welfare", "merit", "provider", "sensitive", "threshold", "other_inputs"),
)
"""Records are compared only if they agree on all of these."""
_CONDITIONS = {
    "welfare": "{} welfare",
    "merit": "merit {}",
    "provider": "providers by {}",
    "sensitive": "groups by {}",
    "threshold": "split at {}",
    "calibrated": "calibrated",
    "min_relevance": "relevance from {}",
    "include_rated": "rated items included",
}


def is_size_study(record: RankRecord) -> bool:
    """Whether the record only times a solver, for the ranking paper's figure of time against size."""
    return SIZE_STUDY.items() <= record.params.items()


def is_papers_problem(record: RankRecord) -> bool:
    """Whether the aim is Nash welfare of single items, all weighed alike."""
    return not {"welfare", "merit", "provider"} & record.params.keys()


def is_papers_market(record: RankRecord) -> bool:
    """Whether the scores are those of the ranking paper's synthetic market, at any size, or of Delicious."""
    return record.task in PAPER_MARKETS and record.data in ("synthetic", "published", "differs")


def is_papers_experiment(record: RankRecord) -> bool:
    """Whether it is the paper's problem on one of its markets, with no tables of the user's own."""
    return is_papers_market(record) and is_papers_problem(record) and "other_inputs" not in record.params


def ranking_studies(records: Sequence[RankRecord]) -> list[Study[RankRecord]]:
    """Gather the records by their market and seed, keeping their order."""
    compared = [record for record in records if not is_size_study(record)]
    studies = [
        Study(name, _conditions(members[0]), members, _labels(members))
        for name, members in side_by_side(compared, _market_of, seed_makes_data=True)
    ]
    titles = Counter(study.title for study in studies)
    return [_with_inputs_named(study) if titles[study.title] > 1 else study for study in studies]


def policies_to_serve(study: Study[RankRecord]) -> Study[RankRecord] | None:
    """Return a study's policies without the random one, the most useful first, and under short labels.

    There are none if the records are from a release that did not measure what lists deliver.
    """
    records = [record for record in study.records if record.least_kept is not None and record.method != "uniform"]
    records.sort(key=lambda record: (record.method != "max-relevance", -record.utility_kept))
    floors = [record for record in records if floor_of(record) is not None]
    differ_in_floor_alone = all(other_settings(record) == other_settings(floors[0]) for record in floors)
    labels = [
        f"keep {100 * floor:g}%"
        if differ_in_floor_alone and (floor := floor_of(record)) is not None
        else study.label(record)
        for record in records
    ]
    return replace(study, records=records, labels=labels) if records else None


def floor_of(record: RankRecord) -> float | None:
    """Return the share of the utility that a policy was asked to keep, if any."""
    floor = record.params.get("keep_utility")
    return floor if isinstance(floor, int | float) else None


def other_settings(record: RankRecord) -> Params:
    """Return a policy's settings, apart from its floor on utility."""
    return {name: value for name, value in record.params.items() if name != "keep_utility"}


def _with_inputs_named(study: Study[RankRecord]) -> Study[RankRecord]:
    """Tell a study from one that has the same scores and settings, but other attributes or interactions."""
    digest = study.first.params.get("other_inputs")
    return replace(study, conditions=[*study.conditions, f"other tables #{str(digest)[:6]}"]) if digest else study


def in_report_order(records: Sequence[RankRecord]) -> list[RankRecord]:
    """Order the records by their market, and then by their method and its settings."""
    return sorted(
        records,
        key=lambda record: (
            record.task,
            record.seed,
            record.fingerprint,
            place_in(RANKING_METHODS, record.method),
            numbers_in(record.params),
        ),
    )


def _market_of(record: RankRecord) -> tuple[object, ...]:
    return record.users, record.items, record.positions, *(str(record.params.get(name)) for name in _MARKET_PARAMS)


def _conditions(record: RankRecord) -> list[str]:
    params = record.params
    return [
        f"{record.users:,} users × {record.items:,} items, K = {record.positions}",
        f"{params.get('exposure')} exposure",
        *(wording.format(params[name]) for name, wording in _CONDITIONS.items() if params.get(name)),
    ]


def _labels(records: list[RankRecord]) -> list[str]:
    varying = varying_params(records)

    def label(record: RankRecord) -> str:
        words = [record.method]
        usual = {"tol": WELFARES.get(str(record.params.get("welfare")), WELFARES["nash"]).tol, "eps": 1.0}
        for name, value in record.params.items():
            if name == "file":
                words.append(str(value))
            elif name == "file_fingerprint":
                if (record.method, name) in varying:
                    words.append(str(value)[:6])
            elif name not in _MARKET_PARAMS and value not in (usual.get(name), None):
                words.append(written_param(name, value))
        return " ".join(words)

    return [label(record) for record in records]
