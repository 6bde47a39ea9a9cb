"""Candidates for a cascade's next hidden unit: tanh units, trained and then thresholded."""

import numpy as np
from scipy.special import expit

from shoal._checks import Array
from shoal._native import core
from shoal.boltzmann.separation.budget import Budget

_RIDGE = 1e-3
_N_STEPS = 200
_N_REFITTED = 8


def fit_readout(
    features: Array, target: Array, budget: Budget, start: Array | None = None
) -> tuple[Array, float]:
    """Logistic regression with a faint ridge, by Newton's method: the weights, and their loss."""
    rows = features * target[:, None]

    def loss_of(w: Array) -> float:
        return float(np.logaddexp(0, -rows @ w).sum() + _RIDGE / 2 * w @ w)

    weights = np.zeros(rows.shape[1]) if start is None else start
    loss = loss_of(weights)
    for _ in range(30):
        budget.check()
        wrong = expit(-rows @ weights)
        descent = wrong @ rows - _RIDGE * weights
        hessian = (rows.T * (wrong * (1 - wrong))) @ rows + _RIDGE * np.eye(len(weights))
        step = np.linalg.solve(hessian, descent)
        if step @ descent < 1e-3 * loss:
            break
        while (trial := loss_of(weights + step)) > loss:
            step /= 2
        weights, loss = weights + step, trial
    return weights, loss


def propose(
    sources: Array,
    features: Array,
    target: Array,
    readout: Array,
    rng: np.random.Generator,
    budget: Budget,
) -> list[Array]:
    """Threshold functions of `sources`, best first at helping `features` to give `target`."""
    n_starts = int(np.clip(2**15 // len(target), 16, 64))
    sums = features @ readout
    units, losses = _train(
        _whiten(sources), _whiten(features), target, sums, n_starts=n_starts, rng=rng, budget=budget
    )
    # A unit for the worst row alone always helps a little.
    similarity = sources @ sources[np.argmin(sums * target)]
    chosen = [np.where(similarity == similarity.max(), 1.0, -1.0)]
    for unit in units.T[np.argsort(losses, kind="stable")].astype(float):
        if len(chosen) <= _N_REFITTED and all(abs(unit @ old) < len(unit) for old in chosen):
            chosen.append(unit)
    start = np.append(readout, 0)
    refitted = [
        fit_readout(np.column_stack([features, unit]), target, budget, start)[1] for unit in chosen
    ]
    return [chosen[k] for k in np.argsort(refitted, kind="stable")]


def _whiten(columns: Array) -> Array:
    """Orthogonal columns of mean square 1, with the same span."""
    values, vectors = np.linalg.eigh(columns.T @ columns / len(columns))
    kept = values > 1e-9
    return (columns @ (vectors[:, kept] / np.sqrt(values[kept]))).astype(np.float32)


def _train(
    sources: Array,
    features: Array,
    target: Array,
    sums: Array,
    *,
    n_starts: int,
    rng: np.random.Generator,
    budget: Budget,
) -> tuple[Array, Array]:
    """Adam on all starts at once, while each unit's tanh steepens. Gives their signs and losses."""
    n, n_sources = sources.shape
    y = target[:, None].astype(np.float32)
    x = np.zeros((n_sources + features.shape[1] + 1, n_starts), np.float32)
    gradient, mean, mean_square = np.zeros((3, *x.shape), np.float32)
    rates = np.full_like(x, 0.3)
    inner, outer, unit_weight = x[:n_sources], x[n_sources:-1], x[-1]
    inner[:] = rng.normal(0, n_sources**-0.5, inner.shape)
    outer[:] = (sums @ features / n)[:, None] / 2
    unit_weight[:] = 1
    for step in range(1, _N_STEPS + 1):
        budget.check()
        progress = step / _N_STEPS
        steepness = 2 * 10 ** max(0, 2 * progress - 1)
        unit = np.tanh(sources @ (steepness * inner))
        residuals = y - np.tanh(features @ (outer / 2) + unit_weight / 2 * unit)
        gradient[:n_sources] = sources.T @ (residuals * (1 - unit * unit)) * unit_weight
        gradient[n_sources:-1] = features.T @ residuals
        gradient[-1] = np.einsum("ij,ij->j", residuals, unit)
        rates[:n_sources] = 0.18 / steepness
        core.adam_step(x, mean, mean_square, -gradient, rates, 0.8, 1 - max(0.05, 1 / step))
    signs = np.where(sources @ inner > 0, np.float32(1), np.float32(-1))
    return signs, np.logaddexp(0, -y * (features @ outer + unit_weight * signs)).sum(axis=0)
