"""From a table's expanded columns to the values at which the machine's inputs are clamped."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from shoal._checks import Array
from shoal.boltzmann.learning.weights import Weights
from shoal.rows.base import Block, Rows
from shoal.tables.frames import Matrix


@dataclass(frozen=True)
class InputCoding:
    """A two-valued column becomes -1 and +1, a constant one 0, and any other is standardised."""

    shifts: Array
    factors: Array

    @classmethod
    def learn(cls, rows: Rows, low: Array, high: Array) -> "InputCoding":
        """X must be float64, with these ends in its columns, and every row must have weight."""
        halves = high / 2 - low / 2
        rounding = 2 * np.finfo(float).eps * abs(high) + np.finfo(float).tiny
        factors = np.divide(1, halves, out=np.zeros(len(low)), where=halves > rounding)
        # First each column is brought to the range from -1 to 1, where nothing can overflow.
        ranged = cls(low / 2 + high / 2, factors)
        moments = rows.sum(_Moments.of, ranged)
        # In that range, only a column with no value but the two ends has a mean square of 1.
        is_plain = (moments.variances + moments.means**2 > 1 - 1e-12) | (factors == 0)
        deviations = np.sqrt(np.where(is_plain | (moments.variances <= 0), 1, moments.variances))
        shifts = ranged.shifts + np.where(is_plain, 0, moments.means * halves)
        return cls(shifts, factors / deviations)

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


@dataclass(frozen=True)
class _Moments:
    """Of the columns of some rows. Those of two sets of rows add up to those of both."""

    total: float
    means: Array
    variances: Array

    @classmethod
    def of(cls, block: Block, coding: InputCoding) -> "_Moments":
        scaler = StandardScaler(with_mean=False)
        scaler.fit(coding.apply(block.X), sample_weight=block.counts)
        means = scaler.mean_
        if sparse.issparse(block.X):
            means = means - coding.shifts * coding.factors
        return cls(block.total_weight, means, scaler.var_)

    def __add__(self, other: "_Moments") -> "_Moments":
        total = self.total + other.total
        share, difference = other.total / total, other.means - self.means
        within = (1 - share) * self.variances + share * other.variances
        between = share * (1 - share) * difference**2
        return _Moments(total, self.means + share * difference, within + between)
