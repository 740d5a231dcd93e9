"""A new metric, or a new field of the problem, reaches every table with no change in the report."""

import csv
import io
import json
import subprocess
import sys

import pytest

from tests.samples import ROOT

PROGRAM = """
import importlib.util, json, shlex, sys
from pathlib import Path
from click.testing import CliRunner

for name, additions in json.loads(sys.argv[1]).items():
    spec = importlib.util.find_spec(name)
    source = Path(spec.origin).read_text()
    for line, added in additions.items():
        assert line in source, line
        source = source.replace(line, f"{added}\\n{line}")
    sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(source, vars(sys.modules[name]))

from fairrec_cli.cli.main import fairrec
from fairrec_cli.report.charts import Chart

Chart.render = lambda chart, kind: b""
results = [CliRunner().invoke(fairrec, shlex.split(line), catch_exceptions=False) for line in sys.argv[2:]]
assert not any(result.exit_code for result in results), [result.output for result in results]
print(json.dumps([result.stdout for result in results]))
"""
NEW_METRICS = {
    "    item_groups: list[ItemGroup] =": """
    toy_count: int | None = metric(lambda of: 12345, "Toy count", "count")
    toy_unlabelled: float | None = metric(lambda of: 0.5432)""",
    "    dcg: float | None =": """
    toy_hits: float | None = metric(lambda of: 0.6789, "Toy hits")
    toy_hits_interval: Interval | None = metric(lambda of: (0.611, 0.722))
    toy_hits_change: float | None = metric(lambda of: 0.777, form="change")
    toy_bare: float | None = metric(lambda of: 0.888, "Toy bare", "share")""",
    "    unmatched: Unmatched | None =": """
    toy_change: float | None = metric(lambda of: -0.999, "Toy change", "change")""",
    "    user_group_utility: list[GroupUtility] =": """
    toy_utility: float | None = metric(lambda of: 0.4444, "Toy utility", "share")""",
}
OF_LISTS = ["toy count", "12,345", "toy hits", "0.6789", "0.611 to 0.722", "+77.7%", "toy bare", "88.8%", "-99.9%"]


def run_with(additions, *lines):
    """Run commands in a process in which some modules have more lines, each put before one of their own."""
    program = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{PROGRAM}"
    printed = subprocess.check_output([sys.executable, "-c", program, json.dumps(additions), *lines], text=True)
    return json.loads(printed)


def test_a_new_metric_is_in_every_summary_and_every_format(shop):
    tables = shop.split("--welfare")[0].split(maxsplit=2)[2]
    ranked, evaluated, of_paper, sheet, *reports = run_with(
        {"fairrec_cli.measure.metrics": NEW_METRICS},
        f"rank {shop.split('--keep-utility')[0]} --lists lists.csv",
        f"evaluate lists.csv {tables}",
        "rank --market --users 9 --items 5 --positions 2 --method max-relevance",
        *(f"report scores --format {form}" for form in ("csv", "table", "markdown", "latex", "html")),
    )
    assert [text for text in OF_LISTS if text not in evaluated] == []
    for shown in ranked, of_paper, *reports:
        assert [text for text in [*OF_LISTS, "toy utility", "44.4%"] if text not in shown.replace("\\%", "%")] == []
        assert "0.5432" not in shown
    assert max(map(len, (ranked + evaluated + reports[0]).splitlines())) <= 80
    row = next(csv.DictReader(io.StringIO(sheet)))
    assert [row[key] for key in ("toy_count", "toy_unlabelled", "toy_hits_change")] == ["12345", "0.5432", "0.777"]


@pytest.mark.parametrize("is_aim", [False, True])
def test_a_new_field_of_the_problem_tells_records_apart(shop_records, is_aim, tmp_path):
    (tmp_path / "results").mkdir()
    for cap in 0, 3:
        record = shop_records[0] | {"problem": shop_records[0]["problem"] | {"toy_cap": cap}}
        (tmp_path / "results" / f"rank-{cap}.json").write_text(json.dumps(record))
    additions = {"    keep_utility: float | None =": "    toy_cap: int | None = None"}
    if is_aim:
        additions["_NO_CONSTRAINTS = "] = '_AIM += ("toy_cap",)'
    (shown,) = run_with({"fairrec_cli.ranking.problem": additions}, "report --format markdown")
    assert shown.count("What fairness costs") == 1 + is_aim
    assert all(f"cap{' ' if is_aim else '='}{cap}" in shown for cap in (0, 3))
