"""A composite likelihood, for more labels than can be enumerated. Hidden units are uncoupled.

Each term is an exact conditional probability, so the estimate is consistent:

- For each group of a few related labels, that of their values given all the other labels.
- That of the row's label set, given that it is one of the commonest sets. The groups only compare a
  set with its near neighbours. This term weighs distant sets against one another.
"""

from dataclasses import dataclass

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.learning.phases import Sums, listed
from shoal.boltzmann.states import all_spins, state_numbers
from shoal.rows.base import Block

GROUP_SIZE = 5
MOST_COMMON_SETS = 256
_STATES = [all_spins(size) for size in range(GROUP_SIZE + 1)]


@dataclass(frozen=True)
class Composite:
    groups: list[Array]
    common: Array  # label sets by labels, in the order of their keys
    n_threads: int

    @classmethod
    def plan(cls, block: Block) -> "Composite":
        return cls(_related_groups(block), commonest_sets(block), block.n_threads)

    def __call__(self, labels: Array, couplings: Array, fields: Array, counts: Array) -> Sums:
        n_hidden = len(couplings) - labels.shape[1]
        losses, means = np.zeros(len(fields)), np.zeros(fields.shape, order="F")
        # `outward[i, j]` is the derivative by the field that unit i gives to unit j.
        outward, pair_sums = np.zeros((2, *couplings.shape))
        keys, labels = _keys(labels), np.asfortranarray(labels)
        total = np.asfortranarray(fields + labels @ couplings[n_hidden:])
        weighted = counts * labels.T
        for group in self.groups:
            units = np.concatenate([np.arange(n_hidden), n_hidden + group])
            values, among = labels[:, group], couplings[units[:, None], units]
            given = np.subtract(total[:, units], values @ among[n_hidden:], order="C")
            states, observed = _STATES[len(group)], state_numbers(values)
            part = listed(states, self.n_threads, among, given, counts, observed)
            losses += part.log_partitions
            means[:, units] += part.means
            pair_sums[units[:, None], units] += part.pair_sums
            outward[n_hidden + group[:, None], units] -= weighted[group] @ part.means
        outward[n_hidden:] += weighted @ means
        pair_sums += outward + outward.T

        common = _keys(self.common)
        places = np.searchsorted(common, keys) % len(common)
        rows = np.flatnonzero(common[places] == keys)
        machine = couplings, fields[rows], counts[rows]
        part = listed(self.common, self.n_threads, *machine, places[rows])
        losses[rows] += part.log_partitions
        means[rows] += part.means
        return Sums(losses, means, pair_sums + part.pair_sums)


def commonest_sets(block: Block) -> Array:
    """Rows of the block's y, in the order of their keys."""
    _, first, names = np.unique(_keys(block.y), return_index=True, return_inverse=True)
    commonest = np.argsort(-np.bincount(names, block.counts), kind="stable")[:MOST_COMMON_SETS]
    return block.y[first[np.sort(commonest)]]


def _keys(labels: Array) -> Array:
    packed = np.ascontiguousarray(np.packbits(labels > 0, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel()


def _related_groups(block: Block) -> list[Array]:
    """Joins the groups of the most correlated labels, while they fit."""
    centred = block.y - block.counts @ block.y / block.total_weight
    covariances = (block.counts * centred.T) @ centred
    sizes = np.sqrt(np.maximum(np.diag(covariances), 1e-300))
    first, second = np.triu_indices(len(sizes), 1)
    strengths = abs(covariances / sizes / sizes[:, None])[first, second].round(9)
    group_of = [[label] for label in range(len(sizes))]
    for pair in np.argsort(-strengths, kind="stable"):
        a, b = group_of[first[pair]], group_of[second[pair]]
        if a is not b and len(a) + len(b) <= GROUP_SIZE:
            a += b
            for label in b:
                group_of[label] = a
    return [np.array(group) for label, group in enumerate(group_of) if group[0] == label]
