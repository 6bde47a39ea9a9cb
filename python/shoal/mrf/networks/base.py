"""The methods that `IsingModel` and `OrdinalModel` share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils import Tags

from shoal._checks import Array, Seed, check_coverage, check_integer, check_random_state
from shoal._estimator import Estimator, Fitted
from shoal._threads import resolve_threads, single_threaded_blas
from shoal.mrf.distinct_rows import DistinctRows, collapsed
from shoal.mrf.estimation.problem import Settings
from shoal.mrf.fitted import Estimation
from shoal.mrf.networks import centrality
from shoal.mrf.networks.bootstrap import Bootstrap
from shoal.mrf.networks.refitting import MOST_REFITS, Refitter, Repeats
from shoal.mrf.observations import Observations
from shoal.mrf.resampling import Resampler
from shoal.mrf.sampling.partition import Estimate
from shoal.rows.base import Block, Rows, stack_blocks
from shoal.rows.opening import answer, open_rows
from shoal.tables.frames import TableLike
from shoal.tables.schema import Schema

if TYPE_CHECKING:
    import networkx
    from matplotlib.axes import Axes

# Each unit's group, in the columns' order or by name, or else each group's list of names.
Groups = Sequence[Hashable] | Mapping[Hashable, Any]


class Probabilities(Protocol):
    def log_likelihoods(self, rows: Array, log_z: float, n_threads: int, /) -> tuple[Array, Array]:
        """Each row's, with its missing values summed out, and the error that those sums add."""


class FittedNetwork(Fitted, Protocol):
    @property
    def schema(self) -> Schema: ...

    @property
    def couplings(self) -> Array: ...

    @property
    def distribution(self) -> Probabilities: ...

    @property
    def estimation(self) -> Estimation | None: ...


Result = TypeVar("Result", bound=FittedNetwork)


