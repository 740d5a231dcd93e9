import csv
import io
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from fairrec_cli.evaluation.record_store import parse_record
from fairrec_cli.papers.published import MARKET_SIZE, RATING_FIGURES, SIZE_STUDY
from fairrec_cli.reporting import report
from fairrec_cli.reporting.rating_studies import on_the_front
from fairrec_cli.reporting.report import FORMATS
from tests.conftest import Fairrec
from tests.samples import AWKWARD_NAMES, ratings_frame

LATIN_NAMES = [name for name in AWKWARD_NAMES if name.isascii()]


def render(form, records):
    return FORMATS[form](list(map(parse_record, records)))


def sections(records):
    return report.sections(list(map(parse_record, records)))


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """Results whose tasks and groups have awkward names."""
    folder, fairrec, frame = tmp_path_factory.mktemp("awkward"), Fairrec(), ratings_frame()
    frame["g"] = [AWKWARD_NAMES[int(item[1:]) % len(AWKWARD_NAMES)] for item in frame.item]
    frame.to_csv(folder / "r.csv", index=False)
    for name in AWKWARD_NAMES:
        fairrec(f"--workspace {folder} prepare {folder}/r.csv --sensitive g --name {shlex.quote(name)}")
        fairrec(f"--workspace {folder} run --method baseline --method ldt")
    fairrec(f"--workspace {folder} rank --method all --positions 3")
    return fairrec.json(f"--workspace {folder} report")


@pytest.fixture
def paper_records(records):
    """Our own figures, relabelled as the paper's six tasks."""
    runs = [record for record in records if record["task"] == AWKWARD_NAMES[0]]
    relabelled = [r | {"task": task, "paper_task": task, "data": "published"} for task in RATING_FIGURES for r in runs]
    relabelled[0] |= {"mae": 0.68, "ks": 0.16}
    return relabelled


def test_table_2_has_the_papers_shape_and_says_what_disagrees(paper_records):
    lines = [line.split() for line in render("table", paper_records).splitlines()]
    assert lines[1] == ["ml1m-year", "ml1m-gender", "flixster-popularity"]
    assert lines[4][:3] == ["baseline", "0.680", "0.1600"]
    assert lines[5] == ["published", "0.687", "0.1662", "0.691", "0.0319", "0.645", "0.1416"]
    assert lines[6] == ["verdict", "agrees", "disagrees", "disagrees"]


@pytest.mark.parametrize("change", [{"default_settings": False}, {"folds": 3}, {"paper_task": None}])
def test_only_the_papers_settings_and_data_are_compared(paper_records, change):
    assert "verdict" not in render("table", [record | change for record in paper_records])


def test_terminal_tables_fit_80_columns_and_keep_names(records, paper_records):
    text = render("table", records + paper_records)
    assert max(map(cell_len, text.splitlines())) <= 80 and "…" not in text
    assert all(name in text for name in AWKWARD_NAMES)


def test_long_group_names_are_not_broken_within_a_word(records):
    names = ["academic/educator", "clerical/admin", "doctor/health care", "executive/managerial", "farmer"]
    groups = [records[-1]["per_group"][0] | {"group": name} for name in names]
    assert set(" ".join(names).split()) <= set(render("table", [records[-1] | {"per_group": groups}]).split())


def test_control_characters_are_spelled_out(records):
    for form in ("table", "markdown", "csv", "latex"):
        assert "\x1b" not in render(form, [records[0] | {"task": "\x1b[2Jname"}])


def test_names_stay_text_in_markdown(records):
    tokens = MarkdownIt().enable("table").parse(render("markdown", records))
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text", "strong_open", "strong_close"}
    assert set(AWKWARD_NAMES) <= {child.content for child in inline}


def test_no_csv_cell_is_a_formula(records):
    rows = list(csv.DictReader(io.StringIO(render("csv", records))))
    assert {row["task"] for row in rows} == {name.replace("=1", "'=1") for name in AWKWARD_NAMES}
    assert [float(row["mae"]) for row in rows if row["mae"]] == [r["mae"] for r in records if r["kind"] == "run"]


