"""Pseudo-likelihood by Newton's method, for complete rows of any kinds.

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
from shoal.mrf.parameters.base import Parameters
from shoal.mrf.parameters.mixed import MixedParameters
from shoal.mrf.parameters.ordinal import OrdinalParameters
from shoal.optimize.history import Result, Step, Stopping
from shoal.rows.base import Block

_NO_VECTOR, _ALL_PAIRS = np.empty(0), np.empty((0, 0), bool)

_Expansion = tuple[float, Array, Array, Array]  # the loss, its gradient in two parts, its curvature


def solve(data: Dataset, penalty: Penalty, start: Parameters, stopping: Stopping) -> Solved:
    assert isinstance(start, OrdinalParameters | MixedParameters)
    support = _ALL_PAIRS if penalty.support is None else penalty.support
    native = core.mixed.Penalty(penalty.l2, penalty.l1, support)
    plan = core.mixed.NewtonPlan(native, stopping.max_iter, stopping.tol)

    def expand(thresholds: Array, couplings: Array, with_curvature: bool) -> _Expansion:
        model = replace(start, thresholds=thresholds, couplings=couplings)
        return data.rows.sum(_expand, model, with_curvature)

    def minimise(block: Block) -> tuple[Array, Array, float, str, int, int, Array]:
        # The fits along a path take turns with their refits, and each is near the last of its sort.
        curvature = block.cached(("curvature", penalty.l1 > 0), core.mixed.Curvature)
        kernel = _kernel(block, start)
        return kernel.minimise(_native(start), data.total, plan, curvature, block.n_threads)

    if data.rows.is_local:  # The whole run is then one call, which resampling depends on.
        found = data.rows.sum(minimise)
    else:
        found = core.mixed.minimise(expand, start.layout.native(), _native(start), data.total, plan)
    thresholds, couplings, loss, reason, n_iter, n_evaluations, drifts = found
    loss /= data.total
    last = Step(n_iter, loss, np.nan, n_evaluations, np.nan)
    result = Result(_NO_VECTOR, loss, _NO_VECTOR, reason, n_evaluations, [last])
    model = replace(start, thresholds=thresholds, couplings=couplings)
    return Solved(model, loss, result, drifting_units(reason, drifts))


def edge_gains(data: Dataset, at: Parameters) -> Array:
    """Roughly what each pair's edge takes, or would take, off the loss: its Wald or score test."""
    return core.mixed.edge_gains(at.layout.native(), _native(at), data.rows.sum(_expand, at, True))


def with_half_a_row(data: Dataset, model: OrdinalParameters, is_unused: Array) -> OrdinalParameters:
    """Gives each unused level the threshold at which the rows' conditionals expect half of one."""
    rare = model.thresholds.max(axis=1, keepdims=True) - 50
    thresholds = np.where(is_unused, rare, model.thresholds)
    expected = data.rows.sum(_expand, replace(model, thresholds=thresholds), False)[1][is_unused]
    thresholds[is_unused] += np.log(min(0.5, data.total / 100) / np.maximum(expected, 1e-300))
    return replace(model, thresholds=thresholds)


def _native(model: Parameters) -> core.mixed.Model:
    return core.mixed.Model(model.thresholds, model.couplings)


def _kernel(block: Block, model: Parameters) -> core.mixed.Conditionals:
    """All the models that meet one block have the same layout."""
    return block.cached(
        "conditionals",
        lambda: core.mixed.Conditionals(block.X, block.counts, model.layout.native()),
    )


def _expand(block: Block, model: Parameters, with_curvature: bool) -> _Expansion:
    """The block's part."""
    return _kernel(block, model).expand(_native(model), with_curvature, block.n_threads)
