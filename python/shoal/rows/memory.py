"""Rows in this process: in memory, or in a mapped file."""

import mmap
from collections.abc import Callable, Sequence

import numpy as np

from shoal.rows.base import Arguments, Rows, SomeBlock, Stage, Streams, Value, add


class MemoryRows(Rows[Stage]):
    """A single block. Nothing is copied, so a mapped file is read in place."""

    is_local, n_workers = True, 1

    def __init__(self, block: Stage) -> None:
        self.block = block

    def map(
        self, function: Callable[[Stage, *Arguments], SomeBlock], *arguments: *Arguments
    ) -> Rows[SomeBlock]:
        return MemoryRows(function(self.block, *arguments))

    def map_with(
        self, others: Sequence[Rows], function: Callable[..., SomeBlock]
    ) -> Rows[SomeBlock]:
        blocks = [other.sum(lambda block: block) for other in others]
        return MemoryRows(function(self.block, *blocks))

    def sum(
        self,
        function: Callable[[Stage, *Arguments], Value],
        *arguments: *Arguments,
        join: Callable[..., object] = add,
    ) -> Value:
        return function(self.block, *arguments)

    def fold(
        self,
        function: Callable[[Stage, Value, *Arguments], Value],
        starts: Sequence[Value],
        *arguments: *Arguments,
    ) -> list[Value]:
        return [function(self.block, start, *arguments) for start in starts]

    def gather(self, share: float, rng: np.random.Generator) -> Rows[Stage]:
        return self

    def mixed(self, rng: np.random.Generator) -> Rows[Stage]:
        return self

    def with_weight(self) -> Rows[Stage]:
        if not self.block.total_weight:
            raise ValueError("sample_weight must have a non-zero weight, but all are zero")
        return self

    def streams(self, rng: np.random.Generator, seed: int | None = None) -> Streams:
        return lambda block: rng


def is_mapped(X: object) -> bool:
    """Whether it is a view of a file, which may be too large to copy or to index."""
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X, mmap.mmap)
