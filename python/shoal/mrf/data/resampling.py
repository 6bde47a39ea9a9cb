"""Draws new counts for a table's distinct rows: for the bootstrap, and for subsamples."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from shoal._checks import Array
from shoal.mrf.data.observations import Observations, distinct

LEAST_BLOCKS = 10


@dataclass(frozen=True)
class Resampler:
    """A case is what gets drawn whole: one row, or one block of rows.

    Attributes:
        rows: the distinct rows.
        members: distinct rows by kinds of case. It holds the counts in one case of that kind.
        copies: how many cases there are of each kind.
    """

    rows: Array
    members: sparse.csr_array
    copies: Array

    @classmethod
    def of_rows(cls, observations: Observations) -> Self:
        """A count that is not whole is shared between the nearest number of copies."""
        copies = np.maximum(observations.counts.round(), 1).astype(np.int64)
        if copies.sum() >= 10**9:
            raise ValueError("resampling takes under 10^9 rows, and a weight counts as that many")
        members = sparse.diags_array(observations.counts / copies).tocsr()
        return cls(observations.codes, members, copies)

    @classmethod
    def of_blocks(cls, rows: Array, counts: Array, labels: Array) -> Self:
        """Each row has the label of its block."""
        if pd.isna(labels).any():
            raise ValueError(f"blocks has no label for row {pd.isna(labels).argmax():,}")
        rows, block_of = rows[counts > 0], pd.factorize(labels[counts > 0])[0]
        if (n_blocks := block_of.max() + 1) < LEAST_BLOCKS:
            raise ValueError(
                f"resampling needs at least {LEAST_BLOCKS} blocks or weighted rows, not {n_blocks}"
            )
        firsts, row_of = distinct(rows)
        members = sparse.csr_array((counts[counts > 0], (row_of, block_of)))
        return cls(rows[firsts], members, np.ones(n_blocks, np.int64))

    @property
    def n_cases(self) -> int:
        return int(self.copies.sum())

    @property
    def counts(self) -> Array:
        return self.members @ self.copies

    def with_replacement(self, rng: np.random.Generator) -> Array:
        return self.members @ rng.multinomial(self.n_cases, self.copies / self.n_cases)

    def without_replacement(self, n_cases: int, rng: np.random.Generator) -> Array:
        return self.members @ rng.multivariate_hypergeometric(self.copies, n_cases)

    def reweighted(self, rng: np.random.Generator) -> Array:
        """Rubin's Bayesian bootstrap, in which no row ever drops out."""
        return self.members @ np.maximum(rng.gamma(self.copies), 1e-9)
