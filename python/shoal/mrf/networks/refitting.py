"""Fits the same network again and again, to new counts of the same rows.

Every refit is by pseudo-likelihood, in the ordinal kernel, which takes spins as two levels.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from shoal._checks import Array
from shoal._progress import status
from shoal._slices import slices
from shoal._threads import single_threaded_blas
from shoal.mrf.distinct_rows import DistinctRows
from shoal.mrf.estimation.penalties import fit_penalised
from shoal.mrf.estimation.problem import Settings
from shoal.mrf.estimation.selection import LEAST_L2
from shoal.mrf.items.answers import Answers, Margins
from shoal.mrf.items.chains import ItemSampler
from shoal.mrf.items.parameters import ItemParameters
from shoal.mrf.items.problem import MOST_ITEMS, ItemProblem
from shoal.mrf.observations import Observations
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
        self,
        whole: Observations,
        settings: Settings,
        *,
        holds_spins: bool,
        rng: np.random.Generator,
    ) -> None:
        """The penalties in `settings` are for pseudo-likelihood."""
        if whole.n_units > MOST_ITEMS:
            raise ValueError(f"resampling takes at most {MOST_ITEMS} units, not {whole.n_units:,}")
        self._rows = whole.spins
        if holds_spins:  # -1 and +1 become the levels 1 and 2.
            self._rows = np.where(whole.spins == 0, 0, 1 + (whole.spins > 0)).astype(np.int8)
        self._n_levels = max(int(self._rows.max()), 1)
        self._spacing = 2.0 if holds_spins else 1.0
        stopping = Stopping(100, 0.02 / max(whole.total, 100) ** 0.5)
        l2 = LEAST_L2 if settings.l2 == 0 else settings.l2
        self._settings = replace(settings, l2=l2, stopping=stopping)

        self._filler: ItemParameters | None = None
        self._n_rounds = 1
        if whole.n_missing.any():
            problem = self._problem(self._rows, whole.counts, rng)
            self._filler = self._fit(problem)
            missing = whole.n_missing @ whole.counts / whole.total / whole.n_units
            pairs_missing = min(1 - (1 - missing) ** 2, 0.99)
            n_rounds = math.ceil(math.log(_REMEMBERED) / math.log(pairs_missing))
            self._n_rounds = min(n_rounds, _MOST_ROUNDS)

    def couplings(self, counts: Array, rng: np.random.Generator) -> Array:
        """Missing values are drawn from the whole table's fit, and then from the resample's own."""
        rows, counts = self._rows[counts > 0], counts[counts > 0]
        if self._filler is None:
            return self._fit(self._problem(rows, counts, rng)).couplings
        # Each copy of a row needs a draw of its own, or chance would count many times over.
        copies = np.where(rows.all(axis=1), 1, np.ceil(counts).clip(max=_MOST_COPIES)).astype(int)
        rows, counts = rows.repeat(copies, axis=0), (counts / copies).repeat(copies)
        model = self._filler
        for _ in range(self._n_rounds):
            completed = ItemSampler(model, 1).complete(rows, rng)
            model = self._fit(self._problem(completed, counts, rng))
        return model.couplings

    def _problem(self, rows: Array, counts: Array, rng: np.random.Generator) -> ItemProblem:
        distinct = DistinctRows.of(Observations(rows, counts), 1)
        margins = Margins.of(distinct, self._n_levels, self._spacing)
        return ItemProblem(Answers(distinct, margins), rng, 1)

    def _fit(self, problem: ItemProblem) -> ItemParameters:
        return fit_penalised("pseudolikelihood", problem, self._settings).solved.parameters


@dataclass(frozen=True)
class Repeats:
    """How often to refit, and on how many threads."""

    n_times: int
    seed: int
    n_threads: int
    verbose: bool

    def run(self, task: Callable[[int, np.random.Generator], Value], title: str) -> list[Value]:
        """task(number, rng) for each number. Each has a random stream of its own."""

        def run_one(number: int) -> Value:
            return task(number, np.random.default_rng([self.seed, number]))

        results: list[Value] = []
        n_threads = min(self.n_threads, _MOST_THREADS)
        with (
            single_threaded_blas(),
            status(title, self.verbose) as report,
            ThreadPoolExecutor(n_threads) as pool,
        ):
            for some in slices(self.n_times, 8 * n_threads):
                report(f"{some.start:,} of {self.n_times:,}")
                numbers = range(self.n_times)[some]
                results += (pool.map if n_threads > 1 else map)(run_one, numbers)
        return results
