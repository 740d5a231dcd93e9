"""`evaluate` as a command and as a function: what it warns of, what it refuses, and its gate."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fairrec_cli
from tests.measure.samples import assert_said_once, catalogue, lists_frame, pairs_frame
from tests.samples import figures, write_example_files

EVERYTHING = (
    "--held-out clicks.csv --user-attributes users.csv --item-attributes items.csv --provider shop "
    "--sensitive gender --sensitive seller"
)


@pytest.fixture(autouse=True)
def example_files():
    """new.csv has today's lists upside down."""
    write_example_files()
    served = pd.read_csv("served.csv")
    served.assign(position=11 - served.position).to_csv("new.csv", index=False)


def save(**tables):
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)


def test_the_library_returns_what_the_command_prints_and_stores_only_on_request(fairrec):
    settings = {"held_out": "clicks.csv", "user_attributes": "users.csv", "item_attributes": "items.csv"}
    settings |= {"provider": "shop", "sensitive": ["gender", "seller"]}
    returned = fairrec_cli.evaluate("served.csv", Path("new.csv"), **settings)
    assert not Path("results").exists()
    assert figures(returned) == figures(fairrec.json(f"evaluate served.csv new.csv {EVERYTHING}"))
    fairrec_cli.evaluate(["served.csv", "new.csv"], workspace="other", **settings)
    stored = sorted(fairrec.json("report --workspace other"), key=lambda record: record["method"], reverse=True)
    assert figures(stored) == figures(returned)


def test_figures_that_do_not_apply_are_null_and_only_a_limit_needs_the_catalogue(fairrec):
    (record,) = fairrec.json("evaluate served.csv")
    absent = ("ndcg", "recall", "ndcg_change", "provider_gini", "dependence", "dependence_chance")
    assert [record[key] for key in absent] == [None] * len(absent)
    assert (record["catalogue_given"], record["params"]["exposure"], record["positions"]) == (False, "log", 10)
    assert record["notices"] == []
    for limit in "item_gini<=0.99", "item_coverage>=0.01", "worst_off_share>=1e-9":
        assert "--item-attributes" in fairrec.error(f"evaluate served.csv --require '{limit}'", 2)
    fairrec("evaluate served.csv --require 'item_gini<=0.99' --item-attributes items.csv")


@pytest.mark.parametrize("output", ["", "--json"])
def test_a_clean_run_prints_at_most_one_line_on_standard_error(fairrec, output):
    result = fairrec(f"evaluate served.csv new.csv {EVERYTHING} {output}")
    assert not [code for code, notice in result.notices.items() if notice.level == "warning"]
    assert len(result.stderr.splitlines()) <= 1, result.stderr


def test_a_warning_is_printed_once_and_a_note_stays_in_the_record(fairrec):
    save(held=pd.read_csv("clicks.csv").assign(clicked=lambda rows: rows.index % 2), few=pd.read_csv("items.csv")[1:])
    line = "evaluate served.csv new.csv --held-out held.csv --item-attributes few.csv"
    result = fairrec(line)
    levels = {"items-outside-catalogue": "warning", "rows-without-grade": "note"}
    assert {code: notice.level for code, notice in result.notices.items()} == levels
    assert_said_once(result)
    for record in fairrec.json(line):
        assert {notice["code"]: notice["level"] for notice in record["notices"]} == levels


def test_a_flag_given_twice_takes_its_last_value_in_silence(fairrec):
    result = fairrec("evaluate served.csv --seed 5 --seed 3 --json")
    assert json.loads(result.stdout)[0]["seed"] == 3 and not result.notices
    assert "--seed" not in result.stderr


def test_user_attributes_without_a_sensitive_column_have_no_effect(fairrec):
    assert "users.csv" in fairrec("evaluate served.csv --user-attributes users.csv").notices["no-effect"].text


def test_columns_are_crossed_within_each_table_and_the_threshold_finds_the_numeric_one(fairrec):
    (record,) = fairrec.json(f"evaluate served.csv {EVERYTHING} --sensitive age --threshold 30")
    assert [group["group"] for group in record["item_groups"]] == ["large", "small"]
    crossed = {f"{gender}, {age} 30" for gender in "FM" for age in ("up to", "over")}
    assert {group["group"] for group in record["user_groups"]} == crossed


