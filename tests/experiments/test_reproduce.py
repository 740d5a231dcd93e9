from pathlib import Path

import pytest

from fairrec_cli.experiments import reproduce
from fairrec_cli.experiments.published import MARKET_SIZE
from tests.samples import movielens_files, write_zip


@pytest.fixture(autouse=True)
def small_markets(monkeypatch):
    monkeypatch.setitem(MARKET_SIZE, "users", 30)
    monkeypatch.setitem(MARKET_SIZE, "items", 20)
    monkeypatch.setattr(reproduce, "_SIZES", (12, 24))


def test_it_runs_what_it_finds_lists_the_rest_and_resumes(fairrec):
    files = movielens_files()
    files["ml-1m/users.dat"] = "".join(f"{user}::{'FM'[user % 2]}::1::1::0\n" for user in range(20))
    files["ml-1m/ratings.dat"] = "".join(f"{k // 3}::{1 + k % 3}::{1 + k % 5}::0\n" for k in range(60))
    Path("data").mkdir()
    write_zip("data/ml-1m.zip", files)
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
    fairrec("report --figures figures")
    assert Path("figures/size-run-time.pdf").exists()


def test_a_missing_folder_is_an_error(fairrec):
    assert "no folder nowhere" in fairrec.error("reproduce --from nowhere")
