"""A test of whether two groups of rows have the same network."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from shoal._checks import Array, check_integer, check_random_state
from shoal._text import listed
from shoal._threads import single_threaded_blas
from shoal.mrf.analysis.equality import Evidence, weigh
from shoal.mrf.analysis.refitting import MOST_REFITS, Refitter
from shoal.mrf.columns import Columns
from shoal.mrf.data.observations import Observations
from shoal.mrf.data.weights import read_weights
from shoal.mrf.estimator import NetworkModel, Result
from shoal.mrf.fit.penalties import WEAK_L2
from shoal.mrf.graph import Graph, Groups
from shoal.mrf.mixed_columns import MixedColumns
from shoal.mrf.parameters.base import upper
from shoal.rows.base import stack_blocks
from shoal.rows.opening import open_rows
from shoal.tables import frames, spins
from shoal.tables.frames import TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_ROWS, _MOST_ROWS = 10, 10**7


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. Print it for a summary.

    Attributes
    ----------
    p_structure : float
        The p-value of the clearest difference in any edge.
    p_strength : float
        That of the difference in total strength.
    strengths : (float, float)
        Each group's total strength: the sum of its edge weights, each times the sign that the
        groups share. Unlike the sum of their sizes, it does not grow as a group gets smaller. It
        is lower near the floor of a scale, which the test of the couplings allows for.
    edges : DataFrame
        A row for every pair: `first`, `second`, its `coupling_1` and `coupling_2` in the two
        groups, their `difference`, and three p-values. `p` is for that pair alone, and `p_holm` has
        Holm's correction. `p_max` is the share of the draws in which any edge differs as clearly,
        which corrects for all pairs with fewer draws. A pair that is unknown in a group has NaN.
        A mixed network's couplings are given as edge weights.
    n_permutations : int
        How many draws the p-values come from.
    """

    p_structure: float
    p_strength: float
    strengths: tuple[float, float]
    edges: pd.DataFrame = field(repr=False)
    n_permutations: int
    _graphs: tuple[Graph, ...] = field(repr=False)
    _clearest: int = field(repr=False)

    def __str__(self) -> str:
        largest = self.edges.loc[[self._clearest]].to_dict("records")[0]
        return (
            f"structure: p = {self.p_structure:.3g}; the clearest difference is between "
            f"{largest['first']} and {largest['second']}, {largest['coupling_1']:.3g} against "
            f"{largest['coupling_2']:.3g}\n"
            f"total strength: p = {self.p_strength:.3g}; {self.strengths[0]:.3g} against "
            f"{self.strengths[1]:.3g}\n"
            f"from {self.n_permutations:,} draws of equal networks"
        )

    def plot(
        self,
        axes: "Sequence[Axes] | None" = None,
        *,
        groups: Groups | None = None,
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

        return Drawing.of(self._graphs, groups, None).draw_pair(self._graphs, titles, axes)


def compare(
    model: NetworkModel[Result],
    first: TableLike,
    second: TableLike,
    *,
    n_permutations: int = 1000,
    sample_weight: tuple[ArrayLike | None, ArrayLike | None] | None = None,
) -> Comparison:
    """Tests whether two independent groups have the same couplings, whatever their levels.

    It draws new groups from a model in which the couplings are shared, and each group has its own
    thresholds and effects of covariates. Every pair is tested, so an `l1` affects only the drawing.

    Parameters
    ----------
    model : IsingModel, OrdinalModel or MixedGraphicalModel
        Fitted or not. Only its arguments are used.
    first, second : table of shape (n_rows, n_columns)
        The two groups' rows, with the same columns.
    n_permutations : int, default 1000
        How many times to draw new groups. The smallest p-value is 1 over one more than this.
    sample_weight : (array or None, array or None), optional
        Each group's weights, as in `fit`.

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
            "model must be an IsingModel, an OrdinalModel or a MixedGraphicalModel, not a "
            f"{type(model).__name__}"
        )
    n_permutations = check_integer("n_permutations", n_permutations, 1, MOST_REFITS)
    if len(weights := sample_weight or (None, None)) != 2:
        raise ValueError("sample_weight must be a pair: the first group's, and the second's")
    both, n_first = _stack(first, second)
    columns = model._learn_columns(open_rows(both))
    groups = [
        _cases(title, table, own, columns, model.weighting)
        for title, table, own in zip(
            ("first", "second"), (both[:n_first], both[n_first:]), weights, strict=True
        )
    ]
    settings, rng = model._settings(), check_random_state(model.random_state)
    frame = np.vstack([group.codes for group in groups])
    unselected = replace(settings, l1=0.0, l2=WEAK_L2 if settings.l2 is None else settings.l2)
    with single_threaded_blas():
        refitters = [Refitter(group, columns, unselected, rng, frame) for group in groups]
        counts = [group.counts for group in groups]
        evidence = weigh(refitters, counts, model._repeater(rng), n_permutations)
        drawn = evidence.fits
        if settings.l1 != 0:
            refitters = [Refitter(group, columns, settings, rng, frame) for group in groups]
            drawn = [own.fit(own.rows, n, rng) for own, n in zip(refitters, counts, strict=True)]
        is_signed = drawn[0].model.layout.is_signed
        is_pair = ~np.eye(len(is_signed), dtype=bool)
        graphs = tuple(
            Graph(columns.names, fit.edge_weights, is_signed, ~refitter.known & is_pair)
            for fit, refitter in zip(drawn, refitters, strict=True)
        )
        return _summarise(evidence, graphs, isinstance(columns, MixedColumns))


def _cases(
    title: str,
    table: pd.DataFrame,
    weights: ArrayLike | None,
    columns: Columns | MixedColumns,
    weighting: str,
) -> Observations:
    """A row for each case that has any answer, with its relative weight."""
    coded, weighting = read_weights(open_rows(table, None, weights), columns, weighting)
    block, n_nodes = stack_blocks(coded.sum(lambda block: [block])), len(columns.names)
    block = block.where((block.counts > 0) & block.X[:, :n_nodes].any(axis=1))
    if len(empty := np.flatnonzero(~block.X[:, :n_nodes].any(axis=0))):
        raise ValueError(f"{title} has no values in {listed([columns.names[k] for k in empty])}")
    if weighting == "relative":
        return Observations(block.X, block.counts)
    if block.total_weight > _MOST_ROWS:
        raise ValueError(f"{title} may count at most {_MOST_ROWS:,} rows")
    copies = block.counts.round().clip(1).astype(int)
    return Observations(block.X.repeat(copies, axis=0), (block.counts / copies).repeat(copies))


def _stack(first: TableLike, second: TableLike) -> tuple[pd.DataFrame, int]:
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


def _summarise(evidence: Evidence, graphs: tuple[Graph, ...], is_mixed: bool) -> Comparison:
    def p_values(statistics: Array, observed: Array) -> Array:
        """The real groups count among the draws."""
        return (statistics >= observed - 1e-9).mean(axis=0)

    pairs, each = upper(len(graphs[0].names)), evidence.edges
    is_tested, largest = np.isfinite(each[0]), each.max(axis=1)
    if not is_tested.any():
        raise ValueError("no pair of columns varies together in both groups")
    weights = np.array([fit.edge_weights[pairs] for fit in evidence.fits])
    couplings = weights if is_mixed else [fit.model.couplings[pairs] for fit in evidence.fits]
    alone, holm = p_values(each, each[0]), np.zeros(len(is_tested))
    holm[is_tested] = _holm(alone[is_tested])
    edges = (
        graphs[0]
        .pair_table()
        .assign(
            coupling_1=couplings[0],
            coupling_2=couplings[1],
            difference=couplings[0] - couplings[1],
            p=alone,
            p_holm=holm,
            p_max=p_values(largest[:, None], each[0]),
        )
    )
    edges.loc[~is_tested, ["difference", "p", "p_holm", "p_max"]] = np.nan
    strengths = weights @ evidence.shared[pairs]
    return Comparison(
        p_structure=float(p_values(largest, largest[0])),
        p_strength=float(p_values(evidence.strength, evidence.strength[0])),
        strengths=(float(strengths[0]), float(strengths[1])),
        edges=edges,
        n_permutations=len(each) - 1,
        _graphs=graphs,
        _clearest=int(each[0].argmax()),
    )


def _holm(p_values: Array) -> Array:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
