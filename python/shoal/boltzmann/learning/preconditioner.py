"""Coordinates in which the summed loss has a curvature near 1 in every direction.

Inputs and units are centred, which parts the biases from the other weights. Dense inputs are also
turned to their principal axes. Neither changes the optimum.
"""

from dataclasses import dataclass

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.learning.task import Rows, Task
from shoal.boltzmann.learning.weights import Weights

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
    def of(cls, rows: Rows) -> "Axes":
        inputs, means = rows.inputs, rows.mean(rows.inputs)
        n_rows, n_inputs = inputs.shape
        if not isinstance(inputs, np.ndarray) or n_inputs > min(_MOST_TURNED_INPUTS, n_rows):
            return cls(means, np.maximum(rows.mean(inputs * inputs) - means**2, 0), None)
        moments = (rows.counts / rows.counts.sum() * inputs.T) @ inputs
        variances, basis = np.linalg.eigh(moments - np.outer(means, means))
        return cls(means, np.maximum(variances, 0), basis)


class Preconditioner:
    def __init__(self, task: Task, axes: Axes) -> None:
        rows, self._layout, self._axes = task.rows, task.layout, axes
        n_free, n = task.layout.n_units - rows.targets.shape[1], rows.counts.sum() / rows.unit
        self._centres = np.concatenate([np.zeros(n_free), rows.mean(rows.targets)])
        variances = 1 - self._centres**2 + 1 / n
        residuals = _RESIDUAL_SHARE * variances
        residuals[:n_free] = _HIDDEN_VARIANCE
        curvatures = Weights(
            n * np.outer(axes.variances + 1e-6, residuals) + task.penalties.inputs / rows.unit,
            n * residuals,
            n * np.outer(variances, residuals) + task.penalties.couplings / rows.unit,
        )
        self._scales = task.layout.pack(curvatures) ** -0.5
        constant = np.concatenate([np.zeros(n_free, bool), np.ptp(rows.targets, axis=0) == 0])
        # The coordinates of the biases of units that never change.
        self.unbounded = task.layout.n_inputs * task.layout.n_units + np.flatnonzero(constant)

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
