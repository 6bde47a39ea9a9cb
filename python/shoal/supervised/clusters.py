"""Divides the rows into clusters, which are independent of one another although their rows are not.

The clusters are the user's groups, or else runs of time, or else the rows with equal inputs. They
are a block's `groups`, and each lies within one block.
"""

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal.rows.base import Block, Rows, present
from shoal.supervised.copies import input_keys, without_copies
from shoal.supervised.keys import keys_of

_COMPARED_KEYS = 20_000  # Equal inputs are looked for among this many rows.
_SORTED_TIMES = 200_000  # On a cluster, the runs come from a sample of this size.


def as_clusters(rows: Rows) -> Rows:
    """The rows with their copies merged, and their `groups` set unless all are independent.

    `times` are kept only if the clusters are runs of them.
    """
    rng = np.random.default_rng(0)  # Rows with groups are dealt out by those alone.
    has_groups, has_times = rows.sum(
        lambda block: (block.groups is not None, block.times is not None)
    )
    if has_groups or has_times:
        if not has_groups:
            rows = rows.map(lambda block: block.having(groups=keys_of(block.times)))
        rows = rows.mixed(rng).map(without_copies)
        rows = rows.map(lambda block: block.having(times=None)) if has_groups else _runs(rows, rng)
        if count_clusters(rows) < 2:
            name = "groups" if has_groups else "times"
            raise ValueError(f"{name} must have at least two different values, to hold some out")
        return rows
    keyed = rows.map(lambda block: block.having(groups=input_keys(block)))
    if not _shares_keys(keyed):
        return rows
    merged = keyed.mixed(rng).map(without_copies)
    return merged if _shares_keys(merged) else merged.map(lambda block: block.having(groups=None))


def cluster_numbers(block: Block) -> Array:
    """Each row's cluster, counted from 0 in the order in which they first appear."""
    return np.arange(len(block)) if block.groups is None else pd.factorize(block.groups)[0]


def count_clusters(rows: Rows) -> int:
    return rows.sum(lambda block: int(cluster_numbers(block).max()) + 1)


def cluster_sums(values: Array, numbers: Array) -> Array:
    """`values` has a column for each row, and the result has one for each cluster."""
    return np.array([np.bincount(numbers, row) for row in values])


def intraclass_correlation(values: Array, numbers: Array) -> tuple[float, float]:
    """The correlation of two rows of one cluster, and its standard error under random signs.

    `values` is as in `cluster_sums`, and its rows have a mean of 0. Their results are pooled.
    """
    sizes = np.bincount(numbers)
    n_pairs, squares = float(sizes @ (sizes - 1.0)), float(np.vdot(values, values))
    if not (n_pairs and squares):
        return 0.0, np.inf
    unit = n_pairs * squares / len(numbers)
    products = (cluster_sums(values, numbers) ** 2).sum() - squares
    lengths = (values**2).sum(axis=0)
    of_squares = (np.bincount(numbers, lengths) ** 2).sum() - lengths @ lengths
    return float(products / unit), float(max(2 * of_squares, 1e-300) ** 0.5 / unit)


def effective_count(values: Array, numbers: Array) -> float:
    """How many independent values would give as precise a mean as these do, in their clusters."""
    centred = values - values.mean()
    of_clusters, of_rows = (np.bincount(numbers, centred) ** 2).sum(), centred @ centred
    return len(values) * float(of_rows / of_clusters if of_clusters > of_rows else 1)


def _shares_keys(rows: Rows) -> bool:
    """The rows with the lowest keys include all the others that have those keys."""

    def lowest(*keys: Array) -> Array:
        return np.sort(np.concatenate(keys))[:_COMPARED_KEYS]

    keys = rows.sum(lambda block: lowest(present(block.groups)), join=lowest)
    return bool((keys[1:] == keys[:-1]).any())


def sorted_times(rows: Rows) -> Array:
    """The rows' times in order, or on a cluster, those of a sample."""
    times = rows.map(lambda block: Block(block.times, number=block.number))
    sample = times.gather(_SORTED_TIMES / rows.count()[0], np.random.default_rng(0))
    return np.sort(sample.sum(lambda block: block.X))


def _runs(rows: Rows, rng: np.random.Generator) -> Rows:
    """As in the method of batch means, n rows make about sqrt(n) runs. Equal times share one."""
    times = sorted_times(rows)
    n_runs = int(np.ceil(len(times) ** 0.5))
    starts = np.unique(times[np.arange(n_runs) * len(times) // n_runs])

    def in_runs(block: Block) -> Block:
        return block.having(
            groups=keys_of(np.searchsorted(starts[1:], present(block.times), "right"))
        )

    return rows.map(in_runs).mixed(rng)
