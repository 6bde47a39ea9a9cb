"""A change of variables that evens out the objective's curvature in the frequencies.

The optimiser works on frequencies w' with w = w' P, where P has the inputs' principal directions
and gains of (eigenvalue + floor)^(-1/4), and on phases at the inputs' mean. That changes the path,
not the objective.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from shoal._checks import Array
from shoal.fourier.inputs.principal import MOST_SUMMED_COLUMNS, principal_directions
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network
from shoal.rows.base import Rows
from shoal.rows.statistics import ColumnStatistics

# Directions past this rank share one gain, which keeps P cheap beside a pass over the rows.
_RANK = 48
_FLOOR = 0.75  # in units of the columns' mean variance
_GAIN, _ISOTROPIC_GAIN, _SLOW_GAIN = 0.7, 0.5, 0.3
_MOST_COLUMNS = 20_000  # Beyond this, finding the directions would cost more than it saves.


@dataclass(frozen=True)
class Preconditioner:
    centre: Array  # of the scaled inputs
    directions: Array  # inputs by rank, orthonormal
    gains: Array  # for each direction
    other_gain: float
    amplitude_gain: float = 1.0  # also of the output weights

    @classmethod
    def of(
        cls,
        rows: Rows,
        statistics: ColumnStatistics,
        scaling: Scaling,
        dtype: DTypeLike,
        rng: np.random.Generator,
    ) -> "Preconditioner":
        n_columns = len(scaling.factor)
        variances, directions = np.zeros(0), np.zeros((n_columns, 0))
        if n_columns <= (_MOST_COLUMNS if rows.is_local else MOST_SUMMED_COLUMNS):
            variances, directions = principal_directions(
                rows, statistics, scaling.factor, _RANK, rng
            )
        mean_variance = float(np.mean((statistics.deviation * scaling.factor) ** 2)) or 1.0
        plain_gain = _GAIN * mean_variance**-0.5
        gains = plain_gain * (variances / mean_variance + _FLOOR) ** -0.25
        centre = (statistics.mean - scaling.shift) * scaling.factor
        other_gain = float(gains.max() if gains.size else plain_gain)
        return cls(centre.astype(dtype), directions.astype(dtype), gains.astype(dtype), other_gain)

    @classmethod
    def isotropic(cls, centre: Array, variances: Array) -> "Preconditioner":
        """It favours no direction, and slows the amplitudes, whose growth dodges the penalty."""
        none = np.zeros((len(centre), 0), centre.dtype)
        gain = _ISOTROPIC_GAIN * float(variances.mean() or 1) ** -0.5
        return cls(centre, none, none[0], gain, _SLOW_GAIN)

    def to_network(self, working: Network) -> Network:
        """The network that the optimiser's variables stand for."""
        network = working.copy()
        self._multiply(network, 1)
        network.phases -= network.frequencies @ self.centre
        return network

    def pull_back(self, gradient: Network) -> None:
        """Turns a gradient for the network into one for the optimiser's variables, in place."""
        gradient.frequencies -= gradient.phases[..., None] * self.centre
        self._multiply(gradient, 1)

    def from_network(self, network: Network) -> Network:
        """The optimiser's variables that stand for this network."""
        working = Network(network.shape, network.parameters.astype(self.centre.dtype))
        working.phases += working.frequencies @ self.centre
        self._multiply(working, -1)
        return working

    def _multiply(self, network: Network, power: int) -> None:
        network.amplitudes *= self.amplitude_gain**power
        network.output_weights *= self.amplitude_gain**power
        w = network.frequencies.reshape(-1, network.shape.n_inputs)
        along = (w @ self.directions) * (self.gains**power - self.other_gain**power)
        w *= self.other_gain**power
        w += along @ self.directions.T
