"""What `adjust` changes, what it warns of, and its saved maps."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy.stats import ks_2samp

import fairrec_cli as fr
from tests.samples import FIXTURES, read_text_table, scores_frame

METHODS = ["ldt", "quantile"]


@pytest.fixture
def notices_of(noticed):
    """Adjust in the library, and return its notices by their codes."""

    def adjust(*arguments, **settings):
        noticed()
        fr.adjust(*arguments, **settings)
        return noticed()

    return adjust


def two_groups(size=500, seed=0):
    group = np.repeat(["a", "b"], size)
    return pd.DataFrame({"score": np.random.default_rng(seed).normal(3 + (group == "b"), 0.5), "g": group})


@pytest.mark.parametrize(("method", "most"), [("ldt", 0.08), ("quantile", 0.003)])
def test_adjust_removes_the_gap_and_keeps_all_else(fairrec, scores, method, most):
    scores.assign(note='=1, "x"', zip="00100", spaced=" a ").to_csv("scores.csv", index=False)
    summary = fairrec.json(f"adjust scores.csv --sensitive gender --method {method} --output fair.csv")
    pd.testing.assert_frame_equal(read_text_table("fair.csv").iloc[:, :-1], read_text_table("scores.csv"))
    fair = pd.read_csv("fair.csv").groupby("gender")
    assert summary["ks_after"] == pytest.approx(ks_2samp(*(rows.adjusted for _, rows in fair))[0])
    assert summary["ks_after"] < most < 0.3 < summary["ks_before"]
    assert fair.adjusted.rank().equals(fair.score.rank())
    assert not fairrec.json("audit fair.csv --sensitive gender --score-column adjusted")["significant"]
    assert "'adjusted'" in fairrec.error("adjust fair.csv --sensitive gender --method ldt --output again.csv")


def test_the_command_and_the_library_default_to_quantile_and_write_the_same(fairrec, scores):
    assert fairrec.json("adjust scores.csv --sensitive genre --output command.csv")["method"] == "quantile"
    fair = fr.adjust("scores.csv", "genre", output="library.csv")
    assert Path("command.csv").read_bytes() == Path("library.csv").read_bytes()
    assert (fair == fr.adjust("scores.csv", "genre", "quantile")).all()


def test_the_output_has_one_decimal_mark_and_typed_numbers(fairrec, cases):
    for output in ("o.csv", "o.parquet"):
        fairrec(f"adjust decimal-comma.csv --sensitive gender --method ldt --output {output}")
    assert pd.read_csv("o.csv").score.tolist() == [1.5, 2.5, 3.5, 4.25]
    assert [str(kind) for kind in pq.read_schema("o.parquet").types][1::2] == ["double", "double"]


def test_the_table_may_go_to_standard_output(fairrec, scores):
    line = "adjust scores.csv --sensitive genre --method ldt --output -"
    result = fairrec(line)
    assert len(result.stdout.splitlines()) == 901 and "900" in result.stderr
    fairrec.error(f"{line} --json", 2)


@pytest.mark.parametrize("method", METHODS)
def test_a_sound_adjustment_gives_no_notice(notices_of, method):
    assert not any(notices_of(two_groups(seed=seed), "g", method) for seed in range(10))


@pytest.mark.parametrize(("method", "ks_after"), [("ldt", 0.55), ("quantile", 0.1)])
def test_ties_are_named_as_the_cause(fairrec, cases, method, ks_after):
    summary = fairrec.json(f"adjust ties.csv --sensitive group --method {method} --output o.csv")
    assert (summary["ks_before"], summary["ks_after"]) == pytest.approx((0.1, ks_after))
    texts = {notice["code"]: notice["text"] for notice in summary["notices"] if notice["level"] == "warning"}
    tied = pd.read_csv("ties.csv").groupby("group").score.value_counts(normalize=True).max()
    assert f"{tied:.1%}" in texts["gap-remains"] and summary["warnings"] == list(texts.values())


@pytest.mark.parametrize("method", METHODS)
def test_scores_that_move_without_narrowing_the_gap_are_said_to(noticed, method):
    scores = np.array([0] * 99 + [1] + [0] * 90 + [1] * 10)
    moved = np.abs(fr.adjust(scores, [*"a" * 100, *"b" * 100], method) - scores).mean()
    assert f"{moved:.3g}" in noticed()["gap-remains"].text


def test_each_cause_of_a_remaining_gap_is_named(notices_of):
    frame = two_groups(2000)
    frame.to_csv("old.csv", index=False)
    skewed = frame.assign(score=np.where(frame.g == "a", np.exp(2 * frame.score - 6), frame.score))
    drifted = frame.assign(score=frame.score - (frame.g == "b"))
    causes = {
        "method='ldt'": notices_of(skewed, "g", "ldt"),
        "strength=0.3": notices_of(frame, "g", strength=0.3),
        "strength=0`": notices_of(frame, "g", strength=0),
        "old.csv": notices_of(drifted, "g", fit_on="old.csv"),
    }
    for cause, given in causes.items():
        assert [named for named in causes if named in given["gap-remains"].text] == [cause]


def test_a_tiny_group_does_not_hide_harm_to_two_large_ones(notices_of):
    frame = pd.DataFrame({"score": [0] * 60 + [1] * 40 + [0] * 55 + [1] * 45 + [9], "g": [*"a" * 100, *"b" * 100, "c"]})
    text = notices_of(frame, "g", "ldt", fit_small_groups=True, filler="none")["gap-remains"].text
    assert "'a' and 'b'" in text and "0.0500" in text


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("filler", "count"), [(-999, 1), (99, 1), (-999, 300)])
def test_a_filler_is_refused_until_it_is_named_and_then_moves_no_score(fairrec, method, filler, count):
    frame = two_groups()
    frame.loc[600 : 599 + count, "score"] = float(np.float32(filler))
    frame.to_csv("s.csv", index=False)
    clean = frame.drop(range(600, 600 + count))
    clean.to_csv("clean.csv", index=False)
    expected = pd.Series(fr.adjust(clean, "g", method), clean.index)
    for source, rows in ("s.csv", frame.index), ("clean.csv --fit-on s.csv", clean.index):
        line = f"adjust {source} --sensitive g --method {method} --output o.csv"
        message = fairrec.error(line)
        assert "s.csv, line 602" in message
        named, real = re.findall(r"--filler \S+(?=\.\s)", message)
        fairrec(f"{line} {named}")
        np.testing.assert_allclose(pd.read_csv("o.csv").adjusted, expected.reindex(rows))
        assert fairrec.json(f"{line} {real}")["skipped"] == 0


@pytest.mark.parametrize("method", METHODS)
def test_a_group_too_small_to_fit_keeps_its_scores_unless_it_is_asked_for(fairrec, scores, method):
    is_few = scores.user.isin(["u1", "u2", "u3"])
    scores.assign(gender=scores.gender.mask(is_few, "X")).to_csv("s.csv", index=False)
    fit = f"--sensitive gender --method {method} --save m.npz"
    for flags, left in [
        (fit, 45),
        ("--map m.npz", 45),
        ("--map m.npz --fit-small-groups", 0),
        (f"{fit} --fit-small-groups", 0),
        ("--map m.npz", 0),
    ]:
        summary = fairrec.json(f"adjust s.csv {flags} --output o.csv")
        kept = pd.read_csv("o.csv").eval("adjusted == score")
        assert kept[is_few].sum() == kept.sum() == summary["unknown_group"] == left
        counts = {notice["code"]: notice["count"] for notice in summary["notices"]}
        assert counts.get("too-small-to-fit", 0) == left and "rows-left-unadjusted" not in counts


@pytest.mark.parametrize(("sizes", "flags"), [([40, 3], ""), ([20] * 6, ""), ([3, 3], "--save m.npz")])
def test_without_two_groups_that_are_large_enough_nothing_is_fitted(fairrec, sizes, flags):
    group = np.repeat(range(len(sizes)), sizes)
    pd.DataFrame({"score": np.arange(len(group)), "g": group}).to_csv("s.csv", index=False)
    line = f"adjust s.csv --sensitive g --output o.csv {flags}"
    assert "--fit-small-groups" in fairrec.error(line) and not Path("o.csv").exists()
    assert fairrec.json(f"{line} --fit-small-groups")["rows"] == len(group)


def test_a_handful_of_scores_are_matched_with_each_other():
    assert fr.adjust([1, 2, 3, 5, 6, 7], [*"aaabbb"]).tolist() == [3, 4, 5, 3, 4, 5]


@pytest.mark.parametrize("sensitive", ["gender", "gender --sensitive age --threshold 30", "genre", "device"])
def test_it_says_when_no_list_can_change(fairrec, scores, sensitive):
    result = fairrec(f"adjust scores.csv --sensitive {sensitive} --output o.csv --json")
    lists = pd.read_csv("o.csv").groupby("user")
    changed = not lists.adjusted.rank().equals(lists.score.rank())
    assert json.loads(result.stdout)["can_change_lists"] == changed == ("lists-unchanged" not in result.notices)


@pytest.mark.parametrize(("row", "expected"), [(10, True), (11_000, True), (None, False)])
def test_one_row_of_a_large_table_decides_whether_the_group_is_the_users(fairrec, row, expected):
    frame = two_groups(6000).assign(user=lambda rows: rows.index // 10)
    frame.assign(user=frame.user.mask(frame.index == row, 600 if row == 10 else 0)).to_csv("s.csv", index=False)
    assert fairrec.json("adjust s.csv --sensitive g --output o.csv")["can_change_lists"] is expected


def test_without_usable_users_the_lists_are_left_open(fairrec, scores):
    scores.assign(user=scores.user.mask(scores.index == 3)).to_csv("s.csv", index=False)
    result = fairrec("adjust s.csv --sensitive gender --method ldt --output o.csv --json")
    assert json.loads(result.stdout)["can_change_lists"] is None and "lists-unchanged" not in result.notices


def test_rows_that_are_left_out_of_the_fit_are_counted(scores, notices_of):
    gaps = scores.assign(score=scores.score.mask(scores.index < 7))
    assert notices_of(scores, "genre", fit_on=gaps, skip_missing=True)["rows-left-out-of-fit"].count == 7


def test_a_map_may_be_applied_to_another_column_with_a_note(scores, notices_of):
    fr.adjust(scores, "genre", save="m.npz")
    assert "map-of-other-columns" not in notices_of(scores, "Genre", map="m.npz")
    assert "'kind'" in notices_of(scores.assign(kind=scores.genre), "kind", map="m.npz")["map-of-other-columns"].text


def test_fit_on_gives_one_map_for_any_rows(fairrec, scores):
    women = scores.assign(whole=fr.adjust(scores, "gender")).query("gender == 'F'")
    women.assign(gender="f").to_csv("women.csv", index=False)
    fairrec("adjust women.csv --sensitive gender --method quantile --fit-on scores.csv --output out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv").adjusted, women.whole)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("strength", [0, 0.5, 1])
def test_a_saved_map_gives_exactly_what_fit_on_gives(fairrec, scores, method, strength):
    scores_frame(1).sample(300, random_state=0).to_csv("today.csv", index=False)
    fit = f"--sensitive genre --sensitive age --threshold 30 --method {method} --strength {strength}"
    fairrec(f"adjust today.csv {fit} --fit-on scores.csv --output fitted.csv")
    fairrec(f"adjust scores.csv {fit} --save m.npz")
    for flags in ("", fit, "--sensitive age --sensitive genre"):
        fairrec(f"adjust today.csv --map m.npz {flags} --output mapped.csv")
        assert Path("mapped.csv").read_bytes() == Path("fitted.csv").read_bytes()
    expected = fr.adjust("today.csv", ["genre", "age"], method, threshold=30, strength=0.8, fit_on=scores)
    assert (fr.adjust("today.csv", map="m.npz", strength=0.8) == expected).all()


def test_a_map_saved_by_the_library_applies_to_arrays(scores):
    fair = fr.adjust(scores, "gender", save="m.npz")
    assert (fr.adjust(scores.score[:1], scores.gender[:1], map="m.npz") == fair[:1]).all()


def test_skipped_rows_stay_empty_and_unknown_groups_keep_their_score(fairrec, scores):
    fr.adjust(scores, "gender", save="m.npz")
    Path("t.csv").write_text("score,gender\n2.5,F\n,M\n3.25,X\n1.5,\nNA,X\n3.5,m\n")
    summary = fairrec.json("adjust t.csv --map m.npz --skip-missing --output o.csv")
    assert (summary["rows"], summary["skipped"], summary["unknown_group"]) == (2, 2, 2)
    counts = {notice["code"]: notice["count"] for notice in summary["notices"]}
    assert counts["rows-left-empty"] == counts["rows-left-unadjusted"] == 2
    known = fr.adjust([2.5, 3.5], ["F", "M"], map="m.npz")
    np.testing.assert_allclose(pd.read_csv("o.csv").adjusted, [known[0], np.nan, 3.25, 1.5, np.nan, known[1]])
    assert read_text_table("o.csv").adjusted[1] == ""
    Path("t.csv").write_text("score,gender\n2.5,F\n0.1,X\n")
    message = fairrec.error("adjust t.csv --map m.npz --output o.csv")
    assert all(fact in message for fact in ("line 3", "'X'", "m.npz", "--skip-missing"))


@pytest.mark.parametrize("groups", [["X", "Y"], [None, None]])
def test_adjusting_no_row_is_an_error(fairrec, scores, groups):
    fr.adjust(scores, "gender", save="m.npz")
    pd.DataFrame({"score": [0.1, 0.7], "gender": groups}).to_csv("t.csv", index=False)
    message = fairrec.error("adjust t.csv --map m.npz --skip-missing --output o.csv")
    assert not Path("o.csv").exists()
    assert ("'X' and 'Y'" in message) == ("'F' and 'M'" in message) == ("X" in groups)


def test_unknown_groups_are_named_and_keep_their_scores_exactly(scores, noticed):
    fr.adjust(scores, "gender", strength=0.3, save="m.npz")
    batch = pd.DataFrame({"score": [0.1, 0.7, 2], "gender": ["female", None, "M"]})
    assert fr.adjust(batch, map="m.npz", skip_missing=True)[:2].tolist() == [0.1, 0.7]
    assert "'female'" in noticed()["rows-left-unadjusted"].text


@pytest.mark.parametrize("method", METHODS)
def test_scores_outside_the_fitted_range_draw_a_warning(notices_of, method):
    fr.adjust(two_groups(), "g", method, save="m.npz")
    today = two_groups(seed=1)
    assert "stale-maps" not in notices_of(today, map="m.npz")
    assert "stale-maps" not in notices_of(today, "g", method, fit_on=two_groups(8), fit_small_groups=True)
    assert notices_of(today.eval("score = score + 9 * (index < 200)"), map="m.npz")["stale-maps"].count >= 200
    with pytest.raises(fr.FairrecError, match="100%"):
        fr.adjust(today.eval("score = 100 * score"), map="m.npz")


def test_users_who_merely_have_one_group_do_not_own_it(fairrec, scores):
    def can_change_lists(flags):
        return fairrec.json(f"adjust {flags} --output o.csv")["can_change_lists"]

    scores.assign(user=scores.index).to_csv("single.csv", index=False)
    assert can_change_lists("single.csv --sensitive genre --method ldt") is True
    scores.groupby("user").head(1).drop(columns="item").to_csv("top.csv", index=False)
    assert can_change_lists("top.csv --sensitive gender --method ldt") is None
    for column, expected in ("genre", True), ("gender", False):
        fr.adjust(scores, column, save="m.npz")
        assert can_change_lists("top.csv --map m.npz") is expected
    scores[["item", "genre"]].drop_duplicates().to_csv("items.csv", index=False)
    scores[scores.genre == scores.groupby("user").genre.transform("first")].to_csv("loyal.csv", index=False)
    assert can_change_lists("loyal.csv --sensitive genre --item-attributes items.csv --method ldt") is True


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ("--map m.npz --method ldt --output o.csv", 2, "--method quantile"),
        ("--map m.npz --threshold 3 --output o.csv", 2, "--threshold 3"),
        ("--map m.npz --sensitive gender --sensitive genre --output o.csv", 2, "'gender'"),
        ("--map m.npz --fit-on scores.csv --output o.csv", 2, "--fit-on"),
        ("--map m.npz --save n.npz", 2, "--save"),
        ("--method nope --sensitive gender --output o.csv", 2, "'nope'"),
        ("--strength 2 --sensitive gender --output o.csv", 2, "--strength"),
        ("--method ldt --output o.csv", 2, "--sensitive"),
        ("--method ldt --sensitive gender", 2, "--output"),
        ("--map scores.csv --output o.csv", 1, "scores.csv"),
        ("--map absent.npz --output o.csv", 1, "absent.npz"),
    ],
)
def test_settings_that_do_not_fit_a_map_are_refused(fairrec, scores, flags, code, cause):
    fr.adjust(scores, "gender", save="m.npz")
    assert cause in fairrec.error(f"adjust scores.csv {flags}", code)


@pytest.mark.parametrize("settings", [{"save": "scores.csv"}, {"save": "old.csv", "fit_on": "old.csv"}])
def test_a_map_never_replaces_an_input(scores, settings):
    scores.to_csv("old.csv", index=False)
    with pytest.raises(fr.FairrecError):
        fr.adjust("scores.csv", "gender", **settings)
    assert len(pd.read_csv(settings["save"])) == len(scores)


def edited_header(**changes):
    return lambda old: np.frombuffer(json.dumps(json.loads(old.tobytes()) | changes).encode(), np.uint8)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("knots_0", lambda old: old[::-1]),
        ("knots_0", lambda old: old[1:]),
        ("values_1", lambda old: old * np.nan),
        ("values_1", lambda old: old.astype(str)),
        ("slopes", lambda old: old[:1]),
        ("slopes", lambda old: -old),
        ("header", edited_header(strength=7)),
        ("header", edited_header(thresholds=[])),
        ("header", edited_header(groups="F")),
    ],
)
def test_a_damaged_map_is_refused(scores, name, damage):
    fr.adjust(scores, "gender", save="m.npz")
    with np.load("m.npz") as stored:
        arrays = dict(stored)
    np.savez("m.npz", **arrays | {name: damage(arrays[name])})
    with pytest.raises(fr.FairrecError, match="damaged"):
        fr.adjust(scores, map="m.npz")


def test_a_map_of_format_1_opens_whole():
    """It was fitted at strength 0.5 on the scores 1, 2, 3 of `F, up to 30` and 10, 20, 30 of `M, over 30`."""
    batch = {"score": [1, 2.5, 30, 31], "gender": ["F", "F", "M", "M"], "age": [30, 18, 31, 60]}
    assert fr.adjust(batch, map=FIXTURES / "format-1" / "map.npz").tolist() == [3.25, 8.125, 23.25, 24.25]
