"""A quadratic objective of bounded integers, under linear and quadratic constraints."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from shoal._checks import Array

# Of the sizes of a constraint's terms: the rounding that their sum may have gathered.
_ROUNDING = 1e-13


class Products(NamedTuple):
    """Each adds value * x[first] * x[second] to its row."""

    rows: Array
    firsts: Array
    seconds: Array
    values: Array

    def where(self, is_kept: Array) -> "Products":
        return Products(*(part[is_kept] for part in self))


@dataclass(frozen=True)
class Expressions:
    """A row for each: a constant, plus linear terms, plus products."""

    constants: Array
    linear: sparse.csr_array
    products: Products

    def __call__(self, x: Array) -> Array:
        rows, firsts, seconds, values = self.products
        of_products = np.bincount(rows, values * x[firsts] * x[seconds], len(self.constants))
        return self.constants + self.linear @ x + of_products

    def sizes(self) -> "Expressions":
        products = self.products._replace(values=abs(self.products.values))
        return Expressions(abs(self.constants), abs(self.linear), products)

    def take(self, is_kept: Array) -> "Expressions":
        products = self.products.where(is_kept[self.products.rows])
        products = products._replace(rows=(is_kept.cumsum() - 1)[products.rows])
        return Expressions(self.constants[is_kept], self.linear[np.flatnonzero(is_kept)], products)

    def substituted(self, change: "Substitution") -> "Expressions":
        """As functions of the new variables. The square of a binary one becomes a linear term."""
        rows, firsts, seconds, values = self.products
        places, factors, shifts, is_binary, n_new = change
        pairs = [(firsts, seconds), (seconds, firsts)]
        old = sparse.coo_array(self.linear)
        parts = [(old.row, old.col, old.data * factors[old.col])]
        if shifts.any():
            parts += [(rows, own, values * factors[own] * shifts[other]) for own, other in pairs]
        scaled = values * factors[firsts] * factors[seconds]
        is_linear = (firsts == seconds) & is_binary[firsts]
        parts.append((rows[is_linear], firsts[is_linear], scaled[is_linear]))
        own_rows, columns, data = map(np.concatenate, zip(*parts, strict=True))
        is_kept, shape = data != 0, (len(self.constants), n_new)
        linear = sparse.csr_array(
            (data[is_kept], (own_rows[is_kept], places[columns[is_kept]])), shape
        )
        linear.eliminate_zeros()
        products = Products(rows, places[firsts], places[seconds], scaled)
        return Expressions(self(shifts), linear, products.where((scaled != 0) & ~is_linear))


class Substitution(NamedTuple):
    """Old variable v is shifts[v] + factors[v] * new[places[v]]. A fixed one's factor is 0."""

    places: Array
    factors: Array
    shifts: Array
    is_binary: Array  # whether each old one's new variable is
    n_new: int

    def old(self, new: Array) -> Array:
        """For states along the last axis."""
        padded = np.concatenate([new, np.zeros((*new.shape[:-1], 1))], axis=-1)
        return self.shifts + self.factors * padded[..., self.places]

    def new(self, old: Array) -> Array:
        found, is_free = np.zeros((*old.shape[:-1], self.n_new)), self.factors != 0
        found[..., self.places[is_free]] = (old - self.shifts)[..., is_free] / self.factors[is_free]
        return found


@dataclass(frozen=True)
class ConstrainedModel:
    """Each variable runs from its lower bound to its upper one, in its steps."""

    lower: Array
    upper: Array
    steps: Array  # 2 for a spin, and otherwise 1
    objective: Expressions  # of one row
    constraints: Expressions
    lows: Array
    highs: Array
    costs: Array  # of a violation: infinite for a hard constraint
    powers: Array  # of a soft one's violation, in its cost

    @property
    def n_variables(self) -> int:
        return len(self.lower)

    @property
    def is_hard(self) -> Array:
        return np.isinf(self.costs)

    @cached_property
    def _is_whole(self) -> Array:
        """Whether a constraint's sums and bounds are whole numbers, and so have no rounding."""
        own = self.constraints
        fractions = sparse.csr_array(
            (own.linear.data % 1, own.linear.indices, own.linear.indptr), own.linear.shape
        )
        of_products = np.bincount(own.products.rows, own.products.values % 1, len(self.lows))
        has_whole_bounds = (self.lows == self.lows.round()) & (self.highs == self.highs.round())
        return has_whole_bounds & (fractions.sum(axis=1) + of_products + own.constants % 1 == 0)

    def tolerances(self, sizes: Array) -> Array:
        """For each constraint, at variables of these sizes. They are never looser than dimod's."""
        bounds = np.minimum(abs(self.lows), abs(self.highs))
        rounding = _ROUNDING * (self.constraints.sizes()(sizes) + bounds)
        return np.where(self._is_whole, 0, np.minimum(rounding, 1e-8 + 1e-6 * bounds))

    def violations(self, x: Array) -> Array:
        values = self.constraints(x)
        excess = np.maximum(self.lows - values, values - self.highs)
        return np.where(excess > self.tolerances(abs(x)), excess, 0)

    def energy(self, x: Array, violations: Array) -> float:
        """The objective, plus the costs of the soft constraints."""
        is_soft = ~self.is_hard
        return float(
            self.objective(x)[0] + self.costs[is_soft] @ violations[is_soft] ** self.powers[is_soft]
        )

    def keeping(self, is_kept: Array) -> Self:
        """Only these constraints."""
        parts = {
            name: getattr(self, name)[is_kept] for name in ("lows", "highs", "costs", "powers")
        }
        return replace(self, constraints=self.constraints.take(is_kept), **parts)

    def substituted(self, change: Substitution, lower: Array, upper: Array) -> Self:
        """The new variables have these bounds, and steps of 1."""
        return replace(
            self,
            lower=lower,
            upper=upper,
            steps=np.ones(len(lower)),
            objective=self.objective.substituted(change),
            constraints=self.constraints.substituted(change),
        )
