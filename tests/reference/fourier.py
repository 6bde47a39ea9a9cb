import numpy as np
from scipy.special import log_softmax

from shoal.fourier.network import Network


def forward(network, X):
    """The arguments of the cosines, the hidden units and the outputs."""
    net = Network(network.shape, network.parameters.astype(float))
    z = (X @ net.frequencies.reshape(-1, X.shape[1]).T).reshape(-1, *net.phases.shape) + net.phases
    hidden = (net.amplitudes * np.cos(z)).sum(axis=2)
    return z, hidden, hidden @ net.output_weights + net.output_biases


def loss_and_gradient(network, X, targets):
    """Weighted sums over the rows."""
    z, hidden, outputs = forward(network, X)
    y = np.eye(outputs.shape[1])[targets.values] if targets.values.ndim == 1 else targets.values
    weights = np.ones(len(X)) if targets.weights is None else targets.weights
    if targets.loss == "squared":
        losses, errors = ((outputs - y) ** 2).sum(axis=1) / 2, outputs - y
    else:
        logs = log_softmax(outputs, axis=1)
        losses, errors = -(y * logs).sum(axis=1), np.exp(logs) - y
    errors = weights[:, None] * errors
    d_hidden = (errors @ network.output_weights.T)[:, :, None]
    d_z = -d_hidden * network.amplitudes * np.sin(z)
    parts = [
        d_z.reshape(len(X), -1).T @ X,
        d_z.sum(axis=0),
        (d_hidden * np.cos(z)).sum(axis=0),
        hidden.T @ errors,
        errors.sum(axis=0),
    ]
    return weights @ losses, np.concatenate([part.ravel() for part in parts])
