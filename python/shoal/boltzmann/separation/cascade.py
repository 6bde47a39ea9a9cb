"""Cascades: each unit is a threshold function of the inputs and earlier units. All are -1 or +1.

A machine can always learn one. Give each unit's own weights a scale that outweighs all that later
units gain by its being wrong, and the cascade's state is the machine's likeliest. Those scales
multiply along a chain of units, so each unit has a cost, its share of the machine's total weight,
and costly units may not feed others. That keeps the machine's energies exact in float64.
"""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.separation.budget import Budget
from shoal.boltzmann.separation.programs import whole_weights

HIDDEN = -1
# The most that a unit may cost if it is to feed a hidden unit, to feed an output, or to exist.
FEEDS_HIDDEN, FEEDS_OUTPUT, MOST_COST = 2.0**22, 2.0**32, 2.0**43


@dataclass(frozen=True)
class Cascade:
    values: Array  # rows by columns: a constant 1, the inputs, and then the units in order
    costs: Array  # for each column
    weights: tuple[Array, ...] = ()  # for each unit, whole numbers on the columns before it
    roles: tuple[int, ...] = ()  # for each unit, the output that it is, or HIDDEN

    @classmethod
    def on(cls, inputs: Array) -> "Cascade":
        values = np.column_stack([np.ones(len(inputs)), inputs])
        return cls(values, np.maximum(abs(values).max(axis=0), 1))

    @property
    def n_given(self) -> int:
        return len(self.costs) - len(self.roles)

    @property
    def n_hidden(self) -> int:
        return self.roles.count(HIDDEN)

    @property
    def hidden_columns(self) -> Array:
        return self.n_given + np.flatnonzero(np.equal(self.roles, HIDDEN))

    def feeding(self, role: int) -> Array:
        """The columns that a new unit may read."""
        return np.flatnonzero(self.costs <= (FEEDS_HIDDEN if role == HIDDEN else FEEDS_OUTPUT))

    def missing(self, n_outputs: int) -> list[int]:
        return sorted(set(range(n_outputs)) - set(self.roles))

    def first(self, n_units: int) -> "Cascade":
        end = self.n_given + n_units
        return Cascade(
            self.values[:, :end], self.costs[:end], self.weights[:n_units], self.roles[:n_units]
        )

    def with_weights(self, weights: Array, role: int) -> "Cascade":
        """Adds the unit with these weights. An odd sum of them leaves no tie, on any input."""
        sums = self.values @ weights
        if sums[0] % 2 == 0:
            weights, sums = np.append(weights[0] + 1, weights[1:]), sums + 1
        return Cascade(
            np.column_stack([self.values, np.sign(sums)]),
            np.append(self.costs, abs(weights) @ self.costs),
            (*self.weights, weights),
            (*self.roles, role),
        )

    def with_unit(self, values: Array, role: int, budget: Budget) -> "Cascade | None":
        """Adds a unit with these values, if they are a threshold function of what it may read."""
        columns = self.feeding(role)
        rows = self.values[:, columns] * values[:, None]
        found = whole_weights(rows, np.cbrt(self.costs[columns]), budget)
        if found is None:
            return None
        weights = np.zeros(len(self.costs))
        weights[columns] = found
        grown = self.with_weights(weights, role)
        return grown if grown.costs[-1] <= (FEEDS_OUTPUT if role == HIDDEN else MOST_COST) else None

    def with_outputs(self, outputs: Array, budget: Budget) -> "Cascade":
        """Adds every output that needs no further hidden unit."""
        cascade, waiting, n_failed = self, self.missing(outputs.shape[1]), 0
        while n_failed < len(waiting):
            role = waiting.pop(0)
            if grown := cascade.with_unit(outputs[:, role], role, budget):
                cascade, n_failed = grown, 0
            else:
                waiting.append(role)
                n_failed += 1
        return cascade

    def lifted(self, inputs: Array, mixing: Array) -> "Cascade":
        """The same units on other rows, where this cascade's inputs are `inputs @ mixing`."""
        cascade, n = Cascade.on(inputs), self.n_given
        for weights, role in zip(self.weights, self.roles, strict=True):
            unmixed = np.concatenate([weights[:1], mixing @ weights[1:n], weights[n:]])
            cascade = cascade.with_weights(unmixed, role)
        return cascade


