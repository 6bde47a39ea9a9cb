"""Data against model: means, pairs, the number of active units, and the information explained."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import comb
from typing import TYPE_CHECKING

import numpy as np

from shoal._checks import Array
from shoal._slices import slices
from shoal.mrf.analysis import information
from shoal.mrf.data.observations import Observations

if TYPE_CHECKING:
    from matplotlib.axes import Axes

N_SAMPLES = 2**16  # that stand for a model too large to enumerate
# Past this share of rows seen only once, counting tells too little of the data's entropy.
MOST_SINGLETONS = 0.5
_MOST_TRIPLES = 2500


@dataclass(frozen=True)
class Statistics:
    """The moments of some rows, or of a model.

    In an ordinal model, s_i is an item's level counted from 0, and `active` is for their sum.

    Attributes
    ----------
    means, pairs : ndarray
        The mean of each s_i, and the matrix of the means of s_i s_j.
    active : ndarray
        The probability that 0, 1, ... N units are +1.
    triplets : ndarray
        For each of the check's `triples`, the mean product of the three units' deviations from
        their means. No model here is fitted to those.
    """

    means: Array
    pairs: Array
    active: Array
    triplets: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def covariances(self) -> Array:
        """The covariance matrix."""
        return self.pairs - np.outer(self.means, self.means)


@dataclass(frozen=True)
class FitCheck:
    """The result of `check`. Print it for a summary.

    Attributes
    ----------
    names : tuple
        The columns.
    data, model, independent : Statistics
        The last has the data's means and no couplings.
    multi_information : float
        The independent units' entropy less the data's, from counts, in natural logarithms.
    explained : float
        The share of that which the model gains. NaN if the rows are too few to tell.
    explained_corrected : float
        The same, less each entropy's first-order bias from having few rows. It needs fewer rows.
    singletons : float
        The share of the rows that occur once.
    missing : float
        The share of the entries that were missing. The model filled them in.
    n_rows : float
        The total weight.
    triples : ndarray of shape (n_triples, 3)
        Positions of three units. They are all there are, or a random 2,500.
    is_ordinal : bool
        Whether the units are ordinal items, and not spins.
    """

    names: tuple[Hashable, ...]
    data: Statistics
    model: Statistics
    independent: Statistics
    multi_information: float
    explained: float
    explained_corrected: float
    singletons: float
    missing: float
    n_rows: float
    triples: Array = field(default_factory=lambda: np.zeros((0, 3), int))
    is_ordinal: bool = False

    def __str__(self) -> str:
        data, model = self.data, self.model
        ours, theirs = (abs(s.active - data.active).sum() / 2 for s in (model, self.independent))
        summed = "total score" if self.is_ordinal else "active units"
        lines = [
            f"means: off by at most {abs(data.means - model.means).max():.4f}",
            f"pairs: off by at most {abs(data.pairs - model.pairs).max():.4f}",
            f"{summed}: total variation {ours:.3f}, against {theirs:.3f} with no couplings",
        ]
        if size := np.linalg.norm(data.triplets):
            left = np.linalg.norm(data.triplets - model.triplets) / size
            lines.append(f"triplets: off by {left:.0%} of their size, with chance included")
        if self.singletons > MOST_SINGLETONS:
            lines.append(f"multi-information: unknown, as {self.singletons:.0%} of rows are unique")
        elif np.isnan([self.explained, self.explained_corrected]).all():
            lines.append(
                f"multi-information: unknown, as chance could make up much of it in "
                f"{self.n_rows:,.6g} rows. It takes more rows, or fewer units"
            )
        else:
            shares = (self.explained, self.explained_corrected)
            plain, corrected = ("unknown" if np.isnan(s) else f"{s:.1%}" for s in shares)
            lines.append(
                f"multi-information: {self.multi_information:.3f} nats; share explained {plain} "
                f"({corrected} when corrected for {self.n_rows:,.6g} rows)"
            )
        if self.missing:
            lines.append(f"missing: {self.missing:.1%} of entries, filled in by the model")
        return "\n".join(lines)

    def plot(self, axes: "Sequence[Axes] | None" = None) -> Array:
        """Draws the means, the pairs and the active units, for the model against the data.

        Parameters
        ----------
        axes : three matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        ndarray of matplotlib.axes.Axes
            The three that were drawn on.

        Raises
        ------
        ValueError
            If there are not three axes.
        """
        from shoal.mrf.analysis.plots import plot_check

        return plot_check(self, axes)

    def plot_triplets(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the model's triplet correlations against the data's.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Raises
        ------
        ValueError
            If there are under three units.
        """
        from shoal.mrf.analysis.plots import plot_triplets

        return plot_triplets(self, ax)


