"""Standard minimisation problems, most from Moré, Garbow and Hillstrom's collection."""

import numpy as np
from scipy.optimize import rosen, rosen_der
from scipy.special import expit
from sklearn.datasets import load_breast_cancer


def squares(residuals):
    """The sum of squares, with its gradient by complex steps, which is exact to rounding."""

    def objective(x):
        r = np.hstack(residuals(x))
        jacobian = np.array([np.hstack(residuals(x + e)).imag for e in 1e-30j * np.eye(len(x))])
        return r @ r, 2e30 * jacobian @ r

    return objective


def rosenbrock(x):
    return rosen(x), rosen_der(x)


def beale(x):
    return [c - x[0] * (1 - x[1] ** i) for i, c in enumerate([1.5, 2.25, 2.625], 1)]


def wood(x):
    a, b, c, d = x
    valleys = [10 * (b - a * a), 1 - a, 90**0.5 * (d - c * c), 1 - c]
    return [*valleys, 10**0.5 * (b + d - 2), 0.1**0.5 * (b - d)]


def powell(x):
    a, b, c, d = x.reshape(-1, 4).T
    return [a + 10 * b, 5**0.5 * (c - d), (b - 2 * c) ** 2, 10**0.5 * (a - d) ** 2]


def trigonometric(x):
    return [len(x) - np.cos(x).sum() + np.arange(1, len(x) + 1) * (1 - np.cos(x)) - np.sin(x)]


def broyden(x):
    return [(3 - 2 * x) * x - np.r_[0, x[:-1]] - 2 * np.r_[x[1:], 0] + 1]


def penalty(x):
    return [1e-5**0.5 * (x - 1), x @ x - 0.25]


def variably_dimensioned(x):
    total = np.arange(1, len(x) + 1) @ (x - 1)
    return [x - 1, total, total**2]


def quadratic(x):
    scales = np.logspace(0, 3, len(x))
    return x @ (scales * x) / 2, scales * x


def logistic_regression():
    X, y = load_breast_cancer(return_X_y=True)
    signed = (X - X.mean(axis=0)) / X.std(axis=0) * (2 * y - 1)[:, None]
    return lambda w: (
        np.logaddexp(0, -signed @ w).sum() + w @ w / 2,
        w - expit(-signed @ w) @ signed,
    )


PROBLEMS = {
    "rosenbrock 2": (rosenbrock, [-1.2, 1]),
    "rosenbrock 100": (rosenbrock, [-1.2, 1] * 50),
    "beale": (squares(beale), [1, 1]),
    "wood": (squares(wood), [-3, -1, -3, -1]),
    "powell": (squares(powell), [3, -1, 0, 1] * 5),
    "trigonometric": (squares(trigonometric), [1 / 30] * 30),
    "broyden": (squares(broyden), [-1] * 30),
    "penalty": (squares(penalty), range(1, 11)),
    "variably dimensioned": (squares(variably_dimensioned), 1 - np.arange(1, 21) / 20),
    "quadratic": (quadratic, [1] * 200),
    "logistic regression": (logistic_regression(), [0] * 30),
}
