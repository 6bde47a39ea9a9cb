"""A permutation test of whether two groups of rows have the same network."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from shoal._checks import Array, check_integer
from shoal.mrf.analysis.bootstrap import pair_table
from shoal.mrf.analysis.refitting import MOST_REFITS, Refitter
from shoal.mrf.columns import Columns
from shoal.mrf.data.observations import Observations, distinct
from shoal.mrf.data.resampling import Resampler
from shoal.mrf.estimator import NetworkModel
from shoal.mrf.parameters.base import upper
from shoal.rows.opening import open_rows
from shoal.tables import frames, spins
from shoal.tables.frames import Table, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from shoal.mrf.analysis.drawing import Groups

_LEAST_ROWS = 10


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. Print it for a summary.

    Attributes
    ----------
    p_structure : float
        The p-value of the largest difference in any edge.
    p_strength : float
        That of the difference in total strength, the sum of the couplings' sizes.
    strengths : (float, float)
        Each group's total strength.
    edges : DataFrame
        A row for every pair: `first`, `second`, its `coupling_1` and `coupling_2` in the two
        groups, their `difference`, and three p-values. `p` is for that pair alone, and `p_holm` has
        Holm's correction. `p_max` is the share of permutations in which any edge differs as much,
        which corrects for all pairs with fewer permutations.
    n_permutations : int
        How many the p-values come from.
    """

    p_structure: float
    p_strength: float
    strengths: tuple[float, float]
    edges: pd.DataFrame = field(repr=False)
    n_permutations: int
    _networks: tuple[Array, Array] = field(repr=False)
    _names: tuple[Hashable, ...] = field(repr=False)

    def __str__(self) -> str:
        largest = self.edges.loc[[self.edges["difference"].abs().idxmax()]].to_dict("records")[0]
        return (
            f"structure: p = {self.p_structure:.3g}; the largest difference is between "
            f"{largest['first']} and {largest['second']}, {largest['coupling_1']:.3g} against "
            f"{largest['coupling_2']:.3g}\n"
            f"total strength: p = {self.p_strength:.3g}; {self.strengths[0]:.3g} against "
            f"{self.strengths[1]:.3g}\n"
            f"from {self.n_permutations:,} permutations"
        )

    def plot(
        self,
        axes: "Sequence[Axes] | None" = None,
        *,
        groups: "Groups | None" = None,
        titles: Sequence[object] = ("First group", "Second group"),
    ) -> Array:
        """Draws both networks with one layout and one scale.

        Parameters
        ----------
        axes : two matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        groups : list or dict, optional
            Colours the units, as in `plot_network`.
        titles : (str, str)
            One for each network.

        Returns
        -------
        ndarray of matplotlib.axes.Axes
            The two that were drawn on.

        Raises
        ------
        ValueError
            If there are not two axes, or `groups` does not match the units.
        """
        from shoal.mrf.analysis.drawing import Drawing

        drawing = Drawing.of(self._networks, self._names, groups, None)
        return drawing.draw_pair(self._networks, titles, axes)


