"""An Ising model's entropy, and its heat capacity against temperature."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import entr, softmax

from shoal._checks import Array, check_finite, refuse_entries
from shoal._warnings import warn_unconverged
from shoal.boltzmann.mixing import MOST_R_HAT, r_hat
from shoal.mrf.analysis import landscape
from shoal.mrf.fitted import FittedNetwork
from shoal.mrf.parameters.spins import SpinParameters
from shoal.mrf.sample import draws
from shoal.mrf.sample.annealing import Path
from shoal.mrf.sample.partition import Estimate

_N_CHAINS, _N_ENTROPY_SAMPLES = 32, 2**19
_N_LADDERS, _N_DRAWS, _THINS = 16, 2048, (2, 16)
_USUAL_TEMPERATURES = np.linspace(0.8, 2, 25).round(2)
_MOST_TEMPERATURES = 1000


def entropy(fitted: FittedNetwork, n_threads: int) -> Estimate:
    """log Z plus the mean energy."""
    model, distribution = fitted.spins, fitted.distribution
    if len(model.fields) <= landscape.MOST_UNITS:
        return Estimate(float(entr(softmax(-landscape.all_energies(model))).sum()), 0.0)
    log_z = distribution.log_partition("auto", n_threads)
    n_samples = max(min(_N_ENTROPY_SAMPLES, 2**26 // len(model.fields)) // _N_CHAINS, 256)
    rng = np.random.default_rng([distribution.seed, 5])
    rows, _ = draws.draw(distribution, draws.Plan(n_samples * _N_CHAINS, _N_CHAINS), rng, n_threads)
    by_chain = model.log_weights(rows).reshape(-1, _N_CHAINS).mean(axis=0)
    error = np.hypot(log_z.standard_error, by_chain.std(ddof=1) / np.sqrt(_N_CHAINS))
    return Estimate(float(log_z.value - by_chain.mean()), float(error))


def heat_capacity(
    fitted: FittedNetwork, temperatures: ArrayLike | None, n_threads: int
) -> pd.DataFrame:
    given = _USUAL_TEMPERATURES if temperatures is None else _check_temperatures(temperatures)
    model = fitted.spins
    if len(model.fields) <= landscape.MOST_UNITS:
        energies = landscape.all_energies(model)
        variances = np.array([_exact_variance(energies, temperature) for temperature in given])
        errors = np.zeros(len(given))
    else:
        rng = np.random.default_rng([fitted.distribution.seed, 6])
        variances, errors = _sampled_variances(model, 1 / given, rng, n_threads)
    columns = {"heat_capacity": variances / given**2, "standard_error": errors / given**2}
    return pd.DataFrame(columns, pd.Index(given, name="temperature"))


def _check_temperatures(temperatures: ArrayLike) -> Array:
    given = np.atleast_1d(check_finite("temperatures", temperatures))
    if given.ndim != 1 or not 1 <= len(given) <= _MOST_TEMPERATURES:
        raise ValueError(
            f"temperatures must be from 1 to {_MOST_TEMPERATURES:,} numbers, not {given.shape}"
        )
    refuse_entries("temperatures", given, given < 1e-6, "be at least 1e-6")
    return given


def _exact_variance(energies: Array, temperature: float) -> float:
    chances = softmax(-energies / temperature)
    return float(chances @ (energies - chances @ energies) ** 2)


def _sampled_variances(
    model: SpinParameters, betas: Array, rng: np.random.Generator, n_threads: int
) -> tuple[Array, Array]:
    """The energy's variance at each beta, and its standard error, by parallel tempering.

    The ladder has further rungs up to infinite temperature, so that its replicas can trade places.
    """
    base, coldest = np.zeros_like(model.thresholds), betas.max()
    path = Path.pilot(model.at_temperature(1 / coldest), base, rng, n_threads)
    rungs = np.union1d(coldest * path.temperatures.ladder(), betas)
    for thin in _THINS:
        _, slopes = model.temper(
            base, rungs, _N_LADDERS, _N_DRAWS, 500 * thin, thin, rng, n_threads, with_slopes=True
        )
        slopes = slopes[:, np.searchsorted(rungs, betas)].reshape(_N_DRAWS, _N_LADDERS, -1)
        slopes -= slopes.mean(axis=(0, 1))
        is_unmixed = r_hat(slopes) > MOST_R_HAT
        if not is_unmixed.any():
            break
    else:
        warn_unconverged(
            "The heat capacity is unreliable at temperatures up to "
            f"{1 / betas[is_unmixed].min():.3g}, where the chains have not mixed."
        )
    by_ladder = (slopes**2).mean(axis=0)
    return by_ladder.mean(axis=0), by_ladder.std(axis=0, ddof=1) / np.sqrt(_N_LADDERS)
