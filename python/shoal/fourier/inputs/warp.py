"""A logarithm for columns with a long tail, whose detail lies near one end."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal.fourier.kernels.gradients import systematic_sample
from shoal.rows.memory import is_mapped
from shoal.rows.statistics import ColumnStatistics
from shoal.tables.frames import Matrix

_LEAST_SKEW = 1.0
_LEAST_DISTINCT_VALUES = 6
MOST_WARPED_COLUMNS = 256


@dataclass(frozen=True)
class Warp:
    """In these `places`, x becomes sign(d) * log(1 + |d|), with d = (x - origin) / knee."""

    places: Array
    origins: Array
    knees: Array

    @classmethod
    def propose(
        cls, X: Matrix, weights: Array | None, statistics: ColumnStatistics, n_numeric: int
    ) -> "Warp | None":
        """None if no column is skewed, or if a dense copy of X might not fit in memory."""
        if sparse.issparse(X) or is_mapped(X) or X.shape[1] > MOST_WARPED_COLUMNS:
            return None
        sample = np.sort(X[systematic_sample(len(X), weights)], axis=0)
        deviation = statistics.deviation
        standardised = (sample - statistics.mean) / np.where(deviation > 0, deviation, np.inf)
        skews = (standardised**3).mean(axis=0)
        n_distinct = 1 + (np.diff(sample, axis=0) > 0).sum(axis=0)
        has_tail = (abs(skews) > _LEAST_SKEW) & (n_distinct >= _LEAST_DISTINCT_VALUES)
        places = np.flatnonzero(has_tail[:n_numeric])
        if not places.size:
            return None
        # The logarithm starts at the crowded end, and bends a tenth of the way to the median.
        origins = np.where(skews > 0, statistics.low, statistics.high)
        to_median = abs(np.median(sample, axis=0) - origins)
        knees = np.where(to_median > 1e-9 * deviation, to_median, deviation) / 10
        return cls(places, origins[places], knees[places])

    def __call__(self, X: Matrix) -> Array:
        warped = (X.toarray() if sparse.issparse(X) else X).astype(float)
        distances = (warped[:, self.places] - self.origins) / self.knees
        warped[:, self.places] = np.sign(distances) * np.log1p(abs(distances))
        return warped

    def undo(self, warped: Array) -> Array:
        X = warped.copy()
        logs = warped[:, self.places]
        X[:, self.places] = self.origins + self.knees * np.sign(logs) * np.expm1(abs(logs))
        return X

    def slopes(self, X: Matrix) -> Array:
        """The derivative of the warp, for each row and each of the `places`."""
        values = X[:, self.places]
        if sparse.issparse(values):
            values = values.toarray()
        return 1 / (self.knees + abs(values - self.origins))
