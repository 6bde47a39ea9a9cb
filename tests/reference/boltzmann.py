import itertools

import numpy as np
from scipy.special import expit, logsumexp, softmax

from shoal import BoltzmannMachine


def random_machine(n, coding="spin", spread=0.5, temperature=1.0, seed=0):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.normal(0, spread, (n, n)), 1)
    return BoltzmannMachine(
        upper + upper.T, rng.normal(0, 0.5, n), coding=coding, temperature=temperature
    )


def enumerate_states(machine, clamp=None):
    """The states that agree with `clamp` in counting order, their probabilities, and log Z."""
    values = (0, 1) if machine.coding == "binary" else (-1, 1)
    choices = [[clamp[i]] if i in (clamp or {}) else values for i in range(machine.n_units)]
    states = np.array(list(itertools.product(*choices)), dtype=float)
    energies = -0.5 * ((states @ machine.weights) * states).sum(axis=1) - states @ machine.biases
    logits = -energies / machine.temperature
    return states, softmax(logits), logsumexp(logits)


def exact_moments(machine, clamp=None):
    states, p, _ = enumerate_states(machine, clamp)
    return p @ states, (p * states.T) @ states


def approximate_moments(machine, method):
    """Mean field and TAP in their textbook -1/+1 form, which the kernels do not use."""
    assert machine.coding == "spin"
    J, h = machine.weights / machine.temperature, machine.biases / machine.temperature
    squares = J**2 if method == "tap" else 0 * J
    m = np.zeros(len(h))
    for _ in range(2000):
        m += 0.3 * (np.tanh(h + J @ m - m * (squares @ (1 - m**2))) - m)
    pairs = np.outer(m, m)
    if method != "mean_field":
        diagonal = 1 / (1 - m**2) + squares @ (1 - m**2)
        pairs += np.linalg.inv(np.diag(diagonal) - J - 2 * squares * np.outer(m, m))
    np.fill_diagonal(pairs, 1)
    return m, pairs


def random_words(seed, n_streams):
    """Yields the next 32 bits of each stream: xoshiro128++, seeded by SplitMix64."""
    x = np.uint64(seed) + np.arange(1, 2 * n_streams + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
    x = (x ^ x >> 27) * 0x94D049BB133111EB
    a, b, c, d = (x ^ x >> 31).view(np.uint32).reshape(-1, 4).T
    while True:
        total = a + d
        yield (total << 7 | total >> 25) + a
        c, d, shifted = c ^ a, d ^ b, b << 9
        a, b, c, d = a ^ d, b ^ c, c ^ shifted, d << 11 | d >> 21


def gibbs(machine, n_chains, n_sweeps, seed):
    """The states after each sweep, as sweeps by chains by units."""
    off = 0 if machine.coding == "binary" else -1
    words = random_words(seed, n_chains)
    s = np.column_stack([np.where(next(words) >> 31, 1.0, off) for _ in range(machine.n_units)])
    sweeps = []
    for _ in range(n_sweeps):
        for i in range(machine.n_units):
            drive = (1 - off) * (s @ machine.weights[i] + machine.biases[i]) / machine.temperature
            s[:, i] = np.where((next(words) + 0.5) / 2**32 < expit(drive), 1, off)
        sweeps.append(s.copy())
    return np.array(sweeps)
