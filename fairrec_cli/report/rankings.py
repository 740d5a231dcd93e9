"""The sections of a report that show `rank` records, and the same in brief for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial
from operator import attrgetter
from typing import IO, Any

from ..measure.metrics import METRICS
from ..papers.methods import RANKING_METHODS
from ..papers.published import SYNTHETIC_MARKET, RankingFigures, is_papers_experiment, is_papers_market, is_size_study
from ..ranking.problem import Problem
from ..ranking.record import RULES_ONLY, RankRecord
from ..ranking.solve import GENERAL_METHOD
from ..ranking.solve.solution import SolverSettings
from ..ranking.welfare import WELFARES, Welfare
from ..runtime.words import counted
from . import costs, papers
from .charts import Canvas, Chart, percent_axis
from .costs import Policies
from .list_findings import findings, list_charts, missed_limits
from .list_tables import further_metrics, label_of, list_tables, weighting_notes, without_catalogue
from .outcomes import rules_answer, who_gains_answer
from .page import Answer, Question, Section
from .paper_charts import impact_charts
from .recommendation import recommendation, with_a_choice
from .records import RecordGroup, group_records, numbers_in, place_in, varying_params, written_param, written_seeds
from .render import print_closing, print_tables
from .rule_tables import rule_tables, rule_warnings
from .seeds import draw_means, over_seeds, spread_caption, spread_tables
from .table import MISSING, ReportTable, columns, figure, fixed, mark_best, panels, percent

_MARKET_PARAMS = ("sensitive", "threshold", "calibrated", "include_rated", "other_inputs", "rules")
"""The params that describe the market. Those that are no part of it, nor of the problem, are the method's own."""
_PROBLEM_FIELDS = {field.name for field in fields(Problem)}
_CONDITIONS = {
    "welfare": "{} welfare",
    "provider": "providers by {}",
    "weight": "weighted by {}",
    "sensitive": "groups by {}",
    "threshold": "split at {}",
    "calibrated": "calibrated",
    "min_relevance": "relevance from {}",
    "include_rated": "rated items included",
}
"""How a title words a setting, where its name and value would read badly."""
_AVERAGED = (
    *("objective", "upper_bound", "gap", "seconds", "excess_exposure", "lorenz", "per_group", "impact_share"),
    *("lists", "items_shown", *RankingFigures._fields, *(key for key, metric in METRICS.items() if metric.label)),
)
"""The figures, of a record or of its lists or groups, that are shown as means over seeds."""
_SOLVERS_TITLE = "How near each method comes to the best welfare"
_POLICIES_PER_PANEL = 4
_MOST_LORENZ_CURVES = 5


def own_sections(records: Sequence[RankRecord], margin: float | None) -> list[Section]:
    """Return a section for each of the user's own markets. With a `margin`, each recommends lists."""
    return [_own_section_over_seeds(market, margin) for market in by_market(in_report_order(records))]


def papers_sections(records: Sequence[RankRecord]) -> list[Section]:
    """Return the comparison with the paper, the paper's markets, and the run times."""
    markets = by_market(records := in_report_order(records))
    return [papers.ranking_section(markets), *map(_papers_section, markets), papers.run_time_section(records)]


def print_ranking(records: Sequence[RankRecord], file: IO[str] | None = None) -> None:
    """Print the main tables of one run, what they mean, and its notes. Its warnings have been printed already."""
    (market,) = by_market(records)
    if is_in_papers_terms(market.first):
        section = _papers_section(market)
        tables, sentences = section.tables, section.findings
    else:
        policies = Policies.of(market)
        tables = _brief_tables(market, policies)
        sentences = [*costs.cost_sentences(policies), *costs.who_pays_sentences(policies)] or _today(policies)
    print_tables(tables, file)
    print_closing(sentences, [f"Note: {note}" for note in market.notices("note")], file)


def is_in_papers_terms(record: RankRecord) -> bool:
    """Whether a record is shown as the paper would show it, and not as someone's own market."""
    return is_size_study(record) or (is_papers_experiment(record) and not record.params.get("rules"))


# Which records stand side by side


def in_report_order(records: Sequence[RankRecord]) -> list[RankRecord]:
    """Order the records by their market, and then by their method and its settings."""
    return sorted(
        records,
        key=lambda record: (
            record.task,
            record.seed,
            record.fingerprint,
            place_in(RANKING_METHODS, record.method),
            numbers_in(record.params),
        ),
    )


