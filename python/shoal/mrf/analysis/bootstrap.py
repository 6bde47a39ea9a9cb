"""How far a network's edges, and the order of its centralities, depend on the sample."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal.mrf.analysis.centrality import MEASURES, centralities
from shoal.mrf.analysis.refitting import Refitter
from shoal.mrf.fitted import FittedNetwork
from shoal.mrf.parameters.base import upper

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The shares of the cases that subsamples drop. They are those of R's bootnet.
_DROPPED = np.linspace(0.05, 0.75, 10)
_LEAST_CORRELATION, _LEAST_SHARE, _LEAST_SUBSAMPLES = 0.7, 0.95, 20


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap:
    """The result of `bootstrap`.

    Attributes
    ----------
    edges : DataFrame
        A row for every pair: `first`, `second`, the model's `coupling`, the `lower` and `upper`
        percentiles of the resamples' couplings, and `inclusion`, the share of the resamples in
        which it is not zero.
    resamples : ndarray of shape (n_resamples, n_pairs)
        Those couplings, in the order of `edges`.
    """

    edges: pd.DataFrame
    resamples: Array
    _couplings: Array
    _refitter: Refitter
    _coverage: float

    def __repr__(self) -> str:
        return f"Bootstrap({len(self.resamples):,} resamples of {len(self.edges):,} pairs)"

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """A row for each subsample: the share of cases `dropped`, and how each centrality then
        correlates with the model's. It takes as many refits again, on first use.
        """
        cases, whole = self._refitter.cases, centralities(self._couplings)
        n_each = max(-(-len(self.resamples) // len(_DROPPED)), _LEAST_SUBSAMPLES)
        dropped = _DROPPED.repeat(n_each)

        def correlate(number: int, rng: np.random.Generator) -> list[float]:
            n_kept = max(round((1 - dropped[number]) * cases.n_cases), 1)
            part = self._refitter.couplings(cases.without_replacement(n_kept, rng), rng)
            return [*map(_correlation, centralities(part).T, whole.T)]

        rows = self._refitter.repeat(correlate, len(dropped), "stability")
        table = pd.DataFrame(rows, columns=list(MEASURES))
        table.insert(0, "dropped", dropped.round(3))
        return table

    @property
    def stability(self) -> pd.Series:
        """For each centrality, the largest share of the cases that can be dropped while 95% of the
        subsamples still correlate at least 0.7 with the model. Under 0.25, do not rank units by it.
        """
        table = self.correlations.set_index("dropped")
        holds = (table >= _LEAST_CORRELATION).groupby(level=0).mean() >= _LEAST_SHARE
        return holds.mul(holds.index, axis=0).max().rename("stability")

    def plot(self, ax: "Axes | None" = None, *, max_edges: int = 40) -> "Axes":
        """Draws the intervals of the strongest edges.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        max_edges : int, default 40
            How many to show.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Raises
        ------
        ValueError
            If `max_edges` is not a positive integer.
        """
        from shoal.mrf.analysis.bootstrap_plots import plot_intervals

        return plot_intervals(self.edges, self._coverage, ax, max_edges)

    def plot_stability(self, ax: "Axes | None" = None) -> "Axes":
        """Draws how each centrality's correlation falls as more cases are dropped.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        from shoal.mrf.analysis.bootstrap_plots import plot_stability

        return plot_stability(self.correlations, _LEAST_CORRELATION, ax)


def bootstrap(
    fitted: FittedNetwork, refitter: Refitter, n_resamples: int, coverage: float
) -> Bootstrap:
    pairs = upper(len(fitted.couplings))

    def refit(_: int, rng: np.random.Generator) -> Array:
        return refitter.couplings(refitter.cases.with_replacement(rng), rng)[pairs]

    resamples = np.array(refitter.repeat(refit, n_resamples, "bootstrap"))
    lower, higher = np.quantile(resamples, [(1 - coverage) / 2, (1 + coverage) / 2], axis=0)
    edges = pair_table(fitted.schema.labels).assign(
        coupling=fitted.couplings[pairs],
        lower=lower,
        upper=higher,
        inclusion=(resamples != 0).mean(axis=0),
    )
    return Bootstrap(edges, resamples, fitted.couplings, refitter, coverage)


def pair_table(names: Sequence[Hashable]) -> pd.DataFrame:
    """The columns `first` and `second`, in the order of `numpy.triu_indices`."""
    labels = pd.Series(list(names))
    first, second = (labels[side].to_numpy() for side in np.triu_indices(len(names), 1))
    return pd.DataFrame({"first": first, "second": second})


def _correlation(first: Array, second: Array) -> float:
    """0 if either is the same for all units, since it then ranks nothing."""
    if any(np.ptp(values) <= 1e-12 * abs(values).max() for values in (first, second)):
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])
