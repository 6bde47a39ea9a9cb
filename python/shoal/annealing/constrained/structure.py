"""A model in the kernel's form, and the way between the states of the two."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal._native import core
from shoal.annealing.constrained.groups import Counts, Groups
from shoal.annealing.constrained.model import ConstrainedModel, Expressions, Substitution
from shoal.annealing.constrained.presolve import presolved
from shoal.annealing.constrained.tours import Tour
from shoal.annealing.quadratic import QuadraticModel

_PENALTY = 1.125  # of a conflict, for the lesser gain of its two variables


class _Objective(NamedTuple):
    linear: Array
    squares: Array
    couplings: sparse.csr_array


class Structure:
    def __init__(self, given: ConstrainedModel) -> None:
        model, self._fixing = presolved(given)
        counts = Counts.of(model)
        groups = self._groups = Groups.of(model, counts)
        pairs, is_conflict = _conflicts(model, counts)
        is_idle = (counts.least == 0) & (counts.most == counts.sizes)
        is_left = ~(groups.is_kept | is_conflict | is_idle)

        n = self.n_variables = groups.n_variables
        lower, upper = np.zeros(n), np.ones(n)
        lower[groups.places], upper[groups.places] = model.lower, model.upper
        self._model = _reordered(model.keeping(is_left), groups, lower, upper)
        self._objective = _objective_of(self._model.objective, groups)
        firsts, seconds = groups.places[pairs]
        self._conflicts = _symmetric(firsts, seconds, np.ones(len(firsts)), n)
        self._conflicts.data[:] = 1

        is_one_square = groups.is_permutation.tolist() == [True] and groups.starts[-1] == n
        is_free = not (self._conflicts.nnz or self._model.constraints.linear.nnz)
        self._tour = None
        if is_one_square and is_free and not len(self._model.constraints.products.rows):
            self._tour = Tour.of(self._objective.linear, self._objective.couplings)

    @property
    def has_rows(self) -> bool:
        """Whether any hard constraint has a weight of its own."""
        return bool(self._model.is_hard.any())

    def as_qubo(self) -> QuadraticModel | None:
        """One whose local minima are feasible, if the far faster single flips suit the model."""
        model, (linear, _, couplings), conflicts = self._model, self._objective, self._conflicts
        is_binary = self.n_variables and (model.lower == 0).all() and (model.upper == 1).all()
        if (
            not is_binary
            or len(self._groups.counts)
            or len(model.lows)
            or (conflicts.nnz and couplings.nnz)
        ):
            return None
        pairs, gains = sparse.coo_array(conflicts), (-linear).clip(abs(linear).mean() / 8 or 1)
        pairs.data = _PENALTY * np.minimum(gains[pairs.row], gains[pairs.col])
        return QuadraticModel(-sparse.csr_array(couplings + pairs), -linear, "binary", 0.0, None)

    def chains(self, seed: int) -> "core.constrained.Chains":
        if self._tour:
            return core.constrained.Chains(self._tour.distances, seed)
        model, (linear, squares, couplings) = self._model, self._objective
        problem = core.constrained.Problem(
            model.lower,
            model.upper,
            core.constrained.Objective(linear, squares, _native(couplings)),
            self._groups.native(),
            _native(self._conflicts),
            _native_rows(model),
        )
        return core.constrained.Chains(problem, seed)

    def start(self, given: Array | None, rng: np.random.Generator) -> Array:
        """The kernel's state that is nearest to the model's, or else a random one."""
        values = np.zeros(self.n_variables)
        if given is not None:
            values[: len(self._groups.owners)] = 0.5  # for the variable that stands for none
            values[self._groups.places] = self._fixing.new(given)
        state = self._groups.nearest(values.clip(self._model.lower, self._model.upper), rng)
        return self._tour.cities(state) if self._tour else state

    def original(self, state: Array) -> Array:
        """The model's values for one of the kernel's states."""
        state = self._tour.state(state) if self._tour else state
        return self._fixing.old(state[self._groups.places])

    @property
    def least_objective(self) -> float:
        """No state's score is lower."""
        (linear, squares, couplings), model = self._objective, self._model
        if self._tour or (squares < 0).any() or (couplings.data < 0).any() or model.lower.min() < 0:
            return -np.inf
        starts, ends = self._groups.starts, np.minimum(linear * model.lower, linear * model.upper)
        least = np.minimum.reduceat(linear[: starts[-1]], starts[:-1]) if starts[-1] else 0
        return float(np.sum(least * self._groups.counts) + ends[starts[-1] :].sum())


