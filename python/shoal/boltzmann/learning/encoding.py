"""From the user's columns and labels to the machine's units, and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils.multiclass import check_classification_targets

from shoal._checks import Array, refuse_entries
from shoal.boltzmann.learning.task import Rows
from shoal.boltzmann.learning.weights import Weights
from shoal.boltzmann.separation import MOST_COLUMNS
from shoal.boltzmann.truth_tables import as_bits, distinct_rows

MOST_OUTPUTS = 1024
MOST_TABLE_INPUTS = 12


@dataclass(frozen=True)
class InputCoding:
    """A two-valued column becomes -1 and +1, a constant one 0, and any other is standardised."""

    shifts: Array
    factors: Array

    @classmethod
    def fit(cls, X: Any, counts: Array) -> "InputCoding":
        low, high = (
            np.ravel(end.toarray() if sparse.issparse(end) else end)
            for end in (X.min(axis=0), X.max(axis=0))
        )
        halves = high / 2 - low / 2
        rounding = 2 * np.finfo(float).eps * abs(high) + np.finfo(float).tiny
        factors = np.divide(1, halves, out=np.zeros(len(low)), where=halves > rounding)
        ranged = cls(low / 2 + high / 2, factors)
        scaler = StandardScaler(with_mean=False).fit(ranged.apply(X), sample_weight=counts)
        means = scaler.mean_ - ranged.shifts * factors * sparse.issparse(X)
        # Between -1 and 1, only a column with no other value has a mean square of 1.
        plain = (scaler.var_ + means**2 > 1 - 1e-12) | (factors == 0)
        return cls(
            ranged.shifts + np.where(plain, 0, means * halves),
            factors / np.where(plain, 1, scaler.scale_),
        )

    def apply(self, X: Any) -> Array:
        """Sparse columns are not shifted, which would fill them in."""
        if sparse.issparse(X):
            return sparse.csr_array(X @ sparse.diags_array(self.factors)).sorted_indices()
        return np.subtract(X, self.shifts, order="C") * self.factors

    def shifted(self, weights: Weights, sign: int) -> Weights:
        """Weights for shifted columns as those for unshifted ones. Sign -1 is the reverse."""
        biases = weights.biases - sign * (self.shifts * self.factors) @ weights.input_weights
        return Weights(weights.input_weights, biases, weights.couplings)


@dataclass(frozen=True)
class LabelCoding:
    """One unit for two classes, a one-of-K group for more, or a unit for each label of a matrix."""

    values: Array  # the classes, or labels by (off, on)
    names: list[Any] | None = None  # of a DataFrame's labels

    @classmethod
    def fit(cls, y: Array, given: ArrayLike) -> "LabelCoding":
        if y.ndim == 1:
            check_classification_targets(y)
            coding = cls(np.unique(y))
        else:
            as_bits("y", given)
            low = y.min(axis=0)
            # A label that is always on takes its other value from the rest.
            off = np.where(low == 1, min(low.min(), 0), low)
            names = list(given.columns) if hasattr(given, "columns") else None
            coding = cls(np.column_stack([off, np.ones(len(off))]).astype(y.dtype), names)
        if coding.n_outputs > MOST_OUTPUTS:
            raise ValueError(
                f"y may hold at most {MOST_OUTPUTS:,} classes or labels, not {coding.n_outputs:,}"
            )
        return coding

    @property
    def is_matrix(self) -> bool:
        return self.values.ndim == 2

    @property
    def one_of_k(self) -> bool:
        return not self.is_matrix and len(self.values) > 2

    @property
    def n_outputs(self) -> int:
        return len(self.values) if self.is_matrix or self.one_of_k else 1

    def spins(self, y: Array) -> Array:
        on = y == 1 if self.is_matrix else y[:, None] == self.values[-self.n_outputs :]
        return np.where(on, 1.0, -1.0)

    def partial_spins(self, name: str, labels: Any, n_rows: int) -> Array:
        """Rows by labels, with 0 where `labels` has NaN. One row serves for all."""
        if labels is None:
            return np.broadcast_to(np.int8(0), (n_rows, self.n_outputs))
        if not self.is_matrix:
            raise ValueError(f"{name} is for a model fitted to a matrix of labels, not to classes")
        if isinstance(labels, Mapping | pd.Series):
            labels = pd.DataFrame([dict(labels)])
        if hasattr(labels, "columns"):
            if self.names is None and set(labels.columns) <= set(range(self.n_outputs)):
                labels = labels.reindex(columns=range(self.n_outputs))
            elif self.names is not None and list(labels.columns) != self.names:
                if strangers := [column for column in labels.columns if column not in self.names]:
                    raise ValueError(f"{name} has a column {strangers[0]!r}, which is not a label")
                labels = labels.reindex(columns=self.names)
            labels = labels.astype("Float64").to_numpy(float, na_value=np.nan)
        try:
            array = np.array(
                labels.toarray() if sparse.issparse(labels) else labels, float, ndmin=2
            )
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be a matrix of numbers and NaN: {error}") from None
        if array.shape not in ((n_rows, self.n_outputs), (1, self.n_outputs)):
            raise ValueError(
                f"{name} must have shape ({n_rows}, {self.n_outputs}), or be one row, but has "
                f"shape {array.shape}"
            )
        off, on = (array == self.values[:, k].astype(float) for k in (0, 1))
        refuse_entries(name, array, ~(off | on | np.isnan(array)), "hold y's two values or NaN")
        return np.broadcast_to(on.astype(np.int8) - off, (n_rows, self.n_outputs))


def make_rows(
    X: Any, outputs: Array, counts: Array | None, hidden: Any
) -> tuple[InputCoding, Rows]:
    """The rows that have weight. `hidden` is the estimator's argument."""
    separated = isinstance(hidden, str) and hidden != "auto"
    if np.ndim(hidden) and np.shape(hidden) != (len(outputs), 0):
        values = as_bits("hidden", hidden)
        if len(values) != len(outputs):
            raise ValueError(f"hidden has {len(values)} rows, but X has {len(outputs)}")
        outputs = np.hstack([2.0 * values - 1, outputs])
    counts = np.ones(len(outputs)) if counts is None else counts
    if len(kept := np.flatnonzero(counts)) < len(counts):
        X, outputs, counts = X[kept], outputs[kept], counts[kept]
    if sparse.issparse(X):
        is_narrow = X.shape[1] <= (MOST_COLUMNS if separated else MOST_TABLE_INPUTS)
        X = X.toarray() if is_narrow else sparse.csr_array(X)
    coding = InputCoding.fit(X, counts)
    inputs = coding.apply(X)
    if separated:
        if X.shape[1] > MOST_COLUMNS:
            raise ValueError(f"hidden={hidden!r} takes at most {MOST_COLUMNS:,} columns")
        if not (binary := two_valued(inputs)).all():
            raise ValueError(
                f"hidden={hidden!r} needs two-valued columns, but column {binary.argmin()} of X "
                f"has {len(np.unique(X[:, binary.argmin()]))} values"
            )
        distinct_rows(inputs > 0, outputs, kept)  # so that a conflict names the caller's rows
    return coding, Rows(inputs, outputs, counts)


def two_valued(inputs: Array) -> Array:
    """Which of these dense columns hold at most two values."""
    return ((inputs == inputs.min(axis=0)) | (inputs == inputs.max(axis=0))).all(axis=0)


def input_groups(inputs: Array) -> Array:
    """A number for each row, shared by equal rows, which does not depend on their order."""
    salts = np.random.default_rng(0).normal(size=(2, inputs.shape[1]))
    # Unlike BLAS, these sums round a row in the same way wherever it stands.
    real, imaginary = ((inputs * salt).sum(axis=1) for salt in salts)
    return np.unique(real + 1j * imaginary, return_inverse=True)[1]


def collapse(rows: Rows) -> tuple[Rows, Array]:
    """The distinct rows with their total counts, and the group of each one's inputs."""
    groups, packed = input_groups(rows.inputs), np.packbits(rows.targets > 0, axis=1)
    order = np.lexsort([*packed.T, groups])
    changes = np.diff(packed[order], axis=0).any(axis=1) | (np.diff(groups[order]) > 0)
    starts = np.flatnonzero(np.append(True, changes))
    first, counts = order[starts], np.add.reduceat(rows.counts[order], starts)
    return Rows(rows.inputs[first], rows.targets[first], counts), groups[first]
