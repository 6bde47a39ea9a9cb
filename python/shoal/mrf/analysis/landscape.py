"""The energy landscape: local minima, their basins, and the barriers between them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform
from scipy.special import softmax

from shoal._checks import Array
from shoal._slices import row_slices
from shoal.boltzmann.states import spins_of, state_numbers
from shoal.mrf.data.observations import n_active
from shoal.mrf.parameters.spins import SpinParameters
from shoal.tables.frames import TableLike
from shoal.tables.schema import Schema

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_UNITS = 24
MOST_MINIMA = 4096


@dataclass(frozen=True)
class Landscape:
    """The states that no single flip makes likelier, lowest energy first.

    A state belongs to the basin that steepest descent leads it to. A level plateau is one minimum.

    Attributes
    ----------
    names : tuple
        The columns.
    minima : ndarray of shape (n_minima, n_units)
        States of -1 and +1.
    energies : ndarray of shape (n_minima,)
        E = -fields.s - s'(couplings)s / 2, less any potential.
    probabilities, sizes : ndarray of shape (n_minima,)
        Each basin's probability, and its number of states.
    saddles : ndarray of shape (n_minima, n_minima)
        For two minima, the highest energy on the easiest path between them.
    """

    names: tuple[Hashable, ...]
    minima: Array
    energies: Array
    probabilities: Array
    sizes: Array
    saddles: Array
    _basins: Array = field(repr=False)
    _schema: Schema = field(repr=False)

    @property
    def barriers(self) -> Array:
        """Saddles less energies. Entry (a, b) is the climb from a on the way to b."""
        return self.saddles - self.energies[:, None]

    def basin_of(self, S: TableLike) -> Array:
        """The minimum that each row descends to.

        Parameters
        ----------
        S : table of shape (n_rows, n_units)
            Complete rows.

        Returns
        -------
        ndarray of shape (n_rows,)
            Positions in `minima`.

        Raises
        ------
        ValueError
            If a value is missing, or S has other columns or values than the fit had.
        """
        return self._basins[state_numbers(self._schema.spins(S, complete=True))].astype(int)

    def to_frame(self) -> pd.DataFrame:
        """The minima as a table.

        Returns
        -------
        DataFrame
            A row for each minimum: its state, `energy`, `probability` and `size`.
        """
        facts = {"energy": self.energies, "probability": self.probabilities, "size": self.sizes}
        states = pd.DataFrame(self.minima, columns=list(self.names))
        return pd.concat([states, pd.DataFrame(facts)], axis=1).rename_axis("minimum")

    def plot(self, ax: "Axes | None" = None, *, max_minima: int = 30) -> "Axes":
        """Draws the disconnectivity graph of the lowest minima, above each one's state.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        max_minima : int, default 30
            How many to show.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Raises
        ------
        ValueError
            If `max_minima` is not a positive integer.
        """
        from shoal.mrf.analysis.plots import plot_landscape

        return plot_landscape(self, ax, max_minima)


def all_energies(model: SpinParameters) -> Array:
    """In the order of `all_spins`."""
    energies = np.zeros(1)
    for unit in reversed(range(len(model.fields))):
        pull = model.fields[unit : unit + 1]
        for coupling in model.couplings[unit, :unit:-1]:
            pull = np.concatenate([pull - coupling, pull + coupling])
        energies = np.concatenate([energies + pull, energies - pull])
    if model.potential is not None:
        energies -= model.potential[all_n_active(len(model.fields))]
    return energies


def all_n_active(n_units: int) -> Array:
    """How many units are +1 in each state, in the same order."""
    return np.bitwise_count(np.arange(2**n_units, dtype=np.uint32))


def explore(model: SpinParameters, schema: Schema) -> Landscape:
    if (n := len(model.fields)) > MOST_UNITS:
        raise ValueError(
            f"a landscape visits every state, so it takes at most {MOST_UNITS} units, not {n:,}. "
            "descend(S) finds each row's minimum at any size."
        )
    energies = all_energies(model)
    ends = _steepest_ends(energies, n)
    states = np.flatnonzero(ends == np.arange(len(ends)))
    if len(states) > MOST_MINIMA:
        raise ValueError(f"the landscape has {len(states):,} minima; the limit is {MOST_MINIMA:,}")
    states = states[np.argsort(energies[states], kind="stable")]
    numbers = np.zeros(len(ends), np.int16)
    numbers[states] = np.arange(len(states))
    basins = numbers[ends]
    saddles = _saddles(energies, basins, energies[states], n)

    # A minimum that reaches an earlier one without climbing is part of a plateau.
    is_level = saddles - energies[states, None] <= 1e-12 * abs(energies).max()
    owners = is_level.argmax(axis=1)
    while (owners[owners] != owners).any():
        owners = owners[owners]
    kept, renumbered = np.unique(owners, return_inverse=True)
    basins, states = renumbered.astype(np.int16)[basins], states[kept]
    minima = spins_of(states, n)
    probabilities, sizes = np.bincount(basins, softmax(-energies)), np.bincount(basins)
    saddles = saddles[np.ix_(kept, kept)]
    return Landscape(
        names=schema.labels,
        minima=minima,
        energies=energies[states],
        probabilities=probabilities,
        sizes=sizes,
        saddles=saddles,
        _basins=basins,
        _schema=schema,
    )


def descend(model: SpinParameters, spins: Array) -> Array:
    """Flips the unit that lowers each row's energy most, until none does."""
    ends = spins.copy()
    least = 1e-12 * (abs(model.couplings).sum(axis=1) + abs(model.fields)).max()
    for block in row_slices(*spins.shape):
        states = ends[block]
        fields, rows = states @ model.couplings + model.fields, np.arange(len(states))
        while len(rows):
            costs = states[rows] * fields[rows]
            if model.potential is not None:
                before = n_active(states[rows])[:, None]
                costs += (model.potential[before] - model.potential[before - states[rows]]) / 2
            is_falling = costs.min(axis=1) < -least
            rows, units = rows[is_falling], costs.argmin(axis=1)[is_falling]
            states[rows, units] *= -1
            fields[rows] += 2 * states[rows, units, None] * model.couplings[units]
    return ends


