"""Logs of impressions: their figures against pandas, however they are saved, and what is refused."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from matplotlib.figure import Figure

from fairrec_cli import FairrecError, evaluate
from fairrec_cli.measure.record import EvaluateRecord
from fairrec_cli.report.live_test import click_chart
from fairrec_cli.runtime.results import from_json
from tests.measure.logs import live_test
from tests.measure.samples import catalogue, exposure_of, flattened, gini, user_table

LOG = live_test()
AROUND = {"item_attributes": catalogue(), "provider": "shop", "user_attributes": user_table(600)}
AROUND |= {"sensitive": ["tier", "gender"]}


def judged(log, **settings):
    return evaluate(log, **{"click": "click", "by": "arm"} | settings)


def figures(records):
    labels = "task", "params", "fingerprint", "seconds", "notices"
    return flattened([{key: value for key, value in record.items() if key not in labels} for record in records])


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("fairrec_cli.tables.typed._ROWS_PER_BATCH", 700)
    monkeypatch.setattr("fairrec_cli.tables.unpack._BLOCK_BYTES", 20_000)
    monkeypatch.setattr("fairrec_cli.measure.click_log._ROWS_ADDED_AT_ONCE", 2000)


@pytest.mark.parametrize("is_revenue", [False, True])
def test_the_figures_are_those_of_their_plain_definitions(small_batches, is_revenue):
    log = LOG.assign(click=LOG.click * np.random.default_rng(0).lognormal(3, 1, len(LOG)) ** is_revenue)
    records = judged(log, positions=[5, 2], per_user="users.csv", **AROUND)
    assert [(one["method"], one["positions"]) for one in records] == [
        ("control", 5),
        ("fair", 5),
        ("control", 2),
        ("fair", 2),
    ]
    joined, own = exposure_of(log).merge(catalogue()).merge(user_table(600)), pd.read_csv("users.csv")
    for record in records:
        rows = joined[(joined.arm == record["method"]) & (joined.position <= record["positions"])]
        by_user, by_tier = (
            rows.groupby("user").click.agg(["sum", "size"]),
            rows.groupby("tier")[["exposure", "click"]].sum(),
        )
        expected = {
            "users": 300,
            "impressions": len(rows),
            "clicks": rows.click.sum(),
            "click_rate": rows.click.mean(),
            "clicks_per_user": by_user["sum"].mean(),
            "clicks_are_amounts": is_revenue,
            "click_rate_by_position": rows.groupby("position").click.mean().tolist(),
            "provider_gini": gini(rows.groupby("shop").exposure.sum()),
        }
        assert flattened({key: record[key] for key in expected}) == pytest.approx(flattened(expected))
        assert [one["click_rate"] for one in record["user_groups"]] == pytest.approx(
            rows.groupby("gender").click.mean().tolist()
        )
        shares = [[one["exposure_share"], one["click_share"]] for one in record["item_groups"]]
        np.testing.assert_allclose(shares, by_tier / by_tier.sum())
        written = own[(own.method == record["method"]) & (own.positions == record["positions"])].set_index("user")
        np.testing.assert_allclose(written.loc[by_user.index, ["clicks", "impressions"]], by_user)
    assert records[1]["click_rate_change"] == pytest.approx(records[1]["click_rate"] / records[0]["click_rate"] - 1)


def test_a_broken_arm_is_found_said_and_gated(fairrec):
    LOG.to_csv("log.csv", index=False)
    line = "evaluate log.csv --click click --by arm"
    fair = fairrec.json(line)[1]
    low, high = fair["click_rate_change_interval"]
    assert low < 0.0141 / 0.0375 - 1 < high < -0.3 and (fair["paired"], fair["shared_users"]) == (False, 0)
    shown = fairrec(f"{line} --require 'click_rate_change_interval>=-5%'", code=3).stdout
    assert "independent" in shown and "paired" not in shown and max(map(len, shown.splitlines())) <= 80
    fairrec(f"{line} --against fair --require 'click_rate_change_interval>=-5%'")
    page = fairrec("report --format html").stdout
    assert "Did the clicks hold?" in page and f"{fair['click_rate']:.2%}" in page


SAVED = {
    "shuffled": lambda log: log.sample(frac=1, random_state=0),
    "true and false": lambda log: log.assign(click=log.click > 0),
    "yes and no": lambda log: log.assign(click=np.where(log.click, "Yes", "no")),
    "as Postgres writes": lambda log: log.assign(click=np.where(log.click, "t", "f")),
    "empty for no click": lambda log: log.assign(click=log.click.where(log.click > 0)),
    "from 0": lambda log: log.assign(position=log.position - 1),
    "other names": lambda log: log.rename(columns={"user": "User ID", "item": "sku", "position": "rank"}),
    "ids with spaces": lambda log: log.assign(user=log.user.where(log.index % 3 > 0, log.user + " ")),
    "arms in two spellings": lambda log: log.assign(arm=log.arm.where(log.index % 7 < 6, log.arm.str.upper() + " ")),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_log_gives_the_same_figures_however_it_is_saved(way, suffix, request):
    expected = figures(judged(LOG, **AROUND))
    request.getfixturevalue("small_batches")
    getattr(SAVED[way](LOG), f"to_{suffix}")(f"log.{suffix}", index=False)
    assert figures(judged(f"log.{suffix}", against="Control", **AROUND)) == pytest.approx(expected)


def test_arms_in_files_or_in_folders_are_as_those_in_a_column():
    LOG.to_parquet("parts", partition_cols=["arm"])
    for name, rows in LOG.groupby("arm"):
        rows.to_csv(name, index=False)
    expected = figures(judged(LOG))
    assert figures(judged("parts")) == figures(evaluate("control", "fair", click="click")) == expected
    days = LOG[LOG.request % 2 == 0], LOG[LOG.request % 2 == 1]
    assert figures(judged(days)) == pytest.approx(expected)


def test_a_crawler_is_named_and_leaves_the_interval_wide(fairrec):
    pd.concat([LOG, LOG[:1].assign(user="bot", click=0).loc[[0] * 500_000]]).to_parquet("log.parquet", index=False)
    result = fairrec("evaluate log.parquet --click click --by arm --json")
    low, high = json.loads(result.stdout)[0]["click_rate_interval"]
    assert "'bot'" in result.notices["dominant-user"].text and 0 < low < 0.0375 < high


def test_a_log_of_only_those_who_clicked_is_warned_of(fairrec):
    LOG[LOG.groupby("user").click.transform("max") > 0].to_csv("log.csv", index=False)
    LOG.to_csv("whole.csv", index=False)
    assert list(fairrec("evaluate log.csv --click click").notices) == ["every-user-clicked"]
    assert not fairrec("evaluate whole.csv --click click").notices


def test_the_page_leads_with_the_latest_test_and_draws_each_groups_own_rate(fairrec):
    users = user_table(600).assign(gender=lambda rows: np.where(rows.index < 450, "b", "a"))
    users.to_csv("users.csv", index=False)
    for day, rate in enumerate([0.04, 0.03, 0.02, 0.01]):
        live_test(rates=(0.04, rate), seed=day).to_csv("log.csv", index=False)
        records = fairrec.json("evaluate log.csv --click click --by arm --user-attributes users.csv --sensitive gender")
        if day % 2:
            lead = fairrec("report --format html").stdout.split("</h2>")[1]
            assert f"changes by {records[1]['click_rate_change']:+.1%}" in lead.split("</p>")[0]
    canvas = Figure()
    click_chart([(record["method"], from_json(EvaluateRecord, record)) for record in records]).draw(canvas)
    (axes,) = canvas.axes
    names = [label.get_text() for label in axes.get_yticklabels()]
    drawn = {
        names[round(line.get_ydata()[0])]: line.get_xdata()[0] for line in axes.lines if len(line.get_xdata()) == 1
    }
    assert all(drawn[group["group"]] == group["click_rate"] for group in records[1]["user_groups"])


def test_only_the_columns_that_are_needed_are_read():
    LOG.assign(query=[f"query {row}" for row in LOG.index]).to_parquet("log.parquet", index=False)
    chunk, content = pq.read_metadata("log.parquet").row_group(0).column(6), bytearray(Path("log.parquet").read_bytes())
    start = chunk.dictionary_page_offset
    content[start : start + chunk.total_compressed_size] = b"\xff" * chunk.total_compressed_size
    Path("log.parquet").write_bytes(content)
    assert figures(judged("log.parquet")) == figures(judged(LOG))
    with pytest.raises(FairrecError, match="Cannot read"):
        judged("log.parquet", by="query")


def test_the_same_users_in_both_arms_are_paired():
    control = LOG[LOG.arm == "control"]
    worse = control.assign(arm="worse", click=control.click * (control.index % 5 > 0))
    paired, apart = (judged(pd.concat([control, worse.assign(user=mark + worse.user)]))[1] for mark in ("", "x"))
    assert (paired["paired"], paired["shared_users"]) == (True, 300)
    assert np.ptp(paired["click_rate_change_interval"]) < np.ptp(apart["click_rate_change_interval"]) / 2


@pytest.mark.parametrize(("tenths", "is_even"), [(5, True), (1, False), (9, False)])
def test_an_uneven_split_of_the_same_users_requests_is_not_taken_for_a_change(tenths, is_even):
    log = live_test((1000,), (0.04,), names=["all"])
    arm = np.where(np.random.default_rng(0).integers(10, size=len(log))[log.request] < tenths, "B", "A")
    record = judged(log.assign(arm=arm), against="A", user_attributes=user_table(1000), sensitive="gender")[1]
    of_traffic = [
        record["item_gini_change"],
        *(one["clicks_per_user_change"] for one in (record, *record["user_groups"])),
    ]
    assert [figure is not None for figure in of_traffic] == [is_even] * 4
    assert record["click_rate_change_interval"][0] < 0 < record["click_rate_change_interval"][1]


def test_nor_is_it_said_to_spread_exposure_otherwise_where_every_user_is_in_both_arms(fairrec):
    few = LOG.groupby("user").head(5)
    pd.concat([few.assign(arm="A"), LOG.assign(arm="B")]).to_csv("log.csv", index=False)
    catalogue().to_csv("items.csv", index=False)
    shown = fairrec("evaluate log.csv --click click --by arm --item-attributes items.csv").stdout
    assert "paired by user" in shown and "Gini" not in shown.split("In short")[1]


def test_without_users_rows_are_the_sample_also_past_the_number_of_stand_ins(fairrec):
    random = np.random.default_rng(0)
    position = np.arange(400_000) % 4 + 1
    log = pd.DataFrame({"item": 1, "position": position, "click": (random.random(400_000) < 0.3 / position**2) * 1})
    log.to_parquet("log.parquet")
    result = fairrec("evaluate log.parquet --click click --json")
    (record,) = evaluate("log.parquet", click="click")
    assert np.ptp(record["click_rate_interval"]) == pytest.approx(2 * 1.96 * log.click.sem(), rel=0.1)
    assert record["users"] is record["clicks_per_user"] is None and "log-without-users" in result.notices


def test_a_small_arm_does_not_look_less_even_for_being_small():
    """Both arms show the same, from a catalogue that is too large for either to cover."""
    random = np.random.default_rng(0)
    user = np.arange(10_000).repeat(10)
    log = pd.DataFrame({"user": user, "item": (20_000 * random.random(len(user)) ** 3).astype(int), "click": user % 2})
    control, small = judged(log.assign(arm=np.where(user < 9000, "control", "small")))
    assert small["item_gini"] > 1.2 * control["item_gini"]
    low, high = small["item_gini_change_interval"]
    assert -0.02 < low < 0 < high < 0.02


def test_the_open_bandit_sample_has_its_published_counts(fairrec, real_data):
    records = fairrec.json(f"evaluate {real_data}/open-bandit/men.csv.gz --by arm --click click")
    found = [[record[key] for key in ("method", "impressions", "clicks", "clicks_by_position")] for record in records]
    assert found == [["random", 10_000, 46, [10, 22, 14]], ["bts", 10_000, 69, [30, 21, 18]]]


def last_row(**values):
    return pd.concat([LOG, LOG[-1:].assign(**values)], ignore_index=True)


@pytest.mark.parametrize(
    ("log", "settings", "cause"),
    [
        (last_row(click=-1), {}, f"row {len(LOG) + 1}.*negative"),
        (last_row(click=np.nan), {}, "empty, though"),
        (last_row(position=0), {}, "start at 1"),
        (last_row(position=2_000_000), {}, "limit"),
        (last_row(user=""), {}, "empty"),
        (last_row(user="7.0").replace({"user": {"u300": "7"}}), {}, "may be one id"),
        (LOG[LOG.click > 0], {}, "lacks the impressions"),
        (LOG[(LOG.click > 0) | (LOG.arm == "control")], {}, "Every row of fair"),
        ([LOG.assign(position=LOG.position - 1), LOG], {}, "seem to start at 1"),
        ([LOG, LOG], {}, "twice"),
        (LOG, {"score_column": "position"}, "`score_column`"),
        (LOG.assign(impressions=3), {}, "several impressions"),
        (last_row(click=2).assign(views=3), {}, "'views'.*several impressions"),
        (last_row(arm="NULL"), {}, "no arm"),
        (
            LOG.assign(position=LOG.position - (LOG.arm == "control"))[:-3000].sample(frac=1, random_state=0),
            {},
            "fair has no 0",
        ),
        (LOG.rename(columns={"user": "user_pseudo_id"}), {}, "`user_column='user_pseudo_id'`"),
        (pd.DataFrame({"arm": "a", "items": [[1, 2], [3, 4]], "click": [1, 0]}), {}, "one value for an array"),
        (LOG, {"click": "position"}, "position column"),
        (LOG, {"click": "bought"}, "no column 'bought'"),
        (LOG, {"by": "user"}, "limit of 100"),
        (LOG, {"against": "old"}, "'control' and 'fair'"),
        (LOG, {"user_column": "cookie"}, "'cookie'"),
        (LOG, {"held_out": LOG}, "`held_out`"),
        (LOG.drop(columns="position"), {"positions": 3}, "no position column"),
        (LOG.drop(columns="user"), AROUND, "no user column"),
        (LOG.drop(columns="user"), {"per_user": "users.csv"}, "nothing to write"),
    ],
)
def test_what_is_no_sound_log_is_refused(small_batches, log, settings, cause):
    with pytest.raises(FairrecError, match=cause):
        judged(log, **settings)


@pytest.mark.parametrize(("key", "cause"), [("dependence<=0.5", "not put together"), ("ndcg>=0.1", "no held-out")])
def test_a_gate_says_why_a_log_lacks_a_figure(key, cause):
    with pytest.raises(FairrecError, match=cause):
        judged(LOG, require=key, **AROUND)
