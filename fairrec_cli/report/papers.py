"""All that only the papers need: our results beside the published ones, run times, and the summary of both."""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from ..measure.paired import WITHIN_CHANCE
from ..papers.claims import NOT_JUDGED, Claim, ranking_claims, rating_claims
from ..papers.published import (
    AGREES,
    BETTER,
    DISAGREES,
    FOLLOW_UP,
    PAPER_FOLDS,
    PAPER_MARKETS,
    PAPER_SEEDS,
    TABLE_1,
    TABLE_2,
    RankingComparison,
    RankingFigures,
    RatingComparison,
    count_verdicts,
    has_published_market,
    is_size_study,
)
from ..ranking.record import RankRecord
from ..rating.methods import METHODS
from ..rating.record import RunRecord
from ..runtime.errors import job, setting
from .claims import claim_sentences, claim_tables, mark_verdict, reversed_claims
from .list_tables import label_of
from .page import Answer, Question, Section
from .paper_charts import published_chart, run_time_chart
from .rating_findings import best_figures, gain_and_cost, intervals_of
from .records import RecordGroup, place_in, written_seeds
from .render import print_closing, print_tables
from .table import (
    DATA_NOTES,
    MISSING,
    Alarm,
    Cell,
    Column,
    ReportTable,
    columns,
    figure,
    fixed,
    panels,
    percent,
    share,
)

_TASKS_PER_PANEL = 3
_MOST_DISAGREEMENTS = 2
"""As many as fit the screen."""
_PAPERS = {TABLE_2: "the independence paper", FOLLOW_UP: "the independence paper's follow-up"}
_TABLE_2 = f"{_PAPERS[TABLE_2]}'s {TABLE_2}"
_NOTEBOOK = "the ranking authors' notebook"
"""The paper itself gives no results."""
_PAPERS_SOLVERS = ("block-ascent", "sinkhorn")
_WORSE_OFF = "worse off than random lists would"


def print_beside_papers(
    tasks: Sequence[RecordGroup[RunRecord]], markets: Sequence[RecordGroup[RankRecord]], ranks: Sequence[RankRecord]
) -> None:
    """Print our results beside the published ones, and last a summary of one screen."""
    ratings, rankings = rating_comparisons(tasks), ranking_comparisons(markets)
    of_ratings, of_rankings = claims_on_tasks(tasks), _claims_on_markets(rankings)
    summary = _summary(
        {f"ratings: {source}": count for source, count in count_verdicts(ratings).items()}
        | {"ratings: orders in Table 2": Counter(claim.verdict for claim in of_ratings)}
        | {f"rankings: {source}": count for source, count in count_verdicts(rankings).items()}
        | {"rankings: published orders": Counter(claim.verdict for claim in of_rankings)}
    )
    tables = [*rating_tables(tasks, of_ratings), *_ranking_tables(rankings, of_rankings)]
    print_tables([table for table in (*tables, *run_time_section(ranks).tables, summary) if table.rows])
    warnings = rating_disagreements(ratings, of_ratings) + _ranking_disagreements(rankings, of_rankings)
    if (unsaid := len(warnings) - _MOST_DISAGREEMENTS) > 0:
        warnings[_MOST_DISAGREEMENTS:] = [f"The tables above have {unsaid} more."]
    # What each paper's method achieves: on the first task, and on the most real market.
    print_closing([*map(gain_and_cost, tasks[:1]), *_market_sentences(rankings)[-1:]], list(map(Alarm, warnings)))


def _summary(counts: Mapping[str, Counter[str]]) -> ReportTable:
    """Count the verdicts on each kind of published figures or claims."""
    rows: list[list[Cell]] = []
    for name, count in counts.items():
        if compared := count.total() - count[NOT_JUDGED]:
            wrong = Alarm(count[DISAGREES]) if count[DISAGREES] else "0"
            rows.append([name, *map(str, (compared, count[AGREES], count[BETTER], count[WITHIN_CHANCE])), wrong])
    unjudged = sum(count[NOT_JUDGED] for count in counts.values())
    notes = [f"Chance cannot be judged for {unjudged} more orders, as they have one seed."] if unjudged else []
    headings = columns("published figures", "compared", "agree", BETTER, WITHIN_CHANCE, "disagree")
    return ReportTable("Summary", headings, rows, notes)


