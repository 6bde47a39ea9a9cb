"""The methods that every network estimator has."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils import Tags

from shoal._checks import Arguments, Array, Seed, check_coverage, check_integer, check_random_state
from shoal._estimator import Estimator
from shoal._progress import status
from shoal._threads import resolve_threads, single_threaded_blas
from shoal.mrf.analysis import centrality, predictions
from shoal.mrf.analysis.bootstrap import Bootstrap, bootstrap
from shoal.mrf.analysis.fit_check import FitCheck
from shoal.mrf.analysis.refitting import MOST_REFITS, Refitter
from shoal.mrf.columns import ColumnKind, Columns
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.data.resampling import Resampler
from shoal.mrf.fit.fitting import fit_network
from shoal.mrf.fit.settings import Settings
from shoal.mrf.fitted import FittedNetwork
from shoal.mrf.sample.distribution import Distribution
from shoal.mrf.sample.partition import Estimate
from shoal.optimize.journal import CheckpointLike, open_journal
from shoal.rows.base import Block, stack_blocks
from shoal.rows.opening import answer, open_rows
from shoal.tables.frames import TableLike

if TYPE_CHECKING:
    import networkx
    from matplotlib.axes import Axes

    from shoal.mrf.analysis.drawing import Groups


class NetworkModel(DensityMixin, Estimator[FittedNetwork]):
    """A subclass says which kind its columns have, and which arguments a user may set."""

    _result_type = FittedNetwork
    _kind: ClassVar[ColumnKind]
    _methods: ClassVar[Collection[str]]
    _fixed_arguments: ClassVar[Arguments] = {}  # those of `Settings` that the constructor lacks
    verbose: bool
    random_state: Seed
    n_threads: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def score(
        self,
        S: TableLike,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        *,
        return_error: bool = False,
    ) -> float | Estimate:
        """The mean log-likelihood of a row, in natural logarithms, with missing values summed out.

        It is exact up to 30 spins, or eight million ordinal states. Beyond them, log Z comes from
        annealed importance sampling.

        Parameters
        ----------
        S : table of shape (n_rows, n_units)
            Rows with the columns of the fit.
        y : None
            Ignored.
        sample_weight : array of shape (n_rows,), optional
            A weight counts as that many copies of its row.
        return_error : bool, default False
            Whether to give the standard error of the computation too.

        Returns
        -------
        float or (float, float)
            The mean, or the mean and that error, which is 0 for an exact sum.

        Raises
        ------
        ValueError
            If S has other columns or values than the fit had.
        """
        data, distribution = self._dataset(S, sample_weight), self._fitted.distribution
        log_z = self._log_partition("auto")  # Workers get it with the distribution.
        with single_threaded_blas():
            value, variance = data.rows.sum(_share_of_score, distribution, log_z.value, data.total)
        if not return_error:
            return value
        return Estimate(value, float(np.hypot(log_z.standard_error, np.sqrt(variance))))

    def score_samples(self, S: TableLike) -> Array:
        """Each row's log-likelihood, with its missing values summed out.

        Parameters
        ----------
        S : table of shape (n_rows, n_units)
            Rows with the columns of the fit.

        Returns
        -------
        ndarray of shape (n_rows,)
            Natural logarithms.

        Raises
        ------
        ValueError
            If S has other columns or values than the fit had.
        """
        code, distribution = self._fitted.columns.code, self._fitted.distribution
        log_z = self._log_partition("auto").value

        def log_likelihoods(block: Block) -> Array:
            rows = code(block.X)
            with single_threaded_blas():
                logs, _ = distribution.log_likelihoods(rows, log_z, block.n_threads)
            return logs

        return answer(log_likelihoods, S, empty=np.empty(0), n_threads=self.n_threads)

    def check(self, S: TableLike, sample_weight: ArrayLike | None = None) -> FitCheck:
        """Compares the model's means, pairs, triplets and totals with those of some rows.

        Parameters
        ----------
        S : table of shape (n_rows, n_units)
            The training rows, or others. The model fills in any missing values.
        sample_weight : array of shape (n_rows,), optional
            A weight counts as that many copies of its row.

        Returns
        -------
        FitCheck
            Print it for a summary, or call its `plot`.

        Raises
        ------
        ValueError
            If S has other columns or values than the fit had.
        """
        fitted, data = self._fitted, self._dataset(S, sample_weight)
        with single_threaded_blas():
            return predictions.check(fitted, data, self._threads)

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
            Intervals and inclusion shares in `edges`, and the centralities' `stability`.

        Raises
        ------
        ValueError
            If the rows are not those of the fit, there are under 10 blocks, or the network has
            under 2 or over 300 units, or `synchrony`.
        """
        fitted, coverage = self._fitted, check_coverage(coverage)
        n_resamples = check_integer("n_resamples", n_resamples, 2, MOST_REFITS)
        if fitted.estimation is None or not fitted.was_fitted_to(self._dataset(S, sample_weight)):
            raise ValueError("bootstrap needs the same S and sample_weight as the fit")
        if fitted.schema.n_columns < 2:
            raise ValueError("a network needs two columns or more")
        cases = self._resampler(S, sample_weight, blocks)
        settings = replace(self._settings(), method=fitted.estimation.method)
        refitter = Refitter(cases, fitted.columns, settings, self.random_state, self._threads)
        return bootstrap(fitted, refitter, n_resamples, coverage)

    def centrality(self) -> pd.DataFrame:
        """Four measures of how central each unit is.

        Returns
        -------
        DataFrame of shape (n_units, 4)
            `strength` sums the sizes of a unit's couplings, and `expected_influence` the couplings
            themselves. `closeness` and `betweenness` take 1 / |coupling| as an edge's length.
        """
        names = pd.Index(self._fitted.schema.labels, tupleize_cols=False)
        measures = centrality.centralities(self._fitted.couplings)
        return pd.DataFrame(measures, names, list(centrality.MEASURES))

    def to_frame(self) -> pd.DataFrame:
        """The couplings, with the columns' names on both axes.

        Returns
        -------
        DataFrame of shape (n_units, n_units)
            A copy of `couplings_`.
        """
        names = list(self._fitted.schema.labels)
        return pd.DataFrame(self._fitted.couplings, names, names, copy=True)

    def to_networkx(self) -> "networkx.Graph":
        """The network as a graph of the named units.

        Returns
        -------
        networkx.Graph
            An edge has its coupling as `weight`, the absolute value as `size`, and 1 over that as
            `distance`.

        Raises
        ------
        ValueError
            If two columns have one name.
        """
        return centrality.to_graph(self._fitted.couplings, self._fitted.schema.labels)

    def plot_couplings(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the matrix of couplings, in colour.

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

        return plot_couplings(self._fitted.couplings, self._fitted.schema.labels, ax)

    def plot_network(
        self,
        ax: "Axes | None" = None,
        *,
        groups: "Groups | None" = None,
        layout: Mapping[Hashable, ArrayLike] | None = None,
    ) -> "Axes":
        """Draws the units and their edges: blue if positive, red if negative, and wide if strong.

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

        couplings, names = self._fitted.couplings, self._fitted.schema.labels
        return Drawing.of([couplings], names, groups, layout).draw(couplings, ax)

    def _fit(
        self, S: TableLike, sample_weight: ArrayLike | None, checkpoint: CheckpointLike
    ) -> Self:
        arguments, rng = self.get_params(), check_random_state(self.random_state)
        settings = Settings.of(self._fixed_arguments | arguments, self._methods)
        rows = open_rows(S, None, sample_weight, n_threads=self.n_threads)
        columns = Columns.learn(rows, self._kind)
        data = Dataset.read(rows, columns.code)

        with (
            single_threaded_blas(),
            open_journal(checkpoint, arguments, data.rows.digest, rng) as journal,
        ):
            settings = replace(settings, stopping=replace(settings.stopping, journal=journal))
            fitted = fit_network(data, columns, settings, rng, self._threads)
        return self._adopt(fitted)

    def _settings(self) -> Settings:
        return Settings.of(self._fixed_arguments | self.get_params(), self._methods)

    def _log_partition(self, method: str) -> Estimate:
        distribution = self._fitted.distribution
        is_slow = not distribution.is_small
        with single_threaded_blas(), status("log Z", self.verbose and is_slow) as report:
            report("annealing")
            return distribution.log_partition(method, self._threads)

    @property
    def _threads(self) -> int:
        return resolve_threads(self.n_threads)

    def _dataset(self, S: TableLike, sample_weight: ArrayLike | None) -> Dataset:
        code = self._fitted.columns.code
        return Dataset.read(open_rows(S, None, sample_weight, n_threads=self.n_threads), code)

    def _resampler(
        self, S: TableLike, sample_weight: ArrayLike | None, blocks: int | ArrayLike | None
    ) -> Resampler:
        """Brings the rows into this process."""
        if blocks is None:
            return Resampler.of_rows(self._dataset(S, sample_weight).collect())
        code = self._fitted.columns.code
        rows = open_rows(S, None, sample_weight, n_threads=self.n_threads)
        whole = stack_blocks(rows.sum(lambda block: [block.having(X=code(block.X))]))
        if isinstance(blocks, Integral):
            labels = np.arange(len(whole)) // check_integer("blocks", blocks, 1)
        elif (labels := np.asarray(blocks)).shape != (len(whole),):
            raise ValueError(
                f"blocks must be a whole number, or a label for each of the {len(whole):,} rows, "
                f"but has shape {labels.shape}"
            )
        return Resampler.of_blocks(whole.X, whole.counts, labels)


def _share_of_score(
    block: Block, distribution: Distribution, log_z: float, total: float
) -> tuple[float, float]:
    """The block's part of the mean log-likelihood, and of that mean's variance."""
    logs, errors = distribution.log_likelihoods(block.X, log_z, block.n_threads)
    shares = block.counts / total
    return float(shares @ logs), float(((shares * errors) ** 2).sum())
