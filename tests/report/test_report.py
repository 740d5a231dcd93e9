import csv
import io
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from fairrec_cli.api.report import report
from fairrec_cli.papers.published import SIZE_STUDY
from fairrec_cli.report.list_tables import METRICS
from fairrec_cli.report.rating_findings import on_the_front
from fairrec_cli.report.render import print_tables
from fairrec_cli.report.report import FORMATS, tables
from fairrec_cli.runtime.errors import FairrecError
from tests.report.shown import parse, render, sections
from tests.samples import AWKWARD_NAMES, ROOT

LATIN_NAMES = [name for name in AWKWARD_NAMES if name.isascii()]


def test_table_2_has_the_papers_shape_and_says_what_disagrees(paper_records):
    lines = [line.split() for line in render("table", paper_records).split("Table 2:")[1].splitlines()]
    assert lines[1] == ["ml1m-year", "ml1m-gender", "flixster-popularity"]
    assert lines[4][:3] == ["baseline", "0.680", "0.1600"]
    assert lines[5] == ["published", "0.687", "0.1662", "0.691", "0.0319", "0.645", "0.1416"]
    assert lines[6] == ["verdict", "agrees", "disagrees", "disagrees"]


@pytest.mark.parametrize("change", [{"default_settings": False}, {"folds": 3}, {"paper_task": None}])
def test_only_the_papers_settings_and_data_are_compared(paper_records, change):
    assert "verdict" not in render("table", [record | change for record in paper_records])


def test_terminal_tables_fit_80_columns_and_keep_names(records, paper_records, shop_records):
    text = render("table", records + paper_records + shop_records)
    assert max(map(cell_len, text.splitlines())) <= 80 and "…" not in text
    assert all(name in text for name in AWKWARD_NAMES)


def test_a_narrow_terminal_cuts_no_figure(shop_records):
    narrow = io.StringIO()
    print_tables(tables(parse(shop_records)), narrow, width=40)
    figures = [set(re.findall(r"\d\.\d+%?", text)) for text in (narrow.getvalue(), render("table", shop_records))]
    assert figures[0] >= figures[1]


def test_long_group_names_are_not_broken_within_a_word(records):
    names = ["academic/educator", "clerical/admin", "doctor/health care", "executive/managerial", "farmer"]
    groups = [records[-1]["per_group"][0] | {"group": name} for name in names]
    assert set(" ".join(names).split()) <= set(render("table", [records[-1] | {"per_group": groups}]).split())


@pytest.mark.parametrize("form", FORMATS)
def test_control_characters_are_spelled_out(shop_records, form, blank_figures):
    text = json.dumps(shop_records).replace("=1+1", "\\u001b[2J")
    assert "\\u001b" in text and "\x1b" not in render(form, json.loads(text))


def test_names_stay_text_in_markdown(records, shop_records):
    tokens = MarkdownIt().enable("table").parse(render("markdown", records + shop_records))
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text", "strong_open", "strong_close"}
    assert {*AWKWARD_NAMES, *(f"{name} (10 users)" for name in AWKWARD_NAMES)} <= {child.content for child in inline}


def test_no_csv_cell_is_a_formula(records):
    rows = list(csv.DictReader(io.StringIO(render("csv", records))))
    assert {row["task"] for row in rows} == {name.replace("=1", "'=1") for name in AWKWARD_NAMES}
    assert [float(row["mae"]) for row in rows if row["mae"]] == [r["mae"] for r in records if r["kind"] == "run"]


def test_the_csv_starts_with_its_released_columns_and_has_every_scalar_metric(shop_records):
    released = """
        kind task data method external params seed fingerprint seconds folds mae mae_low mae_high rmse ks ks_low ks_high
        ks_floor cdf_area mae_difference mae_difference_low mae_difference_high published_mae published_ks verdict
        users items positions objective upper_bound gap converged iterations user_utility utility_kept mean_max_envy
        better_off worse_off least_kept item_gini item_coverage provider_gini provider_coverage worst_off_share ndcg
        recall ndcg_change recall_change dependence dependence_chance
    """
    row, record = next(csv.DictReader(io.StringIO(render("csv", shop_records)))), shop_records[0]
    assert list(row)[:50] == released.split()
    scalars = {key: str(record[key]) for key in METRICS if isinstance(record.get(key), int | float)}
    assert scalars.items() <= row.items() and not {"item_lorenz", "unmatched", "ndcg_interval"} & set(row)


@pytest.mark.parametrize("form", FORMATS)
def test_a_record_whose_welfare_is_gone_is_still_shown(shop_records, form, blank_figures):
    gone = [record | {"problem": record["problem"] | {"welfare": "bygone"}} for record in shop_records[2:]]
    assert f"{gone[0]['provider_gini']:.6f}"[:4] in render(form, gone)


@pytest.mark.parametrize(
    ("welfare", "heading", "key", "form"),
    [
        ("gini", "provider Gini", "provider_gini", "{:.3f}"),
        ("independence", "provider dependence", "provider_dependence", "{:.3f}"),
        ("worst-off", "poorest fifth's share", "worst_off_share", "{:.1%}"),
    ],
)
def test_the_costs_lead_with_the_welfares_own_metric(shop_records, welfare, heading, key, form):
    (section,) = sections([record | {"problem": record["problem"] | {"welfare": welfare}} for record in shop_records])
    assert section.tables[0].columns[1].heading == heading
    assert section.tables[0].rows[-1][1] == form.format(shop_records[2][key])


