"""The points of a series, in the units of the model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.signals.times import FrequencyBand

MOST_GROUPS = 30
FEW_POINTS = 2500  # So many of a long series are enough to show its noise, or a clear cycle.
_RUN = 20

# One value in 200 is an outlier, within about five spreads. Past twenty, all are equally likely.
_OUTLIER_DENSITY = 1 / 200 / 10
# Where this share of the values lies at a floor, as with rain, the rest are a long tail.
_PILED, _SKEWED_DENSITY = 0.1, 1e-20
_LEAST_DENSITY = 1e-90
_WILD = 30  # in spreads of the central values. A value further out, such as a code, sets no scale.
_FURTHEST = 1e5  # in spreads. The filter would lose its digits in a longer jump.
_LEAST_VARIANCE = 1e-8  # The filter's own rounding is a little below this.


@dataclass(frozen=True)
class Series:
    """A point's own value is its group's centre, plus the scale times its value here."""

    times: Array  # ascending, from -0.5 to 0.5
    values: Array
    variances: Array  # of the white noise, up to a factor, with a median of 1
    groups: Array  # numbered from 0
    band: FrequencyBand
    centres: Array
    scale: float
    gains: Array  # a first guess for each group
    least_variance: float  # that of rounding
    outlier_density: float

    @classmethod
    def of(
        cls,
        times: Array,
        values: Array,
        variances: Array,
        groups: Array,
        band: FrequencyBand,
        digit: float | None = None,
    ) -> Self:
        """`values` and `variances` may be in any units. `digit` is the values' step of rounding."""
        members = [groups == group for group in range(groups.max() + 1)]
        centres = np.array([np.median(values[own]) for own in members])
        distances = values - centres[groups]
        scale = spread_of(distances) or 1e-9 * (float(abs(centres).max()) or 1.0)
        scaled = distances.clip(-_FURTHEST * scale, _FURTHEST * scale) / scale
        rounding = min((last_digit(values) if digit is None else digit) / scale, 10.0) ** 2 / 12
        return cls(
            times=times,
            values=scaled,
            variances=(variances / np.median(variances)).clip(1e-6, 1e12),
            groups=groups,
            band=band,
            centres=centres,
            scale=scale,
            gains=_gains(times, scaled, members),
            least_variance=rounding + _LEAST_VARIANCE,
            outlier_density=_SKEWED_DENSITY
            if np.mean(values == values.min()) > _PILED
            else _OUTLIER_DENSITY,
        )

    def __len__(self) -> int:
        return len(self.times)

    @property
    def is_long(self) -> bool:
        return len(self) > 2 * FEW_POINTS

    def with_light_tails(self) -> Self:
        """Only a value that is twenty deviations out can then be an outlier, or a jump."""
        return replace(self, outlier_density=_LEAST_DENSITY)

    @property
    def has_light_tails(self) -> bool:
        return self.outlier_density == _LEAST_DENSITY

    def thinned(self, count: int) -> Self:
        """About so many points, in runs from all over the record, to show all kinds of noise."""
        n_runs = -(-len(self) // _RUN)
        is_kept = np.random.default_rng(0).permutation(n_runs) < count / _RUN
        is_kept[[0, -1]] = True
        rows = np.flatnonzero(is_kept.repeat(_RUN)[: len(self)])
        parts = {
            name: getattr(self, name)[rows] for name in ("times", "values", "variances", "groups")
        }
        return replace(self, **parts)

    @cached_property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.variances))

    @cached_property
    def native(self) -> "core.Series":
        return core.Series(
            self.times,
            self.values,
            self.variances,
            self.outlier_density / (1 + (self.values / 5).clip(-4, 4) ** 2),
            self.groups,
            len(self.gains),
            self.least_variance,
            self.band.ceiling + 1,  # A fitted frequency may put its last harmonic a little higher.
        )


def spread_of(distances: Array) -> float:
    """The standard deviation of distances from a median, with 3% at each end winsorised."""
    ordered = np.sort(distances)
    n_outer = len(ordered) * 15 // 100
    if central := ordered[-1 - n_outer] / 2 - ordered[n_outer] / 2:
        ordered = ordered[abs(ordered) / _WILD <= central]
    n_outer = max(round(0.03 * len(ordered)), min(len(ordered) // 8, 2))
    low, high = ordered[n_outer], ordered[-1 - n_outer]
    inner = ordered.clip(low, high) if high > low else ordered
    unit = float(abs(inner).max()) or 1.0  # Its square might overflow, or underflow.
    return unit * float((inner / unit).std())


def without_copies(times: Array, values: Array, groups: Array) -> Array:
    """The positions of the points, less any that repeat another's time, group and value.

    Counts at one time may agree by chance. If others disagree, they are all kept. `times` ascend.
    """
    if np.diff(times).all():
        return np.arange(len(times))
    firsts = np.unique(np.column_stack([times, groups, values]), axis=0, return_index=True)[1]
    n_places = len(np.unique(np.column_stack([times, groups]), axis=0))
    is_chance = n_places < len(firsts) and 2 * len(np.unique(values)) < len(firsts)
    return np.arange(len(times)) if is_chance else np.sort(firsts)


def are_codes(values: Array) -> Array:
    """Which values are all nines, as 99.99 and -999 are, and wildly far from the rest."""
    low, middle, high = np.quantile(values, [0.15, 0.5, 0.85])
    found = abs(values / _WILD - middle / _WILD) > (high / 2 - low / 2 or np.inf)
    found[found] = [set(f"{value:.7g}") <= set("-.9") for value in values[found]]
    return found


def last_digit(values: Array) -> float:
    """The power of ten, up to 1, to which the values seem to have been rounded, or else 0."""
    sample = values[:: 1 + len(values) // 200].clip(-1e12, 1e12)
    multiples = sample * 10.0 ** np.arange(4)[:, None]
    is_whole = abs(multiples - multiples.round()) <= 1e-6 * abs(multiples).clip(max=1)
    fits = is_whole.all(axis=1)
    return 10.0 ** -int(fits.argmax()) if fits.any() else 0.0


def _gains(times: Array, values: Array, members: list[Array]) -> Array:
    """Each group's spread, drawn towards 1, and negative if it falls where the largest rises."""
    if len(members) == 1:
        return np.ones(1)
    largest, gains = max(members, key=np.count_nonzero), []
    for own in members:
        count, mine = own.sum(), values[own].clip(-3, 3)
        beside = np.interp(times[own], times[largest], values[largest].clip(-3, 3))
        is_opposed = mine @ beside < -3 * np.linalg.norm(mine * beside)
        gains.append((count * spread_of(values[own]) + 10) / (count + 10) * (-1) ** is_opposed)
    return np.array(gains)
