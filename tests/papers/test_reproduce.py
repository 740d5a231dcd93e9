from pathlib import Path

from tests.samples import larger_movielens_files, write_zip


def test_it_runs_what_it_finds_lists_the_rest_and_resumes(fairrec, quick_experiments):
    Path("data").mkdir()
    write_zip("data/ml-1m.zip", larger_movielens_files())
    shown = fairrec("reproduce --from data --full").stdout
    assert "Skipped sushi-age, sushi-gender, sushi-seafood: data does not hold Sushi" in shown
    assert "Seconds against size" in shown and str(Path("results/report.html").resolve()) in shown
    records = fairrec.json("report")
    assert {record["task"] for record in records if record["kind"] == "run"} == {"ml1m-year", "ml1m-gender"}
    assert {record["seed"] for record in records if record["method"] == "greedy"} == set(range(5))
    lost, *kept = sorted(Path("results").glob("*.json"))
    before = [path.stat().st_mtime_ns for path in kept]
    lost.unlink()
    fairrec("reproduce --from data --full")
    assert lost.exists() and [path.stat().st_mtime_ns for path in kept] == before


def test_a_missing_folder_is_an_error(fairrec):
    assert "no folder nowhere" in fairrec.error("reproduce --from nowhere")
