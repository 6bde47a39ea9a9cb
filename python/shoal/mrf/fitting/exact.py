"""Maximum likelihood by Newton's method, with every missing value summed out."""

from math import comb

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.boltzmann.inference import MOST_ENUMERATED_UNITS
from shoal.mrf.dataset import Dataset
from shoal.mrf.distinct_rows import observations_of
from shoal.mrf.estimation import newton
from shoal.mrf.estimation.newton import Expansion
from shoal.mrf.parameters import Parameters, Penalty, Solved
from shoal.optimize.history import Stopping
from shoal.rows.base import Block

MOST_STATES = 2**33


def n_states(data: Dataset) -> float:
    """How many one Newton step visits."""
    n_completions = np.exp2(np.arange(data.n_units + 1).clip(max=900))
    return 2.0 ** min(data.n_units, 1000) + data.rows_by_missing @ n_completions


def check_size(data: Dataset) -> None:
    n = data.n_units
    advice = "Use method='pseudolikelihood' or 'gibbs'."
    if n > MOST_ENUMERATED_UNITS:
        # The 256 partial transforms, and their first join.
        size = 2 * 256 * 8 * sum(comb(n - 8, k) for k in range(5)) + 3 * 8 * comb(n + 1, 2) ** 2
        raise ValueError(
            f"method='exact' takes at most {MOST_ENUMERATED_UNITS} units. With {n:,}, each step "
            f"would visit 2^{n} states, and need about {size / 1e9:,.1f} GB of memory. {advice}"
        )
    if n_states(data) > MOST_STATES:
        raise ValueError(
            f"method='exact' visits at most {MOST_STATES:.2g} states in a step, but summing out "
            f"these missing values takes {n_states(data):.2g}. {advice}"
        )


class Likelihood:
    def __init__(self, data: Dataset, n_threads: int) -> None:
        self._n_threads = n_threads
        self._total = data.total
        self._blank_row = np.zeros((1, data.n_units), np.int8)  # Summed out, it gives log Z.
        self._seen = Parameters(*data.moments).pack()
        self._incomplete = data.rows.map(_incomplete_rows) if data.has_missing else None
        if self._incomplete:
            self._seen_in_incomplete = self._incomplete.sum(_share_of_moments, data.total)

    def expand(self, x: Array) -> Expansion:
        model = Parameters.unpack(x)
        log_z, _, moments, hessian = core.sum_missing(
            model.native(), self._blank_row, [1.0], self._n_threads
        )
        loss, gradient = log_z[0] - self._seen @ x, moments - self._seen
        if self._incomplete is None:
            return Expansion(loss, gradient, hessian, np.zeros_like(hessian))
        logs, filled, lost = self._incomplete.sum(_sum_out_missing, model, self._total)
        return Expansion(loss - logs, gradient + self._seen_in_incomplete - filled, hessian, lost)


def _incomplete_rows(block: Block) -> Block:
    return block.take(observations_of(block).n_missing > 0)


def _share_of_moments(block: Block, total: float) -> Array:
    return Parameters(*observations_of(block).moments).pack() * (block.counts / total).sum()


def _sum_out_missing(block: Block, model: Parameters, total: float) -> tuple[float, Array, Array]:
    """The block's share of the log Z over its missing values, and of its first two derivatives."""
    shares = block.counts / total
    logs, _, moments, covariance = core.sum_missing(
        model.native(), block.X, shares, block.n_threads
    )
    return shares @ logs, moments, covariance


def solve(
    data: Dataset, penalty: Penalty, start: Parameters, stopping: Stopping, n_threads: int
) -> Solved[Parameters]:
    expand = Likelihood(data, n_threads).expand
    found = newton.minimise(
        expand, start.pack(), penalty, stopping, n_plain=data.n_units, total=data.total
    )
    drifts = Parameters.unpack(found.last_step).distance(Parameters.unpack(0 * found.last_step))
    unbounded = newton.drifting_units(found.result.stop_reason, drifts)
    return Solved(Parameters.unpack(found.result.x), found.loss, found.result, unbounded)


def standard_errors(data: Dataset, l2: float, at: Parameters, n_threads: int) -> Parameters:
    point = Likelihood(data, n_threads).expand(at.pack())
    return Parameters.unpack(
        newton.standard_errors(point, l2, n_plain=data.n_units, total=data.total)
    )
