"""Ising models by plain enumeration. A row holds -1, +1 and 0 for a missing value."""

import itertools

import numpy as np
from scipy.special import logsumexp, softmax

from shoal import BoltzmannMachine, IsingModel


def random_model(n, spread=0.4, seed=0):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.normal(0, spread, (n, n)), 1)
    return rng.normal(0, 0.3, n), upper + upper.T


def estimator(h, J, **settings):
    return IsingModel.from_machine(
        BoltzmannMachine(J, h, coding="spin"), random_state=0, **settings
    )


def completions(row):
    return np.array(list(itertools.product(*([s] if s else [-1, 1] for s in row))), float)


def features(states):
    i, j = np.triu_indices(states.shape[1], 1)
    return np.hstack([states, states[:, i] * states[:, j]])


def pack(h, J):
    return np.r_[h, J[np.triu_indices(len(h), 1)]]


def fitted(model):
    return pack(model.fields_, model.couplings_)


def distribution(h, J, row=None):
    states = completions(np.zeros(len(h)) if row is None else row)
    return states, softmax(features(states) @ pack(h, J))


def draw(h, J, n_rows, seed=0, missing=0.0):
    """Independent rows, with NaN for a missing value."""
    rng, (states, p) = np.random.default_rng(seed), distribution(h, J)
    rows = rng.choice(states, n_rows, p=p)
    return np.where(rng.random(rows.shape) < missing, np.nan, rows)


def log_likelihoods(x, rows):
    rows, row_of = np.unique(np.nan_to_num(rows), axis=0, return_inverse=True)
    logs = np.array([logsumexp(features(completions(row)) @ x) for row in [*rows, 0 * rows[0]]])
    return (logs[:-1] - logs[-1])[row_of.ravel()]


def pseudo_losses(x, rows):
    n = rows.shape[1]
    upper = np.zeros((n, n))
    upper[np.triu_indices(n, 1)] = x[n:]
    return np.logaddexp(0, -2 * rows * (rows @ (upper + upper.T) + x[:n])).sum(axis=1)


def slopes(function, x, step=1e-5):
    return np.array([function(x + e) - function(x - e) for e in step * np.eye(len(x))]) / (2 * step)


def blocks_of(h, J, n_copies):
    """A large model whose answers follow from a small one's."""
    return np.tile(h, n_copies), np.kron(np.eye(n_copies), J)
