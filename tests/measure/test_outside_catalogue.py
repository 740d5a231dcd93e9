"""Listed ids that the catalogue lacks make no figure of exposure look better, and no limit passes in doubt."""

import json

import numpy as np
import pytest

import fairrec_cli as fr
from tests.measure.samples import catalogue, gini, lists_frame, pairs_frame, random_lists, user_table

TABLES = {"item_attributes": catalogue(), "provider": "shop", "sensitive": ["gender", "tier"], "positions": 8}
LOWER_IS_BETTER = ("item_gini", "provider_gini", "dependence", "provider_dependence")
HIGHER_IS_BETTER = [
    f"{unit}_{key}"
    for unit in ("item", "provider")
    for key in ("coverage", "meaningful_share", "worst_off_share", "lorenz")
]


def merits(record):
    """Return every figure of exposure, signed so that more is better."""
    of_groups = [group[key] for group in record["item_groups"] for key in ("exposure_share", "coverage")]
    return np.hstack([*(-record[key] for key in LOWER_IS_BETTER), *map(record.get, HIGHER_IS_BETTER), of_groups])


@pytest.mark.parametrize("seed", range(8))
def test_replacing_listed_ids_by_unknown_ones_improves_no_figure_of_exposure(seed):
    random = np.random.default_rng(seed)
    users = user_table(12).assign(visits=random.integers(1, 9, 12))
    tables = TABLES | {"user_attributes": users, "weight": "visits" if seed % 2 else None}
    files = [random_lists(random, 12)]
    for step in range(4):
        last = files[-1]
        replaced = [last.item == last.item.mode()[0], random.random(len(last)) < 0.3, last.user == "u1", True][step]
        junk = "x" + (last.position if seed % 4 < 2 else last.index.to_series()).astype(str)
        files.append(last.assign(item=last.item.mask(last.item.str.startswith("i") & replaced, junk)))
    records = fr.evaluate(files, **tables)
    assert (np.diff([merits(record) for record in records], axis=0) <= 1e-9).all()
    assert merits(records[0]) == pytest.approx(merits(fr.evaluate(files[0], **tables)[0]))

    scores = users[["user"]].merge(catalogue()[["item"]], how="cross").assign(relevance=1.0)
    ranking = fr.rank(scores, "max-relevance", exposure="log", keep_utility=0, keep_each=0, **tables)
    for lists, record in zip(files[:-1], records, strict=False):
        assert merits(ranking.evaluate(lists)) == pytest.approx(merits(record), abs=2e-5)


def test_unknown_ids_count_as_the_most_shown_item_and_as_no_groups():
    lists, held_out = lists_frame(u0="i0 x", u1="i0 i5", u2="y i1"), pairs_frame(u2="y")
    settings = {"item_attributes": catalogue(6), "sensitive": "tier", "exposure": "flat", "held_out": held_out}
    (record,) = fr.evaluate(lists, **settings)
    assert (record["catalogue_items"], record["item_coverage"], record["ndcg"]) == (6, 0.5, 1)
    assert (record["item_gini"], record["outside_catalogue_share"]) == pytest.approx((gini([4, 1, 0, 0, 0, 1]), 1 / 3))
    assert [group["exposure_share"] for group in record["item_groups"]] == pytest.approx([3 / 6, 1 / 6])


@pytest.mark.parametrize(
    ("limit", "code"),
    [
        ("item_coverage>=0.5", 0),
        ("item_coverage>=0.6", 3),
        ("item_coverage<=0.6", 2),
        ("item_gini<=0.9", 0),
        ("item_gini>=0.1", 2),
        ("item_groups.tail.exposure_share>=0.1", 0),
        ("item_groups.tail.exposure_share<=0.1", 3),
        ("item_groups.tail.exposure_share<=0.4", 2),
        ("item_groups.tail.exposure_share<=0.6", 0),
        ("item_groups.tail.catalogue_share<=0.4", 0),
        ("dependence_verdict.p_value>=0.05", 2),
    ],
)
def test_no_limit_passes_in_doubt(fairrec, limit, code):
    """The tail has a sixth of the exposure, and would have half if the unknown ids were its items."""
    lists_frame(u0="i0 x", u1="i0 i5", u2="y i1").to_csv("lists.csv", index=False)
    catalogue(6).to_csv("items.csv", index=False)
    user_table(3).to_csv("users.csv", index=False)
    line = "evaluate lists.csv --item-attributes items.csv --user-attributes users.csv --sensitive tier "
    line += f"--sensitive gender --exposure flat --require '{limit}' --json"
    (check,) = json.loads(fairrec(line, code).stdout)[0]["requirements"]
    assert (check["met"], check["value"] is None) == (code == 0, code == 2)
    if code == 2:  # the advice is to add the ids
        catalogue(8).replace({"i6": "x", "i7": "y"}).to_csv("items.csv", index=False)
        assert fairrec(line, 3 if limit.endswith(("<=0.4", "<=0.6")) else 0)


def test_a_stored_limit_that_was_met_with_a_caveat_still_opens(fairrec, tmp_path):
    fr.evaluate(lists_frame(u0="a", u1="b"), require="short_lists<=0", workspace=tmp_path)
    (path,) = tmp_path.glob("results/*.json")
    record = json.loads(path.read_text())
    record["requirements"][0]["caveat"] = "4321 items joined"
    path.write_text(json.dumps({key: one for key, one in record.items() if key != "activity_groups"}))
    assert "4321" in fairrec("report --format markdown").stdout
