"""A rating table: a base value, and a few bands of each factor, as a tariff has them.

Each curve is cut where that loses least of it, by Fisher's (1958) dynamic programme. The bands'
effects are then those of the generalised linear model that is nearest to the full model.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from shoal._checks import Array
from shoal.losses import Link, RegressionLoss
from shoal.rows.base import Block
from shoal.supervised.links import FittedLinks
from shoal.tables.axes import Axis, CategoryAxis, Term, numbers_of
from shoal.tables.frames import TableLike
from shoal.tables.schema import Schema

_LEAST_GAIN = 0.002  # for one more band, as a share of the variance of all the curves
_MOST_RUNS = 256  # A large category's levels are first put in so many runs of like effects.
_MOST_STEPS, _RIDGE = 30, 1e-9


@dataclass(frozen=True)
class _Factor:
    name: str
    axis: Axis
    bands: Array  # of a category's nodes. Of a number's, the edges between its bands.
    labels: list[str]

    def band_of(self, coded: Array) -> Array:
        if isinstance(self.axis, CategoryAxis):
            return self.bands[self.axis.locate(coded).astype(np.intp)]
        numbers = numbers_of(coded, self.axis.column, self.axis.cycle)
        return np.where(np.isnan(numbers), len(self.bands) + 1, np.digitize(numbers, self.bands))


@dataclass(frozen=True, eq=False)
class RatingTable:
    """A model in bands. With a log link, a prediction is the base times each factor's relativity.

    Attributes
    ----------
    base : float
        The prediction for one unit of exposure, where every factor is at its base level.
    table : DataFrame
        A row for each `factor` and `band`, with its `share` of the exposure. `is_base` marks each
        factor's largest. `relativity` multiplies the base, or without a log link, `effect` is added.
    deviance, model_deviance : float
        The mean deviance of this table and of the model, on the rows that were given.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from shoal import AdditiveRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> tariff = AdditiveRegressor(loss="gamma").fit(X, y).rating_table(X, y, max_bands=4)
    >>> bool(tariff.cost < 0.2)
    True
    """

    base: float
    table: pd.DataFrame = field(repr=False)
    deviance: float
    model_deviance: float
    _fitted: FittedLinks = field(repr=False)
    _factors: list[_Factor] = field(repr=False)
    _effects: Array = field(repr=False)  # the base's link, and then each band's

    @property
    def cost(self) -> float:
        """How far the table's deviance lies above the model's: 0.02 is 2% more."""
        return self.deviance / self.model_deviance - 1 if self.model_deviance else np.inf

    def predict(
        self, X: TableLike, *, exposure: TableLike = None, offset: TableLike = None
    ) -> Array:
        """Rate some rows by the table.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        exposure : array-like or float, optional
            As for the model's own `predict`.
        offset : array-like or float, optional
            Likewise.

        Returns
        -------
        ndarray of shape (n_rows,)
            In the target's unit.

        Raises
        ------
        ValueError
            If X does not match the training table.
        """
        rows = self._fitted.read(Block(X, exposure=exposure, offset=offset))
        links = _design(self._factors, rows.coded) @ self._effects
        return self._fitted.targets.loss.link.predictions(sum(rows.known_parts().values(), links))


def rating_table(fitted: FittedLinks, block: Block, max_bands: int) -> RatingTable:
    """The block has the user's X, a vector y, and any weights, exposure and offset."""
    loss = fitted.targets.loss
    if not isinstance(loss, RegressionLoss) or loss.statistic != "mean":
        raise ValueError(f"a rating table needs a model of the mean, and not the {loss.name} loss")
    if not loss.allows(block.y).all():
        raise ValueError(f"y must be {loss.allowed_targets}, for the {loss.name} loss")
    rows, curves = fitted.read(block), fitted.curves()
    exposures = np.ones(len(block.y)) if rows.exposures is None else rows.exposures
    offsets = 0 if rows.offsets is None else rows.offsets
    weights = exposures * (1 if block.weights is None else block.weights)
    least = _LEAST_GAIN * sum(shares @ term.table[0] ** 2 for _, term, shares in curves)
    factors = [_banded(*curve, fitted.schema, max_bands, least) for curve in curves]
    factors = [own for own in factors if len(np.unique(own.band_of(rows.coded))) > 1]

    design = _design(factors, rows.coded)
    shares = (weights @ design)[1:] / weights.sum()
    table = pd.DataFrame(
        [(own.name, label) for own in factors for label in own.labels], columns=["factor", "band"]
    )
    table["share"] = shares
    table["is_base"] = table.index.isin(table.groupby("factor")["share"].idxmax())
    is_free = np.append(True, ~table["is_base"] & (shares > 0))
    links = fitted.unit_links(rows.coded, block.n_threads)[:, 0] + offsets
    effects = np.zeros(design.shape[1])
    effects[is_free] = _nearest(loss, design[:, np.flatnonzero(is_free)], links, offsets, weights)
    table["relativity" if loss.link is Link.LOG else "effect"] = loss.link.predictions(effects[1:])

    def deviance(own: Array) -> float:
        rates = block.y / np.where(exposures > 0, exposures, 1)
        total = len(rates) if block.weights is None else block.weights.sum()
        return float(loss.metric_factor * weights @ loss.value(rates, own) / total)

    base, banded = float(loss.link.predictions(effects[:1])[0]), design @ effects + offsets
    shown = table[(shares > 0) | (table["band"] != "(missing)")].reset_index(drop=True)
    return RatingTable(base, shown, deviance(banded), deviance(links), fitted, factors, effects)


