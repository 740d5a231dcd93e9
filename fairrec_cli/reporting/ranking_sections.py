"""The parts of a report that show `rank` records."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..evaluation.rank_record import RankRecord
from . import ranking_tables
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
        *(
            Section(study.title, ranking_tables.study_tables(study), study.stem, partial(_charts, study))
            for study in studies
        ),
        Section("Run time", ranking_tables.run_time_table(records), "size", partial(_size_charts, records)),
    ]


def _charts(study: Study[RankRecord]) -> list["Chart"]:
    from .ranking_charts import charts

    return charts(study)


def _size_charts(records: Sequence[RankRecord]) -> list["Chart"]:
    from .ranking_charts import size_charts

    return size_charts(records)
