"""Gibbs chains over ordinal items: for samples, for missing answers and for the misfit check."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, softmax

from shoal._checks import Array
from shoal._native import core
from shoal.boltzmann.inference import Chains
from shoal.mrf.items.parameters import ItemParameters

_N_FILLING_SWEEPS = 10


@dataclass(frozen=True)
class ItemSampler:
    """All rows and states hold levels counted from 1, and 0 for a missing answer."""

    model: ItemParameters
    n_threads: int

    def anneal(
        self, rows: Array, states: Array, base: Array, betas: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Each chain's last state and log weight. cpp/shoal/mrf/ordinal/chains.h has the rule."""
        path, levels = core.ordinal.Path(base, betas, rng.integers(2**62)), states - 1
        native, scores = self.model.native(), self.model.scores.native()
        logs = core.ordinal.anneal(native, scores, path, rows - 1, levels, self.n_threads)
        return levels + 1, logs

    def advance(self, rows: Array, states: Array, n_sweeps: int, rng: np.random.Generator) -> Array:
        """Moves the states where the rows have no answer."""
        return self.anneal(rows, states, self.model.thresholds, np.ones(n_sweeps), rng)[0]

    def start(self, rows: Array) -> Array:
        """The rows, with a likely level in place of each missing answer."""
        likeliest = self.model.thresholds.argmax(axis=1).astype(np.int8) + 1
        return np.ascontiguousarray(np.where(rows == 0, likeliest, rows))

    def complete(self, rows: Array, rng: np.random.Generator) -> Array:
        """Draws each missing answer, given the rest of its row."""
        states, is_partial = self.start(rows), ~rows.all(axis=1)
        if is_partial.any():
            states[is_partial] = self.advance(
                rows[is_partial], states[is_partial], _N_FILLING_SWEEPS, rng
            )
        return states

    def far_states(self, n_states: int, rng: np.random.Generator) -> Array:
        """They run from all items at their lowest level to all at their highest."""
        is_taken = self.model.is_taken
        heights = np.linspace(0, 1, n_states)[:, None]
        ranks = rng.binomial(is_taken.sum(axis=1) - 1, heights)
        return ((is_taken.cumsum(axis=1) <= ranks[..., None]).sum(axis=2) + 1).astype(np.int8)

    def run(self, chains: Chains) -> Array:
        """Row r is from chain r % n_chains. The chains must share the samples equally."""
        assert chains.initial is not None
        blank = np.zeros((1, chains.initial.shape[1]), np.int8)
        states, draws = self.advance(blank, chains.initial, chains.burn_in, chains.rng), []
        for _ in range(chains.n_samples // chains.n_chains):
            states = self.advance(blank, states, chains.thin, chains.rng)
            draws.append(states)
        return np.vstack(draws)

    def log_mass(self, states: Array) -> float:
        entropies = entr(softmax(self.model.conditional_logs(states), axis=2)).sum(axis=(1, 2))
        return float((self.model.log_weights(states) + entropies).mean())
