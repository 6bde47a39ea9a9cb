"""The kind of each of a network's columns, and all that follows from it."""

from dataclasses import dataclass
from enum import Enum
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.parameters.base import Parameters
from shoal.mrf.parameters.ordinal import OrdinalParameters
from shoal.mrf.parameters.spins import SpinParameters
from shoal.rows.base import Rows
from shoal.rows.coding import learn_scales, learn_spins
from shoal.tables.frames import TableLike
from shoal.tables.schema import Schema
from shoal.tables.values import Kind


class ColumnKind(Enum):
    """Each value is the kind that the schema records for such a column."""

    BINARY = Kind.TRUTH
    ORDINAL = Kind.CATEGORY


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
    def kinds(self) -> tuple[ColumnKind, ...]:
        return tuple(map(ColumnKind, self.schema.kinds))

    @property
    def are_spins(self) -> bool:
        """Columns that are all binary have kernels and methods of their own."""
        return set(self.kinds) == {ColumnKind.BINARY}

    @property
    def n_levels(self) -> Array:
        """The length of each column's scale."""
        scales = self.schema.categories
        return np.array([len(scales[k]) if k in scales else 2 for k in range(len(self.kinds))])

    @property
    def is_on_scale(self) -> Array:
        """Columns by levels: whether the column's scale is long enough to have that level."""
        return np.arange(self.n_levels.max()) < self.n_levels[:, None]

    def code(self, S: TableLike) -> Array:
        """The table as int8 codes: -1 and +1 for spins, or else levels from 1. Missing is 0."""
        return self.schema.spins(S) if self.are_spins else self.schema.levels(S)

    def uncoupled(self, data: Dataset) -> Parameters:
        """The fit of these rows with no couplings."""
        if self.are_spins:
            return SpinParameters.uncoupled(data.independent_fields())
        return OrdinalParameters.uncoupled(data.level_counts(self.n_levels.max()))
