"""The principal directions of the scaled columns, for the projection and the preconditioner."""

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal._slices import slices
from shoal.rows.base import Block, Rows
from shoal.rows.statistics import ColumnStatistics, covariance

MOST_SUMMED_COLUMNS = 4096
_SAMPLE_ENTRIES = 2**22


def principal_directions(
    rows: Rows, statistics: ColumnStatistics, factor: Array, rank: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The `rank` largest variances, in ascending order, and a column for each one's direction.

    A cluster has the cores to sum the whole covariance matrix, unless that is too large to send.
    Otherwise a sample of the rows is enough.
    """
    if not rows.is_local and len(factor) <= MOST_SUMMED_COLUMNS:
        variances, directions = np.linalg.eigh(covariance(rows, statistics.mean, factor))
        return variances.clip(0)[-rank:], directions[:, -rank:]
    sample = rows.gather(_sample_size(len(factor), rank) / statistics.n_rows, rng)
    return sample.sum(_subspace_iteration, statistics.mean, factor, rank, rng)


def _sample_size(entries_per_row: int, rank: int) -> int:
    return max(_SAMPLE_ENTRIES // max(256, entries_per_row), 8 * rank)


def _subspace_iteration(
    block: Block, mean: Array, factor: Array, rank: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    X, weights = block.X, block.weights
    n_rows, n_columns = X.shape
    basis = rng.normal(size=(n_columns, min(n_columns, rank)))
    chosen = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    most_rows = _sample_size(X.nnz // n_rows if sparse.issparse(X) else n_columns, rank)
    if len(chosen) > most_rows:
        chosen = np.sort(rng.choice(chosen, most_rows, replace=False))
    shares = (np.ones(len(chosen)) if weights is None else weights[chosen])[:, None]
    shares = shares / shares.sum()

    # Centring would fill in sparse rows, so their centre is taken out of each product instead.
    if sparse.issparse(X):
        sample = X[chosen] @ sparse.diags_array(factor)
        centre = mean * factor
    else:
        sample = np.empty((len(chosen), n_columns), X.dtype)
        for part in slices(len(chosen), 128):
            sample[part] = (X[chosen[part]] - mean) * factor
        centre = np.zeros(n_columns, X.dtype)
        shares = shares.astype(X.dtype)

    for _ in range(1 if n_columns <= rank else 3):
        directions = np.linalg.qr(basis)[0]
        rounded = directions.astype(sample.dtype, copy=False)
        scores = shares * (sample @ rounded - centre @ rounded)
        basis = (sample.T @ scores - np.outer(centre, scores.sum(axis=0))).astype(float)
    variances, rotation = np.linalg.eigh(directions.T @ basis)
    return np.maximum(variances, 0), directions @ rotation