def _design(factors: list[_Factor], coded: Array) -> sparse.csr_array:
    starts = np.cumsum([1, *(len(own.labels) for own in factors)])
    columns = [start + own.band_of(coded) for start, own in zip(starts, factors, strict=False)]
    places = np.column_stack([np.zeros(len(coded), int), *columns])
    rows = np.arange(0, places.size + 1, places.shape[1])
    return sparse.csr_array((np.ones(places.size), places.ravel(), rows), (len(coded), starts[-1]))


def _nearest(
    loss: RegressionLoss,
    design: sparse.csr_array,
    links: Array,
    offsets: Array | int,
    weights: Array,
) -> Array:
    """Newton's method for the model's own predictions, from the least squares of their links."""

    def step(slopes: Array, bends: Array) -> Array:
        hessian = (design.T @ (design * (weights * bends)[:, None])).toarray()
        hessian += _RIDGE * np.diag(hessian.diagonal())
        return linalg.solve(hessian, design.T @ (weights * slopes), assume_a="pos")

    targets, effects = loss.link.predictions(links), step(links - offsets, np.ones(len(links)))
    for _ in range(_MOST_STEPS if loss.link is Link.LOG else 0):
        outputs = design @ effects + offsets
        change = step(loss.gradient(targets, outputs), loss.curvature(targets, outputs))
        effects -= change / max(abs(change).max(), 1)
        if abs(change).max() < 1e-9:
            break
    return effects


def _banded(
    name: str, term: Term, shares: Array, schema: Schema, most: int, least: float
) -> _Factor:
    (axis,), effects = term.axes, term.table[0]
    if not isinstance(axis, CategoryAxis):
        edges = axis.knots[_cuts(effects[:-1], shares[:-1], most, least)]
        is_date = axis.column in schema.cycles and not axis.cycle
        ends = [schema.spell(axis.column, edge) if is_date else f"{edge:.15g}" for edge in edges]
        labels = [f"{low} to under {high}" for low, high in pairwise(ends)]
        labels = [f"under {ends[0]}", *labels, f"{ends[-1]} or more"] if ends else ["any"]
        return _Factor(name, axis, edges, [*labels, "(missing)"])

    is_ordered = schema.meaning(axis.column).is_ordered
    order = np.arange(axis.n_values) if is_ordered else np.argsort(effects, kind="stable")
    runs = np.arange(len(order)) * min(len(order), _MOST_RUNS) // len(order)
    masses, sums = (np.bincount(runs, own[order]) for own in (shares, shares * effects))
    cuts = _cuts(sums / np.maximum(masses, 1e-300), masses, most, least)
    bands = np.full(axis.n_nodes, len(cuts) + 1)  # off an ordered category's scale
    bands[order] = np.digitize(runs, cuts)
    names = np.array([*map(str, schema.categories[axis.column]), "(missing)", "(other)"], object)
    # A missing or a rare value that training never had has the mean effect, and goes unnamed.
    is_named = (shares > 0) | (np.arange(axis.n_nodes) < axis.n_values)
    labels = [", ".join(names[(bands == band) & is_named]) for band in range(len(cuts) + 1)]
    return _Factor(name, axis, bands, labels + ["(missing)"] * is_ordered)


def _cuts(values: Array, weights: Array, most: int, least_gain: float) -> list[int]:
    """Where each band but the first begins, for the least squared error round the bands' means."""
    totals, sums = (np.append(0, np.cumsum(own)) for own in (weights, weights * values))
    masses = totals - totals[:, None]  # of the run from a row's place to a column's
    gains = np.where(masses > 0, (sums - sums[:, None]) ** 2 / np.maximum(masses, 1e-300), -np.inf)
    best, starts = gains[0], list[Array]()
    while len(starts) + 1 < most:
        trials = best[:, None] + gains
        if not trials[:, -1].max() > best[-1] + least_gain:
            break
        best = trials.max(axis=0)
        starts.append(trials.argmax(axis=0))
    cuts = [len(values)]
    for own in reversed(starts):
        cuts.append(int(own[cuts[-1]]))
    return cuts[:0:-1]
