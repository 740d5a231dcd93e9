"""Make any recommender's scores independent of a group."""

from ..data import groups
from ..evaluation.records import strict
from ..runtime.arrays import Floats, Json
from ..runtime.errors import look_up, require
from ..runtime.spelling import setting
from ..tables.table import Categorical, Table, group_key, require_groups
from . import distances, transforms


def adjust_table(
    table: Table, sensitive: str, threshold: float | None, method: str, strength: float, fit_on: Table | None
) -> tuple[Floats, Json]:
    """Return the adjusted scores in the table's order, and the KS before and after."""
    transform = look_up(transforms.TRANSFORMS, method, "method")
    require(0 <= strength <= 1, f"{setting('strength')} must be from 0 to 1.")

    def read(source: Table) -> tuple[Floats, Categorical]:
        group = groups.read_groups(source, source.column(sensitive), threshold)
        return source.numbers(source.need("score")), groups.compact(group)

    scores, own = read(table)
    fit_scores, (fit_group, names) = (scores, own) if fit_on is None else read(fit_on)
    group = own.index_in(names, group_key)
    if fit_on is not None and group.min() < 0:
        row = int(group.argmin())
        problem = (
            f"the group {own.at(row)!r} is absent from {fit_on.name}. Give {setting('fit_on')} scores of every group."
        )
        raise table.fault(row, table.column(sensitive), problem)
    require_groups(names, f"The column {sensitive!r}")
    before = transforms.by_group(scores, group, len(names))
    curves = transform(before if fit_on is None else transforms.by_group(fit_scores, fit_group, len(names)))
    adjusted = transforms.apply(transforms.weaken(curves, strength), scores, group)
    old = distances.distances(before).largest()
    new = distances.distances(transforms.by_group(adjusted, group, len(names))).largest()
    summary = {"method": method, "strength": strength, "sensitive": sensitive, "rows": len(table)}
    summary |= {"ks_before": old["ks"], "ks_after": new["ks"], "ks_floor": old["ks_floor"]}
    return adjusted, strict(summary | {"mean_change": abs(adjusted - scores).mean()})