def _agreement(count: Counter[str], paper: str) -> str:
    better = f" Another {count[BETTER]} did better than it." if count[BETTER] else ""
    return f"{count[AGREES]} of the {count.total()} results compared with {paper} agree with it.{better}"


# The independence paper


def rating_comparisons(tasks: Sequence[RecordGroup[RunRecord]]) -> list[RatingComparison]:
    """Return each result that Table 2 sets beside a published one."""
    shown = [record for task in _table_2_tasks(tasks) for record in _table_2_cells(task).values()]
    return list(filter(None, map(RatingComparison.of, shown)))


def claims_on_tasks(tasks: Sequence[RecordGroup[RunRecord]]) -> list[Claim]:
    """Check the orders in Table 2 on the results that are set beside the published ones."""
    claims = []
    for task in _table_2_tasks(tasks):
        if compared := list(filter(RatingComparison.of, _table_2_cells(task).values())):
            claims += rating_claims(str(compared[0].paper_task), {one.method: task.stored(one) for one in compared})
    return claims


def rating_agreement(comparisons: Sequence[RatingComparison], claims: Sequence[Claim]) -> list[str]:
    """Say how far each paper is reproduced."""
    of_cells = [_agreement(count, _PAPERS[source]) for source, count in count_verdicts(comparisons).items()]
    return of_cells + claim_sentences(claims, _TABLE_2)


def rating_disagreements(comparisons: Sequence[RatingComparison], claims: Sequence[Claim]) -> list[str]:
    """Name each order that is reversed, and each result that disagrees with its published one."""
    return reversed_claims(claims, _TABLE_2) + [
        f"{one.record.method} on {one.record.task} disagrees with {_PAPERS[one.source]}: MAE "
        f"{figure(one.record.mae, 3)} and KS {fixed(one.record.ks)}, against the published {one.mae:g} and {one.ks:g}."
        for one in comparisons
        if one.verdict == DISAGREES
    ]


def rating_tables(
    tasks: Sequence[RecordGroup[RunRecord]], claims: Sequence[Claim], intervals: bool = False
) -> list[ReportTable]:
    """Return the paper's two tables with our figures in them, and the orders in the second."""
    unjudged = f"A record of an earlier release cannot tell chance. Make it again with {job('reproduce')}."
    how_tested = (
        "p is from a paired test over resampled users and any seeds, with Holm's correction within each task. Models "
        "are not refitted for each resample, so the test is cautious for KS, where a large fall can be within chance."
    )
    checked = claim_tables(claims, _TABLE_2, how_tested, unjudged)
    return [*_table_1(rating_comparisons(tasks)), *table_2(tasks, intervals), *checked]


def _table_1(comparisons: Sequence[RatingComparison]) -> list[ReportTable]:
    """Show each published data set's size and settings, as its records have them, above the paper's."""
    rows: list[list[Cell]] = []
    notes = []
    for name, paper in TABLE_1.items():
        records = [one.record for one in comparisons if str(one.record.paper_task).split("-")[0] == name]
        if not (ours := next((record.task_figures for record in records if record.task_figures), None)):
            continue
        params = ChainMap(*(record.params for record in records))
        figures = ours.users, ours.items, records[0].ratings, ours.mean
        rows.append([name, *_table_1_cells(*figures, *map(params.get, ("factors", "reg", "eta")))])
        figures = paper.users, paper.items, paper.ratings, paper.means[0]
        rows.append(["  published", *_table_1_cells(*figures, paper.factors, paper.reg, paper.eta)])
        if fixed(ours.mean, 2) in (fixed(mean, 2) for mean in paper.means[1:]):
            notes.append(
                f"{name}: the paper has an earlier edition, with the scale reversed. That moves neither MAE nor KS."
            )
    headings = columns("data", "users", "items", "ratings", "mean rating", "K", "lambda", "eta")
    return [ReportTable("Table 1: the data and the settings", headings, rows, notes)] if rows else []


