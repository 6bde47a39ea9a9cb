"""Noise along the directions in which a row's nearest neighbours of its own class differ.

Those are the ways in which such a row can change and keep its class, as when a digit leans or
shifts a little. They are found from distances alone, so the order of the columns plays no part.
"""

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal._slices import slices
from shoal.rows.base import Block

_N_NEIGHBOURS = 8
# A larger class is searched in parts of about this size, so that the time stays linear.
_MOST_SEARCHED = 8192


class Neighbours:
    def __init__(self, block: Block, used: Array, factors: Array, dtype: np.dtype) -> None:
        """Only the `used` rows count as neighbours. Distances multiply columns by `factors`."""
        self._X = np.asarray(block.X.toarray() if sparse.issparse(block.X) else block.X, dtype)
        self._nearest = np.arange(len(block))[:, None].repeat(_N_NEIGHBOURS, axis=1)
        for label in np.unique(block.y[used]):
            rows = used[block.y[used] == label]
            n_parts = -(-len(rows) // _MOST_SEARCHED)
            for part in (rows[first::n_parts] for first in range(n_parts)):
                self._nearest[part] = part[_nearest_others(self._X[part] * factors)]

    def draw(self, size: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """For each row, two of its neighbours, and a normal number of this size."""
        picks = rng.integers(_N_NEIGHBOURS, size=(len(self._X), 2))
        multiples = size * rng.standard_normal(len(self._X))
        return np.take_along_axis(self._nearest, picks, axis=1), multiples

    def jittered(self, pairs: Array, multiples: Array) -> Array:
        """Each row, plus its multiple of the difference of its pair."""
        moved = self._X[pairs[:, 0]]
        moved -= self._X[pairs[:, 1]]
        moved *= multiples[:, None].astype(moved.dtype)
        moved += self._X
        return moved


def _nearest_others(points: Array) -> Array:
    """Points by neighbours. Where there are too few, they repeat, and a lone point has itself."""
    count = min(_N_NEIGHBOURS, len(points) - 1)
    if count == 0:
        return np.zeros((1, _N_NEIGHBOURS), int)
    points = (points - points.mean(axis=0)).astype(np.float32)
    half_squares, nearest = (points**2).sum(axis=1) / 2, np.empty((len(points), count), int)
    for some in slices(len(points), 512):
        # Half the squared distances, less a constant for each row.
        distances = half_squares - points[some] @ points.T
        np.fill_diagonal(distances[:, some], np.inf)
        nearest[some] = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return np.sort(nearest, axis=1)[:, np.arange(_N_NEIGHBOURS) % count]