class NetworkModel(DensityMixin, Estimator[Result], ABC):
    _holds_spins: ClassVar[bool]  # or else ordinal levels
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
    ) -> Any:
        """The mean log-likelihood in nats, with missing values summed out.

        It is exact up to 30 spins, or eight million ordinal states, and beyond them log Z comes
        from annealing. `return_error` gives (value, the computation's standard error).
        """
        data, distribution = self._distinct_rows(S, sample_weight), self._fitted.distribution
        log_z = self._log_partition("auto")  # Workers get it with the distribution.
        with single_threaded_blas():
            value, variance = data.rows.sum(_share_of_score, distribution, log_z.value, data.total)
        if not return_error:
            return value
        return Estimate(value, float(np.hypot(log_z.standard_error, np.sqrt(variance))))

    def score_samples(self, S: TableLike) -> Array:
        """Each row's log-likelihood."""
        code, distribution = self._coder(self._fitted.schema), self._fitted.distribution
        log_z = self._log_partition("auto").value

        def log_likelihoods(block: Block) -> Array:
            rows = code(block.X)
            with single_threaded_blas():
                logs, _ = distribution.log_likelihoods(rows, log_z, block.n_threads)
            return logs

        return answer(log_likelihoods, S, empty=np.empty(0), n_threads=self.n_threads)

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

        The refits are by pseudo-likelihood, whatever the model's method. The result has intervals
        and inclusion shares in `edges`, the centralities' `stability`, and `plot()`.

        Args:
            S, sample_weight: the rows and weights of the fit, which the model does not keep.
            n_resamples: how many refits to make.
            blocks: for a time series, the length of the runs of rows to resample whole. It may
                also be a label for each row, such as its trial or its school.
            coverage: the share of the resamples that an interval holds.
        """
        fitted, coverage = self._fitted, check_coverage(coverage)
        n_resamples = check_integer("n_resamples", n_resamples, 2, MOST_REFITS)
        digest = self._distinct_rows(S, sample_weight).digest()
        if fitted.estimation is None or digest != fitted.estimation.digest:
            raise ValueError("bootstrap needs the same S and sample_weight as the fit")
        if fitted.schema.n_columns < 2:
            raise ValueError("a network needs two columns or more")
        cases = self._resampler(S, sample_weight, blocks)
        refitter, repeats = self._refitting(cases, fitted.estimation.method, n_resamples)
        return Bootstrap(
            fitted.couplings,
            fitted.schema.labels,
            cases=cases,
            refitter=refitter,
            repeats=repeats,
            coverage=coverage,
        )

    def centrality(self) -> pd.DataFrame:
        """A row for each unit: `strength`, `expected_influence`, `closeness` and `betweenness`.

        The first two sum its couplings' sizes, and the couplings themselves. The others are from
        NetworkX, with 1 / |coupling| as an edge's length.
        """
        names = pd.Index(self._fitted.schema.labels, tupleize_cols=False)
        measures = centrality.centralities(self._fitted.couplings)
        return pd.DataFrame(measures, names, list(centrality.MEASURES))

    def to_frame(self) -> pd.DataFrame:
        """The couplings, with the columns' names on both axes."""
        names = list(self._fitted.schema.labels)
        return pd.DataFrame(self._fitted.couplings, names, names, copy=True)

    def to_networkx(self) -> "networkx.Graph":
        """A graph of the named units. An edge has its coupling as `weight`, the absolute value as
        `size`, and 1 over that as `distance`.
        """
        return centrality.to_graph(self._fitted.couplings, self._fitted.schema.labels)

    def plot_couplings(self, ax: "Axes | None" = None) -> "Axes":
        """The matrix of couplings, in colour."""
        from shoal.mrf.analysis.plots import plot_couplings

        return plot_couplings(self._fitted.couplings, self._fitted.schema.labels, ax)

    def plot_network(
        self,
        ax: "Axes | None" = None,
        *,
        groups: Groups | None = None,
        layout: Mapping[Hashable, ArrayLike] | None = None,
    ) -> "Axes":
        """Draws the units and their edges: blue if positive, red if negative, and wide if strong.

        Args:
            ax: Matplotlib axes to draw on.
            groups: colours the units. Give each one's group, as a list or by name, or else a
                dictionary from each group to the names in it.
            layout: each name's (x, y), as NetworkX's layouts give. By default, strongly coupled
                units are drawn near one another.
        """
        from shoal.mrf.networks.drawing import Drawing

        couplings, names = self._fitted.couplings, self._fitted.schema.labels
        return Drawing.of([couplings], names, groups, layout).draw(couplings, ax)

    @abstractmethod
    def _learn_schema(self, rows: Rows) -> Schema: ...

    @abstractmethod
    def _settings(self) -> Settings: ...

    @abstractmethod
    def _log_partition(self, method: str) -> Estimate: ...

    @property
    def _threads(self) -> int:
        return resolve_threads(self.n_threads)

    def _coder(self, schema: Schema) -> Callable[[TableLike], Array]:
        return schema.spins if self._holds_spins else schema.levels

    def _distinct_rows(
        self, S: TableLike, sample_weight: ArrayLike | None, schema: Schema | None = None
    ) -> DistinctRows:
        code = self._coder(schema or self._fitted.schema)
        rows = open_rows(S, None, sample_weight, n_threads=self.n_threads)
        return DistinctRows(rows.map(lambda block: collapsed(block.having(X=code(block.X)))))

    def _resampler(
        self, S: TableLike, sample_weight: ArrayLike | None, blocks: int | ArrayLike | None
    ) -> Resampler:
        """Brings the rows into this process."""
        if blocks is None:
            return Resampler.of_rows(self._distinct_rows(S, sample_weight).collect())
        code = self._coder(self._fitted.schema)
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

    def _refitting(self, cases: Resampler, method: str, n_times: int) -> tuple[Refitter, Repeats]:
        """`method` is the one whose penalties the refits should match."""
        settings, rng = self._settings(), check_random_state(self.random_state)
        if method in ("exact", "gibbs"):  # Pseudo-likelihood holds each coupling twice.
            l2, l1 = (penalty and 2 * penalty for penalty in (settings.l2, settings.l1))
            settings = replace(settings, l2=l2, l1=l1)
        whole = Observations(cases.rows, cases.counts)
        with single_threaded_blas():
            refitter = Refitter(whole, settings, holds_spins=self._holds_spins, rng=rng)
        return refitter, Repeats(n_times, int(rng.integers(2**62)), self._threads, self.verbose)


def check_width(rows: Rows, most: int) -> None:
    n_columns = max(rows.sum(lambda block: block.X.shape[1:], join=max), default=0)
    if n_columns > most:
        raise ValueError(
            f"S may have at most {most:,} columns, not {n_columns:,}. "
            "Each row is one observation, so it may need transposing."
        )


def _share_of_score(
    block: Block, distribution: Probabilities, log_z: float, total: float
) -> tuple[float, float]:
    """The block's part of the mean log-likelihood, and of that mean's variance."""
    logs, errors = distribution.log_likelihoods(block.X, log_z, block.n_threads)
    shares = block.counts / total
    return float(shares @ logs), float(((shares * errors) ** 2).sum())
