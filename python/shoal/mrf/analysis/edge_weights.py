"""Edge weights that are free of the columns' scales, and how well the rest predict each node."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal._state import Stored
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.parameters.base import Parameters
from shoal.mrf.parameters.layout import Layout

# Past these, a sample stands in for the rows. The work is rows times the statistics' square.
_MOST_WORK, _FEWEST_ROWS, _MOST_ROWS = 2**28, 1000, 2**16


@dataclass(frozen=True)
class Spread(Stored):
    """How much each node varies, given all the others."""

    covariances: Array  # the mean of `Moments.covariances`
    predictability: Array  # the share of each node's variance that its conditional mean explains

    @classmethod
    def of(cls, model: Parameters, base: Array, data: Dataset, n_threads: int) -> Self:
        rng = np.random.default_rng(0)
        most = int(
            np.clip(_MOST_WORK // max(len(model.couplings), 1) ** 2, _FEWEST_ROWS, _MOST_ROWS)
        )
        if data.n_rows <= most:
            given = data.collect()
            rows, counts = given.codes, given.counts
        else:
            rows, counts = (drawn := data.sample(most, rng)), np.ones(len(drawn))
        layout = model.layout
        statistics, means, covariances = model.moments(model.impute(base, rows, rng, n_threads))
        weights = counts[:, None] * (rows != 0)[:, layout.owners[layout.of_nodes]]
        centres = (weights * statistics).sum(axis=0) / weights.sum(axis=0).clip(1e-300)
        left, whole = (
            np.add.reduceat((weights * (statistics - fit) ** 2).sum(axis=0), layout.firsts[:-1])
            for fit in (means, centres)
        )
        explained = np.where(whole > 1e-12 * counts.sum(), 1 - left / whole.clip(1e-300), 0)
        return cls(counts @ covariances / counts.sum(), np.where(explained > 1e-9, explained, 0))


def edge_weights(layout: Layout, couplings: Array, covariances: Array) -> Array:
    """Each coupling times its nodes' conditional deviations: a Gaussian's partial correlation.

    A nominal node's edge has no sign. It is the largest such weight that any scores for its levels
    would give, as a canonical correlation is.
    """
    firsts, places = layout.firsts, layout.variance_places
    deviations = np.sqrt(covariances[places])
    scaled = couplings[layout.of_nodes, layout.of_nodes]
    nominal = np.flatnonzero(~layout.is_signed).tolist()
    owns = [slice(firsts[node], firsts[node + 1]) for node in nominal]
    if not nominal:
        return scaled * np.outer(deviations, deviations)
    roots = np.diag(deviations)
    for own in owns:
        lower = np.zeros((own.stop - own.start,) * 2)
        lower[np.tril_indices(len(lower))] = covariances[places[own.start] : places[own][-1] + 1]
        values, vectors = np.linalg.eigh(lower)
        roots[own, own] = vectors * np.sqrt(values.clip(0))
    scaled = roots.T @ scaled @ roots
    is_signed = np.outer(layout.is_signed, layout.is_signed)
    weights = np.where(is_signed, layout.by_pairs(scaled), np.sqrt(layout.by_pairs(scaled**2)))
    for node, own in zip(nominal, owns, strict=True):
        for other, theirs in zip(nominal, owns, strict=True):
            weights[node, other] = np.linalg.norm(scaled[own, theirs], 2)
    return (weights + weights.T) / 2
