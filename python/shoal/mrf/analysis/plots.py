"""The coupling matrix, the centralities, the fit check and the disconnectivity graph."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import takewhile
from operator import eq
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from shoal._checks import Array, check_integer
from shoal._plots import axes_or_new, printable
from shoal.mrf.graph import Graph

if TYPE_CHECKING:
    from shoal.mrf.analysis.fit_check import FitCheck
    from shoal.mrf.analysis.landscape import Landscape

_MOST_TICKS, _MOST_RANKED, _LONGEST_NAME = 40, 100, 28
# The colour of each sign, in every plot of a network.
POSITIVE, NEGATIVE, UNSIGNED = "#2166ac", "#d6332b", "#707070"
_BY_SIGN = LinearSegmentedColormap.from_list("signs", [NEGATIVE, "white", POSITIVE])


def plot_couplings(graph: Graph, couplings: Array, what: str, ax: Axes | None) -> Axes:
    ax, names = axes_or_new(ax, (7.4, 6.4)), graph.names
    reach = abs(couplings).max() or 1.0
    image = ax.imshow(couplings, cmap=_BY_SIGN, vmin=-reach, vmax=reach)
    ax.figure.colorbar(image, ax=ax, label=f"{what} (above 0: they tend to agree)", shrink=0.8)
    if not graph.is_signed.all():
        greys = LinearSegmentedColormap.from_list("sizes", ["white", UNSIGNED])
        ax.imshow(np.ma.array(couplings, mask=graph.has_sign), cmap=greys, vmin=0, vmax=reach)
    if len(names) <= _MOST_TICKS and graph.is_unknown.any():
        ax.plot(*np.nonzero(graph.is_unknown), marker="$?$", linestyle="", color="black")
    name_ticks(ax.xaxis, names, rotation=90)
    name_ticks(ax.yaxis, names)
    ax.set_title(f"{what.capitalize()}s")
    return ax


def plot_centrality(table: pd.DataFrame, axes: Sequence[Axes] | None) -> Array:
    """A panel for each column, with the nodes in the order of the first."""
    table, n_panels = table.sort_values(table.columns[0], kind="stable"), table.shape[1]
    if axes is None:
        size = 2.5 + 1.9 * n_panels, 1.2 + 0.2 * min(max(len(table), 8), _MOST_RANKED)
        axes = pyplot.subplots(1, n_panels, figsize=size, layout="constrained")[1]
    if (panels := np.array(axes).ravel()).size != n_panels:
        raise ValueError(f"axes must be {n_panels} Matplotlib axes, not {panels.size}")
    names, table = short_names(table.index)[-_MOST_RANKED:], table[-_MOST_RANKED:]
    places = np.arange(len(table))
    for ax, (measure, values) in zip(panels, table.items(), strict=True):
        is_signed = str(measure).endswith("influence")
        colours = np.where(values < 0, NEGATIVE, POSITIVE) if is_signed else UNSIGNED
        ax.barh(places, values, 0.7, color=colours)
        ax.axvline(0, color="black", linewidth=0.6)
        labels = names if ax is panels[0] else [""] * len(names)
        ax.set_yticks(places, labels, parse_math=False, fontsize="small")
        ax.set_ylim(-0.7, len(table) - 0.3)
        ax.set_title(fill(str(measure).replace("_", " "), 18), fontsize="medium")
    return panels


def plot_check(check: "FitCheck", axes: Sequence[Axes] | None) -> Array:
    if axes is None:
        axes = pyplot.subplots(1, 3, figsize=(13, 4.4), layout="constrained")[1]
    if (panels := np.array(axes).ravel()).size != 3:
        raise ValueError(f"axes must be three Matplotlib axes, not {panels.size}")
    (means, pairs, active), data, model = panels, check.data, check.model
    units = np.arange(len(check.names))
    size = 6 if len(units) <= _MOST_TICKS else 2
    means.plot(units, data.means, "o", color="black", markersize=size, label="data")
    means.plot(units, model.means, "o", fillstyle="none", markersize=1.8 * size, label="model")
    name_ticks(means.xaxis, check.names, rotation=90)
    means.set(
        title="Means", ylabel="level, from 0" if check.is_ordinal else r"$\langle s_i\rangle$"
    )
    means.legend()

    first, second = np.triu_indices(len(units), 1)
    seen, fitted = data.covariances[first, second], model.covariances[first, second]
    pairs.plot(seen, fitted, "o", markersize=0.7 * size, alpha=0.7, rasterized=len(seen) > 1000)
    if len(seen):
        pairs.axline((seen.mean(),) * 2, slope=1, color="gray", linewidth=0.8, zorder=0)
        worst = abs(seen - fitted).argmax()
        if (miss := abs(seen - fitted)[worst]) >= 5e-4:
            both = " and ".join(short_names(check.names)[side[worst]] for side in (first, second))
            label = f"furthest, by {miss:.3f}:\n{both}"
            pairs.plot(seen[worst], fitted[worst], "o", color="C3", label=label)
            pairs.legend(loc="upper left").get_texts()[0].set_parse_math(False)
    pairs.set(title="Covariances of pairs", xlabel="data", ylabel="model")

    shown = [np.where(s.active > 0, s.active, np.nan) for s in (data, model, check.independent)]
    active.plot(shown[0], "o", color="black", markersize=size, label="data", zorder=3)
    active.plot(shown[1], label="model")
    active.plot(shown[2], "--", color="gray", label="no couplings")
    active.set(title="Active units", xlabel="units at +1", ylabel="probability", yscale="log")
    if check.is_ordinal:
        active.set(title="Total score", xlabel="sum of the levels, each from 0")
    least = max(np.nanmin(shown[0]), min(1 / check.n_rows, np.nanmax(shown[0])))
    active.set_ylim(least / 10, min(3 * np.nanmax(shown), 1.2))
    active.xaxis.set_major_locator(MaxNLocator(integer=True))
    active.legend()
    return panels


def plot_triplets(check: "FitCheck", ax: Axes | None) -> Axes:
    if not len(check.triples):
        raise ValueError("triplets need three units or more")
    ax = axes_or_new(ax, (4.8, 4.4))
    ax.plot(check.data.triplets, check.model.triplets, "o", markersize=3, alpha=0.5)
    ax.axline((0, 0), slope=1, color="gray", linewidth=0.8, zorder=0)
    ax.set(title="Correlations of triplets", xlabel="data", ylabel="model")
    return ax


def plot_landscape(landscape: "Landscape", ax: Axes | None, max_minima: int) -> Axes:
    k = min(len(landscape.energies), check_integer("max_minima", max_minima, 1))
    n_units, floors = len(landscape.names), landscape.energies[:k]
    size = max(5.5, 3 + 0.3 * k), 4.5 + 0.16 * n_units
    ax = axes_or_new(ax, size)
    order, joins = np.zeros(1, int), np.empty((0, 4))
    if k > 1:
        joins = linkage(squareform(landscape.saddles[:k, :k] - floors[0], checks=False))
        order = leaves_list(joins)
    places, levels = list(np.argsort(order).astype(float)), list(floors)
    for a, b, height in ((int(a), int(b), floors[0] + height) for a, b, height, _ in joins):
        xs, ys = np.repeat([places[a], places[b]], 2), [levels[a], height, height, levels[b]]
        ax.plot(xs, ys, color="black", linewidth=1.2)
        places.append(xs.mean())
        levels.append(height)
    span = max(levels) - floors[0] or 1.0
    top = max(levels) + 0.08 * span
    ax.plot([places[-1]] * 2, [levels[-1], top], color="black", linewidth=1.2)
    ax.scatter(places[:k], floors, 15 + 300 * landscape.probabilities[:k], zorder=3)

    # The states fill the lower part of the axes, under their leaves.
    share, low = min(0.12 + 0.025 * n_units, 0.55), floors[0] - 0.1 * span
    ax.set(xlim=(-0.5, k - 0.5), ylim=(low - (top - low) * share / (1 - share), top), xticks=[])
    ax.set_yticks([y for y in MaxNLocator(6).tick_values(low, top) if low + span / 30 < y < top])
    ax.set_ylabel("energy", y=(1 + share) / 2)
    title = "Disconnectivity graph"
    if len(landscape.energies) > k:
        title += f" ({len(landscape.energies) - k:,} higher minima not shown)"
    ax.set_title(title)
    states = ax.inset_axes((0, 0, 1, share))
    cells = np.arange(k + 1) - 0.5, np.arange(n_units + 1) - 0.5, landscape.minima[order].T
    states.pcolormesh(*cells, cmap="Greys", vmin=-1.2, vmax=1.4, edgecolors="white")
    states.invert_yaxis()
    states.set_xticks(range(k), map(str, order), fontsize="small")
    states.set_xlabel("minimum (dark: +1; dot: the basin's probability)")
    name_ticks(states.yaxis, landscape.names)
    return ax


def name_ticks(axis: Axis, names: Sequence[object], **style: Any) -> None:
    """A name is plain text, whatever dollar signs it holds."""
    places = range(0, len(names), -(-len(names) // _MOST_TICKS))
    size = "medium" if len(places) <= 12 else "x-small"
    labels = short_names(names)[:: places.step]
    axis.set_ticks(places, labels, parse_math=False, usetex=False, fontsize=size, **style)


def short_names(names: Iterable[object], longest: int = _LONGEST_NAME) -> list[str]:
    """A long name loses the first words that it shares with another, and then its middle."""
    texts = [printable(name) for name in names]
    ordered, half, found = sorted(set(texts)), longest // 2, []
    for text in texts:
        if len(text) > longest:
            place = bisect_left(ordered, text)
            near = ordered[max(place - 1, 0) : place] + ordered[place + 1 : place + 2]
            shared = max(
                (len([*takewhile(bool, map(eq, text, other))]) for other in near), default=0
            )
            if start := text.rfind(" ", half, shared) + 1:
                text = f"…{text[min(start, len(text) - longest + 1) :]}"
        found.append(text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}")
    return found
