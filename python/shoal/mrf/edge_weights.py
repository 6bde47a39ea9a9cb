"""Edge weights that are free of the columns' scales, and how well the rest predict each node.

An edge's weight is its nodes' correlation under the model, with all the other columns held fixed.
The covariance and the variances are each averaged over the rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal._state import Stored
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.parameters.base import Parameters
from shoal.mrf.parameters.layout import Layout

# Past these, a sample stands in for the rows. The work is rows times edges.
_MOST_WORK, _FEWEST_ROWS, _MOST_ROWS = 2**19, 256, 2**16


@dataclass(frozen=True)
class Dependence(Stored):
    correlations: Array  # as `partial_correlations` gives them
    predictability: Array  # the share of each node's variance that its conditional mean explains

    @classmethod
    def of(cls, model: Parameters, base: Array, data: Dataset, n_threads: int) -> Self:
        rng, n_edges = np.random.default_rng(0), int(model.edges.sum()) // 2
        most = int(np.clip(_MOST_WORK // max(n_edges, 1), _FEWEST_ROWS, _MOST_ROWS))
        if data.n_rows <= most:
            given = data.collect()
            rows, counts = given.codes, given.counts
        else:
            rows, counts = (drawn := data.sample(most, rng)), np.ones(len(drawn))
        # Each copy of a row needs its own draws of what it lacks.
        copies = np.where(
            rows.all(axis=1), 1, np.ceil(counts * min(most / counts.sum(), 1))
        ).astype(int)
        rows, counts = rows.repeat(copies, axis=0), (counts / copies).repeat(copies)
        rows = model.impute(base, rows, rng, n_threads)
        statistics, means, _ = model.moments(rows)
        left, whole = (
            np.add.reduceat(counts @ (statistics - fit) ** 2, model.layout.firsts[:-1])
            for fit in (means, counts @ statistics / counts.sum())
        )
        explained = np.where(whole > 1e-12 * counts.sum(), 1 - left / whole.clip(1e-300), 0)
        correlations = partial_correlations(model, rows, counts, n_threads)
        return cls(correlations, np.where(explained > 1e-9, explained, 0))


def partial_correlations(model: Parameters, rows: Array, counts: Array, n_threads: int) -> Array:
    """Of the nodes' statistics, in complete rows. A nominal node's are whitened for each pair."""
    layout, native = model.layout, core.mixed.Model(model.thresholds, model.couplings)
    between, within = core.mixed.pair_covariances(
        layout.native(), native, *model.rests(rows), counts, n_threads
    )
    nodes, width = layout.of_nodes, within.shape[1] // layout.n_nodes
    between, owners = between[nodes, nodes], layout.owners[nodes]
    deviations = np.sqrt(within[nodes, width * owners].clip(1e-300))
    deviations[~layout.is_signed[owners]] = 1
    found = between / deviations / deviations.T
    for node in np.flatnonzero(~layout.is_signed).tolist():
        own = _statistics_of(layout, node)
        for other in np.flatnonzero(model.edges[node]).tolist():
            theirs = _statistics_of(layout, other)
            values, vectors = np.linalg.eigh(
                within[own, width * other :][:, : own.stop - own.start]
            )
            is_kept = values > 1e-9 * abs(values).max()
            root = vectors[:, is_kept] / np.sqrt(values[is_kept]) @ vectors[:, is_kept].T
            found[own, theirs] = root @ found[own, theirs]
            found[theirs, own] = found[own, theirs].T
    return (found + found.T) / 2


def edge_weights(layout: Layout, correlations: Array) -> Array:
    """A nominal node's edge has no sign. It is the first canonical correlation of its block."""
    if layout.is_signed.all():
        return correlations
    is_signed, nominal = np.outer(*[layout.is_signed] * 2), np.flatnonzero(~layout.is_signed)
    sizes = np.sqrt(layout.by_pairs(correlations**2))
    for node in nominal.tolist():
        for other in nominal[sizes[node, nominal] > 0].tolist():
            block = correlations[_statistics_of(layout, node), _statistics_of(layout, other)]
            sizes[node, other] = np.linalg.norm(block, 2)
    return np.where(is_signed, layout.by_pairs(correlations), (sizes + sizes.T) / 2)


def _statistics_of(layout: Layout, node: int) -> slice:
    return slice(*layout.firsts[node : node + 2])
