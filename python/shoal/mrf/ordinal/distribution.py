"""Probabilities and samples under a fitted ordinal model: exact where that is quick."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logsumexp

from shoal._checks import Array
from shoal._native import core
from shoal._slices import slices
from shoal._warnings import warn
from shoal.boltzmann.inference import Chains
from shoal.mrf.items.chains import ItemSampler
from shoal.mrf.items.exact import n_completions
from shoal.mrf.items.parameters import ItemParameters
from shoal.mrf.observations import distinct
from shoal.mrf.sampling.mixing import LEAST_DRAWS, Diagnostics, Run
from shoal.mrf.sampling.partition import Estimate

# Sums of more states than these are annealed: for log Z, and for one row's missing answers.
_MOST_SUMMED_STATES, _MOST_SUMMED_COMPLETIONS = 2**23, 2**16
_N_CHAINS, _STEPS, _ERROR = 128, (256, 1024, 4096, 16384), 0.02
_N_ROW_CHAINS, _ROW_STEPS, _ROW_ERROR = 32, (64, 256, 1024, 4096), 0.1
_N_SAMPLING_CHAINS, _BURN_IN, _THINS = 32, 100, (4, 32, 256)


@dataclass(frozen=True)
class ItemDistribution:
    """The same question always gets the same answer: each one draws afresh from `seed`."""

    model: ItemParameters
    base: Array  # the log probabilities of independent items that are near the model
    seed: int
    _known: dict[str, Estimate] = field(default_factory=dict, repr=False)

    def log_partition(self, n_threads: int) -> Estimate:
        """Of the model in its centred form."""
        if "log_z" not in self._known:
            self._known["log_z"] = self._find_log_partition(n_threads)
        estimate = self._known["log_z"]
        if estimate.standard_error > 0.25:
            warn(
                f"log Z, and so each score, is uncertain by {estimate.standard_error:.2g} or more."
            )
        return estimate

    def log_likelihoods(self, rows: Array, log_z: float, n_threads: int) -> tuple[Array, Array]:
        """Each row's, with its missing answers summed out, and the error that those sums add."""
        firsts, row_of = distinct(rows)
        rows, rng = rows[firsts], np.random.default_rng([self.seed, 2])
        logs, errors = np.full(len(rows), log_z), np.zeros(len(rows))
        is_summed = n_completions(rows, self.model.is_taken.sum(axis=1)) <= _MOST_SUMMED_COMPLETIONS
        logs[is_summed] = self._sum(rows[is_summed], n_threads)
        left = np.flatnonzero(~is_summed & rows.any(axis=1))
        for n_steps in _ROW_STEPS:
            for part in (left[some] for some in slices(len(left), 128)):
                logs[part], errors[part] = self._anneal(
                    rows[part], _N_ROW_CHAINS, n_steps, rng, n_threads
                )
            left = left[errors[left] > _ROW_ERROR]
        if len(left):
            warn(
                f"The probabilities of {len(left):,} distinct rows that lack many answers are "
                f"uncertain: the standard error is up to {errors.max():.2g} in the logarithm."
            )
        return np.minimum(logs - log_z, 0)[row_of], errors[row_of]

    def draw(
        self,
        n_samples: int,
        rng: np.random.Generator,
        n_threads: int,
        report: Callable[[str], object] = lambda text: None,
    ) -> tuple[Array, Diagnostics]:
        """Chains from scattered starts, which run for longer until they mix, or else warn."""
        sampler, n_chains = ItemSampler(self.model, n_threads), _N_SAMPLING_CHAINS
        n_kept = -(-n_samples // n_chains)
        stride = -(-LEAST_DRAWS // n_kept)
        for thin in _THINS:
            report(f"thin={thin * stride}")
            n_rows, starts = n_kept * stride * n_chains, sampler.far_states(n_chains, rng)
            rows = sampler.run(Chains(n_rows, n_chains, _BURN_IN * thin, thin, rng, starts))
            # As floats, two levels are not taken for spins.
            run = Run(rows.astype(np.float32), self.model.log_weights(rows), n_chains)
            if run.is_mixed:
                break
        kept, diagnostics = run.thinned(n_samples, stride, thin=thin)
        if not diagnostics.mixed:
            warn(f"The model's samples are unreliable, as its chains are {diagnostics}.")
        return kept.astype(np.int8), diagnostics

    def _find_log_partition(self, n_threads: int) -> Estimate:
        blank, rng = np.zeros((1, len(self.base)), np.int8), np.random.default_rng([self.seed, 1])
        if n_completions(blank, self.model.is_taken.sum(axis=1))[0] <= _MOST_SUMMED_STATES:
            return Estimate(float(self._sum(blank, n_threads)[0]), 0.0)
        last = Estimate(np.inf, 0.0)
        for n_steps in _STEPS:
            (value,), (error,) = self._anneal(blank, _N_CHAINS, n_steps, rng, n_threads)
            change = abs(value - last.value)
            agrees = change <= 3 * np.hypot(error, last.standard_error) + 1e-9
            last = Estimate(float(value), float(error))
            if agrees and error <= _ERROR:
                break
        return last if agrees else Estimate(last.value, float(change))

    def _sum(self, rows: Array, n_threads: int) -> Array:
        model, scores = self.model.native(), self.model.scores.native()
        return core.ordinal.sum_missing(model, scores, rows - 1, [], n_threads)[0]

    def _anneal(
        self, rows: Array, n_chains: int, n_steps: int, rng: np.random.Generator, n_threads: int
    ) -> tuple[Array, Array]:
        """Each row's log weight over its missing answers, and its standard error."""
        sampler, betas = ItemSampler(self.model, n_threads), np.linspace(0, 1, n_steps)
        states = sampler.start(rows).repeat(n_chains, axis=0)
        logs = sampler.anneal(rows, states, self.base, betas, rng)[1].reshape(len(rows), n_chains)
        totals = logsumexp(logs, axis=1)
        errors = np.sqrt(n_chains) * np.exp(logs - totals[:, None]).std(axis=1, ddof=1)
        return totals - np.log(n_chains) + (rows == 0) @ logsumexp(self.base, axis=1), errors