def test_every_flaw_and_every_stray_id_is_counted_and_warned_of(fairrec):
    save(
        lists=lists_frame(u1="i0 i1 i0", u2="i1 new", u3="i2 i1 i0", u4="i1 i2 i0"),
        held=pairs_frame(u1="i0 gone", u2="i1", u5="i1"),
        items=catalogue(4, 2),
        users=pd.DataFrame({"user": ["u1", "u2", "u3", "u5", "u8", "u9"], "gender": list("FMFMFX")}),
    )
    line = "evaluate lists.csv --held-out held.csv --item-attributes items.csv --provider shop --quiet "
    line += "--user-attributes users.csv --sensitive gender"
    (record,) = fairrec.json(line)
    assert [record[key] for key in ("users", "users_without_list", "short_lists", "repeated_items")] == [5, 1, 1, 1]
    assert (record["catalogue_items"], record["catalogue_providers"], record["item_coverage"]) == (4, 2, 0.75)
    assert [(group["group"], group["users"]) for group in record["user_groups"]] == [("F", 2), ("M", 2)]
    assert record["unmatched"] == {
        "items_outside_catalogue": 1,
        "users_without_group": 1,
        "users_only_in_attributes": 2,
        "users_without_held_out": 2,
        "held_out_users_left_out": 0,
        "held_out_items_outside_catalogue": 1,
    }
    examples = {
        "items-outside-catalogue": "'new'",
        "users-without-group": "'u4'",
        "held-out-items-outside-catalogue": "'gone'",
        "users-without-list": "'u5'",
        "short-lists": "lists.csv",
        "repeated-items": "lists.csv",
    }
    given = fairrec(line).notices
    assert {code: (one.level, one.count) for code, one in given.items()} == dict.fromkeys(examples, ("warning", 1))
    assert all(example in given[code].text for code, example in examples.items())
    assert sorted(notice["code"] for notice in record["notices"]) == sorted(examples)


@pytest.mark.parametrize(
    ("flags", "other", "spellings"),
    [
        ("--held-out", pairs_frame(u1="7", U2="8"), ("U2", "u2")),
        ("--held-out", pairs_frame(u1="07", u2="8"), ("07", "7")),
        ("--item-attributes", pd.DataFrame({"item": ["007", "8"]}), ("7", "007")),
        ("--sensitive g --user-attributes", pd.DataFrame({"user": ["u1", "U2"], "g": ["F", "M"]}), ("U2", "u2")),
        ("", lists_frame(u1="07", u2="8"), ("07", "7")),
    ],
)
def test_ids_that_are_spelled_otherwise_in_another_file_are_refused(fairrec, flags, other, spellings):
    save(lists=lists_frame(u1="7", u2="8"), other=other)
    message = fairrec.error(f"evaluate lists.csv {flags} other.csv")
    assert all(repr(spelling) in message for spelling in spellings)


def test_near_misses_are_other_items_if_the_catalogue_has_both_or_case_tells_ids_apart():
    old, new = lists_frame(u="7 8"), lists_frame(u="07 8")
    with pytest.raises(fairrec_cli.FairrecError, match="'07'"):
        fairrec_cli.evaluate(old, new, item_attributes={"item": ["7", "8"]})
    assert fairrec_cli.evaluate(old, new, item_attributes={"item": ["7", "07", "8"]})[1]["catalogue_items"] == 3
    assert fairrec_cli.evaluate(lists_frame(u="aB Ab x"), held_out=pairs_frame(u="ab x"))[0]["recall"] == 0.5


@pytest.mark.parametrize("flags", ["--held-out", "--item-attributes", "--sensitive gender --user-attributes"])
def test_a_table_that_shares_no_id_with_the_lists_is_refused(fairrec, flags):
    save(other=pd.DataFrame({"user": ["U1", "U2"], "item": ["I1", "I2"], "gender": ["F", "M"]}))
    message = fairrec.error(f"evaluate served.csv {flags} other.csv --quiet")
    assert "other.csv" in message
    assert any(f"'{name}'" in message and f"'{name.upper()}'" in message for name in ("u1", "u2", "i1", "i2"))


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ("--provider shop", 2, "--item-attributes"),
        ("--sensitive gender", 2, "--user-attributes"),
        ("--threshold 3", 2, "--sensitive"),
        ("--exposure steep", 2, "'steep'"),
        ("--positions 2000000", 2, "1,000,000"),
        ("--user-attributes users.csv --sensitive height", 1, "user, age, gender"),
        ("--item-attributes items.csv --provider owner", 1, "'owner'"),
        ("--score-column guess", 1, "'guess' of --score-column"),
        ("- --held-out -", 2, "standard input"),
        ("--require ndcg", 2, "'KEY<=X'"),
        ("--require 'ndcg>=nan'", 2, "'KEY<=X'"),
        ("--require 'item_ginny<=0.5'", 2, "item_gini"),
        ("--require 'method<=1'", 2, "'method'"),
    ],
)
def test_bad_settings_are_refused_and_nothing_is_stored(fairrec, flags, code, cause):
    assert cause in fairrec.error(f"evaluate served.csv {flags}", code)
    assert not list(Path().glob("results/*"))


