"""Tells, by a little sampling, whether a fit is far from its own data.

Pseudo-likelihood sees only the states next to the rows. It can therefore leave most of the
probability in a mode that no row is near, or let the activity swing far more than it does.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import entr, expit

from shoal._checks import Array
from shoal._native import core
from shoal.boltzmann.inference import Chains
from shoal.mrf.distinct_rows import DistinctRows
from shoal.mrf.parameters import Parameters
from shoal.mrf.sampling.draws import run_chains, scattered_starts

_N_ROWS = 2048
_N_NEAR_CHAINS, _N_FAR_CHAINS = 48, 16  # which start at rows of the data, and at scattered states
_BURN_IN, _N_DRAWS, _THIN = 32, 32, 4
# A misfit counts if it is this many standard errors, and also large enough to matter.
_SURE = 4.0
_LARGEST_SHIFT = 0.25  # of a mean, in the data's standard deviations
_LARGEST_VARIANCE = 1.5  # times the data's
# A far mode counts unless its probability is this many nats below that of the data's own.
_NEGLIGIBLE = 3.0


class Suspect(Protocol):
    """A fitted model, as this check runs it."""

    def complete(self, rows: Array, rng: np.random.Generator) -> Array:
        """Fills in any missing values."""

    def far_states(self, n_states: int, rng: np.random.Generator) -> Array:
        """They run from all units at their lowest to all at their highest."""

    def run(self, chains: Chains) -> Array: ...

    def log_mass(self, states: Array) -> float:
        """Roughly the log of the summed weight of the mode that these states are typical of.

        That is their mean log weight plus their entropy, for which the sum of each unit's entropy
        given the others stands in.
        """


def find_misfit(model: Suspect, data: DistinctRows, covariance: Array) -> str:
    """What is wrong with the model, or an empty string. The same fit always gets the same answer.

    It watches two sums of the units: their plain sum, and the one that varies most in the data.
    """
    rng = np.random.default_rng(0)
    rows = model.complete(data.sample(_N_ROWS, rng), rng)
    starts = [rows[rng.choice(len(rows), _N_NEAR_CHAINS)], model.far_states(_N_FAR_CHAINS, rng)]
    n_chains = _N_NEAR_CHAINS + _N_FAR_CHAINS
    draws = model.run(
        Chains(_N_DRAWS * n_chains, n_chains, _BURN_IN, _THIN, rng, np.vstack(starts))
    )
    draws = draws.reshape(_N_DRAWS, n_chains, data.n_units)
    directions = _directions(covariance, rng)
    seen, drawn = rows @ directions, draws @ directions

    centres, margin = drawn[_N_DRAWS // 2 :].mean(axis=0), seen.std(axis=0) / 2
    is_outside = (centres < seen.min(axis=0) - margin) | (centres > seen.max(axis=0) + margin)
    strays = draws[_N_DRAWS // 2 :, is_outside.any(axis=1)].swapaxes(0, 1)
    if len(strays) and max(map(model.log_mass, strays)) > model.log_mass(rows) - _NEGLIGIBLE:
        return "puts much of its probability on states that are unlike any row"
    return _compare_spread(seen, drawn[:, :_N_NEAR_CHAINS], min(len(rows), data.total))


def misfit_warning(method: str, misfit: str, remedy: str) -> str:
    return (
        f"The {method} fit {misfit}. Its couplings may still be of use, but its scores and samples "
        f"are not. For those, {remedy}."
    )


@dataclass(frozen=True)
class IsingSuspect:
    model: Parameters
    n_threads: int

    def complete(self, rows: Array, rng: np.random.Generator) -> Array:
        if rows.all():
            return rows
        states = np.where(rows == 0, np.int8(-1), rows)
        path = core.Path(self.model.fields, np.ones(10), rng.integers(2**62))
        core.anneal(self.model.native(), path, rows, states, False, self.n_threads)
        return states

    def far_states(self, n_states: int, rng: np.random.Generator) -> Array:
        return scattered_starts(self.model.fields, 2 * n_states, rng)[1::2]

    def run(self, chains: Chains) -> Array:
        return run_chains(self.model, chains, self.n_threads)

    def log_mass(self, states: Array) -> float:
        on = expit(2 * (states @ self.model.couplings + self.model.fields))
        entropies = (entr(on) + entr(1 - on)).sum(axis=1)
        return float((self.model.log_weights(states) + entropies).mean())


def _directions(covariance: Array, rng: np.random.Generator) -> Array:
    """As the two columns of a matrix."""
    leading = rng.normal(size=len(covariance))
    for _ in range(20):
        leading = covariance @ leading
        leading /= np.linalg.norm(leading) or 1.0
    return np.column_stack([np.ones(len(covariance)), leading]).astype(np.float32)


def _compare_spread(seen: Array, drawn: Array, n_rows: float) -> str:
    """`seen` is rows by sums, and `drawn` is draws by chains by sums."""
    mean, spread = seen.mean(axis=0), np.maximum(seen.std(axis=0), 1.0)
    seen, drawn = (seen - mean) / spread, (drawn - mean) / spread

    def excess(power: int) -> tuple[Array, Array]:
        """How far the model's mean of this power is above the data's, and the standard error."""
        chains = (drawn**power).mean(axis=0)
        variance = chains.var(axis=0, ddof=1) / len(chains) + (seen**power).var(axis=0) / n_rows
        return chains.mean(axis=0) - (seen**power).mean(axis=0), np.sqrt(variance)

    shift, error = excess(1)
    if (abs(shift) > np.maximum(_LARGEST_SHIFT, _SURE * error)).any():
        return f"misses the mean activity by {abs(shift).max():.2g} standard deviations"
    growth, error = excess(2)
    if (growth > np.maximum(_LARGEST_VARIANCE - 1, _SURE * error)).any():
        return f"gives the activity {1 + growth.max():.2g} times its variance"
    return ""
