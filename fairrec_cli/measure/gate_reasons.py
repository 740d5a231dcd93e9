"""Why a figure that a gate asks for is null, or is less than it seems. Records are given as JSON."""

import re
from typing import Any

from ..runtime.errors import setting

_NO_HELD_OUT = "there are no held-out rows"
_NO_PROVIDERS = "there are no providers"
_NO_ITEM_GROUPS = "items have no groups"
_NO_USER_GROUPS = "users have no groups"
_SETTING_FOR = {
    _NO_HELD_OUT: "held_out",
    _NO_PROVIDERS: "provider",
    _NO_ITEM_GROUPS: "sensitive",
    _NO_USER_GROUPS: "sensitive",
}


def why_null(key: str, group: str | None, record: dict[str, Any]) -> str:
    """Return the first thing that a figure lacks, as a clause. `key` is without the name of its `group`."""
    of_quality = re.search("ndcg|recall|dcg|held_out_users", key)
    kind = "item_groups" if "item_groups" in key else "user_groups"
    if re.search("_groups|dependence|ndcg_gap", key) and not record[kind]:
        return _NO_ITEM_GROUPS if kind == "item_groups" else _NO_USER_GROUPS
    if group is not None and group not in (names := [one["group"] for one in record[kind]]):
        return f"there is no group {group!r}, only {', '.join(map(repr, names))}"
    if "provider" in key and not record["catalogue_providers"]:
        return _NO_PROVIDERS
    if of_quality and record["held_out_users"] is None:
        return _NO_HELD_OUT
    if of_quality and "_change" in key and record["kind"] == "evaluate" and record["reference"] is None:
        return "there are no earlier lists to compare with"
    if of_quality:
        return _why_no_quality(key, group, record)
    if "dependence" in key and record["dependence"] is None:
        return "fewer than two groups of users have lists"
    return "the groups are too small to judge" if key.endswith("could_be") else "it does not apply to these lists"


def _why_no_quality(key: str, group: str | None, record: dict[str, Any]) -> str:
    unjudged = [one["group"] for one in record["user_groups"] if not one["held_out_users"]]
    if "ndcg_gap" in key and len(record["user_groups"]) - len(unjudged) < 2:
        return "fewer than two groups of users have held-out rows"
    if "ndcg_gap" in key and record["ndcg_gap"] is None:
        return "no group's lists hold any of their users' held-out items"
    if "user_groups" in key and (asked := [name for name in unjudged if group in (None, name)]):
        return f"the group {asked[0]!r} has no held-out rows"
    if "_change" in key:
        return "the lists that it is relative to have too few hits"
    return "too few users have held-out rows"


def remedy_for(reason: str | None) -> str:
    """Return a sentence that names the setting whose absence is this reason, if it is one."""
    return f" Give them with {setting(_SETTING_FOR[reason])}." if reason in _SETTING_FOR else ""


def doubt_about(key: str, record: dict[str, Any]) -> str | None:
    """Return a clause if the figure is of items or providers, and ids that the catalogue lacks have moved it."""
    strangers = (record.get("unmatched") or {}).get("items_outside_catalogue")
    if not strangers or not re.search(r"(^|\.)(item_|provider_|worst_off|catalogue_)", key):
        return None
    return f"{strangers:,} items that the catalogue lacks have joined it, which may flatter the figure"
