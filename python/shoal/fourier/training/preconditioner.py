"""A change of variables that evens out the objective's curvature in the frequencies.

The optimiser works on frequencies w' with w = w' P, where P has the inputs' principal directions
and gains of (eigenvalue + floor)^(-1/4), and on phases at the inputs' mean. That changes the path,
not the objective.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from shoal._checks import Array
from shoal.fourier.inputs.scaling import Columns, Scaling, Table
from shoal.fourier.network import Network

# Directions past this rank share one gain, which keeps P cheap beside a pass over the rows.
RANK = 48
FLOOR = 0.75  # in units of the columns' mean variance
GAIN = 0.7
_SAMPLE_ENTRIES = 2**22
_MOST_COLUMNS = 20_000  # Beyond this, finding the directions would cost more than it saves.


@dataclass(frozen=True)
class Preconditioner:
    centre: Array  # of the scaled inputs
    directions: Array  # inputs by rank, orthonormal
    gains: Array  # for each direction
    other_gain: float

    @classmethod
    def of(
        cls,
        X: Table,
        weights: Array | None,
        columns: Columns,
        scaling: Scaling,
        dtype: DTypeLike,
        rng: np.random.Generator,
    ) -> "Preconditioner":
        variances, directions = np.zeros(0), np.zeros((X.shape[1], 0))
        if X.shape[1] <= _MOST_COLUMNS:
            variances, directions = principal_directions(
                X, weights, columns.mean, scaling.factor, RANK, rng
            )
        return cls.along(variances, directions, columns, scaling, dtype)

    @classmethod
    def along(
        cls,
        variances: Array,
        directions: Array,
        columns: Columns,
        scaling: Scaling,
        dtype: DTypeLike,
    ) -> "Preconditioner":
        unit = float(np.mean((columns.deviation * scaling.factor) ** 2)) or 1.0
        gains = GAIN * unit**-0.5 * (variances / unit + FLOOR) ** -0.25
        centre = (columns.mean - scaling.shift) * scaling.factor
        other_gain = float(gains.max() if gains.size else GAIN * unit**-0.5)
        return cls(centre.astype(dtype), directions.astype(dtype), gains.astype(dtype), other_gain)

    def to_network(self, working: Network) -> Network:
        """The network that the optimiser's variables stand for."""
        network = Network(working.shape, working.parameters.copy())
        self._multiply(network.frequencies, 1)
        network.phases -= network.frequencies @ self.centre
        return network

    def pull_back(self, gradient: Network) -> None:
        """Turns a gradient for the network into one for the optimiser's variables, in place."""
        gradient.frequencies -= gradient.phases[..., None] * self.centre
        self._multiply(gradient.frequencies, 1)

    def from_centred(self, network: Network) -> None:
        """Turns a network on centred inputs into the optimiser's variables, in place."""
        self._multiply(network.frequencies, -1)

    def _multiply(self, frequencies: Array, power: int) -> None:
        w = frequencies.reshape(-1, frequencies.shape[-1])
        along = (w @ self.directions) * (self.gains**power - self.other_gain**power)
        w *= self.other_gain**power
        w += along @ self.directions.T


def principal_directions(
    X: Table, weights: Array | None, mean: Array, factor: Array, rank: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Leading variances and directions of a sample of scaled rows, by subspace iteration."""
    n_rows, n_columns = X.shape
    basis = rng.normal(size=(n_columns, min(n_columns, rank)))
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    most_rows = _SAMPLE_ENTRIES // max(256, X.nnz // n_rows if sparse.issparse(X) else n_columns)
    most_rows = max(most_rows, 8 * rank)
    if len(rows) > most_rows:
        rows = np.sort(rng.choice(rows, most_rows, replace=False))
    shares = (np.ones(len(rows)) if weights is None else weights[rows])[:, None]
    shares = shares / shares.sum()
    centre = mean * factor
    if sparse.issparse(X):
        sample = X[rows] @ sparse.diags_array(factor)
    else:
        sample, centre = np.empty((len(rows), n_columns), X.dtype), np.zeros(n_columns, X.dtype)
        for first in range(0, len(rows), 128):
            sample[first : first + 128] = (X[rows[first : first + 128]] - mean) * factor
        shares = shares.astype(X.dtype)

    for _ in range(1 if n_columns <= rank else 3):
        directions = np.linalg.qr(basis)[0]
        rounded = directions.astype(sample.dtype, copy=False)
        scores = shares * (sample @ rounded - centre @ rounded)
        basis = (sample.T @ scores - np.outer(centre, scores.sum(axis=0))).astype(float)
    variances, rotation = np.linalg.eigh(directions.T @ basis)
    return np.maximum(variances, 0), directions @ rotation
