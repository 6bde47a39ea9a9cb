"""A logarithm for columns with a long tail, whose detail lies near one end."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal.fourier.inputs.scaling import Columns, Table
from shoal.fourier.kernels.gradients import probe_rows

_LEAST_SKEW, _LEAST_VALUES, _MOST_COLUMNS = 1.0, 6, 256


@dataclass(frozen=True)
class Warp:
    """In these `places`, x becomes sign(d) * log(1 + |d|), with d = (x - origin) / knee."""

    places: Array
    origins: Array
    knees: Array

    @classmethod
    def propose(cls, X: Table, weights: Array | None, columns: Columns) -> "Warp | None":
        if sparse.issparse(X) or X.shape[1] > _MOST_COLUMNS:
            return None
        sample = np.sort(X[probe_rows(len(X), weights)], axis=0)
        z = (sample - columns.mean) / np.where(columns.deviation > 0, columns.deviation, np.inf)
        skews, n_values = (z**3).mean(axis=0), 1 + (np.diff(sample, axis=0) > 0).sum(axis=0)
        places = np.flatnonzero((abs(skews) > _LEAST_SKEW) & (n_values >= _LEAST_VALUES))
        origins = np.where(skews > 0, columns.low, columns.high)
        usual = abs(np.median(sample, axis=0) - origins)
        knees = np.where(usual > 1e-9 * columns.deviation, usual, columns.deviation) / 10
        return cls(places, origins[places], knees[places]) if places.size else None

    def __call__(self, X: Table) -> Array:
        X = X.toarray().astype(float) if sparse.issparse(X) else X.astype(float)
        d = (X[:, self.places] - self.origins) / self.knees
        X[:, self.places] = np.sign(d) * np.log1p(abs(d))
        return X

    def undo(self, X: Array) -> Array:
        X, logs = X.copy(), X[:, self.places]
        X[:, self.places] = self.origins + self.knees * np.sign(logs) * np.expm1(abs(logs))
        return X

    def slopes(self, X: Table) -> Array:
        values = X[:, self.places]
        return 1 / (
            self.knees + abs((values.toarray() if sparse.issparse(X) else values) - self.origins)
        )
