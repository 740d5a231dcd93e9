"""The parts of a report that show `rank` records, and the same in brief for a terminal."""

from collections.abc import Sequence
from functools import partial
from typing import IO, TYPE_CHECKING

from ..ranking.record import RankRecord
from . import cost_tables, ranking_findings, ranking_tables
from .ranking_published import PublishedRow, disagreements, published_rows, published_tables
from .ranking_studies import in_report_order, is_papers_experiment, policies_to_serve, ranking_studies
from .section import Answer, Question, Section
from .studies import Study
from .terminal import print_closing, print_tables

if TYPE_CHECKING:
    from .charts import Chart

_MOST_LORENZ_CURVES = 5


def sections(records: Sequence[RankRecord]) -> list[Section]:
    """Return the user's own markets, the comparison with the paper, the paper's markets, and the run times.

    Of the user's markets, the one with the most policies is first, as it shows the trade-off best.
    """
    studies = ranking_studies(in_report_order(records))
    own = [study for study in studies if not is_papers_experiment(study.first)]
    return [
        *map(_section, sorted(own, key=lambda study: -len(study.records))),
        _beside_paper(published_rows(studies)),
        *(_section(study) for study in studies if is_papers_experiment(study.first)),
        Section("Run time", ranking_tables.run_time_table(records), "size", partial(_size_charts, records)),
    ]


def print_summary(records: Sequence[RankRecord], file: IO[str] | None = None) -> None:
    """Print the main tables of one market, and then what they mean."""
    (study,) = ranking_studies(records)
    print_tables(ranking_tables.brief_tables(study), file)
    served = policies_to_serve(study)
    if served is None or is_papers_experiment(study.first):
        sentences = ranking_findings.welfare(study)
    else:
        sentences = ranking_findings.cost(served) + ranking_findings.who_pays(served) or ranking_findings.today(served)
    print_closing(sentences, file=file)


def _section(study: Study[RankRecord]) -> Section:
    served = None if is_papers_experiment(study.first) else policies_to_serve(study)
    tables, warnings = ranking_tables.study_tables(study), ranking_findings.warnings(served or study)
    if served is None:
        answers = [Answer(Question.RANKINGS, ranking_findings.welfare(study))]
        warnings += ranking_findings.missed_limits(study)
    else:
        answers = _answers(served)
        warnings += [warning for answer in answers for warning in answer.warnings]
    findings = [sentence for answer in answers for sentence in answer.sentences]
    return Section(study.title, tables, study.stem, partial(_charts, study, served), findings, warnings, answers)


def _answers(served: Study[RankRecord]) -> list[Answer]:
    """Answer a manager's three questions about some policies."""
    lorenz = f"{cost_tables.unfairness(served.first).unit}-exposure"
    payers = "groups-pay" if len(served.first.user_group_utility) > 1 else "users-pay"
    cost_warnings = ranking_findings.missed_limits(served) + ranking_findings.unmeasured_cost(served)
    cost, payments = cost_tables.trade_off(served), cost_tables.who_pays(served)
    return [
        Answer(Question.TODAY, ranking_findings.today(served), lorenz),
        Answer(Question.COST, ranking_findings.cost(served), "trade-off", cost, cost_warnings),
        Answer(
            Question.WHO_PAYS,
            ranking_findings.who_pays(served),
            payers,
            payments[0] if len(payments) == 1 else None,
            ranking_findings.harmed_users(served),
        ),
    ]


def _beside_paper(rows: Sequence[PublishedRow]) -> Section:
    findings = ranking_findings.beside_paper(rows)
    return Section(
        "Fair rankings, beside the paper",
        published_tables(rows),
        "rankings",
        partial(_published_charts, rows),
        findings,
        disagreements(rows),
        [Answer(Question.RANKINGS, findings)],
    )


def _charts(study: Study[RankRecord], served: Study[RankRecord] | None) -> list["Chart"]:
    from .cost_charts import cost_charts, spread_out
    from .delivery_charts import delivery_charts
    from .ranking_charts import charts

    if served is None:
        return charts(study)
    records, exposure = spread_out(served.records, _MOST_LORENZ_CURVES), str(study.first.params.get("exposure"))
    delivered = delivery_charts(list(map(served.label, records)), records, records, exposure)
    return [*cost_charts(served), *delivered, *charts(study)]


def _published_charts(rows: Sequence[PublishedRow]) -> list["Chart"]:
    from .ranking_charts import published_chart

    return [published_chart(rows)]


def _size_charts(records: Sequence[RankRecord]) -> list["Chart"]:
    from .ranking_charts import size_charts

    return size_charts(records)
