"""Rearranges the terms so that each has one meaning, without changing their sum.

A constant could sit in any term, and a curve could hide in any pair that has its column. So each
term is given a mean of 0 over the training rows, and each pair a mean of 0 along both of its axes.
A curve is then the model's partial dependence on its column.

Every axis of a pair is a coarser copy of the axis of some curve.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.tables.axes import Axis, CategoryAxis, NumberAxis, Term

# For each axis, each node's share of the training rows.
Masses = Mapping[Axis, Array]


def masses_of_axes(terms: Sequence[Term]) -> dict[Axis, Array]:
    """From terms whose one table holds each node's share of the rows."""
    found = {}
    for term in terms:
        for place, axis in enumerate(term.axes):
            along = np.moveaxis(term.table[0], place, 0)
            found[axis] = along.reshape(axis.n_nodes, -1).sum(axis=1)
    return found


def filled(term: Term, masses: Masses) -> Term:
    """A missing value or a level that no training row had gets the mean over its column."""
    table = term.table.copy()
    for place, axis in enumerate(term.axes, start=1):
        is_empty = masses[axis] <= 0
        if isinstance(axis, NumberAxis):
            is_empty[: axis.n_values] = False
        along = np.moveaxis(table, place, -1)
        along[..., is_empty] = (along @ masses[axis])[..., None]
    return Term(term.axes, table)


def centred(terms: Sequence[Term], masses: Masses) -> tuple[list[Term], Array]:
    """The terms less their means, and for each output, the sum of those means."""
    found, total = [], np.zeros(len(terms[0].table))
    for term in terms:
        means = term.table
        for axis in reversed(term.axes):
            means = means @ masses[axis]
        found.append(Term(term.axes, (term.table.T - means).T))
        total += means
    return found, total


def purified(terms: Sequence[Term], masses: Masses) -> tuple[list[Term], Array]:
    """Like `centred`, and what a pair owes to one column alone moves to that column's curve."""
    found, total = centred(terms, masses)
    curves = {_key(term.axes[0]): term for term in found if len(term.axes) == 1}
    for pair in found:
        if len(pair.axes) == 2:
            first, second = pair.axes
            down, across = pair.table @ masses[second], masses[first] @ pair.table
            pair.table[...] -= down[:, :, None] + across[:, None, :]
            for axis, part in ((first, down), (second, across)):
                curve = curves[_key(axis)]
                curve.table[...] += _refined(part, axis, curve.axes[0])
    return found, total


def _key(axis: Axis) -> tuple[int, str | None]:
    return axis.column, axis.cycle


def _refined(table: Array, coarse: Axis, fine: Axis) -> Array:
    """The same curve at the nodes of the finer axis, whose knots include the coarser one's."""
    if isinstance(coarse, CategoryAxis):
        return table[:, coarse.nodes_by_code]
    assert isinstance(fine, NumberAxis)
    positions = np.append(core.locate(coarse.knots, fine.knots), coarse.n_values)
    return np.array([np.interp(positions, np.arange(coarse.n_nodes), row) for row in table])
