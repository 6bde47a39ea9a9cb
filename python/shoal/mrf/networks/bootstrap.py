"""How far a network's edges, and the order of its centralities, depend on the sample."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal.mrf.networks.centrality import MEASURES, centralities
from shoal.mrf.networks.refitting import Refitter, Repeats
from shoal.mrf.parameters import upper
from shoal.mrf.resampling import Resampler

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The shares of the cases that subsamples drop. They are those of R's bootnet.
_DROPPED = np.linspace(0.05, 0.75, 10)
_LEAST_CORRELATION, _LEAST_SHARE, _LEAST_SUBSAMPLES = 0.7, 0.95, 20


class Bootstrap:
    """The result of `bootstrap`.

    Attributes:
        edges: a table with a row for every pair: `first`, `second`, the model's `coupling`, the
            `lower` and `upper` percentiles of the resamples' couplings, and `inclusion`, the share
            of the resamples in which it is not zero.
        resamples: those couplings, as resamples by pairs, in the order of `edges`.
    """

    def __init__(
        self,
        couplings: Array,
        names: Sequence[Hashable],
        *,
        cases: Resampler,
        refitter: Refitter,
        repeats: Repeats,
        coverage: float,
    ) -> None:
        self._couplings, self._cases = couplings, cases
        self._refitter, self._repeats = refitter, repeats
        self._coverage, pairs = coverage, upper(len(couplings))

        def refit(_: int, rng: np.random.Generator) -> Array:
            return refitter.couplings(cases.with_replacement(rng), rng)[pairs]

        self.resamples: Array = np.array(repeats.run(refit, "bootstrap"))
        lower, higher = np.quantile(
            self.resamples, [(1 - coverage) / 2, (1 + coverage) / 2], axis=0
        )
        self.edges = pair_table(names).assign(
            coupling=couplings[pairs],
            lower=lower,
            upper=higher,
            inclusion=(self.resamples != 0).mean(axis=0),
        )

    def __repr__(self) -> str:
        return f"Bootstrap({len(self.resamples):,} resamples of {len(self.edges):,} pairs)"

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """A row for each subsample: the share of cases `dropped`, and how each centrality then
        correlates with the model's. It takes as many refits again, on first use.
        """
        cases, whole = self._cases, centralities(self._couplings)
        n_each = max(-(-self._repeats.n_times // len(_DROPPED)), _LEAST_SUBSAMPLES)
        dropped = _DROPPED.repeat(n_each)

        def correlate(number: int, rng: np.random.Generator) -> list[float]:
            n_kept = max(round((1 - dropped[number]) * cases.n_cases), 1)
            part = self._refitter.couplings(cases.without_replacement(n_kept, rng), rng)
            return [*map(_correlation, centralities(part).T, whole.T)]

        repeats = replace(self._repeats, n_times=len(dropped), seed=self._repeats.seed + 1)
        table = pd.DataFrame(repeats.run(correlate, "stability"), columns=list(MEASURES))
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
        """Draws the intervals of the strongest edges."""
        from shoal.mrf.networks.plots import plot_intervals

        return plot_intervals(self.edges, self._coverage, ax, max_edges)

    def plot_stability(self, ax: "Axes | None" = None) -> "Axes":
        """Draws how each centrality's correlation falls as more cases are dropped."""
        from shoal.mrf.networks.plots import plot_stability

        return plot_stability(self.correlations, _LEAST_CORRELATION, ax)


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
