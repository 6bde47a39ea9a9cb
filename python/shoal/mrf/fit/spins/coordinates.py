"""Coordinates in which the pseudo-likelihood's curvature is nearly the same in all directions.

With the units centred, unit i's regression has a curvature of about d_i C, where C is the units'
covariance and d_i the variance that the other units leave unexplained.
"""

import numpy as np

from shoal._checks import Array
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.fit.solution import Penalty
from shoal.mrf.parameters.base import upper
from shoal.mrf.parameters.spins import SpinParameters


class Rotated:
    """Uses all of C. The pairs' curvature is X -> DXC + CXD, which one eigenbasis diagonalises."""

    def __init__(self, data: Dataset, penalty: Penalty, pair_scales: Array | None = None) -> None:
        """`pair_scales` multiply each coupling's change, where its curvature is known to differ."""
        self._pair_scales = pair_scales
        covariance, self._residuals = _curvatures(data, penalty)
        self._means, roots = data.moments[0], np.sqrt(self._residuals)
        values, vectors = np.linalg.eigh(covariance / np.outer(roots, roots))
        self._basis, self._mask = vectors / roots[:, None], np.tri(data.n_units, dtype=bool)
        sums = values[:, None] + values + np.diag(2 * values)
        self._scales = sums[self._mask] ** -0.5
        self.l1 = None

    def origin(self, start: SpinParameters) -> Array:
        return np.zeros(len(self._means) + len(self._scales))

    def parameters(self, start: SpinParameters, x: Array) -> SpinParameters:
        n = len(self._means)
        half = np.zeros((n, n))
        half[self._mask] = x[n:] * self._scales
        half = self._basis @ half @ self._basis.T
        change = half + half.T
        np.fill_diagonal(change, 0)
        if self._pair_scales is not None:
            change *= self._pair_scales
        fields = start.fields + x[:n] / np.sqrt(self._residuals) - change @ self._means
        return SpinParameters(fields, start.couplings + change)

    def gradient(self, raw: SpinParameters) -> Array:
        centred = _centred(raw, self._means)
        if self._pair_scales is not None:
            centred *= self._pair_scales
        pairs = (self._basis.T @ centred @ self._basis)[self._mask]
        return np.concatenate([raw.fields / np.sqrt(self._residuals), pairs * self._scales])


class Scaled:
    """Uses C's diagonal alone, so that a coupling of zero stays a coordinate of zero."""

    def __init__(self, data: Dataset, penalty: Penalty) -> None:
        covariance, residuals = _curvatures(data, penalty)
        self._means, self._mask = data.moments[0], upper(data.n_units)
        if penalty.support is not None:
            self._mask &= penalty.support
        half = np.outer(residuals, covariance.diagonal())
        self._scales = np.concatenate([residuals, (half + half.T)[self._mask]]) ** -0.5
        is_pair = np.arange(len(self._scales)) >= data.n_units
        self.l1 = penalty.l1 / data.total * self._scales * is_pair if penalty.l1 else None

    def origin(self, start: SpinParameters) -> Array:
        fields = start.fields + start.couplings @ self._means
        return np.concatenate([fields, start.couplings[self._mask]]) / self._scales

    def parameters(self, start: SpinParameters, x: Array) -> SpinParameters:
        n, x = len(self._means), x * self._scales
        half = np.zeros((n, n))
        half[self._mask] = x[n:]
        couplings = half + half.T
        return SpinParameters(x[:n] - couplings @ self._means, couplings)

    def gradient(self, raw: SpinParameters) -> Array:
        return np.concatenate([raw.fields, _centred(raw, self._means)[self._mask]]) * self._scales


def _curvatures(data: Dataset, penalty: Penalty) -> tuple[Array, Array]:
    """C, with its share of the ridge, and d."""
    covariance = data.covariance
    variances = np.maximum(covariance.diagonal(), 1e-12)
    # Where the rows may be too few to estimate d, it is kept from vanishing.
    # On a cluster, equal rows in different blocks never meet, so their number is not known.
    scarcity = min(data.n_units / data.n_rows / 10, 0.1) if data.rows.is_local else 0.1
    floor = np.diag(variances * scarcity**2 + 1e-12)
    residuals = np.maximum(1 / np.linalg.inv(covariance + floor).diagonal(), variances / 20)
    ridge = penalty.l2 / data.total / 2 / np.maximum(residuals, np.median(residuals))
    return covariance + floor + np.diag(ridge), residuals


def _centred(raw: SpinParameters, means: Array) -> Array:
    """The couplings' gradient, when each mean field is held instead of each field."""
    shift = np.outer(raw.fields, means)
    pairs = raw.couplings - shift - shift.T
    np.fill_diagonal(pairs, 0)
    return pairs
