"""The methods that every network estimator has."""

from abc import abstractmethod
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, ClassVar, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from shoal._checks import Arguments, Array, Seed, check_coverage, check_integer, check_random_state
from shoal._estimator import Estimator
from shoal._threads import resolve_threads
from shoal.mrf.analysis.bootstrap import Bootstrap, bootstrap
from shoal.mrf.analysis.refitting import MOST_REFITS, Refitter, Repeater
from shoal.mrf.columns import Columns
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.data.observations import Observations
from shoal.mrf.data.resampling import Resampler
from shoal.mrf.data.weights import read_weights
from shoal.mrf.fit.settings import Settings
from shoal.mrf.fitted import FittedGraph, FittedMixed
from shoal.mrf.graph import Groups, to_networkx
from shoal.mrf.mixed_columns import MixedColumns
from shoal.mrf.parameters.base import new_seed
from shoal.rows.base import Rows, stack_blocks
from shoal.rows.opening import open_rows
from shoal.tables.frames import TableLike

if TYPE_CHECKING:
    import networkx
    from matplotlib.axes import Axes

Result = TypeVar("Result", bound=FittedGraph)


class NetworkModel(Estimator[Result]):
    """A subclass says how it reads its columns, and which arguments a user may set."""

    _methods: ClassVar[Collection[str]]
    _fixed_arguments: ClassVar[Arguments] = {}  # those of `Settings` that the constructor lacks
    weighting: str
    weighting_: str
    verbose: bool
    random_state: Seed
    n_threads: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    @property
    def edge_weights_(self) -> Array:
        """Nodes by nodes: the couplings, free of the columns' scales. It is read-only."""
        return self._fitted.edge_weights

    @property
    def unknown_edges_(self) -> Array:
        """Nodes by nodes: whether the data say nothing of an edge, which is then 0."""
        return self._fitted.is_unknown

    @property
    def predictability_(self) -> pd.Series:
        """For each node, the share of its variance that all the other columns explain."""
        fitted = self._fitted
        return pd.Series(
            fitted.dependence.predictability, fitted.graph.index, name="predictability", copy=True
        )

    def bootstrap(
        self,
        S: TableLike,
        n_resamples: int = 1000,
        *,
        sample_weight: ArrayLike | None = None,
        blocks: int | ArrayLike | None = None,
        coverage: float = 0.95,
    ) -> Bootstrap:
        """Refits resamples of the rows, with any choice of edges made afresh in each.

        The refits are by pseudo-likelihood, whatever the model's method.

        Parameters
        ----------
        S : table of shape (n_rows, n_units)
            The rows of the fit, which the model does not keep.
        n_resamples : int, default 1000
            How many refits to make.
        sample_weight : array of shape (n_rows,), optional
            The weights of the fit.
        blocks : int or array of shape (n_rows,), optional
            For a time series, the length of the runs of rows to resample whole. It may also be a
            label for each row, such as its trial or its school.
        coverage : float, default 0.95
            The share of the resamples that an interval holds.

        Returns
        -------
        Bootstrap
            Intervals and inclusion shares in `edges`, tests of `differences`, and
            the centralities' `stability`.

        Raises
        ------
        ValueError
            If the rows are not those of the fit, there are under 10 blocks, or the network has
            under 2 or over 300 units, or `synchrony`.
        """
        fitted, coverage = self._fitted, check_coverage(coverage)
        n_resamples = check_integer("n_resamples", n_resamples, 2, MOST_REFITS)
        if fitted.estimation is None or not self._is_training_table(S, sample_weight):
            raise ValueError("bootstrap needs the same S and sample_weight as the fit")
        if fitted.model.n_units < 2:
            raise ValueError("a network needs two columns or more")
        cases, rng = (
            self._resampler(S, sample_weight, blocks),
            check_random_state(self.random_state),
        )
        settings = replace(self._settings(), method=fitted.estimation.method)
        refitter = Refitter(Observations(cases.rows, cases.counts), fitted.columns, settings, rng)
        return bootstrap(fitted, cases, refitter, self._repeater(rng), n_resamples, coverage)

    def centrality(self, groups: Groups | None = None) -> pd.DataFrame:
        """How central each unit is, by its edge weights.

        Parameters
        ----------
        groups : list or dict, optional
            Communities of units, such as disorders, given as for `plot_network`.

        Returns
        -------
        DataFrame with a row for each unit
            `strength` sums the sizes of a unit's edge weights, and `expected_influence` those that
            have a sign. `closeness` and `betweenness` take 1 over its size as an edge's length.
            With groups, `bridge_strength` and `bridge_expected_influence` are the same sums over
            the edges to other groups (Jones, Ma and McNally 2021).

        Raises
        ------
        ValueError
            If `groups` does not match the units.
        """
        return self._fitted.graph.centrality_table(groups)

    def to_frame(self) -> pd.DataFrame:
        """The couplings, with the columns' names on both axes.

        Returns
        -------
        DataFrame of shape (n_units, n_units)
            A copy of `couplings_`, or for a mixed network, of `edge_weights_`.
        """
        names = list(self._fitted.columns.names)
        return pd.DataFrame(self._fitted.couplings, names, names, copy=True)

    def to_networkx(self) -> "networkx.Graph":
        """The network as a graph of the named units.

        Returns
        -------
        networkx.Graph
            An edge has its edge weight as `weight`, the absolute value as `size`, 1 over that as
            `distance`, and its entry of `to_frame` as `coupling`.

        Raises
        ------
        ValueError
            If two columns have one name.
        """
        fitted, names = self._fitted, self._fitted.columns.names
        graph = to_networkx(fitted.edge_weights, names)
        for i, j in np.argwhere(np.triu(fitted.edge_weights)).tolist():
            graph.edges[names[i], names[j]]["coupling"] = float(fitted.couplings[i, j])
        return graph

    def plot_couplings(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the matrix of `to_frame`, in the colours of `plot_network`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        from shoal.mrf.analysis.plots import plot_couplings

        what = "edge weight" if isinstance(self._fitted, FittedMixed) else "coupling"
        return plot_couplings(self._fitted.graph, self._fitted.couplings, what, ax)

    def plot_centrality(
        self, axes: "Sequence[Axes] | None" = None, *, groups: Groups | None = None
    ) -> Array:
        """Draws a panel for each column of `centrality`, and one for `predictability_`.

        Parameters
        ----------
        axes : sequence of matplotlib.axes.Axes, optional
            Where to draw: five, or seven with `groups`. By default, on a new figure.
        groups : list or dict, optional
            Adds the bridge centralities.

        Returns
        -------
        ndarray of matplotlib.axes.Axes
            Those that were drawn on. They show the 100 strongest units.

        Raises
        ------
        ValueError
            If the number of axes is wrong, or `groups` does not match the units.
        """
        from shoal.mrf.analysis.plots import plot_centrality

        table = self.centrality(groups).assign(predictability=self.predictability_.to_numpy())
        return plot_centrality(table, axes)

    def plot_network(
        self,
        ax: "Axes | None" = None,
        *,
        groups: Groups | None = None,
        layout: Mapping[Hashable, ArrayLike] | None = None,
    ) -> "Axes":
        """Draws the units and their edges: blue if positive, red if negative, and wide if strong.

        A nominal unit's edges are grey, and unknown ones are dotted. If the names would collide,
        the units are numbered, and a key names them.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        groups : list or dict, optional
            Colours the units. Give each one's group, as a list or by name, or else a dictionary
            from each group to the names in it.
        layout : dict, optional
            Each name's (x, y), as NetworkX's layouts give. By default, strongly coupled units are
            drawn near one another.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Raises
        ------
        ValueError
            If `groups` or `layout` does not match the units.
        """
        from shoal.mrf.analysis.drawing import Drawing

        graph = self._fitted.graph
        return Drawing.of([graph], groups, layout).draw(graph, ax)

    @abstractmethod
    def _learn_columns(self, rows: Rows) -> Columns | MixedColumns: ...

    def _settings(self) -> Settings:
        return Settings.of(self._fixed_arguments | self.get_params(), self._methods)

    @property
    def _threads(self) -> int:
        return resolve_threads(self.n_threads)

    def _repeater(self, rng: np.random.Generator) -> Repeater:
        return Repeater(new_seed(rng), self._threads, self.verbose)

    def _coded(self, S: TableLike, sample_weight: ArrayLike | None, weighting: str | None) -> Rows:
        """With None, the weights mean what those of the fit did."""
        fitted, rows = self._fitted, open_rows(S, None, sample_weight, n_threads=self.n_threads)
        weighting = weighting or (fitted.estimation.weighting if fitted.estimation else "auto")
        return read_weights(rows, fitted.columns, weighting)[0]

    def _dataset(
        self, S: TableLike, sample_weight: ArrayLike | None, weighting: str | None = None
    ) -> Dataset:
        return Dataset.read(self._coded(S, sample_weight, weighting))

    def _is_training_table(self, S: TableLike, sample_weight: ArrayLike | None) -> bool:
        return self._fitted.was_fitted_to(self._dataset(S, sample_weight))

    def _resampler(
        self, S: TableLike, sample_weight: ArrayLike | None, blocks: int | ArrayLike | None
    ) -> Resampler:
        """Brings the rows into this process. With relative weights, each row is one case."""
        if blocks is None and self.weighting_ == "counts":
            return Resampler.of_rows(self._dataset(S, sample_weight).collect())
        whole = stack_blocks(self._coded(S, sample_weight, None).sum(lambda block: [block]))
        if blocks is None or isinstance(blocks, Integral):
            labels = np.arange(len(whole)) // (
                1 if blocks is None else check_integer("blocks", blocks, 1)
            )
        elif (labels := np.asarray(blocks)).shape != (len(whole),):
            raise ValueError(
                f"blocks must be a whole number, or a label for each of the {len(whole):,} rows, "
                f"but has shape {labels.shape}"
            )
        return Resampler.of_blocks(whole.X, whole.counts, labels)
