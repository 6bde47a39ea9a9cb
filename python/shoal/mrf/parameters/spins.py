"""The parameters of a network whose columns are all binary."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from shoal._checks import Array, State
from shoal._native import core
from shoal._slices import row_slices
from shoal.boltzmann.inference import MOST_ENUMERATED_UNITS
from shoal.boltzmann.machine import BoltzmannMachine
from shoal.mrf.data.observations import Observations, n_active
from shoal.mrf.parameters.base import Moments, new_seed, symmetric, upper
from shoal.mrf.parameters.joint import JointParameters, Limits, MissingSums


class NotPairwiseError(ValueError, AttributeError):
    """A K-pairwise model was asked for a form that has only fields and couplings."""


@dataclass(frozen=True)
class SpinParameters(JointParameters):
    """log P(s) = fields.s + s'(couplings)s / 2 + potential[K] - log Z, with K units at +1.

    Gradients take this form too.
    """

    fields: Array
    couplings: Array
    potential: Array | None = None  # only a K-pairwise model has one

    limits = Limits(
        units=10_000,
        auto_fit_states=2**27,
        fit_states=2**33,
        summed_states=2**MOST_ENUMERATED_UNITS,
        imputed_entries=2**21,
        burn_in=500,
        thins=(1, 8),
    )
    codes = np.array([-1, 1], np.int8)
    level_scores = np.array([[-1.0, 1.0]])

    @classmethod
    def uncoupled(cls, fields: Array) -> Self:
        return cls(fields, np.zeros((len(fields), len(fields))))

    @classmethod
    def unpack(cls, x: Array, potential: Array | None = None) -> Self:
        n = int(np.sqrt(2 * len(x)))
        return cls(x[:n].copy(), symmetric(x[n:], n), potential)

    @classmethod
    def from_state(cls, state: State) -> tuple[Self, Array]:
        model = cls(state["fields"], state["couplings"], state.get("potential"))
        return model, as_thresholds(state["independent_fields"])

    def to_state(self, base: Array) -> State:
        potential = {} if self.potential is None else {"potential": self.potential}
        return {
            "fields": self.fields,
            "couplings": self.couplings,
            "independent_fields": as_fields(base),
            **potential,
        }

    def __reduce__(self) -> tuple[object, tuple[Array, Array | None]]:
        """Packed, they are half the size to send to a worker."""
        return SpinParameters.unpack, (self.pack(), self.potential)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.fields + other.fields, self.couplings + other.couplings)

    @cached_property
    def thresholds(self) -> Array:  # type: ignore[override]
        return as_thresholds(self.fields)

    def pack(self) -> Array:
        return np.concatenate([self.fields, self.couplings[upper(self.n_units)]])

    def with_packed(self, x: Array) -> Self:
        return self.unpack(x, self.potential)

    def is_free(self) -> Array:
        return np.ones(self.n_units * (self.n_units + 1) // 2, bool)

    def with_couplings(self, couplings: Array) -> Self:
        return replace(self, couplings=couplings)

    def at_temperature(self, temperature: float) -> Self:
        potential = None if self.potential is None else self.potential / temperature
        return type(self)(self.fields / temperature, self.couplings / temperature, potential)

    def part(self, units: Array) -> Self:
        return type(self)(self.fields[units], self.couplings[np.ix_(units, units)])

    def with_part(self, units: Array, part: Self) -> Self:
        """Any potential is moved along by the other units, which are taken to be constant."""
        fields, couplings, potential = self.fields.copy(), self.couplings.copy(), part.potential
        fields[units], couplings[np.ix_(units, units)] = part.fields, part.couplings
        if potential is not None:
            is_on = np.delete(self.fields, units) > 0
            potential = np.pad(potential, (is_on.sum(), (~is_on).sum()), "edge")
        return type(self)(fields, couplings, potential)

    def places(self, rows: Array) -> Array:
        return (rows > 0).view(np.int8)

    def scores(self, rows: Array) -> Array:
        return rows

    def moments(self, rows: Array) -> Moments:
        spins, rests = self.rests(rows)
        means = np.tanh(rests + self.fields)
        return Moments(spins, means, 1 - means**2)

    def rests(self, rows: Array) -> tuple[Array, Array]:
        spins = rows.astype(float)
        rests = spins @ self.couplings
        if self.potential is not None:
            rests += np.diff(self.potential)[n_active(rows)[:, None] - (rows > 0)] / 2
        return spins, rests

    def log_weights(self, rows: Array) -> Array:
        """A unit that is 0 is left out, and so is its row's potential. The kernels add the rest."""
        parts = (rows[some].astype(float) for some in row_slices(*rows.shape))
        logs = np.concatenate(
            [np.einsum("ij,ij->i", s @ self.couplings / 2 + self.fields, s) for s in parts]
        )
        if self.potential is not None:
            logs += np.where(rows.all(axis=1), self.potential[n_active(rows)], 0)
        return logs

    def feature_sums(self, rows: Observations, n_threads: int) -> Array:
        return SpinParameters(*rows.moments).pack() * rows.total

    def sum_missing(self, rows: Array, counts: Array | None, n_threads: int) -> MissingSums:
        logs, means, features, covariance = core.sum_missing(
            self.native(), rows, np.empty(0) if counts is None else counts, n_threads
        )
        known = self.log_weights(rows) if rows.any() else 0
        return MissingSums(logs + known, features, covariance, means)

    def log_partition(self, n_threads: int) -> float:
        if self.potential is None:
            return self.machine().log_partition(n_threads=n_threads)
        if (n := self.n_units) > MOST_ENUMERATED_UNITS:
            raise ValueError(f"an exact sum takes at most {MOST_ENUMERATED_UNITS} units, not {n:,}")
        return super().log_partition(n_threads)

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
    ) -> tuple[Array, Array | None]:
        path = core.Path(as_fields(base), betas, seed)
        logs, means = core.anneal(self.native(), path, rows, states, with_means, n_threads)
        # The kernel leaves out the observed units, and the constant in each unit's base.
        rest = self.log_weights(rows) - (rows == 0) @ base.mean(axis=1)
        return logs + rest.repeat(len(states) // len(rows)), means if with_means else None

    def advance(self, rows: Array, states: Array, n_sweeps: int, seed: int, n_threads: int) -> None:
        path = core.Path(self.fields, np.ones(n_sweeps), seed)
        core.anneal(self.native(), path, rows, states, False, n_threads)

    def run_chains(
        self,
        starts: Array,
        n_draws: int,
        burn_in: int,
        thin: int,
        rng: np.random.Generator,
        n_threads: int,
    ) -> Array:
        """All the sweeps are one call, on bit-packed chains."""
        if self.potential is None:
            return self.machine().sample(
                n_draws * len(starts),
                burn_in=burn_in,
                thin=thin,
                initial=starts,
                random_state=rng,
                n_threads=n_threads,
            )
        rows = self.blank(n_draws * len(starts))
        plan = core.ChainPlan(burn_in, n_draws, thin, new_seed(rng))
        core.run_chains(self.native(), plan, starts.copy(), rows, n_threads)
        return rows

    def temper(
        self,
        base: Array,
        betas: Array,
        n_chains: int,
        n_draws: int,
        burn_in: int,
        thin: int,
        rng: np.random.Generator,
        n_threads: int,
        *,
        with_slopes: bool = False,
    ) -> tuple[Array, Array]:
        """Parallel tempering: the samples at the last beta, and the slopes of `tempering.h`."""
        rows, path = (
            self.blank(n_draws * n_chains),
            core.Path(as_fields(base), betas, new_seed(rng)),
        )
        return rows, core.temper(
            self.native(), path, n_chains, burn_in, thin, rows, n_threads, with_slopes
        )

    def native(self) -> core.Ising:
        potential = np.empty(0) if self.potential is None else self.potential
        return core.Ising(self.couplings, self.fields, potential)

    def machine(self) -> BoltzmannMachine:
        """Without any potential."""
        return BoltzmannMachine(self.couplings, self.fields, coding="spin")


def as_thresholds(fields: Array) -> Array:
    return np.column_stack([-fields, fields])


def as_fields(thresholds: Array) -> Array:
    return (thresholds[:, 1] - thresholds[:, 0]) / 2
