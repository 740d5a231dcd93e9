"""Measure how much any recommender's scores depend on a group, and say what that means."""

import math
from dataclasses import dataclass

import numpy as np

from ..data import groups
from ..data.task import Owner
from ..evaluation.records import strict
from ..runtime import progress
from ..runtime.arrays import Floats, Ints, Json
from ..runtime.errors import FairrecError, require
from ..runtime.pool import Pool
from ..runtime.spelling import job, setting
from ..tables.columns import Layout
from ..tables.reading import Source, read_table
from ..tables.table import Categorical, Table, require_groups
from .distances import distances, errors
from .permutation import PERMUTATIONS, permuted_ks
from .transforms import by_group

SIGNIFICANCE = 0.05
_SCORE_ROLES = ("user", "item", "score")


def read_scores(source: Source, layout: Layout, *names: str | None) -> Table:
    return read_table(source, layout, _SCORE_ROLES, names)


@dataclass(frozen=True)
class _Rows:
    score: Floats
    group: Categorical
    unit: Categorical | None
    truth: Floats | None

    def take(self, rows: Ints) -> "_Rows":
        group = groups.compact(Categorical(self.group.codes[rows], self.group.names))
        unit = self.unit and groups.compact(Categorical(self.unit.codes[rows], self.unit.names))
        return _Rows(self.score[rows], group, unit, None if self.truth is None else self.truth[rows])


def audit_table(
    table: Table,
    sensitive: str,
    threshold: float | None,
    unit: str | None,
    by: str | None,
    seed: int,
    pool: Pool,
) -> Json:
    """Return the audit of all rows, with one of each value of `by` under `slices`."""
    require(seed >= 0, f"{setting('seed')} cannot be negative.")
    column, truth = table.need("score"), table.find("truth")
    group = groups.read_groups(table, table.column(sensitive), threshold)
    group = groups.compact(group)
    require_groups(group.names, f"The column {sensitive!r}")
    unit_column, units = _units(table, group, unit, table.column(sensitive))
    ratings = None if truth is None or truth == column else table.numbers(truth, allow_empty=True)
    rows = _Rows(table.numbers(column), group, units, ratings)
    slices = table.labels(table.column(by)) if by else Categorical(np.empty(0, int), [])
    require_groups(slices.names, f"The column {by!r}", least=0)
    if table.lookup("adjusted") not in (None, column) and not table.layout.score_column:
        progress.note(
            f"Auditing {table.columns[column]!r}. For the adjusted scores, add {setting('score_column', 'adjusted')}."
        )
    unit_name = None if unit_column is None else table.columns[unit_column]
    with progress.stage("Permuting groups", PERMUTATIONS * (1 + len(slices.names))):
        whole = _audit(rows, unit_name, seed, pool)
        parts = [
            {"value": name} | _audit(rows.take(np.flatnonzero(slices.codes == index)), unit_name, seed, pool)
            for index, name in enumerate(slices.names)
        ]
    about = {"sensitive": sensitive, "score_column": table.columns[column], "unit": unit_name, "seed": seed}
    result: Json = strict(about | {"permutations": PERMUTATIONS} | whole | {"by": by, "slices": parts})
    return result


def _units(table: Table, group: Categorical, unit: str | None, sensitive: int) -> tuple[int | None, Categorical | None]:
    """Return the column whose values keep one group each, and which are therefore permuted whole."""
    if unit is not None:
        usual = unit in ("user", "item") and table.lookup(unit) is None
        column = table.need(unit) if usual else table.column(unit)
        ids = table.ids(column)
        if groups.group_of_each(ids.codes, len(ids.names), group.codes) is None:
            raise FairrecError(
                f"Some values of {unit!r} are in more than one group, so groups cannot be permuted over them. "
                f"Name the {setting('unit')} that the group belongs to, or leave it out."
            )
        return column, ids
    roles: tuple[Owner, ...] = ("user", "item")
    columns = {role: found for role in roles if (found := table.find(role)) not in (None, sensitive)}
    members = {role: table.ids(found) for role, found in columns.items() if found is not None}
    if (owner := groups.find_owner(members, group.codes)) == "event":
        progress.warn(
            "No user or item column keeps to one group, so rows count as independent. "
            f"If they are not, the verdict is too quick to find a difference: name the {setting('unit')}."
        )
        return None, None
    return columns[owner], members[owner]


def _audit(rows: _Rows, unit_name: str | None, seed: int, pool: Pool) -> Json:
    group, names = rows.group
    samples = by_group(rows.score, group, len(names))
    apart = distances(samples)
    unit = rows.unit and rows.unit.codes
    labels = group if rows.unit is None else groups.group_of_each(rows.unit.codes, len(rows.unit.names), group)
    units = np.bincount(np.asarray(labels))
    # Sorted, the errors have the same sums in any order of rows.
    residuals = (
        np.empty((len(names), 0)) if rows.truth is None else by_group(rows.score - rows.truth, group, len(names))
    )
    per_group = [
        {
            "group": name,
            "size": len(sample),
            "units": units[index],
            "mean": sample.mean(),
            "std": sample.std(),
        }
        | _errors(residuals[index])
        for index, (name, sample) in enumerate(zip(names, samples, strict=True))
    ]
    result: Json = {"rows": len(group), "groups": per_group} | apart.largest()
    result |= {"ks_chance": None, "p_value": None, "significant": False}
    if len(names) < 2:
        return result | {"verdict": f"Only the group {names[0]!r} is here, so there is nothing to compare."}
    observed, chance = permuted_ks(rows.score, samples, group, unit, seed, pool)
    p_value = (1 + (chance >= observed - 1e-12).sum()) / (1 + PERMUTATIONS)
    result |= {"ks_chance": np.quantile(chance, 1 - SIGNIFICANCE), "p_value": p_value}
    result["significant"] = p_value <= SIGNIFICANCE
    pair = np.unravel_index(np.nanargmax(apart.ks), apart.ks.shape)
    ways = math.lgamma(units.sum() + 1) - sum(math.lgamma(count + 1) for count in units)
    too_few = ways < math.log(2 / SIGNIFICANCE)
    return result | {"verdict": _verdict(result, [per_group[index] for index in pair], unit_name, too_few)}


def _errors(residual: Floats) -> Json:
    residual = residual[~np.isnan(residual)]
    return errors(residual) | {"mean_error": residual.mean() if len(residual) else None}


def _verdict(result: Json, pair: list[Json], unit: str | None, too_few: bool) -> str:
    low, high = sorted(pair, key=lambda group: group["mean"])
    distance = f"{100 * result['ks']:.1f}"
    if result["significant"]:
        advice = f"If they should not, {job('adjust')} removes the difference."
        return (
            f"The scores depend on the group, by more than chance explains: {high['group']!r} averages "
            f"{high['mean']:.4g} and {low['group']!r} {low['mean']:.4g}, and at some cut-off their shares above it "
            f"differ by {distance} percentage points. {advice}"
        )
    if too_few:
        return f"There are too few {f'values of {unit!r}' if unit else 'rows'} to tell bias from chance. Get more."
    return (
        f"There is no evidence that the scores depend on the group: they differ by {distance} percentage points "
        f"at most, and chance alone gives up to {100 * result['ks_chance']:.1f}. Nothing here calls for adjusting."
    )
