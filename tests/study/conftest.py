import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairrec_cli.report.charts import Chart

SORT = """
def rerank(scores, items, positions, **knobs):
    best = scores.groupby("user").head(positions)
    best = best.assign(position=best.groupby("user").cumcount() + 1)
    {}
    return best
"""


@pytest.fixture
def shop():
    """Scores for 60 users with 12 candidates each, and 30 items of 6 sellers, of which the first are liked most."""
    random = np.random.default_rng(0)
    pairs = [(user, item) for user in range(60) for item in random.choice(30, 12, replace=False)]
    user, item = np.transpose(pairs)
    scores = pd.DataFrame({"user": user, "item": item, "score": random.random(len(user)) / (1 + item / 10)})
    items = pd.DataFrame({"item": range(30), "seller": [f"s{n // 5}" for n in range(30)], "price": np.arange(30) / 2})
    scores.to_csv("scores.csv", index=False)
    items.to_csv("items.csv", index=False)
    return scores, items


@pytest.fixture
def write_study():
    """Write study.toml. Without a source among the keys, it is of the shop."""

    def as_toml(value):
        if isinstance(value, dict):
            return "{ " + ", ".join(f"{key} = {as_toml(one)}" for key, one in value.items()) + " }"
        return json.dumps(value)

    def write(*methods, path="study.toml", **keys):
        if not keys.keys() & {"relevance", "task", "clicks", "market", "model"}:
            keys = {
                "relevance": "scores.csv",
                "item_attributes": "items.csv",
                "provider": "seller",
                "positions": 4,
            } | keys
        lines = [f"{key} = {as_toml(value)}" for key, value in keys.items()]
        for method in methods:
            entry = {"use": method} if isinstance(method, str) else method
            lines += ["[[method]]", *(f"{key} = {as_toml(value)}" for key, value in entry.items())]
        Path(path).write_text("\n".join(lines))
        return path

    return write


@pytest.fixture
def plug_in():
    """Write a re-ranker that sorts by score, and then runs one more line. Return its `use`."""

    def write(name, line="pass"):
        Path(f"{name}.py").write_text(SORT.format(line))
        return f"{name}.py:rerank"

    return write


@pytest.fixture
def blank_figures(monkeypatch):
    monkeypatch.setattr(Chart, "render", lambda chart, kind: b"")