def _sides(values: Array, bit: int) -> tuple[Array, Array]:
    """Views of the states with this bit off, and of their neighbours with it on."""
    pairs = values.reshape(-1, 2, 2**bit)
    return pairs[:, 0], pairs[:, 1]


def _steepest_ends(energies: Array, n: int) -> Array:
    """Where descent from each state ends. On level ground it moves to lower state numbers."""
    lowest, moves = energies.copy(), np.zeros(len(energies), np.int32)
    for bit in reversed(range(n)):
        sides = zip(
            _sides(lowest, bit), _sides(moves, bit), _sides(energies, bit)[::-1], strict=True
        )
        for is_on, (best, move, neighbour) in enumerate(sides):
            is_better = neighbour < best
            if is_on:
                is_better |= (neighbour == best) & (move == 0)
            np.copyto(move, 1 << bit, where=is_better)
            np.minimum(best, neighbour, out=best)
    ends = np.arange(len(energies), dtype=np.int32) ^ moves
    while ((further := ends[ends]) != ends).any():
        ends = further
    return ends


def _saddles(energies: Array, basins: Array, floors: Array, n: int) -> Array:
    if (k := len(floors)) == 1:
        return floors[:, None]
    direct = np.full(k * k, energies.max())
    for bit in range(n):
        (a, b), (off, on) = _sides(basins, bit), _sides(energies, bit)
        cross = a != b
        np.minimum.at(
            direct, a[cross].astype(int) * k + b[cross], np.maximum(off[cross], on[cross])
        )
    direct = np.minimum(direct.reshape(k, k), direct.reshape(k, k).T) - floors[0]
    # Single linkage joins two basins at the lowest level that lets some path through.
    saddles = squareform(cophenet(linkage(squareform(direct, checks=False)))) + floors[0]
    np.fill_diagonal(saddles, floors)
    return saddles
