import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from fairrec_cli import load_task, prepare
from fairrec_cli.api.reproduce import reproduce
from fairrec_cli.data.records import RecordStore
from fairrec_cli.data.workspace import Workspace
from fairrec_cli.papers.published import RATING_FIGURES
from fairrec_cli.papers.reproduce import Reproduction
from fairrec_cli.report.report import print_reproduction
from fairrec_cli.runtime.errors import FairrecError
from tests.papers.documents import write_arff
from tests.report.shown import parse
from tests.samples import larger_movielens_files, movielens_files, write_zip


def test_it_runs_what_it_finds_lists_the_rest_and_resumes(fairrec, quick_experiments, noticed):
    Path("data").mkdir()
    write_zip("data/ml-1m.zip", larger_movielens_files())
    write_arff("data/delicious.arff")
    result = fairrec("reproduce --from data --full")
    shown = " ".join(result.stdout.split())
    assert [result.output.count(name) for name in ("flixster-popularity", "sushi-age", "sushi-seafood")] == [1] * 3
    assert "Seconds against size" in shown and shown.endswith(str(Path("results/report.html").resolve()))
    assert Path("datasets/last-prepared.txt").read_text() == "ml1m-gender"
    records = fairrec.json("report")
    assert {record["task"] for record in records if record["kind"] == "run"} == {"ml1m-year", "ml1m-gender"}
    greedy = {(record["task"], record["seed"]) for record in records if record["method"] == "greedy"}
    assert greedy == {(task, seed) for task in ("synthetic-market", "delicious") for seed in range(5)}
    lost, *kept = sorted(Path("results").glob("*.json"))
    before = [path.stat().st_mtime_ns for path in kept]
    lost.unlink()
    noticed()
    again = reproduce(origin="data", full=True)
    assert {record["fingerprint"] for record in again} == {record["fingerprint"] for record in records}
    assert lost.exists() and [path.stat().st_mtime_ns for path in kept] == before
    skipped = noticed()["skipped-experiments"]
    assert skipped.count == 3 and "`origin`" in skipped.text


def test_without_the_papers_extra_it_leaves_out_only_what_needs_that(fairrec, quick_experiments, monkeypatch):
    Path("data").mkdir()
    write_arff("data/delicious.arff")
    for module in "sklearn", "highspy":
        monkeypatch.setitem(sys.modules, module, None)
    said = fairrec("reproduce --from data").stderr.splitlines()
    assert [line.split(": ")[1] for line in said if "[papers]" in line] == [
        "Skipped exposure-fair",
        "Skipped delicious",
    ]
    stored = {(record["task"], record["method"]) for record in fairrec.json("report")}
    methods = "sinkhorn", "block-ascent", "greedy", "max-relevance", "uniform"
    assert stored == {("synthetic-market", method) for method in methods}


def test_synthetic_data_alone_is_no_cause_for_a_warning(quick_experiments, noticed):
    reproduce(synthetic=True)
    assert [(one.code, one.level, one.count) for one in noticed().values()] == [("synthetic-only", "note", 7)]


def test_the_summary_fits_one_screen_even_if_everything_disagrees(fairrec, quick_experiments, capsys):
    records = parse(fairrec.json("reproduce --synthetic"))
    runs = [record for record in records if record.kind == "run"]
    wrong = [replace(run, task=task, paper_task=task, mae=2.0) for task in RATING_FIGURES for run in runs]
    print_reproduction(wrong + records[len(runs) :])
    summary = capsys.readouterr().out.split("Summary\n")[1].splitlines()
    assert len(summary) <= 22 and max(map(len, summary)) <= 80
    assert summary[2].split() == ["ratings:", "Table", "2", "18", "0", "0", "0", "18"]
    assert summary[-1].startswith("The tables above have")


def test_a_stored_record_without_its_draws_is_made_again(quick_experiments):
    reproduce(synthetic=True)
    (path,) = Path("results").glob("run-*-ldt-*.json")
    stored = json.loads(path.read_text())
    path.write_text(json.dumps({key: value for key, value in stored.items() if key != "ks_draws"}))
    (again,) = (record for record in reproduce(synthetic=True) if record["method"] == "ldt")
    assert json.loads(path.read_text())["ks_draws"] == again["ks_draws"] == stored["ks_draws"]


def test_bad_settings_are_refused_at_once(fairrec):
    assert "nowhere" in fairrec.error("reproduce --from nowhere")
    assert "--from or --synthetic, not both" in fairrec.error("reproduce --from . --synthetic", 2)
    with pytest.raises(FairrecError, match="`seed` cannot be negative"):
        reproduce(synthetic=True, seed=-1)


def test_stored_data_is_kept_when_the_folder_has_other_data(tmp_path, pool):
    Path("data").mkdir()
    write_zip("data/ml-1m.zip", larger_movielens_files())
    stored = prepare("ml1m", "year", origin=write_zip("small.zip", movielens_files()), workspace=".").summary()
    work = Reproduction(Workspace(tmp_path), RecordStore(), pool, seed=0)
    assert [len(task) for task in work._tasks(Path("data"))] == [900, 900]
    assert load_task("ml1m-year").summary() == stored
