"""Which records belong side by side, and what to call them. Different data never shares a name."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..papers.published import GROUP_SIZES, PAPER_FOLDS, SIZE_STUDY
from ..ranking.solvers import SOLVERS
from ..rating.methods import METHODS
from ..runtime.arrays import Json
from .table import DATA_NOTES

_USUAL_PARAMS: Json = {"eta": 100.0, "strength": 1.0, "clip": False, "tune": False, "tol": 1e-4, "eps": 1.0}
_SHORT_NAMES = {"keep_utility": "keep", "learning_rate": "rate", "max_iter": "max-iter", "factors": "K"}
_MARKET_PARAMS = ("exposure", "min_relevance", "include_rated")


@dataclass(frozen=True)
class Study:
    """Records of one kind on the same data, with the same seed, and the same folds or market."""

    name: str
    records: list[Json]

    @property
    def first(self) -> Json:
        return self.records[0]

    @property
    def title(self) -> str:
        record = self.first
        parts = [DATA_NOTES[record["data"]]] if record["data"] in DATA_NOTES else []
        if record["kind"] == "run":
            parts.append(f"{record['folds']} folds")
        else:
            params = record["params"]
            parts.append(f"{record['users']:,} users × {record['items']:,} items, K = {record['positions']}")
            parts += [f"{params['exposure']} exposure"] * (params["exposure"] != "inverse")
            parts += [f"relevance from {params.get('min_relevance')}"] * bool(params.get("min_relevance"))
            parts += ["rated items included"] * bool(params.get("include_rated"))
        return f"{self.name} ({'; '.join([*parts, 'seed ' + str(record['seed'])])})"

    def label(self, record: Json) -> str:
        """Return the method, with whichever settings are unusual or tell it from another record."""
        if record.get("external"):
            return f"{record['method']} (external)"
        if record.get("default_settings"):
            return str(record["method"])
        peers = [other["params"] for other in self.records if other["method"] == record["method"]]
        usual: Json = next((other["params"] for other in self.records if other.get("default_settings")), {})
        words = [record["method"]]
        for key, value in record["params"].items():
            varies = any(peer.get(key, value) != value for peer in peers)
            if key in _USUAL_PARAMS or key in ("keep_utility", "max_iter", "file"):
                shown = value not in (_USUAL_PARAMS.get(key), None)
            else:
                shown = varies or usual.get(key, value) != value or (key in ("factors", "reg") and not usual)
            if shown and key == "candidates":
                words.append(f"of {len(value)}")
            elif shown and key not in _MARKET_PARAMS:
                words.append(_setting(key, value))
        return " ".join(words)


def _setting(key: str, value: object) -> str:
    if key in ("file", "file_fingerprint"):
        return str(value) if key == "file" else str(value)[:6]
    if value is True:
        return {"tune": "tuned", "clip": "clipped"}.get(key, key)
    return f"{_SHORT_NAMES.get(key, key)}={value:g}" if isinstance(value, int | float) else f"{key}={value}"


def is_size_study(record: Json) -> bool:
    return bool(SIZE_STUDY.items() <= record["params"].items())


def studies(records: Sequence[Json], kind: str, keep_order: bool = False) -> list[Study]:
    grouped: dict[tuple[object, ...], list[Json]] = defaultdict(list)
    for record in records if keep_order else sorted(records, key=_place):
        if record["kind"] == kind and not is_size_study(record):
            shape = [record.get(key) for key in ("task", "fingerprint", "seed", "folds", "users", "items", "positions")]
            grouped[(*shape, *(str(record["params"].get(key)) for key in _MARKET_PARAMS))].append(record)
    # Only where a name and a seed do not tell two sets of data apart is the fingerprint needed.
    versions = defaultdict(set)
    for task, digest, seed, *_ in grouped:
        versions[task, seed if kind == "rank" else None].add(digest)
    ambiguous = {task for (task, _), digests in versions.items() if len(digests) > 1}
    return [
        Study(f"{task} #{str(digest)[:6]}" if task in ambiguous else str(task), members)
        for (task, digest, *_), members in grouped.items()
    ]


def _place(record: Json) -> tuple[object, ...]:
    """Published tasks first, in the paper's order. Then the methods in theirs, with default settings first."""
    tasks, methods = list(GROUP_SIZES), [*METHODS, *SOLVERS]
    numbers = [float(value or 0) for value in record["params"].values() if isinstance(value, int | float | None)]
    return (
        tasks.index(record["task"]) if record["task"] in tasks else len(tasks),
        record["task"],
        record["seed"],
        record.get("folds") != PAPER_FOLDS,
        record["fingerprint"],
        methods.index(record["method"]) if record["method"] in methods else len(methods),
        not record.get("default_settings"),
        numbers,
    )


def on_the_front(records: Sequence[Json]) -> list[bool]:
    """Mark the records that no other beats on both MAE and KS."""
    points = [(record["mae"], record["ks"]) for record in records]
    return [not any(a <= mae and b <= ks and (a, b) != (mae, ks) for a, b in points) for mae, ks in points]
