"""Statistics of columns, as sums over blocks of rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal._native import core
from shoal.rows.base import Block, Rows
from shoal.tables.frames import Matrix

_PIECE_ENTRIES = 2**18
_EPSILON = np.finfo(float).eps


@dataclass(frozen=True)
class ColumnStatistics:
    """Of the rows that have weight. Those of two sets of rows add up to those of both.

    A constant column's deviation is exactly 0.
    """

    low: Array
    high: Array
    mean: Array
    deviation: Array
    density: float  # the share of the entries that are not zero
    n_rows: int  # including those without weight
    total_weight: float

    @classmethod
    def of(cls, X: Matrix, weights: Array | None) -> "ColumnStatistics":
        """Reads X in pieces, so that memory does not grow with the rows."""
        n_rows, n_columns = X.shape
        if weights is None and X.dtype == np.float32 and not sparse.issparse(X) and X.flags.carray:
            return cls._of_plain_float32(X)
        low, high = np.full(n_columns, np.inf), np.full(n_columns, -np.inf)
        n_weighted = n_nonzero = 0
        for piece, _ in _pieces(X, weights):
            piece_low, piece_high = column_ends(piece)
            low, high = np.minimum(low, piece_low), np.maximum(high, piece_high)
            n_weighted += piece.shape[0]
            n_nonzero += (piece != 0).sum()

        # Measured from the middle of the range and in units of it, nothing overflows or cancels.
        middle, reach = low / 2 + high / 2, high / 2 - low / 2
        varies = reach > np.maximum(2 * _EPSILON * abs(middle), 1e-300)
        inverse = varies / np.where(varies, reach, 1)
        sums = np.zeros((3, n_columns))
        for piece, piece_weights in _pieces(X, weights):
            sums += _power_sums(piece, piece_weights, middle, inverse)
        mean = sums[1] / sums[0]
        variance = np.maximum(sums[2] / sums[0] - mean**2, _EPSILON)
        return cls(
            low=low,
            high=high,
            mean=middle + reach * mean,
            deviation=varies * reach * np.sqrt(variance),
            density=n_nonzero / (n_weighted * n_columns),
            n_rows=n_rows,
            total_weight=n_rows if weights is None else float(weights.sum()),
        )

    @classmethod
    def _of_plain_float32(cls, X: Array) -> "ColumnStatistics":
        """One pass of the kernel, which sums the differences from the first row."""
        low, high, n_nonzero, differences, squares = core.column_sums(X)
        offset = differences / len(X)
        return cls(
            low=low,
            high=high,
            mean=X[0] + offset,
            deviation=np.sqrt(np.maximum(squares / len(X) - offset**2, 0)),
            density=n_nonzero.sum() / X.size,
            n_rows=len(X),
            total_weight=len(X),
        )

    def __add__(self, other: "ColumnStatistics") -> "ColumnStatistics":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        n_rows = self.n_rows + other.n_rows
        total_weight = self.total_weight + other.total_weight
        share = other.total_weight / total_weight
        within = np.hypot(self.deviation * (1 - share) ** 0.5, other.deviation * share**0.5)
        between = (other.mean - self.mean) * (share * (1 - share)) ** 0.5
        varies = high - low > 2 * _EPSILON * abs(high + low)
        return ColumnStatistics(
            low=low,
            high=high,
            mean=self.mean + share * (other.mean - self.mean),
            deviation=np.hypot(within, between) * varies,
            density=(self.density * self.n_rows + other.density * other.n_rows) / n_rows,
            n_rows=n_rows,
            total_weight=total_weight,
        )


def column_statistics(rows: Rows) -> ColumnStatistics:
    """Of X, which must be a matrix of numbers."""
    return rows.sum(lambda block: ColumnStatistics.of(block.X, block.weights))


def target_statistics(rows: Rows) -> ColumnStatistics:
    """Of y, which must be a vector or a matrix of numbers."""
    return rows.sum(
        lambda block: ColumnStatistics.of(block.y.reshape(len(block), -1), block.weights)
    )


def column_ends(X: Matrix) -> tuple[Array, Array]:
    """Each column's least and greatest value."""
    low, high = X.min(axis=0), X.max(axis=0)
    if sparse.issparse(X):
        return low.toarray().ravel(), high.toarray().ravel()
    return low, high


def covariance(rows: Rows, mean: Array, factor: Array) -> Array:
    """The covariance matrix of X's columns, once each is multiplied by its factor."""
    products, total_weight = rows.sum(_products, mean, factor)
    return products / total_weight


def _products(block: Block, mean: Array, factor: Array) -> tuple[Array, float]:
    products = np.zeros((len(mean), len(mean)))
    roots = np.sqrt(block.counts)
    step = 2**20 // len(mean) + 1
    for first in range(0, len(block), step):
        piece = block.X[first : first + step]
        scaled = ((piece.toarray() if sparse.issparse(piece) else piece) - mean) * factor
        scaled *= roots[first : first + step, None]
        products += scaled.T @ scaled
    return products, block.total_weight


def _pieces(X: Matrix, weights: Array | None) -> Iterator[tuple[Matrix, Array]]:
    """Runs of the rows that have weight, with their weights as shares of the heaviest."""
    n_rows, n_columns = X.shape
    entries_per_row = X.nnz / n_rows if sparse.issparse(X) else n_columns
    step = int(max(_PIECE_ENTRIES, 8 * n_columns) / (entries_per_row + 1)) + 1
    heaviest = 1 if weights is None else weights.max()
    for first in range(0, n_rows, step):
        piece = X[first : first + step]
        if weights is None:
            yield piece, np.ones(piece.shape[0])
            continue
        own_weights = weights[first : first + step]
        kept = own_weights > 0
        if kept.any():
            yield piece[kept], own_weights[kept] / heaviest


def _power_sums(piece: Matrix, weights: Array, middle: Array, inverse: Array) -> Array:
    """For each column, the weighted sums of z^0, z^1 and z^2, where z = (x - middle) * inverse."""
    total = np.full(len(middle), weights.sum())
    if not sparse.issparse(piece):
        z = piece - middle
        z *= inverse
        return np.stack([total, weights @ z, weights @ np.square(z, out=z)])
    columns, entry_weights = piece.indices, weights.repeat(np.diff(piece.indptr))
    z = (piece.data - middle[columns]) * inverse[columns]
    stored = np.stack([np.bincount(columns, entry_weights * z**p, len(middle)) for p in range(3)])
    has_zeros = np.bincount(columns, minlength=len(middle)) < piece.shape[0]
    z_of_zero = -middle * inverse
    return stored + has_zeros * (total - stored[0]) * z_of_zero ** np.arange(3)[:, None]
