"""The bootstrap's intervals and differences, and the centralities' stability."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from shoal._checks import Array, check_integer
from shoal._plots import axes_or_new
from shoal.mrf.analysis.plots import NEGATIVE, POSITIVE, UNSIGNED, short_names
from shoal.mrf.graph import Graph


def plot_intervals(
    edges: pd.DataFrame, graph: Graph, coverage: float, ax: Axes | None, max_edges: int
) -> Axes:
    order = np.lexsort([edges["inclusion"].fillna(-1), edges["weight"].abs()])
    shown = edges.iloc[order[-check_integer("max_edges", max_edges, 1) :]]
    shown = shown.dropna(subset="inclusion").sort_values("weight", kind="stable")
    ax, places = axes_or_new(ax, (8, 1.6 + 0.19 * len(shown))), np.arange(len(shown))
    ax.axvline(0, color="gray", linewidth=0.8)
    has_sign = graph.has_sign[np.triu_indices(len(graph.names), 1)][shown.index]
    colours = np.where(
        has_sign & (shown["weight"] != 0),
        np.where(shown["weight"] < 0, NEGATIVE, POSITIVE),
        UNSIGNED,
    )
    ax.hlines(
        places,
        shown["weight_lower"],
        shown["weight_upper"],
        list(colours),
        linewidth=2.5,
        alpha=0.6,
    )
    ax.plot(shown["weight"], places, "o", color="black", markersize=4)
    ax.set_yticks(places, edge_names(graph, shown.index), parse_math=False, fontsize="small")
    ax.set(ylim=(-1, len(shown)), xlabel=f"edge weight, and its {coverage:.0%} interval")
    is_all = len(shown) == len(edges)
    ax.set_title("Edges" if is_all else f"The strongest {len(shown):,} of {len(edges):,} pairs")
    if (edges["inclusion"] < 1).any():
        right = ax.secondary_yaxis("right")
        right.set_yticks(places, [f"{share:.0%}" for share in shown["inclusion"]], fontsize="small")
        right.set_ylabel("resamples that keep the edge")
    return ax


def plot_differences(is_clear: Array, labels: list[str], level: float, ax: Axes | None) -> Axes:
    side = 4 + 0.14 * len(labels)
    ax, places = axes_or_new(ax, (side, side)), np.arange(len(labels))
    cells = np.ma.array(is_clear, mask=np.eye(len(labels), dtype=bool))
    ax.pcolormesh(cells, cmap="Greys", vmin=-0.2, vmax=1.1, edgecolors="white", linewidth=0.5)
    ax.set_xticks(places + 0.5, labels, parse_math=False, fontsize="x-small", rotation=90)
    ax.set_yticks(places + 0.5, labels, parse_math=False, fontsize="x-small")
    ax.invert_yaxis()
    ax.set_title(f"Dark: they differ at {level:.2g}", fontsize="medium")
    return ax


def edge_names(graph: Graph, pairs: Iterable[int]) -> list[str]:
    """`pairs` are places in the order of `numpy.triu_indices`."""
    names, ends = short_names(graph.names, 24), np.transpose(np.triu_indices(len(graph.names), 1))
    return [f"{names[first]} & {names[second]}" for first, second in ends[list(pairs)]]


def plot_stability(correlations: pd.DataFrame, least: float, ax: Axes | None) -> Axes:
    ax, by_share = axes_or_new(ax, (6.4, 4.4)), correlations.groupby("dropped")
    means, lows, highs = by_share.mean(), by_share.quantile(0.05), by_share.quantile(0.95)
    for measure, colour in zip(means, ["black", "C2", "C1", "C4"], strict=True):  # no sign's
        ax.plot(means[measure], "o-", color=colour, markersize=4, label=measure.replace("_", " "))
        ax.fill_between(means.index, lows[measure], highs[measure], color=colour, alpha=0.1)
    ax.axhline(least, color="gray", linestyle="--", linewidth=0.8)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="cases dropped", ylabel="correlation with the whole sample (5 to 95%)")
    ax.set_title("Stability of the centralities")
    ax.legend(loc="lower left")
    return ax
