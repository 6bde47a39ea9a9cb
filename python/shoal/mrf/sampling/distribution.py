"""Probabilities under a fitted model: exact where that is quick, and else by annealing."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal._slices import row_slices
from shoal._warnings import warn
from shoal.boltzmann.inference import MOST_ENUMERATED_UNITS
from shoal.mrf.observations import count_missing, distinct
from shoal.mrf.parameters import Parameters
from shoal.mrf.sampling import partition
from shoal.mrf.sampling.annealing import Path
from shoal.mrf.sampling.partition import Estimate

MOST_SUMMED_MISSING = 22
_N_ROW_CHAINS, _ROW_STEPS = 32, (64, 256, 1024, 4096)
# The standard errors to reach for a row that lacks more: of its log probability, and of a mean.
_ROW_ERROR, _MEAN_ERROR = 0.1, 0.02


@dataclass(frozen=True)
class Distribution:
    """The same question always gets the same answer: each one draws afresh from `seed`."""

    model: Parameters
    base: Array  # the fields of independent units that are near the model
    seed: int
    _known: dict[str, Any] = field(default_factory=dict, repr=False)

    def log_partition(self, method: str, n_threads: int) -> Estimate:
        if method == "auto":
            method = "exact" if len(self.base) <= MOST_ENUMERATED_UNITS else "ais"
        if method not in self._known and method == "exact":
            self._known[method] = Estimate(self._exact_log_partition(n_threads), 0.0), ""
        elif method not in self._known:
            rng = np.random.default_rng([self.seed, 1])
            self._known[method] = partition.estimate(self._path(n_threads), rng, n_threads)
        estimate, doubt = self._known[method]
        if doubt:
            warn(
                f"log Z = {estimate.value:.6g} may be off by more than its standard error: {doubt}."
            )
        return estimate

    def log_likelihoods(self, spins: Array, log_z: float, n_threads: int) -> tuple[Array, Array]:
        """Each row's, with its missing values summed out, and the error that those sums add."""
        logs = self.model.log_weights(spins) - log_z
        n_missing, errors = count_missing(spins), np.zeros(len(spins))
        if (partial := (n_missing > 0) & (n_missing < len(self.base))).any():
            sums, errors[partial], _ = self._over_missing(spins[partial], False, n_threads)
            logs[partial] += sums
        return np.where(n_missing == len(self.base), 0, np.minimum(logs, 0)), errors

    def conditional_means(self, spins: Array, n_threads: int) -> Array:
        means = spins.astype(float)
        if (partial := count_missing(spins) > 0).any():
            means[partial] = self._over_missing(spins[partial], True, n_threads)[2]
        return means.clip(-1, 1)

    def _exact_log_partition(self, n_threads: int) -> float:
        if self.model.potential is None:
            return self.model.machine().log_partition(n_threads=n_threads)
        if (n := len(self.base)) > MOST_ENUMERATED_UNITS:
            raise ValueError(f"an exact sum takes at most {MOST_ENUMERATED_UNITS} units, not {n:,}")
        logs, *_ = core.sum_missing(self.model.native(), np.zeros((1, n), np.int8), [], n_threads)
        return float(logs[0])

    def _path(self, n_threads: int) -> Path:
        if "path" not in self._known:
            rng = np.random.default_rng([self.seed, 0])
            self._known["path"] = Path.scout(self.model, self.base, rng, n_threads)
        return self._known["path"]

    def _over_missing(
        self, spins: Array, for_means: bool, n_threads: int
    ) -> tuple[Array, Array, Array]:
        """Each row's log Z over its missing values, that sum's error, and if asked, its means."""
        firsts, row_of = distinct(spins)
        rows, native = spins[firsts], self.model.native()
        logs, errors = np.zeros((2, len(rows)))
        means = np.zeros((len(rows), len(self.base) if for_means else 0))
        n_missing, rng = count_missing(rows), np.random.default_rng([self.seed, 2])
        is_quick = n_missing.max() <= MOST_ENUMERATED_UNITS and np.exp2(n_missing).sum() <= 2**31
        is_summed = (n_missing <= MOST_SUMMED_MISSING) | is_quick
        summed, left = np.flatnonzero(is_summed), np.flatnonzero(~is_summed)
        for part in (summed[block] for block in row_slices(len(summed), len(self.base))):
            logs[part], found, _, _ = core.sum_missing(native, rows[part], [], n_threads)
            means[part] = found[:, : means.shape[1]]
        for n_steps in _ROW_STEPS:
            for part in (left[first : first + 128] for first in range(0, len(left), 128)):
                run = self._path(n_threads).anneal(
                    rows[part], _N_ROW_CHAINS, n_steps, rng, n_threads, with_means=for_means
                )
                logs[part], errors[part] = run.log_partitions, run.errors
                if for_means:
                    means[part], errors[part] = run.means, run.mean_errors
            left = left[errors[left] > (_MEAN_ERROR if for_means else _ROW_ERROR)]
        if len(left):
            warn(
                f"The probabilities of {len(left):,} distinct rows that lack many values are "
                f"uncertain: the standard error is up to {errors.max() / (1 + for_means):.2g}"
                f"{'' if for_means else ' in the logarithm'}."
            )
        return logs[row_of], errors[row_of], means[row_of]
