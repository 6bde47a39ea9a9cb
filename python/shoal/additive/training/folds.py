"""Predicts training rows from fits that have not seen them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal.additive.layout import as_terms, sum_of_terms
from shoal.additive.training.design import Design, Estimate, Run
from shoal.additive.training.newton import Newton
from shoal.additive.training.objective import Objective
from shoal.rows.base import Block, Rows, Streams, stack_blocks
from shoal.rows.copies import copy_groups, copy_keys

_MOST_FOLD_ROWS = 10_000
_MOST_STEPS = 6
_TOLERANCE = 0.003  # in nats for each effective parameter
_LEAST_OVERFIT = 0.01  # With fewer parameters than this for each row, the rows are as good as new.
_SMALL_SHARE = 0.25  # Folds that together are less than this of the rows are left out at once.


@dataclass(frozen=True)
class Folds:
    """Each row has a fold, and copies of a row share one. Only the first `count` are held out."""

    count: int
    numbers: Rows  # The blocks' y is each row's fold.
    held: Block  # the rows of the first `count` folds, in this process
    of_held: Array  # their folds

    @classmethod
    def of(cls, rows: Rows, count: int, out_of: int, rng: np.random.Generator) -> Self:
        """Each fold has 1 / `out_of` of the rows, or less if they are many."""
        out_of = max(out_of, rows.count()[0] // _MOST_FOLD_ROWS)
        if rows.is_local:
            numbers = rows.map(_dealt_out, out_of, rows.streams(rng))
        else:
            numbers = rows.map(lambda block: block.having(y=(copy_keys(block) >> 32) % out_of))

        def held_rows(block: Block, folds: Block) -> Block:
            return block.take(np.flatnonzero(folds.y < count))

        held = stack_blocks(rows.map_with([numbers], held_rows).sum(lambda block: [block]))
        of_held = np.concatenate(numbers.sum(lambda block: [block.y[block.y < count]]))
        return cls(count, numbers, held, of_held)


def held_out_shifts(objective: Objective, estimate: Estimate, folds: Folds, run: Run) -> Array:
    """How each held row's outputs change when its fold is left out. The priors stay as they are."""
    shifts = np.zeros((len(folds.held), len(estimate.intercept)))
    if estimate.freedom < _LEAST_OVERFIT * objective.n_rows:
        return shifts
    design = Design(estimate.drafts, objective.axes)
    penalties = estimate.noise / design.variances(design.sizes(), design.jumps())
    tolerance = _TOLERANCE * estimate.noise * estimate.freedom
    rounds = [[fold] for fold in range(folds.count)]
    if folds.held.total_weight < _SMALL_SHARE * objective.n_rows:
        rounds = [list(range(folds.count))]
    for left_out in rounds:
        held = np.flatnonzero(np.isin(folds.of_held, left_out))
        if not 0 < len(held) < objective.rows.count()[0]:
            continue
        kept = objective.without(folds.numbers, left_out)
        newton = Newton(kept, design, estimate.intercept, run.n_threads)
        for _ in range(_MOST_STEPS):
            newton.set_penalties(penalties)
            step, fall = newton.direction(tolerance)
            newton.advance(step)
            if fall < 10 * tolerance:
                break
        change = design.kernel.to_nodes(newton.variables - design.variables())
        terms = as_terms(change, estimate.axes)
        shifts[held] = sum_of_terms(terms, folds.held.X[held], run.n_threads)
        shifts[held] += newton.intercept - estimate.intercept
    return shifts


def _dealt_out(block: Block, n_folds: int, streams: Streams) -> Block:
    """Each class is spread evenly over the folds."""
    groups = copy_groups(block)
    order = streams(block).permutation(groups.max() + 1)
    if block.y.ndim == 1:
        class_of = np.zeros(len(order), int)
        class_of[groups] = block.y
        order = order[np.argsort(class_of[order], kind="stable")]
    folds = np.empty(len(order), np.int32)
    folds[order] = np.arange(len(order)) % n_folds
    return block.having(y=folds[groups])
