"""The order of `run` records, what to call each, and which stand out."""

from collections.abc import Sequence

from ..data.records import Params
from ..papers.published import GROUP_SIZES, PAPER_FOLDS
from ..rating.methods import METHODS, TrainingSettings
from ..rating.record import RunRecord
from .studies import Study, numbers_in, place_in, side_by_side, varying_params, written_param

_USUAL_PARAMS: Params = {
    "eta": TrainingSettings.eta,
    "strength": TrainingSettings.strength,
    "clip": False,
    "tune": False,
}


def rating_studies(records: Sequence[RunRecord]) -> list[Study[RunRecord]]:
    """Gather the records by their data, seed and folds, keeping their order."""
    return [
        Study(name, [f"{members[0].folds} folds"], members, _labels(members))
        for name, members in side_by_side(records, lambda record: record.folds)
    ]


def in_report_order(records: Sequence[RunRecord]) -> list[RunRecord]:
    """Put published tasks first, in the paper's order, and then the methods in theirs, with default settings first."""
    return sorted(
        records,
        key=lambda record: (
            place_in(GROUP_SIZES, record.task),
            record.task,
            record.seed,
            record.folds != PAPER_FOLDS,
            record.fingerprint,
            place_in(METHODS, record.method),
            not record.default_settings,
            numbers_in(record.params),
        ),
    )


def _labels(records: list[RunRecord]) -> list[str]:
    """Name each record by its method, and by the settings that are unusual or tell it from another."""
    varying = varying_params(records)
    defaults = next((record.params for record in records if record.default_settings), {})

    def is_unusual(method: str, name: str, value: object) -> bool:
        if name in _USUAL_PARAMS:
            return value != _USUAL_PARAMS[name]
        if not defaults and name in ("factors", "reg"):
            return True
        return (method, name) in varying or defaults.get(name, value) != value

    def label(record: RunRecord) -> str:
        if record.external:
            return f"{record.method} (external)"
        if record.default_settings:
            return record.method
        settings = [
            f"of {len(value)}" if isinstance(value, list) else written_param(name, value)
            for name, value in record.params.items()
            if is_unusual(record.method, name, value)
        ]
        return " ".join([record.method, *settings])

    return [label(record) for record in records]


def on_the_front(points: Sequence[tuple[float, float]]) -> list[bool]:
    """Mark the pairs of MAE and KS that no other beats on both."""
    unbeaten, lowest_ks = set(), float("inf")
    for mae, ks in sorted(set(points)):
        if ks < lowest_ks:
            unbeaten.add((mae, ks))
            lowest_ks = ks
    return [point in unbeaten for point in points]


def ks_pair(record: RunRecord) -> tuple[str, ...] | None:
    """Return the two groups behind a record's KS. An older record shows them only if no other pair ties."""
    farthest = tuple(group.group for group in record.per_group if group.ks == record.ks)
    return record.ks_pair or (farthest if len(farthest) == 2 else None)


def first_of_each_task(studies: Sequence[Study[RunRecord]]) -> list[Study[RunRecord]]:
    """Leave out the studies that repeat an earlier one's task with another seed or other folds."""
    first: dict[str, Study[RunRecord]] = {}
    for study in studies:
        first.setdefault(study.name, study)
    return list(first.values())


def before_and_after(study: Study[RunRecord]) -> tuple[RunRecord, RunRecord] | None:
    """Return a study's most accurate result of a method that seeks no independence, and its most independent other.

    Predictions that are all but constant count for neither.
    """
    useful = [record for record in study.records if not record.is_all_but_constant]
    plain = [record for record in useful if not _may_seek_independence(record)]
    others = [record for record in useful if _may_seek_independence(record)]
    if not (plain and others):
        return None
    return min(plain, key=lambda record: record.mae), min(others, key=lambda record: record.ks)


def _may_seek_independence(record: RunRecord) -> bool:
    method = METHODS.get(record.method)
    return method is None or bool(method.penalty or method.transform)


def constant_warning(study: Study[RunRecord]) -> str | None:
    """Return a warning that names the results whose predictions are all but constant, if there are any."""
    constant = [study.label(record) for record in study.records if record.is_all_but_constant]
    if not constant:
        return None
    return (
        f"{study.name}: the predictions of {', '.join(constant)} are all but constant within each group. "
        "They recommend nothing, whatever their KS."
    )