def compare(
    model: NetworkModel, first: TableLike, second: TableLike, *, n_permutations: int = 1000
) -> Comparison:
    """Tests whether two independent groups share one network, by permuting their rows.

    Each group is fitted by pseudo-likelihood with the model's penalties, and any choice of edges is
    made again in every permutation. Groups whose levels differ much can look different through
    that choice alone.

    Parameters
    ----------
    model : IsingModel or OrdinalModel
        Fitted or not. Only its arguments are used.
    first, second : table of shape (n_rows, n_units)
        The two groups' rows, with the same columns.
    n_permutations : int, default 1000
        The smallest p-value is 1 over one more than this.

    Returns
    -------
    Comparison
        The p-values, for the whole network and for each edge.

    Raises
    ------
    ValueError
        If the groups' columns differ, one has under 10 rows or an empty column, or there are under
        2 or over 300 columns.

    Examples
    --------
    >>> from shoal import IsingModel
    >>> agree, differ = [[0, 0], [1, 1]], [[0, 1], [1, 0]]
    >>> first, second = agree * 40 + differ * 10, agree * 10 + differ * 40
    >>> compare(IsingModel(random_state=0), first, second, n_permutations=99).p_structure
    0.01
    """
    if not isinstance(model, NetworkModel):
        raise ValueError(
            f"model must be an IsingModel or an OrdinalModel, not a {type(model).__name__}"
        )
    n_permutations = check_integer("n_permutations", n_permutations, 1, MOST_REFITS)
    both, n_first = _stack(first, second)
    columns = Columns.learn(open_rows(both), model._kind)
    schema, rows = columns.schema, columns.code(both)
    for title, group in (("first", rows[:n_first]), ("second", rows[n_first:])):
        if len(empty := np.flatnonzero(~group.any(axis=0))):
            raise ValueError(f"{title} has no values in {schema.describe(empty)}")
    firsts, row_of = distinct(rows)
    totals = np.bincount(row_of).astype(float)
    cases = Resampler.of_rows(Observations(rows[firsts], totals))
    refitter = Refitter(cases, columns, model._settings(), model.random_state, model._threads)
    given, pairs = np.bincount(row_of[:n_first], minlength=len(totals)), upper(schema.n_columns)

    def fit_groups(number: int, rng: np.random.Generator) -> Array:
        """Number 0 has the groups as they were given."""
        counts = cases.without_replacement(n_first, rng) if number else given.astype(float)
        return np.array([refitter.couplings(own, rng)[pairs] for own in (counts, totals - counts)])

    fits = refitter.repeat(fit_groups, n_permutations + 1, "permutations")
    return _summarise(np.array(fits), schema.labels)


def _stack(first: TableLike, second: TableLike) -> tuple[Table, int]:
    """Both groups as one table in memory, and the number of rows in the first."""
    tables = []
    for title, group in (("first", first), ("second", second)):
        parts = open_rows(group).sum(lambda block: [spins.as_spin_table(block.X)])
        tables.append(pd.DataFrame(frames.stack_rows(parts)))
        n_rows, n_columns = tables[-1].shape
        if n_rows < _LEAST_ROWS or n_columns < 2:
            raise ValueError(
                f"{title} needs at least {_LEAST_ROWS} rows and 2 columns, but has {n_rows:,} and "
                f"{n_columns:,}"
            )
    ours, theirs = tables
    try:
        theirs = spins.match_columns(theirs, tuple(ours.columns))
    except ValueError:
        raise ValueError("first and second must have the same columns") from None
    return pd.concat([ours, theirs.set_axis(ours.columns, axis=1)], ignore_index=True), len(ours)


def _summarise(fits: Array, names: tuple[Hashable, ...]) -> Comparison:
    """`fits` is permutations by groups by pairs. The first is the given one, and counts too."""

    def p_values(statistics: Array, observed: Array) -> Array:
        return (statistics >= observed * (1 - 1e-9)).mean(axis=0)

    differences, strengths = abs(fits[:, 0] - fits[:, 1]), abs(fits).sum(axis=2)
    largest, apart = differences.max(axis=1), abs(strengths[:, 0] - strengths[:, 1])
    alone = p_values(differences, differences[0])
    edges = pair_table(names).assign(
        coupling_1=fits[0, 0],
        coupling_2=fits[0, 1],
        difference=fits[0, 0] - fits[0, 1],
        p=alone,
        p_holm=_holm(alone),
        p_max=p_values(largest[:, None], differences[0]),
    )
    halves = np.zeros((2, len(names), len(names)))
    halves[:, upper(len(names))] = fits[0]
    return Comparison(
        p_structure=float(p_values(largest, largest[0])),
        p_strength=float(p_values(apart, apart[0])),
        strengths=(float(strengths[0, 0]), float(strengths[0, 1])),
        edges=edges,
        n_permutations=len(fits) - 1,
        _networks=(halves[0] + halves[0].T, halves[1] + halves[1].T),
        _names=names,
    )


def _holm(p_values: Array) -> Array:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