def _table_1_cells(users: int, items: int, ratings: int, mean: float, *settings: object) -> list[str]:
    written = [MISSING if value is None else f"{value:g}" for value in settings]
    return [f"{users:,}", f"{items:,}", f"{ratings:,}", fixed(mean, 2), *written]


def table_2(tasks: Sequence[RecordGroup[RunRecord]], intervals: bool = False) -> list[ReportTable]:
    """Methods down and tasks across, at the default settings, as means over any seeds."""
    shown = _table_2_tasks(tasks)
    parts = panels(shown, _TASKS_PER_PANEL)
    return [
        ReportTable(
            "Table 2" + (", continued" if index else f": MAE and KS over {PAPER_FOLDS} folds"),
            [Column("method"), *(Column(task.name, ("MAE", "KS")) for task in part)],
            _table_2_rows(list(map(_table_2_cells, part)), intervals),
            _table_2_notes(shown) if index == len(parts) - 1 else [],
        )
        for index, part in enumerate(parts)
    ]


def _table_2_tasks(tasks: Sequence[RecordGroup[RunRecord]]) -> list[RecordGroup[RunRecord]]:
    """Return each task once, with the seeds at which it has the most cells, and then with the most seeds."""
    by_name = defaultdict(list)
    for task in filter(_table_2_cells, tasks):
        by_name[task.name].append(task)
    return [max(own, key=lambda task: (len(_table_2_cells(task)), len(task.seeds))) for own in by_name.values()]


def _table_2_cells(task: RecordGroup[RunRecord]) -> dict[str, RunRecord]:
    """Return, by label, the first result at the default settings and the paper's number of folds."""
    cells: dict[str, RunRecord] = {}
    for label, record in task.labelled:
        if record.folds == PAPER_FOLDS and (record.default_settings or record.external):
            cells.setdefault(label, record)
    return cells


def _table_2_rows(tasks: list[dict[str, RunRecord]], intervals: bool) -> list[list[Cell]]:
    ours = [dict(zip(cells, best_figures(list(cells.values()), 3), strict=True)) for cells in tasks]
    labels = dict.fromkeys(label for cells in tasks for label in cells)
    rows: list[list[Cell]] = []
    for label in sorted(labels, key=lambda label: place_in(METHODS, label)):
        records = [cells.get(label) for cells in tasks]
        rows.append([label, *(figures.get(label, (MISSING, MISSING)) for figures in ours)])
        if intervals:
            rows.append(["  95% interval", *(intervals_of(record, 3) if record else "" for record in records)])
        compared = [RatingComparison.of(record) if record else None for record in records]
        if first := next(filter(None, compared), None):
            source, decimals = ("  published", 4) if first.source == TABLE_2 else ("  follow-up", 3)
            rows.append([source, *((fixed(one.mae, 3), fixed(one.ks, decimals)) if one else "" for one in compared)])
            rows.append(["  verdict", *(mark_verdict(one.verdict) if one else "" for one in compared)])
    return rows


def _table_2_notes(tasks: Sequence[RecordGroup[RunRecord]]) -> list[str]:
    comparisons = rating_comparisons(tasks)
    notes = [f"{task.name}: {DATA_NOTES[task.first.data]}." for task in tasks if task.first.data in DATA_NOTES]
    for source, count in count_verdicts(comparisons).items():
        verdicts = ", ".join(f"{verdict}: {number}" for verdict, number in sorted(count.items()))
        notes.append(f"Cells compared with {source}: {count.total()} ({verdicts}).")
    if comparisons:
        notes.append(
            "To agree, MAE is from 0.025 below to 0.010 above the published one, and KS within 0.015 or 30%. "
            "'better' is below those margins."
        )
    (usual, _), *_ = Counter(written_seeds(task.seeds) for task in tasks).most_common()
    others = [f"{task.name} has {own}" for task in tasks if (own := written_seeds(task.seeds)) != usual]
    return [*notes, "; ".join([usual.capitalize(), *others, "lower is better."])]


