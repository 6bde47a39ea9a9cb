"""Rows that stay on the workers of a Dask cluster."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import dask
import numpy as np
from dask.sizeof import sizeof
from distributed import Future, get_client, get_worker

from shoal._checks import check_finite, refuse_entries
from shoal._threads import single_threaded_blas
from shoal.rows.base import (
    Arguments,
    Block,
    RawBlock,
    Rows,
    SomeBlock,
    Stage,
    Streams,
    Value,
    add,
    stack_blocks,
)
from shoal.rows.collections import check_same_rows, matching_blocks
from shoal.tables.frames import TableLike, as_container
from shoal.tables.targets import as_array


class Group(list[Block]):
    """The blocks that one worker holds. Dask uses their size to manage the worker's memory."""


@sizeof.register(Group)
def _size_of_group(group: Group) -> int:
    return sum(sizeof(block.X) + sizeof(block.y) for block in group)


@dataclass(frozen=True)
class _Call:
    """A function with its later arguments. Dask does not search it for tasks and keys."""

    function: Callable[..., object]
    arguments: tuple[object, ...] = ()

    def __call__(self, *first: object) -> Any:
        return self.function(*first, *self.arguments)


class DaskRows(Rows[Stage]):
    """Consecutive blocks form one group for each worker, so a call is one task on each.

    The groups never change. If a worker dies, Dask rebuilds its group elsewhere, and the sums stay
    the same to the last bit. Blocks without rows are left out.
    """

    is_local = False

    def __init__(self, groups: list[Future], homes: list[str]) -> None:
        self._groups = groups
        self._homes = homes  # the address of the worker that should hold each group
        self.n_workers = len(groups)

    @classmethod
    def of(cls, X: TableLike, **parts: TableLike) -> "DaskRows[RawBlock]":
        """X is a Dask array or frame. A block's other parts may be local, or have X's blocks."""
        try:
            client = get_client()
        except ValueError:
            raise ValueError("a Dask collection needs a running distributed.Client") from None
        if X.ndim != 2:
            raise ValueError(f"X must be a table of rows by columns, but has {X.ndim} axes")
        client.wait_for_workers(1)
        named = {_argument(name): part for name, part in parts.items()}
        blocks = [(number, *block) for number, block in enumerate(matching_blocks(X, named))]
        homes = sorted(client.nthreads())[: len(blocks)]
        groups = []
        for own, home in zip(np.array_split(range(len(blocks)), len(homes)), homes, strict=True):
            task = dask.delayed(_open)([blocks[number] for number in own], tuple(parts))
            groups.append(client.compute(task, workers=home, allow_other_workers=True))
        return DaskRows(groups, homes)

    def map(
        self, function: Callable[[Stage, *Arguments], SomeBlock], *arguments: *Arguments
    ) -> Rows[SomeBlock]:
        return DaskRows(self._on_each(_map, _Call(function, arguments)), self._homes)

    def map_with(
        self, others: Sequence[Rows], function: Callable[..., SomeBlock]
    ) -> Rows[SomeBlock]:
        theirs = [other._groups for other in others if isinstance(other, DaskRows)]
        groups = [
            _submit(home, _map_together, _Call(function), *matching)
            for home, *matching in zip(self._homes, self._groups, *theirs, strict=True)
        ]
        return DaskRows(groups, self._homes)

    def sum(
        self,
        function: Callable[[Stage, *Arguments], Value],
        *arguments: *Arguments,
        join: Callable[..., object] = add,
    ) -> Value:
        futures = self._on_each(_sum, _Call(function, arguments), _Call(join))
        totals = [total for found in get_client().gather(futures) for total in found]
        if not totals:
            raise ValueError("there are no rows with weight")
        return reduce(join, totals)

    def fold(
        self,
        function: Callable[[Stage, Value, *Arguments], Value],
        starts: Sequence[Value],
        *arguments: *Arguments,
    ) -> list[Value]:
        call, carried = _Call(function, arguments), list[Any](map(_Carried, starts))
        for step in range(self.n_workers):
            for number, value in enumerate(carried):
                place = (step + number * self.n_workers // len(starts)) % self.n_workers
                carried[number] = _submit(
                    self._homes[place], _fold, self._groups[place], call, value
                )
        return [own.value for own in get_client().gather(carried)]

    def gather(self, share: float, rng: np.random.Generator) -> Rows[Stage]:
        pieces = self._on_each(_map, _Call(_thin, (share, self.streams(rng))))
        return DaskRows([_submit(self._homes[0], _stack, 0, *pieces)], self._homes[:1])

    def mixed(self, rng: np.random.Generator) -> Rows[Stage]:
        """Each worker sends an equal share of its rows to every other."""
        streams, n_groups = self.streams(rng), len(self._groups)
        groups = []
        for number, home in enumerate(self._homes):
            pieces = self._on_each(_map, _Call(_dealt_to, (number, n_groups, streams)))
            groups.append(_submit(home, _stack, number, *pieces))
        return DaskRows(groups, self._homes)

    def with_weight(self) -> Rows[Stage]:
        return self.map(_with_weight)

    def streams(self, rng: np.random.Generator, seed: int | None = None) -> Streams:
        return partial(_stream, int(rng.integers(2**62)) if seed is None else seed)

    def count(self) -> tuple[int, float]:
        """Unlike a sum, this allows for there being no rows at all."""
        counts = get_client().gather(self._on_each(_count))
        return reduce(add, counts)

    def _on_each(self, task: Callable[..., object], *arguments: object) -> list[Future]:
        return [
            _submit(home, task, group, *arguments)
            for group, home in zip(self._groups, self._homes, strict=True)
        ]


def _submit(home: str, task: Callable[..., object], *arguments: object) -> Future:
    return get_client().submit(task, *arguments, workers=home, allow_other_workers=True, pure=False)


def _argument(part: str) -> str:
    """What users call this part of a block."""
    return "sample_weight" if part == "weights" else part


@dataclass(frozen=True)
class _Carried:
    value: Any


# The functions below run on the workers.


def _open(blocks: Sequence[Sequence[Any]], names: Sequence[str]) -> Group:
    group = Group()
    for number, X, *others in blocks:
        X = as_container(X)
        parts: dict[str, Any] = {}
        for name, part in zip(names, others, strict=True):
            parts[name] = np.full(X.shape[0], part) if np.isscalar(part) else part
            if part is not None and np.shape(parts[name])[:1] != X.shape[:1]:
                raise ValueError(f"in block {number}, X and {_argument(name)} differ in their rows")
            check_same_rows(X, _argument(name), part)
        if parts.get("weights") is not None:
            parts["weights"] = weights = check_finite("sample_weight", as_array(parts["weights"]))
            refuse_entries("sample_weight", weights, weights < 0, "not be negative")
        if X.shape[0]:
            n_threads = int(get_worker().state.nthreads)
            group.append(RawBlock(X, **parts, number=number, n_threads=n_threads))
    return group


def _map(group: Group, call: _Call) -> Group:
    with single_threaded_blas():
        return Group(block for block in map(call, group) if len(block))


def _map_together(call: _Call, *groups: Group) -> Group:
    with single_threaded_blas():
        return Group(call(*blocks) for blocks in zip(*groups, strict=True))


def _sum(group: Group, call: _Call, join: _Call) -> list[Any]:
    """A list of the group's total, which is empty if the group is."""
    with single_threaded_blas():
        return [reduce(join, map(call, group))] if group else []


def _fold(group: Group, call: _Call, carried: _Carried) -> _Carried:
    value = copy.deepcopy(carried.value)  # Dask may need the original again.
    with single_threaded_blas():
        for block in group:
            value = call(block, value)
    return _Carried(value)


def _count(group: Group) -> tuple[int, float]:
    return sum(map(len, group)), sum(block.total_weight for block in group)


def _stack(number: int, *groups: Group) -> Group:
    blocks = [block for group in groups for block in group]
    if not blocks:
        return Group()
    whole = stack_blocks(blocks)
    whole.number = number
    return Group([whole])


def _stream(seed: int, block: Block) -> np.random.Generator:
    return np.random.default_rng([seed, block.number])


def _thin(block: Block, share: float, streams: Streams) -> Block:
    return block.take(np.flatnonzero(streams(block).random(len(block)) < share))


def _dealt_to(block: Block, number: int, n_groups: int, streams: Streams) -> Block:
    lots = block.groups
    if lots is None:
        lots = streams(block).integers(n_groups, size=len(block))
    return block.take(np.flatnonzero(lots % n_groups == number))


def _with_weight(block: SomeBlock) -> SomeBlock:
    return block if block.weights is None else block.where(block.weights > 0)
