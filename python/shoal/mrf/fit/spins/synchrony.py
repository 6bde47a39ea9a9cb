"""The K-pairwise model's potential on the number K of active units, and its likelihood."""

from dataclasses import replace

import numpy as np
from scipy.linalg import null_space
from scipy.special import logsumexp

from shoal._checks import Array
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.fit import newton
from shoal.mrf.parameters.base import Parameters
from shoal.mrf.parameters.spins import SpinParameters

# "auto" is exact up to this many units. A step costs one transform for each K.
MOST_AUTO_EXACT_UNITS = 18
# A rare K counts as this many more rows when its curvature is estimated.
_STEADYING_ROWS = 8
_EXCLUDED = -1e5  # a potential that rules a K out


class Potentials:
    """The potentials that a fit may choose from: `wall + basis @ weights`.

    A constant, K and K^2 can be had from the fields and couplings already. The basis is orthogonal
    to them under the data's P(K), so the couplings mean what they do in a pairwise model.

    A K that the data never show would have a potential of minus infinity. It follows the nearest
    that they do show instead, lowered by the wall, so that new rows keep a finite likelihood.
    """

    def __init__(self, data: Dataset) -> None:
        counts, every = data.rows_by_active, np.arange(data.n_units + 1)
        # Completions of missing values give every K a sliver of weight, which does not count.
        seen = np.flatnonzero(counts >= min(0.5, 1e-6 * counts.max()))
        nearest = abs(every[:, None] - seen).argmin(axis=1)
        distances = abs(every - seen[nearest])
        to_half_a_row = np.log(2 * np.maximum(counts[seen], 1))[nearest]
        self.wall = np.where(distances > 0, -to_half_a_row - 2 * distances**2, 0)

        chances = counts[seen] / data.total
        polynomials = np.vander((seen - chances @ seen) / len(every), min(3, len(seen)))
        roots = np.sqrt(chances + _STEADYING_ROWS / max(data.total, 1000))
        directions = null_space((polynomials * (chances / roots)[:, None]).T)
        self.basis = (directions / roots[:, None])[nearest]
        # The weights whose potential is nearest to a given one.
        self.fitting = np.zeros(self.basis.T.shape)
        self.fitting[:, seen] = directions.T * roots

    @property
    def n_weights(self) -> int:
        return self.basis.shape[1]

    def of(self, weights: Array) -> Array:
        return self.wall + self.basis @ weights


class Likelihood:
    """For complete rows. Its vector holds the potential's weights, the fields and couplings."""

    def __init__(self, data: Dataset, start: Parameters, n_threads: int) -> None:
        self.potentials = Potentials(data)
        self.origin = np.r_[np.zeros(self.potentials.n_weights), start.pack()]
        self._n_threads = n_threads
        self._shares = data.rows_by_active / data.total
        self._seen = np.r_[
            self._shares @ self.potentials.basis, SpinParameters(*data.moments).pack()
        ]

    def unpack(self, x: Array) -> SpinParameters:
        weights, rest = np.split(x, [self.potentials.n_weights])
        return SpinParameters.unpack(rest, self.potentials.of(weights))

    def expand(self, x: Array) -> newton.Expansion:
        """Sums over the states of each K on their own, where the potential is a constant."""
        model, basis = self.unpack(x), self.potentials.basis
        slices = [
            replace(model, potential=np.where(is_own, 0, _EXCLUDED)).sum_missing(
                model.blank(), np.ones(1), self._n_threads
            )
            for is_own in np.eye(len(basis), dtype=bool)
        ]
        logs, moments, covariances, _ = (np.array(part) for part in zip(*slices, strict=True))
        logs = logs[:, 0] + model.potential
        log_z = logsumexp(logs)
        chances, features = np.exp(logs - log_z), np.hstack([basis, moments])
        means = chances @ features
        hessian = (features - means).T * chances @ (features - means)
        hessian[basis.shape[1] :, basis.shape[1] :] += np.tensordot(chances, covariances, 1)
        loss = log_z - self._seen @ x - self._shares @ self.potentials.wall
        return newton.Expansion(loss, means - self._seen, hessian, np.zeros_like(hessian))
