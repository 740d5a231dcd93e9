"""The hook's contract for all six rivals, and each against a public implementation, its guarantee or plain code."""

import inspect
import itertools

import cvxpy as cp
import fairsearchcore
import numpy as np
import pandas as pd
import pytest
import reranking
from FairRankTune.Rankers import DETCONSTSORT
from fairsearchcore import fail_prob, mtable_generator
from fairsearchcore.models import FairScoreDoc
from hypothesis import given
from hypothesis import strategies as st

from fairrec_cli.runtime.errors import UsageError
from fairrec_cli.study.rivals import RIVALS
from fairrec_cli.study.rivals.det_const_sort import constrained_sort
from fairrec_cli.study.rivals.fa_ir import adjusted_minimums, chance_of_failing, fair_list
from fairrec_cli.study.rivals.p_mmf import nearest_allowed
from tests.written import gini

MAIN_KNOB = {
    "mmr": "diversity",
    "popularity-penalty": "strength",
    "round-robin": "guarantee",
    "det-const-sort": "strength",
    "fa-ir": "proportion",
    "p-mmf": "strength",
}
each_rival = pytest.mark.parametrize("name", RIVALS)


def log_attention(positions):
    return 1 / np.log2(np.arange(positions) + 2)


def tables(matrix, sellers):
    """Return `scores` and `items` for a matrix of users by items, where NaN is a pair that may not be shown."""
    rows = [
        (f"u{user}", f"i{item}", row[item])
        for user, row in enumerate(matrix)
        for item in np.argsort(-row, kind="stable")
        if not np.isnan(row[item])
    ]
    items = pd.DataFrame(
        [(f"i{item}", f"s{seller}") for item, seller in enumerate(sellers)], columns=["item", "provider"]
    )
    return pd.DataFrame(rows, columns=["user", "item", "score"]), items


