"""The parts of a report that show `rank` records."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..evaluation.rank_record import RankRecord
from . import cost_tables, ranking_findings, ranking_tables
from .ranking_studies import in_report_order, ranking_studies
from .section import Section
from .studies import Study

if TYPE_CHECKING:
    from .charts import Chart


def sections(records: Sequence[RankRecord]) -> list[Section]:
    """Return the comparison with the paper, a part for each market, and the run times."""
    studies = ranking_studies(in_report_order(records))
    return [
        Section("Fair rankings", ranking_tables.beside_published(studies)),
        *map(_section, studies),
        Section("Run time", ranking_tables.run_time_table(records), "size", partial(_size_charts, records)),
    ]


def _section(study: Study[RankRecord]) -> Section:
    return Section(
        study.title,
        ranking_tables.study_tables(study),
        study.stem,
        partial(_charts, study),
        ranking_findings.findings(study),
        ranking_findings.warnings(study),
    )


def _charts(study: Study[RankRecord]) -> list["Chart"]:
    from .cost_charts import trade_off_chart
    from .delivery_charts import delivery_charts
    from .ranking_charts import charts

    records = cost_tables.worth_serving(study)
    labels, curve = list(map(study.label, records)), str(study.first.params.get("exposure"))
    delivered = delivery_charts(labels, records, records, curve) if study.first.data != "synthetic" else []
    return [*trade_off_chart(study), *delivered, *charts(study)]


def _size_charts(records: Sequence[RankRecord]) -> list["Chart"]:
    from .ranking_charts import size_charts

    return size_charts(records)
