"""An energy that is quadratic in binary units, and the checks on its arrays."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from shoal._checks import Array, check_choice, check_finite, refuse_entries
from shoal._slices import slices

# A CSR array has sorted columns and no stored zeros.
Weights: TypeAlias = Array | sparse.csr_array

# The value of a unit that is off, in each coding. One that is on is 1.
OFF = {"binary": 0, "spin": -1}
_MOST_SPARSE_UNITS = 2**27
_LARGEST_ENERGY = 1e100  # over the temperature. Beyond it, squares could overflow.


@dataclass(frozen=True)
class QuadraticModel:
    """E(s) = offset - s'Ws / 2 - b.s: a QUBO in binary coding, and an Ising model in spin."""

    weights: Weights  # W: symmetric, with a zero diagonal
    biases: Array  # b
    coding: str
    offset: float
    labels: tuple[Hashable, ...] | None  # None stands for the units' own numbers.

    @classmethod
    def of(
        cls,
        weights: ArrayLike | sparse.sparray,
        biases: ArrayLike | None,
        *,
        coding: str,
        offset: float,
        labels: Sequence[Hashable] | None,
        temperature: float = 1.0,
    ) -> Self:
        """Checks and copies a user's arrays. The `temperature` only bounds their size."""
        check_choice("coding", coding, OFF)
        w = _check_square(weights)
        n_units = w.shape[0]
        b = np.zeros(n_units) if biases is None else check_finite("biases", biases)
        if b.shape != (n_units,):
            raise ValueError(f"biases must have shape ({n_units},), not {b.shape}")
        with np.errstate(over="ignore"):
            if not (abs(w).sum() + abs(b).sum()) / temperature <= _LARGEST_ENERGY:
                raise ValueError(
                    f"weights and biases over temperature must sum to at most {_LARGEST_ENERGY}"
                )
        if check_finite("offset", offset).ndim:
            raise ValueError("offset must be one number")
        w, b = _without_diagonal(w, coding), b + w.diagonal() / 2
        return cls(w, b, coding, float(offset), _check_labels(labels, n_units))

    @property
    def n_units(self) -> int:
        return len(self.biases)

    def energies(self, states: Array) -> Array:
        """In float64, for states along the last axis."""
        w, biases = self.weights, self.biases
        if isinstance(w, np.ndarray):
            s = states.astype(float, copy=False)
            return self.offset - np.sum((s @ w / 2 + biases) * s, axis=-1)
        rows = states.reshape(-1, self.n_units)
        sums = np.empty(len(rows))
        for some in slices(len(rows), max(8, 2**17 // self.n_units)):
            columns = np.ascontiguousarray(rows[some].T, float)
            sums[some] = np.einsum("ur,ur->r", w @ columns, columns) / 2 + biases @ columns
        return self.offset - sums.reshape(states.shape[:-1])

    def starts(self, initial: Array, n_chains: int) -> Array:
        """Chains by units, true for on, from one state or from one for each chain."""
        if initial.shape not in ((self.n_units,), (n_chains, self.n_units)):
            raise ValueError(
                f"initial must have shape ({self.n_units},) or ({n_chains}, {self.n_units}), "
                f"not {initial.shape}"
            )
        return np.broadcast_to(initial == 1, (n_chains, self.n_units))


def check_values(name: str, values: ArrayLike, coding: str) -> Array:
    """Whole numbers are not copied, as a sparse machine's states may be large."""
    is_whole = (
        isinstance(values, np.ndarray) and values.dtype.kind == "i" and not np.ma.isMA(values)
    )
    array = np.asarray(values) if is_whole else check_finite(name, values)
    off = OFF[coding]
    refuse_entries(name, array, (array != 1) & (array != off), f"be {off} or 1 in {coding} coding")
    return array


def _check_square(weights: ArrayLike | sparse.sparray) -> Weights:
    """As float64. A sparse matrix is copied, and a dense one may share its memory."""
    w: Weights = weights if sparse.issparse(weights) else check_finite("weights", weights)
    if w.ndim != 2 or w.shape[0] != w.shape[1] or w.shape[0] == 0:
        raise ValueError(f"weights must be a non-empty square matrix, but has shape {w.shape}")
    if isinstance(w, np.ndarray):
        return w
    if w.shape[0] > _MOST_SPARSE_UNITS:
        raise ValueError(f"a machine has at most {_MOST_SPARSE_UNITS:,} units, not {w.shape[0]:,}")
    if w.dtype.kind not in "biuf":
        raise ValueError(f"weights must be real numbers, but holds {w.dtype} values")
    w = sparse.csr_array(w.astype(float, copy=True))
    w.sum_duplicates()
    if not np.isfinite(w.data).all():
        i, j = _first_entry(w, lambda values: ~np.isfinite(values))
        raise ValueError(f"weights must be finite, but weights[{i}, {j}] is {w[i, j]}")
    return w


def _without_diagonal(w: Weights, coding: str) -> Weights:
    """A symmetric copy. Any asymmetry beyond what rounding leaves is an error."""
    diagonal = w.diagonal()
    if coding == "spin" and diagonal.any():
        i = np.flatnonzero(diagonal)[0]
        raise ValueError(
            f"weights must have a zero diagonal for spins, but weights[{i}, {i}] is {w[i, i]:.15g}"
        )
    excess, slack = abs(w.T - w) - 1e-6 * abs(w), 1e-12 * abs(w).max()
    if excess.max() > slack:
        i, j = _first_entry(excess, lambda values: values > slack)
        raise ValueError(
            f"weights must be symmetric, but weights[{i}, {j}] is {w[i, j]} and "
            f"weights[{j}, {i}] is {w[j, i]}"
        )
    symmetric = w / 2 + w.T / 2
    if isinstance(symmetric, np.ndarray):
        np.fill_diagonal(symmetric, 0)
        return np.ascontiguousarray(symmetric)
    symmetric = sparse.csr_array(symmetric - sparse.diags_array(symmetric.diagonal()))
    symmetric.eliminate_zeros()
    symmetric.sort_indices()
    return symmetric


def _check_labels(labels: Sequence[Hashable] | None, n_units: int) -> tuple[Hashable, ...] | None:
    if labels is None:
        return None
    labels = tuple(labels)
    if not len(labels) == len(set(labels)) == n_units:
        raise ValueError(f"labels must be a different name for each of the {n_units:,} units")
    return None if labels == tuple(range(n_units)) else labels


def _first_entry(w: Weights, is_wrong: Callable[[Array], Array]) -> tuple[int, int]:
    """The row and the column of the first non-zero entry that is wrong."""
    entries = sparse.coo_array(w)
    first = is_wrong(entries.data).argmax()
    return entries.row[first], entries.col[first]
