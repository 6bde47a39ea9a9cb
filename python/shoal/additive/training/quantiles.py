"""The pinball loss has no curvature, so Newton's method fits a slightly blurred one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, ndtri

from shoal._checks import Array
from shoal.losses import Link, RegressionLoss

_LEAST_WIDTH = 1e-4  # The targets have been standardised.
_USUAL_SHARE = 0.25  # of the curvature


@dataclass(frozen=True)
class BlurredQuantile(RegressionLoss):
    """The mean pinball loss, when logistic noise of this `width` is added to the targets."""

    link = Link.IDENTITY
    quantile: float
    width: float
    usual_curvature: float
    noise: float  # A fit can hug its own rows, so this is not measured on their gradients.

    @classmethod
    def suited_to(cls, quantile: float, residuals: Array, counts: Array, edf: float) -> Self:
        """The blur narrows as each parameter gets more rows, so that its bias fades."""

        def quantiles(values: Array, shares: list[float]) -> Array:
            return np.quantile(values, shares, weights=counts, method="inverted_cdf")

        def spread_between(low: float, high: float) -> float:
            return np.diff(quantiles(residuals, [low, high]))[0] / (ndtri(high) - ndtri(low))

        # Targets may pile up at the quantile, as at an amount of 0, and then bear less blur.
        reach = 0.7 * min(quantile, 1 - quantile)
        spread = min(spread_between(0.16, 0.84), spread_between(quantile - reach, quantile + reach))
        spread = max(spread, 0.1 * np.average(abs(residuals), weights=counts))
        width = max(0.4 * spread * min(edf / counts.sum(), 1) ** (1 / 3), _LEAST_WIDTH)
        chances = expit((quantiles(residuals, [quantile]) - residuals) / width)
        curvature = np.average(chances * (1 - chances), weights=counts) / width
        return cls(quantile, width, curvature, quantile * (1 - quantile) / curvature)

    def value(self, targets: Array, outputs: Array) -> Array:
        excess = outputs - targets
        return self.width * np.logaddexp(0, excess / self.width) - self.quantile * excess

    def gradient(self, targets: Array, outputs: Array) -> Array:
        return expit((outputs - targets) / self.width) - self.quantile

    def curvature(self, targets: Array, outputs: Array) -> Array:
        """Mixed with the mean over the rows, since few rows lie near enough to have any."""
        chances = expit((outputs - targets) / self.width)
        own = chances * (1 - chances) / self.width
        return (1 - _USUAL_SHARE) * own + _USUAL_SHARE * self.usual_curvature
