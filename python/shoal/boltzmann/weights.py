"""Views, parts and saved forms of a matrix of weights, which may be dense or sparse."""

import numpy as np
from scipy import sparse

from shoal._checks import Array, State
from shoal.annealing.quadratic import Weights

# A sparse machine becomes dense for a result that needs it, up to this many units.
MOST_DENSE_UNITS = 4096


def as_dense(w: Weights, purpose: str, alternative: str, most: int = MOST_DENSE_UNITS) -> Array:
    """If it has over `most` units, the error names the `purpose`, and suggests an `alternative`."""
    if isinstance(w, np.ndarray):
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
    if not isinstance(w, np.ndarray):
        return sparse.csr_array(tuple(map(read_only, (w.data, w.indices, w.indptr))), w.shape)
    view = w.view()
    view.flags.writeable = False
    return view


def submatrix(w: Weights, rows: Array, columns: Array) -> Weights:
    return w[np.ix_(rows, columns)] if isinstance(w, np.ndarray) else w[rows][:, columns]


def to_state(w: Weights) -> Array | State:
    if isinstance(w, np.ndarray):
        return read_only(w)
    return {"values": w.data, "columns": w.indices, "starts": w.indptr}


def from_state(state: Array | State) -> Weights:
    if not isinstance(state, dict):
        return state
    n = len(state["starts"]) - 1
    w = sparse.csr_array((state["values"], state["columns"], state["starts"]), (n, n))
    w.check_format()
    return w
