"""Label sets that occur more often than fields and couplings can explain, and their bonuses."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal.rows.base import Block

# How many rows the pairwise model's probability of a set may count as.
_PRIOR_COUNTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)


@dataclass(frozen=True)
class FrequentSets:
    """Each of these sets has its weight multiplied by 1 plus its bonus."""

    sets: Array  # as spins
    bonuses: Array

    @classmethod
    def learn(cls, sets: Array, log_chances: Array, held: Block) -> Self | None:
        """`log_chances` is the held rows by these sets, under a model that has not seen them.

        A set's factor is (a + its rows) / (a + the rows expected), and never under 1. The prior
        count a is the one that predicts each row best from the others. None if no bonus helps.
        """
        chances, places = np.exp(np.minimum(log_chances, 0)), find_sets(sets, held.y)
        is_own = places[:, None] == np.arange(len(sets))
        seen, expected = held.counts @ is_own, held.counts @ chances

        def bonuses(prior_count: float, n_seen: Array) -> Array:
            return np.maximum((prior_count + n_seen) / (prior_count + expected) - 1, 0)

        def gain(prior_count: float) -> float:
            own = bonuses(prior_count, seen - is_own * held.counts[:, None])
            logs = np.log1p((own * is_own).sum(axis=1)) - np.log1p((own * chances).sum(axis=1))
            return float(held.counts @ logs)

        best_gain, prior_count = max(
            (gain(prior_count), prior_count) for prior_count in _PRIOR_COUNTS
        )
        if best_gain <= 0:
            return None
        found = bonuses(prior_count, seen)
        return cls(sets[found > 0].astype(np.int8), found[found > 0])

    def log_weights(self, fields: Array, couplings: Array, known: Array) -> Array:
        """Rows by sets, without the bonuses. It is minus infinity where a known label disagrees."""
        sets = self.sets.astype(float)
        agrees = known @ sets.T == np.count_nonzero(known, axis=1)[:, None]
        return np.where(agrees, log_weights(fields, couplings, sets), -np.inf)


def log_weights(fields: Array, couplings: Array, sets: Array) -> Array:
    """Rows by sets."""
    return fields @ sets.T + np.einsum("sl,sl->s", sets @ couplings, sets) / 2


def find_sets(sets: Array, labels: Array) -> Array:
    """The place of each row of spins among the sets, or -1."""
    agreements = labels.astype(np.float32) @ sets.T.astype(np.float32)
    return np.where(agreements.max(axis=1) == sets.shape[1], agreements.argmax(axis=1), -1)
