"""Small markets under rules, and their best lists by HiGHS. It reads the rules from the dict by itself."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array, vstack

import fairrec_cli as fr
from tests.written import CURVES


@dataclass(frozen=True)
class RuledMarket:
    """`r` is users × items, with -inf for a pair that has no score."""

    r: np.ndarray
    items: pd.DataFrame
    weight: np.ndarray
    positions: int
    exposure: str

    @staticmethod
    def random(seed, users=12, items=14, positions=3, exposure="log", weighted=False, density=0.8):
        random = np.random.default_rng(seed)
        r = random.random((users, items)) * random.uniform(0.2, 1, items)
        r[random.random(r.shape) > density] = -np.inf
        columns = {"seller": items // 2, "shelf": 3, "new": 2, "organic": 2}
        catalogue = {name: random.permutation(items) % values for name, values in columns.items()}
        weight = random.integers(1, 5, users) if weighted else np.ones(users, int)
        return RuledMarket(r, pd.DataFrame({"item": range(items), **catalogue}), weight, positions, exposure)

    @property
    def curve(self):
        return CURVES[self.exposure](np.arange(1, self.positions + 1))

    def rank(self, rules, welfare="none", **settings):
        users = {"user": range(len(self.r)), "visits": self.weight, "group": np.arange(len(self.r)) % 2}
        tables = {"item_attributes": self.items, "user_attributes": users, "weight": "visits", "jobs": 1}
        shape = {"positions": self.positions, "exposure": self.exposure, "provider": "seller", "sensitive": "group"}
        return fr.rank(self.r, rules=rules, welfare=welfare, **tables | shape | settings)

    def as_array(self, lists):
        """Return users × items × positions, with 1 where an item is shown."""
        x = np.zeros((*self.r.shape, self.positions))
        np.add.at(x, (lists.user.astype(int), lists["item"].astype(int), lists.position - 1), 1)
        return x

    def utilities(self, x):
        return (self.r.clip(min=0) * (x @ self.curve)).sum(axis=1)

    def units(self, rule):
        """Return units × items, with 1 where the item counts toward the unit."""
        matches = np.all([self.items[name] == value for name, value in rule.get("where", {}).items()], axis=0)
        unit = self.items[rule["per"]].to_numpy() if "per" in rule else np.zeros(len(self.items), int)
        members = (unit == np.unique(unit)[:, None]) & matches
        return members[members.any(axis=1)].astype(float)

    def constraints(self, rules, least_utility=0):
        """Return the rules as limits on the flattened array of full lists."""
        (users, items), positions, eye = self.r.shape, self.positions, np.eye(len(self.r))
        cell = np.arange(users * items * positions).reshape(users, items, positions)
        rows = [(np.kron(np.kron(eye, np.ones(items)), np.eye(positions)), 1, 1)]
        rows += [(np.kron(np.eye(users * items), np.ones(positions)), 0, 1)]
        rows += [
            (
                (eye[:, :, None, None] * self.r.clip(min=0)[:, :, None] * self.curve).reshape(users, -1),
                least_utility,
                np.inf,
            )
        ]
        for rule in rules.get("each_list", []):
            counts = np.kron(np.kron(eye, self.units(rule)), np.ones(positions))
            rows.append((counts, rule.get("at_least", 0), rule.get("at_most", np.inf)))
        for rule in rules.get("overall", []):
            limits = [rule.get("at_least", 0), rule.get("at_most", np.inf)]
            whole = self.weight.sum() * self.curve.sum()
            limits = [float(limit[:-1]) / 100 * whole if isinstance(limit, str) else limit for limit in limits]
            rows.append((np.kron(np.kron(self.weight, self.units(rule)), self.curve), *limits))
        low, high = np.zeros(cell.shape), np.isfinite(self.r)[:, :, None] * np.ones(positions)
        for pin in rules.get("pin", []):
            low[:, pin["item"], pin["position"] - 1] = high[:, pin["item"], pin["position"] - 1] = 1
        lower, upper = (np.concatenate([np.broadcast_to(row[side], len(row[0])) for row in rows]) for side in (1, 2))
        return LinearConstraint(vstack([csr_array(row[0]) for row in rows]), lower, upper), Bounds(
            low.ravel(), high.ravel()
        )

    def best(self, rules, least_utility=0, gap=1e-7):
        """Return the most useful full lists that meet the rules, or None if there are none."""
        gain = self.weight[:, None, None] * self.r.clip(min=0)[:, :, None] * self.curve
        constraints, bounds = self.constraints(rules, least_utility)
        found = milp(-gain.ravel(), constraints=constraints, bounds=bounds, integrality=1, options={"mip_rel_gap": gap})
        return None if found.x is None else found.x.round().reshape(gain.shape)

    def obeys(self, x, rules, least_utility=0):
        constraints, bounds = self.constraints(rules, least_utility)
        return all(slack.min() >= -1e-7 for one in (constraints, bounds) for slack in one.residual(x.ravel()))
