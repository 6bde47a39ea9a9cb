"""The path from independent units to the model, and annealed importance sampling along it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logsumexp

from shoal._checks import Array
from shoal.mrf.parameters.base import new_seed
from shoal.mrf.parameters.joint import JointParameters

_N_PILOT_CHAINS, _N_PILOT_SWEEPS = 64, 4


@dataclass(frozen=True)
class Path:
    """At beta = 0 the units are independent, with the thresholds `base`. 1 gives the model."""

    model: JointParameters
    base: Array
    betas: Array
    distances: Array  # the thermodynamic length up to each beta

    @classmethod
    def pilot(
        cls, model: JointParameters, base: Array, rng: np.random.Generator, n_threads: int
    ) -> Self:
        """One quick pass, which measures where the distribution changes fast."""
        states = model.draw_independent(base, model.blank(_N_PILOT_CHAINS), rng)
        betas, distances, units = [0.0], [0.0], np.arange(model.n_units)
        while (beta := betas[-1]) < 1:
            slopes = model.log_weights(states) - base[units, model.places(states)].sum(axis=1)
            spread = max(slopes.std(), 1e-9)
            step = min(max(0.5 / spread, beta / 50), 0.1, beta or 1, 1 - beta)
            betas.append(1.0 if beta + step > 1 - 1e-9 else beta + step)
            distances.append(distances[-1] + max(step * spread, 0.02))
            held = np.full(_N_PILOT_SWEEPS, betas[-1])
            model.anneal(model.blank(), states, base, held, new_seed(rng), n_threads)
        return cls(model, base, np.array(betas), np.array(distances))

    def spaced(self, n_steps: int) -> Array:
        """n_steps + 1 betas from 0 to 1, equally far apart."""
        return np.interp(
            np.linspace(0, self.distances[-1], n_steps + 1), self.distances, self.betas
        )

    def ladder(self) -> Array:
        """Betas near enough to one another for parallel tempering's replicas to swap."""
        return self.spaced(int(1.25 * self.distances[-1]) + 1)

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
        betas = np.r_[self.spaced(n_steps)[1:], np.ones(n_steps if with_means else 0)]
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
