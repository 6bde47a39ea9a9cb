"""A fitted trend and its sinusoids: their table, their predictions and their plan for export."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from shoal._checks import Array, State
from shoal.exporting.plan import Input, Plan
from shoal.losses import Link
from shoal.optimize.history import Course
from shoal.signals.terms import Terms
from shoal.signals.times import Origin, Times, since
from shoal.tables.schema import Feature, Schema


@dataclass(frozen=True)
class Units:
    """The fit sees (time - origin) / span, and (value - mean) / scale."""

    origin: Origin
    span: float
    mean: float
    scale: float


@dataclass(frozen=True)
class FittedSpectrum:
    """`terms` and `covariance` are in the fit's own units, and the rest in the user's."""

    schema: Schema
    units: Units
    terms: Terms
    covariance: Array  # of the trend's coefficients, and then of the terms' rows
    degrees_of_freedom: int
    max_frequency: float
    noise_std: float
    noise_memory: float
    trend_drift: float
    residual_spectrum: Array
    course: Course

    def spectrum(self) -> pd.DataFrame:
        span, scale = self.units.span, self.units.scale
        rows = []
        for number, (cycles, cos, sin) in enumerate(self.terms.tones):
            size = np.hypot(cos, sin) or 1e-100
            values = [cycles / span, span / cycles, scale * size, np.arctan2(-sin, cos)]
            # The derivatives of those four by the term's three parameters.
            slopes = np.array(
                [
                    [1 / span, 0, 0],
                    [-span / cycles**2, 0, 0],
                    [0, cos / size, sin / size],
                    [0, sin / size**2, -cos / size**2],
                ]
            )
            first = len(self.terms.trend) + 3 * number
            covariance = self.covariance[first : first + 3, first : first + 3]
            errors = np.sqrt(np.diag(slopes @ covariance @ slopes.T)) * [1, 1, scale, 1]
            rows.append([*values, *errors])
        names = ["frequency", "period", "amplitude", "phase"]
        columns = names + [f"{name}_error" for name in names]
        table = pd.DataFrame(np.reshape(rows, (-1, len(columns))), columns=columns)
        return table.sort_values("amplitude", ascending=False, ignore_index=True)

    def values(self, times: Times) -> Array:
        return self.units.mean + self.units.scale * self.terms(self._own_times(times))

    def deviations(self, times: Times) -> Array:
        """The standard deviation of a new point at each time."""
        own_times = self._own_times(times)
        variances = [
            (self.covariance @ rows[:-1] * rows[:-1]).sum(axis=0).clip(0)
            for _, rows in self.terms.slopes(own_times)
        ]
        of_the_fit = self.units.scale * np.sqrt(np.concatenate(variances))
        of_the_drift = self.trend_drift * self.units.span * (abs(own_times) - 0.5).clip(0)
        return np.hypot(np.hypot(of_the_fit, of_the_drift), self.noise_std)

    def interval(self, times: Times, coverage: float) -> tuple[Array, Array]:
        values = self.values(times)
        reach = stats.t.ppf(0.5 + coverage / 2, self.degrees_of_freedom) * self.deviations(times)
        return values - reach, values + reach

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
            output_weights=np.ones((1, 1)),
            polynomial=trend[1:],
            scales=np.array([units.scale]),
            offsets=np.array([units.mean + units.scale * trend[0]]),
            link=Link.IDENTITY,
            classes=None,
            is_single=False,
        )

    def attributes(self) -> dict[str, object]:
        units, terms = self.units, self.terms
        trend = units.scale * terms.trend / units.span ** np.arange(len(terms.trend))
        trend[0] += units.mean
        return {
            **self.schema.attributes(),
            **self.course.attributes(),
            "origin_": units.origin,
            "span_": units.span,
            "target_mean_": units.mean,
            "target_scale_": units.scale,
            "terms_": terms,
            "n_terms_": len(terms.tones),
            "trend_": trend,
            "trend_degree_": len(trend) - 1,
            "trend_drift_": self.trend_drift,
            "covariance_": self.covariance,
            "degrees_of_freedom_": self.degrees_of_freedom,
            "max_frequency_": self.max_frequency,
            "noise_std_": self.noise_std,
            "noise_memory_": self.noise_memory,
            "residual_spectrum_": self.residual_spectrum,
        }

    def to_state(self) -> State:
        return {
            "schema": self.schema.to_state(),
            "origin": self.units.origin,
            "span": self.units.span,
            "mean": self.units.mean,
            "scale": self.units.scale,
            "trend": self.terms.trend,
            "tones": self.terms.tones,
            "covariance": self.covariance,
            "degrees_of_freedom": self.degrees_of_freedom,
            "max_frequency": self.max_frequency,
            "noise_std": self.noise_std,
            "noise_memory": self.noise_memory,
            "trend_drift": self.trend_drift,
            "residual_spectrum": self.residual_spectrum,
            "course": self.course.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            schema=Schema.from_state(state["schema"]),
            units=Units(state["origin"], state["span"], state["mean"], state["scale"]),
            terms=Terms(state["trend"], state["tones"]),
            covariance=state["covariance"],
            degrees_of_freedom=state["degrees_of_freedom"],
            max_frequency=state["max_frequency"],
            noise_std=state["noise_std"],
            noise_memory=state["noise_memory"],
            trend_drift=state["trend_drift"],
            residual_spectrum=state["residual_spectrum"],
            course=Course.from_state(state["course"]),
        )

    def _own_times(self, times: Times) -> Array:
        return since(self.units.origin, times) / self.units.span
