"""Pseudo-likelihood by Newton's method, for complete rows of any levels.

It keeps a Hessian for each unit, so a warm start needs two or three passes. For spins in their
thousands, `spins/pseudolikelihood.py` has L-BFGS.
"""

from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.fit.newton import drifting_units
from shoal.mrf.fit.solution import Penalty, Solved
from shoal.mrf.parameters.ordinal import OrdinalParameters
from shoal.optimize.history import Result, Step, Stopping
from shoal.rows.base import Block

_NO_VECTOR, _ALL_PAIRS = np.empty(0), np.empty((0, 0), bool)


def solve(data: Dataset, penalty: Penalty, start: OrdinalParameters, stopping: Stopping) -> Solved:
    support = _ALL_PAIRS if penalty.support is None else penalty.support
    plan = core.ordinal.NewtonPlan(penalty.l2, penalty.l1, support, stopping.max_iter, stopping.tol)

    def expand(thresholds: Array, couplings: Array, with_curvature: bool) -> object:
        model = replace(start, thresholds=thresholds, couplings=couplings)
        return data.rows.sum(_expand, model, with_curvature)

    def minimise(block: Block) -> tuple[Array, Array, float, str, int, int, Array]:
        return _kernel(block, start).minimise(start.native(), data.total, plan, block.n_threads)

    if data.rows.is_local:  # The whole run is then one call, which resampling depends on.
        found = data.rows.sum(minimise)
    else:
        found = core.ordinal.minimise(expand, start.native(), data.total, plan)
    thresholds, couplings, loss, reason, n_iter, n_evaluations, drifts = found
    loss /= data.total
    last = Step(n_iter, loss, np.nan, n_evaluations, np.nan)
    result = Result(_NO_VECTOR, loss, _NO_VECTOR, reason, n_evaluations, [last])
    model = OrdinalParameters(thresholds, couplings, start.centres, start.spacing)
    return Solved(model, loss, result, drifting_units(reason, drifts))


def edge_gains(data: Dataset, at: OrdinalParameters) -> Array:
    """Roughly what each pair's edge takes, or would take, off the loss: its Wald or score test."""
    n, m = at.thresholds.shape
    _, gradient, curvature = data.rows.sum(_expand, at, True)
    own = curvature.reshape(n, m + n, m + n)
    # The thresholds follow a change in a coupling, which takes from its curvature.
    followed = np.linalg.solve(own[:, :m, :m] + 1e-8 * np.eye(m), own[:, :m, m:])
    halves = own.diagonal(axis1=1, axis2=2)[:, m:] - (followed * own[:, :m, m:]).sum(axis=1)
    curvatures = np.maximum(halves + halves.T, 1e-9)
    slopes = gradient[:, m:] + gradient[:, m:].T
    return (at.couplings * curvatures - slopes) ** 2 / curvatures / 2


def with_half_a_row(data: Dataset, model: OrdinalParameters, is_unused: Array) -> OrdinalParameters:
    """Gives each unused level the threshold at which the rows' conditionals expect half of one."""
    rare = model.thresholds.max(axis=1, keepdims=True) - 50
    thresholds = np.where(is_unused, rare, model.thresholds)
    _, gradient, _ = data.rows.sum(_expand, replace(model, thresholds=thresholds), False)
    expected = gradient[:, : is_unused.shape[1]][is_unused]
    thresholds[is_unused] += np.log(min(0.5, data.total / 100) / np.maximum(expected, 1e-300))
    return replace(model, thresholds=thresholds)


def _kernel(block: Block, model: OrdinalParameters) -> core.ordinal.Conditionals:
    """All the models that meet one block have the same centres."""
    return block.cached(
        "conditionals",
        lambda: core.ordinal.Conditionals(block.X - 1, block.counts, model.native_scores()),
    )


def _expand(
    block: Block, model: OrdinalParameters, with_curvature: bool
) -> tuple[float, Array, Array]:
    """The block's part of the kernel's `Expansion`."""
    return _kernel(block, model).expand(model.native(), with_curvature, block.n_threads)
