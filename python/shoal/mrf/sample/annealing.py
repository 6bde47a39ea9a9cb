"""The path from independent units to the model, and annealed importance sampling along it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logsumexp

from shoal._checks import Array
from shoal.boltzmann.tempering import N_PILOT_CHAINS, N_PILOT_SWEEPS, Temperatures
from shoal.mrf.parameters.base import new_seed
from shoal.mrf.parameters.joint import JointParameters


@dataclass(frozen=True)
class Path:
    """At beta = 0 the units are independent, with the thresholds `base`. 1 gives the model."""

    model: JointParameters
    base: Array
    temperatures: Temperatures

    @classmethod
    def pilot(
        cls, model: JointParameters, base: Array, rng: np.random.Generator, n_threads: int
    ) -> Self:
        states = model.draw_independent(base, model.blank(N_PILOT_CHAINS), rng)

        def slopes() -> Array:
            of_base = base[np.arange(model.n_units), model.places(states)].sum(axis=1)
            return model.log_weights(states) - of_base

        def advance(beta: float) -> Array:
            held = np.full(N_PILOT_SWEEPS, beta)
            model.anneal(model.blank(), states, base, held, new_seed(rng), n_threads)
            return slopes()

        return cls(model, base, Temperatures.pilot(slopes(), advance))

    def run(
        self,
        rows: Array,
        n_chains: int,
        n_steps: int,
        rng: np.random.Generator,
        n_threads: int,
        *,
        with_means: bool = False,
    ) -> tuple[Array, Array, Array | None]:
        """Each chain's log weight over its row's missing values, its last state, and its means.

        For the means, it makes `n_steps` more sweeps at beta = 1.
        """
        model, base = self.model, self.base
        betas = np.r_[self.temperatures.spaced(n_steps)[1:], np.ones(n_steps if with_means else 0)]
        states = model.draw_independent(base, rows.repeat(n_chains, axis=0), rng)
        logs, means = model.anneal(
            rows, states, base, betas, new_seed(rng), n_threads, with_means=with_means
        )
        return logs + ((rows == 0) @ logsumexp(base, axis=1)).repeat(n_chains), states, means

    def sum_missing(
        self,
        rows: Array,
        n_chains: int,
        n_steps: int,
        rng: np.random.Generator,
        n_threads: int,
        *,
        with_means: bool,
    ) -> tuple[Array, Array, Array]:
        """Each row's log weight, a standard error, and its means, which are empty unless asked for.

        The error is that of the log weight, or else the largest of the means'.
        """
        logs, _, each = self.run(rows, n_chains, n_steps, rng, n_threads, with_means=with_means)
        logs = logs.reshape(len(rows), n_chains)
        totals = logsumexp(logs, axis=1)
        shares, totals = np.exp(logs - totals[:, None]), totals - np.log(n_chains)
        if each is None:
            return totals, np.sqrt(n_chains) * shares.std(axis=1, ddof=1), np.empty((len(rows), 0))
        each = each.reshape(len(rows), n_chains, -1)
        means = np.einsum("rc,rcu->ru", shares, each)
        variances = np.einsum("rc,rcu->ru", shares**2, (each - means[:, None]) ** 2)
        # If one chain holds nearly all the weight, there is no spread to measure.
        return totals, np.where(shares.max(axis=1) > 0.5, 1, np.sqrt(variances.max(axis=1))), means
