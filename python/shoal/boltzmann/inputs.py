"""From a table's expanded columns to the values at which the machine's inputs are clamped."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal.boltzmann.learning.weights import Weights
from shoal.rows.statistics import ColumnStatistics
from shoal.tables.frames import Matrix


@dataclass(frozen=True)
class InputCoding:
    """A two-valued column becomes -1 and +1, a constant one 0, and any other is standardised."""

    shifts: Array
    factors: Array

    @classmethod
    def of(cls, columns: ColumnStatistics) -> "InputCoding":
        middles, halves = columns.low / 2 + columns.high / 2, columns.high / 2 - columns.low / 2
        # Only a column with no value but its two ends lies as far as they do from its middle.
        distances = np.hypot(columns.deviation, columns.mean - middles)
        is_plain = (distances >= (1 - 1e-6) * halves) | (columns.deviation == 0)
        units = np.where(is_plain, halves, columns.deviation)
        factors = np.divide(1, units, out=np.zeros(len(units)), where=columns.deviation > 0)
        return cls(np.where(is_plain, middles, columns.mean), factors)

    def apply(self, X: Matrix) -> Matrix:
        """Sparse columns are not shifted, which would fill them in."""
        if sparse.issparse(X):
            return sparse.csr_array(X @ sparse.diags_array(self.factors)).sorted_indices()
        return np.subtract(X, self.shifts, order="C") * self.factors

    def fields(self, weights: Weights, X: Matrix) -> Array:
        """For expanded rows. The weights are for shifted columns, even if X is sparse."""
        with np.errstate(all="ignore"):
            own = self.for_unshifted(weights) if sparse.issparse(X) else weights
            fields = own.fields(self.apply(X))
        if not abs(fields).max() < 1e100:
            raise ValueError(
                "X holds values too far outside the range that the model was fitted on"
            )
        return fields

    def for_unshifted(self, weights: Weights) -> Weights:
        """From weights for shifted columns to those that give the same fields without the shift."""
        return self._moved(weights, -1)

    def for_shifted(self, weights: Weights) -> Weights:
        """The reverse of `for_unshifted`."""
        return self._moved(weights, 1)

    def _moved(self, weights: Weights, sign: int) -> Weights:
        biases = weights.biases + sign * (self.shifts * self.factors) @ weights.input_weights
        return Weights(weights.input_weights, biases, weights.couplings)
