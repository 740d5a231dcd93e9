"""A study of a log: it is split by time, however the times are spelled, and nothing leaks back from the test."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.study.clicks import ClickSettings, as_table, split_by_time
from fairrec_cli.tables.columns import Layout


@pytest.fixture
def log():
    """Users like the items of their own kind. Some clicks are repeats, and one user comes only at the end."""
    random = np.random.default_rng(0)
    user = random.integers(80, size=1500)
    item = 4 * random.integers(25, size=1500) + np.where(
        random.random(1500) < 0.9, user % 4, random.integers(4, size=1500)
    )
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(random.integers(300, size=1500)), "D")
    clicks = pd.DataFrame({"user": np.append(user[:-1], 99), "item": item, "time": time}).sample(frac=1, random_state=0)
    clicks.to_csv("log.csv", index=False)
    return clicks


def parts(path="log.csv", **settings):
    split = split_by_time(Path(path), Layout(), ClickSettings(**settings))
    tables = (as_table(rows).data.to_pandas().astype(int) for rows in vars(split).values())
    return [set(table.itertuples(index=False, name=None)) for table in tables]


def test_each_pair_counts_once_in_the_span_of_its_first_click(log):
    first = log.groupby(["user", "item"]).time.min().drop(99)
    training, calibration, test = spans = [first[sorted(part)] for part in parts()]
    assert sum(map(len, spans)) == len(first)
    assert training.max() < calibration.min() and calibration.max() < test.min()
    assert [len(span) / len(first) for span in spans] == pytest.approx([0.7, 0.1, 0.2], abs=0.01)


@pytest.mark.parametrize(
    "spelling", ["%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%Y", "%Y/%m/%d", "%Y%m%d", "%s", "%d %b %Y"]
)
def test_any_spelling_of_the_times_gives_the_same_split(log, spelling):
    log.assign(Timestamp=[time.strftime(spelling) for time in log.pop("time")]).to_csv(
        "other.csv", index=False, sep=";"
    )
    assert parts("other.csv") == parts()


def test_typed_times_another_name_and_rows_that_are_no_clicks(log):
    passed_over = log.assign(item=log.item + 1000, click=0)
    pd.concat([log.assign(click=1), passed_over]).rename(columns={"time": "when"}).to_parquet("other.parquet")
    assert parts("other.parquet", time_column="when") == parts()


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (
            lambda time: time.dt.month.astype(str) + "/" + (time.dt.day % 12 + 1).astype(str) + "/2024",
            "day or the month",
        ),
        (lambda time: time.astype(str).mask(time.index == 7, "soon"), "'soon' is no time"),
        (lambda time: time.mask(time.index == 7), "missing"),
        (lambda time: 0, "left for calibration"),
    ],
)
def test_times_that_cannot_order_the_log_are_refused(log, times, cause):
    log.assign(time=times(log.time)).to_csv("log.csv", index=False)
    with pytest.raises(fr.FairrecError, match=cause):
        parts()


def test_lists_hide_earlier_clicks_are_judged_on_the_last_and_owe_them_nothing(log, write_study, blank_figures):
    file = write_study("max-relevance", "uniform", clicks="log.csv", factors=4, seeds=[0, 1])
    figures, (training, calibration, test) = fr.study(file, "out"), parts()
    lists = pd.read_parquet(Path("out", figures.lists[0])).astype(int)
    shown = set(zip(lists.user, lists.item, strict=True))
    assert not shown & (training | calibration)
    assert figures.precision[0] == pytest.approx(len(shown & test) / 10 / len({user for user, _ in test}))
    assert figures.ndcg[:2].min() > 2 * figures.ndcg[2:].max()
    # Give each of the test's clicks to another user, where that is new to them too.
    moved = [((user + 1) % 80, item) for user, item in zip(log.user, log.item, strict=True)]
    is_late = [pair in test for pair in zip(log.user, log.item, strict=True)]
    is_free = [pair not in training | calibration | test for pair in moved]
    log.assign(user=log.user.mask(np.logical_and(is_late, is_free), (log.user + 1) % 80)).to_csv("log.csv", index=False)
    again = fr.study(file, "again")
    assert pd.read_parquet(Path("again", again.lists[0])).astype(int).equals(lists) and again.ndcg[0] < figures.ndcg[0]
