"""The columns of a network of spins, or of ordinal items, and all that follows from their kind."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.kinds import ColumnKind
from shoal.mrf.parameters.joint import JointParameters
from shoal.mrf.parameters.ordinal import OrdinalParameters
from shoal.mrf.parameters.spins import SpinParameters
from shoal.rows.base import Block, Rows
from shoal.rows.coding import learn_scales, learn_spins
from shoal.rows.memory import MemoryRows
from shoal.tables.frames import TableLike
from shoal.tables.schema import Schema
from shoal.tables.values import Kind


@dataclass(frozen=True)
class Columns:
    schema: Schema

    @classmethod
    def learn(cls, rows: Rows, kind: ColumnKind) -> Self:
        """Reads every column as this kind."""
        is_binary = kind is ColumnKind.BINARY
        most = (SpinParameters if is_binary else OrdinalParameters).limits.units
        n_columns = max(rows.sum(lambda block: block.X.shape[1:], join=max), default=0)
        if n_columns > most:
            raise ValueError(
                f"S may have at most {most:,} columns, not {n_columns:,}. "
                "Each row is one observation, so it may need transposing."
            )
        return cls(learn_spins(rows) if is_binary else learn_scales(rows))

    @property
    def names(self) -> tuple[Hashable, ...]:
        return self.schema.labels

    @property
    def are_spins(self) -> bool:
        """Columns that are all binary have kernels and methods of their own."""
        return set(self.schema.kinds) == {Kind.TRUTH}

    @property
    def n_levels(self) -> Array:
        """The length of each column's scale."""
        scales = self.schema.categories
        return np.array([len(scales[k]) if k in scales else 2 for k in range(len(self.names))])

    @property
    def n_patterns(self) -> float:
        """How many different complete rows there could be, up to a vast number."""
        return float(np.exp(min(np.log(self.n_levels).sum(), 600)).round())

    @property
    def is_on_scale(self) -> Array:
        """Columns by levels: whether the column's scale is long enough to have that level."""
        return np.arange(self.n_levels.max()) < self.n_levels[:, None]

    def code(self, S: TableLike) -> Array:
        """The table as int8 codes: -1 and +1 for spins, or else levels from 1. Missing is 0."""
        return self.schema.spins(S) if self.are_spins else self.schema.levels(S)

    def read(self, block: Block) -> Block:
        return block.having(X=self.code(block.X))

    def uncoupled(self, data: Dataset) -> JointParameters:
        """The fit of these rows with no couplings."""
        if self.are_spins:
            return SpinParameters.uncoupled(data.independent_fields())
        return OrdinalParameters.uncoupled(data.level_counts(self.n_levels.max()))

    def for_refits(self, rows: Array) -> tuple[Array, OrdinalParameters]:
        """Coded rows as Newton's method takes them, and uncoupled parameters for them."""
        if (n_units := rows.shape[1]) > (most := OrdinalParameters.limits.units):
            raise ValueError(f"resampling takes at most {most} units, not {n_units:,}")
        if self.are_spins:  # -1 and +1 become the levels 1 and 2.
            rows = np.where(rows == 0, 0, 1 + (rows > 0)).astype(np.int8)
        counts = Dataset(MemoryRows(Block(rows))).level_counts(self.n_levels.max())
        return rows, OrdinalParameters.uncoupled(counts, 2.0 if self.are_spins else 1.0)
