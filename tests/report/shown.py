"""Reports of records that are given as JSON."""

from fairrec_cli.data.record_store import parse_record

from fairrec_cli.report import report


def render(form, records):
    return report.FORMATS[form].render(list(map(parse_record, records)))


def sections(records):
    return report.sections(list(map(parse_record, records)))
