"""Checks the arguments of `SpectralRegressor`."""

from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd

from shoal._checks import Arguments, check_choice, check_integer, check_number, is_auto
from shoal.optimize.history import Stopping, check_stopping
from shoal.signals.clocks import DAYS, converted
from shoal.signals.shapes import MOST_HARMONICS

MOST_TERMS, MOST_DEGREE, MOST_PERIODS = 200, 6, 50


@dataclass(frozen=True)
class Settings:
    """None stands for "auto"."""

    n_terms: int | None
    degree: int | None
    n_harmonics: int | None
    min_frequency: float | None
    max_frequency: float | None
    periods: list[float]  # in the unit of the times, or in days
    is_multiplicative: bool | None
    stopping: Stopping

    @classmethod
    def of(cls, arguments: Arguments, unit: str | None) -> Self:
        """`unit` is that of the times, as Astropy names it, or None for plain numbers."""

        def size(name: str, least: int, most: int) -> int | None:
            value = arguments[name]
            return None if is_auto(value) else check_integer(name, value, least, most)

        check_integer("max_iter", arguments["max_iter"], 1, MOST_TERMS)
        seasonality, periods = arguments["seasonality"], listed_periods(arguments["periods"], unit)
        check_choice("seasonality", seasonality, ["additive", "multiplicative", "auto"])
        n_terms = size("n_terms", 0, MOST_TERMS)
        if n_terms is not None and n_terms < len(periods):
            raise ValueError(f"n_terms is {n_terms}, but each of the periods needs a term")
        return cls(
            n_terms=n_terms,
            degree=size("trend", 0, MOST_DEGREE),
            n_harmonics=size("harmonics", 1, MOST_HARMONICS),
            min_frequency=check_frequency("min_frequency", arguments["min_frequency"], unit),
            max_frequency=check_frequency("max_frequency", arguments["max_frequency"], unit),
            periods=[_length(period, unit) for period in periods],
            is_multiplicative=None if seasonality == "auto" else seasonality == "multiplicative",
            stopping=check_stopping(arguments),
        )


def check_frequency(name: str, value: float | None, unit: str | None) -> float | None:
    value = converted(name, value, unit, -1)
    return None if value is None else check_number(name, value, positive=True)


def listed_periods(periods: object, unit: str | None) -> list[object]:
    """One period may stand alone. Astropy's quantities become numbers in this unit."""
    if periods is None:
        return []
    is_one = not isinstance(periods, list | tuple) and np.ndim(periods) == 0  # type: ignore[arg-type]
    found = [periods] if is_one else list(periods)  # type: ignore[call-overload]
    found = [converted("periods", period, unit) for period in found]
    if len(found) > MOST_PERIODS:
        raise ValueError(f"periods may have at most {MOST_PERIODS} entries")
    return found


def is_number(period: object) -> bool:
    return isinstance(period, Real) and not isinstance(period, np.timedelta64)


def _length(period: object, unit: str | None) -> float:
    length = period
    if isinstance(period, str | timedelta | np.timedelta64):
        try:
            # pandas would take text without a unit for nanoseconds.
            if isinstance(period, str) and not any(map(str.isalpha, period)) and ":" not in period:
                raise ValueError
            length = pd.Timedelta(period) / pd.Timedelta(days=1)
        except ValueError:
            raise ValueError(
                f"periods holds {period!r}, which is no duration such as '24h' or '365.25D'"
            ) from None
        if unit != DAYS:
            raise ValueError(
                "periods holds a duration, but the times are numbers. Give it in their unit."
            )
    return check_number("each of the periods", length, positive=True)