def test_latex_compiles_and_keeps_names(records, paper_records, shop_records):
    if not all(map(shutil.which, ("pdflatex", "pdftotext"))):
        pytest.skip("pdflatex or pdftotext is not installed")
    latin = [records[0] | {"task": "".join(map(chr, range(start, start + 16)))} for start in range(0xA0, 0x180, 16)]
    source = render("latex", records + paper_records + shop_records + latin)
    assert r"\toprule" in source and r"\textbf{0." in source
    Path("report.tex").write_text(source)
    log = subprocess.run(["pdflatex", "-halt-on-error", "report.tex"], capture_output=True, check=False).stdout
    assert b"Output written" in log and b"Overfull" not in log, log[-2000:]
    text = subprocess.check_output(["pdftotext", "-layout", "report.pdf", "-"], text=True, errors="replace")
    assert all(name in text for name in LATIN_NAMES) and ("寿司の年齢" in text or "[U+5BFF][U+53F8]" in text)


def test_names_stay_text_in_figures(records):
    charts = [chart for section in sections(records[-2:]) for chart in section.charts]
    drawn = next(chart for chart in charts if chart.name == "distributions").render("svg").decode()
    assert all(f">{name}<" in drawn for name in AWKWARD_NAMES[1:5]) and "<script>" not in drawn


@pytest.mark.parametrize("name", ["groups-pay", "group-quality"])
def test_names_of_groups_stay_text_in_figures_of_who_pays(shop_records, name):
    chart = next(chart for chart in sections(shop_records)[-1].charts if chart.name == name)
    drawn = chart.render("svg").decode()
    assert all(f">{name}<" in drawn for name in AWKWARD_NAMES[1:5]) and "<script>" not in drawn


def test_figures_are_written_as_pdf_and_png(fairrec, prepared):
    fairrec("run")
    fairrec("report --figures out --output report.md")
    names = [f"own-{figure}.{kind}" for figure in ("distributions", "trade-off") for kind in ("pdf", "png")]
    assert sorted(path.name for path in Path("out").glob("own-*")) == names
    assert [Path("out", name).read_bytes()[1:4] for name in names] == [b"PDF", b"PNG"] * 2
    assert Path("report.md").read_text().startswith("### Table 2")
    assert "Cannot make the folder report.md" in fairrec.error("report --figures report.md")


def test_run_times_are_drawn_against_users_and_against_items(records):
    timed = [
        record | {"users": users, "items": items, "params": record["params"] | SIZE_STUDY}
        for users, items in [(50, 250), (800, 250), (250, 50), (250, 800)]
        for record in records
        if record["method"] in ("greedy", "sinkhorn")
    ]
    (section,) = sections(timed)
    drawn = section.charts[0].render("svg").decode()
    assert all(f">{label}<" in drawn for label in ("users", "items", "seconds", "greedy", "sinkhorn"))


def test_the_front_holds_what_nothing_beats_on_both():
    points = [(1, 3), (2, 2), (2, 3), (3, 1), (3, 1)]
    assert on_the_front(points) == [True, True, False, True, True]


@pytest.mark.parametrize("form", FORMATS)
def test_an_empty_workspace_says_what_to_do(fairrec, form):
    assert "fairrec run" in fairrec.error(f"report --format {form}")
    assert "'x'" in fairrec.error("report x")


@pytest.fixture
def stored():
    """A workspace that the first release wrote."""
    shutil.copytree(ROOT / "tests/fixtures/format-1", ".", dirs_exist_ok=True)
    return {path: path.read_bytes() for folder in ("results", "datasets") for path in Path(folder).iterdir()}


@pytest.mark.parametrize("form", FORMATS)
def test_old_records_show_in_every_format_on_both_faces(fairrec, stored, form, blank_figures):
    text = report(format=form)
    assert all(method in text for method in ("ldt", "block-ascent", "max-relevance", "uniform"))
    assert fairrec(f"report --format {form}").stdout == text == fairrec(f"report --format {form} --output -").stdout
    assert report("tiny", output=f"out{FORMATS[form].suffix}") == text == next(Path().glob("out.*")).read_text()
    assert not Path("-").exists()


def test_old_records_are_drawn(stored):
    assert report(format="html").count("data:image/svg+xml") >= 4


def test_a_report_never_replaces_what_is_stored(fairrec, stored):
    for path in stored:
        assert "would destroy" in fairrec.error(f"report --json --output {path}", 2)
    assert {path: path.read_bytes() for path in stored} == stored


def test_a_report_may_replace_an_earlier_one_among_the_records(fairrec, stored):
    for _ in range(2):
        fairrec("report --output results/all.json")
    assert len(json.loads(Path("results/all.json").read_text())) == 4


def test_the_library_names_its_own_keywords():
    with pytest.raises(FairrecError, match="markdown"):
        report(format="pdf")
    with pytest.raises(FairrecError, match="cross_validate"):
        report()
