"""Fits the same network again and again, to resamples of its rows.

Every refit is by pseudo-likelihood with Newton's method, which takes spins as two levels.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from shoal._checks import Array
from shoal._progress import status
from shoal._slices import slices
from shoal._threads import single_threaded_blas
from shoal.mrf.columns import Columns
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.data.identification import known_pairs
from shoal.mrf.data.observations import Observations
from shoal.mrf.edge_weights import edge_weights, partial_correlations
from shoal.mrf.fit.penalties import fit_penalised
from shoal.mrf.fit.problem import Problem
from shoal.mrf.fit.settings import LEAST_L2, Settings
from shoal.mrf.mixed_columns import MixedColumns
from shoal.mrf.parameters.base import Parameters
from shoal.mrf.parameters.mixed import MixedParameters
from shoal.mrf.parameters.ordinal import OrdinalParameters
from shoal.mrf.parameters.spins import NotPairwiseError
from shoal.optimize.history import Stopping

Value = TypeVar("Value")

MOST_REFITS = 10**6

# Small refits spend much of their time in Python, where more threads than this only queue.
_MOST_THREADS = 4
# Missing values are drawn again until only this share of the whole table's fit is left in them.
_REMEMBERED, _MOST_ROUNDS = 0.05, 20
_MOST_COPIES = 1000


@dataclass(frozen=True)
class Refit:
    model: Parameters
    rows: Array
    completed: Array  # the rows, with the draws of their missing values that were fitted
    counts: Array

    @cached_property
    def correlations(self) -> Array:
        return partial_correlations(self.model, self.completed, self.counts, 1)

    @property
    def edge_weights(self) -> Array:
        return edge_weights(self.model.layout, self.correlations)


class Refitter:
    def __init__(
        self,
        table: Observations,
        columns: Columns | MixedColumns,
        settings: Settings,
        rng: np.random.Generator,
        frame: Array | None = None,
    ) -> None:
        """The refits' penalties match those that `settings` give their own method.

        Tables that have one `frame` of rows get the same scores.
        """
        if settings.synchrony:
            raise NotPairwiseError(
                "bootstrap and compare refit a pairwise model, whose couplings are not those of "
                "synchrony=True. Use standard_errors, or a model without synchrony."
            )
        self._uncoupled: OrdinalParameters | MixedParameters
        self.rows, self._uncoupled = columns.for_refits(table.codes)
        if frame is not None:
            self._uncoupled = columns.for_refits(frame)[1]
        counts, n_nodes = table.counts, self._uncoupled.n_units
        self.known = known_pairs(Dataset.of(table, 1))[:n_nodes, :n_nodes]
        n_uses = 2 if settings.method in ("exact", "gibbs") else 1  # of a coupling, in the loss
        l2, l1 = (penalty and n_uses * penalty for penalty in (settings.l2, settings.l1))
        stopping = Stopping(100, 0.02 / max(counts.sum(), 100) ** 0.5)
        self.settings = replace(settings, l2=LEAST_L2 if l2 == 0 else l2, l1=l1, stopping=stopping)

        self._imputer: Parameters | None = None
        if missing := table.n_missing @ counts / counts.sum() / n_nodes:
            with single_threaded_blas():
                self._imputer = self._solve(self.rows, counts, rng)
            pairs_missing = min(1 - (1 - missing) ** 2, 0.99)
            n_rounds = math.ceil(math.log(_REMEMBERED) / math.log(pairs_missing))
            self._n_rounds = min(n_rounds, _MOST_ROUNDS)

    def resample(self, counts: Array, rng: np.random.Generator) -> Refit:
        """Fits new counts of the table's rows."""
        rows, counts = self.rows[counts > 0], counts[counts > 0]
        if self._imputer is not None:
            # Each copy of a row needs a draw of its own, or chance would count many times over.
            copies = np.ceil(counts).clip(max=_MOST_COPIES).astype(int)
            copies[rows.all(axis=1)] = 1
            rows, counts = rows.repeat(copies, axis=0), (counts / copies).repeat(copies)
        return self.fit(rows, counts, rng)

    def fit(
        self,
        rows: Array,
        counts: Array,
        rng: np.random.Generator,
        imputer: Parameters | None = None,
    ) -> Refit:
        """Missing values are drawn from `imputer` or the table's fit, and then from the refit."""
        if self._imputer is None:
            return Refit(self._solve(rows, counts, rng), rows, rows, counts)
        model = imputer or self._imputer
        for _ in range(self._n_rounds):
            completed = model.impute(self._uncoupled.thresholds, rows, rng, 1)
            model = self._solve(completed, counts, rng)
        return Refit(model, rows, completed, counts)

    def _solve(self, rows: Array, counts: Array, rng: np.random.Generator) -> Parameters:
        data, like = Dataset.of(Observations(rows, counts), 1), self._uncoupled
        uncoupled = replace(like, thresholds=like.layout.independent_thresholds(data))
        problem = Problem(data, uncoupled, rng, 1, known=None if self.known.all() else self.known)
        return fit_penalised("pseudolikelihood", problem, self.settings).solved.parameters


@dataclass(frozen=True)
class Repeater:
    seed: int
    n_threads: int
    verbose: bool

    def repeat(
        self, task: Callable[[int, np.random.Generator], Value], n_times: int, title: str
    ) -> list[Value]:
        """task(number, rng) for each number. Each title and number has its own random stream."""

        def run_one(number: int) -> Value:
            return task(number, np.random.default_rng([self.seed, number, *title.encode()]))

        results: list[Value] = []
        n_threads = min(self.n_threads, _MOST_THREADS)
        with (
            single_threaded_blas(),
            status(title, self.verbose) as report,
            ThreadPoolExecutor(n_threads) as pool,
        ):
            for some in slices(n_times, 8 * n_threads):
                report(f"{some.start:,} of {n_times:,}")
                results += (pool.map if n_threads > 1 else map)(run_one, range(n_times)[some])
        return results
