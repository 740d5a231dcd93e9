"""The rounds for whole lists that must also meet rules over all lists, and the proof that they cannot."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...runtime.arrays import Floats
from ...runtime.errors import RulesConflictError, setting
from ...runtime.words import counted, listing, series
from ..problem import Problem
from .list_rounds import ListRounds
from .quota_prices import QuotaPrices
from .rounds import Bound
from .solution import RulePrice, Solution, SolverSettings
from .user_side import UserSide

_PASSES, _LAST_PASSES = 4, 24
"""How often each shard may step alone, to meet the rules after a spell, and at the very end."""
_SOFT_PRICE = 30.0
"""The most that a soft rule pays for a unit of exposure, in spreads of the gains."""
_ROUNDING = 1e-9
_BINDING = 0.02
"""A floor on the total binds if less than this share of what may be given up is left, and a limit likewise."""


class RuledRounds(ListRounds):
    """The most useful lists may miss the rules, so there is no answer until some round meets them all.

    A soft rule is a penalty on the welfare, so high that it outweighs any gain. The bound is then for the lists that
    come as near to it as the answer does.
    """

    def __init__(self, user_side: UserSide, problem: Problem, settings: SolverSettings) -> None:
        super().__init__(user_side, problem, settings)
        assert user_side.rules
        self.rules = user_side.rules.overall
        self.quotas = QuotaPrices(
            self.rules, user_side.first_quota_totals, user_side.all_exposure, user_side.usual_weight
        )
        if not user_side.can_step_alone:
            self.quotas.set_walls_inside()
        self.kept_penalty, self.kept_totals = 0.0, self.quotas.totals
        self.least_missed, self.closest_totals = np.inf, self.quotas.totals
        self.alone: int | None = None
        """The one shard that steps in this round, if not all do."""
        self.kept_value = -np.inf

    def solve(self, problem: Problem) -> Solution:
        self.problem = problem
        solution = super().solve(problem)
        if self.kept_value == -np.inf:
            self._refuse_if_proven()
            raise self._conflict(
                list(range(len(self.rules))), self._floors, is_proven=False, ran_out=not solution.converged
            )
        bound, history = solution.upper_bound + self.kept_penalty, np.array(solution.history)
        history += self.kept_objective - self.kept_value
        return replace(solution, upper_bound=bound, history=tuple(history), rule_prices=self._rule_prices())

    def _begin(self, problem: Problem) -> None:
        super()._begin(problem)
        self.quotas.soft_price = _SOFT_PRICE * self._spread
        if (value := self._standing_value()) is not None:
            self._remember(value)

    def _search(self) -> Iterator[None]:
        """Meet the hard rules first, so that a soft one can never stand in the way of an answer."""
        has_soft = self.quotas.is_soft.any()
        if self.kept_value == -np.inf or not has_soft:
            for _ in super()._search():
                if has_soft and self.kept_value > -np.inf:
                    break
                yield
        if has_soft and self.kept_value > -np.inf:
            self.quotas.heeds_soft, self.quotas.walls = True, None
            yield from super()._search()

    def _end_spell(self) -> Iterator[None]:
        """The prices leave some totals a little outside their limits. Bring those in, or try to prove that none can."""
        yield from self._meet_rules(_PASSES)
        self.quotas.walls = None
        if self.kept_value == -np.inf:
            self._refuse_if_proven()

    def _meet_rules(self, passes: int) -> Iterator[None]:
        """Take rounds behind walls until the lists may be the answer.

        Shards take turns, as side by side they would each make up the same shortfall.
        """
        for _ in range(passes):
            self.quotas.raise_walls()
            for shard in range(self.user_side.shard_count):
                if self._standing_value() is not None and not self.quotas.can_be_brought_in:
                    return
                yield
                self.alone = shard
                self._round(self.margin, stale=False)
                self.alone = None
                self._take_stock()

    def _come_to_rest(self) -> Iterator[None]:
        yield from self._meet_rules(_PASSES)
        if self.kept_value == -np.inf:  # hundreds of totals may keep pushing each other just over their limits
            self.quotas.set_walls_inside()
        if not self.welfare.is_utility:
            yield from super()._come_to_rest()
        yield from self._meet_rules(_LAST_PASSES)
        self.quotas.walls = None
        if self.kept_value == -np.inf or self.kept_penalty or (self.welfare.is_utility and not self._is_optimal):
            self._search_fully()

    def _search_fully(self) -> None:
        """Settle a small market exactly. For the utility, that is its optimum. A welfare goes by its present prices."""
        prices = np.append(self.multipliers.prices, 1 / self.most) if self.welfare.is_utility else self.slow_mean
        if not (result := self.user_side.search_fully(self.problem, prices, self.quotas.heeds_soft)):
            return
        is_found, most_earned = result
        if most_earned == -np.inf and self.kept_value == -np.inf:
            raise self._conflict(list(range(len(self.rules))), self._floors, is_proven=True)
        if is_found:
            self.totals, self.utility, self.quotas.totals = self.user_side.present_totals()
            self._take_stock()
            if self.welfare.is_utility and not self.kept_penalty:
                self.best_bound = max(min(self.best_bound, most_earned + _ROUNDING), self.kept_value)

    @property
    def _spread(self) -> float:
        """What a unit of exposure usually gains."""
        paid = self.multipliers.utility_price * self.most + float((np.abs(self.multipliers.prices) * self.totals).sum())
        return paid / self.user_side.all_exposure

    def _sweep(self, prices: Floats, rho: Floats, scan: bool, exact: bool = False) -> None:
        terms = self.quotas.terms(self._spread)
        self.totals, self.utility, of_quotas = self.user_side.sweep(prices, rho, scan, exact, terms, self.alone)
        self.quotas.step(of_quotas, self.user_side.pace, self.user_side.is_a_sample)

    def _standing_value(self) -> float | None:
        hard = ~self.quotas.is_soft
        if (missed := self.quotas.shortfall[hard].sum()) < self.least_missed and self._keeps_floor:
            self.least_missed, self.closest_totals = missed, self.quotas.totals
        value = super()._standing_value()
        return value - self.quotas.penalty() if value is not None and self.quotas.are_met else None

    def _remember(self, value: float) -> None:
        super()._remember(value)
        self.kept_objective, self.kept_totals = self._objective, self.quotas.totals
        self.kept_penalty = self.quotas.penalty(least_miss=0.0)

    def _bound(self, prices: Floats, scan: bool, slow: bool = False) -> Bound:
        of_quotas = self.quotas.slow_mean if slow else self.quotas.mean
        bound, paid = self._bound_with(prices, scan, of_quotas), float(of_quotas @ self.quotas.totals)
        return replace(bound, value=bound.value - self.quotas.owed(of_quotas), users_gap=bound.users_gap - paid)

    def _rule_prices(self) -> tuple[RulePrice, ...]:
        """Return each rule's prices in utility. Where the floor on that is slack, fairness pays, and not the users."""
        spare = self.kept_utility - self.required
        if not self.welfare.is_utility and spare > _BINDING * self.multipliers.budget:
            return (RulePrice(),) * len(self.rules)
        room = np.minimum(self.kept_totals - self.quotas.least, self.quotas.most - self.kept_totals)
        binds = room <= np.maximum(_BINDING * self.kept_totals, 2.0)
        prices = np.abs(binds * self.quotas.slow_mean) / self.slow_mean[-1]
        of_one, of_totals = np.zeros((2, len(self.rules)))
        np.add.at(of_one, self.quotas.rule[1:], prices[1:])
        np.add.at(of_totals, self.quotas.rule[1:], (prices * self.kept_totals)[1:])
        of_a_tenth = of_totals / 10 / self.most
        return tuple(map(RulePrice, self.user_side.in_relevance(of_one).tolist(), of_a_tenth.tolist()))

    # Conflicts

    @property
    def _floors(self) -> list[str]:
        return [name for name in ("keep_utility", "keep_each") if getattr(self.problem, name)]

    def _proves_conflict(self, rules: list[int], with_total: bool) -> bool:
        """Say whether, at the prices of these rules, even the best lists earn less than any that meet them would."""
        of_quotas = np.where(np.isin(self.quotas.rule, rules) & ~self.quotas.is_soft, self.quotas.mean, 0.0)
        prices = np.append(np.zeros(self.totals.size), self.multipliers.mean[-1] * with_total)
        owed = self.quotas.owed(of_quotas) + prices[-1] * self.required
        scale = np.abs(of_quotas).max() * self.quotas.all_exposure + prices[-1] * self.required
        return bool(self.user_side.most_earned(prices, True, of_quotas) < owed - _ROUNDING * scale)

    def _refuse_if_proven(self) -> None:
        """If the prices prove a conflict, leave out of it all the rules and floors that the proof can do without."""
        rules = list(range(len(self.rules)))
        trials = [
            (some, total) for total in (False, True) for some in (*([rule] for rule in rules if len(rules) > 1), rules)
        ]
        for rules, with_total in trials:
            if self._proves_conflict(rules, with_total):
                break
        else:
            return
        for rule in rules.copy():
            if self._proves_conflict(others := [one for one in rules if one != rule], with_total):
                rules = others
        self.user_side.set_floors(replace(self.problem, keep_each=0.0, keep_utility=0.0))
        of_lists = not self._proves_conflict(rules, with_total)
        # A floor of 1 on the total is held as one on every list.
        of_total = with_total or (of_lists and replace(self.problem, keep_each=0.0).keeps_all_utility)
        needed = {"keep_utility": of_total, "keep_each": of_lists}
        raise self._conflict(rules, [floor for floor in self._floors if needed[floor]], is_proven=True)

    def _conflict(self, rules: list[int], floors: list[str], is_proven: bool, ran_out: bool = False) -> Exception:
        assert self.user_side.rules
        self.quotas.totals = self.closest_totals
        missed = np.where(self.quotas.is_soft, 0.0, self.quotas.shortfall)
        if (in_conflict := missed * np.isin(self.quotas.rule, rules)).any():
            missed = in_conflict
        in_question = [repr(self.rules[rule].text) for rule in rules if not self.rules[rule].soft]
        in_question += [setting(floor, getattr(self.problem, floor)) for floor in floors]
        others = self.user_side.rules.texts_of_each_list
        what = f"{series(in_question, 10)}{' together' * (len(in_question) > 1)}, from these candidates"
        what += f" and under {listing(others)}" if others else ""
        sentences = [
            f"No full lists can meet {what}. That is proven."
            if is_proven
            else f"No lists were found that meet {what}. It is not proven that there are none."
        ]
        sentences += [self._miss(rule, missed) for rule in np.unique(self.quotas.rule[missed > 0]).tolist()]
        remedies = [f"raise {setting('max_iter')}"] * ran_out + ["lower a floor"] * bool(floors)
        sentences.append(
            f"Ease a rule or make it soft, {''.join(f'{one}, ' for one in remedies)}or give users more candidates."
        )
        return RulesConflictError(" ".join(sentences))

    def _miss(self, rule: int, missed: Floats) -> str:
        """Say how far the closest lists are from one rule."""
        own, quota = np.flatnonzero(self.quotas.rule == rule), self.rules[rule]
        place = int(missed[own].argmax())
        unit, weight = own[place], self.user_side.usual_weight
        total = self.quotas.totals[unit]
        limit = self.quotas.least[unit] if total < self.quotas.least[unit] else self.quotas.most[unit]
        amounts = f"{total * weight:,.6g} of exposure against {limit * weight:,.6g}"
        if quota.least_is_share or quota.most_is_share:
            amounts += f", or {total / self.quotas.all_exposure:.2%} against {limit / self.quotas.all_exposure:.2%}"
        if len(own) == 1:
            return f"The search stopped at lists that miss {quota.text!r}, with {amounts}."
        count = counted(int(np.count_nonzero(missed[own])), "unit")
        return (
            f"The search stopped at lists that miss {quota.text!r} for {count}, "
            f"and most for {quota.name_of(place)}, with {amounts}."
        )
