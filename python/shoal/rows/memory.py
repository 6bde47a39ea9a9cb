"""Rows in this process: in memory, or in a mapped file."""

import mmap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shoal.rows.base import Block, Rows, Streams, Value, add


class MemoryRows(Rows):
    """A single block. Nothing is copied, so a mapped file is read in place."""

    is_local = True

    def __init__(self, block: Block) -> None:
        self.block = block

    def map(self, function: Callable[..., Block], *arguments: object) -> Rows:
        return MemoryRows(function(self.block, *arguments))

    def map_with(self, others: Sequence[Rows], function: Callable[..., Block]) -> Rows:
        blocks = [other.sum(lambda block: block) for other in others]
        return MemoryRows(function(self.block, *blocks))

    def sum(
        self,
        function: Callable[..., Value],
        *arguments: object,
        join: Callable[[Any, Any], Any] = add,
    ) -> Value:
        return function(self.block, *arguments)

    def fold(self, function: Callable[..., Value], start: Value, *arguments: object) -> Value:
        return function(self.block, start, *arguments)

    def gather(self, share: float, rng: np.random.Generator) -> Rows:
        return self

    def mixed(self, rng: np.random.Generator) -> Rows:
        return self

    def with_weight(self) -> Rows:
        if not self.block.total_weight:
            raise ValueError("sample_weight must have a non-zero weight, but all are zero")
        return self

    def streams(self, rng: np.random.Generator, seed: int | None = None) -> Streams:
        return lambda block: rng

    def contents(self, parts: Callable[[Block], object]) -> object:
        return parts(self.block)


def is_mapped(X: object) -> bool:
    """Whether it is a view of a file, which may be too large to copy or to index."""
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X, mmap.mmap)