def skewed_market(users=200, items=40, sellers=10, seed=0):
    """Every user may be shown every item, and the first sellers' items are the best liked."""
    matrix = np.random.default_rng(seed).random((users, items)) * np.linspace(1, 0.4, items)
    return tables(matrix, np.arange(items) * sellers // items)


def run(name, scores, items, positions, **keywords):
    """Call a rival as a study does: it is given `exposure` and `weights` only if it names them."""
    unnamed = {"exposure", "weights"}.difference(inspect.signature(RIVALS[name]).parameters)
    return RIVALS[name](scores, items, positions, **{key: keywords[key] for key in keywords.keys() - unnamed})


def by_user(lists):
    return {user: list(rows.item) for user, rows in lists.groupby("user")}


def seller_exposure(lists, items, amounts=1.0):
    shown = lists.assign(amount=amounts).merge(items).groupby("provider").amount.sum()
    return shown.reindex(items.provider.unique(), fill_value=0)


@st.composite
def odd_markets(draw):
    """Tiny markets with short lists, ties, scores of 0, unseen users, and items that nobody may be shown."""
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    users, items, positions = draw(st.integers(1, 7)), draw(st.integers(1, 12)), draw(st.integers(1, 6))
    matrix = random.choice(draw(st.sampled_from([[0.0], [3.0], [0.0, 1.0], random.random(50)])), (users, items))
    matrix[:, 1:][random.random((users, items - 1)) < draw(st.sampled_from([0, 0.6]))] = np.nan
    scores, catalogue = tables(matrix, random.integers(draw(st.sampled_from([1, 3, 1000])), size=items + 2))
    weights = random.choice(draw(st.sampled_from([[1.0], [0.0], [0.0, 0.5, 40.0]])), users)
    extras = {"exposure": log_attention(positions), "weights": pd.Series(weights, scores.user.unique())[::-1]}
    return scores.set_axis(scores.index[::-1]), catalogue, positions, draw(st.sampled_from([{}, extras]))


@each_rival
@pytest.mark.filterwarnings("error")
@given(market=odd_markets(), knob=st.sampled_from([0, 0.3, 0.8, 1]))
def test_every_user_gets_a_full_list_of_distinct_candidates(name, market, knob):
    scores, items, positions, extras = market
    scores_before, items_before = scores.copy(), items.copy()
    lists, again = (run(name, scores, items, positions, **extras, **{MAIN_KNOB[name]: knob}) for _ in range(2))
    assert list(lists.columns) == ["user", "position", "item"] and lists.equals(again)
    assert scores.equals(scores_before) and items.equals(items_before)
    for user, candidates in by_user(scores).items():
        shown = lists[lists.user == user]
        assert list(shown.position) == list(range(1, min(positions, len(candidates)) + 1))
        assert shown.item.is_unique and set(shown.item) <= set(candidates)


@each_rival
def test_the_main_knob_at_zero_is_the_plain_sort(name):
    scores, items = skewed_market()
    lists = run(name, scores, items, 5, exposure=log_attention(5), **{MAIN_KNOB[name]: 0})
    assert by_user(lists) == by_user(scores.groupby("user").head(5))


@each_rival
@pytest.mark.parametrize("sellers", [10, 40])
def test_the_default_setting_is_fairer_than_the_plain_sort_at_any_scale_of_scores(name, sellers):
    scores, items = skewed_market(sellers=sellers)
    lists, plain = run(name, scores, items, 10), scores.groupby("user").head(10)
    assert gini(seller_exposure(lists, items)) < 0.9 * gini(seller_exposure(plain, items))
    assert lists.equals(run(name, scores.assign(score=scores.score / 256), items, 10))


@each_rival
def test_weights_make_the_weighted_exposure_fairer(name):
    """The few users who are seen most have the opposite taste to the rest."""
    matrix = np.random.default_rng(0).random((300, 40)) * np.linspace(1, 0.4, 40)
    matrix[::5] = matrix[::5, ::-1]
    scores, items = tables(matrix, np.arange(40) // 4)
    weights = pd.Series(np.where(np.arange(300) % 5, 1.0, 50.0), scores.user.unique()).sort_index()
    told, untold = (run(name, scores, items, 10, weights=given_weights) for given_weights in (weights, None))
    told_gini, untold_gini = (gini(seller_exposure(lists, items, lists.user.map(weights))) for lists in (told, untold))
    assert told_gini < untold_gini


@pytest.mark.parametrize(("name", "knob"), [*MAIN_KNOB.items(), ("fa-ir", "significance"), ("p-mmf", "budget")])
def test_a_knob_out_of_range_is_refused_by_name(name, knob):
    too_large = [] if knob == "budget" else [101]
    for value in [-0.1, float("nan"), "much", [0.5], *too_large]:
        with pytest.raises(UsageError, match=f"`{knob}`"):
            run(name, *skewed_market(2, 3, 1), 2, **{knob: value})


def plain_popularity(scores, items, positions):
    """Return the popularity of each item's seller, and the mean score in the plain lists."""
    plain = scores.groupby("user").head(positions)
    exposure = seller_exposure(plain, items, log_attention(positions)[plain.groupby("user").cumcount()])
    popularity = np.log(1 + 2 * exposure / exposure.mean())
    return dict(zip(items.item, items.provider.map(popularity / popularity.max()), strict=True)), plain.score.mean()


@pytest.mark.parametrize("diversity", [0.2, 0.6])
def test_mmr_follows_its_formula(diversity):
    scores, items = skewed_market(20)
    popularity, unit = plain_popularity(scores, items, 5)
    seller = dict(zip(items.item, items.provider, strict=True))

    def similarity(one, other):
        return 1 if seller[one] == seller[other] else popularity[one] * popularity[other]

    lists = by_user(run("mmr", scores, items, 5, diversity=diversity, exposure=log_attention(5)))
    for user, rows in scores.groupby("user"):
        chosen = []
        for _ in range(5):
            margins = {
                item: (1 - diversity) * score / unit - diversity * max([0, *(similarity(item, x) for x in chosen)])
                for item, score in zip(rows.item, rows.score, strict=True)
                if item not in chosen
            }
            chosen.append(max(margins, key=margins.get))
        assert lists[user] == chosen


def test_popularity_penalty_sorts_by_its_blend_and_by_score_where_attention_is_flat():
    scores, items = skewed_market(20)
    popularity, unit = plain_popularity(scores, items, 5)
    blended = scores.assign(blend=0.6 * scores.score / unit - 0.4 * scores.item.map(popularity))
    expected = blended.sort_values("blend", ascending=False).groupby("user").head(5)
    lists = run("popularity-penalty", scores, items, 5, strength=0.4, exposure=log_attention(5))
    assert by_user(lists) == by_user(expected)
    flat = run("popularity-penalty", scores, items, 5, strength=0.4).merge(scores)
    assert flat.groupby("user").score.is_monotonic_decreasing.all()


@pytest.mark.parametrize("guarantee", [0.3, 0.7, 1])
@pytest.mark.parametrize(("users", "producers", "positions"), [(30, 20, 5), (12, 40, 7), (25, 8, 6)])
def test_round_robin_is_envy_free_up_to_one_item_and_gives_producers_their_share(
    users, producers, positions, guarantee
):
    for seed in range(5):
        scores, items = skewed_market(users, producers, producers, seed)
        lists = run("round-robin", scores, items, positions, guarantee=guarantee)
        value = scores.pivot(index="user", columns="item", values="score")
        own = lists.merge(scores).groupby("user").score.sum()
        for other in by_user(lists).values():
            assert (own >= value[other].sum(axis=1) - value[other].max(axis=1) - 1e-12).all()
        copies, exposure = int(guarantee * users * positions / producers), seller_exposure(lists, items)
        assert exposure.min() > 0 and (exposure >= copies).mean() >= 1 - copies / (users + 1)


def test_round_robin_goes_on_when_a_user_finds_nothing_in_stock():
    """There is one copy for each seller. The second user's only seller has run out, and the third still takes turns."""
    scores, items = tables(np.array([[2, 1, 1], [2, np.nan, np.nan], [3, 1, 2]]), [0, 1, 2])
    assert list(run("round-robin", scores, items, 1).item) == ["i0", "i0", "i2"]


def grouped_candidates(seed, groups):
    random = np.random.default_rng(seed)
    return np.sort(random.random(120))[::-1], random.integers(groups, size=120), random.dirichlet(np.ones(groups))


@pytest.mark.parametrize("groups", [2, 3, 6])
def test_det_const_sort_agrees_with_fairranktune(groups):
    for seed in range(100):
        score, group, shares = grouped_candidates(seed, groups)
        ranking = pd.DataFrame(np.arange(len(score)))
        theirs = DETCONSTSORT(ranking, dict(enumerate(group)), pd.DataFrame(score), dict(enumerate(shares)), 10)[0]
        assert list(constrained_sort(score, group, shares, 10)) == list(theirs[0])


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_det_const_sort_agrees_with_reranking_where_no_two_groups_fall_due_together():
    """That library stops one item sooner than the paper, and puts in the worst first of those that fall due at once."""
    compared = 0
    for seed in range(150):
        score, group, shares = grouped_candidates(seed, 2 + seed % 2)
        if np.diff(np.floor(np.outer(np.arange(14), shares)), axis=0).sum(axis=1).max() == 1:
            theirs = reranking.rerank(group, dict(enumerate(shares)), k_max=11, algorithm="det_const_sort")
            assert list(constrained_sort(score, group, shares, 10)) == theirs[:10]
            compared += 1
    assert compared > 30


def test_det_const_sort_meets_each_minimum_at_most_one_position_late():
    for seed in range(100):
        score, group, shares = grouped_candidates(seed, 3)
        counts = np.eye(3)[group[constrained_sort(score, group, shares, 20)]].cumsum(axis=0)
        assert (counts >= np.floor(np.outer(np.arange(20), shares))).all()


@pytest.fixture
def public_fa_ir(monkeypatch):
    """`fairsearchcore`, whose cache keys hash to a NumPy integer, which Python refuses."""
    monkeypatch.setattr(fail_prob.LegalAssignmentKey, "__hash__", lambda key: int(key.candidates_assigned_so_far))
    return fairsearchcore.Fair


@pytest.mark.parametrize("positions", [10, 20])
@pytest.mark.parametrize("significance", [0.05, 0.1])
def test_fa_ir_minimums_agree_with_fairsearchcore_once_it_counts_the_last_position(
    public_fa_ir, monkeypatch, positions, significance
):
    blocks_of = mtable_generator.compute_aux_mtable

    def with_last_position(table):
        return blocks_of(table.reindex(range(1, len(table) + 2), method="ffill"))

    monkeypatch.setattr(mtable_generator, "compute_aux_mtable", with_last_position)
    for proportion in (0.2, 0.4, 0.5, 0.6, 0.8, 0.9):
        theirs, ours = (
            public_fa_ir(positions, proportion, significance),
            adjusted_minimums(positions, proportion, significance),
        )
        assert list(ours) == theirs.create_adjusted_mtable()
        assert chance_of_failing(ours, proportion) == pytest.approx(theirs.compute_fail_probability(list(ours)))


def test_the_chance_of_failing_counts_every_position_where_fairsearchcore_omits_the_last(public_fa_ir):
    minimums, tosses = np.array([0, 0, 1, 1, 1, 2, 2, 3, 3, 4]), np.array(list(itertools.product([0, 1], repeat=10)))
    chances, below = np.where(tosses, 0.6, 0.4).prod(axis=1), tosses.cumsum(axis=1) < minimums
    assert chance_of_failing(minimums, 0.6) == pytest.approx(chances @ below.any(axis=1))
    theirs = public_fa_ir(10, 0.6, 0.1).compute_fail_probability(list(minimums))
    assert theirs == pytest.approx(chances @ below[:, :-1].any(axis=1))


@pytest.mark.parametrize("proportion", [0.3, 0.5, 0.7])
def test_fa_ir_lists_agree_with_fairsearchcore(public_fa_ir, proportion):
    """At these proportions the library's own table is right. Scores tie, and either queue may run out."""
    theirs, minimums = public_fa_ir(10, proportion, 0.1), adjusted_minimums(10, proportion, 0.1)
    random = np.random.default_rng(0)
    for _ in range(200):
        score, protected = np.sort(random.integers(12, size=20))[::-1], random.random(20) < random.random() ** 2
        ranking = [FairScoreDoc(place, score[place], protected[place]) for place in range(20)]
        assert list(fair_list(score, protected, minimums)) == [doc.id for doc in theirs.re_rank(ranking)]


@pytest.mark.parametrize("most", [0, 0.3, 1.5, 50])
def test_p_mmf_projects_as_cvxpy_does_with_a_constraint_for_every_set_of_sellers(most):
    sets = np.array(list(itertools.product([0, 1], repeat=6))[1:])
    for price in np.random.default_rng(0).normal(size=(5, 6)):
        nearest = cp.Variable(6)
        cp.Problem(cp.Minimize(cp.sum_squares(nearest - price)), [sets @ nearest >= -most]).solve()
        assert nearest_allowed(price, most) == pytest.approx(nearest.value, abs=1e-4)


def test_p_mmf_keeps_sellers_within_one_list_of_their_budget():
    scores, items = skewed_market()
    exposure = seller_exposure(run("p-mmf", scores, items, 5, strength=0, budget=1.2), items)
    assert 110 < exposure.max() < 1.2 * 100 + 5


def test_p_mmf_beats_the_toolkits_run_on_steam(real_data):
    """With `-s`, this prints the figures in docs/performance.md. A pair outside the candidates has no utility."""
    folder, ids = real_data / "steam", {"user": str, "item": str}
    scores = pd.read_parquet(folder / "scores.parquet").sort_values(["user", "score"], ascending=[True, False])
    scores, items = scores.astype(ids), pd.read_csv(folder / "items.csv", dtype=str)
    items = items.rename(columns={"publisher": "provider"})
    peer = pd.read_parquet(folder / "peer-lists.parquet").query("peer == 'PMMF'").astype(ids)

    def figures(lists):
        kept = lists.merge(scores).score.sum() / scores.groupby("user").head(10).score.sum()
        return kept, gini(seller_exposure(lists, items))

    (our_kept, our_gini), (their_kept, their_gini) = figures(run("p-mmf", scores, items, 10)), figures(peer)
    print(f"p-mmf {our_kept:.4f} {our_gini:.4f}, peer {their_kept:.4f} {their_gini:.4f}")
    assert our_kept > their_kept and our_gini < their_gini
