"""Ordinal models by plain enumeration. A row holds levels from 0, and NaN for a missing answer."""

import itertools

import numpy as np
from scipy.special import logsumexp, softmax


def random_model(lengths, spread=0.25, seed=0):
    """Thresholds as a list of arrays, and couplings. No level is very rare."""
    rng, centres = np.random.default_rng(seed), (np.array(lengths) - 1) / 2
    half = np.triu(rng.normal(0, spread, (len(lengths),) * 2), 1)
    shifts = (half + half.T) @ centres
    thresholds = [
        np.r_[0, rng.normal(0, 0.3, length - 1)] - shift * np.arange(length)
        for length, shift in zip(lengths, shifts, strict=True)
    ]
    return thresholds, half + half.T


def completions(row, lengths):
    choices = (range(m) if np.isnan(x) else [int(x)] for x, m in zip(row, lengths, strict=True))
    return np.array(list(itertools.product(*choices)))


def log_weights(thresholds, couplings, states):
    own = sum(each[column] for each, column in zip(thresholds, states.T, strict=True))
    return own + np.einsum("ri,ij,rj->r", states, couplings, states) / 2


def distribution(thresholds, couplings):
    states = completions([np.nan] * len(couplings), [*map(len, thresholds)])
    return states, softmax(log_weights(thresholds, couplings, states))


def draw(thresholds, couplings, n_rows, seed=0, missing=0.0):
    rng, (states, chances) = np.random.default_rng(seed), distribution(thresholds, couplings)
    rows = rng.choice(states, n_rows, p=chances)
    return np.where(rng.random(rows.shape) < missing, np.nan, rows)


def log_likelihoods(thresholds, couplings, rows):
    states, chances = distribution(thresholds, couplings)
    return np.log(((states == rows[:, None]) | np.isnan(rows[:, None])).all(axis=2) @ chances)


def pseudo_losses(thresholds, couplings, rows):
    rows, total = rows.astype(int), 0
    for item, own in enumerate(thresholds):
        logs = own + np.outer(rows @ couplings[item], np.arange(len(own)))
        total = total + logsumexp(logs, axis=1) - logs[np.arange(len(rows)), rows[:, item]]
    return total


def pack(thresholds, couplings):
    pairs = couplings[np.triu_indices(len(couplings), 1)]
    return np.concatenate([*(own[1:] for own in thresholds), pairs])


def unpack(x, lengths):
    *parts, pairs = np.split(x, np.cumsum(np.array(lengths) - 1))
    half = np.zeros((len(lengths),) * 2)
    half[np.triu_indices(len(lengths), 1)] = pairs
    return [np.r_[0, part] for part in parts], half + half.T
