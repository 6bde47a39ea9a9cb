"""Fits an Ising model to a Dask collection."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, validate_data

from shoal._checks import Array
from shoal.cluster.blocks import Block, Blocks, n_threads, travelling
from shoal.ising.columns import Columns, as_table
from shoal.ising.model import MOST_UNITS
from shoal.ising.observations import Observations
from shoal.ising.parameters import Parameters

_MOST_LEVELS = 12  # spellings in a column. More cannot be two values.


class RemoteObservations(Observations):
    """Its own two rows are each unit's highest and lowest value. All sums come from the blocks."""

    def __init__(self, blocks: Blocks) -> None:
        ends, least, total = blocks.sum(_extremes, join=_join_extremes)
        super().__init__(ends, np.array([least, max(total - least, least)]))
        vars(self).update(_blocks=blocks, total=total)

    _blocks: Blocks

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        return self._blocks.sum(_moments, self.total)

    def lacking_pair(self, among: Array | None) -> tuple[int, ...]:
        seen = self._blocks.sum(_states_seen, join=np.logical_or)
        lacking = np.triu(~seen.all(axis=(0, 2)), 1) & (True if among is None else among)
        return tuple(np.argwhere(lacking)[0]) if lacking.any() else ()

    def pseudolikelihood(self, at: Parameters, n_threads: int) -> tuple[float, Parameters]:
        loss, packed = self._blocks.sum(_pseudolikelihood, at.pack(), self.total)
        return loss, Parameters.unpack(packed)

    def only(self, units: Array) -> Observations:
        return RemoteObservations(self._blocks.map(_only, units))


def fit(
    _: str, model: Any, S: Any, y: None = None, sample_weight: Any = None, *, checkpoint: Any = None
) -> Any:
    settings, is_frame = model._settings(), hasattr(S, "columns")
    if (n := len(S.columns) if is_frame else S.shape[1]) > MOST_UNITS:
        raise ValueError(f"S may have at most {MOST_UNITS:,} columns, not {n:,}")
    model.__dict__.pop("_distribution", None)
    validate_data(model, S._meta if is_frame else np.empty((0, n)), skip_check_array=True)
    blocks = Blocks.of(S, None, sample_weight)
    # Each column's distinct values, side by side, are all that the coding depends on.
    levels = blocks.sum(_levels, join=lambda a, b: _distinct(pd.concat([a, b])))
    columns = Columns.fit(levels)
    columns.spins(levels)
    blocks = blocks.map(_collapse, columns)
    model._learn(
        RemoteObservations(blocks), columns, settings, checkpoint, checkpoint and blocks.digest()
    )
    return model


def score(_: str, model: Any, S: Any, y: None = None, sample_weight: Any = None) -> float:
    check_is_fitted(model)
    model.log_partition()  # The copy then carries it.
    total, weight = Blocks.of(S, None, sample_weight).sum(_score, travelling(model))
    return float(total / weight)


def _score(block: Block, model: Any) -> tuple[float, float]:
    return block.counts @ model.score_samples(block.X), block.counts.sum()


def _levels(block: Block) -> pd.DataFrame:
    return _distinct(pd.DataFrame(as_table(block.X)))


def _distinct(table: pd.DataFrame) -> pd.DataFrame:
    found = (column.dropna().unique()[:_MOST_LEVELS].tolist() for _, column in table.items())
    rows = [values + [None] * (_MOST_LEVELS - len(values)) for values in found]
    return pd.DataFrame(rows, table.columns, dtype=object).T


def _collapse(block: Block, columns: Columns) -> Block:
    if not (spins := columns.spins(as_table(block.X))).all():
        raise ValueError("missing values cannot be distributed. Fit them from a local table.")
    data = Observations.collapse(spins, block.weights)
    return Block(block.number, data.spins, None, data.counts)


def _only(block: Block, units: Array) -> Block:
    return Block(block.number, np.ascontiguousarray(block.X[:, units]), None, block.weights)


def _observations(block: Block) -> Observations:
    block.cache = block.cache or Observations(block.X, block.counts)
    return block.cache


def _extremes(block: Block) -> tuple[Array, float, float]:
    return (
        np.array([block.X.max(axis=0), block.X.min(axis=0)]),
        block.counts.min(),
        block.counts.sum(),
    )


def _join_extremes(a: Any, b: Any) -> tuple[Array, float, float]:
    ends = np.array([np.maximum(a[0][0], b[0][0]), np.minimum(a[0][1], b[0][1])])
    return ends, min(a[1], b[1]), a[2] + b[2]


def _moments(block: Block, total: float) -> tuple[Array, ...]:
    data = _observations(block)
    return tuple(data.total / total * each for each in data.moments)


def _states_seen(block: Block) -> Array:
    n = block.X.shape[1]
    seen = np.zeros((2 * n, 2 * n), bool)
    for rows in np.array_split(block.X, block.X.size // 2**20 + 1):
        sides = np.hstack([rows > 0, rows < 0]).astype(np.float32)
        if (seen := seen | (sides.T @ sides > 0)).sum() >= 4 * n * n - 2 * n:
            break
    return seen.reshape(2, n, 2, n)


def _pseudolikelihood(block: Block, packed: Array, total: float) -> tuple[float, Array]:
    data = _observations(block)
    loss, gradient = data.pseudolikelihood(Parameters.unpack(packed), n_threads())
    return data.total / total * loss, data.total / total * gradient.pack()
