"""How far a network's edges, and the order of its centralities, depend on the sample."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from shoal._checks import Array, check_choice, check_integer
from shoal.mrf.analysis.refitting import Refitter, Repeater
from shoal.mrf.data.resampling import Resampler
from shoal.mrf.edge_weights import edge_weights
from shoal.mrf.fitted import FittedGraph, FittedMixed
from shoal.mrf.graph import MEASURES, Graph
from shoal.mrf.parameters.base import symmetric, upper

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
        which it is not zero. `weight`, `weight_lower` and `weight_upper` are the same for its edge
        weight, which in a mixed network is its `coupling` too. An `unknown` pair has NaN for all
        that comes from the resamples.
    resamples : ndarray of shape (n_resamples, n_pairs)
        Those couplings, in the order of `edges`.
    """

    edges: pd.DataFrame
    resamples: Array
    _weights: Array  # the resamples'
    _graph: Graph
    _cases: Resampler
    _refitter: Refitter
    _repeater: Repeater
    _coverage: float

    def __repr__(self) -> str:
        return f"Bootstrap({len(self.resamples):,} resamples of {len(self.edges):,} pairs)"

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """A row for each subsample: the share of cases `dropped`, and how each centrality then
        correlates with the model's. It takes as many refits again, on first use.
        """
        cases, whole = self._cases, self._graph.centralities()
        n_each = max(-(-len(self.resamples) // len(_DROPPED)), _LEAST_SUBSAMPLES)
        dropped = _DROPPED.repeat(n_each)

        def correlate(number: int, rng: np.random.Generator) -> list[float]:
            n_kept = max(round((1 - dropped[number]) * cases.n_cases), 1)
            part = self._refitter.resample(cases.without_replacement(n_kept, rng), rng)
            own = replace(self._graph, weights=part.edge_weights).centralities()
            return [*map(_correlation, own.T, whole.T)]

        rows = self._repeater.repeat(correlate, len(dropped), "stability")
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

    def differences(self, of: str = "edges", *, most: int = 100) -> pd.DataFrame:
        """Tests which edges differ in weight, or which nodes in centrality, as R's bootnet does.

        The p-values are not corrected for their number.

        Parameters
        ----------
        of : {"edges", "strength", "expected_influence"}, default "edges"
            What to compare. Only the edges that the model has are compared.
        most : int, default 100
            How many of the largest edges or nodes to compare.

        Returns
        -------
        DataFrame
            A row for each two of them: `first` and `second`, which for edges are pairs of names,
            their `difference`, its interval from `lower` to `upper`, and `p`, which is twice the
            share of the resamples on the rarer side of 0.

        Raises
        ------
        ValueError
            If `of` is unknown, or `most` is not a positive integer.
        """
        places, values, resampled = self._largest(of, most)
        names = self.edges[["first", "second"]].itertuples(index=False, name=None)
        labels = pd.Series(list(names if of == "edges" else self._graph.names))[places].to_numpy()
        first, second = np.triu_indices(len(places), 1)
        changes = resampled[:, first] - resampled[:, second]
        lower, higher = _interval(changes, self._coverage)
        n_rarer = np.minimum((changes <= 0).sum(axis=0), (changes >= 0).sum(axis=0))
        return pd.DataFrame(
            {
                "first": labels[first],
                "second": labels[second],
                "difference": values[first] - values[second],
                "lower": lower,
                "upper": higher,
                "p": np.minimum(2 * (n_rarer + 1) / (len(changes) + 1), 1),
            }
        )

    def plot_differences(
        self, of: str = "edges", ax: "Axes | None" = None, *, most: int = 30
    ) -> "Axes":
        """Draws a grid that is dark where a difference is significant, at the intervals' level.

        Parameters
        ----------
        of : {"edges", "strength", "expected_influence"}, default "edges"
            What to compare.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        most : int, default 30
            How many of the largest edges or nodes to show.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Raises
        ------
        ValueError
            If `of` is unknown, or `most` is not a positive integer.
        """
        from shoal.mrf.analysis.bootstrap_plots import edge_names, plot_differences
        from shoal.mrf.analysis.plots import short_names

        places, table = self._largest(of, most)[0], self.differences(of, most=most)
        names = short_names(self._graph.names)
        labels = edge_names(self._graph, places) if of == "edges" else [names[k] for k in places]
        is_clear = symmetric(table["p"].to_numpy() <= 1 - self._coverage + 1e-9, len(places))
        return plot_differences(is_clear, labels, 1 - self._coverage, ax)

    def _largest(self, of: str, most: int) -> tuple[Array, Array, Array]:
        """Their places and values, in falling order, and their values in each resample."""
        check_choice("of", of, ["edges", *MEASURES[:2]])
        graph, pairs = self._graph, upper(len(self._graph.names))
        table = np.vstack([graph.weights[pairs], self._weights])
        if of != "edges":
            table = abs(table) if of == "strength" else table * graph.has_sign[pairs]
            table = np.array([symmetric(own, len(pairs)).sum(axis=1) for own in table])
        places = np.argsort(-abs(table[0]), kind="stable")[: check_integer("most", most, 1)]
        places = places[table[0, places] != 0] if of == "edges" else places
        places = places[np.argsort(-table[0, places], kind="stable")]
        return places, table[0, places], table[1:, places]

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

        return plot_intervals(self.edges, self._graph, self._coverage, ax, max_edges)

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
    fitted: FittedGraph,
    cases: Resampler,
    refitter: Refitter,
    repeater: Repeater,
    n_resamples: int,
    coverage: float,
) -> Bootstrap:
    graph, pairs = fitted.graph, upper(fitted.model.n_units)

    is_mixed, model = isinstance(fitted, FittedMixed), fitted.model

    def refit(_: int, rng: np.random.Generator) -> list[Array]:
        found = refitter.resample(cases.with_replacement(rng), rng)
        couplings, weights = found.model.couplings, found.edge_weights
        if not is_mixed:
            return [weights[pairs], couplings[pairs]]
        changes = edge_weights(model.layout, found.correlations - fitted.dependence.correlations)
        return [weights[pairs], changes[pairs]]

    weights, resamples = np.array(repeater.repeat(refit, n_resamples, "bootstrap")).swapaxes(0, 1)
    of_weights = _interval(weights, coverage)
    if is_mixed:
        # A size is never 0 in a resample. It may be so in truth, if resampling changes it as much.
        may_be_zero = graph.weights[pairs] <= np.quantile(resamples, coverage, axis=0)
        of_weights[0, may_be_zero & ~graph.has_sign[pairs]], resamples = 0, weights
    of_couplings = of_weights if is_mixed else _interval(resamples, coverage)
    edges = graph.pair_table().assign(
        coupling=fitted.couplings[pairs],
        lower=of_couplings[0],
        upper=of_couplings[1],
        inclusion=(resamples != 0).mean(axis=0),
        weight=graph.weights[pairs],
        weight_lower=of_weights[0],
        weight_upper=of_weights[1],
        unknown=graph.is_unknown[pairs],
    )
    edges.loc[edges["unknown"], ["lower", "upper", "inclusion", "weight_lower", "weight_upper"]] = (
        np.nan
    )
    return Bootstrap(edges, resamples, weights, graph, cases, refitter, repeater, coverage)


def _interval(resamples: Array, coverage: float) -> Array:
    """Weibull's positions, with which few resamples do not give too narrow an interval."""
    return np.quantile(
        resamples, [(1 - coverage) / 2, (1 + coverage) / 2], axis=0, method="weibull"
    )


def _correlation(first: Array, second: Array) -> float:
    """0 if either is the same for all units, since it then ranks nothing."""
    if any(np.ptp(values) <= 1e-12 * abs(values).max() for values in (first, second)):
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])
