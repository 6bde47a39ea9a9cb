import itertools

import numpy as np
from scipy.special import logsumexp


def spins(n):
    return np.array(list(itertools.product([-1.0, 1.0], repeat=n))).reshape(2**n, n)


def log_weights(couplings, fields, outputs):
    """Rows by these states of the last units, with the other units summed out."""
    hidden = spins(len(couplings) - outputs.shape[1])
    states = np.array([[[*h, *y] for h in hidden] for y in outputs])
    pair_terms = np.einsum("yhi,ij,yhj->yh", states, couplings, states) / 2
    return logsumexp(np.einsum("ri,yhi->ryh", fields, states) + pair_terms, axis=2)


def log_probabilities(couplings, fields, outputs):
    logs = log_weights(couplings, fields, outputs)
    return logs - logsumexp(logs, axis=1, keepdims=True)


def output_probabilities(model, X, outputs):
    """Of each of these states in each row, from a classifier's published weights alone."""
    fields = np.asarray(X) @ model.input_weights_ + model.biases_
    T = model.temperature
    return np.exp(log_probabilities(model.couplings_ / T, fields / T, outputs))


def random_weights(n_rows, n_hidden, n_outputs, spread=0.5, seed=0, coupled=False):
    """Couplings, and each row's fields."""
    rng, n = np.random.default_rng(seed), n_hidden + n_outputs
    upper = np.triu(rng.normal(0, spread, (n, n)), 1)
    upper[:n_hidden, :n_hidden] *= coupled
    return upper + upper.T, rng.normal(size=(n_rows, n))


def linked_labels(n_rows, n_labels, n_inputs=5, seed=0):
    """Labels that depend on the inputs, and in pairs on a cause that the inputs do not show."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_inputs))
    causes = rng.normal(0, 1.5, (n_rows, n_labels))[:, np.arange(n_labels) // 2]
    drive = X @ rng.normal(0, 1.5 / np.sqrt(n_inputs), (n_inputs, n_labels))
    return X, (drive + causes + rng.normal(0, 0.5, causes.shape) > 0.7).astype(int)
