"""The parts of a report that show `run` records."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..rating.record import RunRecord
from . import rating_findings, rating_tables
from .rating_studies import constant_warning, in_report_order, rating_studies
from .section import Section
from .studies import Study

if TYPE_CHECKING:
    from .charts import Chart


def sections(records: Sequence[RunRecord], intervals: bool = True) -> list[Section]:
    """Return Table 2, with or without its intervals, and then a part for each task."""
    studies = rating_studies(in_report_order(records))
    return [
        Section(
            "Independent ratings",
            rating_tables.table_2(studies, intervals),
            "ratings",
            partial(_headline_charts, studies),
            findings=rating_findings.findings(studies),
            warnings=rating_findings.paper_warnings(studies),
        ),
        *map(_study_section, studies),
    ]


def _study_section(study: Study[RunRecord]) -> Section:
    warning = constant_warning(study)
    tables = rating_tables.study_tables(study)
    return Section(study.title, tables, study.stem, partial(_charts, study), warnings=[warning] if warning else [])


def _headline_charts(studies: Sequence[Study[RunRecord]]) -> list["Chart"]:
    from .rating_charts import headline_charts

    return headline_charts(studies)


def _charts(study: Study[RunRecord]) -> list["Chart"]:
    from .rating_charts import charts

    return charts(study)