def by_market(records: Sequence[RankRecord]) -> list[RecordGroup[RankRecord]]:
    """Gather the records that have the same market, shape of list, aim and seeds, in order, as their means."""
    compared = [record for record in records if not is_size_study(record)]
    markets = [
        market
        for name, members in group_records(compared, lambda one: repr((one.users, one.items, _setting(one))), _data_of)
        for market in over_seeds(name, _conditions(members), members, _labels, _AVERAGED)
    ]
    titles = Counter(market.title for market in markets)
    return [_with_inputs_named(market) if titles[market.title] > 1 else market for market in markets]


def _data_of(record: RankRecord) -> str:
    """Each seed draws the synthetic market anew, so its fingerprints tell nothing apart but the seeds."""
    return "" if (record.task, record.data) == (SYNTHETIC_MARKET, "synthetic") else record.fingerprint


def _setting(record: RankRecord) -> dict[str, Any]:
    """Return the shape, the aim and the market's params, as far as they are not the usual ones."""
    problem = replace(record.problem, min_relevance=record.problem.min_relevance or None, whole_lists=False)
    of_market = {name: record.params.get(name) for name in _MARKET_PARAMS}
    return problem.unconstrained().changed | {
        name: one for name, one in of_market.items() if one is not None and one is not False
    }


def _conditions(records: Sequence[RankRecord]) -> list[str]:
    """Word what a market's records have in common. Those of an earlier release do not say what it was picked from."""
    record = next((one for one in records if one.selection), records[0])
    users, items, scorer = f"{record.users:,} users", f"{record.items:,} items", []
    if source := record.selection:
        if record.users < source.all_users:
            users = f"a sample of {record.users:,} of {source.all_users:,} users"
        if record.items < source.all_items:
            best = "most rated" if source.model else "highest scored"
            items = f"the {record.items:,} {best} of {source.all_items:,} items"
        scorer = [f"scored by the {source.model} model"] if source.model else []
    return [
        f"{users} × {items}, K = {record.positions}",
        *scorer,
        f"{record.problem.exposure} exposure",
        *(
            _condition(name, value)
            for name, value in _setting(record).items()
            if name not in ("positions", "exposure", "other_inputs")
        ),
    ]


def _condition(name: str, value: Any) -> str:
    if name == "rules":
        return counted(value, "rule")
    if (name, value) == ("welfare", costs.NO_WELFARE):
        return "no welfare"
    return _CONDITIONS.get(name, f"{name} {{}}").format(value)


def _with_inputs_named(market: RecordGroup[RankRecord]) -> RecordGroup[RankRecord]:
    """Tell a market from one that has the same scores and settings, but other attributes, interactions or rules."""
    digest = market.first.params.get("other_inputs")
    return (
        replace(market, conditions=[*market.conditions, f"tables and rules #{str(digest)[:6]}"]) if digest else market
    )


def _labels(records: list[RankRecord]) -> list[str]:
    """Name each record by its method, by the method's own settings where they are unusual, and by its constraints."""
    varying, aim = varying_params(records), records[0].problem.unconstrained()
    usual_gap = WELFARES.get(aim.welfare, Welfare).tol
    has_whole_lists = any(record.has_whole_lists for record in records)

    def label(record: RankRecord) -> str:
        obeys_only = record.method == GENERAL_METHOD and aim.welfare == costs.NO_WELFARE
        usual = {"tol": usual_gap if record.method == GENERAL_METHOD else None, "eps": SolverSettings.eps}
        words = ["all rules" if obeys_only else record.method]
        for name, value in record.params.items():
            if name == "file":
                words.append(str(value))
            elif name == "file_fingerprint":
                words += [str(value)[:6]] if (record.method, name) in varying else []
            elif name not in (*_MARKET_PARAMS, *_PROBLEM_FIELDS) and value not in (usual.get(name), None):
                words.append(written_param(name, value))
        words += [written_param(name, value) for name, value in costs.floors_of(record.problem).items()]
        if record.method == GENERAL_METHOD and has_whole_lists and not record.has_whole_lists:
            words.append("policy")
        return " ".join(words)

    return [label(record) for record in records]


# Sections


