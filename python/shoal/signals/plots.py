"""Pictures of a fitted `SpectralRegressor`."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from shoal._checks import Array
from shoal._plots import axes_or_new, literal
from shoal.signals.fitted import FittedSpectrum
from shoal.signals.times import Times

_MOST_POINTS = 20_000
_MOST_DRAWN_CYCLES = 150
_ENVELOPE_STEPS, _SAMPLES_A_STEP = 120, 400
_MOST_CANDIDATES = 8


@dataclass(frozen=True)
class Shown:
    """The points that a plot shows."""

    times: Times
    groups: Array
    values: Array
    name: object  # of the values


def plot_fit(fitted: FittedSpectrum, shown: Shown, ahead: float, ax: Axes | None) -> Axes:
    axes, terms, first = axes_or_new(ax, (9, 4)), fitted.terms, shown.times.min()
    reach = (1 + ahead) * np.ptp(fitted.scaled_times(shown.times))
    is_visible = terms.amplitudes >= 0.05 * terms.amplitudes.max(initial=0)
    fundamentals = (terms.frequencies / terms.harmonics)[is_visible]
    is_dense = reach * fundamentals.max(initial=0) > _MOST_DRAWN_CYCLES

    def times_at(shares: Array) -> Times:
        return first + (shown.times.max() - first) * pd.Index((1 + ahead) * shares)

    for group in np.unique(shown.groups):
        colour, is_first = f"C{group % 10}", group == shown.groups.min()
        labels = ["fit", "95% interval"] if is_first else [None, None]
        _draw_points(axes, fitted, shown.times, shown.values, shown.groups == group, group)
        if is_dense:
            shares = np.random.default_rng(0).random((_ENVELOPE_STEPS, _SAMPLES_A_STEP))
            shares = (np.arange(_ENVELOPE_STEPS)[:, None] + shares) / _ENVELOPE_STEPS
        else:
            count = np.clip(
                20 * reach * terms.frequencies.max(initial=0),
                4000 if fitted.pulses else 1000,
                _MOST_POINTS,
            )
            shares = np.linspace(0, 1, int(count))[:, None]
        times, groups = times_at(shares.ravel()), np.full(shares.size, group)
        found = fitted.values(times, groups), *fitted.interval(times, groups, 0.95)
        values, lower, upper = (each.reshape(shares.shape) for each in found)
        grid = times_at(np.linspace(0, 1, len(shares)))
        fill = partial(axes.fill_between, grid, color=colour, linewidth=0)
        if is_dense:
            label = labels[0] and "range of the fit"
            fill(values.min(1), values.max(1), alpha=0.3, label=label)
        else:
            axes.plot(grid, values[:, 0], color=colour, linewidth=1, label=labels[0])
        fill(lower.min(1), upper.max(1), alpha=0.2, label=labels[1])
    names = fitted.schema.feature_names
    axes.set(
        xlabel=literal("time" if names is None else names[0]), ylabel=literal(shown.name or "value")
    )
    axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def plot_folded(fitted: FittedSpectrum, shown: Shown, ax: Axes | None) -> Axes:
    terms, units = fitted.terms, fitted.units
    if not len(terms.tones):
        raise ValueError("the model has no cycle to fold the points on")
    axes, frequency = axes_or_new(ax, (7, 4)), terms.fundamental(0)
    times = fitted.scaled_times(shown.times)
    own = terms.take(terms.rows_of(0))
    pulses = [
        each
        for each in fitted.pulses
        if each.wave and math.isclose(each.wave[0], math.tau * frequency)
    ]
    alone = replace(fitted, terms=own, pulses=pulses, curves=[])
    level = (
        np.mean(fitted.links(times, shown.groups) - alone.links(times, shown.groups)) / units.scale
    )
    alone = replace(alone, terms=replace(own, trend=np.array([level])))
    rest = fitted.links(times, shown.groups) - alone.links(times, shown.groups)
    is_additive = fitted.variance_power is None
    values = shown.values - rest if is_additive else shown.values / np.exp(rest)

    phases = np.linspace(0, 1, 20 * terms.harmonics.max() + 200 + 4000 * bool(pulses))
    for group in np.unique(shown.groups):
        _draw_points(axes, fitted, frequency * times % 1, values, shown.groups == group, group)
        links = alone.links(phases / frequency, np.full(len(phases), group))
        label = "fit" if group == shown.groups.min() else None
        axes.plot(phases, links if is_additive else np.exp(links), f"C{group % 10}", label=label)
    doubt = ", which is in doubt" if fitted.is_ambiguous else ""
    axes.set_title(f"Folded on a period of {_period_text(fitted, units.span / frequency)}{doubt}")
    axes.set(xlabel="phase", ylabel=literal(shown.name or "value"), xlim=(0, 1))
    axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def plot_candidates(fitted: FittedSpectrum, ax: Axes | None) -> Axes:
    axes, table = axes_or_new(ax, (6, 3.5)), fitted.candidate_table().head(_MOST_CANDIDATES)
    bars = axes.barh(table.index, table["probability"])
    axes.bar_label(bars, [f"{share:.1%}" for share in table["probability"]], padding=3)
    axes.set_yticks(table.index, [_period_text(fitted, period) for period in table["period"]])
    axes.set(xlabel="probability", xlim=(0, 1.25), title="Candidate periods")
    axes.yaxis.set_inverted(True)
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
    for term in table.query("harmonic == 1").head(8).itertuples():
        text = _period_text(fitted, term.period, digits=5)
        place = term.frequency, term.amplitude
        axes.annotate(text, place, (6, 0), textcoords="offset points", va="center", size="small")
    unit = "a day" if has_dates else "for each unit of time"
    axes.set(xlabel=f"frequency, in cycles {unit}", ylabel="amplitude")
    axes.legend()
    return axes


def _draw_points(
    axes: Axes, fitted: FittedSpectrum, x: Times, y: Array, is_own: Array, group: int
) -> None:
    rows = np.flatnonzero(is_own)[:: math.ceil(len(y) / _MOST_POINTS)]
    colour, label = "k", "data"
    if fitted.labels is not None:
        colour, label = f"C{group % 10}", " " + literal(fitted.labels[group])
    size = 2 if len(y) > 500 else 5
    axes.plot(x[rows], y[rows], ".", color=colour, markersize=size, label=label, zorder=3)


def _period_text(fitted: FittedSpectrum, period: float, digits: int = 7) -> str:
    unit = " days" if isinstance(fitted.units.origin, pd.Timestamp) else ""
    return f"{period:.{digits}g}{unit}"
