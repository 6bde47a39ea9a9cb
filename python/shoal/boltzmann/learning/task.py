"""The penalised loss of a machine on its examples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shoal._checks import Array
from shoal._slices import slices
from shoal.boltzmann.learning.examples import Examples
from shoal.boltzmann.learning.losses import Inference
from shoal.boltzmann.learning.weights import Layout, Weights
from shoal.rows.base import Block, Streams

# A piece of a block holds at most this many rows, and about this many pair moments.
_PIECE_ROWS, _PIECE_PAIRS = 2048, 2**22
_RIGHT = 0.6  # A row whose loss is under log 2 is likelier than all other outputs together.


@dataclass(frozen=True)
class Penalties:
    """Each adds half of itself times the sum of its squared weights to the summed loss."""

    inputs: float = 0.0
    couplings: float = 0.0

    def of(self, weights: Weights, share: float = 1.0) -> tuple[float, Weights]:
        """This share of the penalty, and its gradient."""
        inputs = share * self.inputs * weights.input_weights
        couplings = share * self.couplings * weights.couplings
        # Each coupling stands in the matrix twice.
        twice = np.vdot(inputs, weights.input_weights) + np.vdot(couplings, weights.couplings) / 2
        return float(twice / 2), Weights(inputs, np.zeros(len(couplings)), couplings)


class Evaluation(NamedTuple):
    """Sums over some rows."""

    loss: float  # with the penalties
    gradient: Weights
    error: float  # the loss without the penalties
    n_wrong: int  # the rows whose outputs are not clearly likelier than all others together


@dataclass(frozen=True)
class Task:
    """`rng` serves the methods of inference that draw random numbers."""

    examples: Examples
    inference: Inference
    rng: np.random.Generator
    penalties: Penalties = Penalties()

    @property
    def layout(self) -> Layout:
        return self.inference.layout

    @property
    def n_free(self) -> int:
        """The hidden units whose values are not fixed. They come first."""
        return self.layout.n_units - self.examples.n_targets

    def evaluate(self, weights: Weights) -> Evaluation:
        rows = self.examples.rows
        streams = rows.streams(self.rng) if self.inference.is_random else None
        return rows.sum(
            _evaluate, weights, self.inference, self.penalties, self.examples.total, streams
        )

    def mean_error(self, weights: Weights) -> float:
        """The mean loss as the method sees it, without the penalties."""
        return self.evaluate(weights).error / self.examples.total


def row_losses(block: Block, weights: Weights, inference: Inference) -> Array:
    """The loss of each of the block's rows, by a method that draws no random numbers."""
    loss = inference.loss_for(block, None)
    parts = [
        loss(piece.y, weights.couplings, weights.fields(piece.X), piece.counts).log_partitions
        for piece in _pieces(block, inference.layout)
    ]
    return np.concatenate(parts)


def _evaluate(
    block: Block,
    weights: Weights,
    inference: Inference,
    penalties: Penalties,
    total: float,
    streams: Streams | None,
) -> Evaluation:
    """Each block bears the share of the penalties that it has of the `total` count."""
    loss = inference.loss_for(block, streams(block) if streams else None)
    share = block.cached("total", lambda: block.total_weight) / total
    penalty, gradient = penalties.of(weights, share)
    by_inputs, by_biases, by_couplings = gradient.input_weights, gradient.biases, gradient.couplings
    parts = []
    for piece in _pieces(block, inference.layout):
        counts = piece.counts
        sums = loss(piece.y, weights.couplings, weights.fields(piece.X), counts)
        slopes = np.multiply(sums.means, counts[:, None], out=sums.means)
        by_inputs += piece.X.T @ slopes
        by_biases += slopes.sum(axis=0)
        by_couplings += sums.pair_sums
        parts.append(sums.log_partitions)
    losses = parts[0] if len(parts) == 1 else np.concatenate(parts)
    error = float(block.counts @ losses)
    return Evaluation(error + penalty, gradient, error, int(np.count_nonzero(~(losses < _RIGHT))))


def _pieces(block: Block, layout: Layout) -> list[Block]:
    n_pairs = layout.n_units**2 if layout.coupled else 1
    step = min(max(_PIECE_PAIRS // n_pairs, 16), _PIECE_ROWS)
    if len(block) <= step:
        return [block]
    return block.cached(("pieces", step), lambda: [*map(block.take, slices(len(block), step))])
