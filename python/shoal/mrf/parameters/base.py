"""What a fit by pseudo-likelihood, and an analysis of the graph, may ask of any parameters."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.mrf.parameters.layout import Layout

IMPUTING_SWEEPS = 10


class Moments(NamedTuple):
    """Of the nodes' statistics in some complete rows, each given the rest of its row."""

    statistics: Array  # All three are rows by statistics.
    means: Array
    variances: Array


class Parameters(ABC):
    """Rows and states hold the codes of the network's columns, with 0 for a missing value.

    A `base` stands for independent units, and is shaped like the thresholds.
    """

    thresholds: Array  # columns by levels
    couplings: Array  # of the layout's statistics: symmetric, and zero within a column
    layout: Layout

    @abstractmethod
    def pack(self) -> Array:
        """The units' own parameters, and then the couplings, as one vector."""

    @abstractmethod
    def with_couplings(self, couplings: Array) -> Self: ...

    @abstractmethod
    def advance(self, rows: Array, states: Array, n_sweeps: int, seed: int, n_threads: int) -> None:
        """Gibbs sweeps of each state, in place, and only where its row is missing."""

    @abstractmethod
    def draw_independent(self, base: Array, rows: Array, rng: np.random.Generator) -> Array:
        """The rows, with each missing value drawn from the base."""

    @property
    def n_units(self) -> int:
        return self.layout.n_nodes

    @property
    def edges(self) -> Array:
        """For each pair of nodes, whether they are coupled."""
        return self.layout.by_pairs(self.couplings != 0) > 0

    def within(self, support: Array) -> Self:
        """Without the couplings of the other pairs of nodes."""
        return self.with_couplings(self.couplings * self.layout.by_statistics(support))

    def moments(self, rows: Array) -> Moments:
        layout, model = self.layout, core.mixed.Model(self.thresholds, self.couplings)
        kernel = core.mixed.Conditionals(rows, np.ones(len(rows)), layout.native())
        parts = layout.statistics(rows), *kernel.moments(model)
        return Moments(*(part[:, layout.of_nodes] for part in parts))

    def rests(self, rows: Array) -> tuple[Array, Array]:
        """Complete rows' statistics, and what the rest of its row multiplies each one by."""
        statistics = self.layout.statistics(rows)
        return statistics, statistics @ self.couplings

    def impute(self, base: Array, rows: Array, rng: np.random.Generator, n_threads: int) -> Array:
        """The rows, with each missing value drawn given the rest of its row."""
        states, is_partial = rows.copy(), ~rows.all(axis=1)
        if is_partial.any():
            drawn = self.draw_independent(base, rows[is_partial], rng)
            self.advance(rows[is_partial], drawn, IMPUTING_SWEEPS, new_seed(rng), n_threads)
            states[is_partial] = drawn
        return states


def new_seed(rng: np.random.Generator) -> int:
    """For a kernel's own random streams."""
    return int(rng.integers(2**62))


def upper(n_units: int) -> Array:
    """A mask of the pairs with i < j, in the order of `numpy.triu_indices`."""
    return ~np.tri(n_units, dtype=bool)


def symmetric(pairs: Array, n_units: int) -> Array:
    """The matrix, with a zero diagonal, that has these entries at `upper`."""
    half = np.zeros((n_units, n_units))
    half[upper(n_units)] = pairs
    return half + half.T
