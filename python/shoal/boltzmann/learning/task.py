"""The rows to learn from, and the penalised loss on them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.learning.phases import Sums
from shoal.boltzmann.learning.weights import Layout, Weights

# Takes the targets and then a phase's arguments. Gives each row's loss, with its derivatives.
Loss: TypeAlias = Callable[[Array, Array, Array, Array], Sums]

# A block holds at most this many rows, and about this many of a coupled machine's pair moments.
_BLOCK_ROWS, _BLOCK_PAIRS = 2048, 2**22


@dataclass(frozen=True)
class Rows:
    inputs: Array  # may be a SciPy CSR array
    targets: Array  # the hidden units' values, if they are fixed, and then the outputs
    counts: Array

    def reweighted(self, counts: Array) -> "Rows":
        kept = np.flatnonzero(counts)
        return Rows(self.inputs[kept], self.targets[kept], counts[kept])

    def outputs_only(self, n_outputs: int) -> "Rows":
        return replace(self, targets=self.targets[:, -n_outputs:])

    @property
    def unit(self) -> float:
        """The count that stands for one observation."""
        return 1.0 if (self.counts % 1 == 0).all() else float(self.counts.mean())

    def mean(self, values: Array) -> Array:
        return self.counts @ values / self.counts.sum()


@dataclass(frozen=True)
class Penalties:
    """Each adds half of itself times the sum of its squared weights to the summed loss."""

    inputs: float = 0.0
    couplings: float = 0.0

    def of(self, weights: Weights) -> tuple[float, Weights]:
        """The penalty, and its gradient."""
        inputs, couplings = self.inputs * weights.input_weights, self.couplings * weights.couplings
        twice = np.vdot(inputs, weights.input_weights) + np.vdot(couplings, weights.couplings) / 2
        return float(twice / 2), Weights(inputs, np.zeros(len(couplings)), couplings)


@dataclass(frozen=True)
class Evaluation:
    loss: float  # summed, with the penalties
    gradient: Weights
    losses: Array  # of each row


@dataclass(frozen=True)
class Task:
    rows: Rows
    layout: Layout
    loss: Loss
    penalties: Penalties = Penalties()

    @cached_property
    def _blocks(self) -> list[Rows]:
        rows, width = self.rows, self.layout.n_units**2 if self.layout.coupled else 1
        step = int(np.clip(_BLOCK_PAIRS // width, 16, _BLOCK_ROWS))
        return [
            Rows(rows.inputs[block], rows.targets[block], rows.counts[block])
            for block in blocks(len(rows.counts), step)
        ]

    def evaluate(self, weights: Weights) -> Evaluation:
        penalty, pull = self.penalties.of(weights)
        inputs, biases, couplings, parts = pull.input_weights, pull.biases, pull.couplings, []
        for rows in self._blocks:
            sums = self.loss(
                rows.targets, weights.couplings, weights.fields(rows.inputs), rows.counts
            )
            slopes = np.multiply(sums.means, rows.counts[:, None], out=sums.means)
            inputs += rows.inputs.T @ slopes
            biases += slopes.sum(axis=0)
            couplings += sums.pair_sums
            parts.append(sums.log_partitions)
        losses, gradient = np.concatenate(parts), Weights(inputs, biases, couplings)
        return Evaluation(float(self.rows.counts @ losses + penalty), gradient, losses)


def blocks(n_rows: int, step: int) -> Iterator[slice]:
    return (slice(first, first + step) for first in range(0, n_rows, step))
