"""Holds rows out. A cluster, as `clusters.py` marks it, stays on one side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal.rows.base import Block, Rows, Streams, present, stack_blocks
from shoal.rows.memory import MemoryRows
from shoal.supervised.clusters import cluster_numbers, count_clusters, sorted_times

_MOST_FOLD_ROWS = 10_000
# Few clusters, in a table that is quick to fit, are all held out in turn.
_FEW_CLUSTERS, _FEW_ROWS = 500, 20_000
_ALL_IN_TURN, _ONE_ROUND = (5, 5), (4, 16)  # how many folds are held out, and out of how many
_FEWEST_SAMPLED_CLUSTERS = 100


def split_off(
    rows: Rows,
    share: float,
    streams: Streams,
    phase: float = 0,
    regroup: Callable[[Block], Block] = lambda block: block,
) -> tuple[Rows, Rows]:
    """The rows to train on, and about this share of the clusters to score on.

    The clusters are the rows' own, or those that `regroup` gives them for the choice.
    """
    marked = rows.map(lambda b: b.having(folds=choose_held(regroup(b), share, streams(b), phase)))
    return (
        marked.map(lambda block: block.having(folds=None).where(~present(block.folds))),
        marked.map(lambda block: block.having(folds=None).where(present(block.folds))),
    )


def split_off_latest(rows: Rows, share: float) -> tuple[Rows, Rows]:
    """The rows to train on, and about this share that come after all of them."""
    times = sorted_times(rows)
    last_kept = min(times[int((1 - share) * (len(times) - 1))], np.nextafter(times[-1], -np.inf))
    return (
        rows.map(lambda block: block.where(block.times <= last_kept)),
        rows.map(lambda block: block.where(block.times > last_kept)),
    )


def choose_held(block: Block, share: float, rng: np.random.Generator, phase: float = 0) -> Array:
    """Whether each row is held out. Each class gives up its share, but keeps at least one row.

    A cluster without weight is never held. With equal generators, two phases that are at least
    `share` apart hold out different rows.
    """
    clusters, order, is_first_of_class = _shuffled_by_class(block, rng)
    is_held = np.zeros(clusters.max() + 1, bool)
    # Going through the classes in turn, a row is held whenever the running share passes an integer.
    is_held[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + phase)) > 0
    is_held[order[is_first_of_class]] = False
    return is_held[clusters]


def held_in_turn(block: Block, n_folds: int, n_wanted: int, seed: int) -> list[Array]:
    """For some of `n_folds` folds, which rows it holds out. Together they hold about `n_wanted`."""
    n_used = min(int(np.ceil(n_wanted * n_folds / len(block))), n_folds)
    folds = [
        choose_held(block, 1 / n_folds, np.random.default_rng(seed), (fold + 1e-6) / n_folds)
        for fold in range(n_used)
    ]
    return [is_held for is_held in folds if is_held.any()]


def sample_of(rows: Rows, n_wanted: int, rng: np.random.Generator) -> MemoryRows:
    """About this many of the rows, at random, in this process."""
    n_rows, _ = rows.count()
    block = rows.gather(min(n_wanted / n_rows, 1), rng).sum(lambda block: block)
    if len(block) > n_wanted:
        block = block.take(np.sort(rng.choice(len(block), n_wanted, replace=False)))
    return MemoryRows(block)


def sample_of_clusters(block: Block, n_wanted: int, rng: np.random.Generator) -> Block:
    """About this many of the rows. Clusters are taken whole, unless too few of them would fit."""
    if len(block) <= n_wanted:
        return block
    clusters = cluster_numbers(block)
    if (clusters.max() + 1) * n_wanted / len(block) < _FEWEST_SAMPLED_CLUSTERS:
        clusters = np.arange(len(block))
    ranks = rng.permutation(clusters.max() + 1)[clusters]
    return block.where(ranks <= np.partition(ranks, n_wanted - 1)[n_wanted - 1])


@dataclass(frozen=True)
class Folds:
    """Each row has a fold, and only the first `count` folds are ever held out.

    Whatever a model chooses, it chooses once for each of the `rounds`, without that round's folds.
    With times, a fold is one stretch of time, and fold 0 is the latest.
    """

    rows: Rows  # all of them, with their `folds` set
    held: Block  # the rows of the first `count` folds, in this process
    rounds: list[list[int]]

    @classmethod
    def of(cls, rows: Rows, rng: np.random.Generator) -> Self:
        """Four sixteenths of the rows in one round, or if they are few, five fifths in five."""
        n_rows, _ = rows.count()
        if count_clusters(rows) < _FEW_CLUSTERS and n_rows <= _FEW_ROWS:
            return cls.dealt(rows, *_ALL_IN_TURN, rng, is_one_round=False)
        return cls.dealt(rows, *_ONE_ROUND, rng, is_one_round=True)

    @classmethod
    def dealt(
        cls, rows: Rows, count: int, out_of: int, rng: np.random.Generator, *, is_one_round: bool
    ) -> Self:
        """Each fold has 1 / `out_of` of the clusters, or less if the rows are many.

        There are fewer than `count` folds if the clusters cannot fill them.
        """
        out_of = max(out_of, rows.count()[0] // _MOST_FOLD_ROWS)
        if rows.sum(lambda block: block.times is not None):
            rows = rows.map(_in_stretches, sorted_times(rows), count, out_of)
        else:
            rows = rows.map(_dealt_out, out_of, rows.streams(rng))
        filled = rows.sum(lambda block: np.unique(present(block.folds)), join=np.union1d)
        rows = rows.map(
            lambda block: block.having(folds=np.searchsorted(filled, present(block.folds)))
        )
        count = min(count, len(filled) - is_one_round) if len(filled) > 1 else 1
        held = stack_blocks(rows.sum(lambda block: [block.where(present(block.folds) < count)]))
        folds = list(range(count))
        return cls(rows, held, [folds] if is_one_round else [[fold] for fold in folds])

    @property
    def count(self) -> int:
        return sum(map(len, self.rounds))

    def is_held_in(self, fold: int) -> Array:
        """Which of the held rows are in this fold."""
        return present(self.held.folds) == fold

    @property
    def is_scored(self) -> Array:
        """Which of the held rows give the reported score: with times, only the latest."""
        return self.is_held_in(0) | (self.held.times is None)


def without_folds(block: Block, left_out: Sequence[int]) -> Block:
    return block.where(~np.isin(present(block.folds), left_out))


def _in_stretches(block: Block, times: Array, count: int, out_of: int) -> Block:
    """The first `count` folds are spread over the sorted `times`. The rest make one more."""
    before = (
        sum(np.searchsorted(times, present(block.times), side) for side in ("left", "right")) / 2
    )
    from_the_end = np.minimum((1 - before / len(times)) * out_of, out_of - 1).astype(int)
    step = out_of // count
    return block.having(folds=np.where(from_the_end % step, out_of, from_the_end // step))


def _dealt_out(block: Block, out_of: int, streams: Streams) -> Block:
    """Each class is spread evenly over the folds."""
    clusters, order, _ = _shuffled_by_class(block, streams(block))
    folds = np.zeros(clusters.max() + 1, int)
    folds[order] = (np.arange(len(order)) + block.number) % out_of
    return block.having(folds=folds[clusters])


def _shuffled_by_class(block: Block, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Each row's cluster; the clusters with weight, class by class; and which of those begin one.

    A y that is a vector, and not of floats, holds classes.
    """
    clusters = cluster_numbers(block)
    weights = np.bincount(clusters, block.counts)
    class_of = np.zeros(len(weights), int)
    if block.y.ndim == 1 and block.y.dtype.kind != "f":
        class_of[clusters] = pd.factorize(block.y, sort=True)[0]
    order = rng.permutation(np.flatnonzero(weights))
    order = order[np.argsort(class_of[order], kind="stable")]
    return clusters, order, np.diff(class_of[order], prepend=-1) > 0
