"""Astropy's units and scales of time. A fit records its times' own, and converts others to it."""

from typing import Any

import numpy as np
import pandas as pd

from shoal.tables.frames import TableLike, only_column

DAYS = "d"
_SCALE = "scale "  # A clock is the name of a unit, or this and the name of a scale, such as "tdb".


def clock_of(times: TableLike) -> str | None:
    """None for anything but Astropy's."""
    if not _is_astropys(times):
        return None
    if hasattr(times, "mjd"):
        return _SCALE + times.scale
    unit = DAYS if hasattr(times, "jd") else getattr(times, "unit", None)
    return None if unit is None else str(unit)


def on_clock(times: TableLike, clock: str | None) -> TableLike:
    """Plain numbers are taken to be on it already."""
    own = clock_of(times)
    if own is None and clock and clock != DAYS and not clock.startswith(_SCALE):
        column = only_column(times)
        if column.dtype.kind == "m":
            from astropy import units

            return converted("X", (column / pd.Timedelta(days=1)).to_numpy() * units.day, clock)
    if own is None or clock is None or own == clock:
        return times
    if own.startswith(_SCALE) != clock.startswith(_SCALE):
        raise ValueError(f"X has times in {own!r}, but those of the fit were in {clock!r}")
    if own.startswith(_SCALE):
        return getattr(times, clock.removeprefix(_SCALE))
    return converted("X", times.to(DAYS) if hasattr(times, "jd") else times, clock)


def unit_of(clock: str | None, has_days: bool) -> str | None:
    return DAYS if has_days or (clock or "").startswith(_SCALE) else clock


def has_unit(value: object) -> bool:
    return _is_astropys(value) and clock_of(value) is not None


def converted(name: str, value: Any, unit: str | None, power: int = 1) -> Any:
    """An Astropy quantity or column as numbers in this power of a unit. Anything else stays."""
    if not has_unit(value):
        return value
    if unit is None:
        raise ValueError(f"{name} has a unit, but the times are plain numbers. Give it in theirs.")
    value = value.to(DAYS) if hasattr(value, "jd") else value
    try:
        factor = value.unit.to(unit if power == 1 else f"1 / ({unit})")
    except ValueError:
        raise ValueError(f"{name} is in {value.unit}, which does not suit {unit}") from None
    plain = np.asarray(getattr(value, "unmasked", value), float) * factor
    return np.ma.array(plain, mask=getattr(value, "mask", False)) if plain.ndim else float(plain)


def _is_astropys(value: object) -> bool:
    return type(value).__module__.startswith("astropy.") and not hasattr(value, "colnames")
