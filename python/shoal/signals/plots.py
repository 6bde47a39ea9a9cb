"""Pictures of a fitted `SpectralRegressor`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from shoal._plots import axes_or_new, literal
from shoal.signals.times import read_times

if TYPE_CHECKING:
    from shoal.signals.model import SpectralRegressor

_MOST_POINTS = 20_000


def plot_fit(model: "SpectralRegressor", X: Any, y: Any, ahead: float, ax: Axes | None) -> Axes:
    axes, times = axes_or_new(ax, (9, 4)), read_times(X)
    cycles = model.span_ * (1 + ahead) * model.spectrum()["frequency"].to_numpy().max(initial=0)
    shares = np.linspace(0, 1 + ahead, int(np.clip(20 * cycles, 500, _MOST_POINTS)))
    grid = times.min() + (times.max() - times.min()) * pd.Index(shares)
    every = -(-len(times) // _MOST_POINTS)
    axes.plot(times[::every], np.ravel(y)[::every], "k.", markersize=2, label="data", zorder=3)
    axes.plot(grid, model.predict(grid), linewidth=1, label="fit")
    axes.fill_between(grid, *model.predict_interval(grid), alpha=0.25, label="95% interval")
    names = getattr(model, "feature_names_in_", ["time"])[0], getattr(y, "name", None) or "value"
    axes.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    axes.legend()
    return axes


def plot_spectrum(model: "SpectralRegressor", ax: Axes | None) -> Axes:
    axes, table = axes_or_new(ax, (9, 4)), model.spectrum()
    has_dates = isinstance(model.origin_, pd.Timestamp)
    frequencies, amplitudes = model.residual_spectrum_
    axes.loglog(frequencies, amplitudes, color="0.6", linewidth=0.7, label="what the fit leaves")
    errors = 1.96 * table["amplitude_error"]
    axes.errorbar(
        table["frequency"], table["amplitude"], errors, fmt="o", label="terms, with periods"
    )
    for term in table.head(8).itertuples():
        text, place = f"{term.period:.5g}{' days' * has_dates}", (term.frequency, term.amplitude)
        axes.annotate(text, place, (6, 0), textcoords="offset points", va="center", size="small")
    unit = "a day" if has_dates else "for each unit of time"
    axes.set(xlabel=f"frequency, in cycles {unit}", ylabel="amplitude")
    axes.legend()
    return axes
