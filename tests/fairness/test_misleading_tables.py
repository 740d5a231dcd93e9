"""Tables on which a plain audit would mislead, and what `audit` says of them."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import fairrec_cli as fr


def notices_in(audit):
    return {notice["code"]: notice for notice in audit["notices"]}


def people(size=2000, seed=0):
    """Women and men in turn, who score alike, with one row each."""
    score = np.random.default_rng(seed).normal(size=size)
    return pd.DataFrame({"user": np.arange(size), "gender": np.tile(["F", "M"], size // 2), "score": score})


def busy_users():
    """Sixty users with thirty rows each, whose scores depend on the user and not on the gender."""
    random = np.random.default_rng(1)
    user, item = np.divmod(np.arange(1800), 30)
    score = random.normal(size=60)[user] + 0.2 * random.normal(size=1800)
    return pd.DataFrame({"user": user, "item": item, "gender": np.where(user % 2, "M", "F"), "score": score})


def test_of_pairs_with_the_least_p_the_surest_is_named_and_not_the_widest():
    group = np.repeat(["a", "b", "few"], [3000, 3000, 20])
    score = np.random.default_rng(0).normal(np.repeat([0, 0.7, 2.5], [3000, 3000, 20]))
    audit = fr.audit({"score": score, "g": group, "half": np.arange(len(group)) % 2}, "g", by="half")
    assert {pair["p_value"] for pair in audit["pairs"]} == {0.0025} and audit["ks"] > audit["pairs"][0]["ks"]
    assert audit["pair"] == ["a", "b"] and "'a' and 'b'" in audit["verdict"]


def test_the_other_pairs_that_differ_are_named():
    score = np.tile(np.arange(100), 3) + np.repeat([0, 0, 60], 100)
    verdict = fr.audit(score, np.repeat(["a", "b", "c"], 100))["verdict"]
    assert verdict.count("'c'") == 2 and "'a'" in verdict and "'b'" in verdict


def segregated(strays):
    """Half the rows are in a department for one gender, but for a few strays. That of the men scores high."""
    frame = people()
    own = np.where((frame.gender == "F") ^ (frame.user < strays), "women", "men")
    return frame.assign(dept=np.where(frame.user < 1000, own, "home")).eval("score = score + 5 * (dept == 'men')")


def test_the_slices_with_one_group_each_are_held_to_the_limit_together(fairrec):
    frame = segregated(0)
    apart = ks_2samp(*(frame.score[frame.dept == name] for name in ("women", "men")))[0]
    frame.to_csv("s.csv", index=False)
    line = "audit s.csv --sensitive gender --by dept --max-ks 0.15"
    audit = json.loads(fairrec(f"{line} --json", 3).stdout)
    assert (audit["uncompared"]["rows"], audit["uncompared"]["ks"]) == (1000, pytest.approx(apart))
    frame.assign(score=people().score).to_csv("s.csv", index=False)
    assert fairrec.json(line)["uncompared"]["ks"] < 0.15


@pytest.mark.parametrize("kept", ["dept != 'home'", "dept != 'women'"])
def test_the_limit_falls_back_on_all_rows_where_those_cannot_be_compared_apart(kept):
    frame = segregated(0).query(kept)
    overall = ks_2samp(*(rows.score for _, rows in frame.groupby("gender")))[0]
    for limit in overall - 1e-6, overall:
        assert fr.audit(frame, "gender", by="dept", max_ks=limit)["exceeded"] == (limit < overall)


def test_fillers_cannot_dilute_a_gap_until_it_passes(fairrec):
    frame = people().eval("score = score + 0.6 * (gender == 'F')")
    frame.assign(score=frame.score.mask(frame.user < 1000, -999)).to_csv("s.csv", index=False)
    line = "audit s.csv --sensitive gender --max-ks 0.2"
    assert "--filler -999" in fairrec.error(line)
    audit = json.loads(fairrec(f"{line} --filler -999 --json", 3).stdout)
    assert audit["ks"] == pytest.approx(ks_2samp(frame.score[1000::2], frame.score[1001::2])[0])
    assert audit["skipped_by_group"] == {"F": 500, "M": 500}
    fairrec(f"{line} --filler none")
    fairrec.error(f"{line} --filler some", 2)


def test_a_filler_among_the_ratings_is_no_rating():
    frame = people().assign(rating=lambda rows: (rows.score + 1).mask(rows.user < 9, -999))
    with pytest.raises(fr.FairrecError, match="'rating'"):
        fr.audit(frame, "gender")
    assert [group["mae"] for group in fr.audit(frame, "gender", filler=-999)["groups"]] == pytest.approx([1, 1])


def test_no_limit_is_met_while_lopsided_skipping_could_break_it():
    frame = people()
    frame.loc[:400:2, "score"] = np.nan
    with pytest.raises(fr.FairrecError, match="lopsided"):
        fr.audit(frame, "gender", skip_missing=True, max_ks=0.1)
    assert not fr.audit(frame.dropna(), "gender", max_ks=0.1)["exceeded"]
    assert not fr.audit(frame, "gender", skip_missing=True, max_ks=0.3)["exceeded"]


def test_no_limit_is_met_by_methods_whose_gaps_cancel():
    frame = people().assign(item=1)
    pooled = pd.concat([frame.assign(model=name, score=frame.score + (frame.gender == name)) for name in "FM"])
    with pytest.raises(fr.FairrecError, match="by='model'"):
        fr.audit(pooled, "gender", max_ks=0.1)
    assert fr.audit(pooled, "gender", max_ks=0.1, by="model")["exceeded"]


def test_no_limit_is_met_by_the_old_scores_of_an_adjusted_table_unless_they_are_named():
    frame = people().eval("adjusted = score + (gender == 'F')")
    with pytest.raises(fr.FairrecError, match=r"'adjusted'.*score_column"):
        fr.audit(frame, "gender", max_ks=0.1)
    exceeded = [fr.audit(frame, "gender", max_ks=0.1, score_column=name)["exceeded"] for name in ("score", "adjusted")]
    assert exceeded == [False, True]


@pytest.mark.parametrize("strays", [0, 6])
def test_a_column_that_stands_in_for_the_group_explains_nothing(strays):
    audit = fr.audit(segregated(strays), "gender", by="dept")
    assert audit["ks_from_mix"] is None and audit["significant"]


def test_a_script_can_tell_that_only_a_slice_differs():
    frame = people().assign(genre=lambda rows: np.where(rows.user < 1000, "a", "b"))
    audit = fr.audit(frame.eval("score = score + ((gender == 'F') == (genre == 'a'))"), "gender", by="genre")
    assert (audit["significant"], audit["finding"]) == (False, "differs in a slice")
    assert audit["differing_slices"] == ["a", "b"] and fr.audit(frame, "gender", by="genre")["differing_slices"] == []


def test_the_bound_that_the_verdict_quotes_has_a_key():
    frame = people()
    audit = fr.audit(frame.assign(gender=frame.gender.mask(frame.user < 3, "X")), "gender")
    stated = float(audit["verdict"].split("up to ")[1].split()[0]) / 100
    assert audit["ks_bound_judged"] == pytest.approx(stated, abs=0.001) and audit["ks_bound"] > 0.5


def test_a_feature_that_matters_only_within_another_is_not_cleared():
    frame = people().assign(tier=lambda rows: np.where(rows.user < 200, "head", "tail"))
    frame = frame.eval("score = score + (tier == 'head') * (3 + 2 * (gender == 'M'))")
    frame = pd.concat([frame, people(20_000, 1).assign(tier="tail").eval("user = user + 2000")])
    audit = fr.audit(frame, ["gender", "tier"])
    assert not audit["features"][0]["significant"] and "'F, head' against 'M, head'" in audit["verdict"]


@pytest.mark.parametrize(("every", "lopsided"), [(4, True), (100, True), (5, False)])
def test_lopsided_skipping_is_pointed_out(every, lopsided):
    frame = people()
    frame.loc[::every, "score"] = np.nan
    audit = fr.audit(frame, "gender", skip_missing=True)
    assert audit["skipped_by_group"] == frame.score.isna().groupby(frame.gender).sum().to_dict()
    assert ("lopsided-skipping" in notices_in(audit)) == lopsided


def test_a_group_that_is_skipped_whole_is_named():
    frame = people()
    frame.loc[:1, ["gender", "score"]] = "X", np.nan
    notice = notices_in(fr.audit(frame, "gender", skip_missing=True))["lopsided-skipping"]
    assert notice["count"] == 2 and "'X'" in notice["text"]


@pytest.mark.parametrize("fillers", [[-999] * 15, np.linspace(90, 99, 15)])
def test_rare_far_out_scores_of_one_group_are_a_difference(fillers):
    frame = people()
    frame.loc[:28:2, "score"] = fillers
    audit = fr.audit(frame, "gender", filler="none")
    assert audit["far_out"]["rows"] == {"F": 15, "M": 0} and not audit["pairs"][0]["significant"]
    assert (audit["finding"], audit["significant"], audit["pair"]) == ("differs", True, ["F", "M"])
    notice = notices_in(audit)["far-out-scores"]
    assert notice["count"] == 15 and "1.5%" in notice["text"]


def test_one_far_out_score_is_named_and_costs_no_power():
    frame = people()
    assert fr.audit(frame, "gender")["far_out"] is None
    frame.loc[0, "score"] = -999
    audit = fr.audit(frame, "gender", filler="none")
    assert audit["far_out"]["p_value"] is None and audit["far_out"]["example"] == -999
    assert notices_in(audit)["far-out-scores"]["count"] == 1


def test_far_out_scores_that_fall_by_chance_keep_false_alarms_rare():
    alarms = 0
    for seed in range(60):
        frame = people(200, seed)
        frame.loc[np.random.default_rng(seed).choice(200, 12), "score"] = -999
        alarms += fr.audit(frame, "gender", seed=seed, filler="none")["significant"]
    assert alarms <= 7


@pytest.mark.parametrize("unit", [None, "user"])
@pytest.mark.parametrize("sensitive", ["gender", ["gender", "old"]])
def test_a_stray_group_does_not_make_rows_independent(unit, sensitive):
    frame = busy_users().eval("old = user < 30")
    assert fr.audit(frame.score, frame.gender)["significant"]
    frame.loc[0, "gender"] = "M"
    audit = fr.audit(frame, sensitive, unit=unit)
    assert (audit["unit"], audit["significant"]) == ("user", False)
    notice = notices_in(audit)["ids-in-several-groups"]
    assert notice["count"] == 1 and "'0'" in notice["text"]


def test_items_with_a_stray_come_before_users_with_one_row_each():
    frame = busy_users().assign(item=lambda rows: rows.user, user=np.arange(1800))
    frame.loc[0, "gender"] = "M"
    assert fr.audit(frame, "gender")["unit"] == "item"


def test_a_rare_group_that_belongs_to_no_user_is_not_taken_for_strays():
    assert fr.audit(busy_users().assign(rare=np.arange(1800) % 47 == 0), "rare")["unit"] is None


def test_pooled_methods_are_pointed_out_unless_they_are_kept_apart():
    pooled = pd.concat([busy_users().assign(method=name) for name in "ab"])
    for apart in fr.audit(pooled, "gender", by="method"), fr.audit(pooled, "method"):
        assert "pooled-methods" not in notices_in(apart)
    text = notices_in(fr.audit(pooled, "gender"))["pooled-methods"]["text"]
    assert "50%" in text and "by='method'" in text


def test_users_with_one_row_each_are_not_said_to_own_an_items_group():
    frame = busy_users().assign(item=lambda rows: rows.user, user=np.arange(1800))
    audit = fr.audit(frame.eval("score = score + 3 * (gender == 'F')"), "gender")
    assert audit["significant"] and "independence" not in audit["verdict"]
