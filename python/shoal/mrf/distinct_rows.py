"""What the rows of an Ising and of an ordinal model have in common, wherever they live."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal.mrf.observations import Observations
from shoal.rows.base import Block, Rows, Streams, stack_blocks
from shoal.rows.memory import MemoryRows


class DistinctRows:
    """In each block, X holds distinct int8 rows, and the weights are their counts.

    A missing value is 0.
    """

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.n_units, self.n_rows, self.total, self._least_count = rows.sum(
            _sizes, join=_join_sizes
        )

    @classmethod
    def of(cls, observations: Observations, n_threads: int) -> Self:
        block = Block(observations.spins, weights=observations.counts, n_threads=n_threads)
        return cls(MemoryRows(block))

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """The mean of several completions of the same rows."""
        first, *others = (part.rows for part in parts)
        return cls(first.map_with(others, _pool))

    @cached_property
    def rows_by_missing(self) -> Array:
        """How many of the distinct rows lack no value, one value, and so on, up to all of them."""
        return self.rows.sum(_rows_by_missing)

    @property
    def has_missing(self) -> bool:
        return bool(self.rows_by_missing[1:].any())

    def sample(self, n_rows: int, rng: np.random.Generator) -> Array:
        """About this many rows, drawn by weight with replacement."""
        arguments = n_rows / self.total, self.rows.streams(rng)
        return self.rows.sum(_sample, *arguments, join=lambda *both: np.vstack(both))

    def collect(self) -> Observations:
        """All the distinct rows, in this process."""
        whole = self.rows.sum(lambda block: block, join=lambda *both: collapsed(stack_blocks(both)))
        return observations_of(whole)

    def digest(self) -> bytes:
        """The same for the same rows, in any order within a block."""
        return self.rows.sum(_digest)


def observations_of(block: Block) -> Observations:
    return block.cached("observations", lambda: Observations(block.X, block.counts))


def collapsed(block: Block) -> Block:
    """Joins equal rows, and leaves out those of no weight."""
    distinct = Observations.collapse(block.X, block.weights)
    return block.having(X=distinct.spins, weights=distinct.counts)


_Sizes = tuple[int, int, float, float]  # units, rows, the total count and the least count


def _sizes(block: Block) -> _Sizes:
    return block.X.shape[1], len(block), block.total_weight, float(block.counts.min())


def _join_sizes(first: _Sizes, second: _Sizes) -> _Sizes:
    return first[0], first[1] + second[1], first[2] + second[2], min(first[3], second[3])


def _rows_by_missing(block: Block) -> Array:
    return np.bincount(observations_of(block).n_missing, minlength=block.X.shape[1] + 1)


def _sample(block: Block, share: float, streams: Streams) -> Array:
    n_rows, chances = round(share * block.total_weight), block.counts / block.total_weight
    return block.X[streams(block).choice(len(block), n_rows, p=chances)]


def _pool(*blocks: Block) -> Block:
    whole = stack_blocks(blocks)
    return collapsed(whole.having(weights=whole.counts / len(blocks)))


def _digest(block: Block) -> bytes:
    n_missing = observations_of(block).n_missing
    parts = (
        np.packbits(block.X > 0) if block.X.max() <= 1 else block.X,
        n_missing,
        block.counts.astype(np.float32),
    )
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()
