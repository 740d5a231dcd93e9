"""Make listings of the items that a caller adds: each one's owner, and the units of the rules that it counts toward."""

from typing import TYPE_CHECKING, Any

import msgspec

from ...runtime.errors import FairrecError, require, setting
from ...runtime.limits import MAX_ID_LENGTH
from ...runtime.words import listing
from ...tables.columns import Layout
from .fit import Fit
from .index import ItemIndex, as_list, as_text
from .state import Listing, RuleUnit

if TYPE_CHECKING:
    from ...data.attributes import Attributes
    from ...tables.reading import Source

NewListings = tuple[dict[str, Listing], list[RuleUnit]]


def given_listings(fit: Fit, items: Any, providers: Any, attributes: Any) -> NewListings:
    """Check the arguments of `Ranker.add`."""
    require(providers is not None or not fit.providers, "This ranker is fair to providers. Give each item's.")
    require(providers is None or bool(fit.providers), "This ranker is fair to items. Give no providers.")
    ids = as_text(as_list(items, "items"))
    columns = {
        name: as_list(attributes[name], f"values of {name!r}") for name in ({} if attributes is None else attributes)
    }
    owners = as_text(as_list(providers, "providers")) if fit.providers else ids
    for name, values in {"providers": owners, **columns}.items():
        if len(values) != len(ids):
            raise FairrecError(f"There are {len(ids):,} items and {len(values):,} {name}. Give one for each item.")
    for text in (*ids, *owners):
        if not 0 < len(text) <= MAX_ID_LENGTH or text.encode(errors="replace").decode() != text:
            raise FairrecError(f"{text!r:.60} cannot be an id. Give 1 to {MAX_ID_LENGTH:,} characters of valid text.")
    ItemIndex([]).find(ids, distinct=True)
    if not (fit.rules.quotas and ids):
        return {name: Listing(owner) for name, owner in zip(ids, owners, strict=True)}, []

    from ...data.attributes import read_attributes

    table = columns | {"item": ids} | ({fit.problem.provider: owners} if fit.problem.provider else {})
    known = read_attributes(table, "item", Layout(item_column="item"), fit.rules.columns)
    if lacking := [name for name in fit.rules.columns if not known.has(name)]:
        raise FairrecError(
            f"This ranker's rules go by each item's {listing(lacking)}. "
            f"Give that as in {setting('attributes', {lacking[0]: ['...']})}."
        )
    return _classified(fit, ids, owners, known)


def read_listings(fit: Fit, item_attributes: "Source", layout: Layout) -> NewListings:
    """Read a catalogue that has the fit's columns."""
    from ...data.attributes import read_attributes

    column = fit.problem.provider
    attributes = read_attributes(item_attributes, "item", layout, [*filter(None, [column]), *fit.rules.columns])
    provider = attributes.providers(column) if column else None
    owners = [provider.names[code] for code in provider.codes.tolist()] if provider else attributes.ids
    return _classified(fit, attributes.ids, owners, attributes)


def _classified(fit: Fit, ids: list[str], owners: list[str], attributes: "Attributes") -> NewListings:
    """Set the rules among these items, as they were set in the fit's catalogue."""
    from ...measure.rule_quotas import RuledItems, set_quota
    from ...measure.rule_statements import StatedQuota

    items = RuledItems(ids, attributes, is_whole=False)
    quotas = [set_quota(stated, items) for stated in msgspec.convert(fit.rules.stated, list[StatedQuota])]
    names = [[None if code < 0 else quota.unit.names[code] for code in quota.unit.codes.tolist()] for quota in quotas]
    listings = {name: Listing(owner, tuple(units)) for name, owner, *units in zip(ids, owners, *names, strict=True)}
    return listings, [
        RuleUnit(number, *unit)
        for number, quota in enumerate(quotas)
        for unit in zip(quota.unit.names, quota.least.tolist(), quota.most.tolist(), strict=True)
    ]
