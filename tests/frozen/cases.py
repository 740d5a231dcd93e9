"""Commands and markets whose results are frozen in `figures.json`, so that a change of the code cannot move one unseen.

After a change that is meant to move a figure, freeze them again with `python -m tests.frozen.cases`, and read the diff.
"""

import json
import shlex
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

import fairrec_cli as fairrec
from fairrec_cli.cli.main import fairrec as program
from tests.samples import write_example_files

FROZEN = Path(__file__).with_name("figures.json")
SHOP = "--item-attributes items.csv --provider shop"
GROUPS = "--user-attributes users.csv --sensitive gender --sensitive seller"
TASK = "prepare ratings.csv --sensitive gender --name own"
PAPERS = "--exposure inverse --keep-utility 0"
POLICY = "--exposure inverse --keep-each 0 --policy policy.csv"

# The last command of each case is the one whose JSON is frozen.
COMMANDS = {
    "evaluate": [
        "rank --relevance relevance.csv --method greedy --exposure inverse --policy policy.csv",
        f"evaluate served.csv policy.csv --held-out clicks.csv {SHOP} {GROUPS}",
    ],
    "rank items": [f"rank --relevance relevance.csv {PAPERS} --positions 4 --lists lists.csv --evaluate served.csv"],
    "rank providers": [
        f"rank --relevance relevance.csv {SHOP} {GROUPS} --welfare nash-exposure --merit 0.5 --exposure log "
        "--keep-each 0.9 --exclude seen.csv --calibrate-on earlier-clicks.csv --held-out clicks.csv --policy policy.csv"
    ],
    "rank ties": [f"rank --relevance relevance.csv {SHOP} {POLICY} --welfare gini --positions 3 --keep-utility 1"],
    "rank gini": [f"rank --relevance relevance.csv {SHOP} {POLICY} --welfare gini --positions 3 --keep-utility 0.99"],
    "rank groups": [f"rank --relevance relevance.csv {SHOP} {GROUPS} {POLICY} --welfare independence --positions 5"],
    "rank whole lists": [
        f"rank --relevance relevance.csv {SHOP} {GROUPS} --positions 4 --held-out clicks.csv --lists lists.csv"
    ],
    "rank weighted lists": [f"rank --relevance relevance.csv {SHOP} {GROUPS} --welfare gini --weight age"],
    "rank market": ["rank --market --users 40 --items 25 --positions 5 --method all"],
    "rank task": [TASK, "rank own --method block-ascent --users 30 --items 20"],
    "rerank": [
        f"rank --relevance relevance.csv {SHOP} --welfare worst-off --positions 3 --exposure inverse --keep-each 0.8 "
        "--ranker ranker.npz",
        "rerank ranker.npz today.csv --score-column score --lists lists.csv",
    ],
    "audit": ["audit scores.csv --score-column score --sensitive gender --by genre"],
    "adjust": ["adjust scores.csv --score-column score --sensitive genre --method quantile --output fair.csv"],
    "prepare": ["prepare ratings.csv --sensitive gender --sensitive age --user-attributes users.csv --threshold 30"],
    "run": [TASK, "run own --method baseline --method mean-matching --method ldt --method quantile"],
}

FOR_POLICY = {"exposure": "inverse", "keep_each": 0, "policy": "policy.parquet"}

# Users, items, candidates for each user, and the settings of `rank`.
MARKETS = {
    "nash": (300, 200, 200, FOR_POLICY | {"keep_utility": 0}),
    "nash on a long tail": (4500, 3000, 30, FOR_POLICY | {"keep_utility": 0}),
    "nash of providers": (400, 300, 300, FOR_POLICY | {"provider": "shop", "keep_each": 0.8}),
    "nash-exposure": (4500, 400, 40, FOR_POLICY | {"provider": "shop", "welfare": "nash-exposure", "exposure": "log"}),
    "gini": (500, 200, 60, FOR_POLICY | {"welfare": "gini", "keep_utility": 0.9, "keep_each": 0.7}),
    "worst-off": (500, 300, 100, FOR_POLICY | {"provider": "shop", "welfare": "worst-off", "exposure": "flat"}),
    "whole lists": (300, 200, 200, {}),
    "weighted whole lists": (4500, 400, 40, {"provider": "shop", "welfare": "nash-exposure", "weight": "visits"}),
}

_NOT_FIGURES = {"seconds", "command", "versions", "format", "cautions", "notices", "verdict", "history"}
_NOT_FIGURES |= {"mae_draws", "ks_draws"}


def figures_of(value):
    """Leave out wording and what depends on the clock, and keep a few points of each curve."""
    if isinstance(value, dict):
        return {key: figures_of(item) for key, item in value.items() if key not in _NOT_FIGURES and item is not None}
    if isinstance(value, list):
        return [figures_of(item) for item in (value[::10] if len(value) > 20 else value)]
    return float(f"{value:.12g}") if isinstance(value, float) else value


def run_commands(case):
    write_example_files()
    for line in COMMANDS[case]:
        result = CliRunner().invoke(program, [*shlex.split(line), "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
    return figures_of(json.loads(result.stdout))


def solve_market(case):
    users, items, candidates, settings = MARKETS[case]
    random = np.random.default_rng(0)
    appeal = 1 / np.arange(1, items + 1) ** 0.7
    item = np.argsort(random.exponential(size=(users, items)) / appeal)[:, :candidates].ravel()
    score = (appeal[item] ** 0.5 * random.uniform(0.2, 1, len(item))).round(6)
    scores = pd.DataFrame({"user": np.repeat(np.arange(users), candidates), "item": item, "score": score})
    catalogue = pd.DataFrame({"item": np.arange(items), "shop": np.arange(items) // 6})
    if "weight" in settings:
        visits = pd.DataFrame({"user": np.arange(users), "visits": random.geometric(0.2, users) - 1})
        settings = settings | {"user_attributes": visits}
    record = fairrec.rank(scores, item_attributes=catalogue, **settings).record
    return figures_of({key: record[key] for key in ("iterations", "objective", "upper_bound", "utility_kept")})


def freeze():
    frozen = {}
    for name, work, cases in ("commands", run_commands, COMMANDS), ("markets", solve_market, MARKETS):
        for case in cases:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                frozen[f"{name}: {case}"] = work(case)
    lines = (f"{json.dumps(case)}: {json.dumps(found)}" for case, found in frozen.items())
    FROZEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    freeze()
