"""A plug-in is given what the manual says, is checked, may fail alone, and is not run twice for the same result."""

from pathlib import Path

import pandas as pd
import pytest

import fairrec_cli as fr

pytestmark = pytest.mark.usefixtures("shop", "blank_figures")
COUNT = "open('calls', 'a').write('.')"


def calls():
    return len(Path("calls").read_text())


@pytest.mark.parametrize("line", ["pass", "best['position'] -= 1", "best = best.astype({'item': int}).iloc[::-1]"])
def test_one_that_sorts_by_score_equals_the_plain_sort(write_study, plug_in, line):
    figures = fr.study(write_study(plug_in("sort", line), "max-relevance"), "out").drop(columns=["method", "lists"])
    pd.testing.assert_series_equal(figures.iloc[0], figures.iloc[1], check_names=False)
    assert pd.read_csv("out/tests.csv").p_value.tolist() == [1, 1]


def test_it_gets_what_it_names(write_study, shop):
    pd.DataFrame({"user": range(60), "visits": range(60)}).to_csv("users.csv", index=False)
    shop[0][["user", "item"]].head(3).to_csv("seen.csv", index=False)
    Path("spy.py").write_text(
        "import pickle\n"
        "def rerank(scores, items, positions, seed, exposure, weights, users, seen, depth):\n"
        "    pickle.dump(locals(), open('given', 'wb'))"
    )
    keys = {"user_attributes": "users.csv", "weight": "visits", "exclude": "seen.csv", "exposure": "inverse"}
    with pytest.raises(fr.FairrecError, match="NoneType"):
        fr.study(write_study({"use": "spy.py:rerank", "grid": {"depth": [[1, 2]]}}, seeds=[7], **keys), "out")
    given = pd.read_pickle("given")
    assert (given["seed"], given["positions"], given["depth"], len(given["seen"])) == (7, 4, [1, 2], 3)
    assert given["exposure"].tolist() == [1, 1 / 2, 1 / 3, 1 / 4] and given["weights"]["41"] == 41
    assert given["users"].set_index("user").visits["41"] == 41
    assert given["items"].set_index("item").loc["17"].to_dict() == {"seller": "s3", "price": 8.5, "provider": "s3"}
    scores = given["scores"].astype({"user": int, "item": int})
    assert len(scores.merge(shop[0], on=["user", "item"])) == len(scores) == len(shop[0]) - 3
    assert (scores.user.diff() != 0).sum() == 60 and (scores.groupby("user").score.diff().dropna() <= 0).all()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero (bad.py, line 5)"),
        ("raise SystemExit(0)", "SystemExit"),
        ("not Python at all", "SyntaxError"),
        ("import absent_library", "absent_library"),
        ("best = best.drop(columns='position')", "user, position and item"),
        ("best = best[best.position < 4]", "with 3 items and not 4"),
        ("best = best[best.user != '5']", "'5', with 0 items"),
        ("best = scores.assign(position=scores.groupby('user').cumcount() + 1)", "with 12 items"),
        ("best['position'] = 1", "each once"),
        ("best['position'] *= 2", "each once"),
        ("best['item'] = best.groupby('user').item.transform('first')", "twice"),
        ("best['item'] = best.position", "not among that user's scores"),
        ("best['item'] = 'new' + best.item", "was not given"),
        ("best['item'] = None", "empty"),
    ],
)
def test_one_that_fails_is_named_and_the_rest_is_written(write_study, plug_in, fairrec, line, cause):
    write_study({"name": "hers", "use": plug_in("bad", line)}, "mmr")
    message = fairrec("study study.toml --output out", code=1).stderr
    assert "'hers' failed" in message and cause in message
    assert pd.read_csv("out/figures.csv").method.tolist() == ["mmr"]
    assert "hers" in Path("out/table.tex").read_text() and "failed" in Path("out/report.html").read_text()


def test_a_setting_that_fails_with_one_seed_has_no_mean(write_study, plug_in, fairrec):
    plug_in("bad", "assert knobs['x'] == 1 or not seed")
    Path("bad.py").write_text(Path("bad.py").read_text().replace("**knobs", "seed, **knobs"))
    write_study({"use": "bad.py:rerank", "grid": {"x": [1, 2]}}, seeds=[0, 1])
    table = fairrec("study study.toml --output out", code=1).stdout.split("Means")[0]
    assert len(pd.read_csv("out/figures.csv")) == 3 and "x=1" in table and "x=2" not in table


def test_what_one_changes_or_prints_reaches_no_other(write_study, plug_in, fairrec):
    vandal = plug_in("vandal", "print('hello'); scores.loc[:, 'score'] = 0.0; items.loc[:, 'provider'] = 'x'")
    write_study(vandal, "mmr")
    beside = fairrec.json("study study.toml --output out --jobs 1")[1]
    write_study("mmr")
    assert fairrec.json("study study.toml --output alone")[0] == pytest.approx(beside, abs=0.01)


def test_an_interrupted_study_goes_on_from_where_it_was(write_study, plug_in, fairrec):
    line = f"{COUNT}\n    if len(open('calls').read()) == 3: raise KeyboardInterrupt"
    write_study({"use": plug_in("slow", line), "grid": {"x": [1, 2, 3, 4]}})
    assert "Interrupted" in fairrec.error("study study.toml --output out --jobs 1")
    assert fairrec("study study.toml --output out").notices["resumed-study"].count == 2
    assert calls() == 5 and len(pd.read_csv("out/figures.csv")) == 4


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("mine.py", "**knobs", "**others"),
        ("lib/deep/part.py", "1", "2"),
        ("items.csv", "8.5", "9.5"),
        ("scores.csv", "0.", "0.0"),
        ("study.toml", "positions = 4", "positions = 3"),
    ],
)
def test_a_run_is_repeated_only_if_its_code_or_data_has_changed(write_study, plug_in, file, old, new):
    Path("lib/deep").mkdir(parents=True)
    Path("lib/deep/part.py").write_text("STEP = 1")
    Path("helper.py").write_text("import os, sys; sys.path.append(os.path.abspath('lib')); from deep.part import STEP")
    write_study(plug_in("mine", f"import helper; {COUNT}; open('step', 'w').write(str(helper.STEP))"))
    fr.study("study.toml", "out"), fr.study("study.toml", "out")
    assert calls() == 1
    Path(file).write_text(Path(file).read_text().replace(old, new))
    fr.study("study.toml", "out")
    assert calls() == 2 and Path("lib/deep/part.py").read_text().endswith(f" {Path('step').read_text()}")


def test_a_misspelt_knob_that_is_swallowed_shows(write_study, plug_in, fairrec):
    write_study({"use": plug_in("mine"), "grid": {"lamda": [1, 2]}})
    assert "same figures at (lamda=1)" in fairrec("study study.toml --output out").stdout


def test_lists_that_were_deleted_are_written_again(write_study):
    lists = Path("out", fr.study(write_study("mmr"), "out").lists[0])
    lists.unlink()
    fr.study("study.toml", "out")
    assert lists.is_file()
