"""Moments of a machine's free units, for a batch of clamped patterns, from the C++ kernels."""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.annealing.quadratic import Weights
from shoal.boltzmann.weights import MOST_DENSE_UNITS, as_dense

METHODS = ("exact", "gibbs", "mean_field", "linear_response", "tap")
MOST_ENUMERATED_UNITS: int = core.MOST_ENUMERATED_UNITS
MOST_SWEEPS = 1000
TOLERANCE = 1e-10

_STATUS_NAMES = np.array([core.Status(code).name for code in range(len(core.Status.__members__))])


@dataclass(frozen=True)
class Chains:
    """How to run Gibbs chains for each pattern. `initial` is chains by free units, true for on."""

    n_samples: int
    n_chains: int
    burn_in: int
    thin: int
    rng: np.random.Generator
    initial: Array | None = None

    def plan(self) -> core.GibbsPlan:
        """The kernel's form, with a fresh seed."""
        seed = int(self.rng.integers(2**64, dtype=np.uint64))
        initial = np.empty((0, 0)) if self.initial is None else self.initial
        return core.GibbsPlan(
            self.n_samples, self.n_chains, self.burn_in, self.thin, seed, initial.astype(np.uint8)
        )


@dataclass(frozen=True)
class FreeMoments:
    means: Array  # patterns by units
    pairs: Array  # patterns by units by units; empty if they were not asked for
    status: Array  # a name for each pattern
    log_partitions: Array  # log Z, or the method's estimate of it; NaN from "gibbs"


@dataclass(frozen=True)
class FreeUnits:
    """The units that are not clamped. Each pattern of clamped units is one row of `biases`."""

    weights: Weights
    biases: Array
    coding: str
    temperature: float

    @property
    def n_units(self) -> int:
        return self.biases.shape[1]

    def for_method(self, method: str) -> "FreeUnits":
        """Linear response and TAP's pairs need dense weights. A larger TAP gives only means."""
        if method == "linear_response" or (method == "tap" and self.n_units <= MOST_DENSE_UNITS):
            advice = "The means alone come from 'mean_field', 'tap' or 'gibbs'."
            return replace(self, weights=as_dense(self.weights, "Linear response", advice))
        return self

    def moments(
        self,
        method: str,
        n_threads: int,
        *,
        with_pairs: bool = True,
        chains: Chains | None = None,
        max_iter: int = MOST_SWEEPS,
        tol: float = TOLERANCE,
        restarts: Array | None = None,
    ) -> FreeMoments:
        """`chains` is for "gibbs", and the arguments after it for the mean-field methods.

        Each row of `restarts` is one more set of probabilities to iterate from, besides all 1/2.
        The fixed point with the lowest free energy is kept, and TAP starts from mean field's.
        """
        if method == "exact":
            means, pairs, status, log_z = core.exact_moments(
                self._enumerable(), with_pairs, n_threads
            )
        elif method == "gibbs":
            assert chains is not None
            means, pairs, status, log_z = core.gibbs_moments(
                self.native(), chains.plan(), with_pairs, n_threads
            )
        else:
            plan = core.MeanFieldPlan(
                getattr(core.Approximation, method),
                max_iter,
                tol,
                np.empty((0, 0)) if restarts is None else restarts,
            )
            means, pairs, status, log_z = core.approximate_moments(
                self.native(), plan, with_pairs, n_threads
            )
        side = self.n_units if with_pairs else 0
        pairs = pairs.reshape(len(means), side, side)
        return FreeMoments(means, pairs, _STATUS_NAMES[status], log_z)

    def largest_energy(self) -> float:
        """A bound on |E| / T over all patterns and states."""
        return (abs(self.weights).sum() + abs(self.biases).sum(axis=1).max()) / self.temperature

    def log_partition(self, n_threads: int) -> Array:
        return core.log_partition(self._enumerable(), n_threads)

    def sample_into(self, samples: Array, columns: Array, chains: Chains, n_threads: int) -> None:
        """Fills these columns of `samples`, which is patterns by samples by all units."""
        rows = samples.reshape(-1, samples.shape[-1])
        core.sample(self.native(), chains.plan(), columns, rows, n_threads)

    def native(self) -> core.Machine | core.SparseMachine:
        """The kernels' form of the machine."""
        coding = getattr(core.Coding, self.coding)
        w = self.weights
        if isinstance(w, np.ndarray):
            return core.Machine(w, self.biases, coding, self.temperature)
        return core.SparseMachine(
            w.indptr, w.indices, w.data, self.biases, coding, self.temperature
        )

    def _enumerable(self) -> core.Machine:
        if self.n_units > MOST_ENUMERATED_UNITS:
            raise ValueError(
                f"exact enumeration takes at most {MOST_ENUMERATED_UNITS} free units, not "
                f"{self.n_units}. Clamp more, or use a method such as 'gibbs' or 'tap'."
            )
        weights = self.weights if isinstance(self.weights, np.ndarray) else self.weights.toarray()
        return core.Machine(
            weights, self.biases, getattr(core.Coding, self.coding), self.temperature
        )
