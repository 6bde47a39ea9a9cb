"""How a new row's target scatters round its prediction. This gives the prediction intervals.

Each `bounds` takes the coded rows, the links of their predictions, their exposures, and two
probabilities. It returns the target's two quantiles for each row.
"""

from dataclasses import asdict, dataclass
from typing import TypeAlias

import numpy as np
from scipy import stats

from shoal._checks import Array, State
from shoal.additive.layout import sum_of_terms
from shoal.tables.axes import Term


@dataclass(frozen=True)
class Residuals:
    """For a continuous target. A residual has the same shape in every row, times the row's width.

    The logarithm of the width is an additive model of `width_columns`.
    """

    is_logarithmic: bool  # whether the residuals are those of the target's logarithm
    terms: list[Term]
    probabilities: Array
    quantiles: Array  # of the residuals, once each is divided by its width

    def bounds(self, coded: Array, links: Array, exposures: Array, shares: Array) -> Array:
        widths = np.exp(sum_of_terms(self.terms, width_columns(coded, links, exposures), 1))
        found = links[:, None] + widths * np.interp(shares, self.probabilities, self.quantiles)
        return np.exp(found) if self.is_logarithmic else found


@dataclass(frozen=True)
class Counts:
    """A negative binomial count, whose variance is mean + excess * mean^2."""

    excess: float

    def bounds(self, coded: Array, links: Array, exposures: Array, shares: Array) -> Array:
        means = np.exp(links)[:, None]
        if self.excess < 1e-9:
            return stats.poisson.ppf(shares, means)
        return stats.nbinom.ppf(shares, 1 / self.excess, 1 / (1 + self.excess * means))


@dataclass(frozen=True)
class Amounts:
    """An amount that is 0 if no event occurs, as in Tweedie's model, and otherwise is gamma."""

    power: float  # of the variance
    frequency: float  # the mean number of events, for an exposure and a predicted rate of 1
    shape: float  # of the gamma distribution

    def chances(self, links: Array, exposures: Array) -> Array:
        """Of an amount above 0."""
        events = np.exp((2 - self.power) * links) * exposures ** (self.power - 1)
        return np.maximum(-np.expm1(-self.frequency * events), 1e-300)

    def bounds(self, coded: Array, links: Array, exposures: Array, shares: Array) -> Array:
        chances = self.chances(links, exposures)[:, None]
        above = np.minimum((1 - shares) / chances, 1)
        return stats.gamma.isf(above, self.shape) / self.shape * np.exp(links)[:, None] / chances


Scatter: TypeAlias = Residuals | Counts | Amounts


def width_columns(coded: Array, links: Array, exposures: Array) -> Array:
    """Noise often grows with the prediction, and falls with the exposure, so both are added."""
    return np.column_stack([coded, np.clip(links, -1e300, 1e300), exposures])


def scatter_to_state(scatter: Scatter) -> State:
    if isinstance(scatter, Residuals):
        return vars(scatter) | {"terms": [term.to_state() for term in scatter.terms]}
    return asdict(scatter)


def scatter_from_state(state: State) -> Scatter:
    if "terms" in state:
        terms = [Term.from_state(term) for term in state["terms"]]
        return Residuals(state["is_logarithmic"], terms, state["probabilities"], state["quantiles"])
    return Counts(**state) if "excess" in state else Amounts(**state)
