"""Reports of records that are given as JSON."""

from fairrec_cli.report import report
from fairrec_cli.runtime.results import from_json


def parse(records):
    return [from_json(report.KINDS[record["kind"]], record) for record in records]


def render(form, records):
    return report.FORMATS[form].render(parse(records))


def sections(records):
    return report.sections(parse(records))


def words(text):
    """The text without the line breaks that a terminal put in."""
    return " ".join(text.split())
