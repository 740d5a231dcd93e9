"""Measure what any recommender's lists deliver, and to whom."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ..data.attributes import read_both_attributes
from ..data.groups import column_names
from ..data.ids import picked, places, spelling_hint
from ..data.records import Params, RecordStore
from ..measure.comparing import MAX_POSITIONS, add_up_file, common_population, longest_list
from ..measure.engine import MetricInputs, measure
from ..measure.gate import check_requirements, parse_requirements, warn_of_misses
from ..measure.impressions import GivenCurve, curve_name, exposure_curve
from ..measure.interactions import read_interactions, require_grade_column
from ..measure.joining import SideTables, require_tables_for
from ..measure.list_files import ListFile, lists_in, read_list_table
from ..measure.metrics import ListMetrics
from ..measure.population import Population
from ..measure.record import EvaluateRecord
from ..measure.rule_check import check_rules, warn_of_missed_rules
from ..measure.rule_file import RuleFile, RuleSource, read_rules, set_rules
from ..measure.rule_statements import ITEM
from ..measure.rules import Rules
from ..measure.verdicts import Permutations
from ..runtime import errors, notices, progress
from ..runtime.errors import FairrecError, require_seed, setting
from ..runtime.hashing import fingerprint
from ..runtime.pool import Pool, Threads, all_at_once
from ..runtime.results import as_stored, from_keywords, to_json
from ..tables.columns import Layout, require_named_columns
from ..tables.files import is_standard_input
from ..tables.reading import Source
from ..tables.unpack import inner_path
from .keywords import LayoutKeywords, layout_for


def evaluate(
    *lists: "Source | Sequence[Source]",
    held_out: "Source | None" = None,
    user_attributes: "Source | None" = None,
    item_attributes: "Source | None" = None,
    provider: str | None = None,
    weight: str | None = None,
    sensitive: str | Sequence[str] | None = None,
    threshold: float | None = None,
    positions: int | None = None,
    exposure: GivenCurve = "log",
    require: str | Sequence[str] = (),
    rules: RuleSource | None = None,
    seed: int = 0,
    jobs: int | None = None,
    workspace: str | PathLike[str] | None = None,
    **layout: Unpack[LayoutKeywords],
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
        weight: The column of `user_attributes` that says how often each user's list will be seen, such as visits.
            Exposure is weighted by it, and NDCG and recall are not.
        sensitive: Columns of either table that hold groups. Those of one table are crossed.
        threshold: Splits the one numeric column of `sensitive`: up to and including it, and over.
        positions: How many positions count. By default, as many as the longest list has.
        exposure: How attention falls with the position: `inverse`, `log`, `exp`, `flat`, or a measured number for
            each position. NDCG always uses `log`.
        require: Limits on the last record's figures, such as `"item_gini<=0.8"` or `"ndcg_change>=-2%"`. One that
            is missed is warned of, and is not `met` in that record's `requirements`.
        rules: A TOML file of caps, minimums and pins, or a dict of the same shape. Each record's `rules` says which
            are `met`. One that the last lists miss is warned of, unless it is soft.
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
    job = from_keywords(EvaluateJob, locals() | {"layout": layout_for(evaluate, layout)})
    records = run_evaluation(job, RecordStore.at(workspace))
    warn_of_missed_rules(records[-1].rules)
    warn_of_misses(records[-1].requirements)
    return list(to_json(records))


@dataclass(kw_only=True)
class EvaluateJob:
    """The keywords of `evaluate`, which says what each means."""

    lists: Sequence[Any]
    held_out: "Source | None" = None
    user_attributes: "Source | None" = None
    item_attributes: "Source | None" = None
    provider: str | None = None
    weight: str | None = None
    sensitive: Sequence[str] = ()
    threshold: float | None = None
    positions: int | None = None
    exposure: str = "log"
    require: str | Sequence[str] = ()
    rules: RuleSource | None = None
    seed: int = 0
    jobs: int | None = None
    layout: Layout

    def __post_init__(self) -> None:
        self.lists = [one for given in self.lists for one in (given if isinstance(given, list | tuple) else [given])]
        self.sensitive = column_names(self.sensitive)
        errors.require(len(self.lists) > 0, "Give at least one table of lists.")
        errors.require(
            self.positions is None
            or (isinstance(self.positions, int | np.integer) and 1 <= self.positions <= MAX_POSITIONS),
            f"{setting('positions')} must be a whole number from 1 to {MAX_POSITIONS:,}.",
        )
        require_seed(self.seed)
        require_tables_for(self.provider, self.sensitive, self.user_attributes, self.item_attributes, self.weight)
        tables = [*self.lists, self.held_out, self.user_attributes, self.item_attributes]
        errors.require(sum(map(is_standard_input, tables)) < 2, "Only one table can come from standard input.")
        self.exposure = curve_name(self.exposure)


def run_evaluation(job: EvaluateJob, store: RecordStore) -> list[EvaluateRecord]:
    """Read the tables, measure each file of lists against the first, and store and return a record for each."""
    requirements = parse_requirements(job.require, EvaluateRecord)
    with Threads(job.jobs) as pool:
        with progress.stage("Reading"), notices.collecting() as of_inputs:
            _require_catalogue(job, [requirement.key for requirement in requirements])
            rule_file = None if job.rules is None else read_rules(job.rules, job.layout)
            files, side_tables = _read(job, rule_file.columns if rule_file else (), pool)
            positions = int(job.positions or longest_list(files))
            files = [lists.top(positions) for lists in files]
            population = common_population(files, side_tables)
            rules, ruled = (
                _set_rules(rule_file, population, side_tables, positions) if rule_file else (None, population)
            )
        curve = exposure_curve(job.exposure, positions)
        labels, digests = _labels(job.lists), [lists.fingerprint for lists in files]
        in_common = fingerprint(population.fingerprint, digests[0], *([rules.fingerprint] if rules else []))
        params: Params = {"exposure": job.exposure, "provider": job.provider, "sensitive": list(job.sensitive)}
        if job.weight is not None:
            params["weight"] = job.weight
        if rules:
            params["rules"] = len(rules.texts)
        records, reference = [], None
        for lists, label, digest in zip(files, labels, digests, strict=True):
            started = time.perf_counter()
            outcomes = check_rules(rules, lists.among(ruled), ruled, curve) if rules else []
            with notices.collecting() as of_lists:
                totals = add_up_file(lists, population, side_tables, curve)
            measured = MetricInputs(totals, population, curve, reference, Permutations(job.seed, pool))
            record = EvaluateRecord(
                **measure(ListMetrics, measured),
                task=inner_path(Path(labels[0])).stem or labels[0],
                method=label,
                params={**params, "threshold": job.threshold, "file_fingerprint": digest},
                seed=job.seed,
                fingerprint=in_common,
                seconds=time.perf_counter() - started,
                notices=sorted(of_inputs) + of_lists,
                users=len(population.user_ids),
                positions=positions,
                reference=labels[0] if reference else None,
                rules=outcomes,
            )
            records.append(as_stored(record))
            reference = reference or replace(totals, rows=[])
        checks = check_requirements(requirements, to_json(records[-1]), measured)
    records[-1] = replace(records[-1], requirements=checks)
    return [store.keep(record) for record in records]


def _require_catalogue(job: EvaluateJob, limited: Sequence[str]) -> None:
    """Refuse a limit on how items fare without a catalogue, as those that are never listed could not be counted."""
    for key in limited:
        errors.require(
            job.item_attributes is not None or not key.startswith(("item_", "worst_off")),
            f"A limit on {key} needs the catalogue, as without it only the items that are listed count. "
            f"Give it with {setting('item_attributes')}.",
        )


def _set_rules(
    file: RuleFile, population: Population, side_tables: SideTables, positions: int
) -> tuple[Rules, Population]:
    """Return the rules, and the population that they are set in.

    Without a catalogue only the listed items are known, so any others that the rules name are added to that one.
    """
    attributes = next((table for table in side_tables.attributes if table.owner == "item"), None)
    if attributes is None:
        for quota in (*file.each_list, *file.overall):
            errors.require(
                not (quota.per == ITEM and ITEM not in quota.where and quota.least and quota.least.amount),
                f"{quota.name}: A minimum for each item needs the catalogue, as without it only the items that are "
                f"listed count. Give it with {setting('item_attributes')}.",
            )
        if unlisted := picked(file.named_items, places(file.named_items, population.item_ids) < 0):
            if hint := spelling_hint(unlisted, population.item_ids):
                raise FairrecError(
                    f"The rules name an item that is in no list.{hint} Mend it, or if both exist, give the catalogue "
                    f"with {setting('item_attributes')}."
                )
            notices.note(
                "ruled-items-not-listed",
                f"{len(unlisted):,} of the items that the rules name, such as {unlisted[0]!r}, are in no list. "
                f"Without {setting('item_attributes')}, their spelling cannot be checked.",
                len(unlisted),
            )
            population = replace(population, item_ids=population.item_ids + unlisted)
    return set_rules(file, population, attributes, positions), population


def _read(job: EvaluateJob, ruled_columns: Sequence[str], pool: Pool) -> tuple[list[ListFile], SideTables]:
    """Read all the tables at once. A column's name holds for whichever have it, and its number for the lists."""
    layout = job.layout.where_present()
    named = {role: name for role in ("user", "item", "score", "position") if (name := layout.named(role))}
    of_lists = job.layout if any(map(str.isdecimal, named.values())) else layout
    wanted = (*job.sensitive, *column_names(job.provider), *column_names(job.weight), *ruled_columns)
    readers: list[Any] = [
        *(partial(read_list_table, source, of_lists) for source in job.lists),
        lambda: None if job.held_out is None else read_interactions(job.held_out, layout),
        partial(read_both_attributes, job.user_attributes, job.item_attributes, layout, wanted),
    ]
    *list_tables, held_out, attributes = all_at_once(pool, readers)
    files = lists_in(list_tables, pool)
    tables = filter(None, [*files, held_out, *(one.table for one in attributes)])
    require_named_columns(layout, named, [table.columns for table in tables])
    require_grade_column(layout, [held_out])
    files = [
        lists if isinstance(source, str | PathLike) else replace(lists, name=label)
        for lists, source, label in zip(files, job.lists, _labels(job.lists), strict=True)
    ]
    return files, SideTables(attributes, job.provider, job.sensitive, job.threshold, held_out, job.weight)


def _labels(sources: Sequence[Any]) -> list[str]:
    """Give each table of lists a name of its own: its file's, or its whole path, or failing those its number too."""
    paths = [Path(source) if isinstance(source, str | PathLike) else Path("DataFrame") for source in sources]
    names = [path.name or str(path) for path in paths]
    names = [name if names.count(name) == 1 else str(path) for name, path in zip(names, paths, strict=True)]
    names = [name if names.count(name) == 1 else f"{name} {number}" for number, name in enumerate(names, 1)]
    return [name.encode(errors="replace").decode() for name in names]
