"""Lists under a shop's rules: against general solvers on real candidates, and for a million users."""

import logging
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .candidates import write_top_clicks
from .measure import Row, in_turns, isolated, peak_gb, ratio
from .welfare import synthetic

POSITIONS, CAP, MOST, LEAST, ENOUGH = 10, 2, 1500, 20, 100
ITEMS, SELLERS = 20_000, 2000


def suite(data: Path) -> Iterator[Row]:
    name = isolated(write_top_clicks, data / "clicks")
    seconds, utility, broken = isolated(_ours, name, data)
    highs, optimum = isolated(_highs, name, data)
    pdlp, fractions = isolated(_pdlp, name, data)  # apart, as OR-Tools carries a HiGHS of its own
    yield Row("`clicks` under quotas: limits that the lists break", broken, most=0)
    yield Row(
        "their utility, short of HiGHS's", 1 - utility / optimum, "", f"{utility:,.2f} / {optimum:,.2f}", most=1e-4
    )
    yield ratio("their solve: speed over HiGHS", highs, seconds, least=50)
    yield ratio("speed over PDLP", pdlp, seconds, least=50)
    yield Row("fractions in PDLP's answer", fractions)
    yield from isolated(_cost_of_a_cap)
    yield from isolated(_million)


def _clicks(name: str, data: Path):
    """Return the candidates with their directors, and the catalogue with what each director is due."""
    import pandas as pd

    items = pd.read_csv(data / "clicks" / "items.csv", dtype=str)
    scores = pd.read_parquet(name).astype({"item": str}).merge(items[["item", "director"]])
    could_have = scores.groupby(["director", "user"]).size().clip(upper=CAP).groupby("director").sum()
    return scores, items.assign(due=items.director.map(LEAST * (could_have >= ENOUGH)).fillna(0))


def _programme(name: str, data: Path):
    """Return the problem as `max c·x` for `lower ≤ A·x ≤ upper` and x from 0 to 1. Its optimum is whole."""
    import pandas as pd
    from scipy.sparse import csr_array, vstack

    scores, items = _clicks(name, data)
    director, directors = pd.factorize(scores.director)
    user, pair = pd.factorize(scores.user)[0], scores.groupby(["user", "director"]).ngroup().to_numpy()
    users, pairs, totals = (
        csr_array((np.ones(len(row)), (row, np.arange(len(row))))) for row in (user, pair, director)
    )
    pairs = pairs[pairs.sum(axis=1) > CAP]
    due = items.groupby("director").due.first()[directors].to_numpy()
    lower = np.concatenate([np.full(users.shape[0], POSITIONS), np.zeros(pairs.shape[0]), due])
    upper = np.repeat([POSITIONS, CAP, MOST], [users.shape[0], pairs.shape[0], len(due)])
    return scores.relevance.to_numpy(), vstack([users, pairs, totals]).tocsc(), lower, upper.astype(float)


def _highs(name: str, data: Path) -> tuple[float, float]:
    from scipy.optimize import Bounds, LinearConstraint, milp

    gain, *limits = _programme(name, data)
    started = time.perf_counter()
    result = milp(-gain, constraints=LinearConstraint(*limits), bounds=Bounds(0, 1))
    return time.perf_counter() - started, -result.fun


def _pdlp(name: str, data: Path) -> tuple[float, int]:
    from ortools.pdlp import solvers_pb2
    from ortools.pdlp.python import pdlp
    from scipy.sparse import csc_matrix

    gain, matrix, lower, upper = _programme(name, data)
    programme, settings = pdlp.QuadraticProgram(), solvers_pb2.PrimalDualHybridGradientParams(num_threads=2)
    programme.objective_vector, programme.constraint_matrix = -gain, csc_matrix(matrix)
    programme.constraint_lower_bounds, programme.constraint_upper_bounds = lower, upper
    programme.variable_lower_bounds, programme.variable_upper_bounds = np.zeros(len(gain)), np.ones(len(gain))
    criteria = settings.termination_criteria.simple_optimality_criteria
    criteria.eps_optimal_relative = criteria.eps_optimal_absolute = 1e-4
    started = time.perf_counter()
    x = pdlp.primal_dual_hybrid_gradient(programme, settings).primal_solution
    return time.perf_counter() - started, int(((x > 1e-6) & (x < 1 - 1e-6)).sum())


def _seconds(ranking) -> float:
    """The solve, with that of the lists under the rules alone, from which it starts."""
    return sum(record["seconds"] for record in ranking.records if record["method"] != "uniform")


