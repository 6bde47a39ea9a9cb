"""A rating table: a base value, and a few bands of each factor, as a tariff has them.

Each curve is cut where that loses least of it, by Fisher's (1958) dynamic programme. A band's
effect is the curve's mean there, so it keeps the curve's shrinkage and its direction.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal.losses import Link, RegressionLoss
from shoal.rows.base import Block
from shoal.supervised.links import FittedLinks
from shoal.tables.axes import Axis, CategoryAxis, Term, numbers_of
from shoal.tables.frames import TableLike
from shoal.tables.schema import Schema

_LEAST_GAIN = 0.002  # for one more band, as a share of the variance of all the curves
_MOST_RUNS = 256  # A large category's levels are first put in so many runs of like effects.


@dataclass(frozen=True)
class _Factor:
    name: str
    axis: Axis
    bands: Array  # of a category's nodes. Of a number's, the edges between its bands.
    labels: list[str]
    effects: Array  # of the bands, on the link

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
        factor's largest. `relativity` multiplies the base. Without a log link, `effect` is added.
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
    _intercept: float = field(repr=False)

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
        links = self._intercept + _links(self._factors, rows.coded)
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
    banded = (_banded(*curve, fitted.schema, loss.link, max_bands, least) for curve in curves)
    factors = [own for own in banded if own]

    links = fitted.unit_links(rows.coded, block.n_threads)[:, 0] + offsets
    of_bands = _links(factors, rows.coded) + offsets
    # The table and the model predict the same total.
    intercept = _mean(links, weights, loss.link) - _mean(of_bands, weights, loss.link)
    base, lines = intercept, []
    for own in factors:
        shares = np.bincount(own.band_of(rows.coded), weights, len(own.labels)) / weights.sum()
        largest = shares.argmax()
        base += own.effects[largest]
        sizes = loss.link.predictions(own.effects - own.effects[largest])
        for band, label in enumerate(own.labels):
            if shares[band] or label != "(missing)":
                lines.append((own.name, label, shares[band], band == largest, sizes[band]))
    size = "relativity" if loss.link is Link.LOG else "effect"
    table = pd.DataFrame(lines, columns=["factor", "band", "share", "is_base", size])

    def deviance(own: Array) -> float:
        rates = block.y / np.where(exposures > 0, exposures, 1)
        total = len(rates) if block.weights is None else block.weights.sum()
        return float(loss.metric_factor * weights @ loss.value(rates, own) / total)

    base = float(loss.link.predictions(np.array([base]))[0])
    deviances = deviance(intercept + of_bands), deviance(links)
    return RatingTable(base, table, *deviances, fitted, factors, intercept)


def _links(factors: list[_Factor], coded: Array) -> Array:
    return sum((own.effects[own.band_of(coded)] for own in factors), np.zeros(len(coded)))


def _mean(links: Array, weights: Array, link: Link) -> float:
    """The link of the mean prediction. Without any weight, it is that of a mean effect."""
    if not weights.sum():
        return 0.0
    mean = np.average(link.predictions(links), weights=weights)
    return float(np.log(mean) if link is Link.LOG else mean)


def _banded(
    name: str, term: Term, shares: Array, schema: Schema, link: Link, most: int, least: float
) -> _Factor | None:
    """None if the bands differ too little to be a factor."""
    (axis,), effects = term.axes, term.table[0]
    if isinstance(axis, CategoryAxis):
        bands, labels = _of_levels(axis, effects, shares, schema, most, least)
        of_nodes = bands
    else:
        cuts = _cuts(effects[:-1], shares[:-1], most, least)
        bands = axis.knots[cuts]
        of_nodes = np.append(np.digitize(axis.knots, bands), len(cuts) + 1)
        is_date = axis.column in schema.cycles and not axis.cycle
        ends = [schema.spell(axis.column, edge) if is_date else f"{edge:.15g}" for edge in bands]
        inner = [f"{low} to under {high}" for low, high in pairwise(ends)]
        labels = [f"under {ends[0]}", *inner, f"{ends[-1]} or more"] if ends else ["any"]
        labels.append("(missing)")
    means = np.array([_mean(effects, shares * (of_nodes == k), link) for k in range(len(labels))])
    spread = shares @ (means[of_nodes] - shares @ means[of_nodes]) ** 2
    return _Factor(name, axis, bands, labels, means) if spread > least else None


def _of_levels(
    axis: CategoryAxis, effects: Array, shares: Array, schema: Schema, most: int, least: float
) -> tuple[Array, list[str]]:
    """Each node's band, and the bands' labels. Levels of like effect go together, or neighbours."""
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
    return bands, labels + ["(missing)"] * is_ordered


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
