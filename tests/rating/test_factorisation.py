from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize

from fairrec_cli import FairrecError
from fairrec_cli.rating import penalties
from fairrec_cli.rating.factorisation import factorise, predict
from fairrec_cli.rating.methods import METHODS, TrainingSettings
from fairrec_cli.rating.sgd import deviations, empty_table, score_grid, sgd_pass
from tests.samples import random_events

PENALTIES = [penalties.mean_gap, penalties.bhattacharyya, penalties.mutual_information]
PENALISED = [name for name, method in METHODS.items() if method.penalty]
BASELINE = TrainingSettings(method="baseline", factors=2, reg=1, epochs=60)


def random_table(rows, factors, random):
    table = empty_table(rows, factors)
    table[:, : factors + 1] = random.normal(0, 0.3, (rows, factors + 1))
    return table


def fitted(events, **changes):
    return predict(factorise(events, replace(BASELINE, **changes), 0), events.user, events.item, events.group)


def moments(scores, group):
    parts = [scores[group == index] for index in range(group.max() + 1)]
    return np.bincount(group) / len(group), np.array([p.mean() for p in parts]), np.array([p.var() for p in parts])


def plain_sgd_pass(users, items, user, item, target, user_shrink, item_shrink, step, slope, offset):
    """What `sgd_pass` must do, in NumPy."""
    sums = np.zeros(3)
    for x, y, rating in zip(user, item, target, strict=True):
        deviation = users[x, 0] + items[y, 0] + users[x, 1:] @ items[y, 1:]
        residual = rating + offset - slope * deviation
        by_user, by_item = np.r_[1, items[y, 1:]], np.r_[1, users[x, 1:]]
        users[x] = (users[x] + step * residual * by_user) * user_shrink[x]
        items[y] = (items[y] + step * residual * by_item) * item_shrink[y]
        sums += deviation, deviation**2, residual**2
    return sums


@pytest.mark.parametrize("factors", [0, 3, 7, 8, 20])
def test_kernels_compute_equation_1_and_its_steps(factors):
    random = np.random.default_rng(factors)
    users, items = random_table(5, factors, random), random_table(4, factors, random)
    user, item = random.integers(5, size=50, dtype=np.int32), random.integers(4, size=50, dtype=np.int32)
    target = random.normal(size=50).astype(np.float32)
    shrink = [random.uniform(0.9, 1, rows).astype(np.float32) for rows in (5, 4)]
    p, q = users.astype(float), items.astype(float)
    expected = plain_sgd_pass(p, q, user, item, target, *shrink, 0.05, 1.3, 0.2)

    sums = sgd_pass(users, items, user, item, target, *shrink, 0.05, 1.3, 0.2)

    np.testing.assert_allclose(users, p, atol=1e-5)
    np.testing.assert_allclose(items, q, atol=1e-5)
    np.testing.assert_allclose(sums, expected, atol=1e-4)
    grid = p[:, :1] + q[:, 0] + p[:, 1:] @ q[:, 1:].T
    np.testing.assert_allclose(deviations(users, items, user, item), grid[user, item], atol=1e-5)
    np.testing.assert_allclose(score_grid(users, items.T.copy(), 3.0, 2.0), 3 + 2 * grid, atol=1e-5)
    strangers = deviations(users, items, np.int32([-1, 2, -1]), np.int32([1, -1, -1]))
    np.testing.assert_allclose(strangers, [q[1, 0], p[2, 0], 0], atol=1e-5)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("groups", [2, 5])
def test_gradients_meet_finite_differences(penalty, groups):
    random = np.random.default_rng(groups)
    share, point = random.dirichlet(np.ones(groups)), random.uniform(0.5, 2, 2 * groups)
    numeric = approx_fprime(point, lambda x: penalty(share, *x.reshape(2, -1))[0], 1e-7)
    np.testing.assert_allclose(np.concatenate(penalty(share, *point.reshape(2, -1))[1:]), numeric, atol=1e-6)


def test_two_groups_give_the_papers_penalties():
    share, mean, variance = np.array([0.3, 0.7]), np.array([1.0, 1.5]), np.array([0.4, 0.9])
    x = np.linspace(-12, 12, 20001)
    density = np.exp(-((x[:, None] - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
    overlap = np.trapezoid(np.sqrt(density.prod(axis=1)), x)
    pooled = np.trapezoid(density @ share * (x - share @ mean) ** 2, x)
    expected = [0.25, -np.log(overlap), (np.log(pooled) - share @ np.log(variance)) / 2]
    np.testing.assert_allclose([penalty(share, mean, variance)[0] for penalty in PENALTIES], expected)


@pytest.mark.parametrize("eta", [0.1, 1, 100, 1e6])
@pytest.mark.parametrize("groups", [2, 3])
def test_mean_matching_meets_its_closed_form(eta, groups):
    events = random_events(groups)
    baseline = fitted(events)
    share, mean, _ = moments(baseline, events.group)
    pairs = (1 - share @ share) / 2  # w0·w1 for two groups
    shift = (mean - share @ mean) * (pairs / (eta + pairs) - 1)
    matched = fitted(events, method="mean-matching", eta=eta)
    np.testing.assert_allclose(matched, baseline + shift[events.group], atol=1e-4)


@pytest.mark.parametrize("method", PENALISED)
@pytest.mark.parametrize("eta", [1, 100])
def test_training_reaches_the_minimum_of_the_stated_objective(method, eta):
    events, penalty = random_events(users=18, items=12), METHODS[method].penalty
    events.rating[:2] = 1, 5
    size, reg = 1 + events.users + events.items, 0.3

    def objective(theta):
        mu, b, c = np.split(theta.reshape(2, size), [1, 1 + events.users], axis=1)
        scores = mu[events.group, 0] + b[events.group, events.user] + c[events.group, events.item]
        share, mean, variance = moments(scores, events.group)
        ridge = reg / size * share @ ((b**2).sum(axis=1) + (c**2).sum(axis=1))
        return np.mean((scores - events.rating) ** 2) + ridge + eta * penalty(share, mean, variance)[0]

    models = factorise(events, replace(BASELINE, method=method, eta=eta, factors=0, reg=reg, epochs=150), 0)
    ours = np.concatenate([np.r_[model.mean, model.users[:, 0], model.items[:, 0]] for model in models])
    assert objective(ours) == pytest.approx(minimize(objective, ours).fun, rel=2e-3)


@pytest.mark.parametrize("method", ["baseline", *PENALISED])
def test_the_unit_of_the_ratings_changes_nothing(method):
    events = random_events()
    rescaled = replace(events, rating=1000 * events.rating - 7)
    settings = {"method": method, "eta": 100, "epochs": 15}
    np.testing.assert_allclose((fitted(rescaled, **settings) + 7) / 1000, fitted(events, **settings), atol=1e-3)


@pytest.mark.parametrize("method", ["shared", "baseline"])
def test_training_a_block_of_users_at_a_time_finds_the_same_model(monkeypatch, method):
    events = random_events(groups=3)
    whole = fitted(events, method=method, factors=0)
    monkeypatch.setattr("fairrec_cli.rating.factorisation._VALUES_PER_BLOCK", 20)
    assert 0 < np.abs(fitted(events, method=method, factors=0) - whole).max() < 0.03


@pytest.mark.parametrize("epochs", [1, 30])
def test_divergence_is_an_error_with_the_remedy(epochs):
    with pytest.raises(FairrecError, match="learning_rate"):
        fitted(random_events(), learning_rate=5, epochs=epochs)
