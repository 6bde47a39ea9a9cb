"""A blend's reasons: each column's Shapley value in the link of a prediction.

An absent column is drawn from its own distribution in training, independently of the others. The
model holds those distributions, and so needs none of the training rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal._slices import row_slices
from shoal.additive.member import FittedTerms
from shoal.neural.member import Ensemble, n_backgrounds, path_credits

_TYPICAL_ROWS = 128


@dataclass(frozen=True)
class Reasons:
    """The members have their weights in the blend."""

    terms: FittedTerms
    networks: Ensemble | None
    constant: float

    def of(self, coded: Array, n_threads: int) -> Array:
        """Rows by outputs by the intercept and the table's columns. They add up to the links."""
        intercept, values = self.terms.shapley_values(lambda axis: axis.locate(coded), len(coded))
        if networks := self.networks:
            mean, biases = self._centring
            intercept = intercept + mean
            for part in row_slices(len(coded), len(networks.architecture.slots)):
                credits = self._credits(networks.architecture.positions(coded[part])) - biases
                # The paths round otherwise than the kernel does, in float32.
                left = networks.unit_links(coded[part], n_threads) - mean - credits.sum(axis=2)
                credits += left[..., None] / credits.shape[2]
                values[part, :, self._players[0]] += credits
        intercepts = np.broadcast_to(intercept + self.constant, values.shape[:2])
        return np.dstack([intercepts, self._by_source(values)])

    @cached_property
    def importances(self) -> Array:
        """Each column's share of the mean size of the reasons, on rows like those of training."""
        drawn = self.terms.drawn(_TYPICAL_ROWS, np.random.default_rng(1))
        _, values = self.terms.shapley_values(
            lambda a: a.place(drawn[a.column, a.cycle]), _TYPICAL_ROWS
        )
        if self.networks:
            values[..., self._players[0]] += self._typical - self._centring[1]
        sizes = abs(self._by_source(values)).mean(axis=(0, 1))
        return sizes / (sizes.sum() or 1)

    def _by_source(self, values: Array) -> Array:
        """A derived column's value is shared among the table's columns that it comes from."""
        schema = self.terms.schema
        found = values[..., : schema.n_columns]
        for column, (derived, _) in schema.origins.items():
            found[..., list(derived.sources)] += values[..., [column]] / len(derived.sources)
        return found

    @cached_property
    def _players(self) -> tuple[Array, Array]:
        """The coded columns that the networks read, and each slot's place among them."""
        assert self.networks
        origins = self.terms.schema.origins
        columns = [axis.column for axis in self.networks.architecture.slots]
        # All of a score's columns move together.
        firsts = [column - origins.get(column, (None, 0))[1] for column in columns]
        places, distinct = pd.factorize(np.array(firsts))
        return distinct, places

    def _drawn(self, count: int, seed: int) -> Array:
        """Rows by slots."""
        assert self.networks
        drawn = self.terms.drawn(count, np.random.default_rng(seed))
        slots = self.networks.architecture.slots
        return np.column_stack([a.place(drawn[a.column, a.cycle]) for a in slots]).astype(
            np.float32
        )

    @cached_property
    def _backgrounds(self) -> Array:
        assert self.networks
        return self._drawn(n_backgrounds(self.networks, self._players[1]), seed=0)

    def _credits(self, positions: Array) -> Array:
        assert self.networks
        return path_credits(self.networks, positions, self._backgrounds, self._players[1])

    @cached_property
    def _typical(self) -> Array:
        return self._credits(self._drawn(_TYPICAL_ROWS, seed=1))

    @cached_property
    def _centring(self) -> tuple[Array, Array]:
        """The networks' mean link, and each player's mean credit.

        Shapley values have a mean of 0, so that credit is an error of the few backgrounds.
        """
        assert self.networks
        outputs = self.networks.outputs(self._drawn(_TYPICAL_ROWS, seed=1), 1)
        return self.networks.factor * outputs.mean(axis=(0, 1), dtype=float), self._typical.mean(
            axis=0
        )