def _own_section_over_seeds(market: RecordGroup[RankRecord], margin: float | None) -> Section:
    """Lead with a table and a figure over the seeds, if there are several, and give every seed's warnings.

    The rest is of the first seed, as verdicts on rules, limits and groups have no mean.
    """
    first, *others = market.each_seed()
    section = _own_section(first, margin)
    if not others:
        return section
    key = Policies.of(first).headline
    caption = "How fair the lists are, against the utility that they keep." + spread_caption(market)
    chart = Chart("over-seeds", caption, market.stored(*market.records), partial(_fairness_over_seeds, market, key))
    further = {text: one.first.seed for one in others for text in _own_section(one, margin).warnings}
    return replace(
        section,
        title=f"{first.title}, and {written_seeds(market.seeds, 'the spread')}",
        stem=market.stem,
        records=market.stored(*market.records),
        tables=[*spread_tables(market, key, "utility_kept"), *section.tables],
        charts=[chart, *section.charts],
        warnings=[
            *section.warnings,
            *(f"Seed {seed}: {text}" for text, seed in further.items() if text not in section.warnings),
        ],
    )


def _fairness_over_seeds(market: RecordGroup[RankRecord], key: str, figure: Canvas) -> None:
    axes = draw_means(market, attrgetter(key, "utility_kept"), figure)
    axes.set(xlabel=label_of(key), ylabel=label_of("utility_kept"))
    percent_axis(axes.yaxis)


def _own_section(market: RecordGroup[RankRecord], margin: float | None) -> Section:
    """Answer a manager's questions. Among the tables, the cost comes first, and the solver's figures last."""
    policies, problem = Policies.of(market), market.first.problem
    if margin is not None:
        policies = with_a_choice(policies, margin)
    rules, gains = rules_answer(policies), who_gains_answer(policies)
    cost, payments = costs.cost_table(policies, _utility_notes(market)), costs.who_pays_tables(policies)
    tables = [
        cost,
        *filter(None, [rules.table]),
        *_rule_tables(policies),
        *payments,
        *list_tables(policies.labelled, problem.exposure, problem.positions, "max-relevance"),
        _welfare_table(market, _SOLVERS_TITLE),
        *_impact_tables(market),
    ]
    drawn = costs.spread_out(policies.records, _MOST_LORENZ_CURVES)
    delivered = list_charts([(policies.label(record), record) for record in drawn], drawn, problem.exposure)
    missed = [*_missed_rules(policies), *_missed_limits(policies)]
    answers = [
        recommendation(policies),
        Answer(Question.TODAY, _today(policies), f"{policies.unit}-exposure", None, without_catalogue(market.first)),
        Answer(Question.COST, costs.cost_sentences(policies), "trade-off", cost),
        rules,
        gains,
        Answer(
            Question.WHO_PAYS,
            costs.who_pays_sentences(policies),
            "groups-pay" if costs.has_paying_groups(policies.first) else "users-pay",
            payments[0] if len(payments) == 1 else None,
        ),
    ]
    charts = [*costs.cost_charts(policies), *delivered, *impact_charts(market)]
    warnings = [*missed, *market.notices("warning")]
    return Section(
        market.title, tables, market.stem, charts, answers, warnings, market.notices("note"), records=market.records
    )


def _papers_section(market: RecordGroup[RankRecord]) -> Section:
    """Show one of the paper's experiments in the paper's own terms."""
    welfare = _welfare_table(market, market.title, costs.drawn_lists(Policies.of(market)))
    spread = spread_tables(market, "user_utility", "better_off", "worse_off")
    return Section(
        market.title,
        [welfare, *spread, *_impact_tables(market), *further_metrics(market.labelled, "max-relevance")],
        market.stem,
        impact_charts(market),
        [Answer(Question.RANKINGS, papers.worse_off_sentences(market))],
        [*_missed_limits(market), *market.notices("warning")],
        market.notices("note"),
    )


def _brief_tables(market: RecordGroup[RankRecord], policies: Policies) -> list[ReportTable]:
    """Return the few tables that `rank` prints of a user's own market. A report has the rest."""
    first, notes = market.first, _utility_notes(market)
    tables = costs.item_group_tables(policies)
    if costs.has_paying_groups(first):
        tables += costs.who_pays_tables(policies)
    tables += further_metrics(policies.labelled, "max-relevance", brief=True)
    if not is_papers_market(first):
        notes += without_catalogue(first)
    if first.problem.aims:
        notes += _proof(market) + _solver_notes(policies)
    else:
        tables.append(_welfare_table(market, _SOLVERS_TITLE))
    return [costs.cost_table(policies, notes), *_rule_tables(policies), *tables]


def _today(policies: Policies) -> list[str]:
    return findings("Sorting by score", policies.sorted_by_score) if policies.sorted_by_score else []