# The ranking paper


def ranking_section(markets: Sequence[RecordGroup[RankRecord]]) -> Section:
    """Set our results on the paper's markets beside the published ones."""
    comparisons = ranking_comparisons(markets)
    in_all = sum(count_verdicts(comparisons).values(), Counter[str]())
    claims = _claims_on_markets(comparisons)
    sentences = [_agreement(in_all, _NOTEBOOK)] if comparisons else []
    sentences += [*claim_sentences(claims, _NOTEBOOK), *_market_sentences(comparisons)]
    return Section(
        "Fair rankings, beside the paper",
        _ranking_tables(comparisons, claims),
        "rankings",
        [published_chart(comparisons)],
        [Answer(Question.RANKINGS, sentences)],
        disagreements=_ranking_disagreements(comparisons, claims),
    )


def ranking_comparisons(markets: Sequence[RecordGroup[RankRecord]]) -> list[RankingComparison]:
    """Return the published rows for which there are records at the paper's size and settings, in the paper's order.

    A market is shown with the seeds at which it has the most such rows, and then with the most seeds.
    """
    comparisons: list[RankingComparison] = []
    for task, paper in PAPER_MARKETS.items():
        choices = [  # only default settings have a method's bare name
            [RankingComparison(paper, method, market.stored(own[method])) for method in paper.rows if method in own]
            for market in markets
            if market.first.task == task and has_published_market(market.first) and (own := dict(market.labelled))
        ]
        if choices:
            comparisons += max(choices, key=lambda rows: (len(rows), sum(len(row.records) for row in rows)))
    return comparisons


def _claims_on_markets(comparisons: Sequence[RankingComparison]) -> list[Claim]:
    return [
        claim
        for market in PAPER_MARKETS.values()
        for claim in ranking_claims(market, {one.method: one.records for one in comparisons if one.market is market})
    ]


def _by_source(comparisons: Sequence[RankingComparison]) -> dict[str, dict[str, RankingComparison]]:
    """Return the comparisons by their market's title, and then by their method."""
    gathered: dict[str, dict[str, RankingComparison]] = defaultdict(dict)
    for one in comparisons:
        gathered[one.source][one.method] = one
    return gathered


def _ranking_tables(comparisons: Sequence[RankingComparison], claims: Sequence[Claim]) -> list[ReportTable]:
    """Return a table for each market, with each of our rows above the published one, and then the claims."""
    headings = columns("policy", "seeds", *map(label_of, RankingFigures._fields), "verdict")
    note = (
        "Means over seeds. To agree, utility is within 2%, envy within 0.01, and the shares within 3 points. "
        "block-ascent is set beside the authors' exact solution."
    )
    tables = []
    for title, own in _by_source(comparisons).items():
        lines: list[list[Cell]] = []
        for row in own.values():
            lines.append([row.method, str(len(row.records)), *_ranking_cells(row.ours, 3), mark_verdict(row.verdict)])
            lines.append(["  published", str(PAPER_SEEDS), *_ranking_cells(row.published, 2), ""])
        tables.append(ReportTable(f"The ranking paper's experiment, on {title}", headings, lines, [note]))
    unjudged = f"Chance cannot be judged from one seed. {job('reproduce')} runs five with {setting('full', True)}."
    how_tested = "p is from a paired t-test over seeds, with Holm's correction within each market."
    return tables + claim_tables(claims, _NOTEBOOK, how_tested, unjudged)


def _ranking_cells(figures: RankingFigures, decimals: int) -> list[str]:
    utility, envy, better_off, worse_off = figures
    return [fixed(utility, decimals), fixed(envy, decimals), percent(better_off), percent(worse_off)]


