"""Measure what any recommender's lists deliver, and to whom."""

import operator
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from ..data.attributes import Attributes, read_both_attributes
from ..data.groups import column_names
from ..data.record_store import RecordStore
from ..data.records import Params
from ..data.workspace import Workspace
from ..measure.comparing import MAX_POSITIONS, Footing, common_footing, lists_fingerprint, population_fingerprint
from ..measure.exposure import exposure_curve
from ..measure.gate import check_requirements, misses, parse_requirements
from ..measure.grades import NO_GRADE
from ..measure.held_out import Interactions, read_interactions
from ..measure.list_reading import Lists, lists_side_by_side, read_list_table
from ..measure.measuring import measure
from ..measure.record import EvaluateRecord
from ..measure.totals import Totals
from ..measure.verdicts import Permutations
from ..runtime import errors, progress
from ..runtime.errors import setting
from ..runtime.hashing import fingerprint
from ..runtime.pool import Pool, Threads
from ..runtime.results import as_stored, to_json
from ..tables.columns import Layout, flag_for, plain
from ..tables.files import is_standard_input
from ..tables.reading import Source
from ..tables.unpack import inner_path

if TYPE_CHECKING:
    from .keywords import LayoutKeywords


def evaluate(
    *lists: "Source | Sequence[Source]",
    held_out: "Source | None" = None,
    user_attributes: "Source | None" = None,
    item_attributes: "Source | None" = None,
    provider: str | None = None,
    sensitive: str | Sequence[str] | None = None,
    threshold: float | None = None,
    positions: int | None = None,
    exposure: Literal["inverse", "log", "exp", "flat"] = "log",
    require: str | Sequence[str] = (),
    seed: int = 0,
    jobs: int | None = None,
    workspace: str | PathLike[str] | None = None,
    **layout: Unpack["LayoutKeywords"],
) -> list[dict[str, Any]]:
    """Measure how lists share out exposure, how good they are, and whether groups of users fare alike.

    Args:
        lists: One or more files or DataFrames of `user, item` with a `position`, `rank` or `score`, or policies, or
            TREC runs. The later ones are compared with the first.
        held_out: A table of `user, item` that users went on to choose, or TREC qrels. It gives NDCG and recall.
            Only rows whose `grade_column` is above 0 count, or all with `grade_column="none"`.
        user_attributes: A table with a row for each user.
        item_attributes: A table with a row for each item. It is the catalogue, without which items that are never
            listed cannot be counted.
        provider: The column of `item_attributes` that names each item's provider.
        sensitive: Columns of either table that hold groups. Those of one table are crossed.
        threshold: Splits the one numeric column of `sensitive`: up to and including it, and over.
        positions: How many positions count. By default, as many as the longest list has.
        exposure: How attention falls with the position. NDCG always uses `log`.
        require: Limits on the last record's figures, such as `"item_gini<=0.8"` or `"ndcg_change>=-2%"`. One that
            is missed is warned of, and is not `met` in that record's `requirements`.
        seed: For the permutation tests.
        jobs: Threads. By default, one for each core.
        workspace: A folder in which to store the records for a report. By default none is stored.
        layout: How the tables are laid out, such as `user_column="shopper"`.

    Returns:
        A record for each of `lists`, as the command prints them in JSON.

    Example:
        today, new = fairrec.evaluate("today.csv", "new.csv", held_out="clicks.csv", item_attributes="items.csv")
        new["item_gini"], new["ndcg_change"]
    """
    sources = [one for given in lists for one in (given if isinstance(given, list | tuple) else [given])]
    evaluation = Evaluation(
        lists=sources,
        held_out=held_out,
        user_attributes=user_attributes,
        item_attributes=item_attributes,
        provider=provider,
        sensitive=column_names(sensitive),
        threshold=threshold,
        positions=positions,
        exposure=exposure,
        require=require,
        seed=seed,
        layout=Layout(**layout),
    )
    records = run_evaluation(evaluation, jobs, RecordStore(None if workspace is None else Workspace.at(workspace)))
    for miss in misses(records[-1].requirements):
        progress.warn(miss)
    return list(to_json(records))


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """What to evaluate. `evaluate` says what each field means."""

    lists: Sequence[Any]
    held_out: "Source | None"
    user_attributes: "Source | None"
    item_attributes: "Source | None"
    provider: str | None
    sensitive: tuple[str, ...]
    threshold: float | None
    positions: int | None
    exposure: str
    require: str | Sequence[str]
    seed: int
    layout: Layout

    def __post_init__(self) -> None:
        errors.require(len(self.lists) > 0, "Give at least one table of lists.")
        errors.require(
            self.positions is None
            or (isinstance(self.positions, int | np.integer) and 1 <= self.positions <= MAX_POSITIONS),
            f"{setting('positions')} must be a whole number from 1 to {MAX_POSITIONS:,}.",
        )
        errors.require(self.seed >= 0, f"{setting('seed')} cannot be negative.")
        errors.require(
            self.provider is None or self.item_attributes is not None,
            f"{setting('provider')} names a column of {setting('item_attributes')}. Give that table.",
        )
        inputs = [*self.lists, self.held_out, self.user_attributes, self.item_attributes]
        errors.require(sum(map(is_standard_input, inputs)) < 2, "Only one table can come from standard input.")
        exposure_curve(self.exposure, 1)


