"""Rows read one at a time, for noise, a margin and mini-batches. They cost as dense rows do."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from shoal._checks import Array
from shoal._native import core
from shoal.fourier.inputs.scaling import Scaling, Table
from shoal.fourier.kernels.passes import Targets
from shoal.fourier.network import Network, Shape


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

    def native(self) -> Any:
        return core.Perturbation(self.noise, self.margin, self.is_step_constant, self.seed)


class PerturbedRows:
    def __init__(
        self, X: Table, scaling: Scaling, dtype: DTypeLike, n_threads: int, targets: Targets
    ) -> None:
        kind = core.RowReader32 if np.dtype(dtype) == np.float32 else core.RowReader64
        native = core.Scaling(scaling.shift, scaling.factor)
        # The kernel does not own this memory.
        if sparse.issparse(X):
            self._arrays = [
                np.ascontiguousarray(part, dtype)
                for part, dtype in ((X.indptr, np.int64), (X.indices, np.int32), (X.data, X.dtype))
            ]
            self._reader = kind.csr(X.shape[1], *self._arrays, native)
        else:
            self._arrays = [np.require(X, requirements="A")]
            self._reader = kind.dense(*self._arrays, native)
        self._targets, self._n_threads = targets.native(dtype), n_threads

    def loss_and_gradient(self, network: Network, how: Perturbation) -> tuple[float, Array]:
        """Weighted sums over the rows, in float64, with no penalty."""
        return self._reader.loss_and_gradient(
            *self._targets,
            network.shape.native(),
            how.native(),
            network.parameters,
            self._n_threads,
        )

    def run_adam(self, shape: Shape, how: Perturbation, epoch: object, state: Array) -> float:
        return self._reader.run_adam(
            *self._targets, shape.native(), how.native(), epoch, state, self._n_threads
        )
