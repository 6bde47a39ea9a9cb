"""`Rows`: training rows that can be summed over, sampled and split, wherever they live.

Rows come in blocks. A fit never touches them itself. It hands `Rows` a function of one block, and
`Rows` runs that function where the block is. A table in memory is a single block, so there the
function is simply called.

A function that is handed over may be pickled and run twice. It must not change its block or its
arguments, apart from the block's cache, and it cannot reach the user's callback or checkpoint.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from shoal._checks import Array
from shoal.tables.frames import stack_rows, take_rows

Value = TypeVar("Value")

# The parts of a block that have an entry for each row. All but X may be None.
PARTS = ("X", "y", "weights", "exposure", "offset", "groups", "times", "folds", "extra")


@dataclass(eq=False)
class Block:
    """Some consecutive rows. X and y start as the user gave them, and each `map` refines them."""

    X: Any
    y: Any = None
    weights: Array | None = None  # None stands for all ones
    extra: Any = None  # any further table with one row for each of X's
    exposure: Any = None  # what the target's mean is proportional to
    offset: Any = None  # a known part of the link
    groups: Any = None  # Rows that share one are not independent. None means that all are.
    times: Any = None
    folds: Any = None  # each row's fold, once `supervised/splits.py` has dealt them
    number: int = 0  # its place among the blocks
    n_threads: int = 1  # how many a kernel may use on it
    _cache: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __getstate__(self) -> dict[str, Any]:
        """The kernels' objects cannot be pickled, so a block that moves prepares them again."""
        return vars(self) | {"_cache": {}}

    @property
    def counts(self) -> Array:
        """The weights, written out."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    def having(self, **parts: Any) -> "Block":
        """A new block in the same place, with these `PARTS` replaced and an empty cache."""
        parts["_cache"] = {}
        return Block(**vars(self) | parts)

    def take(self, rows: Array | slice) -> "Block":
        """The rows at these positions."""
        return self.having(**{name: take_rows(getattr(self, name), rows) for name in PARTS})

    def where(self, is_wanted: Array) -> "Block":
        """The rows that are marked true. If all are, nothing is copied."""
        return self if is_wanted.all() else self.take(np.flatnonzero(is_wanted))

    def cached(self, name: Hashable, prepare: Callable[[], Value]) -> Value:
        """Calls `prepare` the first time that this block is asked for this name."""
        if name not in self._cache:
            self._cache[name] = prepare()
        return self._cache[name]


def stack_blocks(blocks: Sequence[Block]) -> Block:
    """All their rows, in the first block's place."""
    if any(block.weights is not None for block in blocks):
        blocks = [block.having(weights=block.counts) for block in blocks]
    parts = {name: stack_rows([getattr(block, name) for block in blocks]) for name in PARTS}
    return blocks[0].having(**parts)


def add(first: Any, second: Any) -> Any:
    """Adds with `+`, which joins lists. Tuples are added item by item."""
    if isinstance(first, tuple):
        return tuple(add(one, other) for one, other in zip(first, second, strict=True))
    return first + second


# Gives a block the random generator that it should draw from.
Streams = Callable[[Block], np.random.Generator]


class Rows(ABC):
    """Each `function` below gets a block, and then the `arguments`."""

    is_local: bool  # whether functions run in this process

    @abstractmethod
    def map(self, function: Callable[..., Block], *arguments: object) -> "Rows":
        """New rows, made of each block's result. These rows stay as they are."""

    @abstractmethod
    def map_with(self, others: Sequence["Rows"], function: Callable[..., Block]) -> "Rows":
        """Like `map`, but the function also gets the matching block of each of the `others`.

        They must have been mapped from the same rows as these.
        """

    @abstractmethod
    def sum(
        self,
        function: Callable[..., Value],
        *arguments: object,
        join: Callable[[Any, Any], Any] = add,
    ) -> Value:
        """Joins the blocks' results, always in the same order."""

    @abstractmethod
    def fold(self, function: Callable[..., Value], start: Value, *arguments: object) -> Value:
        """Carries a value through the blocks in turn: value = function(block, value, ...)."""

    @abstractmethod
    def gather(self, share: float, rng: np.random.Generator) -> "Rows":
        """At least about this share of the rows, at random, as a single block.

        It serves work that needs its rows side by side. `sum` then runs a function just once. Rows
        that are one block already are returned whole, and nothing is drawn from `rng`.
        """

    @abstractmethod
    def mixed(self, rng: np.random.Generator) -> "Rows":
        """The same rows, dealt out so that each block is a random sample of them all.

        The rows of a group end in one block. `groups` must be None, or 64-bit random keys.
        """

    @abstractmethod
    def with_weight(self) -> "Rows":
        """Rows in which every block has some weight. Rows that have none may be left out."""

    @abstractmethod
    def streams(self, rng: np.random.Generator, seed: int | None = None) -> Streams:
        """Random numbers for one `map` or `sum`.

        A single block draws from `rng` itself. Each of several gets a stream of its own, named by
        `seed`, or else by a number drawn from `rng`.
        """

    @abstractmethod
    def contents(self, parts: Callable[[Block], object]) -> object:
        """A value whose digest tells these `parts` of the rows from any others."""

    def split(
        self, choose: Callable[[Block, np.random.Generator], Array], streams: Streams
    ) -> tuple["Rows", "Rows"]:
        """The rows for which `choose` gives false, and those for which it gives true."""
        marked = self.map(_mark, choose, streams)
        return marked.map(_marked_as, False), marked.map(_marked_as, True)

    def count(self) -> tuple[int, float]:
        """The number of rows, and their total weight."""
        return self.sum(_count)


def all_parts(block: Block) -> list[object]:
    """The usual argument of `Rows.contents`."""
    return [block.X, block.y, block.weights]


def optional_parts(block: Block) -> list[object]:
    """For `Rows.contents`: the offset, the groups and the times, or nothing if all are absent."""
    parts = [block.offset, block.groups, block.times]
    return parts if any(part is not None for part in parts) else []


def _count(block: Block) -> tuple[int, float]:
    return len(block), block.total_weight


def _mark(
    block: Block, choose: Callable[[Block, np.random.Generator], Array], streams: Streams
) -> Block:
    return block.having(extra=(block.extra, choose(block, streams(block))))


def _marked_as(block: Block, wanted: bool) -> Block:
    extra, marks = block.extra
    return block.having(extra=extra).take(np.flatnonzero(marks == wanted))