def test_latex_compiles_and_keeps_names(records, paper_records):
    if not all(map(shutil.which, ("pdflatex", "pdftotext"))):
        pytest.skip("pdflatex or pdftotext is not installed")
    latin = [records[0] | {"task": "".join(map(chr, range(start, start + 16)))} for start in range(0xA0, 0x180, 16)]
    source = render("latex", records + paper_records + latin)
    assert r"\toprule" in source and r"\textbf{0." in source
    Path("report.tex").write_text(source)
    log = subprocess.run(["pdflatex", "-halt-on-error", "report.tex"], capture_output=True, check=False).stdout
    assert b"Output written" in log and b"Overfull" not in log, log[-2000:]
    text = subprocess.check_output(["pdftotext", "-layout", "report.pdf", "-"], text=True, errors="replace")
    assert all(name in text for name in LATIN_NAMES) and ("寿司の年齢" in text or "[U+5BFF][U+53F8]" in text)


def test_names_stay_text_in_figures(records):
    charts = [chart for section in sections(records[-2:]) for chart in section.charts()]
    drawn = charts[0].render("svg").decode()
    assert all(f">{name}<" in drawn for name in AWKWARD_NAMES[1:5]) and "<script>" not in drawn


def test_the_page_loads_in_chromium_without_errors_or_network(records, paper_records):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    path = Path("report.html").resolve()
    chosen = [record for record in records if record["task"] in (AWKWARD_NAMES[0], AWKWARD_NAMES[-1])]
    market = records[0] | MARKET_SIZE | {"task": "synthetic-market", "data": "synthetic", "history": []}
    path.write_text(render("html", [*chosen, *paper_records[:2], market]))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        events, requests = [], []
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert not events and [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert all(name in page.inner_text("body") for name in AWKWARD_NAMES)
        assert page.evaluate("document.scripts.length") == 0
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 11
        overflowing = "[...document.querySelectorAll('html, div')].filter(e => e.scrollWidth > e.clientWidth).length"
        for width in (360, 1200):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(overflowing) == 0
        assert all(
            part in page.text_content("details") for part in (records[0]["fingerprint"], "--method ldt", "numba")
        )


def test_figures_are_written_as_pdf_and_png(fairrec, prepared):
    fairrec("run")
    fairrec("report --figures out --output report.md")
    names = [f"own-{figure}.{kind}" for figure in ("distributions", "trade-off") for kind in ("pdf", "png")]
    assert sorted(path.name for path in Path("out").iterdir()) == names
    assert [Path("out", name).read_bytes()[1:4] for name in names] == [b"PDF", b"PNG"] * 2
    assert Path("report.md").read_text().startswith("### Table 2")
    assert "rankings" not in fairrec("report --format html").stdout


def test_run_times_are_drawn_against_users_and_against_items(records):
    timed = [
        record | {"users": users, "items": items, "params": record["params"] | SIZE_STUDY}
        for users, items in [(50, 250), (800, 250), (250, 50), (250, 800)]
        for record in records
        if record["method"] in ("greedy", "sinkhorn")
    ]
    (section,) = sections(timed)
    drawn = section.charts()[0].render("svg").decode()
    assert all(f">{label}<" in drawn for label in ("users", "items", "seconds", "greedy", "sinkhorn"))


def test_the_front_holds_what_nothing_beats_on_both():
    points = [(1, 3), (2, 2), (2, 3), (3, 1), (3, 1)]
    assert on_the_front(points) == [True, True, False, True, True]


@pytest.mark.parametrize("form", FORMATS)
def test_an_empty_workspace_says_what_to_do(fairrec, form):
    assert "fairrec run" in fairrec(f"report --format {form}").stderr
    assert "no results for 'x'" in fairrec.error("report x")