def test_a_position_past_the_limit_is_refused_unless_it_is_cut_off(fairrec):
    save(lists=pd.DataFrame({"user": "u", "item": ["a", "b"], "position": [1, 10**9]}))
    assert "1,000,000,000" in fairrec.error("evaluate lists.csv")
    assert fairrec.json("evaluate lists.csv --positions 1")[0]["catalogue_items"] == 1


def test_a_column_flag_holds_for_whichever_table_has_that_column(fairrec):
    save(renamed=pd.read_csv("clicks.csv").rename(columns={"user": "who"}))
    (named,) = fairrec.json("evaluate served.csv --held-out renamed.csv --user-column who")
    assert figures(named) == figures(fairrec.json("evaluate served.csv --held-out clicks.csv")[0])


def test_the_gate_applies_to_the_last_file_and_names_each_miss(fairrec):
    limits = "--require 'ndcg_change>=-0.02' --require 'item_gini <= 0.9' --require 'provider_gini<=1e-3'"
    result = fairrec(f"evaluate served.csv new.csv {EVERYTHING} {limits} --quiet --json", 3)
    first, last = json.loads(result.stdout)
    met = {"ndcg_change": False, "item_gini": True, "provider_gini": False}
    assert first["requirements"] == [] and {check["key"]: check["met"] for check in last["requirements"]} == met
    assert all((check["requirement"] in result.stderr) != check["met"] for check in last["requirements"])
    fairrec(f"evaluate new.csv served.csv {EVERYTHING} --require 'ndcg_change>=-0.02'")


def test_a_limit_through_a_list_holds_for_all_of_it(caplog):
    settings = {"held_out": "clicks.csv", "user_attributes": "users.csv", "sensitive": "gender"}
    (record,) = fairrec_cli.evaluate("served.csv", **settings)
    low, high = sorted(group["ndcg"] for group in record["user_groups"])
    limits = [f"user_groups.ndcg>={low}", f"user_groups.ndcg>={(low + high) / 2}", f"ndcg_interval>={record['ndcg']}"]
    checks = fairrec_cli.evaluate("served.csv", require=limits, **settings)[0]["requirements"]
    worst = [(low, True), (low, False), (record["ndcg_interval"][0], False)]
    assert [(check["value"], check["met"]) for check in checks] == worst
    assert [logged.notice.code for logged in caplog.records] == ["limit-missed"] * 2


@pytest.mark.parametrize("limit", ["ndcg>=0.1", "ndcg_change<=9", "user_groups.ndcg>=0.1", "dependence<=0.5"])
def test_a_limit_on_a_figure_that_does_not_apply_never_passes(fairrec, limit):
    assert limit in fairrec.error(f"evaluate served.csv --require '{limit}'", 2)


def test_files_of_one_name_are_told_apart(fairrec):
    Path("old").mkdir()
    Path("new.csv").rename("old/served.csv")
    records = fairrec.json("evaluate old/served.csv served.csv served.csv")
    assert [record["method"] for record in records] == [str(Path("old/served.csv")), "served.csv 2", "served.csv 3"]


def test_the_command_never_loads_the_compiler():
    code = (
        "import sys; from fairrec_cli.cli.main import fairrec;"
        f"fairrec('evaluate served.csv {EVERYTHING}'.split(), standalone_mode=False); sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode == 0


def test_a_columns_number_counts_in_the_lists(fairrec):
    save(
        lists=pd.DataFrame({"user": "u", "item": ["a", "b"], "score": [2, 1], "other": [1, 2]}), held=pairs_frame(u="b")
    )
    assert fairrec.json("evaluate lists.csv --held-out held.csv --score-column 4")[0]["ndcg"] == 1
