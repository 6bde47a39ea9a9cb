"""Sums over a machine's states. The gradient of the error is a free phase less a clamped one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import logsumexp

from shoal._checks import Array
from shoal._native import core
from shoal.boltzmann.inference import Chains, FreeUnits
from shoal.boltzmann.states import all_spins

# From one fixed start, mean field finds the wanted state long before that state is the likeliest,
# and learning stops with a wrong machine. Random starts expose its competitors.
N_RESTARTS = 16


@dataclass(frozen=True)
class Sums:
    log_partitions: Array  # for each row; NaN from Gibbs sampling
    means: Array  # rows by units
    pair_sums: Array  # the sum over the rows of count * <s_i s_j>; the diagonal means nothing

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(
            self.log_partitions - other.log_partitions,
            self.means - other.means,
            self.pair_sums - other.pair_sums,
        )


# Takes the couplings, the fields (rows by units) and each row's count.
Phase: TypeAlias = Callable[[Array, Array, Array], Sums]


def uncoupled(couplings: Array, fields: Array, counts: Array) -> Sums:
    size = abs(fields)
    logs = size + np.log1p(np.exp(-2 * size))
    return Sums(logs.sum(axis=1), np.tanh(fields), np.zeros(couplings.shape))


def clamped(hidden: Phase, values: Array, couplings: Array, fields: Array, counts: Array) -> Sums:
    """The last units have these values in each row, and `hidden` sums over the others."""
    n = len(couplings) - values.shape[1]
    pull = values @ couplings[n:]
    log_weights = np.einsum("ij,ij->i", fields[:, n:] + pull[:, n:] / 2, values)
    if n == 0:
        return Sums(log_weights, values, (counts * values.T) @ values)
    inner = hidden(couplings[:n, :n], fields[:, :n] + pull[:, :n], counts)
    means = np.hstack([inner.means, values])
    pair_sums = (counts * means.T) @ means
    pair_sums[:n, :n] = inner.pair_sums
    return Sums(log_weights + inner.log_partitions, means, pair_sums)


def listed(
    states: Array,
    n_threads: int,
    couplings: Array,
    fields: Array,
    counts: Array,
    observed: Array | None = None,
) -> Sums:
    """Exact, over these states of the outputs, with uncoupled hidden units.

    If `observed` numbers a state for each row, the phase that is clamped to it is subtracted.
    """
    numbers = np.empty(0, np.int64) if observed is None else observed
    return Sums(*core.listed_moments(couplings, fields, states, numbers, counts, n_threads))


def mixed(states: Array, hidden: Phase, couplings: Array, fields: Array, counts: Array) -> Sums:
    """The same with any hidden units."""

    def given(state: Array, shares: Array) -> Sums:
        return clamped(hidden, np.tile(state, (len(fields), 1)), couplings, fields, shares * counts)

    logs = np.array([given(state, np.ones(1)).log_partitions for state in states])
    log_partitions = logsumexp(logs, axis=0)
    means, pair_sums = np.zeros(fields.shape), np.zeros(couplings.shape)
    for state, shares in zip(states, np.exp(logs - log_partitions), strict=True):
        part = given(state, shares)
        means += shares[:, None] * part.means
        pair_sums += part.pair_sums
    return Sums(log_partitions, means, pair_sums)


@dataclass(frozen=True)
class Inferred:
    """A phase by any method of `BoltzmannMachine.moments`, with fresh random numbers each time."""

    method: str
    rng: np.random.Generator
    n_threads: int
    n_responding: int | None = None  # linear response corrects only pairs among so many first units

    def __call__(self, couplings: Array, fields: Array, counts: Array) -> Sums:
        approximate = self.method not in ("exact", "gibbs")
        moments = FreeUnits(couplings, fields, "spin", 1.0).moments(
            self.method,
            self.n_threads,
            chains=Chains(n_samples=256, n_chains=32, burn_in=10, thin=1, rng=self.rng),
            tol=1e-6,
            restarts=_restarts(self.rng, len(couplings)) if approximate else None,
        )
        pair_sums = np.tensordot(counts, moments.pairs, 1)
        if (n := self.n_responding) is not None:
            pair_sums[n:] = (counts * moments.means[:, n:].T) @ moments.means
            pair_sums[:, n:] = pair_sums[n:].T
        return Sums(moments.log_partitions, moments.means, pair_sums)


@dataclass(frozen=True)
class Variational:
    """Mean field's or TAP's log Z, with its own derivatives as moments, as a line search needs."""

    method: str
    seed: int
    n_threads: int

    def __call__(self, couplings: Array, fields: Array, counts: Array) -> Sums:
        # These stay the same for the whole fit, so a competitor that they miss is missed for good.
        restarts = _restarts(np.random.default_rng(self.seed), len(couplings), 4 * N_RESTARTS)
        moments = FreeUnits(couplings, fields, "spin", 1.0).moments(
            self.method, self.n_threads, with_pairs=False, tol=1e-8, restarts=restarts
        )
        pair_sums = (counts * moments.means.T) @ moments.means
        if self.method == "tap":
            variances = 1 - moments.means**2
            pair_sums += couplings * ((counts * variances.T) @ variances)
        return Sums(moments.log_partitions, moments.means, pair_sums)


def _restarts(rng: np.random.Generator, n_units: int, most: int = N_RESTARTS) -> Array:
    """Every state if there are no more than `most`, and else that many random ones."""
    if 2**n_units <= most:
        return (all_spins(n_units) + 1) / 2
    return rng.integers(2, size=(most, n_units)).astype(float)
