"""How the outputs move with the inputs, and which inputs matter."""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from shoal._checks import Array
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network
from shoal.tables.frames import Matrix

_SAMPLE_SIZE, _BLOCK_ENTRIES = 1024, 2**21


def angles(network: Network, X: Matrix, scaling: Scaling) -> Array:
    """The cosines' arguments: rows by units by elements."""
    w = network.frequencies.reshape(-1, X.shape[1]).T
    if sparse.issparse(X):
        z = X @ (w * scaling.factor[:, None]) - (scaling.shift * scaling.factor) @ w
    else:
        z = ((X - scaling.shift) * scaling.factor).astype(w.dtype) @ w
    return z.reshape(-1, *network.phases.shape) + network.phases


def jacobian(network: Network, X: Matrix, scaling: Scaling) -> Array:
    """Rows by outputs by scaled inputs."""
    shape = network.shape
    result = np.empty((X.shape[0], shape.n_outputs, shape.n_inputs))
    step = _BLOCK_ENTRIES // (shape.n_units * max(shape.n_inputs, shape.n_elements)) + 1
    for first in range(0, X.shape[0], step):
        slopes = -network.amplitudes * np.sin(angles(network, X[first : first + step], scaling))
        hidden = (slopes.swapaxes(0, 1) @ network.frequencies).swapaxes(0, 1)
        result[first : first + step] = network.output_weights.T @ hidden
    return result


def systematic_sample(n_rows: int, weights: Array | None) -> Array:
    """Rows evenly spaced through the total weight, so that a row may come several times."""
    ends = np.arange(1, n_rows + 1) if weights is None else weights.cumsum()
    return ends.searchsorted((np.arange(_SAMPLE_SIZE) + 0.5) / _SAMPLE_SIZE * ends[-1])


def sensitivities(network: Network, z: Array, components: Array | None, is_softmax: bool) -> Array:
    """The mean square of the predictions' slope along each scaled column, at the angles `z`.

    Each row mixes the outputs with random signs. That costs one gradient, and gives their sum,
    as in Hutchinson's estimator of a trace.
    """
    shape = network.shape
    mix = np.random.default_rng(0).choice([-1.0, 1.0], (len(z), shape.n_outputs))
    if is_softmax:
        hidden = (network.amplitudes * np.cos(z)).sum(axis=2)
        probabilities = softmax(hidden @ network.output_weights + network.output_biases, axis=1)
        mix = probabilities * (mix - (probabilities * mix).sum(axis=1, keepdims=True))
    along_units = (mix @ network.output_weights.T).astype(z.dtype)
    slopes = (along_units[:, :, None] * network.amplitudes * np.sin(z)).reshape(len(z), -1)
    w = network.frequencies.reshape(-1, shape.n_inputs)
    if components is not None:
        slopes, w = slopes @ w, components
    pieces = np.array_split(w, w.shape[1] * len(z) // _BLOCK_ENTRIES + 1, axis=1)
    return np.concatenate([np.square(slopes @ piece).mean(axis=0, dtype=float) for piece in pieces])


def rms_frequencies(network: Network, components: Array | None) -> Array:
    """The cosines' root-mean-square frequency along each scaled column, weighted by size."""
    sizes = (network.amplitudes**2 * (network.output_weights**2).sum(axis=1)[:, None]).ravel()
    w = network.frequencies.reshape(len(sizes), -1)
    return np.sqrt(sizes @ (w if components is None else w @ components) ** 2 / (sizes.sum() or 1))
