"""The parts of a report that show `run` records."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..evaluation.run_record import RunRecord
from . import rating_tables
from .rating_studies import in_report_order, rating_studies
from .section import Section
from .studies import Study

if TYPE_CHECKING:
    from .charts import Chart


def sections(records: Sequence[RunRecord], intervals: bool = True) -> list[Section]:
    """Return Table 2, with or without its intervals, and then a part for each task."""
    studies = rating_studies(in_report_order(records))
    return [
        Section("Independent ratings", rating_tables.table_2(studies, intervals)),
        *(
            Section(study.title, rating_tables.study_tables(study), study.stem, partial(_charts, study))
            for study in studies
        ),
    ]


def _charts(study: Study[RunRecord]) -> list["Chart"]:
    from .rating_charts import charts

    return charts(study)
