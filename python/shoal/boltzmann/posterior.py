"""The distribution of a fitted machine's outputs: exact when it is small, else by particles."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from shoal._checks import Array
from shoal._native import core
from shoal._warnings import warn_unconverged
from shoal.boltzmann.frequent_sets import FrequentSets, log_weights
from shoal.boltzmann.learning.losses import one_hot_states
from shoal.boltzmann.learning.phases import listed
from shoal.boltzmann.learning.weights import Layout

# Two runs whose probabilities differ by more than this are repeated with more particles.
MOST_DISAGREEMENT = 0.03
_WIDTHS = (256, 2048, 16384)
_BEAM, _QUICK_WIDTH = 128, 24
# The most fields that one run's particles may hold, times the units that it must assign.
_MOST_WORK = 2**28


@dataclass(frozen=True)
class Posterior:
    """`fields` is rows by units. `known` is rows by outputs, with 0 for an unknown one."""

    layout: Layout
    couplings: Array
    most_exact_units: int
    is_cascade: bool  # whether one state, which mean field finds, holds all the probability
    n_threads: int = 1
    frequent_sets: FrequentSets | None = None  # only in a machine without hidden units

    def classes(self, fields: Array, known: Array) -> Array:
        """Each output's probability of being the one that is on. None may be known."""
        states = one_hot_states(self.layout.n_outputs)
        if self.layout.n_uncoupled == self.layout.n_hidden:
            sums = listed(states, self.n_threads, self.couplings, fields, np.ones(len(fields)))
            return np.clip(1 + sums.means[:, self.layout.n_hidden :], 0, 2) / 2
        logs = [self._sums(fields, np.tile(state, (len(fields), 1)))[:, 0] for state in states]
        return softmax(np.column_stack(logs), axis=1)

    def marginals(self, fields: Array, known: Array) -> Array:
        on = self._sums(fields, known, judged=slice(1, None))[:, 1:]
        return np.where(known == 0, on.clip(0, 1), known > 0)

    def probabilities(self, fields: Array, labels: Array) -> Array:
        logs = self._sums(fields, labels)[:, 0] - self._sums(fields, 0 * labels)[:, 0]
        return np.exp(np.minimum(logs, 0))

    def modes(self, fields: Array, known: Array) -> Array:
        modes = self._run(fields, known, 1 if self.is_cascade else _BEAM, keep_heaviest=True)[2]
        if not (frequent_sets := self.frequent_sets):
            return modes
        logs = frequent_sets.log_weights(fields, self.couplings, known) + np.log1p(
            frequent_sets.bonuses
        )
        # If the plain mode is a frequent set itself, it competes among them too.
        own = np.einsum("rl,rl->r", modes, fields + modes @ self.couplings / 2)
        is_beaten = logs.max(axis=1) > own
        return np.where(is_beaten[:, None], frequent_sets.sets[logs.argmax(axis=1)], modes)

    def rough_log_chances(self, fields: Array, sets: Array) -> Array:
        """Rows by sets, from one quick run. It takes no hidden units, and no frequent sets."""
        unknown = np.zeros(fields.shape, np.int8)
        log_z = self._run(fields, unknown, _QUICK_WIDTH, keep_heaviest=False)[0]
        return log_weights(fields, self.couplings, sets) - log_z[:, None]

    def _sums(self, fields: Array, known: Array, judged: slice = slice(1)) -> Array:
        """Each row's log Z and then its marginals, with the frequent sets' extra weight."""
        sums = self._pairwise_sums(fields, known, judged)
        if not (frequent_sets := self.frequent_sets):
            return sums
        logs = frequent_sets.log_weights(fields, self.couplings, known) - sums[:, :1]
        extras = np.exp(np.minimum(logs, 0)) * frequent_sets.bonuses
        totals = 1 + extras.sum(axis=1, keepdims=True)
        on = (sums[:, 1:] + extras @ (frequent_sets.sets > 0)) / totals
        return np.hstack([sums[:, :1] + np.log(totals), on])

    def _pairwise_sums(self, fields: Array, known: Array, judged: slice) -> Array:
        """Each row's log Z and then its marginals. Two runs must agree on the `judged` columns."""

        def run(rows: Array, width: int, seed: int) -> Array:
            logs, means, _ = self._run(fields[rows], known[rows], width, self.is_cascade, seed)
            return np.column_stack([logs, (1 + means) / 2])

        layout, rows = self.layout, np.arange(len(fields))
        n_unknown = (known == 0).sum(axis=1) + layout.n_hidden - layout.n_uncoupled
        sums = run(rows, 1 if self.is_cascade else _WIDTHS[0], 0)
        if self.is_cascade:
            return sums
        rows = rows[n_unknown > self.most_exact_units]
        for width in _WIDTHS:
            if width > _WIDTHS[0]:
                if width * layout.n_units**2 > _MOST_WORK:
                    break
                sums[rows] = run(rows, width, 0)
            other = run(rows, width, 1)
            differences = abs(other - sums[rows])[:, judged].max(axis=1)
            sums[rows] = (sums[rows] + other) / 2
            if (rows := rows[differences > MOST_DISAGREEMENT]).size == 0:
                return sums
        scale = "" if judged.start else " in the logarithm"
        warn_unconverged(
            f"The probabilities of {len(rows):,} of {len(fields):,} rows are uncertain: two "
            f"estimates differ by up to {differences.max():.2g}{scale}."
        )
        return sums

    def _run(
        self, fields: Array, known: Array, width: int, keep_heaviest: bool, seed: int = 0
    ) -> tuple[Array, Array, Array]:
        plan = core.ParticlePlan(
            self.layout.n_uncoupled, self.most_exact_units, width, keep_heaviest, seed
        )
        known = np.ascontiguousarray(known, np.int8)
        return core.run_particles(self.couplings, fields, known, plan, self.n_threads)
