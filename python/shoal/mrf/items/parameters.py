"""An ordinal model's thresholds and couplings, in the centred form that the kernels take."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal._slices import row_slices
from shoal.mrf.parameters import upper

# The threshold of a level that an item never takes, or does not have.
NEVER: float = core.ordinal.NEVER


@dataclass(frozen=True)
class Scores:
    """Item i at level k, counted from 0, has the score spacing * (k - centres[i]).

    With two levels and a spacing of 2, the couplings are those of -1/+1 units.
    """

    centres: Array
    spacing: float = 1.0

    def of(self, rows: Array) -> Array:
        """For rows of levels counted from 1. A missing answer scores 0."""
        return np.where(rows == 0, 0, self.spacing * (rows - 1 - self.centres))

    def native(self) -> Any:
        return core.ordinal.Scores(self.centres, self.spacing)


@dataclass(frozen=True)
class ItemParameters:
    """log P(x) = the sum of thresholds[i, x_i] + v'(couplings)v / 2 - log Z, for the scores v."""

    thresholds: Array  # items by levels
    couplings: Array  # symmetric, with a zero diagonal
    scores: Scores

    @property
    def is_taken(self) -> Array:
        """For each item and level, whether it has any probability."""
        return self.thresholds > NEVER / 2

    def with_couplings(self, couplings: Array) -> Self:
        return type(self)(self.thresholds, couplings, self.scores)

    def pack(self) -> Array:
        return np.r_[self.thresholds.ravel(), self.couplings[upper(len(self.couplings))]]

    def native(self) -> Any:
        return core.ordinal.Model(self.thresholds, self.couplings)

    def log_weights(self, rows: Array) -> Array:
        """For complete rows of levels counted from 1."""
        items, logs = np.arange(len(self.couplings)), []
        for part in (rows[some] for some in row_slices(*rows.shape)):
            scores = self.scores.of(part)
            pairs = np.einsum("ij,ij->i", scores @ self.couplings, scores) / 2
            logs.append(self.thresholds[items, part - 1].sum(axis=1) + pairs)
        return np.concatenate(logs)

    def conditional_logs(self, rows: Array) -> Array:
        """Rows by items by levels: each level's log weight, given the rest of a complete row."""
        rests = self.scores.spacing * self.scores.of(rows) @ self.couplings
        return self.thresholds + rests[..., None] * np.arange(self.thresholds.shape[1])

    def plain_thresholds(self) -> Array:
        """The thresholds for the scores 0, 1, 2 and so on, with 0 for each lowest level."""
        shifts = self.scores.spacing**2 * self.couplings @ self.scores.centres
        plain = self.thresholds - shifts[:, None] * np.arange(self.thresholds.shape[1])
        return plain - plain[:, :1]
