"""The parameters of a network whose columns have any number of ordered levels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from shoal._checks import Array, State
from shoal._native import core
from shoal._slices import row_slices
from shoal.mrf.data.observations import Observations
from shoal.mrf.parameters.base import symmetric, upper
from shoal.mrf.parameters.joint import JointParameters, Limits, MissingSums
from shoal.mrf.parameters.layout import NEVER


@dataclass(frozen=True)
class OrdinalParameters(JointParameters):
    """Unit i at level k, counted from 0, has the score spacing * (k - centres[i]).

    Centres at the units' means keep the thresholds from depending much on the couplings. With two
    levels and a spacing of 2, the couplings are those of spins.
    """

    thresholds: Array
    couplings: Array
    centres: Array
    spacing: float = 1.0

    limits = Limits(
        units=300,  # Each keeps a Hessian, so memory grows with their cube.
        auto_fit_states=2**17,  # six items of six levels, or 16 of two
        fit_states=2**24,
        summed_states=2**23,
        imputed_entries=2**18,
        burn_in=400,
        thins=(4, 32, 256),
    )

    @classmethod
    def uncoupled(cls, counts: Array, spacing: float = 1.0) -> Self:
        """From how often each unit took each level."""
        counts = counts.copy()
        counts[~counts.any(axis=1), 0] = 1  # A resample may lack all of a unit's values.
        shares = counts / counts.sum(axis=1, keepdims=True)
        thresholds = np.log(shares, out=np.full(shares.shape, NEVER), where=shares > 0)
        centres = shares @ np.arange(shares.shape[1])
        return cls(thresholds, np.zeros((len(shares),) * 2), centres, spacing)

    @classmethod
    def from_state(cls, state: State) -> tuple[Self, Array]:
        model = cls(state["thresholds"], state["couplings"], state["centres"])
        return model, state["independent_thresholds"]

    def to_state(self, base: Array) -> State:
        return {
            "thresholds": self.thresholds,
            "couplings": self.couplings,
            "centres": self.centres,
            "independent_thresholds": base,
        }

    @cached_property
    def codes(self) -> Array:  # type: ignore[override]
        return np.arange(1, self.thresholds.shape[1] + 1, dtype=np.int8)

    @cached_property
    def level_scores(self) -> Array:  # type: ignore[override]
        return self.scores(self.codes[:, None]).T

    def uncentred_thresholds(self) -> Array:
        """The thresholds for the scores 0, 1, 2 and so on, with 0 for each lowest level."""
        shifts = self.spacing**2 * self.couplings @ self.centres
        plain = self.thresholds - shifts[:, None] * np.arange(self.thresholds.shape[1])
        return plain - plain[:, :1]

    def pack(self) -> Array:
        return np.r_[self.thresholds.ravel(), self.couplings[upper(self.n_units)]]

    def with_packed(self, x: Array) -> Self:
        own, pairs = np.split(x, [self.thresholds.size])
        couplings = symmetric(pairs, self.n_units)
        return replace(self, thresholds=own.reshape(self.thresholds.shape), couplings=couplings)

    def is_free(self) -> Array:
        """Each unit's largest threshold is held, since only their differences matter."""
        is_free = self.is_taken
        is_free[np.arange(self.n_units), self.thresholds.argmax(axis=1)] = False
        return np.r_[is_free.ravel(), np.ones(self.n_units * (self.n_units - 1) // 2, bool)]

    def with_couplings(self, couplings: Array) -> Self:
        return replace(self, couplings=couplings)

    def part(self, units: Array) -> Self:
        couplings = self.couplings[np.ix_(units, units)]
        return type(self)(self.thresholds[units], couplings, self.centres[units], self.spacing)

    def with_part(self, units: Array, part: Self) -> Self:
        thresholds, couplings = self.thresholds.copy(), self.couplings.copy()
        thresholds[units], couplings[np.ix_(units, units)] = part.thresholds, part.couplings
        return replace(self, thresholds=thresholds, couplings=couplings)

    def places(self, rows: Array) -> Array:
        return rows - 1

    def scores(self, rows: Array) -> Array:
        return np.where(rows == 0, 0, self.spacing * (rows - 1 - self.centres))

    def log_weights(self, rows: Array) -> Array:
        units, logs = np.arange(self.n_units), []
        for part in (rows[some] for some in row_slices(*rows.shape)):
            scores = self.scores(part)
            pairs = np.einsum("ij,ij->i", scores @ self.couplings, scores) / 2
            logs.append(self.thresholds[units, part - 1].sum(axis=1) + pairs)
        return np.concatenate(logs)

    def feature_sums(self, rows: Observations, n_threads: int) -> Array:
        return self.sum_missing(rows.codes, rows.counts, n_threads).features

    def sum_missing(self, rows: Array, counts: Array | None, n_threads: int) -> MissingSums:
        counts = np.empty(0) if counts is None else counts
        native, scores = self.native(), self.native_scores()
        return MissingSums(*core.ordinal.sum_missing(native, scores, rows - 1, counts, n_threads))

    def anneal(
        self,
        rows: Array,
        states: Array,
        base: Array,
        betas: Array,
        seed: int,
        n_threads: int,
        *,
        with_means: bool = False,
    ) -> tuple[Array, None]:
        path, levels = core.ordinal.Path(base, betas, seed), states - 1
        native, scores = self.native(), self.native_scores()
        logs = core.ordinal.anneal(native, scores, path, rows - 1, levels, n_threads)
        states[:] = levels + 1
        return logs, None

    def advance(self, rows: Array, states: Array, n_sweeps: int, seed: int, n_threads: int) -> None:
        self.anneal(rows, states, self.thresholds, np.ones(n_sweeps), seed, n_threads)

    def native(self) -> core.ordinal.Model:
        return core.ordinal.Model(self.thresholds, self.couplings)

    def native_scores(self) -> core.ordinal.Scores:
        return core.ordinal.Scores(self.centres, self.spacing)
