"""The share of the multi-information that a model explains, if the rows are enough to tell.

Counting rows overstates their multi-information, so even a perfect model seems to miss some. As
many of the model's own rows show how much.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from shoal._checks import Array
from shoal.ising.observations import Observations, distinct
from shoal.ising.parameters import Parameters, upper

# A share is unknown if a perfect model would seem to miss more of the information than this.
_MOST_SEEMINGLY_MISSED = 0.07
_MOST_TRIALS = 16


@dataclass(frozen=True)
class Shares:
    information: float = np.nan
    plain: float = np.nan
    corrected: float = np.nan


def shares(
    data: Observations, own_rows: Array, model: Parameters, log_z: float, was_fitted: bool
) -> Shares:
    """`own_rows` are drawn from the model. `was_fitted` says that it has seen the data."""
    informations, gains = _measure(data, model, log_z, was_fitted)
    n_rows = int(np.clip(data.total, 1, len(own_rows)))
    missed = []
    for trial in range(min(len(own_rows) // n_rows, _MOST_TRIALS)):
        rows = own_rows[trial * n_rows : (trial + 1) * n_rows]
        firsts, row_of = distinct(rows)
        counted = Observations(rows[firsts], np.bincount(row_of).astype(float))
        missed.append(np.subtract(*_measure(counted, model, log_z, was_fitted=False)))
    # Where the data have more rows than were drawn, the error falls in proportion.
    errors = np.sqrt(np.mean(np.square(missed), axis=0)) * n_rows / data.total
    plain, corrected = (
        min(float(gain / whole), 1.0) if error < _MOST_SEEMINGLY_MISSED * whole - 1e-13 else np.nan
        for gain, whole, error in zip(gains, informations, errors, strict=True)
    )
    return Shares(float(informations[0]), plain, corrected)


def _measure(
    rows: Observations, model: Parameters, log_z: float, was_fitted: bool
) -> tuple[Array, Array]:
    """The distinct rows' multi-information and the model's gain, each plain and then corrected."""
    n_units, frequencies = rows.n_units, rows.counts / rows.total
    on = (1 + (frequencies @ rows.spins).clip(-1, 1)) / 2
    apart = (entr(on) + entr(1 - on)).sum()
    information = apart - entr(frequencies).sum()
    gain = apart + np.minimum(model.log_weights(rows.spins) - log_z, 0) @ frequencies
    # Miller and Madow: each free parameter lowers an entropy by 1 / (2 rows).
    n_pairs = np.count_nonzero(model.couplings[upper(n_units)]) if was_fitted else -n_units
    n_beyond = np.minimum(rows.counts, 1).sum() - 1 - n_units
    return (
        information - np.array([0, n_beyond / 2 / rows.total]),
        gain - np.array([0, n_pairs / 2 / rows.total]),
    )
