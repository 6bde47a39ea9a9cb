"""Maximum likelihood by Newton's method, with every missing value summed out."""

import warnings
from dataclasses import dataclass
from math import comb

import numpy as np
from scipy.linalg import LinAlgError, cho_solve, cholesky
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from shoal._checks import Array
from shoal._native import core
from shoal.boltzmann.inference import MOST_ENUMERATED_UNITS
from shoal.ising.dataset import Dataset, observations_of
from shoal.ising.parameters import Parameters, Penalty, Solved, upper
from shoal.optimize.history import Result, Stopping, recording
from shoal.optimize.orthant import steepest_gradient
from shoal.rows.base import Block

MOST_STATES = 2**33
# Near an optimum, Newton's steps shrink with the gradient. If they are still this long when the
# gradient has all but vanished, the optimum lies at infinity.
_LONG_STEP, _NO_GRADIENT = 0.02, 1e-11
_LONGEST_STEP = 1.0


def n_states(data: Dataset) -> float:
    """How many one Newton step visits."""
    n_completions = np.exp2(np.arange(data.n_units + 1).clip(max=900))
    return 2.0 ** min(data.n_units, 1000) + data.rows_by_missing @ n_completions


def check_size(data: Dataset) -> None:
    n = data.n_units
    advice = "Use method='pseudolikelihood' or 'gibbs'."
    if n > MOST_ENUMERATED_UNITS:
        # The 256 partial transforms, and their first join.
        size = 2 * 256 * 8 * sum(comb(n - 8, k) for k in range(5)) + 3 * 8 * comb(n + 1, 2) ** 2
        raise ValueError(
            f"method='exact' takes at most {MOST_ENUMERATED_UNITS} units. With {n:,}, each step "
            f"would visit 2^{n} states, and need about {size / 1e9:,.1f} GB of memory. {advice}"
        )
    if n_states(data) > MOST_STATES:
        raise ValueError(
            f"method='exact' visits at most {MOST_STATES:.2g} states in a step, but summing out "
            f"these missing values takes {n_states(data):.2g}. {advice}"
        )


@dataclass(frozen=True)
class Expansion:
    """The mean negative log-likelihood around a point."""

    loss: float
    gradient: Array
    complete: Array  # the Hessian that complete rows would give
    lost: Array  # what the missing values take from it


class Likelihood:
    def __init__(self, data: Dataset, n_threads: int) -> None:
        self._n_threads = n_threads
        self._total = data.total
        self._blank_row = np.zeros((1, data.n_units), np.int8)  # Summed out, it gives log Z.
        self._seen = Parameters(*data.moments).pack()
        self._incomplete = data.rows.map(_incomplete_rows) if data.has_missing else None
        if self._incomplete:
            self._seen_in_incomplete = self._incomplete.sum(_share_of_moments, data.total)

    def expand(self, x: Array) -> Expansion:
        model = Parameters.unpack(x)
        log_z, _, moments, hessian = core.sum_missing(
            model.native(), self._blank_row, [1.0], self._n_threads
        )
        loss, gradient = log_z[0] - self._seen @ x, moments - self._seen
        if self._incomplete is None:
            return Expansion(loss, gradient, hessian, np.zeros_like(hessian))
        logs, filled, lost = self._incomplete.sum(_sum_out_missing, model, self._total)
        return Expansion(loss - logs, gradient + self._seen_in_incomplete - filled, hessian, lost)


def _incomplete_rows(block: Block) -> Block:
    return block.take(observations_of(block).n_missing > 0)


def _share_of_moments(block: Block, total: float) -> Array:
    return Parameters(*observations_of(block).moments).pack() * (block.counts / total).sum()


def _sum_out_missing(block: Block, model: Parameters, total: float) -> tuple[float, Array, Array]:
    """The block's share of the log Z over its missing values, and of its first two derivatives."""
    shares = block.counts / total
    logs, _, moments, covariance = core.sum_missing(
        model.native(), block.X, shares, block.n_threads
    )
    return shares @ logs, moments, covariance


def solve(
    data: Dataset, penalty: Penalty, start: Parameters, stopping: Stopping, n_threads: int
) -> Solved:
    likelihood, n, x = Likelihood(data, n_threads), data.n_units, start.pack()
    is_pair = np.arange(len(x)) >= n
    l2, l1 = is_pair * penalty.l2 / data.total, is_pair * penalty.l1 / data.total
    free = np.ones(len(x), bool)
    if penalty.support is not None:
        free[n:] = penalty.support[upper(n)]

    def cost(x: Array, point: Expansion) -> float:
        return point.loss + l2 @ x**2 / 2 + l1 @ abs(x)

    point, n_evaluations, step, reason = likelihood.expand(x), 1, 0 * x, None
    with recording(stopping) as recorder:
        while reason is None:
            loss, smooth = cost(x, point), free * (point.gradient + l2 * x)
            gradient, factor = steepest_gradient(x, smooth, l1), _factor(point, l2, free)
            if penalty.l1:
                step = _lasso(factor, smooth, x, n, penalty.l1 / data.total) - x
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
                    trial = likelihood.expand(moved := x + share * step)
                    n_evaluations += 1
                    rounding = 1e-15 * (1 + abs(x).sum())
                    if cost(moved, trial) <= loss + 0.1 * share * slope + rounding:
                        x, point, reason = moved, trial, None
                        break
    drifts = Parameters.unpack(step).distance(Parameters.unpack(0 * step))
    unbounded = np.flatnonzero(drifts > longest / 5) if reason == "unbounded" else ()
    result = Result(x, loss, gradient, reason, n_evaluations, recorder.history)
    return Solved(Parameters.unpack(x), point.loss, result, tuple(unbounded))


def standard_errors(data: Dataset, l2: float, at: Parameters, n_threads: int) -> Parameters:
    """From the observed information. The ridge counts as a prior."""
    point = Likelihood(data, n_threads).expand(x := at.pack())
    ridge = np.diag(l2 * (np.arange(len(x)) >= data.n_units))
    values, vectors = np.linalg.eigh(data.total * (point.complete - point.lost) + ridge)
    is_flat = values < 1e-13 * data.total
    errors = np.sqrt(vectors[:, ~is_flat] ** 2 @ (1 / values[~is_flat]))
    errors[(vectors[:, is_flat] ** 2).sum(axis=1) > 1e-10] = np.inf
    return Parameters.unpack(errors)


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
