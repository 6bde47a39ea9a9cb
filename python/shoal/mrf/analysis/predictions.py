"""An Ising model's side of the fit check: exact for few units, and else from its samples."""

from collections.abc import Hashable
from functools import cache, partial

import numpy as np
from scipy.special import softmax

from shoal._checks import Array
from shoal._warnings import warn
from shoal.boltzmann.states import spins_of
from shoal.mrf.analysis import fit_check, landscape
from shoal.mrf.dataset import Dataset
from shoal.mrf.fitting.completion import Completer
from shoal.mrf.observations import Observations
from shoal.mrf.sampling import draws
from shoal.mrf.sampling.distribution import Distribution


def check(
    distribution: Distribution,
    data: Observations,
    names: tuple[Hashable, ...],
    was_fitted: bool,
    n_threads: int,
) -> fit_check.FitCheck:
    """`was_fitted` says that these are the training rows, which flatter the model."""
    model, rng = distribution.model, np.random.default_rng([distribution.seed, 3])
    completed, exact = data, None
    if data.n_missing.any():
        completer = Completer(Dataset.of(data, n_threads), rng)
        completer.complete(model, 4)  # The chains forget their start.
        completed = completer.complete(model, 4).collect()
    if data.n_units <= landscape.MOST_UNITS:
        chances = softmax(-landscape.all_energies(model))
        rows = spins_of(rng.choice(len(chances), fit_check.N_SAMPLES, p=chances), data.n_units)
        exact = partial(_exact_statistics, chances)
    else:
        rows = rng.permutation(checked_draws(distribution, fit_check.N_SAMPLES, rng, n_threads))

    def log_likelihoods(spins: Array) -> Array:
        return model.log_weights(spins) - log_z()

    log_z = cache(lambda: distribution.log_partition("auto", n_threads).value)
    n_pairs = int(np.count_nonzero(model.couplings)) // 2 if was_fitted else None
    prediction = fit_check.Prediction(rows, log_likelihoods, n_pairs, exact)
    return fit_check.compare(data, completed, prediction, names)


def checked_draws(
    distribution: Distribution, n_samples: int, rng: np.random.Generator, n_threads: int
) -> Array:
    """Row r is from chain r % 32."""
    plan = draws.Plan(n_samples)
    rows, diagnostics = draws.draw(distribution.model, distribution.base, plan, rng, n_threads)
    if not diagnostics.mixed:
        warn(f"The model's statistics are unreliable, as its chains are {diagnostics}.")
    return rows


def _exact_statistics(chances: Array, triples: Array) -> fit_check.Statistics:
    """From the probability of every state, whose Walsh-Hadamard transform holds every moment."""
    n_units = len(chances).bit_length() - 1
    moments = chances.copy()
    for bit in range(n_units):
        off, on = moments.reshape(-1, 2, 2**bit).swapaxes(0, 1)
        off += on
        on *= 2
        on -= off
    bits = 1 << np.arange(n_units)[::-1]
    means, pairs = moments[bits], moments[bits[:, None] ^ bits]
    a, b, c = triples.T
    triplets = moments[bits[triples].sum(axis=1)] + 2 * means[a] * means[b] * means[c]
    triplets -= means[a] * pairs[b, c] + means[b] * pairs[a, c] + means[c] * pairs[a, b]
    active = np.bincount(landscape.all_n_active(n_units), chances)
    return fit_check.Statistics(means, pairs, active, triplets)
