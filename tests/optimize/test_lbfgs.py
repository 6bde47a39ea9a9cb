import itertools

import numpy as np
import pytest
import scipy.optimize
from sklearn.linear_model import Lasso

from reference.problems import PROBLEMS, quadratic, rosenbrock
from shoal.optimize import minimize
from shoal.optimize.curvature import Curvature


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("memory", [10, 20])
def test_needs_no_more_evaluations_than_scipy(name, memory):
    objective, x0 = PROBLEMS[name]
    options = {"maxcor": memory, "gtol": 1e-5, "ftol": 0}
    peer = scipy.optimize.minimize(
        objective, list(x0), jac=True, method="L-BFGS-B", options=options
    )
    result = minimize(objective, x0, memory=memory, tol=1e-5)
    assert result.stop_reason == "gradient"
    assert abs(objective(result.x)[1]).max() <= 1e-5
    assert result.loss <= peer.fun + 1e-6
    assert result.n_evaluations <= 1.2 * peer.nfev


def test_the_direction_is_that_of_dense_bfgs():
    rng = np.random.default_rng(0)
    hessian = np.cov(rng.normal(size=(8, 30)))
    curvature, steps = Curvature(4, np.zeros(8)), rng.normal(size=(11, 8))
    for count, step in enumerate(steps, 1):
        curvature.add(step, hessian @ step)
        curvature.add(step, -step)  # Negative curvature is skipped.
        inverse = np.eye(8) * (step @ hessian @ step) / np.sum((hessian @ step) ** 2)
        for s in steps[:count][-4:]:
            y = hessian @ s
            v = np.eye(8) - np.outer(y, s) / (s @ y)
            inverse = v.T @ inverse @ v + np.outer(s, s) / (s @ y)
        gradient = rng.normal(size=8)
        np.testing.assert_allclose(curvature.direction(gradient), -inverse @ gradient)


def test_every_step_meets_the_strong_wolfe_conditions():
    calls = []

    def objective(x):
        calls.append((x, *rosenbrock(x)))
        return calls[-1][1:]

    result = minimize(objective, [-1.2, 1, -1.2, 1])
    assert result.n_evaluations == len(calls)
    points = [calls[step.n_evaluations - 1] for step in result.history]
    assert [step.loss for step in result.history] == [loss for _, loss, _ in points]
    for (x0, f0, g0), (x1, f1, g1) in itertools.pairwise(points):
        assert f1 <= f0 + 1e-4 * g0 @ (x1 - x0)
        assert abs(g1 @ (x1 - x0)) <= 0.9 * abs(g0 @ (x1 - x0))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("in_gradient", [False, True])
def test_steps_back_from_non_finite_values(bad, in_gradient):
    def barrier(x):
        if (x <= 0).any():
            return (-1.0, x + bad) if in_gradient else (bad, x)
        return (1e6 * x - np.log(x)).sum(), 1e6 - 1 / x

    result = minimize(barrier, [1e-5, 3e-4], tol=1e-3)
    assert result.stop_reason == "gradient"
    np.testing.assert_allclose(result.x, 1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_slopes_lead_on_where_float32_losses_are_all_noise(dtype):
    def noisy(x):
        loss, gradient = quadratic(x - 0.3)
        return np.float32(100 + loss), gradient.astype(np.float32)

    result = minimize(noisy, np.ones(30, dtype), tol=1e-4)
    assert (result.stop_reason, result.x.dtype) == ("gradient", dtype)


def test_an_unreachable_tolerance_ends_with_no_progress():
    objective, x0 = PROBLEMS["logistic regression"]
    result = minimize(objective, np.float32(x0), tol=0, max_iter=10_000)
    assert result.stop_reason == "no_progress"
    assert result.n_evaluations < 400
    assert result.loss == pytest.approx(minimize(objective, x0).loss, rel=1e-6)


@pytest.mark.parametrize(
    ("objective", "reason"),
    [
        (lambda x: (x @ x, -2 * x), "no_progress"),
        (lambda x: (x @ x if x[0] >= 1 else np.nan, 2 * x), "non_finite"),
    ],
)
def test_a_failed_search_returns_the_last_good_point(objective, reason):
    result = minimize(objective, [1.0])
    assert (result.stop_reason, result.loss) == (reason, objective(result.x)[0])
    assert result.x == pytest.approx([1])


def test_evaluations_have_no_hidden_cap():
    scales = np.logspace(0, 9, 50)
    result = minimize(
        lambda x: (x @ (scales * x), 2 * scales * x), np.ones(50), max_iter=18_000, tol=0, memory=1
    )
    assert (result.n_iter, result.stop_reason) == (18_000, "max_iter")


def test_other_stop_reasons():
    seen = []
    result = minimize(rosenbrock, [-1.2, 1], callback=lambda s: seen.append(s) or s.iteration == 5)
    assert (result.stop_reason, result.history[1:]) == ("callback", seen)
    assert result.loss == rosenbrock(result.x)[0]

    result = minimize(*PROBLEMS["logistic regression"], loss_tol=1e-2)
    assert result.stop_reason == "loss"
    assert result.history[-11].loss - result.loss < 1e-2 * result.loss

    result = minimize(rosenbrock, [1, 1])
    assert (result.stop_reason, result.n_iter, result.n_evaluations) == ("gradient", 0, 1)


def test_an_objective_may_reuse_its_gradient_array():
    out = np.empty(2)
    result = minimize(lambda x: (rosenbrock(x)[0], np.add(rosenbrock(x)[1], 0, out=out)), [-1.2, 1])
    np.testing.assert_array_equal(result.x, minimize(rosenbrock, [-1.2, 1]).x)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x0": [np.nan, 1]}, "x0"),
        ({"x0": [[1, 1]]}, "x0"),
        ({"objective": lambda x: x @ x}, "objective must return a pair"),
        ({"memory": 0}, "memory"),
        ({"objective": lambda x: (np.nan, x)}, "not finite at the starting point"),
        ({"objective": lambda x: (1.0, x * np.inf)}, "not finite at the starting point"),
        ({"objective": lambda x: (1.0, x[:1])}, "gradient has shape"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        minimize(**{"objective": rosenbrock, "x0": [2, 1]} | change)


def test_an_objective_may_write_on_its_argument():
    def objective(x):
        x -= 3
        return x @ x, 2 * x

    np.testing.assert_allclose(minimize(objective, [0, 0]).x, 3)


@pytest.mark.parametrize("seed", range(4))
def test_an_l1_penalty_gives_the_lasso(seed):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(60, 30)) + rng.normal(size=(60, 1))
    b = A[:, :5].sum(axis=1) + rng.normal(size=60)
    expected = Lasso(0.1, fit_intercept=False, tol=1e-13, max_iter=10**5).fit(A, b).coef_

    def objective(x):
        return np.sum((A @ x - b) ** 2) / 2, A.T @ (A @ x - b)

    result = minimize(objective, rng.normal(size=30), l1=6, tol=1e-7)
    assert result.stop_reason == "gradient"
    np.testing.assert_allclose(result.x, expected, rtol=1e-4)
    assert result.loss == pytest.approx(objective(expected)[0] + 6 * abs(expected).sum())
