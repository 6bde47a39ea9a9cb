"""Draws a network, with signed and weighted edges."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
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
from shoal.mrf.analysis.plots import NEGATIVE, POSITIVE, UNSIGNED, short_names
from shoal.mrf.graph import Graph, Groups, to_networkx

_WIDEST = 6.0
_UNKNOWN: dict[str, Any] = {"color": "#b08000", "linestyle": ":", "linewidth": 1}
# In points: the side of the usual axes, and the width of a letter for each point of its size.
_SIDE, _LETTER = 400, 0.62
_LONGEST_KEY, _MOST_KEYS = 44, 44  # letters in a name beside the network, and names in a column
# Of a dense network's strongest edges, so many for each unit are drawn, and so many place it.
_MOST_DRAWN, _MOST_PLACING = 8, 3
_MOST_NAMED_UNITS = 120


@dataclass(frozen=True)
class Drawing:
    """What several networks of the same units share, so that they can be compared by eye."""

    names: Sequence[Hashable]
    places: Array  # units by (x, y)
    groups: list[Hashable]  # each unit's; None for none
    reach: float  # the size of the weight that gets the widest line

    @classmethod
    def of(
        cls,
        graphs: Sequence[Graph],
        groups: Groups | None,
        layout: Mapping[Hashable, ArrayLike] | None,
    ) -> Self:
        names, sizes = graphs[0].names, abs(np.array([graph.weights for graph in graphs]))
        if layout is None:
            places = _lay_out(sizes.mean(axis=0))
        elif lacking := [name for name in names if name not in layout]:
            raise ValueError(f"layout has no place for {listed(lacking)}")
        else:
            places = np.array([layout[name] for name in names], float)
        return cls(names, places, graphs[0].group_of_each(groups), float(sizes.max()) or 1.0)

    def draw(self, graph: Graph, ax: Axes | None, *, has_legend: bool = True) -> Axes:
        weights, n_units, ax = (
            graph.weights,
            len(self.names),
            axes_or_new(ax, (7.5 + self.key_width, 7)),
        )
        pairs = np.argwhere(np.triu(_strongest(weights, _MOST_DRAWN)))
        pairs = pairs[np.argsort(abs(weights[tuple(pairs.T)]))]  # The strongest go on top.
        shares = weights[tuple(pairs.T)] / self.reach
        kinds = np.where(graph.has_sign[tuple(pairs.T)], shares > 0, 2)
        colours = to_rgba_array([NEGATIVE, POSITIVE, UNSIGNED])[kinds]
        colours[:, 3] = 0.1 + 0.85 * np.sqrt(abs(shares))
        widths = 0.3 + (_WIDEST - 0.3) * abs(shares)
        ax.add_collection(
            LineCollection(list(self.places[pairs]), colors=colours, linewidths=widths)
        )
        unknown = np.argwhere(np.triu(graph.is_unknown))
        if 0 < len(unknown) <= _MOST_DRAWN * n_units:
            ax.plot(*self.places[unknown].T, zorder=0, **_UNKNOWN)

        palette = self._palette()
        fills = [palette.get(group, "#eeeeee") for group in self.groups]
        x, y = self.places.T
        ax.scatter(x, y, self._area, fills, edgecolors="#555555", linewidths=0.8, zorder=2)
        backing = {"facecolor": "white", "alpha": 0.7, "edgecolor": "none", "pad": 0.5}
        style: dict[str, Any] = {"ha": "center", "va": "center", "parse_math": False}
        for label, (x, y) in zip(self._labels[0], self.places, strict=False):
            fits = _LETTER * self._font * len(label) < np.sqrt(self._area)
            ax.text(x, y, label, fontsize=self._font, bbox=None if fits else backing, **style)
        # A network in one line still gets room on both sides.
        low, high = self.places.min(axis=0), self.places.max(axis=0)
        margin = 0.1 * ((high - low).max() or 1)
        ax.set(xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin))
        ax.set_axis_off()
        if len(pairs) < (n_edges := np.count_nonzero(weights) // 2):
            note = f"The strongest {len(pairs):,} of {n_edges:,} edges"
            ax.text(0, 0, note, transform=ax.transAxes, fontsize="small", color="#555555")
        if has_legend:
            self._add_legend(ax, graph, palette)
        return ax

    def draw_pair(
        self, graphs: Sequence[Graph], titles: Sequence[object], axes: Sequence[Axes] | None
    ) -> Array:
        if axes is None:
            axes = pyplot.subplots(1, 2, figsize=(14 + self.key_width, 7), layout="constrained")[1]
        pair = np.array(axes).ravel()
        if pair.size != 2 or len(titles) != 2:
            raise ValueError("a comparison takes two Matplotlib axes, and two titles")
        for graph, title, ax in zip(graphs, titles, pair, strict=True):
            self.draw(graph, ax, has_legend=ax is pair[1]).set_title(literal(title))
        return pair

    def _palette(self) -> dict[Hashable, ColorType]:
        named = [group for group in dict.fromkeys(self.groups) if group is not None]
        if len(named) <= 12:
            return {group: colormaps["Set3"](place) for place, group in enumerate(named)}
        hues = colormaps["hsv"](np.linspace(0, 0.9, len(named)))
        return dict(zip(named, map(tuple, (hues + 1) / 2), strict=True))

    @property
    def key_width(self) -> float:
        """In inches, of what stands beside the network."""
        key = self._labels[1]
        return max(
            1.0, 0.062 * (max(map(len, key), default=0) + 10) * math.ceil(len(key) / _MOST_KEYS)
        )

    @property
    def _area(self) -> float:
        return float(np.clip(22_000 / len(self.names), 10, 900))

    @property
    def _font(self) -> float:
        return float(np.clip(np.sqrt(self._area) / 3.3, 5, 9))

    @cached_property
    def _labels(self) -> tuple[list[str], list[str]]:
        """The nodes' labels, and a key. If any names would collide, the nodes are numbered."""
        if len(self.names) > _MOST_NAMED_UNITS:
            return [], []
        names = short_names(self.names, _LONGEST_KEY)
        halves = np.array([(_LETTER * len(name) / 2, 0.7) for name in names]) * self._font
        places = _SIDE * self.places / (np.ptp(self.places, axis=0).max() or 1)
        do_meet = (abs(places[:, None] - places) < halves[:, None] + halves).all(axis=2)
        if do_meet.sum() == len(names) and halves.max() < _SIDE / 8:
            return names, []
        numbers = [str(number) for number in range(1, len(names) + 1)]
        return numbers, [f"{number}  {name}" for number, name in zip(numbers, names, strict=True)]

    def _add_legend(self, ax: Axes, graph: Graph, palette: dict[Hashable, ColorType]) -> None:
        lines = {f"+{self.reach:.2g}": POSITIVE, f"-{self.reach:.2g}": NEGATIVE}
        if not graph.is_signed.all():
            lines[f"{self.reach:.2g}, nominal"] = UNSIGNED
        keys = [Line2D([], [], color=colour, linewidth=_WIDEST) for colour in lines.values()]
        labels, key = list(lines), self._labels[1]
        if graph.is_unknown.any():
            keys, labels = [*keys, Line2D([], [], **_UNKNOWN)], [*labels, "unknown"]
        style: dict[str, Any] = {"marker": "o", "markersize": 9, "markeredgecolor": "#555555"}
        keys += [Line2D([], [], linestyle="", color=fill, **style) for fill in palette.values()]
        keys += [Line2D([], [], linestyle="")] * len(key)
        labels += map(literal, [*palette, *key])
        # The labels are filled in afterwards, since Matplotlib 3.8 drops any that starts with "_".
        blanks = [" "] * len(keys)
        style = {"fontsize": "x-small", "labelspacing": 0.25} if key else {}
        n_columns = max(math.ceil(len(key) / _MOST_KEYS), 1)
        legend = ax.legend(
            keys,
            blanks,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
            ncols=n_columns,
            **style,
        )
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
    graph = to_networkx(_strongest(sizes, _MOST_PLACING) / (sizes.max() or 1), range(n_units))
    found = networkx.spring_layout(graph, weight="size", seed=0)
    if n_units <= _MOST_NAMED_UNITS:
        for _, _, edge in graph.edges(data=True):
            edge["length"] = 3 - 2 * np.sqrt(edge["size"])
        lengths = networkx.floyd_warshall_numpy(graph, weight="length")
        lengths[np.isinf(lengths)] = max(lengths[np.isfinite(lengths)].max(), 3)
        distances = {unit: dict(enumerate(row)) for unit, row in enumerate(lengths)}
        found = networkx.kamada_kawai_layout(graph, dist=distances, pos=found)
    places = np.array([found[unit] for unit in range(n_units)])
    return _parted(places) if n_units <= _MOST_NAMED_UNITS else places


def _parted(places: Array) -> Array:
    """In a unit square, with neighbours pushed apart until each has room for its circle."""
    places = (places - places.min(axis=0)) / (np.ptp(places, axis=0).clip(1e-9))
    least = 0.65 / np.sqrt(len(places))
    places += np.random.default_rng(0).normal(
        0, 1e-4, places.shape
    )  # Equal ones have no direction.
    for _ in range(200):
        offsets = places[:, None] - places
        distances = np.linalg.norm(offsets, axis=2, keepdims=True).clip(1e-12)
        places = (places + 0.3 * (offsets * (least / distances - 1).clip(0)).sum(axis=1)).clip(0, 1)
    return places
