"""The bootstrap's intervals, and the centralities' stability."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from shoal._checks import check_integer
from shoal._plots import axes_or_new
from shoal.mrf.analysis.plots import shorten


def plot_intervals(edges: pd.DataFrame, coverage: float, ax: Axes | None, max_edges: int) -> Axes:
    order = np.lexsort([edges["inclusion"], edges["coupling"].abs()])
    shown = edges.iloc[order[-check_integer("max_edges", max_edges, 1) :]]
    shown = shown.sort_values("coupling", kind="stable")
    ax, places = axes_or_new(ax, (7, 1.6 + 0.19 * len(shown))), np.arange(len(shown))
    ax.axvline(0, color="gray", linewidth=0.8)
    ax.hlines(places, shown["lower"], shown["upper"], color="C0", linewidth=2.5, alpha=0.5)
    ax.plot(shown["coupling"], places, "o", color="black", markersize=4)
    pairs = zip(shown["first"], shown["second"], strict=True)
    labels = [f"{shorten(first)} & {shorten(second)}" for first, second in pairs]
    ax.set_yticks(places, labels, parse_math=False, fontsize="small")
    ax.set(ylim=(-1, len(shown)), xlabel=f"coupling, and the middle {coverage:.0%} of resamples")
    is_all = len(shown) == len(edges)
    ax.set_title("Edges" if is_all else f"The strongest {len(shown):,} of {len(edges):,} pairs")
    if (edges["inclusion"] < 1).any():
        right = ax.secondary_yaxis("right")
        right.set_yticks(places, [f"{share:.0%}" for share in shown["inclusion"]], fontsize="small")
        right.set_ylabel("resamples that keep the edge")
    return ax


def plot_stability(correlations: pd.DataFrame, least: float, ax: Axes | None) -> Axes:
    ax, by_share = axes_or_new(ax, (6.4, 4.4)), correlations.groupby("dropped")
    means, lows, highs = by_share.mean(), by_share.quantile(0.05), by_share.quantile(0.95)
    for measure in means:
        ax.plot(means[measure], "o-", markersize=4, label=measure.replace("_", " "))
        ax.fill_between(means.index, lows[measure], highs[measure], alpha=0.12)
    ax.axhline(least, color="gray", linestyle="--", linewidth=0.8)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="cases dropped", ylabel="correlation with the whole sample (5 to 95%)")
    ax.set_title("Stability of the centralities")
    ax.legend(loc="lower left")
    return ax
