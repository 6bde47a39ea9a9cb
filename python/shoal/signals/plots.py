"""Pictures of a fitted `SpectralRegressor`."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from shoal._plots import axes_or_new, literal
from shoal.signals.fitted import FittedSpectrum
from shoal.signals.times import Times
from shoal.tables.targets import as_array

_MOST_POINTS = 20_000


def plot_fit(
    fitted: FittedSpectrum, times: Times, y: object, ahead: float, ax: Axes | None
) -> Axes:
    axes = axes_or_new(ax, (9, 4))
    most_cycles = (1 + ahead) * fitted.terms.frequencies.max(initial=0)
    shares = np.linspace(0, 1 + ahead, int(np.clip(20 * most_cycles, 500, _MOST_POINTS)))
    grid = times.min() + (times.max() - times.min()) * pd.Index(shares)
    every = math.ceil(len(times) / _MOST_POINTS)
    values = as_array(y).ravel().astype(float)
    axes.plot(times[::every], values[::every], "k.", markersize=2, label="data", zorder=3)
    axes.plot(grid, fitted.values(grid), linewidth=1, label="fit")
    axes.fill_between(grid, *fitted.interval(grid, 0.95), alpha=0.25, label="95% interval")
    names = fitted.schema.feature_names
    axes.set_xlabel(literal("time" if names is None else names[0]))
    axes.set_ylabel(literal(getattr(y, "name", None) or "value"))
    axes.legend()
    return axes


def plot_spectrum(fitted: FittedSpectrum, ax: Axes | None) -> Axes:
    axes, table = axes_or_new(ax, (9, 4)), fitted.spectrum()
    has_dates = isinstance(fitted.units.origin, pd.Timestamp)
    frequencies, amplitudes = fitted.residual_spectrum
    axes.loglog(frequencies, amplitudes, color="0.6", linewidth=0.7, label="what the fit leaves")
    errors = 1.96 * table["amplitude_error"]
    axes.errorbar(
        table["frequency"], table["amplitude"], errors, fmt="o", label="terms, with periods"
    )
    for term in table.head(8).itertuples():
        text = f"{term.period:.5g} days" if has_dates else f"{term.period:.5g}"
        place = term.frequency, term.amplitude
        axes.annotate(text, place, (6, 0), textcoords="offset points", va="center", size="small")
    unit = "a day" if has_dates else "for each unit of time"
    axes.set(xlabel=f"frequency, in cycles {unit}", ylabel="amplitude")
    axes.legend()
    return axes
