"""Rows read one at a time, for noise, a margin and mini-batches. They cost as dense rows do."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from shoal._checks import Array
from shoal._native import core
from shoal.fourier.kernels.passes import Targets
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network, Shape
from shoal.gpu.network import Epoch
from shoal.tables.frames import Matrix


@dataclass(frozen=True)
class Perturbation:
    """See cpp/shoal/fourier/perturbed_block.h. The same seed gives the same noise."""

    noise: float = 0.0
    margin: float = 0.0
    is_step_constant: bool = False
    seed: int = 0

    def __bool__(self) -> bool:
        return bool(self.noise or self.margin)

    def redrawn(self, rng: np.random.Generator) -> "Perturbation":
        return replace(self, seed=int(rng.integers(2**62)))

    def in_block(self, number: int) -> "Perturbation":
        """Each block of rows has its own noise."""
        return replace(self, seed=self.seed + number)

    def native(self) -> core.Perturbation:
        return core.Perturbation(self.noise, self.margin, self.is_step_constant, self.seed)


class PerturbedRows:
    """One block of rows. It takes the same arguments as `KernelRows`."""

    def __init__(
        self, X: Matrix, scaling: Scaling, dtype: DTypeLike, n_threads: int, targets: Targets
    ) -> None:
        kind = core.RowReader32 if np.dtype(dtype) == np.float32 else core.RowReader64
        native = core.Scaling(scaling.shift, scaling.factor)
        # The kernel does not own this memory.
        if sparse.issparse(X):
            row_starts = np.ascontiguousarray(X.indptr, np.int64)
            columns = np.ascontiguousarray(X.indices, np.int32)
            values = np.ascontiguousarray(X.data)
            self._reader = kind.csr(X.shape[1], row_starts, columns, values, native)
            self._arrays: list[Array] = [row_starts, columns, values]
        else:
            self._arrays = [np.require(X, requirements="A")]
            self._reader = kind.dense(self._arrays[0], native)
        self._targets, self._n_threads = targets.native(dtype), n_threads

    def loss_and_gradient(
        self, network: Network, perturbation: Perturbation
    ) -> tuple[float, Array]:
        """Weighted sums over the rows, in float64, with no penalty."""
        return self._reader.loss_and_gradient(
            *self._targets,
            network.shape.native(),
            perturbation.native(),
            network.parameters,
            self._n_threads,
        )

    def run_adam(
        self, shape: Shape, perturbation: Perturbation, epoch: Epoch, state: Array
    ) -> float:
        """Updates `state` in place, as cpp/shoal/fourier/adam.h says. Returns the summed loss."""
        return self._reader.run_adam(
            *self._targets,
            shape.native(),
            perturbation.native(),
            core.Epoch(*epoch),
            state,
            self._n_threads,
        )
