"""One column of a mixed network: its kind, and how its values become codes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats
from scipy.linalg import helmert
from scipy.optimize import brentq

from shoal._checks import Array
from shoal._text import listed
from shoal.tables import scales, spins, usual_scales
from shoal.tables.scales import MOST_LEVELS

_LONGEST_RATING = 11  # levels, as from 0 to 10. A longer, skewed column is a count.
_LEAST_SKEW = 0.5
_LARGEST_COUNT = 30  # that is inferred. The levels of a larger one would be far from linear in it.
_LINEAR = 1e12  # the unit of a count that is not compressed


class ColumnKind(StrEnum):
    BINARY = "binary"
    ORDINAL = "ordinal"
    NOMINAL = "nominal"
    CONTINUOUS = "continuous"
    COUNT = "count"


@dataclass(frozen=True)
class Column:
    """A code is a level counted from 1, or for a continuous column, (value - origin) / unit.

    A count's level is 1 + unit * log(1 + (value - origin) / unit), rounded. Small counts so keep
    levels of their own, and the unit gives the largest one the last level.
    """

    name: Hashable
    kind: ColumnKind
    n_levels: int
    levels: list[Hashable] = field(default_factory=list)  # unless it is continuous or a count
    origin: float = 0.0
    unit: float = 1.0

    @classmethod
    def learn(cls, name: Hashable, values: pd.Series, kind: ColumnKind | None) -> Self:
        """Infers the kind if it is None."""
        if values.dtype.kind in "Mm":
            raise ValueError(f"column {name!r} holds times. Leave it out, or make it a number.")
        numbers, spellings = as_numbers(values), spins.all_spellings(values.to_frame())[0]
        if not spellings.first:
            raise ValueError(f"S has no values in column {name!r}")
        is_category = isinstance(values.dtype, pd.CategoricalDtype)
        if numbers is not None:
            numbers = numbers[~np.isnan(numbers)]
            if np.isinf(numbers).any():
                raise ValueError(f"column {name!r} holds an infinite value")
        if kind is None and (numbers is None or is_category):
            kind = _kind_of_words(name, spellings)
        elif numbers is not None and not is_category:
            kind = _kind_of_numbers(name, numbers, kind)
        if kind in (ColumnKind.CONTINUOUS, ColumnKind.COUNT):
            return cls._of_amounts(name, kind, numbers)
        assert kind is not None
        levels = _levels(name, kind, spellings)
        return cls(name, kind, len(levels), levels)

    @classmethod
    def _of_amounts(cls, name: Hashable, kind: ColumnKind, numbers: Array | None) -> Self:
        if numbers is None:
            raise ValueError(f"column {name!r} is {kind}, but holds words")
        least, reach = float(numbers.min()), float(np.ptp(numbers))
        if kind is ColumnKind.CONTINUOUS:
            unit = reach * float(((numbers - least) / reach).std()) if reach else 1.0
            return cls(name, kind, 0, origin=float(numbers.mean()), unit=unit)
        if least < 0 or (numbers % 1).any():
            raise ValueError(f"column {name!r} is a count, but holds fractions or negative numbers")
        top = MOST_LEVELS - 1
        if reach <= top:
            return cls(name, kind, int(reach) + 1, origin=least, unit=_LINEAR)
        unit = brentq(lambda unit: unit * np.log1p(reach / unit) - top, 1e-3, 1e4)
        return cls(name, kind, MOST_LEVELS, origin=least, unit=unit)

    @property
    def width(self) -> int:
        """The number of its statistics."""
        return max(self.n_levels - 1, 1) if self.kind is ColumnKind.NOMINAL else 1

    def code(self, values: pd.Series) -> Array:
        if self.levels:
            return scales.read_levels(values.to_frame(), [self.levels], [self.name])[:, 0] + 0.0
        if (numbers := as_numbers(values)) is None:
            raise ValueError(f"column {self.name!r} is {self.kind}, but holds words")
        codes = (numbers - self.origin) / self.unit
        if self.kind is ColumnKind.COUNT:
            codes = 1 + (self.unit * np.log1p(codes.clip(0))).round().clip(max=self.n_levels - 1)
        return np.nan_to_num(np.where(codes == 0, 1e-300, codes))  # 0 is a missing value.

    def scores(self, codes: Array) -> Array:
        """Statistics by levels: centred, and in the deviations of these codes.

        A rare level would then have a large score, which a ridge could not hold. So no step is
        longer than that of a spin, which is 2.
        """
        if not self.n_levels:
            return np.zeros((1, 0))
        shares = np.bincount(codes.astype(np.intp), minlength=self.n_levels + 1)[1:]
        shares = shares / max(shares.sum(), 1)
        # Helmert's contrasts are orthonormal, so that no level is special.
        scores = helmert(self.n_levels) if self.width > 1 else np.arange(self.n_levels)[None] + 0.0
        scores = scores - (scores @ shares)[:, None]
        deviation = np.sqrt((scores**2 @ shares).mean())
        return scores / max(deviation, 0.5 if self.width == 1 else self.n_levels**-0.5)


def as_numbers(values: pd.Series) -> Array | None:
    """With NaN for a missing value. None if any is a word."""
    if values.dtype.kind in "biuf":
        return values.to_numpy(float, na_value=np.nan)
    places, distinct = pd.factorize(values)
    levels = [spins.level_of(value) for value in distinct]
    if any(isinstance(level, str) for level in levels):
        return None
    return np.array([*levels, None], float)[places]


def _kind_of_numbers(name: Hashable, numbers: Array, given: ColumnKind | None) -> ColumnKind:
    distinct = np.unique(numbers)
    if given is not ColumnKind.NOMINAL:
        is_amount = given in (ColumnKind.CONTINUOUS, ColumnKind.COUNT)
        scales.refuse_codes(name, distinct, is_rating=not is_amount)
    if given is not None:
        return given
    if len(distinct) <= 2:
        return ColumnKind.BINARY
    steps = scales.equal_steps(distinct)
    if steps is not None and len(steps) <= _LONGEST_RATING:
        return ColumnKind.ORDINAL
    is_whole = distinct[0] in (0, 1) and distinct[-1] <= _LARGEST_COUNT and not (distinct % 1).any()
    if is_whole and stats.skew(numbers) > _LEAST_SKEW:
        return ColumnKind.COUNT
    return ColumnKind.CONTINUOUS if steps is None else ColumnKind.ORDINAL


def _kind_of_words(name: Hashable, spellings: spins.Spellings) -> ColumnKind:
    levels = set(spellings.first)
    if len(levels) <= 2:
        return ColumnKind.BINARY
    if spellings.order or usual_scales.in_order(levels):
        return ColumnKind.ORDINAL
    words = {level for level in levels if isinstance(level, str)}
    others = words if 0 < len(words) < len(levels) / 2 else usual_scales.off_scale(levels)
    if others:
        raise ValueError(
            f"column {name!r} looks like a scale, but for {listed(sorted(map(str, others)))}. If "
            "that is no answer, name it as missing. Otherwise give the column's kind as nominal."
        )
    return ColumnKind.NOMINAL


def _levels(name: Hashable, kind: ColumnKind, spellings: spins.Spellings) -> list[Hashable]:
    seen: Sequence[spins.Level] = sorted(spellings.first, key=lambda it: (isinstance(it, str), it))
    most = 2 if kind is ColumnKind.BINARY else MOST_LEVELS
    if len(seen) > most:
        raise ValueError(
            f"column {name!r} has over {most} different values, which is too many for a {kind} "
            "column. Leave it out, or join some of them."
        )
    if kind is ColumnKind.ORDINAL:
        numbers = [level for level in seen if not isinstance(level, str)]
        if (
            spellings.order
            or len(numbers) < len(seen)
            or scales.equal_steps(np.array(numbers)) is not None
        ):
            return scales.scale_of(name, spellings)
    elif len(seen) == 2:
        signs = spins.learn_words([spellings]).get(0) or spins.signs_of(None)
        seen = sorted(seen, key=signs.__getitem__) if signs.keys() >= set(seen) else seen
    return [scales.spelling(level, spellings) for level in seen]
