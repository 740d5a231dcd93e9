"""The format in which each kind of file is written, and how an older file is brought up to date as it is read.

No reader knows of older formats. To change one, raise its number in `FORMATS`, and teach the kind's function in
`_UPGRADES` to convert every format before it.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import NDArray

from ..runtime.arrays import Json
from ..runtime.errors import FairrecError
from .ranker_migration import upgrade_ranker

Arrays: TypeAlias = Mapping[str, NDArray[Any]]

FORMATS = {"task": 2, "model": 2, "map": 1, "record": 3, "ranker": 3, "set of documents": 1}


def upgrade(kind: str, header: Json, arrays: Arrays, path: Path) -> tuple[Json, Arrays]:
    """Return a file's header and arrays as they would be written today, but for the number of their `format`.

    A record is a header with no arrays. A newer format is refused, naming `path`. A malformed file raises
    LookupError, TypeError or ValueError.
    """
    stored, current = header["format"], FORMATS[kind]
    if stored > current:
        raise FairrecError(f"{path} has format {stored}, and this fairrec reads up to format {current}. Upgrade it.")
    if stored < current:
        header, arrays = _UPGRADES[kind](header, arrays)
    return header, arrays


def _upgrade_task(header: Json, arrays: Arrays) -> tuple[Json, Arrays]:
    return _with_feature_listed(header), arrays


def _upgrade_model(header: Json, arrays: Arrays) -> tuple[Json, Arrays]:
    return _with_feature_listed(header), {**arrays, "member_values_0": arrays["member_group"]}


def _with_feature_listed(header: Json) -> Json:
    """Format 1 had room for one feature, whose values were the groups. Format 2 lists any number of features."""
    feature = {
        "name": header["sensitive"],
        "owner": header["owner"],
        "threshold": header.get("threshold"),
        "values": header["group_names"],
        "value_of_group": list(range(len(header["group_names"]))),
    }
    return header | {"crossed": [feature]}


def _upgrade_record(record: Json, arrays: Arrays) -> tuple[Json, Arrays]:
    """Before format 3, a `rank` record had only `params` for its problem, and no record had notices."""
    unmatched = record.get("unmatched") or {}
    flaws = {
        "users have no list": record.get("users_without_list"),
        "users have short lists": record.get("short_lists"),
        "rows repeat an item within a list": record.get("repeated_items"),
        "items are not in the item attributes": unmatched.get("items_outside_catalogue"),
        "users are in no group": unmatched.get("users_without_group"),
        "held-out items are not in the catalogue": record.get("catalogue_given")
        and unmatched.get("held_out_items_outside_catalogue"),
    }
    warnings = list(record.get("cautions", []))
    if record["kind"] == "evaluate":
        warnings += [f"In {record['method']}, {count:,} {flaw}." for flaw, count in flaws.items() if count]
    if left_out := unmatched.get("held_out_users_left_out"):
        warnings.append(f"{left_out:,} users with held-out rows are not in the market, and are left out of NDCG.")
    if record.get("converged") is False:
        warnings.append(f"{record['method']} ran out of iterations. Its policy is feasible, and its gap holds.")
    record = record | {"notices": [{"code": "caution", "level": "warning", "text": text} for text in warnings]}
    if record["kind"] == "rank":
        params, ended = record["params"], "optimal" if record["method"] == "block-ascent" else "finished"
        record["status"] = ended if record["converged"] else "cut-short"
        settings = "exposure", "welfare", "provider", "merit", "keep_utility", "keep_each"
        record["problem"] = {name: params[name] for name in settings if name in params}
        record["problem"] |= {"positions": record["positions"], "min_relevance": params.get("min_relevance") or None}
    if record["kind"] == "run" and not record.get("ks_pair"):
        # The first release did not name the pair. Its groups' own figures tell it, unless another pair ties.
        farthest = [group["group"] for group in record["per_group"] if group["ks"] == record["ks"]]
        record["ks_pair"] = farthest if len(farthest) == 2 else None
    return record, arrays


_UPGRADES: dict[str, Callable[[Json, Arrays], tuple[Json, Arrays]]] = {
    "task": _upgrade_task,
    "model": _upgrade_model,
    "record": _upgrade_record,
    "ranker": upgrade_ranker,
}