@dataclass(frozen=True)
class Prediction:
    """What a model says, for `compare`.

    Attributes:
        rows: drawn from it, in a random order.
        exact: gives its exact statistics for some triples. If None, they come from the rows.
        n_fitted_pairs: the couplings that it fitted to the rows of the check. None for other rows.
        n_levels: each item's number of levels. None for spins.
    """

    rows: Array
    log_likelihoods: Callable[[Array], Array]
    n_fitted_pairs: int | None
    exact: Callable[[Array], Statistics] | None = None
    n_levels: Array | None = None


def compare(
    given: Observations, completed: Observations, model: Prediction, names: tuple[Hashable, ...]
) -> FitCheck:
    """`completed` are the `given` rows, with their missing values filled in by the model."""
    # Completions count as fractions of a row, so rare patterns are judged on whole rows alone.
    whole = given.counts[given.n_missing == 0]
    singletons = whole[whole <= 1].sum() / whole.sum() if len(whole) else 1.0
    shares = information.Shares()
    if singletons <= MOST_SINGLETONS:
        shares = information.shares(
            completed, model.rows, model.log_likelihoods, model.n_fitted_pairs
        )
    triples = _choose_triples(len(names))
    seen = _counted(completed, triples, model.n_levels)
    if model.exact:
        predicted = model.exact(triples)
    else:
        predicted = _counted(Observations.collapse(model.rows), triples, model.n_levels)
    return FitCheck(
        names=names,
        data=seen,
        model=predicted,
        independent=_without_couplings(completed, seen, model.n_levels),
        multi_information=shares.information,
        explained=shares.plain,
        explained_corrected=shares.corrected,
        singletons=singletons,
        missing=float(given.n_missing @ given.counts / given.total / given.n_units),
        n_rows=completed.total,
        triples=triples,
        is_ordinal=model.n_levels is not None,
    )


def _choose_triples(n_units: int) -> Array:
    if comb(n_units, 3) <= _MOST_TRIPLES:
        return np.array(list(combinations(range(n_units), 3)), int).reshape(-1, 3)
    rng = np.random.default_rng(0)
    drawn = np.sort(rng.integers(n_units, size=(8 * _MOST_TRIPLES, 3)))
    different = np.unique(drawn[np.diff(drawn).all(axis=1)], axis=0)
    return rng.permutation(different)[:_MOST_TRIPLES]


def _steps(rows: Observations, n_levels: Array | None) -> tuple[Array, Array]:
    """Each value's place on its scale, counted from 0, and each scale's length."""
    if n_levels is None:
        return (rows.codes > 0).view(np.int8), np.full(rows.n_units, 2)
    return rows.codes - 1, n_levels


def _counted(rows: Observations, triples: Array, n_levels: Array | None) -> Statistics:
    steps, lengths = _steps(rows, n_levels)
    values = rows if n_levels is None else Observations(steps, rows.counts)
    active = np.bincount(steps.sum(axis=1), rows.counts, (lengths - 1).sum() + 1) / rows.total
    triplets, (first, second, third) = np.zeros(len(triples)), triples.T
    for part in slices(len(steps), 512):
        deviations = np.ascontiguousarray((values.codes[part] - values.moments[0]).T)
        products = deviations[first] * deviations[second] * deviations[third]
        triplets += products @ rows.counts[part] / rows.total
    return Statistics(*values.moments, active, triplets)


def _without_couplings(rows: Observations, seen: Statistics, n_levels: Array | None) -> Statistics:
    steps, lengths = _steps(rows, n_levels)
    active = np.ones(1)
    for column, length in zip(steps.T, lengths, strict=True):
        active = np.convolve(active, np.bincount(column, rows.counts, length) / rows.total)
    pairs = np.outer(seen.means, seen.means)
    np.fill_diagonal(pairs, seen.pairs.diagonal())
    return replace(seen, pairs=pairs, active=active, triplets=np.zeros_like(seen.triplets))
