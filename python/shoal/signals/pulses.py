"""Finds where in a cycle a pulse could start, by box least squares (Kovács et al. 2002)."""

import math
from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter

from shoal._checks import Array
from shoal.signals.likelihood import Cycle, Fit

_N_BINS = 4096  # of phase, at most
_WIDTHS = np.unique(np.geomspace(1, _N_BINS // 8, 19).round().astype(int))  # in bins


def with_pulse(cycle: Cycle, times: Array, scores: Array, residuals: Array) -> tuple[float, Cycle]:
    """Adds a pulse where the folded scores stand out most, and gives their squared score too."""
    phases = cycle.frequency * times % 1
    statistic, first, width = best_box(phases, scores)
    offsets = (phases - first) % 1
    is_inside = offsets < width
    if is_inside.all() or not is_inside.any():
        return 0, cycle
    # Each edge lies halfway from the outermost point inside to the nearest outside.
    inside, outside = offsets[is_inside], offsets[~is_inside]
    start, end = (inside.min() + outside.max() - 1) / 2, (inside.max() + outside.min()) / 2
    # Its scatter starts large, lest a point that does not belong fix its height.
    height = 2 * math.log(abs(np.median(residuals[is_inside])) + 1e-6)
    pulse = [first + (start + end) / 2, math.log((end - start) / 2), -1.5, height, height - 1.5]
    return statistic, replace(cycle, parameters=np.append(cycle.parameters, pulse))


def local_residuals(found: Fit, frequency: float) -> tuple[Array, Array]:
    """What the cycles leave, less its running median, as clipped scores and as it is.

    The model's own level would follow a pulse that lasts for several points.
    """
    series = found.series
    rest = series.values - found.values_of_cycles
    window = int(np.clip(len(series) / frequency / 4, 25, 201)) | 1
    residuals = rest - median_filter(rest, window, mode="mirror")
    scores = residuals / np.sqrt(series.variances.clip(1))
    deviation = 1.48 * np.median(abs(scores)) + math.sqrt(series.least_variance)
    return (scores / deviation).clip(-8, 8), residuals


def best_box(phases: Array, scores: Array) -> tuple[float, float, float]:
    """The largest squared score of a range of phases, and its start and its width."""
    n_bins = min(_N_BINS, 1 << len(phases).bit_length())
    bins = (phases * n_bins).astype(int) % n_bins
    totals = np.array(
        [np.bincount(bins, scores - scores.mean(), n_bins), np.bincount(bins, None, n_bins)]
    )
    totals = np.hstack([np.zeros((2, 1)), totals, totals[:, : n_bins // 8]]).cumsum(axis=1)
    widths = _WIDTHS[max(n_bins // 8, 1) >= _WIDTHS]
    windows = np.lib.stride_tricks.sliding_window_view(totals, n_bins, axis=1)
    sums, counts = windows[:, widths] - windows[:, :1]
    statistics = sums**2 / (counts + 1e-9)
    width, first = divmod(int(statistics.argmax()), n_bins)
    return float(statistics[width, first]), first / n_bins, widths[width] / n_bins
