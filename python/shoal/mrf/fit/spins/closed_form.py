"""Linear response and TAP, inverted: the parameters from the means and the covariance C."""

import numpy as np

from shoal.mrf.data.dataset import Dataset
from shoal.mrf.parameters.spins import SpinParameters

METHODS = ("linear_response", "tap")


def invert(method: str, data: Dataset, l2: float) -> SpinParameters:
    """Off the diagonal, C^-1 is -J, or for TAP, -J - 2 J^2 m m'."""
    means, covariance = data.moments[0], data.covariance
    variances = 1 - means**2
    # For weak couplings, this shrinks as the ridge on the likelihood does.
    np.fill_diagonal(covariance, np.sqrt(variances**2 + l2 / data.total))
    values, vectors = np.linalg.eigh(covariance)
    couplings = -(vectors / np.maximum(values, 1e-12)) @ vectors.T
    couplings = (couplings + couplings.T) / 2
    np.fill_diagonal(couplings, 0)
    fields = data.independent_fields()
    if method == "tap":
        bend = 8 * couplings * np.outer(means, means)
        # Where the quadratic has no root, its vertex comes nearest.
        couplings *= 2 / (np.maximum(-bend, 1) + np.sqrt(np.maximum(1 + bend, 0)))
        fields += means * (couplings**2 @ variances)
    return SpinParameters(fields - couplings @ means, couplings)


def is_singular(data: Dataset) -> tuple[int, ...]:
    """Units of which some weighted sum never changes, if there are any."""
    values, vectors = np.linalg.eigh(data.covariance)
    weights = abs(vectors[:, 0])
    return tuple(np.flatnonzero(weights > weights.max() / 5)) if values[0] < 1e-12 else ()
