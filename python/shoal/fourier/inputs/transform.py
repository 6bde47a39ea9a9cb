"""From the expanded rows to the network's inputs: scaled, and perhaps warped or projected."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike

from shoal._checks import Array
from shoal._state import Stored
from shoal.fourier.inputs.principal import principal_directions
from shoal.fourier.inputs.warp import Warp
from shoal.fourier.kernels.passes import KernelRows
from shoal.fourier.kernels.scaling import Scaling
from shoal.rows.base import Block, Rows
from shoal.rows.statistics import ColumnStatistics
from shoal.tables.frames import Matrix

# Subspace iteration finds its last few directions poorly, so it looks for more than are kept.
_SPARE_DIRECTIONS = 16


@dataclass(frozen=True)
class InputTransform(Stored):
    """The kernels scale rows as they read them. A warp or a projection needs a copy first."""

    scaling: Scaling
    components: Array | None = None  # orthonormal rows in the scaled columns, leading one first
    warp: Warp | None = None  # comes before the scaling, and never with a projection

    SAVED_AS: ClassVar = {"scaling.shift": "shift", "scaling.factor": "factor"}

    @classmethod
    def projecting(
        cls,
        rows: Rows,
        statistics: ColumnStatistics,
        scaling: Scaling,
        *,
        n_components: int,
        dtype: DTypeLike,
        rng: np.random.Generator,
    ) -> Self:
        rank = n_components + _SPARE_DIRECTIONS
        _, ascending = principal_directions(rows, statistics, scaling.factor, rank, rng)
        leading = ascending[:, ::-1][:, :n_components]
        return cls(scaling, np.ascontiguousarray(leading.T, dtype))

    @classmethod
    def warping(cls, block: Block, statistics: ColumnStatistics, n_numeric: int) -> Self | None:
        """None if none of the first `n_numeric` columns has a long tail."""
        warp = Warp.propose(block.X, block.weights, statistics, n_numeric)
        if warp is None:
            return None
        warped = ColumnStatistics.of(warp(block.X), block.weights)
        return cls(Scaling.of(warped, "columns", n_numeric), warp=warp)

    @property
    def makes_a_copy(self) -> bool:
        return self.components is not None or self.warp is not None

    @property
    def final_scaling(self) -> Scaling:
        """The scaling that the kernels must still apply to the result of `apply`."""
        return self.scaling if self.components is None else Scaling.identity(len(self.components))

    def apply(self, X: Matrix, n_threads: int) -> Matrix:
        if self.components is not None:
            rows = KernelRows(X, self.scaling, self.components.dtype, n_threads)
            return rows.project(self.components)
        return self.warp(X) if self.warp else X

    def apply_to_block(self, block: Block) -> Block:
        return block.having(X=self.apply(block.X, block.n_threads))

    def with_columns(self, order: Array) -> "InputTransform":
        """For rows whose columns are those at these places."""
        scaling = Scaling(self.scaling.shift[order], self.scaling.factor[order])
        components = self.components
        if components is not None:
            components = np.ascontiguousarray(components[:, order])
        warp = self.warp
        if warp:
            places = np.argsort(order)[warp.places]
            rising = np.argsort(places)
            warp = Warp(places[rising], warp.origins[rising], warp.knees[rising])
        return InputTransform(scaling, components, warp)

    def pull_back(self, slopes: Array, X: Matrix) -> Array:
        """From slopes along the network's inputs to slopes along the columns of X."""
        if self.components is not None:
            slopes = slopes @ self.components
        if self.warp:
            slopes[..., self.warp.places] *= self.warp.slopes(X)[:, None]
        return slopes * self.scaling.factor
