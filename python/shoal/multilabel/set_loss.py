"""The loss of a machine's fields, for given couplings. See cpp/shoal/neural/label_sets.h."""

from dataclasses import dataclass

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.boltzmann.frequent_sets import find_sets, log_weights

_LOCAL_WEIGHT = 0.5


@dataclass(frozen=True)
class SetLoss:
    sets: Array  # the commonest sets, as spins
    couplings: Array

    def targets(self, labels: Array) -> Array:
        """For each row: its labels, the field that each gets from the others, and whether its set
        is listed.
        """
        return np.column_stack([labels, labels @ self.couplings, find_sets(self.sets, labels) >= 0])

    def values(self, targets: Array, fields: Array) -> Array:
        """Each row's loss."""
        labels, pulls, is_listed = np.hsplit(targets, [fields.shape[1], 2 * fields.shape[1]])
        logs = log_weights(fields, self.couplings, self.sets)
        peaks = logs.max(axis=1)
        totals = peaks + np.log(np.exp(logs - peaks[:, None]).sum(axis=1))
        among_listed = totals - np.einsum("rl,rl->r", labels, fields + pulls / 2)
        margins = -2 * labels * (fields + pulls)
        local = (np.maximum(margins, 0) + np.log1p(np.exp(-abs(margins)))).sum(axis=1)
        return is_listed[:, 0] * among_listed + _LOCAL_WEIGHT * local

    def kernel(self) -> core.LabelSets:
        offsets = log_weights(np.zeros(len(self.couplings)), self.couplings, self.sets)
        return core.LabelSets(self.sets, offsets, _LOCAL_WEIGHT)
