"""A model's side of the fit check: exact for few spins, and else from its samples."""

from functools import cache, partial

import numpy as np
from scipy.special import softmax

from shoal._checks import Array
from shoal.boltzmann.states import spins_of
from shoal.mrf.analysis import fit_check, landscape
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.fit.imputation import Completer
from shoal.mrf.fitted import FittedNetwork
from shoal.mrf.sample import draws


def check(fitted: FittedNetwork, data: Dataset, n_threads: int) -> fit_check.FitCheck:
    distribution, columns = fitted.distribution, fitted.columns
    model, rng = distribution.model, np.random.default_rng([distribution.seed, 3])
    completed = given = data.collect()
    if data.has_missing:
        completer = Completer(Dataset.of(given, n_threads), model, distribution.base, rng)
        completer.complete(model, 4)  # The chains forget their start.
        completed = completer.complete(model, 4).collect()
    if columns.are_spins and data.n_units <= landscape.MOST_UNITS:
        chances = softmax(-landscape.all_energies(fitted.spins))
        rows = spins_of(rng.choice(len(chances), fit_check.N_SAMPLES, p=chances), data.n_units)
        exact = partial(_exact_statistics, chances)
    else:
        rows, _ = draws.draw(distribution, draws.Plan(fit_check.N_SAMPLES), rng, n_threads)
        rows, exact = rng.permutation(rows), None
    log_z = cache(lambda: distribution.log_partition("auto", n_threads).value)
    prediction = fit_check.Prediction(
        rows=rows,
        log_likelihoods=lambda rows: model.log_weights(rows) - log_z(),
        n_fitted_pairs=(
            int(np.count_nonzero(model.couplings)) // 2 if fitted.was_fitted_to(data) else None
        ),
        exact=exact,
        n_levels=None if columns.are_spins else columns.n_levels,
    )
    return fit_check.compare(given, completed, prediction, fitted.schema.labels)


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
