"""A study of lists: its figures are those of the lists that it writes, and its frontier is a true bound."""

import json
import subprocess
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.papers.markets import synthetic_relevance
from tests.samples import ROOT
from tests.written import gini

CURVE = 1 / np.log2(np.arange(2, 6))


def recomputed(row, scores, owner, weight=None, folder="out"):
    """The utility kept and the Gini of a row's lists, by plain pandas."""
    lists = pd.read_parquet(Path(folder, row.lists)).astype(int).merge(scores)
    best = scores.assign(position=scores.groupby("user").score.rank("first", ascending=False)).query("position <= 4")

    def seen(rows):
        return CURVE[rows.position.astype(int) - 1] * (1 if weight is None else weight[rows.user])

    exposure = np.bincount(owner[lists.item], seen(lists), owner.max() + 1)
    return seen(lists) @ lists.score / (seen(best) @ best.score), gini(exposure)


def least_gini(scores, owner, utility, weight):
    """The linear programme over every mixture of lists."""
    shown = cp.Variable((len(scores), 4), nonneg=True)
    exposure = cp.multiply(shown @ CURVE, weight[scores.user])
    totals = np.eye(owner.max() + 1)[owner[scores.item]].T @ exposure
    pairs = np.triu_indices(owner.max() + 1, 1)
    differences = cp.sum(cp.abs(totals[pairs[0]] - totals[pairs[1]]))
    full = np.eye(len(weight))[scores.user].T @ shown == 1
    rules = [full, cp.sum(shown, axis=1) <= 1, exposure @ scores.score.to_numpy() >= utility]
    return cp.Problem(cp.Minimize(differences), rules).solve(cp.HIGHS) / (
        (owner.max() + 1) * weight.sum() * CURVE.sum()
    )


@pytest.mark.parametrize("is_weighted", [False, True])
def test_figures_are_of_the_written_lists_and_the_frontier_is_the_linear_programmes(
    shop, write_study, blank_figures, is_weighted
):
    scores, owner, weight = shop[0], np.arange(30) // 5, np.arange(60) % 7 * 3.0 if is_weighted else np.ones(60)
    pd.DataFrame({"user": range(60), "visits": weight}).to_csv("users.csv", index=False)
    keys = {"user_attributes": "users.csv", "weight": "visits"} if is_weighted else {}
    ours = {"use": "gini", "grid": {"keep_utility": [0.99, 0.9, 0.5]}}
    figures = fr.study(write_study(ours, "mmr", "p-mmf", "uniform", "max-relevance", keep_each=0, **keys), "out")
    assert len(figures) == 7
    for row in figures.itertuples():
        assert (row.utility_kept, row.provider_gini) == pytest.approx(recomputed(row, scores, owner, weight))
        least = least_gini(scores, owner, row.user_utility * weight.sum() * (1 - 1e-9), weight)
        assert least - (0.002 if row.utility_kept < 1 else 0.02) <= row.frontier_gini <= least + 1e-6


def test_our_methods_give_the_lists_that_rank_writes(shop, write_study, blank_figures):
    figures = fr.study(write_study("nash-exposure"), "out")
    options = {"item_attributes": "items.csv", "provider": "seller", "positions": 4}
    ranked = fr.rank("scores.csv", welfare="nash-exposure", **options).lists()
    assert pd.read_parquet(Path("out", figures.lists[0])).astype(int).equals(ranked.astype(int))
    assert json.loads(figures.params[0]) == {"keep_utility": 0.95, "keep_each": 0.9}


def test_the_papers_market_is_judged_on_its_truth_and_no_row_lies_beyond_the_frontier(
    write_study, plug_in, blank_figures
):
    sizes = {"users": 40, "items": 15, "positions": 4, "exposure": "log"}
    file = write_study(plug_in("sort"), "sinkhorn", "gini", "round-robin", market="synthetic", seeds=[3, 4], **sizes)
    figures = fr.study(file, "out")
    assert (figures.item_gini >= figures.frontier_gini).all() and figures.frontier_gini.max() > 0.3
    for row in figures.itertuples():
        lists = pd.read_parquet(Path("out", row.lists)).astype(int)
        truth = synthetic_relevance(40, 15, row.seed)[1]
        assert row.user_utility == pytest.approx(truth[lists.user, lists.item] @ CURVE[lists.position - 1] / 40)
    assert figures.utility_kept[:2].tolist() == pytest.approx([1, 1])


