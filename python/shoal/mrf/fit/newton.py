"""Newton's method for an exact likelihood, with penalties on the couplings."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, cho_solve, cholesky
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from shoal._checks import Array
from shoal.mrf.fit.solution import Penalty
from shoal.mrf.parameters.base import upper
from shoal.optimize.history import Result, Stopping, recording
from shoal.optimize.orthant import steepest_gradient

# Near an optimum, Newton's steps shrink with the gradient. If they are still this long when the
# gradient has all but vanished, the optimum lies at infinity.
_LONG_STEP, _NO_GRADIENT = 0.02, 1e-11
_LONGEST_STEP = 1.0


@dataclass(frozen=True)
class Expansion:
    """The mean negative log-likelihood around a point."""

    loss: float
    gradient: Array
    complete: Array  # the Hessian that complete rows would give
    lost: Array  # what the missing values take from it


@dataclass(frozen=True)
class Minimum:
    result: Result
    loss: float  # without the penalty
    last_step: Array


def minimise(
    expand: Callable[[Array], Expansion],
    x: Array,
    penalty: Penalty,
    stopping: Stopping,
    *,
    n_plain: int,
    total: float,
) -> Minimum:
    """The first `n_plain` entries of x have no penalty, and the rest are the pairs' couplings.

    `total` is the weight of the rows, against whose summed loss the penalty stands.
    """
    is_pair = np.arange(len(x)) >= n_plain
    l2, l1 = is_pair * penalty.l2 / total, is_pair * penalty.l1 / total
    centre, free = np.zeros(len(x)), np.ones(len(x), bool)
    if isinstance(penalty.centre, np.ndarray):
        centre[n_plain:] = penalty.centre[upper(len(penalty.centre))]
    if penalty.support is not None:
        free[n_plain:] = penalty.support[upper(len(penalty.support))]

    def cost(x: Array, point: Expansion) -> float:
        return point.loss + l2 @ (x - centre) ** 2 / 2 + l1 @ abs(x)

    point, n_evaluations, step, reason = expand(x), 1, 0 * x, None
    with recording(stopping) as recorder:
        while reason is None:
            loss, smooth = cost(x, point), free * (point.gradient + l2 * (x - centre))
            gradient, factor = steepest_gradient(x, smooth, l1), _factor(point, l2, free)
            if penalty.l1:
                best = _lasso(factor, smooth[free], x[free], n_plain, penalty.l1 / total)
                step[free] = best - x[free]
            else:
                step[free] = -cho_solve((factor, False), smooth[free], check_finite=False)
            longest = abs(step).max()
            if recorder.add(loss, gradient, n_evaluations):
                reason = "callback"
            elif longest <= stopping.tol:
                reason, x = "step", x + step
            elif abs(gradient).max() < (_NO_GRADIENT if longest > _LONG_STEP else 1e-14):
                is_free = not (penalty.l1 or penalty.l2)
                reason = "unbounded" if longest > _LONG_STEP and is_free else "gradient"
            elif len(recorder.history) > stopping.max_iter:
                reason = "max_iter"
            else:
                reason = "no_progress"
                slope = smooth @ step + l1 @ (abs(x + step) - abs(x))
                for share in min(1, _LONGEST_STEP / longest) * 0.4 ** np.arange(25):
                    trial = expand(moved := x + share * step)
                    n_evaluations += 1
                    rounding = 1e-15 * (1 + abs(x).sum())
                    if cost(moved, trial) <= loss + 0.1 * share * slope + rounding:
                        x, point, reason = moved, trial, None
                        break
    result = Result(x, loss, gradient, reason, n_evaluations, recorder.history)
    return Minimum(result, point.loss, step)


def drifting_units(stop_reason: str, drifts: Array) -> tuple[int, ...]:
    """Those whose parameters would grow for ever, given each unit's largest last change."""
    if stop_reason != "unbounded":
        return ()
    return tuple(np.flatnonzero(drifts >= drifts.max() / 5))


def standard_errors(point: Expansion, l2: float, *, n_plain: int, total: float) -> Array:
    """From the observed information. The ridge counts as a prior."""
    ridge = np.diag(l2 * (np.arange(len(point.gradient)) >= n_plain))
    values, vectors = np.linalg.eigh(total * (point.complete - point.lost) + ridge)
    is_flat = values < 1e-13 * total
    errors = np.sqrt(vectors[:, ~is_flat] ** 2 @ (1 / values[~is_flat]))
    errors[(vectors[:, is_flat] ** 2).sum(axis=1) > 1e-10] = np.inf
    return errors


def _factor(point: Expansion, l2: Array, free: Array) -> Array:
    """The Hessian's upper Cholesky factor.

    If the missing values make it indefinite, they count for less.
    """
    for share, jitter in [*((s, 1e-14) for s in (1, 0.999, 0.99, 0.9, 0.5, 0)), (0, 1e-8)]:
        hessian = point.complete - share * point.lost + np.diag(l2 + jitter)
        try:
            return cholesky(hessian if free.all() else hessian[free][:, free], check_finite=False)
        except LinAlgError:
            continue
    raise ValueError("the exact fit met a Hessian that is not finite")


def _lasso(factor: Array, gradient: Array, x: Array, n: int, l1: float) -> Array:
    """The minimum of the quadratic model, with a penalty on all but the first n entries."""
    target = factor @ (x - cho_solve((factor, False), gradient))
    pairs = x[n:]
    if len(pairs):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            pairs = lasso_path(
                factor[n:, n:],
                target[n:],
                alphas=[l1 / len(pairs)],
                coef_init=pairs.copy(),
                precompute=False,
                tol=1e-14,
            )[1][:, 0]
    return np.r_[np.linalg.solve(factor[:n, :n], target[:n] - factor[:n, n:] @ pairs), pairs]
