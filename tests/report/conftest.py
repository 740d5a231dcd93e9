"""Results whose tasks, groups and files have awkward names."""

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.papers.published import RATING_FIGURES
from fairrec_cli.report.charts import Chart
from tests.conftest import Fairrec
from tests.samples import AWKWARD_NAMES, ratings_frame


@pytest.fixture(scope="session")
def records(tmp_path_factory):
    """Two methods on a task for each name, and the paper's policies on the last of them."""
    folder, fairrec, frame = tmp_path_factory.mktemp("awkward"), Fairrec(), ratings_frame()
    frame["g"] = [AWKWARD_NAMES[int(item[1:]) % len(AWKWARD_NAMES)] for item in frame.item]
    fr.prepare(frame, "g", name=AWKWARD_NAMES[-1], workspace=folder)
    runs = fairrec.json(f"--workspace {folder} run --method baseline --method ldt")
    ranks = fairrec.json(f"--workspace {folder} rank --method all --positions 3")
    return ranks + [run | {"task": name} for name in AWKWARD_NAMES for run in runs]


@pytest.fixture
def paper_records(records):
    """Our own figures, relabelled as the paper's six tasks."""
    runs = [record for record in records if record["task"] == AWKWARD_NAMES[0]]
    relabelled = [r | {"task": task, "paper_task": task, "data": "published"} for task in RATING_FIGURES for r in runs]
    relabelled[0] |= {"mae": 0.68, "ks": 0.16}
    return relabelled


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The flags for sixty users in six groups, who click on the thirty items of ten sellers by their scores."""
    folder, random = tmp_path_factory.mktemp("shop"), np.random.default_rng(0)
    user, item = np.divmod(np.arange(60 * 30), 30)
    scores = pd.DataFrame({"user": user, "item": item, "score": random.random(len(user)) * 0.85**item})
    tables = {
        "scores": scores,
        "clicks": scores[random.random(len(scores)) < scores.score][["user", "item"]],
        "items": pd.DataFrame({"item": range(30), "seller": np.arange(30) // 3, "tier": AWKWARD_NAMES * 5}),
        "users": pd.DataFrame({"user": range(60), "g": AWKWARD_NAMES * 10}),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return (
        f"--relevance {folder}/scores.csv --held-out {folder}/clicks.csv --item-attributes {folder}/items.csv "
        f"--user-attributes {folder}/users.csv --provider seller --sensitive g --sensitive tier --positions 4 "
        "--welfare nash-exposure --keep-utility 0.99 --keep-utility 0.9 --keep-utility 0.7"
    )


@pytest.fixture(scope="session")
def shop_records(shop, tmp_path_factory):
    return Fairrec().json(f"--workspace {tmp_path_factory.mktemp('ranked')} rank {shop}")


@pytest.fixture
def blank_figures(monkeypatch):
    monkeypatch.setattr(Chart, "render", lambda chart, kind: b"")