def test_candidates_are_each_users_best(shop, write_study, blank_figures):
    figures = fr.study(write_study("uniform", candidates=4), "out")
    best = shop[0].sort_values("score").groupby("user").tail(4)
    lists = pd.read_parquet(Path("out", figures.lists[0])).astype(int)
    assert len(lists.merge(best)) == len(best)


def test_another_folder_and_another_pool_give_the_same_files(shop, write_study, plug_in, fairrec):
    shuffling = plug_in(
        "dice", "import numpy; best['item'] = best.groupby('user').item.transform(numpy.random.permutation)"
    )
    write_study(shuffling, "p-mmf", "gini", seeds=[0, 1])
    fairrec("study study.toml --output first")
    Path("elsewhere").mkdir()
    for name in "study.toml", "dice.py", "scores.csv", "items.csv":
        Path(name).rename(Path("elsewhere", name))
    fairrec("study elsewhere/study.toml --output second --scheduler local --jobs 2")
    for name in "figures.csv", "tests.csv", "table.tex", "curve.pdf":
        assert Path("first", name).read_bytes() == Path("second", name).read_bytes()
    assert pd.read_csv("first/figures.csv").utility_kept[:4].nunique() == 4  # the seeds do matter to those two


def test_the_example_gives_a_table_that_compiles_and_a_plot_of_every_method(fairrec):
    example = ROOT / "examples" / "study"
    assert len((example / "mine.py").read_text().splitlines()) < 20
    rows = fairrec.json(f"study {example}/study.toml --output out")
    assert len(rows) == 30
    paper = r"\documentclass{article}\usepackage{booktabs%s}\begin{document}\input{out/table}\end{document}"
    for packages in "", ",graphicx":
        Path("paper.tex").write_text(paper % packages)
        log = subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, capture_output=True, text=True).stdout
    assert "Overfull" not in log and "tab:study" in Path("paper.aux").read_text()
    table, plot = (
        subprocess.check_output(["pdftotext", name, "-"], text=True) for name in ("paper.pdf", "out/curve.pdf")
    )
    gini_of_first = np.mean([row["item_gini"] for row in rows[:3]])
    assert f"{gini_of_first:.4f}" in table
    assert all(name in plot for name in ("mine", "p-mmf", "gini", "proven frontier"))


def test_names_stay_text_in_every_output(shop, write_study, blank_figures):
    fr.study(write_study({"name": "=<b>50%_\\x", "use": "mmr"}, "p-mmf", caption="A & B"), "out")
    assert pd.read_csv("out/figures.csv").method[0] == "'=<b>50%_\\x"
    assert "<b>50" not in Path("out/report.html").read_text()
    assert all(text in Path("out/table.tex").read_text() for text in (r"50\%\_\textbackslash{}x", r"A \& B"))


def test_on_steam_gini_lies_on_the_frontier_and_nothing_beyond_it(real_data, write_study, blank_figures):
    steam = {
        "relevance": str(real_data / "steam/scores.parquet"),
        "item_attributes": str(real_data / "steam/items.csv"),
    }
    rivals = "mmr", "popularity-penalty", "round-robin", "det-const-sort", "fa-ir", "p-mmf"
    ours = {"use": "gini", "grid": {"keep_utility": [0.999, 0.99, 0.97, 0.95, 0.9], "keep_each": 0}}
    figures = fr.study(write_study(ours, *rivals, provider="publisher", **steam), "out")
    above = figures.provider_gini - figures.frontier_gini
    assert above.min() >= 0 and above[figures.method == "gini"].max() <= 0.005


def test_a_method_is_behind_only_if_it_is_better_in_neither_mean(shop, write_study, blank_figures, fairrec):
    """The Gini of balanced lists seldom differs beyond chance, which must not read as being no fairer."""
    ours = [{"name": name, "use": "gini", "grid": {"keep_utility": kept}} for name, kept in (("a", 0.97), ("b", 0.96))]
    write_study(*ours, "uniform", keep_each=0, positions=10)
    assert "b: behind" not in fairrec("study study.toml --output out").stdout
    tests = pd.read_csv("out/tests.csv").query("method == 'b'").set_index("figure")
    assert tests.difference.provider_gini <= 0
