"""Measure how much scores depend on a group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

from numpy.typing import ArrayLike

from ..data.fillers import Fillers
from ..fairness.audit import audit_table
from ..fairness.findings import Audit
from ..fairness.grouped_scores import GroupSource, read_attribute_tables, read_score_table
from ..runtime import notices
from ..runtime.errors import require, require_seed, setting
from ..runtime.pool import Threads
from ..runtime.results import from_keywords, to_json
from ..tables.columns import Layout
from ..tables.reading import Source
from .keywords import LayoutKeywords, layout_for
from .score_arguments import as_table


def audit(
    scores: "Source | ArrayLike",
    sensitive: "str | ArrayLike | Source",
    *,
    threshold: float | None = None,
    unit: str | None = None,
    by: str | None = None,
    user_attributes: "Source | None" = None,
    item_attributes: "Source | None" = None,
    skip_missing: bool = False,
    filler: float | str | Sequence[float | str] | None = None,
    max_ks: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    **layout: Unpack[LayoutKeywords],
) -> dict[str, Any]:
    """Measure how much any recommender's scores depend on a group, and whether chance explains it.

    Args:
        scores: A table with a score in each row, as a path or a DataFrame; or an array of scores.
        sensitive: For a table, the column of groups, or a list of columns to cross. For an array, each score's
            group, or a DataFrame or dict of several features. Two Series are aligned by their index.
        threshold: Splits the one numeric sensitive column into those up to and including it, and the rest.
        unit: The column that the group belongs to, whose values are permuted whole. By default it is the user or
            the item, whichever keeps to one group. Failing that, rows count as independent.
        by: A column within each value of which the groups are compared too.
        user_attributes: A table with a row for each user, in which `sensitive` and `by` are sought first.
        item_attributes: The same for items.
        skip_missing: Leave out and count the rows that lack a score, a group or an id, instead of refusing them.
        filler: A number such as -999 that stands for a missing score, or several. It is left out. One that looks like a
            filler is refused unless it is named here, or this is `"none"`.
        max_ks: A limit from 0 to 1. `exceeded` then says whether KS is above it: with `by`, for any value, or over
            those that have one group each.
        seed: Of the permutations.
        jobs: The most threads to use. By default, one for each core.
        **layout: How to read the tables: `encoding`, `separator`, `decimal`, `user_column`, `item_column`,
            `rating_column` and `score_column`.

    Returns:
        The dict that the command prints as JSON, with `verdict`, `finding`, `significant`, `p_value`, `ks`, `ks_bound`,
        and figures for each of the `groups`, `pairs`, `features` and `slices`. With `by`, see `differing_slices`.
        `notices` has whatever about the table may make the verdict mislead.

    Example:
        >>> result = audit("scores.csv", ["gender", "age"], threshold=30, max_ks=0.1)
        >>> print(result["verdict"], result["exceeded"])
    """
    return dict(to_json(run_audit(from_keywords(AuditJob, locals() | {"layout": layout_for(audit, layout)}))))


@dataclass(frozen=True, kw_only=True)
class AuditJob:
    """The keywords of `audit`, which says what each means."""

    scores: Any
    sensitive: Any = None
    threshold: float | None = None
    unit: str | None = None
    by: str | None = None
    user_attributes: "Source | None" = None
    item_attributes: "Source | None" = None
    skip_missing: bool = False
    filler: Any = None
    max_ks: float | None = None
    seed: int = 0
    jobs: int | None = None
    layout: Layout


def run_audit(job: AuditJob) -> Audit:
    """Read the tables and audit them, for the library and the command alike."""
    scores, columns = as_table(job.scores, job.sensitive)
    require(bool(columns), f"Name the column of groups with {setting('sensitive')}.")
    require_seed(job.seed)
    require(job.max_ks is None or 0 <= job.max_ks <= 1, f"{setting('max_ks')} must be from 0 to 1.")
    names = [*columns, job.by] if job.by else list(columns)
    with notices.collecting() as given, Threads(job.jobs) as pool:
        attributes = read_attribute_tables(
            job.user_attributes, job.item_attributes, job.layout, names, job.skip_missing
        )
        table = read_score_table(scores, job.layout, [*names, job.unit] if job.unit else names, attributes)
        source = GroupSource(columns, job.threshold, attributes, job.skip_missing, Fillers.of(job.filler))
        result = audit_table(table, source, pool, unit=job.unit, by=job.by, max_ks=job.max_ks, seed=job.seed)
    return replace(result, notices=given)
