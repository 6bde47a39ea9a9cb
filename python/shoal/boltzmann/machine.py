"""A fully connected Boltzmann machine with given weights."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from shoal._checks import (
    Array,
    Seed,
    State,
    check_choice,
    check_finite,
    check_integer,
    check_number,
    check_random_state,
    refuse_entries,
)
from shoal._threads import resolve_threads
from shoal._warnings import warn
from shoal.boltzmann.inference import METHODS, MOST_SWEEPS, TOLERANCE, Chains, FreeUnits
from shoal.boltzmann.moments import Moments, describe_faults
from shoal.boltzmann.states import OFF, Clamp, check_values

DEFAULT_CHAINS = 64
DEFAULT_BURN_IN = 500
# Bounds on the sum of |parameters| / T: where squares could overflow, and where the rounding of an
# energy reaches about 1e-4 T.
_LARGEST_ENERGY = 1e100
_LARGEST_RESOLVED_ENERGY = 1e12


class BoltzmannMachine:
    """Binary units with P(s) proportional to exp(-E(s) / T), where E(s) = -s'Ws / 2 - b.s.

    A machine copies its arrays and never changes.

    Args:
        weights: the symmetric matrix W. In binary coding, half of its diagonal is moved into the
            biases, which keeps every energy. In spin coding the diagonal must be zero.
        biases: the vector b; zero by default.
        coding: "binary" for units that are 0 or 1, "spin" for -1 or +1.
        temperature: T, above 0.
    """

    def __init__(
        self,
        weights: ArrayLike,
        biases: ArrayLike | None = None,
        *,
        coding: str,
        temperature: float = 1.0,
    ) -> None:
        check_choice("coding", coding, OFF)
        self._coding = coding
        self._temperature = check_number("temperature", temperature, positive=True)
        w = check_finite("weights", weights)
        if w.ndim != 2 or w.shape[0] != w.shape[1] or w.size == 0:
            raise ValueError(f"weights must be a non-empty square matrix, but has shape {w.shape}")
        b = np.zeros(len(w)) if biases is None else check_finite("biases", biases)
        if b.shape != (len(w),):
            raise ValueError(f"biases must have shape ({len(w)},), not {b.shape}")
        with np.errstate(over="ignore"):
            if not (abs(w).sum() + abs(b).sum()) / self._temperature <= _LARGEST_ENERGY:
                raise ValueError(
                    f"weights and biases over temperature must sum to at most {_LARGEST_ENERGY}"
                )
        if coding == "spin" and w.diagonal().any():
            refuse_entries(
                "weights", w, np.diag(w.diagonal() != 0), "have a zero diagonal for spins"
            )
        self._weights = _symmetrise(w)
        self._biases = b + w.diagonal() / 2
        np.fill_diagonal(self._weights, 0)

    @property
    def weights(self) -> Array:
        return _read_only(self._weights)

    @property
    def biases(self) -> Array:
        return _read_only(self._biases)

    @property
    def coding(self) -> str:
        return self._coding

    @property
    def temperature(self) -> float:
        return self._temperature

    @property
    def n_units(self) -> int:
        return len(self._biases)

    def __repr__(self) -> str:
        return (
            f"BoltzmannMachine({self.n_units} units, coding={self.coding!r}, "
            f"temperature={self.temperature!r})"
        )

    def to_state(self) -> State:
        """The machine as plain names and arrays, which is what `shoal.save` writes."""
        return {
            "weights": self.weights,
            "biases": self.biases,
            "coding": self.coding,
            "temperature": self.temperature,
        }

    @classmethod
    def from_state(cls, state: State) -> "BoltzmannMachine":
        """The machine that `to_state` describes."""
        return cls(
            state["weights"],
            state["biases"],
            coding=state["coding"],
            temperature=state["temperature"],
        )

    def energy(self, states: ArrayLike) -> Array:
        """E(s), not divided by the temperature, for states along the last axis."""
        s = check_values("states", states, self.coding)
        if s.shape[-1:] != (self.n_units,):
            raise ValueError(f"states must have {self.n_units} columns, but has shape {s.shape}")
        return -np.sum((s @ self._weights / 2 + self._biases) * s, axis=-1)

    def log_partition(self, *, n_threads: int | None = None) -> float:
        """The logarithm of the sum of exp(-E / T) over all states, for at most 30 units."""
        free = FreeUnits(self._weights, self._biases[None], self.coding, self.temperature)
        return float(free.log_partition(resolve_threads(n_threads))[0])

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
        return BoltzmannMachine(weights, biases, coding=coding, temperature=self.temperature)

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
        free = self._condition(clamped)
        result = free.moments(
            method,
            resolve_threads(n_threads),
            chains=Chains(n_samples, n_chains, burn_in, 1, check_random_state(random_state)),
            max_iter=check_integer("max_iter", max_iter, 1),
            tol=check_number("tol", tol),
        )
        if faults := describe_faults(result.status):
            warn(f"The {method} moments are unreliable: {faults}.")
        if method == "exact" and free.largest_energy() > _LARGEST_RESOLVED_ENERGY:
            warn(
                "The weights or biases are so large beside the temperature that rounding hides "
                "small differences in energy.",
                RuntimeWarning,
            )
        return Moments(result, clamped)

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
            if start.shape not in ((self.n_units,), (n_chains, self.n_units)):
                raise ValueError(
                    f"initial must have shape ({self.n_units},) or ({n_chains}, {self.n_units}), "
                    f"not {start.shape}"
                )
            start = np.broadcast_to(start == 1, (n_chains, self.n_units))[:n_used, clamped.free]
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

    def _condition(self, clamp: Clamp) -> FreeUnits:
        weights, biases = self._weights, self._biases[None]
        if clamp.units.size:
            biases = biases[:, clamp.free] + clamp.values @ weights[np.ix_(clamp.units, clamp.free)]
            weights = weights[np.ix_(clamp.free, clamp.free)]
        return FreeUnits(weights, biases, self.coding, self.temperature)


def _symmetrise(w: Array) -> Array:
    """A copy without the asymmetry that rounding leaves. Anything more is an error."""
    asymmetry = w.T - w
    if asymmetry.any():
        wrong = abs(asymmetry) > 1e-6 * abs(w) + 1e-12 * abs(w).max()
        if wrong.any():
            i, j = np.unravel_index(wrong.argmax(), w.shape)
            raise ValueError(
                f"weights must be symmetric, but weights[{i}, {j}] is {w[i, j]} and "
                f"weights[{j}, {i}] is {w[j, i]}"
            )
    return np.ascontiguousarray(w / 2 + w.T / 2)


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
