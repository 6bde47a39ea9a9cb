"""From the user's rows to the network's inputs: scaled, and perhaps warped or projected."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from shoal._checks import Array
from shoal.fourier.inputs.scaling import Columns, Scaling, Table
from shoal.fourier.inputs.warp import Warp
from shoal.fourier.kernels.passes import Rows, Targets
from shoal.fourier.training.objective import TrainingSet
from shoal.fourier.training.preconditioner import principal_directions

# Subspace iteration finds its last few directions poorly, so it looks for more than are kept.
_SPARE = 16


@dataclass(frozen=True)
class Inputs:
    scaling: Scaling
    components: Array | None  # orthonormal directions in the scaled columns, leading one first
    warp: Warp | None = None  # comes before the scaling, and never with a projection

    @classmethod
    def fit(
        cls,
        X: Table,
        weights: Array | None,
        columns: Columns,
        scaling: Scaling,
        n_components: int | None,
        dtype: DTypeLike,
        rng: np.random.Generator,
    ) -> "Inputs":
        if n_components is None:
            return cls(scaling, None)
        rank = n_components + _SPARE
        _, directions = principal_directions(X, weights, columns.mean, scaling.factor, rank, rng)
        return cls(scaling, np.ascontiguousarray(directions[:, : -n_components - 1 : -1].T, dtype))

    @classmethod
    def warped(
        cls, X: Table, weights: Array | None, columns: Columns, n_numeric: int
    ) -> "Inputs | None":
        if not (warp := Warp.propose(X, weights, columns)):
            return None
        return cls(Scaling.of(Columns.of(warp(X), weights), "columns", n_numeric), None, warp)

    def table(self, X: Table, n_threads: int) -> tuple[Table, Scaling]:
        """The rows, and the scaling that is still to be applied as they are read."""
        if self.components is None:
            return self.warp(X) if self.warp else X, self.scaling
        rows, n = Rows(X, self.scaling, self.components.dtype, n_threads), len(self.components)
        return rows.project(self.components), Scaling(np.zeros(n), np.ones(n))

    def training_set(
        self,
        X: Table,
        targets: Targets,
        columns: Columns,
        dtype: DTypeLike,
        rng: np.random.Generator,
        n_threads: int,
    ) -> TrainingSet:
        """`columns` describes X."""
        table, scaling = self.table(X, n_threads)
        columns = columns if table is X else Columns.of(table, targets.weights)
        return TrainingSet(table, targets, columns, scaling, dtype, rng, n_threads)

    def rows(self, X: Table, dtype: DTypeLike, n_threads: int) -> Rows:
        return Rows(*self.table(X, n_threads), dtype, n_threads)
