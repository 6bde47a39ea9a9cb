"""Blocks of rows that stay on their workers, and sums over them in a fixed order."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import dask
import dask.array
import numpy as np
from dask.sizeof import sizeof
from distributed import get_client, get_worker
from scipy import sparse

from shoal._checks import Array, check_finite, refuse_entries
from shoal._threads import single_threaded_blas
from shoal.optimize.journal import digest


@dataclass
class Block:
    """`cache` holds what the kernels have prepared. It is rebuilt if the block has to move."""

    number: int
    X: Any
    y: Any
    weights: Array | None
    cache: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self.number, self.X, self.y, self.weights)

    def __sizeof__(self) -> int:
        return int(sizeof(self.X) + sizeof(self.y))

    def __len__(self) -> int:
        return int(self.X.shape[0])

    @property
    def counts(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, rows: Array) -> "Block":
        parts = (self.X, self.y, self.weights)
        return Block(
            self.number, *(None if p is None else getattr(p, "iloc", p)[rows] for p in parts)
        )


def n_threads() -> int:
    return int(get_worker().state.nthreads)


def travelling(model: Any) -> Any:
    """A copy for the workers."""
    return copy.copy(model).set_params(callback=None, verbose=False, n_threads=1)


def row_blocks(X: Any) -> list[Any]:
    """One delayed table for each block of rows."""
    if isinstance(X, dask.array.Array):
        return list((X.rechunk({1: -1}) if X.ndim == 2 else X).to_delayed().ravel())
    return list(X.to_delayed())


def _aligned(name: str, values: Any, X: Any, n_blocks: int) -> list[Any]:
    if values is None:
        return [None] * n_blocks
    if isinstance(X, dask.array.Array) and not np.isnan(X.shape[0]):
        values = values.to_dask_array(lengths=True) if hasattr(values, "to_dask_array") else values
        values = dask.array.asarray(
            values if dask.is_dask_collection(values) else np.asarray(values)
        )
        if values.shape[0] == X.shape[0]:
            values = values.rechunk({0: X.chunks[0]})
        elif not np.isnan(values.shape[0]):
            raise ValueError(f"X has {X.shape[0]:,} rows, but {name} has {values.shape[0]:,}")
    if not dask.is_dask_collection(values) or len(blocks := row_blocks(values)) != n_blocks:
        raise ValueError(f"{name} must be a Dask collection with the same blocks of rows as X")
    return blocks


def add(first: Any, second: Any) -> Any:
    return tuple(map(add, first, second)) if isinstance(first, tuple) else first + second


class Blocks:
    """Consecutive blocks form one group for each worker, so a call is one task on each.

    The groups never change. If a worker dies, Dask rebuilds its group elsewhere, and the sums stay
    the same to the last bit. Rows without weight, and blocks without rows, are left out.
    """

    def __init__(self, groups: list[Any], homes: list[str]) -> None:
        self._groups, self._homes = groups, homes

    @classmethod
    def of(cls, X: Any, y: Any = None, sample_weight: Any = None) -> "Blocks":
        try:
            client = get_client()
        except ValueError:
            raise ValueError("a Dask collection needs a running distributed.Client") from None
        if X.ndim != 2:
            raise ValueError(f"X must be a table of rows by columns, but has {X.ndim} axes")
        client.wait_for_workers(1)
        rows, homes = row_blocks(X), sorted(client.nthreads())
        rest = (
            _aligned("y", y, X, len(rows)),
            _aligned("sample_weight", sample_weight, X, len(rows)),
        )
        parts, homes = list(zip(range(len(rows)), rows, *rest, strict=True)), homes[: len(rows)]
        groups = [
            client.compute(
                dask.delayed(_open)([parts[k] for k in numbers]),
                workers=home,
                allow_other_workers=True,
            )
            for numbers, home in zip(
                np.array_split(range(len(rows)), len(homes)), homes, strict=True
            )
        ]
        return cls(groups, homes)

    def _submit(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        call = _Sealed(arguments)
        return [
            get_client().submit(
                task, group, call, workers=home, allow_other_workers=True, pure=False
            )
            for group, home in zip(self._groups, self._homes, strict=True)
        ]

    def map(self, function: Callable[..., Block], *arguments: Any) -> "Blocks":
        return Blocks(self._submit(_map, function, arguments), self._homes)

    def sum(
        self, function: Callable[..., Any], *arguments: Any, join: Callable[[Any, Any], Any] = add
    ) -> Any:
        totals = get_client().gather(self._submit(_sum, function, arguments, join))
        if not (totals := [total for total in totals if total is not None]):
            raise ValueError("there are no rows with weight")
        return reduce(join, totals)

    def digest(self) -> list[str]:
        return self.sum(lambda block: [digest([block.X, block.y, block.weights])])

    def sample(self, share: float, seed: int) -> "Blocks":
        """About this share of the rows, as one block on one worker."""
        pieces = self._submit(_map, _thin, (share, seed))
        whole = get_client().submit(
            _join, pieces, workers=self._homes[0], allow_other_workers=True, pure=False
        )
        return Blocks([whole], self._homes[:1])


class _Sealed:
    """Keeps Dask from searching the arguments for tasks and keys."""

    def __init__(self, parts: tuple[Any, ...]) -> None:
        self.parts = parts


def _open(parts: Sequence[Sequence[Any]]) -> list[Block]:
    blocks = []
    for number, X, y, weights in parts:
        if any(each is not None and len(each) != X.shape[0] for each in (y, weights)):
            raise ValueError(f"in block {number}, X, y and sample_weight differ in their rows")
        block = Block(number, X, y, None)
        if weights is not None:
            block.weights = weights = check_finite("sample_weight", weights)
            refuse_entries("sample_weight", weights, weights < 0, "not be negative")
            block = block if weights.all() else block.take(np.flatnonzero(weights))
        blocks += [block] * bool(len(block))
    return blocks


def _map(blocks: list[Block], call: _Sealed) -> list[Block]:
    function, arguments = call.parts
    with single_threaded_blas():
        return [block for old in blocks if len(block := function(old, *arguments))]


def _sum(blocks: list[Block], call: _Sealed) -> Any:
    function, arguments, join = call.parts
    with single_threaded_blas():
        return reduce(join, (function(block, *arguments) for block in blocks)) if blocks else None


def _thin(block: Block, share: float, seed: int) -> Block:
    return block.take(
        np.flatnonzero(np.random.default_rng([seed, block.number]).random(len(block)) < share)
    )


def _join(groups: list[list[Block]]) -> list[Block]:
    def stacked(parts: list[Any]) -> Any:
        if sparse.issparse(parts[0]):
            return sparse.vstack(parts, format="csr")
        return None if parts[0] is None else np.concatenate(parts)

    blocks = [block for group in groups for block in group]
    return [
        Block(0, *(stacked([getattr(b, name) for b in blocks]) for name in ("X", "y", "weights")))
    ]
