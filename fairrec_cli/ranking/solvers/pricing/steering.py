"""The units' side of a round: from the totals that users have made to new prices, and how stiff each should be.

The method converges for any fixed stiffness, and the bound holds at any prices. So the rules here decide only how
many rounds it takes. A price should be about as stiff as its total is slow to answer it: a total x draws on about x
users, whose gains are spread about as widely as `t·r`, which suggests `t·r/x`.
"""

import math

import numpy as np

from ....runtime.arrays import Floats
from ...welfare import Welfare

P = dict(
    beta=0.3,
    gamma=1.0,
    x0=1.0,
    kappa=0.5,
    up=1.0,
    down=0.7,
    t0=0.2,
    smooth=0.3,
    rescale=1.0,
    bal=0.15,
    inu=1.0,
    cap=1e4,
    pw=1.0,
    gate=1.0,
    rb=1.0,
    tdown=0.7,
    new=6,
    period=4,
    opening=2,
    verbose=0,
    check=1,
    warm=0.7,
    kd=1.0,
    ku=1.0,
    bmin=0.02,
)


class Steering:
    """The prices y of the cells and t of the utility, with how far each total is past its target."""

    def __init__(self, welfare: Welfare, weights: Floats, totals: Floats, most: float, utility_price: float) -> None:
        self.welfare, self.weights, self.most = welfare, weights, most
        self.utility_price, self.firmness = utility_price, P["beta"]
        self.totals, self.excess, self.utility_excess = totals, np.zeros_like(totals), 0.0
        self.boost = np.ones_like(totals)
        self.kappa, self.error = P["kappa"], 0.0
        if welfare.weighted:
            self.prices = welfare.gradient(totals + weights * totals.sum() + (weights == 0), weights)
        else:
            self.prices = welfare.proximal_step(totals, self.excess, self._stiffness(), weights)
        self.stiffness = self._stiffness()
        self.mean = np.append(self.prices, utility_price)

    def _stiffness(self) -> Floats:
        if not self.welfare.weighted:
            gain = self.utility_price * self.most / self.totals.sum()
            return self.firmness * gain / (np.maximum(self.totals, self.totals - self.excess) + P["x0"]) * self.boost
        target = np.divide(self.weights, self.prices, out=np.ones_like(self.prices), where=self.weights > 0)
        if self.welfare.counts_impact:
            gain = self.utility_price + self.prices
        else:
            gain = self.utility_price * self.most / self.totals.sum()
        bend = self.prices / target
        base = self.firmness * gain / (target + P["x0"]) + P["gamma"] * bend / (1 + target) ** P["pw"]
        return np.minimum(base * self.boost, np.maximum(base, bend))

    def terms(self, allowed: float) -> tuple[Floats, Floats]:
        self.utility_stiffness = self.kappa * self.utility_price / allowed
        stiffness = np.append(self.stiffness, P["inu"] * self.utility_stiffness)
        return np.append(self.prices, self.utility_price) - stiffness * np.append(
            self.excess, self.utility_excess
        ), stiffness

    def step(self, totals: Floats, overspent: float, least_price: float) -> None:
        self.totals = totals
        error = math.log(min(max(overspent, 0.25), 4))
        self.kappa = min(P["kappa"], self.kappa * (P["kd"] if error * self.error < 0 else P["ku"]))
        self.error = error
        price = max(least_price, self.utility_price * math.exp(min(max(self.kappa * error, -P["tdown"]), 0.7)))
        self.utility_excess = (self.utility_price - price) / self.utility_stiffness
        factor = (price / self.utility_price) ** (P["rescale"] / self.boost)
        self.utility_price = price
        prices, stiffness = self.prices * factor, self.stiffness * factor
        if self.welfare.weighted and not self.welfare.counts_impact:
            prices += ((self.prices - prices) * totals).sum().clip(0) / totals.sum()
        self.prices = self.welfare.proximal_step(totals, prices, stiffness, self.weights)
        excess = (prices - self.prices) / stiffness
        same = excess * self.excess > 0
        stuck = same & (np.abs(excess) > 0.7 * np.abs(self.excess))
        self.boost = np.clip(self.boost * np.where(stuck, P["up"], np.where(same, 1.0, P["down"])), 1, P["cap"])
        self.excess = excess
        self.stiffness = self._stiffness()
        self.mean += P["smooth"] * (np.append(self.prices, price) - self.mean)

    def balance(self, units_gap: float, users_gap: float, rounds: int) -> None:
        ratio = (max(units_gap, 0) + 1e-15) / (P["rb"] * max(users_gap, 0) + 1e-15)
        self.firmness = min(max(self.firmness * min(max(ratio, 0.25), 4) ** (P["bal"] * rounds), P["bmin"]), 1e9)

    def rescale(self, factor):
        self.utility_price *= factor
        self.utility_excess = 0.0
        self.prices = self.welfare.proximal_step(
            self.totals, self.prices * factor, self.stiffness * factor, self.weights
        )
        self.stiffness = self._stiffness()
        self.mean = np.append(self.prices, self.utility_price)
