"""What a ranker has served, over its whole life and of late."""

from ..measure.engine import metrics_of
from ..ranking.ranker.report import RuleCourse, SpellFigures, StreamReport
from ..runtime.words import series
from .rule_tables import rule_tables
from .table import ReportTable, columns, percent, share, written

_UNITS_NAMED = 5
_COUNTS = {"unknown_items": "Candidates not in the catalogue", "negative_scores": "Negative scores left out"}


def stream_tables(report: StreamReport) -> list[ReportTable]:
    """Return the figures, each beside its floor if it has one, and the rules. A count of 0 is left out."""
    spells: dict[str, SpellFigures] = {"All": report}
    if report.recent.requests < report.requests:
        spells["Recent"] = report.recent
    floors, rows = {"utility_kept": report.keep_utility, "least_kept": report.keep_each}, []
    for key, metric in metrics_of(SpellFigures).items():
        value, floor = getattr(report, key), floors.get(key)
        if metric.label and not metric.is_minor and (value or (value == 0 and metric.form != "count")):
            figures = [written(metric, getattr(spell, key)) for spell in spells.values()]
            rows.append([metric.label, *figures, percent(floor) if floor else ""])
        if key == "utility_kept":
            for groups in zip(*(spell.user_groups or () for spell in spells.values()), strict=True):
                rows.append([f" by {groups[0].group}", *(share(group.utility_kept) for group in groups), ""])
    for key, label in _COUNTS.items():
        if getattr(report, key):
            rows.append([label, *(f"{getattr(spell, key):,}" for spell in spells.values()), ""])
    notes = [f"Exposure follows the {report.exposure} curve."]
    notes += [_off_course(rule) for rule in report.rules if rule.worst]
    title = f"Requests served by this {report.welfare} ranker so far"
    figures_table = ReportTable(title, columns("Figure", *spells, "Floor"), rows, notes)
    return [figures_table, *rule_tables([(label, spell.rules) for label, spell in spells.items()])]


def _off_course(rule: RuleCourse) -> str:
    sentence = f'The rule "{rule.rule}" is off course: at worst, {rule.worst}.'
    if lacking := [unit.unit for unit in rule.behind if unit.lacks_candidates]:
        sentence += f" Too seldom among the candidates to catch up: {series(lacking, _UNITS_NAMED)}."
    return sentence
