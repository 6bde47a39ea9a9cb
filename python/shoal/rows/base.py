"""`Rows`: training rows that can be summed over, sampled and split, wherever they live.

Rows come in blocks. A fit never touches them itself. It hands `Rows` a function of one block, and
`Rows` runs that function where the block is. A table in memory is a single block, so there the
function is simply called.

A function that is handed over may be pickled and run twice. It must not change its block or its
arguments, apart from the block's cache, and it cannot reach the user's callback or checkpoint.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Generic, Self, TypeVarTuple

import numpy as np
from typing_extensions import TypeVar

from shoal._checks import Array
from shoal._digest import digest
from shoal.tables.frames import Matrix, TableLike, stack_rows, take_rows

Value = TypeVar("Value")
Arguments = TypeVarTuple("Arguments")

# The parts of a block that have an entry for each row. All but X may be None.
PARTS = ("X", "y", "weights", "exposure", "offset", "groups", "times", "folds", "hidden")


@dataclass(eq=False)
class Block:
    """Some consecutive rows. Its subclasses say how far X has come on its way to a kernel.

    The parts after y are arrays once `supervised/arguments.py` has read them.
    """

    X: TableLike
    y: TableLike = None  # the user's, and then as a `TargetCoding` encodes it
    weights: Array | None = None  # None stands for all ones
    exposure: Array | None = None  # what the target's mean is proportional to
    offset: Array | None = None  # a known part of the link
    groups: Array | None = None  # Rows that share one are not independent. None: all rows are.
    times: Array | None = None
    folds: Array | None = None  # each row's fold, once `supervised/splits.py` has dealt them
    hidden: Array | None = None  # the values at which the user fixes a machine's hidden units
    number: int = 0  # its place among the blocks
    n_threads: int = 1  # how many a kernel may use on it
    _cache: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, block: "Block", **parts: TableLike) -> Self:
        """The same rows at this class's stage, with these parts replaced or added."""
        kept = {name: getattr(block, name) for name in (*PARTS, "number", "n_threads")}
        return cls(**kept | parts)

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __getstate__(self) -> dict[str, object]:
        """The kernels' objects cannot be pickled, so a block that moves prepares them again."""
        return vars(self) | {"_cache": {}}

    @property
    def counts(self) -> Array:
        """The weights, written out."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    def having(self, **parts: TableLike) -> Self:
        """A new block in the same place, with these `PARTS` replaced and an empty cache."""
        parts["_cache"] = {}
        return type(self)(**vars(self) | parts)

    def take(self, rows: Array | slice) -> Self:
        """The rows at these positions."""
        return self.having(**{name: take_rows(getattr(self, name), rows) for name in PARTS})

    def where(self, is_wanted: Array) -> Self:
        """The rows that are marked true. If all are, nothing is copied."""
        return self if is_wanted.all() else self.take(np.flatnonzero(is_wanted))

    def cached(self, name: Hashable, prepare: Callable[[], Value]) -> Value:
        """Calls `prepare` the first time that this block is asked for this name."""
        if name not in self._cache:
            self._cache[name] = prepare()
        return self._cache[name]


class RawBlock(Block):
    """X is the user's own table, in any container."""


class CodedBlock(Block):
    """X has one number for each of the table's columns, as `Schema.code` gives them."""

    X: Matrix


class ExpandedBlock(Block):
    """X has the columns of `Schema.expand`, with no missing value."""

    X: Matrix


Stage = TypeVar("Stage", bound=Block, default=Block, covariant=True)
SomeBlock = TypeVar("SomeBlock", bound=Block)


def present(part: Array | None) -> Array:
    """One of a block's optional parts, which an earlier step has set."""
    assert part is not None
    return part


def stack_blocks(blocks: Sequence[SomeBlock]) -> SomeBlock:
    """All their rows, in the first block's place."""
    if any(block.weights is not None for block in blocks):
        blocks = [block.having(weights=block.counts) for block in blocks]
    parts = {name: stack_rows([getattr(block, name) for block in blocks]) for name in PARTS}
    return blocks[0].having(**parts)


def add(first: Any, second: Any) -> Any:
    """Adds with `+`, which joins lists. Tuples, named or not, are added item by item."""
    if not isinstance(first, tuple):
        return first + second
    return getattr(first, "_make", tuple)(map(add, first, second))


# Gives a block the random generator that it should draw from.
Streams = Callable[[Block], np.random.Generator]


class Rows(ABC, Generic[Stage]):
    """Each `function` below gets a block, and then the `arguments`."""

    is_local: bool  # whether functions run in this process
    n_workers: int  # how many blocks can be worked on at once

    @abstractmethod
    def map(
        self, function: Callable[[Stage, *Arguments], SomeBlock], *arguments: *Arguments
    ) -> "Rows[SomeBlock]":
        """New rows, made of each block's result. These rows stay as they are."""

    @abstractmethod
    def map_with(
        self, others: Sequence["Rows"], function: Callable[..., SomeBlock]
    ) -> "Rows[SomeBlock]":
        """Like `map`, but the function also gets the matching block of each of the `others`.

        They must have been mapped from the same rows as these.
        """

    @abstractmethod
    def sum(
        self,
        function: Callable[[Stage, *Arguments], Value],
        *arguments: *Arguments,
        join: Callable[..., object] = add,
    ) -> Value:
        """Joins the blocks' results, always in the same order."""

    @abstractmethod
    def fold(
        self,
        function: Callable[[Stage, Value, *Arguments], Value],
        starts: Sequence[Value],
        *arguments: *Arguments,
    ) -> list[Value]:
        """Carries each value through all the blocks in turn: value = function(block, value, ...).

        The values start at different blocks, so up to `n_workers` of them move side by side.
        """

    @abstractmethod
    def gather(self, share: float, rng: np.random.Generator) -> "Rows[Stage]":
        """At least about this share of the rows, at random, as a single block.

        It serves work that needs its rows side by side. `sum` then runs a function just once. Rows
        that are one block already are returned whole, and nothing is drawn from `rng`.
        """

    @abstractmethod
    def mixed(self, rng: np.random.Generator) -> "Rows[Stage]":
        """The same rows, dealt out so that each block is a random sample of them all.

        The rows of a group end in one block. `groups` must be None, or 64-bit random keys.
        """

    @abstractmethod
    def with_weight(self) -> "Rows[Stage]":
        """Rows in which every block has some weight. Rows that have none may be left out."""

    @abstractmethod
    def streams(self, rng: np.random.Generator, seed: int | None = None) -> Streams:
        """Random numbers for one `map` or `sum`.

        A single block draws from `rng` itself. Each of several gets a stream of its own, named by
        `seed`, or else by a number drawn from `rng`.
        """

    def digest(self, parts: Callable[[Block], Iterable[object]] = attrgetter(*PARTS)) -> str:
        """What tells these rows from any others, for a checkpoint."""
        return self.sum(lambda block: "".join(map(digest, parts(block))))

    def count(self) -> tuple[int, float]:
        """The number of rows, and their total weight."""
        return self.sum(_count)


def _count(block: Block) -> tuple[int, float]:
    return len(block), block.total_weight
