"""Tables of `rank` records: the policies, each group's share of impact, and run times."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..papers.methods import RANKING_METHODS
from ..ranking.record import RankRecord
from ..runtime.errors import setting
from . import cost_tables
from .delivery_tables import delivery_tables, share
from .ranking_studies import (
    floor_of,
    is_papers_experiment,
    is_papers_market,
    is_papers_problem,
    is_size_study,
    policies_to_serve,
)
from .studies import Study
from .table import MISSING, ReportTable, columns, figure, fixed, mark_best, panels, percent

_POLICIES_PER_PANEL = 4
_SOLVERS_TITLE = "How near each policy is to the best welfare"
_PAPERS_COLUMNS = ("max envy", "better off", "worse off")


def policies(study: Study[RankRecord]) -> ReportTable:
    """Show how near each policy is to the best welfare, and for the paper's problem the paper's figures too."""

    def column(key: str, write: Callable[[float], str], highest: bool | None = None) -> list[str]:
        values = [getattr(record, key) for record in study.records]
        texts = [MISSING if value is None else write(value) for value in values]
        return texts if highest is None else mark_best(texts, values, highest)

    cells = {
        "policy": [study.label(record) for record in study.records],
        "objective": column("objective", fixed, highest=True),
        "upper bound": column("upper_bound", fixed),
        "gap": column("gap", lambda gap: f"{gap:.1e}" if gap < 0.01 else fixed(gap, 3)),
        "user utility": column("user_utility", lambda utility: figure(utility, 3), highest=True),
        "kept": column("utility_kept", lambda share: percent(share, 0)),
        "max envy": column("mean_max_envy", lambda envy: fixed(envy, 3) if envy < 1000 else f"{envy:.1e}", False),
        "better off": column("better_off", lambda share: percent(share, 0), highest=True),
        "worse off": column("worse_off", lambda share: percent(share, 0), highest=False),
        "secs": column("seconds", lambda seconds: fixed(seconds, 2 if seconds < 10 else 0)),
    }
    key = "gap: at most how far the objective is from the best. kept: of max-relevance's utility."
    if is_papers_problem(study.first):
        key += " Better and worse off: items, against uniform."
    else:
        cells = {heading: column for heading, column in cells.items() if heading not in _PAPERS_COLUMNS}
    rows = list(zip(*cells.values(), strict=True))
    return ReportTable(study.title, columns(*cells), rows, [key, *policy_notes(study)])


def policy_notes(study: Study[RankRecord], has_objective: bool = True) -> list[str]:
    """Say what is particular to a market's results. `has_objective` is whether the objective is shown above them."""
    first, notes = study.first, []
    if is_papers_problem(first):
        if first.unwanted_items:
            notes.append(f"Items that nobody wants are left out of the objective: {first.unwanted_items:,}.")
        if first.envy_items < first.items:
            notes.append(f"Envy is estimated on a seeded sample of {first.envy_items:,} items.")
    if is_papers_market(first) and any(map(floor_of, study.records)):
        notes.append(f"{setting('keep_utility')} holds on the observed relevance. Utility is measured on the true.")
    for label, record in zip(study.labels, study.records, strict=True):
        if has_objective and record.objective is None:
            starved = f"{record.starved_items:,} of the items"
            if record.starved_providers is not None:
                starved = f"{record.starved_providers:,} of the providers"
            notes.append(f"{label} has no finite objective: it starves {starved}.")
        notes += _record_notes(label, record)
    return notes


def _record_notes(label: str, record: RankRecord) -> Iterator[str]:
    if not record.converged:
        yield f"{label} ran out of iterations."
    if record.excess_exposure and record.excess_exposure > 1e-6:
        excess = percent(record.excess_exposure, 2)
        yield f"{label} cannot give every item its due: {excess} of all exposure is in excess."
    if record.utility_kept < 0.5 and record.method not in ("uniform", "evaluated"):
        yield f"{label} keeps under half of the utility. {setting('keep_utility', 0.95)} would keep 95%."
    if lists := record.lists:
        unfair = cost_tables.unfairness(record)
        drawn = unfair.of(lists)
        yield (
            f"The lists drawn from {label} have a utility of {figure(lists.user_utility, 3)}, and show "
            f"{share(lists.items_shown)} of the items."
            + (f" Their {unfair.name} is {drawn:.3f}: one draw is noisier than the average." if drawn else "")
        )