def _conflicts(model: ConstrainedModel, counts: Counts) -> tuple[Array, Array]:
    """Two rows of variables that exclude each other, and which constraints say only that."""
    own, is_binary = model.constraints, (model.lower == 0) & (model.upper == 1)
    is_pair = counts.is_at_most_one & (counts.sizes == 2)
    pairs = own.linear[np.flatnonzero(is_pair)].indices.reshape(-1, 2).T
    rows, firsts, seconds, values = own.products
    is_zero = model.is_hard & (counts.sizes == 0) & (model.highs == own.constants)
    is_zero[rows[(values < 0) | ~is_binary[firsts] | ~is_binary[seconds]]] = False
    return np.hstack([pairs, np.array([firsts, seconds])[:, is_zero[rows]]]), is_pair | is_zero


def _reordered(
    model: ConstrainedModel, groups: Groups, lower: Array, upper: Array
) -> ConstrainedModel:
    n = model.n_variables
    change = Substitution(groups.places, np.ones(n), np.zeros(n), np.zeros(n, bool), len(lower))
    return model.substituted(change, lower, upper)


def _objective_of(objective: Expressions, groups: Groups) -> _Objective:
    """Without the products that a one-hot group, or a permutation, keeps at 0."""
    _, firsts, seconds, values = objective.products
    n, owners = groups.n_variables, groups.owners
    block_of = np.repeat(np.arange(len(groups.is_permutation)), np.diff(groups.blocks))[owners]
    in_group, in_label = np.tile(-1 - np.arange(n), (2, 1))
    in_group[np.flatnonzero(groups.counts[owners] == 1)] = owners[groups.counts[owners] == 1]
    is_held = groups.is_permutation[block_of]
    in_label[np.flatnonzero(is_held)] = (groups.blocks[block_of] + groups.labels)[is_held]
    is_square = firsts == seconds
    is_kept = (in_group[firsts] != in_group[seconds]) & (in_label[firsts] != in_label[seconds])
    return _Objective(
        objective.linear.toarray()[0],
        np.bincount(firsts[is_square], values[is_square], n).astype(float),
        _symmetric(firsts[is_kept], seconds[is_kept], values[is_kept], n),
    )


def _symmetric(firsts: Array, seconds: Array, values: Array, size: int) -> sparse.csr_array:
    half = sparse.csr_array((values, (firsts, seconds)), (size, size))
    return sparse.csr_array(half + half.T)


def _native(matrix: sparse.csr_array) -> "core.constrained.Sparse":
    matrix.sort_indices()
    return core.constrained.Sparse(matrix.indptr, matrix.indices.astype(np.int32), matrix.data)


def _native_rows(model: ConstrainedModel) -> "core.constrained.Rows":
    own, n, n_rows = model.constraints, model.n_variables, len(model.lows)
    rows, firsts, seconds, values = own.products
    is_pair, linear = firsts != seconds, sparse.coo_array(own.linear)
    rows, values = np.r_[rows, rows[is_pair]], np.r_[values, values[is_pair]]
    firsts, seconds = np.r_[firsts, seconds[is_pair]], np.r_[seconds, firsts[is_pair]]
    order = np.lexsort([seconds, firsts])
    rows, firsts, seconds, values = rows[order], firsts[order], seconds[order], values[order]

    keys = np.r_[linear.col, seconds].astype(np.int64) * n_rows + np.r_[linear.row, rows]
    keys, entries = np.unique(keys, return_inverse=True)
    data = np.bincount(entries[: linear.nnz], linear.data, len(keys)).astype(float)
    variables, own_rows = np.divmod(keys, max(n_rows, 1))
    by_variable = sparse.csr_array((data, (variables, own_rows)), (n, n_rows))
    sizes = np.bincount(entries, abs(np.r_[linear.data, values]), len(keys))
    usual = _usual_changes(own_rows, sizes, n_rows)
    return core.constrained.Rows(
        lows=model.lows - own.constants,
        highs=model.highs - own.constants,
        tolerances=model.tolerances(np.maximum(abs(model.lower), abs(model.upper))),
        powers=np.where(model.is_hard, 0, model.powers).astype(np.int32),
        costs=np.where(model.is_hard, 1 / usual, model.costs),
        by_variable=_native(by_variable),
        by_row=_native(sparse.csr_array(by_variable.T)),
        products=core.constrained.Sparse(
            firsts.searchsorted(np.arange(n + 1)), seconds.astype(np.int32), values
        ),
        product_rows=rows.astype(np.int32),
        product_entries=entries[linear.nnz :],
    )


def _usual_changes(rows: Array, sizes: Array, n_rows: int) -> Array:
    """A move changes a row by a coefficient, or by as little as the gap between two.

    This is the geometric mean of a usual one of each.
    """
    counts, largest, ranges = np.bincount(rows, minlength=n_rows), *np.zeros((2, n_rows))
    np.maximum.at(largest, rows, sizes)
    np.maximum.at(ranges, rows, largest[rows] - sizes)
    means = np.bincount(rows, sizes, n_rows) / counts.clip(1)
    gaps = np.where(ranges > 0, ranges / counts.clip(1), means).clip(means / 100)
    return np.where(means > 0, np.sqrt(means * gaps), 1)
