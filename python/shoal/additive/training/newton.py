"""Newton's method for the variables, while the prior stays as it is.

A step is solved by conjugate gradients, each of which is one sum over the rows. The preconditioner
solves every term exactly on its own, so only the overlap between terms takes iterations.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.additive.training.design import Design, Estimate
from shoal.additive.training.objective import Objective
from shoal.tables.terms import cut

_MOST_HALVINGS = 30
_LEAST_CURVATURE = 1e-6  # of an intercept, whose class may have no rows
_MOST_ITERATIONS = 12
_SHARE_LEFT = 0.1  # of the fall that a step promises


class Newton:
    """`weights` has a row for each output: the variables, and last of all the intercept."""

    def __init__(
        self, objective: Objective, design: Design, intercept: Array, n_threads: int
    ) -> None:
        self.objective = objective
        self.design = design
        self.n_threads = n_threads
        self.weights = np.column_stack([design.variables(), intercept])
        self.expansion = objective.expand(design.layout, *self._in_tables(self.weights))
        self.grams = np.zeros(0)

    @property
    def variables(self) -> Array:
        return self.weights[:, :-1]

    @property
    def intercept(self) -> Array:
        return self.weights[:, -1]

    def set_penalties(self, penalties: Array) -> None:
        """Each contrast's square is charged half of this, on the scale of the summed loss."""
        shape = (self.objective.n_outputs, penalties.shape[-1])
        self.penalties = np.ascontiguousarray(np.broadcast_to(penalties, shape))
        if not self.grams.size or not self.objective.has_constant_curvature:
            self.grams = self.expansion.grams(self.design.layout)
        vars(self).pop("posterior", None)  # The old factors are the largest arrays of all.
        self.posterior = core.TermPosterior(
            self.design.kernel, self.grams, self.penalties, self.n_threads
        )
        self._totals = self.expansion.intercept_curvature + _LEAST_CURVATURE
        self._shares = (
            self.design.kernel.from_nodes(self.posterior.masses()) / self._totals[:, None]
        )

    def descend(
        self, penalties: Callable[[Array], Array], tolerance: float, enough: float, most_steps: int
    ) -> float:
        """Steps until one promises a fall under `enough`. Returns what the first one promised.

        `penalties` gives those that hold at some variables, and `tolerance` is that of each step.
        """

        def penalty(variables: Array) -> float:
            return float(
                (self.design.kernel.contrasts(variables) ** 2 * penalties(variables)).sum() / 2
            )

        falls: list[float] = []
        while len(falls) < most_steps and not (falls and falls[-1] < enough):
            self.set_penalties(penalties(self.variables))
            step, fall = self._direction(tolerance)
            self._advance(step, penalty)
            falls.append(fall)
        return falls[0]

    def moved(self, estimate: Estimate) -> Estimate:
        """The estimate from which this began, with the present variables and intercept."""
        solved = zip(estimate.smooths, cut(self.variables, self.design.n_variables), strict=True)
        smooths = [replace(smooth, variables=variables) for smooth, variables in solved]
        return replace(estimate, smooths=smooths, intercept=self.intercept)

    def _direction(self, tolerance: float) -> tuple[Array, float]:
        """Newton's step, and the fall that it promises, to within about `tolerance`."""
        layout, kernel = self.design.layout, self.design.kernel
        gradient = kernel.from_nodes(self.expansion.gradient(layout))
        gradient += self._pull(self.variables)
        residual = -np.column_stack([gradient, self.expansion.intercept_gradient])
        return self.solve(residual, tolerance, share_left=_SHARE_LEFT)

    def solve(
        self,
        vector: Array,
        tolerance: float,
        *,
        share_left: float = 0.0,
        max_iter: int = _MOST_ITERATIONS,
    ) -> tuple[Array, float]:
        """The Hessian's inverse times the vector, and half of that result's product with it."""
        residual = vector.copy()
        step, search = np.zeros_like(residual), self._precondition(residual)
        left, fall = np.vdot(residual, search), 0.0
        for _ in range(max_iter):
            product = self.hessian_times(search)
            curvature = np.vdot(search, product)
            if not (curvature > 0 and left > 0):
                break
            length = left / curvature
            step += length * search
            fall += length * left / 2
            residual -= length * product
            preconditioned = self._precondition(residual)
            left, before = np.vdot(residual, preconditioned), left
            if left / 2 < max(tolerance, share_left * fall):
                break
            search = preconditioned + left / before * search
        return step, float(fall)

    def _advance(self, step: Array, penalty: Callable[[Array], float]) -> None:
        """Takes as much of the step as lowers the loss plus the penalty, by halving."""
        before = self.expansion.value + penalty(self.variables)
        for _ in range(_MOST_HALVINGS):
            weights = self.weights + step
            expansion = self.objective.expand(self.design.layout, *self._in_tables(weights))
            if expansion.value + penalty(weights[:, :-1]) <= before + 1e-10 * abs(before):
                self.weights, self.expansion = weights, expansion
                return
            step = step / 2

    def _pull(self, variables: Array) -> Array:
        """The penalty's gradient."""
        kernel = self.design.kernel
        return kernel.from_contrasts(self.penalties * kernel.contrasts(variables))

    def _in_tables(self, weights: Array) -> tuple[Array, Array]:
        return self.design.kernel.to_nodes(weights[:, :-1]), weights[:, -1]

    def hessian_times(self, weights: Array) -> Array:
        kernel = self.design.kernel
        at_nodes, at_intercept = self.expansion.times(self.design.layout, *self._in_tables(weights))
        product = np.empty_like(weights)
        product[:, :-1] = kernel.from_nodes(at_nodes) + self._pull(weights[:, :-1])
        product[:, -1] = at_intercept + _LEAST_CURVATURE * weights[:, -1]
        return product

    def solve_alone(self, vector: Array) -> Array:
        """Like `solve`, for each term and output as if the others were known. No intercept."""
        centred = vector[:, :-1] - self._shares * vector[:, -1:]
        return self.posterior.solve(centred, self.n_threads)

    def _precondition(self, residual: Array) -> Array:
        """Each term is solved with its mean left out, and the intercept makes up for the means."""
        solved = np.empty_like(residual)
        solved[:, :-1] = self.solve_alone(residual)
        means = np.einsum("kv,kv->k", self._shares, solved[:, :-1])
        solved[:, -1] = residual[:, -1] / self._totals - means
        if len(solved) > 1:  # Adding the same to every class changes nothing.
            solved -= solved.mean(axis=0)
        return solved
