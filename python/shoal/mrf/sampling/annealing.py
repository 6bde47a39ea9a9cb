"""The path from independent units to the model, and annealed importance sampling along it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import logsumexp

from shoal._checks import Array
from shoal._native import core
from shoal.mrf.parameters import Parameters

_N_SCOUTS, _N_SCOUT_SWEEPS = 64, 4


@dataclass(frozen=True)
class Annealed:
    """For each row, over its missing values."""

    log_partitions: Array
    errors: Array  # their standard errors
    means: Array  # rows by units; empty unless asked for
    mean_errors: Array  # the largest standard error among each row's means


@dataclass(frozen=True)
class Path:
    """At beta = 0 the units are independent, with the fields `base`. At 1 they are the model."""

    model: Parameters
    base: Array
    betas: Array
    distances: Array  # to each beta: the integral of the log weight's spread

    @classmethod
    def scout(
        cls, model: Parameters, base: Array, rng: np.random.Generator, n_threads: int
    ) -> Self:
        """One quick pass, which measures where the distribution changes fast."""
        whole, native = np.zeros((1, len(base)), np.int8), model.native()
        states = _from_base(base, whole.repeat(_N_SCOUTS, axis=0), rng)
        slope = replace(model, fields=model.fields - base)
        betas, distances = [0.0], [0.0]
        while (beta := betas[-1]) < 1:
            spread = max(slope.log_weights(states).std(), 1e-9)
            step = min(max(0.5 / spread, beta / 50), 0.1, beta or 1, 1 - beta)
            betas.append(1.0 if beta + step > 1 - 1e-9 else beta + step)
            distances.append(distances[-1] + max(step * spread, 0.02))
            path = core.Path(base, np.full(_N_SCOUT_SWEEPS, betas[-1]), rng.integers(2**62))
            core.anneal(native, path, whole, states, False, n_threads)
        return cls(model, base, np.array(betas), np.array(distances))

    def spaced(self, n_steps: int) -> Array:
        """n_steps + 1 betas from 0 to 1, equally far apart."""
        return np.interp(
            np.linspace(0, self.distances[-1], n_steps + 1), self.distances, self.betas
        )

    def run(
        self,
        rows: Array,
        n_chains: int,
        n_steps: int,
        rng: np.random.Generator,
        n_threads: int,
        *,
        with_means: bool = False,
    ) -> tuple[Array, Array, Array]:
        """Each chain's log Z over its row's missing values, its last state, and its means.

        For the means, it makes `n_steps` more sweeps at beta = 1.
        """
        betas = np.r_[self.spaced(n_steps)[1:], np.ones(n_steps if with_means else 0)]
        states = _from_base(self.base, rows.repeat(n_chains, axis=0), rng)
        path = core.Path(self.base, betas, rng.integers(2**62))
        logs, means = core.anneal(self.model.native(), path, rows, states, with_means, n_threads)
        starts = (rows == 0) @ np.logaddexp(self.base, -self.base)
        return logs + starts.repeat(n_chains), states, means

    def anneal(
        self,
        rows: Array,
        n_chains: int,
        n_steps: int,
        rng: np.random.Generator,
        n_threads: int,
        *,
        with_means: bool,
    ) -> Annealed:
        logs, _, means = self.run(rows, n_chains, n_steps, rng, n_threads, with_means=with_means)
        logs = logs.reshape(len(rows), n_chains)
        totals = logsumexp(logs, axis=1)
        shares = np.exp(logs - totals[:, None])
        errors, mean_errors = np.sqrt(n_chains) * shares.std(axis=1, ddof=1), np.zeros(len(rows))
        if with_means:
            each = means.reshape(len(rows), n_chains, -1)
            means = np.einsum("rc,rcu->ru", shares, each)
            variances = np.einsum("rc,rcu->ru", shares**2, (each - means[:, None]) ** 2)
            # If one chain holds nearly all the weight, there is no spread to measure.
            mean_errors = np.where(shares.max(axis=1) > 0.5, 1, np.sqrt(variances.max(axis=1)))
        return Annealed(totals - np.log(n_chains), errors, means, mean_errors)


def _from_base(base: Array, rows: Array, rng: np.random.Generator) -> Array:
    states = rows.copy()
    missing = np.nonzero(rows == 0)
    _, units = missing
    states[missing] = np.where(rng.uniform(-1, 1, len(units)) < np.tanh(base)[units], 1, -1)
    return states