def _rule_tables(policies: Policies) -> list[ReportTable]:
    return rule_tables([(label, record.rules) for label, record in policies.labelled])


def _missed_rules(policies: Policies) -> list[str]:
    """The references are not meant to meet every rule, so they are warned of only where there are no other lists."""
    return rule_warnings([(policies.label(one), one.rules) for one in policies.alternatives or policies.records])


def _missed_limits(market: RecordGroup[RankRecord]) -> list[str]:
    return [
        sentence
        for label, record in market.labelled
        for one in market.stored(record)
        for sentence in missed_limits(label + f" at seed {one.seed}" * (len(market.seeds) > 1), one.requirements)
    ]


def _utility_notes(market: RecordGroup[RankRecord]) -> list[str]:
    notes = weighting_notes(market.first)
    if market.first.params.get("calibrated") or is_papers_market(market.first):
        return notes
    return [*notes, "Utility is in the scores' own units, uncalibrated: real clicks may fall by much more."]


# The solver's figures


def _welfare_table(market: RecordGroup[RankRecord], title: str, notes: Sequence[str] = ()) -> ReportTable:
    """Show how near each policy is to the best welfare, and for the paper's aim the paper's figures too."""

    def column(key: str, write: Callable[[float], str], highest: bool | None = None) -> list[str]:
        values = [getattr(record, key) for record in market.records]
        texts = [MISSING if value is None else write(value) for value in values]
        return texts if highest is None else mark_best(texts, values, highest)

    offsets = {record.offset for record in market.records}  # objectives compare only where they have the same one
    cells = {
        "method": market.labels,
        "objective": column("objective", fixed, highest=True if len(offsets) == 1 else None),
        "upper bound": column("upper_bound", fixed),
        "gap": column("gap", lambda gap: f"{gap:.1e}" if gap < 0.01 else fixed(gap, 3)),
        "user utility": column("user_utility", lambda utility: figure(utility, 3), highest=True),
        "kept": column("utility_kept", lambda share: percent(share, 0)),
        "max envy": column("mean_max_envy", lambda envy: fixed(envy, 3) if envy < 1000 else f"{envy:.1e}", False),
        "better off": column("better_off", lambda share: percent(share, 0), highest=True),
        "worse off": column("worse_off", lambda share: percent(share, 0), highest=False),
        "secs": column("seconds", lambda seconds: fixed(seconds, 2 if seconds < 10 else 0)),
    }
    reference = RULES_ONLY if market.first.params.get("rules") else "max-relevance"
    key = f"gap: at most how far the objective is from the best. kept: of {reference}'s utility."
    if any(record.objective is None for record in market.records):
        key += f" {MISSING}: some item or provider gets nothing, so Nash welfare has no value."
    if offsets - {None}:
        key += " For whole lists, Nash welfare counts each item or provider as having a little more than it gets."
    if market.first.problem.aims:
        del cells["max envy"], cells["better off"], cells["worse off"]
    else:
        key += " Better and worse off: items, against uniform."
    rows = list(zip(*cells.values(), strict=True))
    return ReportTable(title, columns(*cells), rows, [key, *_solver_notes(market), *notes])


def _solver_notes(market: RecordGroup[RankRecord]) -> list[str]:
    notes = papers.market_notes(market) if is_papers_market(market.first) else []
    for label, record in market.labelled:
        if record.excess_exposure and record.excess_exposure > 1e-6:
            excess = percent(record.excess_exposure, 2)
            notes.append(f"{label} cannot give every item its due: {excess} of all exposure is in excess.")
    return notes


def _proof(market: RecordGroup[RankRecord]) -> list[str]:
    """Say in one sentence how near the solver came to the best welfare, and how long it took."""
    solved = [record for record in market.records if record.method == GENERAL_METHOD]
    gaps = [record.gap for record in solved if record.gap is not None]
    if not solved or len(gaps) < len(solved):
        return []
    ended = "Solved in" if all(record.converged for record in solved) else "Cut short after"
    return [f"{ended} {sum(record.seconds for record in solved):.1f} s, at a proven gap of at most {max(gaps):.2g}."]


def _impact_tables(market: RecordGroup[RankRecord]) -> list[ReportTable]:
    """Show each group of items' share of impact. Records with different groupings get a table each."""
    groupings = defaultdict(list)
    for record in market.records:
        groupings[tuple((group.group, group.items) for group in record.per_group)].append(record)
    return [
        ReportTable(
            f"{market.name}: each group's share of impact",
            columns("group", "items", *map(market.label, part)),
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
