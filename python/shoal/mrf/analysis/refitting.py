"""Fits the same network again and again, to new counts of the same rows.

Every refit is by pseudo-likelihood with Newton's method, which takes spins as two levels.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import numpy as np

from shoal._checks import Array, Seed, check_random_state
from shoal._progress import status
from shoal._slices import slices
from shoal._threads import single_threaded_blas
from shoal.mrf.columns import Columns
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.data.observations import Observations, count_missing
from shoal.mrf.data.resampling import Resampler
from shoal.mrf.fit.penalties import fit_penalised
from shoal.mrf.fit.problem import Problem
from shoal.mrf.fit.settings import LEAST_L2, Settings
from shoal.mrf.parameters.base import Parameters, new_seed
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


class Refitter:
    def __init__(
        self, cases: Resampler, columns: Columns, settings: Settings, seed: Seed, n_threads: int
    ) -> None:
        """The refits' penalties match those that `settings` give their own method."""
        rows, counts, rng = cases.rows, cases.counts, check_random_state(seed)
        if settings.synchrony:
            raise NotPairwiseError(
                "bootstrap and compare refit a pairwise model, whose couplings are not those of "
                "synchrony=True. Use standard_errors, or a model without synchrony."
            )
        if (n_units := rows.shape[1]) > (most := OrdinalParameters.limits.units):
            raise ValueError(f"resampling takes at most {most} units, not {n_units:,}")
        self.cases = cases
        self._n_threads, self._verbose = min(n_threads, _MOST_THREADS), settings.stopping.verbose
        self._rows, self._spacing = rows, 1.0
        if columns.are_spins:  # -1 and +1 become the levels 1 and 2.
            self._rows, self._spacing = np.where(rows == 0, 0, 1 + (rows > 0)).astype(np.int8), 2.0
        self._n_levels = max(int(self._rows.max()), 1)
        n_uses = 2 if settings.method in ("exact", "gibbs") else 1  # of a coupling, in the loss
        l2, l1 = (penalty and n_uses * penalty for penalty in (settings.l2, settings.l1))
        stopping = Stopping(100, 0.02 / max(counts.sum(), 100) ** 0.5)
        self._settings = replace(settings, l2=LEAST_L2 if l2 == 0 else l2, l1=l1, stopping=stopping)

        self._imputer: Parameters | None = None
        if missing := count_missing(rows) @ counts / counts.sum() / n_units:
            with single_threaded_blas():
                self._imputer = self._fit(self._rows, counts, rng)
            pairs_missing = min(1 - (1 - missing) ** 2, 0.99)
            n_rounds = math.ceil(math.log(_REMEMBERED) / math.log(pairs_missing))
            self._n_rounds = min(n_rounds, _MOST_ROUNDS)
        self.seed = new_seed(rng)

    def couplings(self, counts: Array, rng: np.random.Generator) -> Array:
        """Missing values are drawn from the whole table's fit, and then from the resample's own."""
        rows, counts = self._rows[counts > 0], counts[counts > 0]
        if (model := self._imputer) is None:
            return self._fit(rows, counts, rng).couplings
        # Each copy of a row needs a draw of its own, or chance would count many times over.
        copies = np.where(rows.all(axis=1), 1, np.ceil(counts).clip(max=_MOST_COPIES)).astype(int)
        rows, counts = rows.repeat(copies, axis=0), (counts / copies).repeat(copies)
        for _ in range(self._n_rounds):
            model = self._fit(model.impute(model.thresholds, rows, rng, 1), counts, rng)
        return model.couplings

    def repeat(
        self, task: Callable[[int, np.random.Generator], Value], n_times: int, title: str
    ) -> list[Value]:
        """task(number, rng) for each number. Each title and number has its own random stream."""

        def run_one(number: int) -> Value:
            return task(number, np.random.default_rng([self.seed, number, *title.encode()]))

        results: list[Value] = []
        with (
            single_threaded_blas(),
            status(title, self._verbose) as report,
            ThreadPoolExecutor(self._n_threads) as pool,
        ):
            for some in slices(n_times, 8 * self._n_threads):
                report(f"{some.start:,} of {n_times:,}")
                results += (pool.map if self._n_threads > 1 else map)(run_one, range(n_times)[some])
        return results

    def _fit(self, rows: Array, counts: Array, rng: np.random.Generator) -> Parameters:
        data = Dataset.of(Observations(rows, counts), 1)
        uncoupled = OrdinalParameters.uncoupled(data.level_counts(self._n_levels), self._spacing)
        problem = Problem(data, uncoupled, rng, 1)
        return fit_penalised("pseudolikelihood", problem, self._settings).solved.parameters
