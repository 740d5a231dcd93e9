"""Make any recommender's scores independent of a group."""

from ..core.arrays import Floats, Json
from ..core.errors import look_up, require
from ..data import groups
from ..data.table import Coded, Table, group_key, require_groups
from ..rating import metrics, transforms
from .records import strict


def adjust_table(
    table: Table, sensitive: str, threshold: float | None, method: str, strength: float, fit_on: Table | None
) -> tuple[Floats, Json]:
    """Return the adjusted scores in the table's order, and the KS before and after."""
    transform = look_up(transforms.TRANSFORMS, method, "method")
    require(0 <= strength <= 1, "--strength must be from 0 to 1.")

    def read(source: Table) -> tuple[Floats, Coded]:
        group = groups.read_groups(source, source.column(sensitive), threshold)
        return source.numbers(source.need("score")), groups.compact(group)

    scores, own = read(table)
    fit_scores, (fit_group, names) = (scores, own) if fit_on is None else read(fit_on)
    group = own.index_in(names, group_key)
    if fit_on is not None and group.min() < 0:
        row = int(group.argmin())
        problem = f"the group {own.at(row)!r} is absent from {fit_on.name}. Give --fit-on scores of every group."
        raise table.fault(row, table.column(sensitive), problem)
    require_groups(names, f"The column {sensitive!r}")
    before = transforms.by_group(scores, group, len(names))
    curves = transform(before if fit_on is None else transforms.by_group(fit_scores, fit_group, len(names)))
    adjusted = transforms.apply(transforms.weaken(curves, strength), scores, group)
    old = metrics.distances(before).largest()
    new = metrics.distances(transforms.by_group(adjusted, group, len(names))).largest()
    summary = {"method": method, "strength": strength, "sensitive": sensitive, "rows": len(table)}
    summary |= {"ks_before": old["ks"], "ks_after": new["ks"], "ks_floor": old["ks_floor"]}
    return adjusted, strict(summary | {"mean_change": abs(adjusted - scores).mean()})
