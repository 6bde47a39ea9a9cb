"""Tells, by a little sampling, whether a fit is far from its own data.

Pseudo-likelihood sees only the states next to the rows. It can therefore leave most of the
probability in a mode that no row is near, or let the activity swing far more than it does.
"""

import numpy as np
from scipy.special import entr

from shoal._checks import Array
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.parameters.joint import JointParameters

_N_ROWS = 2048
_N_NEAR_CHAINS, _N_FAR_CHAINS = 48, 16  # which start at rows of the data, and at dispersed states
_BURN_IN, _N_DRAWS, _THIN = 32, 32, 4
# A misfit counts if it is this many standard errors, and also large enough to matter.
_SURE = 4.0
_LARGEST_SHIFT = 0.25  # of a mean, in the data's standard deviations
_LARGEST_VARIANCE = 1.5  # times the data's
# A far mode counts unless its probability has a logarithm this far below that of the data's own.
_NEGLIGIBLE = 3.0


def find_misfit(model: JointParameters, base: Array, data: Dataset, n_threads: int) -> str:
    """What is wrong with the model, or an empty string. The same fit always gets the same answer.

    It watches two sums of the units: their plain sum, and the one that varies most in the data.
    """
    rng = np.random.default_rng(0)
    rows = model.impute(base, data.sample(_N_ROWS, rng), rng, n_threads)
    near, far = rows[rng.choice(len(rows), _N_NEAR_CHAINS)], model.graded_states(_N_FAR_CHAINS, rng)
    draws = model.run_chains(np.vstack([near, far]), _N_DRAWS, _BURN_IN, _THIN, rng, n_threads)
    draws = draws.reshape(_N_DRAWS, -1, data.n_units)
    directions = _directions(data.covariance, rng)
    seen, drawn = rows @ directions, draws @ directions

    centres, margin = drawn[_N_DRAWS // 2 :].mean(axis=0), seen.std(axis=0) / 2
    is_outside = (centres < seen.min(axis=0) - margin) | (centres > seen.max(axis=0) + margin)
    strays = draws[_N_DRAWS // 2 :, is_outside.any(axis=1)].swapaxes(0, 1)
    masses = [_log_mass(model, chain) for chain in strays]
    if masses and max(masses) > _log_mass(model, rows) - _NEGLIGIBLE:
        return "puts much of its probability on states that are unlike any row"
    return _compare_spread(seen, drawn[:, :_N_NEAR_CHAINS], min(len(rows), data.total))


def _log_mass(model: JointParameters, states: Array) -> float:
    """Roughly the log of the summed weight of the mode that these states are typical of.

    That is their mean log weight plus their entropy, for which the sum of each unit's entropy given
    the others stands in.
    """
    entropies = entr(model.conditionals(model.scores(states))).sum(axis=(1, 2))
    return float((model.log_weights(states) + entropies).mean())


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
