"""Pseudo-likelihood by L-BFGS: the sum over spins of -log P(spin | the rest), with J symmetric."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.fit.solution import Penalty, Solved
from shoal.mrf.fit.spins.coordinates import Rotated, Scaled
from shoal.mrf.parameters.spins import SpinParameters
from shoal.optimize.history import Step, Stopping
from shoal.optimize.lbfgs import minimize
from shoal.rows.base import Block

# With no penalty, the gradient is lowered this much further. SpinParameters that still move by
# _DRIFT on the way have no finite optimum.
_FURTHER, _DRIFT = 1e-3, 0.2


def solve(
    data: Dataset,
    penalty: Penalty,
    start: SpinParameters,
    stopping: Stopping,
    *,
    check_bounded: bool = False,
    is_hopeless: Callable[[SpinParameters], bool] | None = None,
) -> Solved:
    """`is_hopeless` is asked once, when the fit is roughly right. If so, it stops as "failed"."""
    is_sparse = penalty.l1 or penalty.support is not None
    frame = Scaled(data, penalty) if is_sparse else Rotated(data, penalty)
    latest, tol = start, stopping.tol
    settled = None  # the parameters when the gradient first fell to the usual tolerance
    verdict = None  # what `is_hopeless` said
    if check_bounded:
        tol = min(tol, 1e-6, 1e-3 / data.total) * _FURTHER

    def objective(x: Array) -> tuple[float, Array]:
        nonlocal latest
        latest = frame.parameters(start, x)
        loss, raw = data.rows.sum(_loss_and_gradient, latest, data.total)
        ridge, pull = penalty.ridge(latest.couplings)
        raw.couplings[:] += pull / data.total
        return loss + ridge / data.total, frame.gradient(raw)

    def callback(step: Step) -> object:
        nonlocal settled
        if settled is None and step.gradient_norm <= tol / _FURTHER:
            settled = latest
        return stopping.callback and stopping.callback(step)

    def is_done(step: Step) -> bool:
        nonlocal verdict
        if is_hopeless and verdict is None and step.gradient_norm <= rough_tolerance(data):
            verdict = is_hopeless(latest)
        return bool(verdict)

    def restore(packed: Array | None) -> None:
        nonlocal settled
        settled = None if packed is None else SpinParameters.unpack(packed)

    result = minimize(
        objective,
        frame.origin(start),
        l1=frame.l1,
        scaled=True,
        max_iter=stopping.max_iter,
        tol=max(tol, 1e-14),
        memory=10,
        companion=(lambda: settled.pack() if settled and check_bounded else None, restore),
        callback=callback,
        is_done=is_done,
        verbose=stopping.verbose,
        journal=stopping.journal,
    )
    end = frame.parameters(start, result.x)
    unbounded: tuple[int, ...] = ()
    if verdict:
        result = replace(result, stop_reason="failed")
    elif check_bounded and settled and (drifts := _drifts(end, settled)).max() > _DRIFT:
        unbounded = tuple(np.flatnonzero(drifts > drifts.max() / 5))
        result = replace(result, stop_reason="unbounded")
    elif result.stop_reason != "callback" and result.history[-1].gradient_norm <= stopping.tol:
        result = replace(result, stop_reason="gradient")
    charged = penalty.ridge(end.couplings)[0] + penalty.l1 * abs(end.couplings).sum() / 2
    return Solved(end, result.loss - charged / data.total, result, unbounded)


def rough_tolerance(data: Dataset) -> float:
    """A gradient this small leaves each parameter within about a standard error of the optimum."""
    return min(0.01, 0.5 / data.total**0.5)


def relative_error(data: Dataset, penalty: Penalty, at: SpinParameters) -> float:
    """Roughly how far these couplings are from the optimum, for their size. 0 if within chance."""
    frame = Rotated(data, penalty)
    _, raw = data.rows.sum(_loss_and_gradient, at, data.total)
    raw.couplings[:] += penalty.ridge(at.couplings)[1] / data.total
    gradient = frame.gradient(raw)
    if np.mean(gradient**2) * data.total < 1:
        return 0.0
    change = frame.parameters(at, -gradient).couplings - at.couplings
    return float(np.linalg.norm(change) / (np.linalg.norm(at.couplings) + 1e-300))


def _loss_and_gradient(
    block: Block, at: SpinParameters, total: float
) -> tuple[float, SpinParameters]:
    kernel = block.cached("pseudolikelihood", lambda: core.Pseudolikelihood(block.X))
    loss, fields, couplings = kernel.evaluate(at.native(), block.counts / total, block.n_threads)
    return loss, SpinParameters(fields, couplings)


def _drifts(first: SpinParameters, second: SpinParameters) -> Array:
    """For each unit, the largest difference in its field or couplings."""
    changes = abs(first.couplings - second.couplings).max(axis=1)
    return np.maximum(changes, abs(first.fields - second.fields))
