"""A machine's matrix of weights, which is dense or sparse and stays as it was given."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from shoal._checks import Array, State, check_finite
from shoal._slices import slices

# A NumPy matrix, or a SciPy CSR array with sorted columns and no stored zeros.
Weights: TypeAlias = Any

# A sparse machine becomes dense for a result that needs it, up to this many units.
MOST_DENSE_UNITS = 4096
MOST_SPARSE_UNITS = 2**27


def check_square(weights: Any) -> Weights:
    """As float64. A sparse matrix is copied, and a dense one may share its memory."""
    is_sparse = sparse.issparse(weights)
    w = weights if is_sparse else check_finite("weights", weights)
    if w.ndim != 2 or w.shape[0] != w.shape[1] or w.shape[0] == 0:
        raise ValueError(f"weights must be a non-empty square matrix, but has shape {w.shape}")
    if not is_sparse:
        return w
    if w.shape[0] > MOST_SPARSE_UNITS:
        raise ValueError(f"a machine has at most {MOST_SPARSE_UNITS:,} units, not {w.shape[0]:,}")
    if w.dtype.kind not in "biuf":
        raise ValueError(f"weights must be real numbers, but holds {w.dtype} values")
    w = sparse.csr_array(w.astype(float, copy=True))
    w.sum_duplicates()
    if not np.isfinite(w.data).all():
        i, j = _place_of(w, ~np.isfinite(w.data))
        raise ValueError(f"weights must be finite, but weights[{i}, {j}] is {w[i, j]}")
    return w


def without_diagonal(w: Weights, coding: str) -> Weights:
    """A symmetric copy. Any asymmetry beyond what rounding leaves is an error."""
    diagonal = w.diagonal()
    if coding == "spin" and diagonal.any():
        i = np.flatnonzero(diagonal)[0]
        raise ValueError(
            f"weights must have a zero diagonal for spins, but weights[{i}, {i}] is {w[i, i]:.15g}"
        )
    excess, slack = abs(w.T - w) - 1e-6 * abs(w), 1e-12 * abs(w).max()
    if excess.max() > slack:
        if sparse.issparse(w):
            i, j = _place_of(excess.tocsr(), excess.tocsr().data > slack)
        else:
            i, j = np.unravel_index((excess > slack).argmax(), w.shape)
        raise ValueError(
            f"weights must be symmetric, but weights[{i}, {j}] is {w[i, j]} and "
            f"weights[{j}, {i}] is {w[j, i]}"
        )
    symmetric = w / 2 + w.T / 2
    if not sparse.issparse(w):
        np.fill_diagonal(symmetric, 0)
        return np.ascontiguousarray(symmetric)
    symmetric = sparse.csr_array(symmetric - sparse.diags_array(symmetric.diagonal()))
    symmetric.eliminate_zeros()
    symmetric.sort_indices()
    return symmetric


def as_dense(w: Weights, purpose: str, alternative: str, most: int = MOST_DENSE_UNITS) -> Array:
    if not sparse.issparse(w):
        return w
    check_dense_size(w.shape[0], purpose, alternative, most)
    return w.toarray()


def check_dense_size(n: int, purpose: str, alternative: str, most: int = MOST_DENSE_UNITS) -> None:
    if n > most:
        raise ValueError(
            f"{purpose} needs a dense matrix of all pairs, which a sparse machine gets up to "
            f"{most:,} units. For {n:,} it would take {8 * n**2 / 1e9:,.2g} GB. {alternative}"
        )


def read_only(w: Weights) -> Weights:
    """A view. Nothing that is done to it can change the machine."""
    if sparse.issparse(w):
        return sparse.csr_array(tuple(map(read_only, (w.data, w.indices, w.indptr))), w.shape)
    view = w.view()
    view.flags.writeable = False
    return view


def log_weights(w: Weights, biases: Array, states: Array) -> Array:
    """s'Ws / 2 + b.s in float64, for states along the last axis."""
    if not sparse.issparse(w):
        s = states.astype(float, copy=False)
        return np.sum((s @ w / 2 + biases) * s, axis=-1)
    rows = states.reshape(-1, len(biases))
    logs = np.empty(len(rows))
    for some in slices(len(rows), max(8, 2**17 // len(biases))):
        columns = np.ascontiguousarray(rows[some].T, float)
        logs[some] = np.einsum("ur,ur->r", w @ columns, columns) / 2 + biases @ columns
    return logs.reshape(states.shape[:-1])[()]


def to_state(w: Weights) -> Array | State:
    if not sparse.issparse(w):
        return read_only(w)
    return {"values": w.data, "columns": w.indices, "starts": w.indptr}


def from_state(state: Array | State) -> Weights:
    if not isinstance(state, dict):
        return state
    n = len(state["starts"]) - 1
    w = sparse.csr_array((state["values"], state["columns"], state["starts"]), (n, n))
    w.check_format()
    return w


def _place_of(w: Weights, is_marked: Array) -> tuple[int, int]:
    """The row and column of the first marked one of a CSR array's stored entries."""
    entry = is_marked.argmax()
    return int(np.searchsorted(w.indptr, entry, side="right") - 1), int(w.indices[entry])
