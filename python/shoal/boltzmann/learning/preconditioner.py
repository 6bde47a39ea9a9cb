"""Coordinates in which the summed loss has a curvature near 1 in every direction.

Inputs and units are centred, which parts the biases from the other weights. Dense inputs are also
turned to their principal axes. Neither changes the optimum.
"""

from dataclasses import dataclass

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.learning.examples import Examples
from shoal.boltzmann.learning.task import Task
from shoal.boltzmann.learning.weights import Weights
from shoal.rows.base import Block

_MOST_TURNED_INPUTS = 1024
# A fitted unit varies less, given its inputs, than it does over all rows.
_RESIDUAL_SHARE = 0.4
_HIDDEN_VARIANCE = 0.2


@dataclass(frozen=True)
class Axes:
    """The inputs' means, and their variances along the columns of `basis`, or else their own."""

    means: Array
    variances: Array
    basis: Array | None

    @classmethod
    def of(cls, examples: Examples) -> "Axes":
        means = examples.input_means
        if examples.is_sparse or examples.n_inputs > min(_MOST_TURNED_INPUTS, examples.n_rows):
            return cls(means, np.maximum(examples.input_mean_squares - means**2, 0), None)
        mean_products = examples.rows.sum(_share_of_products, examples.total)
        variances, basis = np.linalg.eigh(mean_products - np.outer(means, means))
        return cls(means, np.maximum(variances, 0), basis)


def _share_of_products(block: Block, total: float) -> Array:
    return (block.counts / total * block.X.T) @ block.X


class Preconditioner:
    def __init__(self, task: Task, axes: Axes) -> None:
        self._layout = layout = task.layout
        self._axes = axes
        examples, penalties, n_free = task.examples, task.penalties, task.n_free
        n_observations = examples.total / examples.unit
        self._centres = np.concatenate([np.zeros(n_free), examples.target_means])
        variances = 1 - self._centres**2 + 1 / n_observations
        residuals = _RESIDUAL_SHARE * variances
        residuals[:n_free] = _HIDDEN_VARIANCE
        from_inputs = n_observations * np.outer(axes.variances + 1e-6, residuals)
        from_units = n_observations * np.outer(variances, residuals)
        curvatures = Weights(
            input_weights=from_inputs + penalties.inputs / examples.unit,
            biases=n_observations * residuals,
            couplings=from_units + penalties.couplings / examples.unit,
        )
        self._scales = layout.pack(curvatures) ** -0.5
        constant_units = n_free + np.flatnonzero(examples.is_target_constant)
        # The coordinates of the biases of units that never change.
        self.unbounded = layout.n_inputs * layout.n_units + constant_units

    def weights(self, x: Array) -> Weights:
        raw, basis = self._layout.unpack(x * self._scales), self._axes.basis
        inputs = raw.input_weights if basis is None else basis @ raw.input_weights
        return Weights(inputs, raw.biases - self._shift(inputs, raw.couplings), raw.couplings)

    def coordinates(self, weights: Weights) -> Array:
        biases = weights.biases + self._shift(weights.input_weights, weights.couplings)
        raw = Weights(self._turn(weights.input_weights), biases, weights.couplings)
        return self._layout.pack(raw) / self._scales

    def gradient(self, gradient: Weights) -> Array:
        inputs = gradient.input_weights - np.outer(self._axes.means, gradient.biases)
        cross = np.outer(self._centres, gradient.biases)
        raw = Weights(self._turn(inputs), gradient.biases, gradient.couplings - cross - cross.T)
        return self._layout.pack(raw) * self._scales

    def _shift(self, input_weights: Array, couplings: Array) -> Array:
        return self._axes.means @ input_weights + couplings @ self._centres

    def _turn(self, matrix: Array) -> Array:
        return matrix if self._axes.basis is None else self._axes.basis.T @ matrix