def group_shares(study: Study[RankRecord]) -> list[ReportTable]:
    """Show each group of items' share of impact. Records with different groupings get a table each."""
    groupings = defaultdict(list)
    for record in study.records:
        groupings[tuple((group.group, group.items) for group in record.per_group)].append(record)
    return [
        ReportTable(
            f"{study.name}: each group's share of impact",
            columns("group", "items", *map(study.label, part)),
            [
                [
                    name,
                    percent(items / part[0].items),
                    *(percent(record.per_group[row].impact_share) for record in part),
                ]
                for row, (name, items) in enumerate(groups)
            ],
        )
        for groups, records in groupings.items()
        if groups
        for part in panels(records, _POLICIES_PER_PANEL)
    ]


def run_times(records: Sequence[RankRecord]) -> dict[tuple[int, int], dict[str, float]]:
    """Return each method's seconds, by users and items, from the lowest seed."""
    times: dict[tuple[int, int], dict[str, float]] = {}
    for record in sorted(filter(is_size_study, records), key=lambda record: -record.seed):
        times.setdefault((record.users, record.items), {})[record.method] = record.seconds
    return dict(sorted(times.items()))


def run_time_table(records: Sequence[RankRecord]) -> list[ReportTable]:
    """Return the ranking paper's experiment of time against size, if it was run."""
    times = run_times(records)
    methods = [method for method in RANKING_METHODS if any(method in row for row in times.values())]
    rows = [
        [f"{users} × {items}", *(fixed(row.get(method), 3) for method in methods)]
        for (users, items), row in times.items()
    ]
    return (
        [ReportTable("Seconds against size, on the synthetic market", columns("users × items", *methods), rows)]
        if rows
        else []
    )


def study_tables(study: Study[RankRecord]) -> list[ReportTable]:
    """Return every table of one market. For a user's own, the cost comes first and the solver's figures last."""
    served = policies_to_serve(study)
    if served is None or is_papers_experiment(study.first):
        return [policies(study), *group_shares(study)]
    exposure = str(study.first.params.get("exposure"))
    return [
        cost_tables.trade_off(served),
        *cost_tables.who_pays(served),
        *delivery_tables(served.labels, served.records, exposure, study.first.positions, "max-relevance"),
        replace(policies(study), title=_SOLVERS_TITLE),
        *group_shares(study),
    ]


def brief_tables(study: Study[RankRecord]) -> list[ReportTable]:
    """Return the few tables that `rank` prints. A report has the rest."""
    served = policies_to_serve(study)
    if served is None or is_papers_experiment(study.first):
        return study_tables(study)
    cost, others = cost_tables.trade_off(served), cost_tables.item_group_exposure(served)
    if served.first.user_group_utility:
        others += cost_tables.who_pays(served)
    if is_papers_problem(study.first):
        return [cost, *others, replace(policies(study), title=_SOLVERS_TITLE)]
    notes = [*cost.notes, *_proof(served), *policy_notes(served, has_objective=False)]
    return [replace(cost, notes=notes), *others]


def _proof(study: Study[RankRecord]) -> list[str]:
    """Say in one sentence how near the solver came to the best welfare, and how long it took."""
    solved = [record for record in study.records if record.method == "block-ascent"]
    gaps = [record.gap for record in solved if record.gap is not None]
    if not solved or len(gaps) < len(solved):
        return []
    return [f"Solved in {sum(record.seconds for record in solved):.1f} s, to a proven gap of at most {max(gaps):.1e}."]
