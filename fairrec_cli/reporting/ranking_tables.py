"""Tables of `rank` records: the policies, each group's share, the published rows and run times."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

from ..evaluation.rank_record import RankRecord
from ..papers.markets import SYNTHETIC_MARKET
from ..papers.published import MARKET_SIZE, RANKING_FIGURES, RANKING_KEYS, ranking_agrees
from ..ranking.solvers import SOLVERS
from ..runtime.spelling import setting
from . import cost_tables
from .delivery_tables import delivery_tables, share
from .ranking_studies import is_size_study
from .studies import Study
from .table import MISSING, Cell, ReportTable, columns, figure, fixed, mark_best, panels, percent

_POLICIES_PER_PANEL = 4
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
    if not is_papers_problem(study.first):
        cells = {heading: column for heading, column in cells.items() if heading not in _PAPERS_COLUMNS}
    return ReportTable(study.title, columns(*cells), list(zip(*cells.values(), strict=True)), _notes(study))


def is_papers_problem(record: RankRecord) -> bool:
    """Whether the aim is Nash welfare of single items, all weighed alike."""
    return not {"welfare", "merit", "provider"} & record.params.keys()


def _is_papers_market(record: RankRecord) -> bool:
    return bool(record.task == SYNTHETIC_MARKET and record.data == "synthetic")


def _notes(study: Study[RankRecord]) -> list[str]:
    """The first note explains the columns, and the others say what is particular to these results."""
    first = study.first
    notes = ["gap: at most how far the objective is from the best. kept: of max-relevance's utility."]
    if is_papers_problem(first):
        notes[0] += " Better and worse off: items, against uniform."
        if first.unwanted_items:
            notes.append(f"Items that nobody wants are left out of the objective: {first.unwanted_items:,}.")
        if first.envy_items < first.items:
            notes.append(f"Envy is estimated on a seeded sample of {first.envy_items:,} items.")
    if _is_papers_market(first) and any(record.params.get("keep_utility") for record in study.records):
        notes.append(f"{setting('keep_utility')} holds on the observed relevance. Utility is measured on the true.")
    return notes + [note for record in study.records for note in _record_notes(study.label(record), record)]


def _record_notes(label: str, record: RankRecord) -> Iterator[str]:
    if record.objective is None and record.starved_providers is not None:
        yield f"{label} has no finite objective: it starves {record.starved_providers:,} of the providers."
    elif record.objective is None:
        yield f"{label} has no finite objective: it starves {record.starved_items:,} of the items."
    if not record.converged:
        yield f"{label} ran out of iterations."
    if record.excess_exposure and record.excess_exposure > 1e-6:
        excess = percent(record.excess_exposure, 2)
        yield f"{label} cannot give every item its due: {excess} of all exposure is in excess."
    if record.utility_kept < 0.5 and record.method not in ("uniform", "evaluated"):
        yield f"{label} keeps under half of the utility. {setting('keep_utility', 0.95)} would keep 95%."
    if lists := record.lists:
        unfair = cost_tables.unfairness(record)
        drawn = getattr(lists, unfair.key)
        yield (
            f"The lists drawn from {label} have a utility of {figure(lists.user_utility, 3)}, and show "
            f"{share(lists.items_shown)} of the items."
            + (f" Their {unfair.name} is {drawn:.3f}, as one draw is noisier than the average." if drawn else "")
        )


def group_shares(study: Study[RankRecord]) -> list[ReportTable]:
    """Records that were stored with different groupings get a table each."""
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
                    *(percent(r.per_group[row].impact_share) for r in part),
                ]
                for row, (name, items) in enumerate(groups)
            ],
        )
        for groups, records in groupings.items()
        if groups
        for part in panels(records, _POLICIES_PER_PANEL)
    ]


def beside_published(studies: Sequence[Study[RankRecord]]) -> list[ReportTable]:
    """The papers' market at its published size and the default settings, averaged over the seeds stored."""
    usual = {"exposure": "inverse", "min_relevance": 0.0}
    by_method = defaultdict(list)
    for study in studies:
        for record in study.records:
            same_shape = MARKET_SIZE.items() <= vars(record).items() and usual.items() <= record.params.items()
            if (
                _is_papers_market(record)
                and same_shape
                and is_papers_problem(record)
                and "other_inputs" not in record.params
                and study.label(record) in RANKING_FIGURES
            ):
                by_method[record.method].append(record)

    def figures(values: tuple[float, ...]) -> list[str]:
        return [fixed(values[0], 2), fixed(values[1], 2), percent(values[2]), percent(values[3])]

    rows: list[list[Cell]] = []
    for method, published in RANKING_FIGURES.items():
        if records := by_method[method]:
            ours = tuple(fmean(getattr(record, key) for record in records) for key in RANKING_KEYS)
            verdict = "agrees" if ranking_agrees(ours, published) else "disagrees"
            rows += [
                [method, str(len(records)), *figures(ours), verdict],
                ["  published", "5", *figures(published), ""],
            ]
    headings = columns("policy", "seeds", "utility", "max envy", "better off", "worse off", "verdict")
    note = "Means over seeds. To agree, utility is within 2%, and the shares within 3 points."
    return (
        [ReportTable("The ranking paper's experiment, on its synthetic market", headings, rows, [note])] if rows else []
    )


def run_times(records: Sequence[RankRecord]) -> dict[tuple[int, int], dict[str, float]]:
    """Return each method's seconds, by users and items, from the lowest seed."""
    times: dict[tuple[int, int], dict[str, float]] = {}
    for record in sorted(filter(is_size_study, records), key=lambda record: -record.seed):
        times.setdefault((record.users, record.items), {})[record.method] = record.seconds
    return dict(sorted(times.items()))


def run_time_table(records: Sequence[RankRecord]) -> list[ReportTable]:
    times = run_times(records)
    methods = [method for method in SOLVERS if any(method in row for row in times.values())]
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
    """Return every table of one market, from the solver's own figures to what each group gets."""
    tables = [policies(study), *cost_tables.trade_off(study), *cost_tables.who_pays(study), *group_shares(study)]
    if _is_papers_market(study.first) and "other_inputs" not in study.first.params:
        return tables
    records = cost_tables.worth_serving(study)
    labels, curve = list(map(study.label, records)), str(study.first.params.get("exposure"))
    return tables + delivery_tables(labels, records, curve, study.first.positions, "max-relevance")
