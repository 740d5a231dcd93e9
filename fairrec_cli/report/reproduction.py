"""What `reproduce` prints: the tables that stand beside the papers', and then a summary of one screen."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ..data.records import Record
from ..papers.published import PAPER_METHODS, rating_verdict
from ..ranking.record import RankRecord
from ..rating.record import RunRecord
from . import ranking_findings, ranking_studies, rating_findings, rating_studies
from .ranking_published import PublishedRow, by_market, disagreements, published_rows, published_tables
from .ranking_tables import run_time_table
from .rating_tables import published_figures, table_2
from .table import Alarm, Cell, ReportTable, columns
from .terminal import print_closing, print_paragraphs, print_tables

_MOST_DISAGREEMENTS = 2
"""As many as fit the screen."""


def reasons_skipped(skipped: Mapping[str, str]) -> list[str]:
    """Give each reason once, after the experiments that were left out for it."""
    names = defaultdict(list)
    for name, reason in skipped.items():
        names[reason].append(name)
    return [f"Skipped {', '.join(names[reason])}: {reason}" for reason in names]


def print_reproduction(records: Sequence[Record], skipped: Mapping[str, str]) -> None:
    """Print our results beside the published ones, what was left out and why, and last the summary."""
    runs = rating_studies.in_report_order([record for record in records if isinstance(record, RunRecord)])
    ranks = ranking_studies.in_report_order([record for record in records if isinstance(record, RankRecord)])
    tasks, rows = rating_studies.rating_studies(runs), published_rows(ranking_studies.ranking_studies(ranks))
    print_tables([*table_2(tasks), *published_tables(rows), *run_time_table(ranks)])
    print_paragraphs(["", *reasons_skipped(skipped), ""] if skipped else [""])
    if (tally := _tally(runs, rows)).rows:
        print_tables([tally])
    warnings = rating_findings.paper_warnings(tasks) + disagreements(rows)
    if (unsaid := len(warnings) - _MOST_DISAGREEMENTS) > 0:
        warnings[_MOST_DISAGREEMENTS:] = [f"The tables above have {unsaid} more."]
    # Each paper's last finding is what its method achieves: here, on the first task and on the most real market.
    sentences = rating_findings.findings(tasks[:1])[-1:] + ranking_findings.beside_paper(rows)[1:][-1:]
    if skipped:
        sentences.append(f"Not run: {', '.join(skipped)}.")
    print_closing(sentences, warnings)


def _tally(runs: Sequence[RunRecord], rows: Sequence[PublishedRow]) -> ReportTable:
    """Count the verdicts for each set of published figures."""
    verdicts: dict[str, Counter[str]] = defaultdict(Counter)
    for record in sorted(runs, key=lambda record: record.method not in PAPER_METHODS):
        if published := published_figures(record):
            source = "ratings: Table 2" if record.method in PAPER_METHODS else "ratings: the follow-up"
            verdicts[source][rating_verdict(record.mae, record.ks, published)] += 1
    for title, own in by_market(rows).items():
        verdicts[f"rankings: {title}"].update(row.verdict for row in own)
    lines: list[list[Cell]] = []
    for source, count in verdicts.items():
        wrong = Alarm(count["disagrees"]) if count["disagrees"] else "0"
        lines.append([source, str(count.total()), str(count["agrees"]), str(count["better"]), wrong])
    return ReportTable("Summary", columns("published figures", "compared", "agree", "better", "disagree"), lines)
