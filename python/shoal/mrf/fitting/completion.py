"""Rows with missing values as weighted complete rows, for the methods that need those.

A row that lacks few values becomes all of its completions, each weighted by its probability under
the current model. Any other becomes the states of some Gibbs chains.
"""

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.boltzmann.states import all_spins
from shoal.mrf.dataset import Dataset
from shoal.mrf.distinct_rows import collapsed, observations_of
from shoal.mrf.observations import Observations
from shoal.mrf.parameters import Parameters
from shoal.rows.base import Block

# A block's completions may hold this many entries, or four times those of the block.
_MOST_ENTRIES = 2**21
_MOST_LISTED = 30  # missing values in a row
_MOST_CHAINS = 32  # for a row, on average
_N_SWEEPS = 10  # between two completions


class Completer:
    """Its chains stay with their blocks. On a cluster, those of a lost worker start again."""

    def __init__(self, data: Dataset, rng: np.random.Generator) -> None:
        self._rows = data.rows.map(Block.having)  # New blocks have empty caches.
        self._rng = rng
        self.is_exact = self._rows.sum(lambda block: _completer_of(block).is_exact, join=min)

    def complete(self, model: Parameters, n_draws: int = 1) -> Dataset:
        seeds = [] if self.is_exact else [self._rng.integers(2**62) for _ in range(n_draws)]
        return Dataset(self._rows.map(_complete, model, seeds))

    def pool(self, completions: list[Dataset]) -> Dataset:
        return Dataset.pooled(completions)


class _BlockCompleter:
    def __init__(self, data: Observations) -> None:
        n_missing = data.n_missing
        self._whole = data.select(n_missing == 0)
        budget = max(_MOST_ENTRIES // data.n_units, 4 * len(data.counts))
        n_rows = np.bincount(n_missing, minlength=_MOST_LISTED)[:_MOST_LISTED]
        n_completions = n_rows * 2.0 ** np.arange(_MOST_LISTED)
        is_listed = n_missing < np.searchsorted(n_completions.cumsum(), budget, side="right")
        if not is_listed.all():  # Chance is then in play anyway, and chains are cheaper.
            is_listed &= n_missing <= 1
        self._listed = [
            _completions(data.select(n_missing == count), count)
            for count in np.unique(n_missing[is_listed & (n_missing > 0)])
        ]

        rest = data.select(~is_listed)
        self.is_exact = not len(rest.counts)
        # Chains are shared out by weight, at least one to a row.
        shares = rest.counts / (rest.total or 1)
        n_chains = min(_MOST_ENTRIES // data.n_units // 4, _MOST_CHAINS * len(rest.counts))
        copies = np.ceil(shares * max(n_chains, len(rest.counts)) - 1e-9).astype(int).clip(1)
        self._chain_rows = rest.spins.repeat(copies, axis=0)
        self._chain_counts = (rest.counts / copies).repeat(copies)
        self._states = np.where(self._chain_rows == 0, np.int8(-1), self._chain_rows)

    def complete(self, model: Parameters, seeds: list[int], n_threads: int) -> tuple[Array, Array]:
        """Complete rows and their counts. The chains give one draw for each seed."""
        spins, counts = [self._whole.spins], [self._whole.counts]
        for rows, states in self._listed:
            logs = model.log_weights(states).reshape(len(rows.counts), -1)
            weights = np.exp(logs - logs.max(axis=1, keepdims=True))
            spins.append(states)
            counts.append((weights * (rows.counts / weights.sum(axis=1))[:, None]).ravel())
        for seed in [] if self.is_exact else seeds:
            path = core.Path(model.fields, np.ones(_N_SWEEPS), seed)
            core.anneal(model.native(), path, self._chain_rows, self._states, False, n_threads)
            spins.append(self._states.copy())
            counts.append(self._chain_counts / len(seeds))
        return np.vstack(spins), np.concatenate(counts)


def _completer_of(block: Block) -> _BlockCompleter:
    return block.cached("completer", lambda: _BlockCompleter(observations_of(block)))


def _complete(block: Block, model: Parameters, seeds: list[int]) -> Block:
    own_seeds = [seed + block.number for seed in seeds]
    spins, counts = _completer_of(block).complete(model, own_seeds, block.n_threads)
    return collapsed(block.having(X=spins, weights=counts))


def _completions(rows: Observations, n_missing: int) -> tuple[Observations, Array]:
    """The rows, which all lack this many values, and every completion of each in turn."""
    states = rows.spins.repeat(2**n_missing, axis=0)
    states[states == 0] = np.tile(all_spins(n_missing).astype(np.int8).ravel(), len(rows.counts))
    return rows, states