def run_evaluation(evaluation: Evaluation, jobs: int | None, store: RecordStore) -> list[EvaluateRecord]:
    """Read the tables, measure each file of lists against the first, and store and return a record for each."""
    requirements = parse_requirements(evaluation.require, EvaluateRecord)
    errors.require(
        evaluation.item_attributes is not None or all(limit.key != "item_coverage" for limit in requirements),
        "A limit on item_coverage needs the catalogue, as without it only the items that are listed count. "
        f"Give it with {setting('item_attributes')}.",
    )
    with Threads(jobs) as pool:
        with progress.stage("Reading"):
            footing = common_footing(
                *_read(evaluation, pool),
                positions=evaluation.positions,
                provider=evaluation.provider,
                sensitive=evaluation.sensitive,
                threshold=evaluation.threshold,
            )
        records = _measure_each(evaluation, footing, pool)
    checks = check_requirements(requirements, to_json(records[-1]))
    records[-1] = replace(records[-1], requirements=checks)
    if not footing.population.catalogue_given:
        tell = progress.warn if any(check.key.startswith(("item_", "worst")) for check in checks) else progress.note
        tell(
            f"Items that are never listed cannot be counted without {setting('item_attributes')}, the catalogue. "
            "Coverage and the Gini may look better than they are."
        )
    return [store.keep(record) for record in records]


def _read(evaluation: Evaluation, pool: Pool) -> tuple[list[Lists], list[Attributes], Interactions | None]:
    """Read all the tables side by side. A column's name holds for whichever have it, and its number for the lists."""
    layout = evaluation.layout.where_present()
    named = {role: name for role in ("user", "item", "score", "position") if (name := layout.named(role))}
    of_lists = evaluation.layout if any(map(str.isdecimal, named.values())) else layout
    wanted = (*evaluation.sensitive, *column_names(evaluation.provider))
    readers = [
        *(partial(read_list_table, source, of_lists) for source in evaluation.lists),
        lambda: None if evaluation.held_out is None else read_interactions(evaluation.held_out, layout),
        partial(read_both_attributes, evaluation.user_attributes, evaluation.item_attributes, layout, wanted),
    ]
    tables: list[Any] = pool.place(readers)(operator.call)
    *list_tables, held_out, attributes = tables
    files = lists_side_by_side(list_tables, pool)

    with_columns = filter(None, [*files, held_out, *(one.table for one in attributes)])
    columns = list(dict.fromkeys(column for table in with_columns for column in table.columns))
    for role, name in named.items():
        if not name.isdecimal() and plain(name) not in map(plain, columns):
            listing = ", ".join(columns[:30])
            raise errors.FairrecError(f"No table has the column {name!r} of {flag_for(role)}. They have: {listing}.")
    if held_out:
        _require_grade_column(layout.named("grade"), held_out)
    for place, (source, label) in enumerate(zip(evaluation.lists, _labels(evaluation.lists), strict=True)):
        if not isinstance(source, str | PathLike):
            files[place] = replace(files[place], name=label)
    return files, attributes, held_out


def _require_grade_column(name: str | None, held_out: Interactions) -> None:
    """Refuse a grade that the held-out table lacks, as no other table could be meant."""
    numbers = [str(number) for number, _ in enumerate(held_out.columns, 1)]
    if name not in (None, NO_GRADE, *numbers) and plain(name) not in map(plain, held_out.columns):
        listing = ", ".join(held_out.columns[:30])
        raise errors.FairrecError(f"{held_out.name} has no column {name!r}. It has: {listing}. Name one of those.")


def _measure_each(evaluation: Evaluation, footing: Footing, pool: Pool) -> list[EvaluateRecord]:
    # Far down a list the `exp` curve rounds to 0, though an item there is shown.
    curve = np.maximum(exposure_curve(evaluation.exposure, footing.positions), 1e-300)
    population, labels = footing.population, _labels(evaluation.lists)
    digests = [lists_fingerprint(lists) for lists in footing.files]
    in_common = fingerprint(population_fingerprint(population), digests[0])
    params: Params = {
        "exposure": evaluation.exposure,
        "provider": evaluation.provider,
        "sensitive": list(evaluation.sensitive),
        "threshold": evaluation.threshold,
    }
    first: Totals | None = None
    records = []
    for lists, label, digest in zip(footing.files, labels, digests, strict=True):
        started = time.perf_counter()
        totals = footing.add_up(lists, curve)
        footing.require_held_out_users(lists, totals)
        delivery = measure(population, totals, first, Permutations(evaluation.seed, pool))
        footing.warn_of_flaws(lists, totals, delivery)
        record = EvaluateRecord(
            task=inner_path(Path(labels[0])).stem or labels[0],
            method=label,
            params=params | {"file_fingerprint": digest},
            seed=evaluation.seed,
            fingerprint=in_common,
            seconds=time.perf_counter() - started,
            users=len(population.user_ids),
            positions=footing.positions,
            reference=labels[0] if first else None,
            **vars(delivery),
        )
        records.append(as_stored(record))
        first = first or replace(totals, rows=[])
    return records


def _labels(sources: Sequence[Any]) -> list[str]:
    """Give each table of lists a name of its own: its file's, or its whole path, or failing those its number too."""
    paths = [Path(source) if isinstance(source, str | PathLike) else Path("DataFrame") for source in sources]
    names = [path.name or str(path) for path in paths]
    names = [name if names.count(name) == 1 else str(path) for name, path in zip(names, paths, strict=True)]
    names = [name if names.count(name) == 1 else f"{name} {number}" for number, name in enumerate(names, 1)]
    return [name.encode(errors="replace").decode() for name in names]
