"""A fitted trend and its sinusoids: their table, their predictions and their plan for export."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy import stats

from shoal._checks import Array, State
from shoal._estimator import Fitted
from shoal.exporting.plan import Curve, Input, Plan
from shoal.losses import Link
from shoal.optimize.history import Trace
from shoal.signals.candidates import Candidates
from shoal.signals.terms import Terms
from shoal.signals.times import Origin, Times, since
from shoal.signals.uncertainty import Noise, signal_variances
from shoal.tables.schema import Feature, Schema

_LEAST_LISTED, _FEWEST_LISTED = 1e-4, 3  # of the candidates: their probability, and their number
_MOST_ALIASES = 50  # of those that widen an interval


@dataclass(frozen=True)
class Units:
    """The fit sees (time - origin) / span, and (value - mean) / scale."""

    origin: Origin
    span: float
    mean: float
    scale: float


@dataclass(frozen=True)
class FittedSpectrum(Fitted):
    """The result of `SpectralRegressor.fit`, whose docstring describes the published fields.

    The terms, curves, covariance, noise, candidates and offsets are in the fit's `Units`, and the
    rest in the user's. With multiplicative seasons, they all describe the logarithm.
    """

    schema: Schema
    clock: str | None  # see clocks.py
    units: Units
    terms: Terms  # as they are at the last point. The strongest cycle's number is 0.
    pulses: list[Curve]
    curves: list[Curve]  # what the level and the shapes add at other times
    covariance: Array  # see `summary.covariance_of`
    noise: Noise
    degrees_of_freedom: int
    max_frequency: float
    noise_std: float
    noise_memory: float
    trend_drift: float
    residual_spectrum: Array
    trace: Trace
    candidates: Candidates | None  # for the strongest cycle. Files of formats 1 and 2 have none.
    labels: Array | None  # of the groups. Without them, all the points are one group.
    offsets: Array  # A group's values are its gain times (the terms plus its offset).
    gains: Array
    variance_power: float | None  # of the mean, for multiplicative seasons only

    SAVED_AS: ClassVar = {
        **{f"units.{name}": name for name in ("origin", "span", "mean", "scale")},
        **{f"terms.{name}": name for name in ("trend", "tones", "cycles", "harmonics")},
        "trace": "course",
        "candidates": "rivals",
    }

    @property
    def is_ambiguous(self) -> bool:
        return bool(self.candidates and len(self.terms.tones) and self.candidates.is_ambiguous)

    def candidate_table(self) -> pd.DataFrame:
        if self.candidates is None:
            raise ValueError("this model was saved without its candidates. Fit it again.")
        frequencies, probabilities = self.candidates.frequencies, self.candidates.probabilities
        periods = self.units.span / frequencies
        errors = periods * self.candidates.errors / frequencies
        table = pd.DataFrame(
            {"period": periods, "period_error": errors, "probability": probabilities}
        )
        if len(self.terms.tones):  # The first is the fitted cycle, so the two tables must agree.
            own = self.spectrum(covers_aliases=False).query("cycle == 1").iloc[0]
            table.iloc[0, :2] = own[["period", "period_error"]].to_numpy(float) * own["harmonic"]
        return table[(table["probability"] >= _LEAST_LISTED) | (table.index < _FEWEST_LISTED)]

    def spectrum(self, *, covers_aliases: bool = True) -> pd.DataFrame:
        """With `covers_aliases`, an ambiguous frequency's error takes in the other candidates."""
        span, scale = self.units.span, self.units.scale
        aliases = self.candidates if covers_aliases and self.is_ambiguous else None
        rows = []
        for number, (cycles, cos, sin) in enumerate(self.terms.tones):
            size = np.hypot(cos, sin) or 1e-100
            values = [cycles / span, span / cycles, scale * size, np.arctan2(-sin, cos)]
            # The derivatives of those four by the term's three parameters.
            jacobian = np.array(
                [
                    [1 / span, 0, 0],
                    [-span / cycles**2, 0, 0],
                    [0, cos / size, sin / size],
                    [0, sin / size**2, -cos / size**2],
                ]
            )
            first = len(self.terms.trend) + 3 * number
            covariance = self.covariance[first : first + 3, first : first + 3]
            errors = np.sqrt(np.diag(jacobian @ covariance @ jacobian.T).clip(0)) * [1, 1, scale, 1]
            if aliases and self.terms.cycles[number] == 0:
                harmonic = self.terms.harmonics[number]
                spread = harmonic * aliases.rms_error(cycles / harmonic)
                errors[:2] = np.maximum(errors[:2], spread * abs(jacobian[:2, 0]))
            rows.append([*values, *errors])
        names = ["frequency", "period", "amplitude", "phase"]
        columns = names + [f"{name}_error" for name in names]
        table = pd.DataFrame(np.reshape(rows, (-1, len(columns))), columns=columns)
        table["cycle"] = 1 + self.terms.cycles
        table["harmonic"] = self.terms.harmonics
        return table.sort_values("amplitude", ascending=False, ignore_index=True)

    def pulse_table(self) -> pd.DataFrame:
        rows = []
        for pulse in self.pulses:
            frequency, phase = pulse.wave or (1, 0)
            last = (frequency / 2 + phase) // (2 * np.pi) * 2 * np.pi - phase
            angles = np.array([2 * np.pi, last, np.arccos(pulse.knots.clip(-1, 1)).sum()])
            rows.append(
                [*angles / frequency * self.units.span, pulse.table[0, 1] * self.units.scale]
            )
        table = pd.DataFrame(
            np.reshape(rows, (-1, 4)), columns=["period", "time", "duration", "height"]
        )
        has_dates = isinstance(self.units.origin, pd.Timestamp)
        offsets = pd.to_timedelta(table["time"], "D").dt.round("ms") if has_dates else table["time"]
        return table.assign(time=self.units.origin + offsets)

    def links(self, scaled_times: Array, groups: Array) -> Array:
        """The predictions, or their logarithms. `groups` are places among the labels."""
        own = self.terms(scaled_times) + self.offsets[groups]
        for curve in (*self.pulses, *self.curves):
            own += curve(scaled_times)
        return self.units.mean + self.units.scale * self.gains[groups] * own

    def values(self, times: Times, groups: Array) -> Array:
        links = self.links(self.scaled_times(times), groups)
        return links if self.variance_power is None else np.exp(links)

    def deviations(self, times: Times, groups: Array) -> Array:
        """The standard deviation of a new point at each time."""
        own, noise = self.scaled_times(times), self.noise
        variances = signal_variances(own, self.terms, self.pulses, self.covariance, noise)
        variances += self._variances_of_aliases(own)
        white, means = np.full(len(own), noise.white), np.ones(len(own))
        if self.variance_power is not None:
            links = self.links(own, groups)
            white *= np.exp((self.variance_power - 2) * (links - self.units.mean))
            means = np.exp(links)
        variances = self.gains[groups] ** 2 * variances + noise.jitter
        inside = white + np.maximum(variances, noise.missed - noise.white)
        variances = np.where(abs(own) > 0.5, noise.latest * (white + variances), inside)
        return means * self.units.scale * np.sqrt(variances)

    def _variances_of_aliases(self, scaled_times: Array) -> Array:
        """An alias agrees with the cycle at the points, and has drifted from it further away."""
        if not (self.candidates and self.is_ambiguous):
            return np.zeros(len(scaled_times))
        first, *others = self.candidates.frequencies[:_MOST_ALIASES]
        misses = abs(np.maximum(others, first) - 2 * np.minimum(others, first))
        # Twice the period, or half of it, would give the same predictions.
        shares = self.candidates.probabilities[1:_MOST_ALIASES] * (misses > 0.5)
        angles = 2 * np.pi * np.outer(self.noise.distances(scaled_times), others - first)
        power = (self.terms.amplitudes[self.terms.rows_of(0)] ** 2).sum()
        return power * (angles**2 / 2).clip(max=2) @ shares

    def interval(self, times: Times, groups: Array, coverage: float) -> tuple[Array, Array]:
        values, deviations = self.values(times, groups), self.deviations(times, groups)
        reach = stats.t.ppf(0.5 + coverage / 2, self.degrees_of_freedom)
        if self.variance_power is None:
            return values - reach * deviations, values + reach * deviations
        # A gamma distribution with this mean and deviation is never negative.
        shapes = (values / deviations.clip(1e-8 * values)) ** 2
        tail = stats.norm.sf(reach)
        lower = values * stats.gamma.ppf(tail, shapes) / shapes
        upper = values * (stats.gamma.isf(tail, shapes) / shapes).clip(1)
        return np.where(values < -np.log(tail) * self.noise.zero_scale, 0, lower), upper

    def plan(self) -> Plan:
        units, trend = self.units, self.terms.trend
        origin = units.origin
        if isinstance(origin, pd.Timestamp):
            origin = origin.timestamp() / 86400
        # C has no empty arrays, so a model without terms gets one of no size.
        cycles, cos, sin = (self.terms.tones if len(self.terms.tones) else np.zeros((1, 3))).T
        time = Input(Feature(0, "number", np.nan), centre=float(origin), factor=1 / units.span)
        return Plan(
            schema=self.schema,
            inputs=[time],
            projection=None,
            frequencies=2 * np.pi * cycles[:, None],
            phases=np.arctan2(-sin, cos),
            amplitudes=np.hypot(cos, sin),
            units=np.zeros(len(cycles), int),
            output_weights=np.ones((1, len(self.gains))),
            polynomial=trend[1:],
            scales=units.scale * self.gains,
            offsets=units.mean + units.scale * self.gains * (trend[0] + self.offsets),
            link=Link.IDENTITY if self.variance_power is None else Link.LOG,
            classes=None,
            is_single=False,
            output_names=None if self.labels is None else list(map(str, self.labels)),
            curves=[*self.pulses, *self.curves],
        )

    def attributes(self) -> dict[str, object]:
        units, terms = self.units, self.terms
        trend = units.scale * terms.trend / units.span ** np.arange(len(terms.trend))
        trend[0] += units.mean
        found: dict[str, object] = {}
        if self.labels is not None:
            offsets = units.scale * self.gains * self.offsets + units.mean * (1 - self.gains)
            found = {"groups_": self.labels, "gains_": self.gains, "offsets_": offsets}
        return found | {
            "seasonality_": "additive" if self.variance_power is None else "multiplicative",
            **self.schema.attributes(),
            **self.trace.attributes(),
            "origin_": units.origin,
            "span_": units.span,
            "target_mean_": units.mean,
            "target_scale_": units.scale,
            "terms_": terms,
            "n_terms_": len(terms.tones),
            "trend_": trend,
            "trend_degree_": len(trend) - 1,
            "trend_drift_": self.trend_drift,
            "covariance_": self.covariance[: terms.size, : terms.size],
            "degrees_of_freedom_": self.degrees_of_freedom,
            "max_frequency_": self.max_frequency,
            "noise_std_": self.noise_std,
            "noise_memory_": self.noise_memory,
            "residual_spectrum_": self.residual_spectrum,
        }

    def to_state(self) -> State:
        state = super().to_state()
        groups = {name: state.pop(name) for name in ("labels", "offsets", "gains")}
        return state | {"groups": None if self.labels is None else groups}

    @classmethod
    def from_state(cls, state: State) -> Self:
        state, one_group = (
            dict(state),
            {"labels": None, "offsets": np.zeros(1), "gains": np.ones(1)},
        )
        groups = state.pop("groups") or one_group
        return super().from_state(state | groups)

    def scaled_times(self, times: Times) -> Array:
        """In the fit's units."""
        return since(self.units.origin, times) / self.units.span
