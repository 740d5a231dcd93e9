"""The page leads with what was found, folds the rest away, and is safe to open."""

import re
import shutil
from pathlib import Path

import pytest

from fairrec_cli.papers.published import PAPER_MARKETS
from fairrec_cli.report.list_tables import NO_CATALOGUE
from fairrec_cli.report.page import Question
from tests.report.shown import render, sections
from tests.samples import AWKWARD_NAMES


@pytest.fixture
def market_records(records):
    """The published figures of Delicious as our own, but for greedy's envy."""
    market = PAPER_MARKETS["delicious"]
    common = market.size | {"task": "delicious", "data": "published", "history": []}
    found = [
        r | common | market.rows[r["method"]]._asdict() for r in records if r["method"] in ("max-relevance", "greedy")
    ]
    found = [record | {"problem": record["problem"] | {"positions": 10}} for record in found]
    return [record | {"mean_max_envy": 0.02} if record["method"] == "greedy" else record for record in found]


def top_of(records):
    return render("html", records).split("</style>")[1].split("The details</h2>")[0]


def test_a_users_page_answers_a_managers_questions(shop_records, blank_figures):
    top = top_of(shop_records)
    asked = [Question.RECOMMENDATION, Question.TODAY, Question.COST, Question.WHO_GAINS, Question.WHO_PAYS]
    assert re.findall("<h2>(.*)</h2>", top) == asked
    assert top.count("<img") == 3
    *points, today, _ = shop_records
    said = [f"Gini from {today['provider_gini']:.3f} to {point['provider_gini']:.3f}" in top for point in points]
    assert said.count(True) == 1, "all the answers are about one point"


def test_utility_is_in_the_scores_own_units_unless_calibrated_or_true(shop_records, market_records, blank_figures):
    calibrated = [record | {"params": record["params"] | {"calibrated": True}} for record in shop_records]
    assert [top_of(own).count("own units") for own in (shop_records, calibrated, market_records)] == [1, 0, 0]


def test_each_question_is_answered_once_and_no_warning_of_the_run_is_folded_away(shop_records, blank_figures):
    notices = [
        {"code": "a", "level": "warning", "text": "Look out."},
        {"code": "b", "level": "note", "text": "By the way."},
    ]
    records = [
        *shop_records,
        *(
            record | {"task": "z", "notices": notices, "params": record["params"] | {"threshold": 1}}
            for record in shop_records[2:]
        ),
    ]
    top = top_of(records)
    assert top.count(Question.COST) == 1 and "1 more of this kind" in top
    assert top.split("Other warnings")[1].count("Look out.") == 1
    assert "By the way." not in top and render("html", records).count("By the way.") == 1


def test_a_notice_of_one_policy_is_put_under_its_label(shop_records):
    first, *others = (record | {"notices": []} for record in shop_records)
    (section,) = sections([first | {"notices": [{"code": "a", "level": "warning", "text": "Look out."}]}, *others])
    assert section.warnings[-1] == "block-ascent keep=0.99: Look out."


def test_the_top_has_the_notes_and_says_if_the_catalogue_is_missing(shop_records, blank_figures):
    change = {"catalogue_given": False, "notices": [{"code": "a", "level": "note", "text": "By the way."}]}
    top = top_of([record | change for record in shop_records])
    assert top.count("By the way.") == top.count(NO_CATALOGUE) == 1


def test_a_disagreement_with_a_paper_is_flagged_in_every_format(market_records, blank_figures):
    assert "greedy on Delicious disagrees with the ranking authors" in top_of(market_records)
    assert "we have 1 of its 5 seeds" in top_of(market_records)
    for form, flagged in {"html": 'flag">disagrees<', "markdown": "**disagrees**", "latex": "bf{disagrees}"}.items():
        text = render(form, market_records)
        assert flagged in text and flagged.replace("disagrees", "agrees") not in text


@pytest.mark.parametrize("change", [{"data": "differs"}, {"data": "other"}, {"users": 500}, {"positions": 5}])
def test_only_the_papers_market_is_compared(market_records, change):
    assert "published  " in render("table", market_records)
    assert "published  " not in render("table", [record | change for record in market_records])


def test_a_figure_has_room_for_a_long_trade_off(shop_records):
    point, *_, today, _ = shop_records
    floors = [point | {"problem": point["problem"] | {"keep_utility": step / 100}} for step in range(50, 100)]
    drawn = sections([today, *floors])[0].charts[0].render("svg").decode()
    assert drawn.count(">keep ") == 1, "labels of points that coincide would cover each other"


def test_the_page_loads_in_chromium_without_errors_or_network(records, paper_records, shop_records, market_records):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    path = Path("report.html").resolve()
    shop = [record | {"task": AWKWARD_NAMES[0]} for record in shop_records]
    path.write_text(render("html", [*shop, *paper_records[:2], *market_records]))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        events, requests = [], []
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert page.evaluate("[...document.querySelectorAll('.card img')].map(i => i.naturalWidth > 0)") == [True] * 5
        assert page.evaluate("document.querySelectorAll('details[open], script').length") == 0
        page.click(".source a")
        assert page.evaluate("document.querySelectorAll('details[open]').length") == 1
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert not events and {url.split("#")[0] for url in requests if not url.startswith("data:")} == {path.as_uri()}
        text = page.inner_text("body")
        assert all(name in text for name in [*AWKWARD_NAMES, records[-1]["fingerprint"], "--method ldt", "numba"])
        overflowing = "[...document.querySelectorAll('html, div')].filter(e => e.scrollWidth > e.clientWidth).length"
        for width in (360, 1200):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(overflowing) == 0


def test_a_market_with_another_curve_is_not_compared(market_records):
    other = [record | {"problem": record["problem"] | {"exposure": "log"}} for record in market_records]
    assert "published  " not in render("table", other)
