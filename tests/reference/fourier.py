import numpy as np
from scipy.special import softmax

from shoal.fourier.network import Network


def forward(network, X):
    """The arguments of the cosines, the hidden units and the outputs."""
    net = Network(network.shape, network.parameters.astype(float))
    z = (X @ net.frequencies.reshape(-1, X.shape[1]).T).reshape(-1, *net.phases.shape) + net.phases
    hidden = (net.amplitudes * np.cos(z)).sum(axis=2)
    return z, hidden, hidden @ net.output_weights + net.output_biases


def loss_and_gradient(network, X, targets):
    """Weighted sums over the rows. tests/test_losses.py checks the losses themselves."""
    z, hidden, outputs = forward(network, X)
    weights = np.ones(len(X)) if targets.weights is None else targets.weights
    losses = targets.loss.value(targets.values, outputs).sum(axis=1)
    errors = weights[:, None] * targets.loss.gradient(targets.values, outputs)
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


def input_gradient(network, X, mix):
    """The gradient of each row's mix . outputs with respect to that row."""
    d_hidden = (mix @ network.output_weights.T)[:, :, None]
    d_z = -d_hidden * network.amplitudes * np.sin(forward(network, X)[0])
    return np.einsum("ruk,ukd->rd", d_z, network.frequencies)


def step_towards_rivals(network, X, labels, margin):
    right = np.eye(network.shape.n_outputs)[labels]
    rivals = softmax(forward(network, X)[2] - 1e30 * right, axis=1)
    v = input_gradient(network, X, rivals - right)
    return X + margin * v / np.sqrt((v**2).sum(axis=1, keepdims=True) + 1e-8)
