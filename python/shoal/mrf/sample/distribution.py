"""Probabilities under a fitted model: exact where that is quick, and else by annealing."""

from dataclasses import dataclass, field

import numpy as np

from shoal._checks import Array
from shoal._slices import row_slices, slices
from shoal._warnings import warn_unconverged
from shoal.mrf.data.observations import count_missing, distinct
from shoal.mrf.parameters.joint import JointParameters
from shoal.mrf.sample import partition
from shoal.mrf.sample.annealing import Path
from shoal.mrf.sample.partition import Estimate

# In a large table, a row is summed exactly if it has this share of the states that log Z may have.
_ROW_SHARE = 2**-8
_N_ROW_CHAINS, _ROW_STEPS = 32, (64, 256, 1024, 4096)
# The standard errors to reach for a row that lacks more: of its log probability, and of a mean.
_ROW_ERROR, _MEAN_ERROR = 0.1, 0.02


@dataclass(frozen=True)
class Distribution:
    """The same question always gets the same answer: each one draws afresh from `seed`."""

    model: JointParameters
    base: Array  # the thresholds of independent units that are near the model
    seed: int
    _estimates: dict[str, tuple[Estimate, str]] = field(default_factory=dict, repr=False)
    _paths: list[Path] = field(default_factory=list, repr=False)

    @property
    def is_small(self) -> bool:
        """Whether log Z is summed exactly."""
        model = self.model
        return bool(model.n_completions(model.blank())[0] <= model.limits.summed_states)

    def log_partition(self, method: str, n_threads: int) -> Estimate:
        """By "exact", "ais" or "auto"."""
        if method == "auto":
            method = "exact" if self.is_small else "ais"
        if method not in self._estimates and method == "exact":
            self._estimates[method] = Estimate(self.model.log_partition(n_threads), 0.0), ""
        elif method not in self._estimates:
            rng = np.random.default_rng([self.seed, 1])
            self._estimates[method] = partition.estimate(self._path(n_threads), rng, n_threads)
        estimate, doubt = self._estimates[method]
        if doubt:
            warn_unconverged(
                f"log Z = {estimate.value:.6g} may be off by more than its standard error: {doubt}."
            )
        return estimate

    def log_likelihoods(self, rows: Array, log_z: float, n_threads: int) -> tuple[Array, Array]:
        """Each row's, with its missing values summed out, and the error that those sums add."""
        logs, errors = self.model.log_weights(rows), np.zeros(len(rows))
        n_missing = count_missing(rows)
        if (partial := (n_missing > 0) & (n_missing < len(self.base))).any():
            logs[partial], errors[partial], _ = self._over_missing(rows[partial], False, n_threads)
        return np.where(n_missing == len(self.base), 0, np.minimum(logs - log_z, 0)), errors

    def conditional_means(self, spins: Array, n_threads: int) -> Array:
        means = spins.astype(float)
        if (partial := count_missing(spins) > 0).any():
            means[partial] = self._over_missing(spins[partial], True, n_threads)[2]
        return means.clip(-1, 1)

    def _path(self, n_threads: int) -> Path:
        if not self._paths:
            rng = np.random.default_rng([self.seed, 0])
            self._paths.append(Path.pilot(self.model, self.base, rng, n_threads))
        return self._paths[0]

    def _over_missing(
        self, given: Array, for_means: bool, n_threads: int
    ) -> tuple[Array, Array, Array]:
        """Each row's log weight over its missing values, its error, and if asked, the means."""
        (firsts, row_of), model = distinct(given), self.model
        rows, rng = given[firsts], np.random.default_rng([self.seed, 2])
        logs, errors = np.zeros((2, len(rows)))
        means = np.zeros((len(rows), model.n_units if for_means else 0))
        n_states, most = model.n_completions(rows), model.limits.summed_states
        is_quick = n_states.max() <= most and n_states.sum() <= 2 * most
        is_summed = (n_states <= _ROW_SHARE * most) | is_quick
        summed, left = np.flatnonzero(is_summed), np.flatnonzero(~is_summed)
        for part in (summed[some] for some in row_slices(len(summed), model.n_units)):
            if len(part):
                sums = model.sum_missing(rows[part], None, n_threads)
                logs[part], means[part] = sums.logs, sums.means if for_means else 0
        for n_steps in _ROW_STEPS:
            for part in (left[some] for some in slices(len(left), 128)):
                logs[part], errors[part], means[part] = self._path(n_threads).sum_missing(
                    rows[part], _N_ROW_CHAINS, n_steps, rng, n_threads, with_means=for_means
                )
            left = left[errors[left] > (_MEAN_ERROR if for_means else _ROW_ERROR)]
        if len(left):
            warn_unconverged(
                f"The probabilities of {len(left):,} distinct rows that lack many values are "
                f"uncertain: the standard error is up to {errors.max() / (1 + for_means):.2g}"
                f"{'' if for_means else ' in the logarithm'}."
            )
        return logs[row_of], errors[row_of], means[row_of]