def _ours(name: str, data: Path) -> tuple[float, float, int]:
    import fairrec_cli

    logging.disable()
    scores, items = _clicks(name, data)
    each, overall = {"per": "director", "at_most": CAP}, {"per": "director", "at_least": "due", "at_most": MOST}
    asked = {
        "welfare": "none",
        "exposure": "flat",
        "keep_each": 0,
        "rules": {"each_list": [each], "overall": [overall]},
    }
    runs = [fairrec_cli.rank(scores.drop(columns="director"), item_attributes=items, **asked) for _ in range(8)]
    shown = runs[-1].lists().merge(scores.astype({"user": str}))
    due = items.groupby("director").due.first()
    totals = shown.director.value_counts().reindex(due.index, fill_value=0)
    broken = (shown.groupby(["user", "director"]).size() > CAP).sum() + ((totals < due) | (totals > MOST)).sum()
    return float(np.median([_seconds(run) for run in runs[1:]])), shown.relevance.sum(), int(broken)


def _shop(users: int):
    import pandas as pd

    matrix, seller, _ = synthetic(users, ITEMS, SELLERS)
    random = np.random.default_rng(1)
    columns = {"seller": seller, "new": 1 * (random.random(ITEMS) < 0.25), "stock": 1 * (random.random(ITEMS) < 0.95)}
    return matrix, pd.DataFrame({"item": np.arange(ITEMS), **columns})


def _cost_of_a_cap() -> list[Row]:
    import fairrec_cli

    logging.disable()
    matrix, items = _shop(50_000)

    def clock(welfare: str, rules: dict | None):
        asked = {"item_attributes": items, "provider": "seller", "welfare": welfare, "rules": rules}
        return lambda: _seconds(fairrec_cli.rank(matrix, **asked))

    cap = {"each_list": [{"per": "seller", "at_most": 1}]}
    title = "`{}` on 50,000 users: the solve's time with a cap over none"
    return [
        ratio(title.format(welfare), *in_turns(clock(welfare, cap), clock(welfare, None)), most=2)
        for welfare in ("gini", "nash-exposure")
    ]


def _million() -> list[Row]:
    """The rules' limits are drawn at random, and the lists are checked here, in NumPy."""
    import fairrec_cli

    logging.disable()
    (matrix, items), random = _shop(1_000_000), np.random.default_rng(2)
    cap, new, position = (int(number) for number in random.integers(1, 4, 3))
    share, most = int(random.integers(30, 36)), random.uniform(0.4, 0.6)
    pinned = int(random.choice(np.flatnonzero((items.stock == 1) & (items.seller > SELLERS // 2))))
    others = {"item": items["item"][items.seller != items.seller[pinned]].tolist()}
    rules = {
        "each_list": [
            {"per": "seller", "at_most": cap},
            {"where": {"new": 1}, "at_least": new},
            {"where": {"stock": 0}, "at_most": 0},
        ],
        "overall": [
            {"where": {"new": 1}, "at_least": f"{share}%"},
            {"per": "seller", "where": others, "at_most": f"{most}%"},
        ],
        "pin": [{"item": pinned, "position": position}],
    }
    started = time.perf_counter()
    ranking = fairrec_cli.rank(matrix, item_attributes=items, welfare="none", rules=rules)
    seconds, gb = time.perf_counter() - started, peak_gb()
    lists = ranking.lists()["item"].astype(int).to_numpy().reshape(-1, POSITIONS)
    seller, is_new, stock = (items[column].to_numpy()[lists] for column in ("seller", "new", "stock"))
    in_order, curve = np.sort(seller, axis=1), 1 / np.log2(np.arange(POSITIONS) + 2)
    misses = (
        (in_order[:, cap:] == in_order[:, :-cap]).any(axis=1) | (is_new.sum(axis=1) < new) | (stock == 0).any(axis=1)
    )
    misses |= lists[:, position - 1] != pinned
    shares = np.delete(np.bincount(seller.ravel(), np.tile(curve, len(lists))), items.seller[pinned])
    percent = 100 / (len(lists) * curve.sum())
    broken = int(percent * (is_new @ curve).sum() < share - 1e-9) + int((percent * shares > most + 1e-9).sum())
    return [
        Row(f"{len(lists):,} lists under six random rules: violations", int(misses.sum()) + broken, most=0),
        Row("its time", seconds, " s", f"{ranking.record['iterations']} rounds, {gb:.1f} GB"),
    ]
