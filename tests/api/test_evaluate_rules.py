"""`evaluate --rules`, on lists that are worked out on paper."""

import json
from pathlib import Path

import pytest

from fairrec_cli import evaluate
from fairrec_cli.runtime.errors import FairrecError

CAP = '[[each_list]]\nper = "seller"\nat_most = 1\n'
SOFT = '[[overall]]\nwhere = { seller = "t" }\nat_least = "60%"\nsoft = true\n'


@pytest.fixture(autouse=True)
def shop(empty_folder):
    Path("items.csv").write_text("item,seller\na,s\nb,s\nc,t\nd,t\n")
    Path("old.csv").write_text("user,position,item\nu,1,a\nu,2,b\nv,1,a\nv,2,c\n")
    Path("new.csv").write_text("user,position,item\nu,1,a\nu,2,c\nv,1,b\nv,2,c\n")
    Path("rules.toml").write_text(CAP + SOFT)


def test_only_a_hard_miss_of_the_last_file_exits_with_3(fairrec):
    flags = "--item-attributes items.csv --rules rules.toml"
    old, new = fairrec.json(f"evaluate old.csv new.csv {flags}")
    assert [[one["misses"] for one in record["rules"]] for record in (old, new)] == [[1, 1], [0, 1]]
    missed = fairrec(f"evaluate new.csv old.csv {flags} --json", code=3)
    cap, soft = json.loads(missed.stdout)[-1]["rules"]
    assert cap["rule"] in missed.stderr and soft["rule"] not in missed.stderr
    fairrec(f"evaluate new.csv {flags} --require 'rules.misses<=0'", code=3)
    fairrec(f"evaluate new.csv {flags} --require 'rules.misses<=1'")


def test_the_library_warns_and_rules_change_no_figure(noticed):
    (plain,) = evaluate("old.csv", item_attributes="items.csv")
    (ruled,) = evaluate("old.csv", item_attributes="items.csv", rules={"pin": [{"item": "d", "position": 1}]})
    assert "rule-missed" in noticed() and plain["rules"] == [] and "rules" not in plain["params"]
    assert {key for key in plain if plain[key] != ruled[key]} == {"rules", "params", "fingerprint", "seconds"}


def test_rules_on_items_need_no_catalogue_unless_it_could_change_the_verdict(noticed):
    rules = {"each_list": [{"where": {"item": ["d"]}, "at_most": 0}], "pin": [{"item": "d", "position": 1}]}
    assert [one["misses"] for one in evaluate("old.csv", rules=rules)[0]["rules"]] == [0, 2]
    assert noticed()["ruled-items-not-listed"].count == 1
    with pytest.raises(FairrecError, match="'a'"):
        evaluate("old.csv", rules={"each_list": [{"where": {"item": "A"}, "at_most": 0}]})
    for_each = {"overall": [{"per": "item", "at_least": 0.1}]}
    with pytest.raises(FairrecError, match="item_attributes"):
        evaluate("old.csv", rules=for_each)
    assert evaluate("old.csv", rules=for_each, item_attributes="items.csv")[0]["rules"][0]["misses"] == 1


def test_a_policy_is_refused():
    policy = {"user": ["u", "u"], "position": [1, 1], "item": ["a", "b"], "probability": [0.5, 0.5]}
    with pytest.raises(FairrecError, match="policy"):
        evaluate(policy, item_attributes="items.csv", rules="rules.toml")
