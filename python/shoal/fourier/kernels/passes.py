"""One block of rows in the form that the kernels read, and the passes over it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from shoal._checks import Array
from shoal._native import core
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network
from shoal.losses import Loss
from shoal.tables.frames import Matrix


@dataclass(frozen=True)
class Targets:
    """`values` is a vector of class numbers, or a matrix of rows by outputs."""

    loss: Loss
    values: Array
    weights: Array | None = None

    def native(self, dtype: DTypeLike) -> tuple[core.Loss, Array, Array, Array]:
        """The loss, labels, values and weights of cpp/shoal/fourier/targets.h."""
        are_labels = self.values.ndim == 1
        return (
            self.loss.kernel(),
            np.ascontiguousarray(self.values if are_labels else [], np.int32),
            np.ascontiguousarray(np.empty((0, 0)) if are_labels else self.values, dtype),
            np.ascontiguousarray([] if self.weights is None else self.weights, dtype),
        )


def prefers_sparse(density: float, n_columns: int) -> bool:
    """A non-zero costs about two dense entries, and each row about twelve more."""
    return 2.25 * (density * n_columns + 12) < n_columns


class KernelRows:
    """Dense rows are read in place. Sparse rows are indexed once, into a scaled copy.

    SciPy's sparse matrices always take the sparse pass, and NumPy arrays do with `as_sparse`.
    Without `targets`, the rows can only be predicted.
    """

    def __init__(
        self,
        X: Matrix,
        scaling: Scaling,
        dtype: DTypeLike,
        n_threads: int,
        *,
        targets: Targets | None = None,
        as_sparse: bool = False,
    ) -> None:
        self.dtype = np.dtype(dtype)
        self.is_sparse = as_sparse or sparse.issparse(X)
        self._n_threads = n_threads
        kind = core.Rows32 if self.dtype == np.float32 else core.Rows64
        native = core.Scaling(scaling.shift, scaling.factor)
        for_gradient = targets is not None
        if sparse.issparse(X):
            values = np.ascontiguousarray(X.data)
            self._rows = kind.csr(
                n_columns=X.shape[1],
                row_starts=X.indptr,
                columns=X.indices,
                values=values,
                scaling=native,
                for_gradient=for_gradient,
                n_threads=n_threads,
            )
        elif as_sparse:
            self._rows = kind.sparse(
                np.require(X, requirements="A"), native, for_gradient, n_threads
            )
        else:
            self._X = np.require(X, requirements="A")  # The kernel does not own this memory.
            self._rows = kind.dense(self._X, native)
        if targets is not None:
            self._targets = targets.native(self.dtype)

    def project(self, directions: Array) -> Array:
        return self._rows.project(directions, self._n_threads)

    def predict(self, network: Network) -> Array:
        return self._rows.predict(network.shape.native(), network.parameters, self._n_threads)

    def loss_and_gradient(self, network: Network) -> tuple[float, Array]:
        """Weighted sums over the rows, in float64, with no penalty."""
        return self._rows.loss_and_gradient(
            *self._targets, network.shape.native(), network.parameters, self._n_threads
        )
