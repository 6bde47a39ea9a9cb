"""An order for X's columns that depends only on their values.

A fit's random start, its folds and its rounding all follow the order of the columns. Training in
this one makes the model the same however the table was laid out.
"""

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal.rows.base import Block, Rows

# Reordering copies the rows, so a table with more entries than this stays as it is.
MOST_ENTRIES = 2**24


def order_by_values(rows: Rows, n_leading: int = 0) -> Array | None:
    """The places of the columns, of which the first `n_leading` stay in front of the others."""
    n_entries, signatures = rows.sum(_size_and_signatures)
    if n_entries > MOST_ENTRIES:
        return None
    return np.lexsort([signatures, np.arange(len(signatures)) >= n_leading])


def reordered(block: Block, order: Array) -> Block:
    X = block.X[:, order]
    return block.having(X=X.sorted_indices() if sparse.issparse(X) else np.ascontiguousarray(X))


def _size_and_signatures(block: Block) -> tuple[int, Array]:
    """A signature sums a column with an arbitrary factor for each row.

    The factors come from the rows' own values, so the order of the rows does not matter, and a
    weight counts as so many copies.
    """
    X, counts = block.X, block.counts
    if X.size > MOST_ENTRIES:
        return X.size, np.zeros(X.shape[1])
    tamed = X.astype(float).arcsinh() if sparse.issparse(X) else np.arcsinh(X, dtype=float)
    means = counts @ tamed / block.total_weight
    targets = block.y.reshape(len(block), -1)
    phases = tamed @ np.cos(7 * means) + targets @ np.sqrt(np.arange(targets.shape[1]) + 2)
    return X.size, (counts * np.cos(phases)) @ tamed