def _ranking_disagreements(comparisons: Sequence[RankingComparison], claims: Sequence[Claim]) -> list[str]:
    """Describe each order that is reversed, and each row that disagrees with its published one."""
    found = reversed_claims(claims, _NOTEBOOK)
    for row in comparisons:
        if row.verdict == DISAGREES:
            names = map(label_of, RankingFigures._fields)
            figures = zip(names, _ranking_cells(row.ours, 3), _ranking_cells(row.published, 2), strict=True)
            compared = ", ".join(f"{name} {ours} against {published}" for name, ours, published in figures)
            found.append(f"{row.method} on {row.source} disagrees with {_NOTEBOOK}: {compared}.")
            if (seeds := len(row.records)) < PAPER_SEEDS:
                found[-1] += f" That may be chance, as we have {seeds} of its {PAPER_SEEDS} seeds."
    return found


def _market_sentences(comparisons: Sequence[RankingComparison]) -> list[str]:
    """Say what the paper's method achieves on each market."""
    sentences = []
    for title, own in _by_source(comparisons).items():
        solved = [own[method].ours for method in _PAPERS_SOLVERS if method in own]
        if solved and "max-relevance" in own:
            before, after = own["max-relevance"].ours, solved[0]
            sentences.append(
                f"On {title}, sorting by relevance leaves {share(before.worse_off)} of the items {_WORSE_OFF}. "
                f"Nash welfare leaves {share(after.worse_off)}, and keeps "
                f"{share(after.user_utility / before.user_utility)} of the users' utility."
            )
    return sentences


def worse_off_sentences(market: RecordGroup[RankRecord]) -> list[str]:
    """Say, in the paper's terms, what one of its experiments does for the items, and what that costs the users."""
    sentences = [
        f"Sorting by relevance leaves {share(record.worse_off)} of the items {_WORSE_OFF}."
        for record in market.records
        if record.method == "max-relevance"
    ]
    others = [record for record in market.records if record.method not in ("max-relevance", "uniform")]
    solved = [record for record in others if record.method in _PAPERS_SOLVERS and not record.problem.constraints]
    for record in (solved or others)[:1]:
        sentences.append(
            f"{market.label(record)} leaves {share(record.worse_off)} worse off and {share(record.better_off)} better "
            f"off, and keeps {share(record.utility_kept)} of the users' utility."
        )
    return sentences


def market_notes(market: RecordGroup[RankRecord]) -> list[str]:
    """Say how the figures on one of the paper's markets were worked out, where that is not plain."""
    first, notes = market.first, []
    if any(record.problem.keep_utility for record in market.records):
        notes.append(f"{setting('keep_utility')} holds on the observed relevance. Utility is measured on the true.")
    if first.problem.aims:
        return notes
    if first.unwanted_items:
        notes.append(f"Items that nobody wants are left out of the objective: {first.unwanted_items:,}.")
    if first.envy_items < first.items:
        notes.append(f"Envy is estimated on a seeded sample of {first.envy_items:,} items.")
    up_to = "up to " * (len(market.seeds) > 1)
    return notes + [
        f"{label} has no finite objective: it starves {up_to}"
        f"{max(one.starved_items for one in market.stored(record)):,} of the items."
        for label, record in market.labelled
        if record.objective is None
    ]


def run_time_section(records: Sequence[RankRecord]) -> Section:
    """Show the paper's experiment of time against size, as means over any seeds, if it was run."""
    timed = list(filter(is_size_study, records))
    times: dict[tuple[int, int], dict[str, list[float]]] = {}
    for record in sorted(timed, key=lambda record: (record.users, record.items)):
        times.setdefault((record.users, record.items), {}).setdefault(record.method, []).append(record.seconds)
    seconds = {size: {method: fmean(own) for method, own in row.items()} for size, row in times.items()}
    methods = list(dict.fromkeys(record.method for record in timed))
    rows = [
        [f"{users} × {items}", *(fixed(row.get(method), 3) for method in methods)]
        for (users, items), row in seconds.items()
    ]
    table = ReportTable("Seconds against size, on the synthetic market", columns("users × items", *methods), rows)
    return Section("Run time", [table] if timed else [], "size", [run_time_chart(timed, methods, seconds)])
