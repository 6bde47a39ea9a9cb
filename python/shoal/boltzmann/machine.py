"""A Boltzmann machine with given weights, which are dense or sparse."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from shoal._checks import (
    Array,
    Seed,
    State,
    check_choice,
    check_finite,
    check_integer,
    check_number,
    check_random_state,
)
from shoal._progress import status
from shoal._threads import resolve_threads
from shoal._warnings import warn
from shoal.annealing import dimod_models
from shoal.annealing.schedule import Schedule
from shoal.annealing.search import Annealed, Search
from shoal.boltzmann import weights as matrices
from shoal.boltzmann.inference import (
    METHODS,
    MOST_SWEEPS,
    TOLERANCE,
    Chains,
    FreeMoments,
    FreeUnits,
)
from shoal.boltzmann.moments import Moments, describe_faults
from shoal.boltzmann.states import OFF, Clamp, check_values

DEFAULT_CHAINS = 64
DEFAULT_BURN_IN = 500
# Bounds on the sum of |parameters| / T: where squares could overflow, and where the rounding of an
# energy reaches about 1e-4 T.
_LARGEST_ENERGY = 1e100
_LARGEST_RESOLVED_ENERGY = 1e12
_MOST_ENTRIES = 2**33  # in the states that `anneal` returns


class BoltzmannMachine:
    """Binary units with P(s) proportional to exp(-E(s) / T), where E(s) = offset - s'Ws / 2 - b.s.

    A machine copies its arrays and never changes.

    Args:
        weights: the symmetric matrix W. In binary coding, half of its diagonal is moved into the
            biases, which keeps every energy. In spin coding the diagonal must be zero.
            A SciPy sparse matrix stays sparse, and time and memory are then linear in its entries.
        biases: the vector b; zero by default.
        coding: "binary" for units that are 0 or 1, "spin" for -1 or +1.
        temperature: T, above 0.
        offset: a constant in every energy, which changes no probability.
        labels: the units' names in `to_dimod`. By default they are numbered from 0.

    Example:
        >>> machine = BoltzmannMachine([[0, 1], [1, 0]], coding="spin")  # two spins that agree
        >>> float(machine.moments().pairs[0, 1].round(3))
        0.762
        >>> float(machine.anneal().energies[0])
        -1.0
    """

    # A machine that an earlier release pickled lacks these.
    _offset = 0.0
    _labels: tuple[Hashable, ...] | None = None

    def __init__(
        self,
        weights: Any,
        biases: ArrayLike | None = None,
        *,
        coding: str,
        temperature: float = 1.0,
        offset: float = 0.0,
        labels: Sequence[Hashable] | None = None,
    ) -> None:
        check_choice("coding", coding, OFF)
        self._coding = coding
        self._temperature = check_number("temperature", temperature, positive=True)
        w = matrices.check_square(weights)
        n_units = w.shape[0]
        b = np.zeros(n_units) if biases is None else check_finite("biases", biases)
        if b.shape != (n_units,):
            raise ValueError(f"biases must have shape ({n_units},), not {b.shape}")
        with np.errstate(over="ignore"):
            if not (abs(w).sum() + abs(b).sum()) / self._temperature <= _LARGEST_ENERGY:
                raise ValueError(
                    f"weights and biases over temperature must sum to at most {_LARGEST_ENERGY}"
                )
        self._weights = matrices.without_diagonal(w, coding)
        self._biases = b + w.diagonal() / 2
        if check_finite("offset", offset).ndim:
            raise ValueError("offset must be one number")
        self._offset = float(offset)
        self._labels = _check_labels(labels, n_units)

    @property
    def weights(self) -> Any:
        """Read-only, with a zero diagonal. It is a SciPy CSR array if it was given as sparse."""
        return matrices.read_only(self._weights)

    @property
    def biases(self) -> Array:
        """The vector b, which is read-only."""
        return matrices.read_only(self._biases)

    @property
    def coding(self) -> str:
        """Either "binary", for units that are 0 or 1, or "spin", for -1 or +1."""
        return self._coding

    @property
    def temperature(self) -> float:
        """The temperature T, by which energies are divided in the distribution."""
        return self._temperature

    @property
    def offset(self) -> float:
        """The constant in every energy."""
        return self._offset

    @property
    def labels(self) -> Sequence[Hashable]:
        """The units' names, or their numbers from 0 if none were given."""
        return self._labels or range(self.n_units)

    @property
    def n_units(self) -> int:
        """The number of units."""
        return len(self._biases)

    def __repr__(self) -> str:
        return (
            f"BoltzmannMachine({self.n_units} units, coding={self.coding!r}, "
            f"temperature={self.temperature!r})"
        )

    def to_state(self) -> State:
        """The machine as plain names and arrays, which is what `shoal.save` writes."""
        state: State = {
            "weights": matrices.to_state(self._weights),
            "biases": self.biases,
            "coding": self.coding,
            "temperature": self.temperature,
        }
        if self._offset or self._labels:
            state |= {"offset": self._offset, "labels": self._labels}
        return state

    @classmethod
    def from_state(cls, state: State) -> "BoltzmannMachine":
        """The machine that `to_state` describes."""
        return cls(
            matrices.from_state(state["weights"]),
            state["biases"],
            coding=state["coding"],
            temperature=state["temperature"],
            offset=state.get("offset", 0.0),
            labels=state.get("labels"),
        )

    @classmethod
    def from_dimod(cls, bqm: Any, *, temperature: float = 1.0) -> "BoltzmannMachine":
        """A sparse machine with a BinaryQuadraticModel's energies. Units follow `bqm.variables`."""
        return cls(**dimod_models.from_dimod(bqm), temperature=temperature)

    def to_dimod(self) -> Any:
        """A BinaryQuadraticModel with the same energies, which leave out the temperature.

        dimod's signs are the opposite of the weights' and the biases'.
        """
        return dimod_models.to_dimod(
            self._weights, self._biases, coding=self.coding, offset=self.offset, labels=self.labels
        )

    def energy(self, states: ArrayLike) -> Array:
        """E(s), not divided by the temperature, for states along the last axis."""
        s = check_values("states", states, self.coding)
        if s.shape[-1:] != (self.n_units,):
            raise ValueError(f"states must have {self.n_units} columns, but has shape {s.shape}")
        return self._offset - matrices.log_weights(self._weights, self._biases, s)

    def log_partition(self, *, n_threads: int | None = None) -> float:
        """The logarithm of the sum of exp(-E / T) over all states, for at most 30 units."""
        free = FreeUnits(self._weights, self._biases[None], self.coding, self.temperature)
        return (
            float(free.log_partition(resolve_threads(n_threads))[0])
            - self.offset / self.temperature
        )

    def to_coding(self, coding: str) -> "BoltzmannMachine":
        """The same distribution in another coding. Its energies differ by one constant."""
        check_choice("coding", coding, OFF)
        if coding == self.coding:
            return self
        totals = self._weights.sum(axis=1)
        if coding == "binary":
            weights, biases = 4 * self._weights, 2 * (self._biases - totals)
        else:
            weights, biases = self._weights / 4, self._biases / 2 + totals / 4
        return BoltzmannMachine(
            weights,
            biases,
            coding=coding,
            temperature=self.temperature,
            offset=self.offset,
            labels=self._labels,
        )

    def moments(
        self,
        method: str = "exact",
        *,
        clamp: Mapping[int, ArrayLike] | None = None,
        n_samples: int = 2**19,
        burn_in: int = DEFAULT_BURN_IN,
        max_iter: int = MOST_SWEEPS,
        tol: float = TOLERANCE,
        random_state: Seed = None,
        n_threads: int | None = None,
    ) -> Moments:
        """Means and pair moments. Any status but "converged" also gives a ConvergenceWarning.

        Args:
            method: "exact" (at most 30 free units), "gibbs", "mean_field", "linear_response" or
                "tap".
            clamp: {unit: value}, or {unit: vector} for a batch of patterns.
            n_samples: Gibbs draws for each pattern, which 64 chains share equally, rounding up.
            burn_in: the sweeps that each Gibbs chain discards.
            max_iter: the most sweeps of a mean-field or TAP iteration.
            tol: how closely each unit's probability must satisfy its equation in that iteration.
            random_state: a seed or a NumPy generator.
            n_threads: all cores by default. It never changes the result.
        """
        check_choice("method", method, METHODS)
        clamped = Clamp.parse(clamp, self.n_units, self.coding)
        n_samples = check_integer("n_samples", n_samples, 1, 2**31)
        burn_in = check_integer("burn_in", burn_in, 0)
        n_chains = min(n_samples, DEFAULT_CHAINS)
        free = self._condition(clamped).for_method(method)
        chains = Chains(n_samples, n_chains, burn_in, 1, check_random_state(random_state))
        compute = partial(
            free.moments,
            method,
            resolve_threads(n_threads),
            max_iter=check_integer("max_iter", max_iter, 1),
            tol=check_number("tol", tol),
        )
        find_pairs = None
        if sparse.issparse(self._weights):
            has_pairs = (
                method not in ("gibbs", "mean_field") and free.n_units <= matrices.MOST_DENSE_UNITS
            )
            again = replace(chains, rng=deepcopy(chains.rng))
            result = compute(with_pairs=has_pairs, chains=chains)
            find_pairs = partial(
                _sparse_pairs, self.n_units, result, partial(compute, chains=again)
            )
        else:
            result = compute(chains=chains)
        if faults := describe_faults(result.status):
            warn(f"The {method} moments are unreliable: {faults}.")
        if method == "exact" and free.largest_energy() > _LARGEST_RESOLVED_ENERGY:
            warn(
                "The weights or biases are so large beside the temperature that rounding hides "
                "small differences in energy.",
                RuntimeWarning,
            )
        return Moments(result, clamped, find_pairs)

    def sample(
        self,
        n_samples: int,
        *,
        n_chains: int | None = None,
        burn_in: int = DEFAULT_BURN_IN,
        thin: int = 1,
        clamp: Mapping[int, ArrayLike] | None = None,
        initial: ArrayLike | None = None,
        random_state: Seed = None,
        n_threads: int | None = None,
    ) -> Array:
        """Gibbs samples, as `n_samples` int8 rows. Row r is from chain r % n_chains.

        Args:
            n_samples: rows in all. A batch of patterns gives this many for each, on a first axis.
            n_chains: by default 64, or one for each row of `initial`.
            burn_in: the sweeps that each chain discards. A sweep updates every free unit in order.
            thin: the sweeps before each of a chain's samples.
            clamp: {unit: value}, or {unit: vector} for a batch of patterns.
            initial: one starting state, or one for each chain; random by default. Clamped values
                take precedence.
            random_state: a seed or a NumPy generator.
            n_threads: all cores by default. It never changes the result.
        """
        n_samples = check_integer("n_samples", n_samples, 1)
        clamped = Clamp.parse(clamp, self.n_units, self.coding)
        start = None if initial is None else check_values("initial", initial, self.coding)
        if n_chains is None:
            n_chains = len(start) if start is not None and start.ndim == 2 else DEFAULT_CHAINS
        n_chains = check_integer("n_chains", n_chains, 1)
        n_used = min(n_chains, n_samples)
        if start is not None:
            start = self._starts(start, n_chains)[:n_used, clamped.free]
        burn_in, thin = check_integer("burn_in", burn_in, 0), check_integer("thin", thin, 1)
        chains = Chains(n_samples, n_used, burn_in, thin, check_random_state(random_state), start)
        n_threads = resolve_threads(n_threads)

        samples = np.empty((len(clamped.values), n_samples, self.n_units), np.int8)
        values = clamped.values.astype(np.int8)[:, None]
        step = max(1, 2**24 // max(1, values.size))  # in pieces, so that Ctrl-C is heard
        for first in range(0, n_samples, step):
            samples[:, first : first + step, clamped.units] = values
        self._condition(clamped).sample_into(samples, clamped.free, chains, n_threads)
        return clamped.unbatch(samples)

    def anneal(
        self,
        n_reads: int = DEFAULT_CHAINS,
        *,
        n_sweeps: int = 1000,
        time_limit: float | None = None,
        beta_range: ArrayLike | None = None,
        initial: ArrayLike | None = None,
        verbose: bool = False,
        random_state: Seed = None,
        n_threads: int | None = None,
    ) -> Annealed:
        """Looks for low energies by simulated annealing. The machine's temperature plays no part.

        The result has `states` and `energies`, lowest first. Ctrl-C raises a KeyboardInterrupt
        whose `result` has the best so far.

        Args:
            n_reads: how many chains to cool, and how many states to return.
            n_sweeps: how often each chain visits every unit while it cools.
            time_limit: seconds to spend in all. Longer runs then follow the first, and the lowest
                different states of all runs are returned. A seed then no longer fixes them.
            beta_range: the first and the last value of 1 / temperature. By default they are chosen
                from what it costs to flip a unit in a few local minima.
            initial: one starting state, or one for each read; random by default.
            verbose: whether to show progress on standard error.
            random_state: a seed or a NumPy generator.
            n_threads: all cores by default. Without a time limit, it never changes the result.
        """
        deadline = None
        if time_limit is not None:
            deadline = time.monotonic() + check_number("time_limit", time_limit, positive=True)
        n_reads = check_integer("n_reads", n_reads, 1, _MOST_ENTRIES // self.n_units)
        n_sweeps = check_integer("n_sweeps", n_sweeps, 0)
        schedule = None if beta_range is None else Schedule.given(beta_range)
        starts = None
        if initial is not None:
            starts = self._starts(check_values("initial", initial, self.coding), n_reads)
        with status("annealing", verbose) as report:
            search = Search(
                FreeUnits(self._weights, self._biases[None], self.coding, 1.0),
                self._offset,
                n_reads=n_reads,
                rng=check_random_state(random_state),
                n_threads=resolve_threads(n_threads),
                report=report,
            )
            return search.run(n_sweeps, deadline, schedule, starts)

    def _starts(self, initial: Array, n_chains: int) -> Array:
        """Chains by units, true for on."""
        if initial.shape not in ((self.n_units,), (n_chains, self.n_units)):
            raise ValueError(
                f"initial must have shape ({self.n_units},) or ({n_chains}, {self.n_units}), "
                f"not {initial.shape}"
            )
        return np.broadcast_to(initial == 1, (n_chains, self.n_units))

    def _condition(self, clamp: Clamp) -> FreeUnits:
        weights, biases = self._weights, self._biases[None]
        if clamp.units.size:
            biases = biases[:, clamp.free] + clamp.values @ _part(weights, clamp.units, clamp.free)
            weights = _part(weights, clamp.free, clamp.free)
        return FreeUnits(weights, biases, self.coding, self.temperature)


def _part(weights: matrices.Weights, rows: Array, columns: Array) -> matrices.Weights:
    return weights[rows][:, columns] if sparse.issparse(weights) else weights[np.ix_(rows, columns)]


def _check_labels(labels: Sequence[Hashable] | None, n_units: int) -> tuple[Hashable, ...] | None:
    """None stands for the units' own numbers."""
    if labels is None:
        return None
    labels = tuple(labels)
    if not len(labels) == len(set(labels)) == n_units:
        raise ValueError(f"labels must be a different name for each of the {n_units:,} units")
    return None if labels == tuple(range(n_units)) else labels


def _sparse_pairs(n_units: int, found: FreeMoments, compute: Callable[[], FreeMoments]) -> Array:
    """The free units' pairs. If they were left out, the same computation is run again for them."""
    advice = "Use `means`, or multiply the columns that you need of `sample`."
    matrices.check_dense_size(n_units, "`pairs`", advice)
    return found.pairs if found.pairs.size else compute().pairs
