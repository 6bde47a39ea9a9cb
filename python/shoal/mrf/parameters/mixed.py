"""The parameters of a network whose columns may be of any kinds, beside covariates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.mrf.parameters.base import Parameters, new_seed
from shoal.mrf.parameters.layout import Layout


@dataclass(frozen=True)
class MixedParameters(Parameters):
    """cpp/shoal/mrf/mixed/model.h defines them. The codes are floats."""

    thresholds: Array
    couplings: Array
    layout: Layout

    def pack(self) -> Array:
        return np.r_[self.thresholds.ravel(), self.couplings.ravel()]

    def with_couplings(self, couplings: Array) -> Self:
        return replace(self, couplings=couplings)

    def advance(self, rows: Array, states: Array, n_sweeps: int, seed: int, n_threads: int) -> None:
        model = core.mixed.Model(self.thresholds, self.couplings)
        core.mixed.advance(self.layout.native(), model, rows, states, n_sweeps, seed, n_threads)

    def draw_independent(self, base: Array, rows: Array, rng: np.random.Generator) -> Array:
        is_continuous = self.layout.n_levels == 0
        independent = replace(self, thresholds=base, couplings=0 * self.couplings)
        states = np.ascontiguousarray(np.where((rows == 0) & ~is_continuous, 1.0, rows))
        independent.advance(rows, states, 1, new_seed(rng), 1)
        return states
