"""Draws a network, with signed and weighted edges."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import networkx
import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike

from shoal._checks import Array
from shoal._plots import axes_or_new, literal
from shoal._text import listed
from shoal.mrf.analysis.centrality import to_graph
from shoal.mrf.analysis.plots import shorten

# Each unit's group, in the columns' order or by name, or else each group's list of names.
Groups = Sequence[Hashable] | Mapping[Hashable, Hashable | Sequence[Hashable]]

_POSITIVE, _NEGATIVE, _WIDEST = "#2166ac", "#d6332b", 6.0
# Of a dense network's strongest edges, so many for each unit are drawn, and so many place it.
_MOST_DRAWN, _MOST_PLACING = 8, 3
_MOST_NAMED_UNITS = 120


@dataclass(frozen=True)
class Drawing:
    """What several networks of the same units share, so that they can be compared by eye."""

    names: Sequence[Hashable]
    places: Array  # units by (x, y)
    groups: list[Hashable]  # each unit's; None for none
    reach: float  # the size of the coupling that gets the widest line

    @classmethod
    def of(
        cls,
        networks: Sequence[Array],
        names: Sequence[Hashable],
        groups: Groups | None,
        layout: Mapping[Hashable, ArrayLike] | None,
    ) -> Self:
        sizes = abs(np.array(networks))
        if layout is None:
            places = _lay_out(sizes.mean(axis=0))
        elif lacking := [name for name in names if name not in layout]:
            raise ValueError(f"layout has no place for {listed(lacking)}")
        else:
            places = np.array([layout[name] for name in names], float)
        return cls(names, places, _group_of_each(groups, names), float(sizes.max()) or 1.0)

    def draw(self, couplings: Array, ax: Axes | None, *, has_legend: bool = True) -> Axes:
        ax, n_units = axes_or_new(ax, (8.5, 7)), len(self.names)
        pairs = np.argwhere(np.triu(_strongest(couplings, _MOST_DRAWN)))
        pairs = pairs[np.argsort(abs(couplings[tuple(pairs.T)]))]  # The strongest go on top.
        shares = couplings[tuple(pairs.T)] / self.reach
        colours = to_rgba_array([_NEGATIVE, _POSITIVE])[(shares > 0).astype(int)]
        colours[:, 3] = 0.1 + 0.85 * np.sqrt(abs(shares))
        widths = 0.3 + (_WIDEST - 0.3) * abs(shares)
        ax.add_collection(
            LineCollection(list(self.places[pairs]), colors=colours, linewidths=widths)
        )

        palette = self._palette()
        fills = [palette.get(group, "#eeeeee") for group in self.groups]
        size = np.clip(22_000 / n_units, 10, 900)
        x, y = self.places.T
        ax.scatter(x, y, size, fills, edgecolors="#555555", linewidths=0.8, zorder=2)
        if n_units <= _MOST_NAMED_UNITS:
            self._name_units(ax, size)
        # A network in one line still gets room on both sides.
        low, high = self.places.min(axis=0), self.places.max(axis=0)
        margin = 0.1 * ((high - low).max() or 1)
        ax.set(xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin))
        ax.set_axis_off()
        if len(pairs) < (n_edges := np.count_nonzero(couplings) // 2):
            note = f"The strongest {len(pairs):,} of {n_edges:,} edges"
            ax.text(0, 0, note, transform=ax.transAxes, fontsize="small", color="#555555")
        if has_legend:
            self._add_legend(ax, palette)
        return ax

    def draw_pair(
        self, networks: Sequence[Array], titles: Sequence[object], axes: Sequence[Axes] | None
    ) -> Array:
        if axes is None:
            axes = pyplot.subplots(1, 2, figsize=(15, 7), layout="constrained")[1]
        pair = np.array(axes).ravel()
        if pair.size != 2 or len(titles) != 2:
            raise ValueError("a comparison takes two Matplotlib axes, and two titles")
        for couplings, title, ax in zip(networks, titles, pair, strict=True):
            self.draw(couplings, ax, has_legend=ax is pair[1]).set_title(literal(title))
        return pair

    def _palette(self) -> dict[Hashable, ColorType]:
        named = [group for group in dict.fromkeys(self.groups) if group is not None]
        if len(named) <= 12:
            return {group: colormaps["Set3"](place) for place, group in enumerate(named)}
        hues = colormaps["hsv"](np.linspace(0, 0.9, len(named)))
        return dict(zip(named, map(tuple, (hues + 1) / 2), strict=True))

    def _name_units(self, ax: Axes, area: float) -> None:
        """A name that is too long for its circle gets a pale backing."""
        size = float(np.clip(np.sqrt(area) / 3.3, 5, 9))
        backing = {"facecolor": "white", "alpha": 0.7, "edgecolor": "none", "pad": 0.5}
        for name, (x, y) in zip(self.names, self.places, strict=True):
            text = shorten(name)
            fits = 0.55 * size * len(text) < np.sqrt(area)
            style: dict[str, Any] = {"ha": "center", "va": "center", "parse_math": False}
            ax.text(x, y, text, fontsize=size, bbox=None if fits else backing, **style)

    def _add_legend(self, ax: Axes, palette: dict[Hashable, ColorType]) -> None:
        keys = [
            Line2D([], [], color=_POSITIVE, linewidth=_WIDEST),
            Line2D([], [], color=_NEGATIVE, linewidth=_WIDEST),
        ]
        style: dict[str, Any] = {"marker": "o", "markersize": 11, "markeredgecolor": "#555555"}
        keys += [Line2D([], [], linestyle="", color=fill, **style) for fill in palette.values()]
        labels = [f"+{self.reach:.2g}", f"-{self.reach:.2g}", *map(literal, palette)]
        # The labels are filled in afterwards, since Matplotlib 3.8 drops any that starts with "_".
        blanks = [" "] * len(keys)
        legend = ax.legend(keys, blanks, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)


def _strongest(couplings: Array, n_for_each: int) -> Array:
    """The couplings, with 0 in place of all but the strongest `n_for_each` times the units."""
    sizes, n_kept = abs(couplings), 2 * n_for_each * len(couplings)
    if np.count_nonzero(sizes) <= n_kept:
        return couplings
    return np.where(sizes >= np.partition(sizes, -n_kept, axis=None)[-n_kept], couplings, 0)


def _lay_out(sizes: Array) -> Array:
    """Kamada and Kawai's layout, in which a strong edge is short, but never short enough to hide a
    unit. Units that nothing joins are kept as near as the furthest that something does.
    """
    n_units = len(sizes)
    graph = to_graph(_strongest(sizes, _MOST_PLACING) / (sizes.max() or 1), range(n_units))
    found = networkx.spring_layout(graph, weight="size", seed=0)
    if n_units <= _MOST_NAMED_UNITS:
        for _, _, edge in graph.edges(data=True):
            edge["length"] = 3 - 2 * np.sqrt(edge["size"])
        lengths = networkx.floyd_warshall_numpy(graph, weight="length")
        lengths[np.isinf(lengths)] = max(lengths[np.isfinite(lengths)].max(), 3)
        distances = {unit: dict(enumerate(row)) for unit, row in enumerate(lengths)}
        found = networkx.kamada_kawai_layout(graph, dist=distances, pos=found)
    return np.array([found[unit] for unit in range(n_units)])


def _group_of_each(groups: Groups | None, names: Sequence[Hashable]) -> list[Hashable]:
    if groups is None:
        return [None] * len(names)
    if not isinstance(groups, Mapping):
        if len(groups) != len(names):
            raise ValueError(f"groups must name {len(names):,} units' groups, not {len(groups):,}")
        return list(groups)
    by_name: dict[Hashable, Hashable] = {}
    for key, value in groups.items():
        if isinstance(value, Hashable) and not isinstance(value, tuple | range):
            by_name[key] = value
        else:
            by_name |= dict.fromkeys(value, key)
    if strange := [name for name in by_name if name not in names]:
        raise ValueError(f"groups names {listed(strange)}, which the model does not have")
    return [by_name.get(name) for name in names]
