"""The step of Boltzmann learning: conjugate gradients on the Fisher information of some draws."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from shoal._checks import Array
from shoal._native import core
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.data.observations import n_active
from shoal.mrf.fit.solution import Penalty
from shoal.mrf.fit.spins.coordinates import Rotated
from shoal.mrf.fit.spins.synchrony import Potentials
from shoal.mrf.parameters.spins import SpinParameters

# The draws miss some directions, so this share of the frame's curvature is added to theirs.
_DAMPING = 0.3
_N_ROUNDS = 10
# There are as many draws as have about this many pairs of units in their rarer states.
_N_PAIRS, _LEAST_DRAWS = 2**18, 2048
# The largest change in one coupling, in one field at the mean, and in the potential of one K.
_LONGEST_COUPLING, _LONGEST_FIELD, _LONGEST_POTENTIAL = 0.1, 0.2, 0.5
# Of the change in the draws' log weights: the most for a step, and the most for a direction.
_LARGEST_SPREAD, _UNSAFE_SPREAD = 0.3, 2.0


class NaturalStep:
    """A vector holds the packed fields and couplings, and then any potential's weights."""

    def __init__(self, data: Dataset, l2: float, potentials: Potentials | None) -> None:
        self._means, pairs = data.moments
        self._ridge = l2 / data.total
        self._basis = potentials.basis if potentials else np.zeros((data.n_units + 1, 0))
        self._fitting = potentials.fitting if potentials else self._basis.T
        self._frame = Rotated(data, Penalty(l2), self._pair_scales(pairs, data.total))
        self._zero = SpinParameters.uncoupled(np.zeros(data.n_units))
        self._n_framed = len(self._frame.origin(self._zero))
        self._rare = np.where(self._means > 0, -1, 1).astype(np.int8)  # each unit's rarer state
        rare_means = self._rare * self._means
        n_pairs = (
            1 + rare_means + rare_means[:, None] + np.outer(self._rare, self._rare) * pairs
        ) / 8
        self.n_draws = max(int(_N_PAIRS / (n_pairs.sum() + data.n_units / 8)), _LEAST_DRAWS)

    def _pair_scales(self, pairs: Array, total: float) -> Array:
        """Cells that fire together vary far more as a pair than their own variances suggest."""
        means, variances = self._means, 1 - self._means**2
        apart, covariances = np.outer(variances, variances), pairs - np.outer(means, means)
        together = apart + 4 * np.outer(means, means) * covariances - covariances**2
        return np.sqrt(
            (apart + self._ridge + 1e-12) / (np.maximum(together, apart) + self._ridge + 16 / total)
        )

    def direction(self, gradient: Array, draws: Array) -> Array:
        """Minus the inverse of the information, times the gradient."""
        frame, n_framed = self._frame, self._n_framed
        lists, counts = core.ActiveLists(draws * self._rare), n_active(draws)

        def curve(direction: Array) -> Array:
            change = frame.parameters(self._zero, direction[:n_framed])
            logs = (
                lists.gather(self._as_table(change)) + (self._basis @ direction[n_framed:])[counts]
            )
            weights = (logs - logs.mean()) / len(logs)
            sums = self._from_table(lists.scatter(weights))
            sums.couplings[:] += self._ridge * change.couplings
            by_count = np.bincount(counts, weights, len(self._basis))
            return np.r_[frame.gradient(sums), by_count @ self._basis] + _DAMPING * direction

        packed, rest = np.split(gradient, [len(gradient) - self._basis.shape[1]])
        downhill = -np.r_[frame.gradient(SpinParameters.unpack(packed)), rest]
        operator = LinearOperator((len(downhill),) * 2, curve, dtype=float)
        found = cg(operator, downhill, rtol=0.1, maxiter=_N_ROUNDS)[0]
        return np.r_[frame.parameters(self._zero, found[:n_framed]).pack(), found[n_framed:]]

    def step(self, gradient: Array, rate: float, earlier: Array, own: Array) -> Array:
        """`own` are some of the draws that gave the gradient, and `earlier` are those before."""
        # Curvature from the gradient's own draws would bias the step. But if a chain has just
        # found a new mode, the earlier ones know nothing of it.
        step = self.direction(gradient, earlier)
        if -step @ gradient > _UNSAFE_SPREAD**2:
            step = self.direction(gradient, np.vstack([earlier, own]))
        spread = abs(float(step @ gradient)) ** 0.5
        return self._clipped(step * min(rate, _LARGEST_SPREAD / max(spread, 1e-300)))

    def _clipped(self, step: Array) -> Array:
        """A rare pair or K is measured roughly, so it is cut back without holding up the others."""
        packed, weights = np.split(step, [len(step) - self._basis.shape[1]])
        change = SpinParameters.unpack(packed)
        centred = change.fields + change.couplings @ self._means
        couplings = change.couplings.clip(-_LONGEST_COUPLING, _LONGEST_COUPLING)
        fields = centred.clip(-_LONGEST_FIELD, _LONGEST_FIELD) - couplings @ self._means
        potential = (self._basis @ weights).clip(-_LONGEST_POTENTIAL, _LONGEST_POTENTIAL)
        return np.r_[SpinParameters(fields, couplings).pack(), self._fitting @ potential]

    def _as_table(self, change: SpinParameters) -> Array:
        """The same log weights but for a constant, for units that are 1 in their rarer state."""
        table = 4 * change.couplings * np.outer(self._rare, self._rare)
        np.fill_diagonal(table, 2 * self._rare * change.fields - table.sum(axis=1) / 2)
        return table

    def _from_table(self, table: Array) -> SpinParameters:
        """The transpose of that, for weights that sum to 0."""
        own = table.diagonal()
        pairs = 4 * (table + table.T) - 2 * (own + own[:, None])
        return SpinParameters(2 * self._rare * own, pairs * np.outer(self._rare, self._rare))
