"""Chooses the temperatures from what it costs to leave a few local minima."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from shoal._checks import Array, check_finite

# A flip's cost is the rise in energy that it brings, from a local minimum. The first temperature is
# the 90th percentile of those costs, divided by this.
_HOT_COST = 5.0
# The last temperature is the one at which this share of those flips would be accepted.
_COLD_RATE = 2e-4
_MOST_COSTS = 4096
# This power of the temperature falls in equal steps. A power of 1 spends least time frozen, and a
# lower one leaves more for couplings that are far weaker than the rest.
_POWER = 0.8
# A flip that costs over 4 times that percentile, as the high bits of a slack variable do, would be
# frozen from the start. A prelude then comes first, from a temperature of half the largest cost.
_STIFF_RATIO, _PRELUDE_COST = 4.0, 2.0
_LONGEST_PRELUDE = 0.2  # as a share of the sweeps


@dataclass(frozen=True)
class Schedule:
    """Two values of beta, which is 1 over the temperature, and the way from one to the other."""

    hot: float
    cold: float
    is_geometric: bool = False  # as in dwave-samplers, which a given range follows
    prelude: float | None = None  # a still lower beta, from which a quick descent leads to `hot`

    @classmethod
    def given(cls, beta_range: ArrayLike) -> Self:
        betas = check_finite("beta_range", beta_range)
        if betas.shape != (2,) or betas.min() <= 0:
            raise ValueError(f"beta_range must be two numbers above 0, not {beta_range!r}")
        return cls(float(betas[0]), float(betas[1]), is_geometric=True)

    @classmethod
    def for_costs(cls, costs: Array) -> Self:
        """`costs` are the rises in energy for flipping each unit of some local minima."""
        costs = np.sort(costs[costs > 1e-9 * costs.max()])
        if not len(costs):  # Every state is as low as any other.
            return cls(1.0, 1.0)
        largest, costs = float(costs[-1]), costs[:: len(costs) // _MOST_COSTS + 1]
        percentile = np.quantile(costs, 0.9)
        hot = _HOT_COST / percentile

        def excess(log_beta: float) -> float:
            return float(np.exp(-np.exp(log_beta) * costs).mean() - _COLD_RATE)

        cold = np.exp(brentq(excess, np.log(hot), np.log(50 / costs[0]), xtol=1e-3))
        prelude = _PRELUDE_COST / largest if largest > _STIFF_RATIO * percentile else None
        return cls(float(hot), float(cold), prelude=prelude)

    @property
    def beta_range(self) -> tuple[float, float]:
        """The first beta and the last."""
        return self.prelude or self.hot, self.cold

    def at(self, shares: Array) -> Array:
        """The betas at these shares of the run, from 0 at its start to 1 at its end."""
        if self.prelude is None:
            return self._from_hot(shares)
        # The prelude gets half of the share that a geometric schedule would give its range.
        rise = np.log(self.hot / self.prelude)
        length = min(rise / np.log(self.cold / self.prelude) / 2, _LONGEST_PRELUDE)
        early = self.prelude * np.exp(rise * np.minimum(shares / length, 1))
        late = self._from_hot(np.maximum(shares - length, 0) / (1 - length))
        return np.where(shares < length, early, late)

    def _from_hot(self, shares: Array) -> Array:
        if self.is_geometric:
            return self.hot * (self.cold / self.hot) ** shares
        return self.hot * (1 - shares + shares * (self.hot / self.cold) ** _POWER) ** (-1 / _POWER)