@dataclass(frozen=True)
class Patched:
    """A cascade, and before it a hidden unit for each of some rows, on for that row alone."""

    cascade: Cascade  # Its units' values and weights leave the patches out.
    rows: Array
    boosts: Array  # patches by the cascade's units: a patch that is on adds twice this to the sum

    @classmethod
    def none(cls, cascade: Cascade) -> "Patched":
        return cls(cascade, np.empty(0, int), np.empty((0, len(cascade.roles))))

    @classmethod
    def finishing(cls, cascade: Cascade, outputs: Array, guesses: Array) -> "Patched":
        """Completes any cascade at once. `guesses` is columns by missing outputs: rough weights."""
        roles = cascade.missing(outputs.shape[1])
        weights = np.rint(guesses * 64 / np.maximum(abs(guesses).max(axis=0), 1e-9))
        weights[0] += 1 - weights.sum(axis=0) % 2
        wanted = outputs[:, roles]
        shortfalls = np.maximum(1 - wanted * (cascade.values @ weights), 0)
        rows = np.flatnonzero(shortfalls.any(axis=1))
        boosts = np.pad((wanted * shortfalls)[rows] / 2, [(0, 0), (len(cascade.roles), 0)])
        whole = replace(
            cascade,
            values=np.column_stack([cascade.values, wanted]),
            costs=np.append(cascade.costs, cascade.costs @ abs(weights)),
            weights=(*cascade.weights, *(np.pad(w, (0, k)) for k, w in enumerate(weights.T))),
            roles=(*cascade.roles, *roles),
        )
        return cls(whole, rows, boosts)

    @property
    def n_hidden(self) -> int:
        return self.cascade.n_hidden + len(self.rows)

    def hidden(self, rows: Array) -> Array:
        """The hidden units' 0/1 values in these rows."""
        values = np.zeros((len(rows), self.n_hidden), np.int8)
        patch_of = np.full(len(self.cascade.values), -1)
        patch_of[self.rows] = np.arange(len(self.rows))
        patched = np.flatnonzero(patch_of[rows] >= 0)
        values[patched, patch_of[rows[patched]]] = 1
        values[:, len(self.rows) :] = self.cascade.values[:, self.cascade.hidden_columns][rows] > 0
        return values

    def verify(self, outputs: Array) -> None:
        """Checks, in whole numbers, that every unit has its value by a margin in every row."""
        cascade = self.cascade
        for unit, (weights, role) in enumerate(zip(cascade.weights, cascade.roles, strict=True)):
            sums = cascade.values[:, : len(weights)] @ weights
            sums[self.rows] += 2 * self.boosts[:, unit]
            wanted = cascade.values[:, len(weights)] if role == HIDDEN else outputs[:, role]
            if (sums * wanted).min() < 1 or (cascade.values[:, len(weights)] != wanted).any():
                raise RuntimeError("the separation search went wrong; please report this table")

    def energy_matrix(self) -> Array:
        """Symmetric weights among a constant 1, the inputs, the hidden units and the outputs.

        Given any inputs, a state with a wrong unit has an energy at least 2 above the right one's.
        """
        cascade, n, n_patches = self.cascade, self.cascade.n_given, len(self.rows)
        columns = np.r_[:n, n + n_patches : len(cascade.costs) + n_patches]
        lower = np.zeros((len(cascade.costs) + n_patches,) * 2)
        patches = slice(n, n + n_patches)
        lower[patches, :n] = cascade.values[self.rows, :n]
        lower[patches, 0] = 2 - n
        for unit, weights in zip(columns[n:], cascade.weights, strict=True):
            lower[unit, columns[: len(weights)]] = weights
        lower[columns[n:], patches] = self.boosts.T
        lower[columns[n:], 0] += self.boosts.sum(axis=0)
        for unit in reversed(range(n, len(lower))):
            lower[unit] *= 1 + abs(lower[columns[n:], unit]).sum()
        order = np.r_[: n + n_patches, columns[n:][np.argsort(cascade.roles, kind="stable")]]
        return (lower + lower.T)[np.ix_(order, order)]
