"""The codes that a user names for a missing value, such as 9 or "refused"."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

from shoal._text import listed
from shoal._warnings import warn
from shoal.tables.spins import level_of

# For all columns, or for each of some.
Codes: TypeAlias = Hashable | Iterable[Hashable] | Mapping[Hashable, Hashable | Iterable[Hashable]]


def of_each(
    columns: Mapping[Hashable, pd.Series], codes: Codes | None
) -> dict[Hashable, list[Hashable]]:
    """A code for all columns spares one that has other numbers on both sides of it, as ages do."""
    if isinstance(codes, Mapping):
        if strange := [name for name in codes if name not in columns]:
            raise ValueError(f"missing names {listed(strange)}, which is no column")
        return {name: as_list(own) for name, own in codes.items()}
    given, found, spared, adjacent = as_list(codes), {}, [], []
    for name, column in columns.items() if given else ():
        numbers = pd.to_numeric(masked(column, given).astype(object), errors="coerce")
        low, high = numbers.min(), numbers.max()
        inside = [
            code for code in given if isinstance(at := level_of(code), float) and low < at < high
        ]
        found[name] = [code for code in given if code not in inside]
        if masked(column, inside).count() < column.count():
            spared.append(name)
        if masked(column, [high + 1]).count() < column.count() and high + 1 in map(level_of, given):
            adjacent.append(name)
    if spared:
        warn(
            f"In {listed(spared)}, a code for missing lies among other values, and is kept as a "
            "value. To overrule that, name the codes column by column."
        )
    if adjacent:
        warn(
            f"In {listed(adjacent)}, a code for missing comes straight after the other values. If "
            "it is a real answer there, name the codes column by column."
        )
    return found


def masked(column: pd.Series, codes: list[Hashable]) -> pd.Series:
    """With NaN for each code, in any spelling. An ordered category loses those levels too."""
    if not codes:
        return column
    levels = {level_of(code) for code in codes}
    if isinstance(column.dtype, pd.CategoricalDtype):
        gone = [level for level in column.dtype.categories if level_of(level) in levels]
        return column.cat.remove_categories(gone)
    if column.dtype.kind in "iuf":
        return column.mask(column.isin([level for level in levels if isinstance(level, float)]))
    places, distinct = pd.factorize(column)
    return column.mask(np.array([*(level_of(each) in levels for each in distinct), False])[places])


def as_list(codes: object) -> list[Hashable]:
    if codes is None:
        return []
    given = [codes] if isinstance(codes, str) or not isinstance(codes, Iterable) else codes
    return [code.item() if isinstance(code, np.generic) else code for code in given]
