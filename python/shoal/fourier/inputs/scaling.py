"""Column statistics, and the scaling that the kernels apply as they read each row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal._native import core

# A float32 or float64 NumPy matrix, or a SciPy CSR matrix without duplicate entries.
Table: TypeAlias = Any

SCALES = ("columns", "shared", None)
_BLOCK_ENTRIES = 2**18


@dataclass(frozen=True)
class Columns:
    """Statistics of the rows that have weight. A constant column's deviation is exactly 0."""

    low: Array
    high: Array
    mean: Array
    deviation: Array
    density: float  # the share of entries that are not zero

    @classmethod
    def of(cls, X: Table, weights: Array | None) -> "Columns":
        """Reads X in blocks, so that memory does not grow with the rows."""
        n_columns = X.shape[1]
        if weights is None and X.dtype == np.float32 and not sparse.issparse(X) and X.flags.carray:
            low, high, counts, *totals = core.column_sums(X)
            offset, square = np.divide(totals, len(X))
            spread = np.sqrt(np.maximum(square - offset**2, 0))
            return cls(low, high, X[0] + offset, spread, counts.sum() / X.size)
        low, high = np.full(n_columns, np.inf), np.full(n_columns, -np.inf)
        n_rows = n_nonzero = 0
        for block, _ in _blocks(X, weights):
            low = np.minimum(low, _flat(block.min(axis=0)))
            high = np.maximum(high, _flat(block.max(axis=0)))
            n_rows += block.shape[0]
            n_nonzero += (block != 0).sum()

        # Measured from the middle of the range and in units of it, nothing overflows or cancels.
        middle, reach = low / 2 + high / 2, high / 2 - low / 2
        varies = reach > np.maximum(2 * np.finfo(float).eps * abs(middle), 1e-300)
        inverse = varies / np.where(varies, reach, 1)
        sums = np.zeros((3, n_columns))
        for block, block_weights in _blocks(X, weights):
            sums += _power_sums(block, block_weights, middle, inverse)
        mean = sums[1] / sums[0]
        variance = np.maximum(sums[2] / sums[0] - mean**2, np.finfo(float).eps)
        deviation = varies * reach * np.sqrt(variance)
        return cls(low, high, middle + reach * mean, deviation, n_nonzero / (n_rows * n_columns))


@dataclass(frozen=True)
class Scaling:
    """The network's inputs are (X - shift) * factor. A constant column has a factor of 0."""

    shift: Array
    factor: Array

    @classmethod
    def of(cls, columns: Columns, scale: str | None, n_numeric: int | None = None) -> "Scaling":
        """Columns past `n_numeric` are 0/1 flags. Standardising would blow up the rare ones."""
        is_flag = np.arange(len(columns.mean)) >= (np.inf if n_numeric is None else n_numeric)
        varies = columns.deviation > 0
        divisor: Array | float = 1.0
        if scale == "columns":
            divisor = columns.deviation
        elif scale == "shared" and (shared := varies & ~is_flag).any():
            divisor = columns.high[shared].max() - columns.low[shared].min()
        divisor = np.where(is_flag, 1, divisor)
        deviations = columns.deviation / np.where(varies, divisor, 1)
        if deviations.any() and not 1e-12 < deviations.max() < 1e12:
            raise ValueError(
                f"with scale={scale!r}, X's largest standard deviation is {deviations.max():.3g}, "
                "which is too far from 1 to train on. Use scale='columns'."
            )
        # Centring would fill in sparse data, so there the phases take up the means. A mean that
        # would drown the variation in rounding is still subtracted: its column is dense already.
        is_centred = (abs(columns.mean) / 2 > columns.deviation) | (columns.density > 0.5)
        shift = np.where(is_centred & ~is_flag, columns.mean, 0.0)
        return cls(shift, varies / np.where(varies, divisor, 1))


def _blocks(X: Table, weights: Array | None) -> Iterator[tuple[Table, Array]]:
    n_rows, n_columns = X.shape
    per_row = X.nnz / n_rows if sparse.issparse(X) else n_columns
    step = int(max(_BLOCK_ENTRIES, 8 * n_columns) / (per_row + 1)) + 1
    heaviest = 1 if weights is None else weights.max()
    for first in range(0, n_rows, step):
        block = X[first : first + step]
        if weights is None:
            yield block, np.ones(block.shape[0])
        elif (kept := weights[first : first + step] > 0).any():
            yield block[kept], weights[first : first + step][kept] / heaviest


def _flat(extreme: Any) -> Array:
    return extreme.toarray().ravel() if sparse.issparse(extreme) else extreme


def _power_sums(block: Table, weights: Array, middle: Array, inverse: Array) -> Array:
    """For each column, the weighted sums of z^0, z^1 and z^2, where z = (x - middle) * inverse."""
    total = np.full(len(middle), weights.sum())
    if not sparse.issparse(block):
        z = block - middle
        z *= inverse
        return np.stack([total, weights @ z, weights @ np.square(z, out=z)])
    columns, entry_weights = block.indices, weights.repeat(np.diff(block.indptr))
    z = (block.data - middle[columns]) * inverse[columns]
    stored = np.stack([np.bincount(columns, entry_weights * z**p, len(middle)) for p in range(3)])
    has_gaps = np.bincount(columns, minlength=len(middle)) < block.shape[0]
    z_of_zero = -middle * inverse
    return stored + has_gaps * (total - stored[0]) * z_of_zero ** np.arange(3)[:, None]
