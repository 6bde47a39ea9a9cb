"""Chooses each column's nodes, from a sample of the rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal.rows.base import Block
from shoal.supervised.clusters import intraclass_correlation
from shoal.tables.axes import Axis, CategoryAxis, NumberAxis, numbers_of
from shoal.tables.derived import Score
from shoal.tables.schema import Schema

_FEWEST_KNOTS, _MOST_KNOTS = 16, 256
_TAIL = 0.002  # The values beyond this quantile, at each end, do not stretch the scale.
_KNOTS_PER_ROOT_ROW = 1.5
_VALUE_SHARE = 0.4  # A place on the scale is this much the value itself, and the rest its rank.


@dataclass(frozen=True, eq=False)
class Scale:
    """A column's finest axis, and what the priors need to know about its known values' nodes."""

    axis: Axis
    masses: Array  # each node's share of the rows
    places: Array | None  # from 0 to 1, along which a curve is smooth; None for a category
    intraclass: float = 0.0  # from 0 to 1: how alike its values are within a cluster
    is_ordered: bool = False  # whether a category's levels are
    is_score: bool = False  # of words or a cross, whose effect is a straight line in no pair

    def widened(self, n_values: int) -> "Scale":
        """With a few of the knots, and another far out at each end, where no training row lies."""
        axis = self.coarse(n_values)
        assert isinstance(axis, NumberAxis)
        low, high = axis.knots[[0, -1]]
        reach = (high - low) or 1
        knots = np.concatenate([[low - reach], axis.knots, [high + reach]])
        masses = np.full(len(knots), 1 / len(knots))
        return replace(
            self, axis=NumberAxis(axis.column, knots), masses=masses, places=_from_0_to_1(knots)
        )

    def coarse(self, n_values: int) -> Axis:
        """An axis with at most this many of the same knots, or groups of the same levels."""
        axis = self.axis
        if axis.n_values <= n_values:
            return axis
        if self.is_ordered:  # Neighbours are grouped, into about equal shares of the rows.
            ranks = (self.masses.cumsum() - self.masses / 2) / (self.masses.sum() or 1)
            bands = np.minimum(ranks * n_values, n_values - 1).astype(int)
            return CategoryAxis(axis.column, np.unique(bands, return_inverse=True)[1])
        if isinstance(axis, CategoryAxis):
            commonest = np.sort(np.argsort(-self.masses, kind="stable")[: n_values - 1])
            groups = np.full(axis.n_values, n_values - 1)
            groups[commonest] = np.arange(n_values - 1)
            return CategoryAxis(axis.column, groups)
        assert self.places is not None
        return NumberAxis(axis.column, axis.knots[_evenly(self.places, n_values)], axis.cycle)


def choose_scales(
    coded: Array, counts: Array, schema: Schema, n_rows: float, steady: set[int]
) -> list[Scale]:
    """One for each column, and one for each cycle of a date that is not among the `steady` ones.

    Their order depends on their values alone, so that the order of the columns changes no fit.
    """
    n_knots = int(np.clip(_KNOTS_PER_ROOT_ROW * n_rows**0.5, _FEWEST_KNOTS, _MOST_KNOTS))
    scales = []
    for column in range(coded.shape[1]):
        if column in schema.categories:
            scales.append(_of_category(coded, counts, column, schema))
            continue
        cycles = [] if column in steady else schema.cycles.get(column, [])
        for cycle in [None, *cycles]:
            knots, masses, places = _knots(numbers_of(coded, column, cycle), counts, n_knots)
            is_score = column in schema.origins and isinstance(schema.origins[column][0], Score)
            scales.append(
                Scale(NumberAxis(column, knots, cycle), masses, places, is_score=is_score)
            )
    return sorted(scales, key=_signature)


def rows_an_output(n_rows: float, n_outputs: int) -> float:
    """What a class's own curves have to go on: its rows, and as many from the other classes."""
    return n_rows / max(n_outputs / 2, 1)


def _signature(scale: Scale) -> tuple[list[float], list[float]]:
    knots = scale.axis.knots.tolist() if isinstance(scale.axis, NumberAxis) else []
    return knots, scale.masses.round(9).tolist()


def with_intraclass(scales: list[Scale], block: Block) -> list[Scale]:
    """Measures each on these coded rows. With times, it is the larger of two: that within a run of
    time, and that among the rows of a single time.
    """
    found = np.zeros(len(scales))
    for labels in (block.groups, block.times):
        if labels is not None:
            found = np.maximum(found, _intraclass(scales, block.X, pd.factorize(labels)[0]))
    return [
        replace(scale, intraclass=own) for scale, own in zip(scales, found.tolist(), strict=True)
    ]


def _intraclass(scales: list[Scale], coded: Array, clusters: Array) -> Array:
    """For each scale, that of its first few cosines."""
    is_shared = np.bincount(clusters)[clusters] > 1
    coded, clusters, found = coded[is_shared], clusters[is_shared], np.zeros(len(scales))
    for place, scale in enumerate(scales if len(coded) else []):
        angles = np.pi * (scale.axis.locate(coded) + 0.5) / scale.axis.n_nodes
        waves = np.cos(np.outer([1, 2, 3], angles))
        found[place], _ = intraclass_correlation(waves - waves.mean(axis=1)[:, None], clusters)
    return found.clip(0, 1)


def _of_category(coded: Array, counts: Array, column: int, schema: Schema) -> Scale:
    n_levels = len(schema.categories[column])
    axis = CategoryAxis(column, np.arange(n_levels))
    masses = np.bincount(axis.locate(coded).astype(np.intp), counts, axis.n_nodes)
    return Scale(
        axis, masses[:n_levels] / counts.sum(), None, is_ordered=schema.meaning(column).is_ordered
    )


def _knots(numbers: Array, counts: Array, n_knots: int) -> tuple[Array, Array, Array]:
    """Training values that are evenly spaced on the scale, with their masses and their places."""
    is_known = ~np.isnan(numbers)
    which, values = pd.factorize(numbers[is_known], sort=True)
    if len(values) < 2:
        return values if len(values) else np.zeros(1), np.ones(1), np.zeros(1)
    shares = np.bincount(which, counts[is_known]) / counts[is_known].sum()
    below = shares.cumsum()
    ranks = _from_0_to_1(below - shares / 2)
    low, high = values[np.searchsorted(below, [_TAIL, 1 - _TAIL])]
    lengths = _from_0_to_1(values.clip(low, high) if high > low else values)
    places = (1 - _VALUE_SHARE) * ranks + _VALUE_SHARE * lengths
    if len(values) <= n_knots:
        return values, shares, places

    # A common value gets its neighbours as knots too, so that it can have an effect of its own.
    common = np.flatnonzero(shares > max(1 / n_knots, 3 * np.median(shares)))
    orders = np.linspace(0, 1, len(values))
    spaced = _evenly((places + orders) / 2, n_knots)
    chosen = np.unique(np.concatenate([spaced, common - 1, common, common + 1]))
    chosen = chosen[(chosen >= 0) & (chosen < len(values))]
    return values[chosen], np.diff(below[chosen], prepend=0), places[chosen]


def _from_0_to_1(ascending: Array) -> Array:
    halves = ascending / 2  # Their differences cannot overflow.
    return (halves - halves[0]) / (halves[-1] - halves[0])


def _evenly(places: Array, count: int) -> Array:
    """The positions of the entries nearest to `count` even steps from 0 to 1, without repeats."""
    nearest = np.interp(np.linspace(0, 1, count), places, np.arange(len(places)))
    return np.unique(np.floor(nearest + 0.501).astype(int))
