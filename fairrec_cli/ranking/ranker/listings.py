"""Make listings of the items that a caller adds: each one's owner, and the units of the rules that it counts toward."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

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


class NewListings(NamedTuple):
    """What a caller says of some items."""

    by_item: dict[str, Listing]
    rule_units: list[RuleUnit]
    """Those that the items count toward."""
    open_quotas: list[int]
    """The rules whose columns were not given. A known item stays in its unit of those."""
    lacking: Sequence[str] = ()
    """Those columns."""

    def lack_of_columns(self) -> FairrecError:
        return FairrecError(
            f"This ranker's rules also go by each item's {listing(self.lacking)}. "
            f"Give that as in {setting('attributes', {self.lacking[0]: ['...']})}."
        )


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
        return NewListings({name: Listing(owner) for name, owner in zip(ids, owners, strict=True)}, [], [])

    from ...data.attributes import read_attributes

    table = columns | {"item": ids} | ({fit.problem.provider: owners} if fit.problem.provider else {})
    known = read_attributes(table, "item", Layout(item_column="item"), fit.rules.columns)
    lacking = [name for name in fit.rules.columns if not known.has(name)]
    return _classified(fit, ids, owners, known, lacking)


def read_listings(fit: Fit, item_attributes: "Source", layout: Layout) -> NewListings:
    """Read a catalogue that has the fit's columns."""
    from ...data.attributes import read_attributes

    column = fit.problem.provider
    attributes = read_attributes(item_attributes, "item", layout, [*filter(None, [column]), *fit.rules.columns])
    provider = attributes.providers(column) if column else None
    owners = [provider.names[code] for code in provider.codes.tolist()] if provider else attributes.ids
    return _classified(fit, attributes.ids, owners, attributes)


def _classified(
    fit: Fit, ids: list[str], owners: list[str], attributes: "Attributes", lacking: Sequence[str] = ()
) -> NewListings:
    """Set the rules among these items as in the fit. Those that go by none of the given attributes are left open."""
    from ...measure.rule_quotas import RuledItems, set_quota
    from ...measure.rule_statements import StatedQuota

    names: list[list[str | None]] = []
    new = NewListings({}, [], [], lacking)
    for number, stated in enumerate(msgspec.convert(fit.rules.stated, list[StatedQuota])):
        if set(stated.columns) & set(lacking):
            if set(stated.columns) - {*lacking, fit.problem.provider}:
                raise new.lack_of_columns()
            new.open_quotas.append(number)
            names.append([None] * len(ids))
            continue
        quota = set_quota(stated, RuledItems(ids, attributes, is_whole=False))
        names.append([None if code < 0 else quota.unit.names[code] for code in quota.unit.codes.tolist()])
        limits = zip(quota.unit.names, quota.least.tolist(), quota.most.tolist(), strict=True)
        new.rule_units.extend(RuleUnit(number, *unit) for unit in limits)
    for name, owner, *units in zip(ids, owners, *names, strict=True):
        new.by_item[name] = Listing(owner, tuple(units))
    return new
