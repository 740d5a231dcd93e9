"""What `rank` and `rerank` print."""

from pathlib import Path

import numpy as np
import pandas as pd
from rich.cells import cell_len

from fairrec_cli.papers.published import MARKET_SIZE
from fairrec_cli.report.list_tables import NO_CATALOGUE
from tests.report.shown import words
from tests.samples import AWKWARD_NAMES


def test_a_trade_off_fits_80_columns_and_ends_on_sentences(fairrec, shop, shop_records):
    shown = fairrec(f"rank {shop}").stdout
    assert max(map(cell_len, shown.splitlines())) <= 80 and len(shown.splitlines()) <= 60
    assert all(name in shown for name in AWKWARD_NAMES[1:])
    rows = {tuple(line.split()[:2]): line.split()[2:] for line in shown.splitlines()}
    for record in shop_records[:3]:
        gini, _, kept, least, *_ = rows["keep", f"{record['params']['keep_utility']:.0%}"]
        assert (gini, kept, least) == (
            f"{record['provider_gini']:.3f}",
            f"{record['utility_kept']:.1%}",
            f"{record['least_kept']:.1%}",
        )
    closing = " ".join(shown.split("In short")[1].split())
    assert (
        closing.startswith("Keeping 99.0% of the utility takes the provider Gini") and "one user in twenty" in closing
    )


def test_the_papers_market_is_summed_up_in_the_papers_terms(fairrec):
    line = "rank --market --users 30 --items 20 --positions 3 --method greedy"
    greedy, most_useful, _ = fairrec.json(line)
    closing = " ".join(fairrec(line).stdout.split("In short")[1].split())
    assert f"Sorting by relevance leaves {most_useful['worse_off']:.1%} of the items worse off" in closing
    assert f"and keeps {greedy['utility_kept']:.1%} of the users' utility" in closing


def test_sorting_by_score_alone_is_described(fairrec, shop):
    shown = fairrec(f"rank {shop.split('--keep-utility')[0]} --method max-relevance").stdout
    assert shown.split("In short\n")[1].startswith("Sorting by score shows")


def test_what_does_not_change_is_not_called_a_change(fairrec):
    np.save("even.npy", np.eye(4) + 0.1)
    closing = " ".join(fairrec("rank --relevance even.npy --positions 1").stdout.split("In short")[1].split())
    assert "nineteen users in twenty keep all but a trace" in closing and "meaningful" not in closing


def test_each_fact_is_printed_once(fairrec):
    np.save("m.npy", np.tile(np.r_[1, np.full(8, 0.01), 0, -1], (5, 1)))
    line = "rank --relevance m.npy --min-relevance 0 --positions 1 --method sinkhorn --max-iter 1 --lists lists.csv"
    Path("seen.csv").write_text("user,item\n0,3\n")
    result = fairrec(f"{line} --exclude seen.csv --require 'utility_kept>=0.99'", 3)
    assert {"out-of-iterations", "nothing-written", "excluded-pairs"} <= set(result.notices)
    once = [notice.text for notice in result.notices.values()]
    once += [NO_CATALOGUE, "own units", "utility_kept>=0.99", "lists drawn", "out of iterations"]
    assert {text: words(result.output).count(text) for text in once} == dict.fromkeys(once, 1)
    assert result.notices["excluded-pairs"].text in words(result.stdout.split("In short")[1])


def test_notes_on_the_papers_figures_are_given_on_its_markets_alone(fairrec):
    np.save("m.npy", np.tile(np.r_[1, np.full(8, 0.01), 0], (5, 1)))
    assert "starves" not in fairrec("rank --relevance m.npy --positions 1").stdout
    line = "rank --market --users 5 --items 20 --positions 1 --method max-relevance"
    shown = words(fairrec(line).stdout)
    assert f"starves {fairrec.json(line)[0]['starved_items']} " in shown
    assert "catalogue" not in shown and "own units" not in shown


def test_rerank_lists_each_figure_in_its_form_beside_its_floor(fairrec, shop):
    fairrec(f"rank {shop.split('--keep-utility')[0]} --keep-utility 0.9 --ranker ranker.npz")
    line = f"rerank ranker.npz {shop.split()[1]} --lists lists.csv"
    report, shown = fairrec.json(line), words(fairrec(line).stdout)
    assert f"Utility kept {report['utility_kept']:.1%} 90.0%" in shown
    assert f"Provider Gini {report['provider_gini']:.4f}" in shown
    assert "Item Gini" not in shown and "Short lists" not in shown


def test_the_title_of_a_task_says_what_was_picked_and_which_model_scored_it(fairrec, prepared, monkeypatch):
    monkeypatch.setitem(MARKET_SIZE, "users", 20)
    monkeypatch.setitem(MARKET_SIZE, "items", 15)
    ratings = pd.read_csv("ratings.csv")
    users, items = ratings.user.nunique(), ratings.item.nunique()
    title = f"a sample of 20 of {users} users × the 15 most rated of {items} items, K = 3; scored by the shared model"
    result = fairrec("rank --positions 3")
    assert title in words(result.stdout) and title in words(fairrec("report").stdout)
    assert result.notices["items-left-out"].count == items - 15
    whole = fairrec("rank --positions 3 --users all --items all")
    assert f"({users} users × {items} items, K = 3; scored by" in words(whole.stdout)
    assert "items-left-out" not in whole.notices
