"""The share of the multi-information that a model explains, if the rows are enough to tell.

Counting rows overstates their multi-information, so even a perfect model seems to miss some. As
many of the model's own rows show how much.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from shoal._checks import Array
from shoal.mrf.data.observations import Observations

# A share is unknown if a perfect model would seem to miss more of the information than this.
_MOST_SEEMINGLY_MISSED = 0.07
_MOST_TRIALS = 16


@dataclass(frozen=True)
class Shares:
    information: float = np.nan
    plain: float = np.nan
    corrected: float = np.nan


def shares(
    data: Observations,
    own_rows: Array,
    log_likelihoods: Callable[[Array], Array],
    n_fitted_pairs: int | None,
) -> Shares:
    """`own_rows` are drawn from the model.

    `n_fitted_pairs` counts the couplings that were fitted to these data. It is None for other data.
    """
    informations, gains = _measure(data, log_likelihoods, n_fitted_pairs)
    n_rows = int(np.clip(data.total, 1, len(own_rows)))
    missed = []
    for trial in range(min(len(own_rows) // n_rows, _MOST_TRIALS)):
        counted = Observations.collapse(own_rows[trial * n_rows : (trial + 1) * n_rows])
        missed.append(np.subtract(*_measure(counted, log_likelihoods, None)))
    # Where the data have more rows than were drawn, the error falls in proportion.
    errors = np.sqrt(np.mean(np.square(missed), axis=0)) * n_rows / data.total
    plain, corrected = (
        min(float(gain / whole), 1.0) if error < _MOST_SEEMINGLY_MISSED * whole - 1e-13 else np.nan
        for gain, whole, error in zip(gains, informations, errors, strict=True)
    )
    return Shares(float(informations[0]), plain, corrected)


def _measure(
    rows: Observations, log_likelihoods: Callable[[Array], Array], n_fitted_pairs: int | None
) -> tuple[Array, Array]:
    """The distinct rows' multi-information and the model's gain, each plain and then corrected."""
    frequencies = rows.counts / rows.total
    margins = np.concatenate([np.bincount(column + 1, frequencies) for column in rows.codes.T])
    apart, n_margins = entr(margins).sum(), np.count_nonzero(margins) - rows.n_units
    information = apart - entr(frequencies).sum()
    gain = apart + np.minimum(log_likelihoods(rows.codes), 0) @ frequencies
    # Miller and Madow: each free parameter lowers an entropy by 1 / (2 rows).
    n_pairs = -n_margins if n_fitted_pairs is None else n_fitted_pairs
    n_beyond = np.minimum(rows.counts, 1).sum() - 1 - n_margins
    return (
        information - np.array([0, n_beyond / 2 / rows.total]),
        gain - np.array([0, n_pairs / 2 / rows.total]),
    )
