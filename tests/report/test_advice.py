"""The page leads with the latest run, and what it says is true of the lists that its command writes."""

import html
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.report.page import Question
from tests.written import CURVES, gini

pytestmark = pytest.mark.usefixtures("blank_figures")

RANK = (
    "rank --relevance scores.csv --held-out clicks.csv --item-attributes items.csv --provider seller --sensitive size "
    "--positions 4 --welfare gini --keep-each 0.5"
)
FLOORS = (0.99, 0.93, 0.8)
TRADE_OFF = RANK + "".join(f" --keep-utility {floor}" for floor in FLOORS)


@pytest.fixture(autouse=True)
def tables():
    """The middle sellers lack more exposure than the small ones do, but have more of their share."""
    random = np.random.default_rng(0)
    user, item = np.divmod(np.arange(400 * 30), 30)
    scores = pd.DataFrame({"user": user, "item": item, "score": random.random(len(user)) * 0.93**item})
    scores.to_csv("scores.csv", index=False)
    scores[random.random(len(scores)) < scores.score][["user", "item"]].to_csv("clicks.csv", index=False)
    sizes = ["large"] * 6 + ["middle"] * 21 + ["small"] * 3
    pd.DataFrame({"item": range(30), "seller": np.arange(30) // 3, "size": sizes}).to_csv("items.csv", index=False)
    Path("rules.toml").write_text(
        '[[each_list]]\nper = "seller"\nat_most = 2\n[[overall]]\nwhere = { size = "small" }\nat_least = "1%"\n'
    )


def page(**settings):
    """Return the text of each card by its question, and that of the details."""
    top, details = fr.report(format="html", workspace=".", **settings).split("The details</h2>")
    cards = re.findall(r"<h2>(.*?)</h2>(.*?)</section>", top, re.DOTALL)
    return {question: text_of(card) for question, card in cards}, text_of(details)


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


@pytest.mark.parametrize("rules", ["", " --rules rules.toml"])
def test_the_recommended_command_writes_the_lists_that_the_page_describes(fairrec, rules):
    _, middle, bold, *_ = fairrec.json(TRADE_OFF + rules)
    cards, _ = page(margin=-(middle["ndcg_change"] + bold["ndcg_change"]) / 2)
    advice = cards[Question.RECOMMENDATION]
    assert advice.startswith("Use 'keep 93% each=0.5'") and "'keep 80% each=0.5'" in advice
    command, lists = re.search(r"fairrec (rank .*? --lists (\S+))", advice).groups()
    fairrec(command)

    rows = pd.read_csv(lists).merge(pd.read_csv("items.csv"))
    rows["exposure"] = CURVES["log"](rows.position)
    assert gini(rows.groupby("seller").exposure.sum()) == pytest.approx(middle["provider_gini"], abs=1e-9)
    assert f"to {middle['provider_gini']:.3f}" in advice
    hits, exposure = rows.merge(pd.read_csv("clicks.csv")), rows.groupby("size").exposure.sum()
    assert f"to {exposure.small / exposure.sum():.1%} of the exposure" in cards[Question.WHO_GAINS]
    assert f"to {(hits['size'] == 'small').mean():.1%} of the hits" in cards[Question.WHO_GAINS]
    assert f"to {(hits['size'] == 'small').sum()})" in cards[Question.WHO_GAINS]
    if not rules:
        scores = pd.read_csv("scores.csv")
        best = scores.groupby("user").score.agg(lambda own: own.nlargest(4) @ CURVES["log"](np.arange(1, 5)))
        kept = rows.merge(scores).eval("gain = score * exposure").groupby("user").gain.sum() / best
        assert f"half of all users keep no more than {kept.median():.1%}" in cards[Question.WHO_PAYS]
    assert (Question.RULES in cards) == bool(rules)
    assert not rules or f"in every list no yes {middle['rules'][0]['cost']:.2%}" in cards[Question.RULES]

    later, _ = page(margin=-(middle["ndcg_change"] + bold["ndcg_change"]) / 2)
    assert "Of the 3 points in this run" in later[Question.RECOMMENDATION], (
        "writing one point must not hide the trade-off"
    )


def test_the_command_writes_nothing_past_the_margin_once_the_rules_have_changed(fairrec):
    fairrec(f"{RANK} --rules rules.toml --keep-utility 0.99")
    advice = page(margin=0.1)[0][Question.RECOMMENDATION]
    command, lists = re.search(r"fairrec (rank .*? --lists (\S+))", advice).groups()
    Path("rules.toml").write_text('[[each_list]]\nwhere = { size = "large" }\nat_most = 0\n')
    fairrec(command, code=3)
    assert not Path(lists).exists()


def test_nothing_is_recommended_past_the_margin_or_without_held_out_rows(fairrec):
    fairrec(f"{RANK} --keep-utility 0.8")
    advice = page()[0][Question.RECOMMENDATION]
    assert advice.startswith("None") and "5%" in advice and "--lists" not in advice
    fairrec(f"{RANK} --keep-utility 0.8".replace("--held-out clicks.csv", ""))
    assert Question.RECOMMENDATION not in page()[0]


def test_a_point_that_misses_a_limit_is_not_recommended(fairrec):
    fairrec(f"{TRADE_OFF} --require 'utility_kept>=0.9'", code=3)
    assert page(margin=0.9)[0][Question.RECOMMENDATION].startswith("Use 'keep 93% each=0.5'")


def test_points_that_miss_a_limit_are_not_said_to_lose_too_much(fairrec):
    _, middle, *_ = fairrec.json(TRADE_OFF)
    fairrec(f"{TRADE_OFF} --require 'provider_gini<={middle['provider_gini'] - 0.001}'", code=3)
    advice = page(margin=0.03)[0][Question.RECOMMENDATION]
    assert advice.startswith("None. All the lists that meet your limits") and "keep 99%" in advice


@pytest.mark.parametrize("welfare", ["gini", "worst-off"])
def test_other_lists_do_not_change_which_way_is_fairer(fairrec, welfare):
    user, position = np.divmod(np.arange(400 * 4), 4)
    even = pd.DataFrame({"user": user, "position": position + 1, "item": np.arange(400 * 4) % 31})
    even.to_csv("even.csv", index=False)
    fairrec(f"{TRADE_OFF} --welfare {welfare} --evaluate even.csv")
    assert page(margin=0.9)[0][Question.RECOMMENDATION].startswith("Use 'keep 80%")


@pytest.mark.parametrize("margin", [5, -0.1, "nan"])
def test_a_margin_is_a_share(fairrec, margin):
    assert "--margin" in fairrec.error(f"report --format html --margin {margin}", code=2)


def test_an_abandoned_run_and_its_warning_go_under_the_details(fairrec):
    (warning,) = [one.text for one in fairrec(f"{RANK} --keep-utility 0.7 --max-iter 1").notices.values()]
    assert warning in " ".join(page()[0].values())
    fairrec(TRADE_OFF)
    shutil.copytree("results", "copy")
    shutil.rmtree("results")
    shutil.copytree("copy", "results", copy_function=shutil.copyfile)  # the files' times must not decide
    cards, details = page()
    top = " ".join(cards.values())
    assert "keep 99%" in top and not re.search("keep 70%|keep=0.7", top) and warning not in top
    assert "keep=0.7" in details and warning in details and "Use '" not in details


def test_the_group_that_is_named_has_the_least_of_its_own_share(fairrec):
    *_, today, _ = fairrec.json(RANK)
    _, middle, small = (group["catalogue_share"] - group["exposure_share"] for group in today["item_groups"])
    assert middle > small and "furthest below its share is 'small'" in page()[0][Question.TODAY]
