"""Answers on ordered scales as int8 levels: counted from 1, with 0 for a missing answer."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal._text import listed
from shoal.tables import spins, usual_scales
from shoal.tables.frames import Table
from shoal.tables.spins import Level, Spellings, level_of, listed_levels

MOST_LEVELS = 21

# Codes for a missing answer, such as 7, 9, 77, 98, -1 or -99.
_CODE = re.compile(r"[789]|9+[6-9]|7{2,}|8{2,}|-[1-9]|-9+[6-9]|-7{2,}|-8{2,}|-?9{2,}\.9+")


def scale_of(name: Hashable, column: Spellings) -> list[Hashable]:
    """A column's levels, lowest first. They depend on no other column.

    They include any that nobody chose between two numbers, or of an ordered category.
    """
    seen = set(column.first)
    if not seen:
        raise ValueError(f"S has no values in column {name!r}")
    if max(len(seen), len(column.order)) > MOST_LEVELS:
        raise _too_long(name)
    if seen <= set(column.order):
        order = [level for level in column.order if level is not None]
    elif not any(isinstance(level, str) for level in seen):
        order = [*_number_scale(name, np.sort(np.array(list(seen), float)))]
    else:
        order = _word_scale(name, column)
    return [spelling(level, column) for level in order]


def read_levels(table: Table, scales: Sequence[list[Hashable]], names: Sequence[Hashable]) -> Array:
    """The levels of a table from `as_spin_table`. An answer that is off its scale is an error."""
    found = np.empty(table.shape, np.int8)
    for place, column in enumerate(spins.each_column(table)):
        steps = {_key(level_of(level)): step for step, level in enumerate(scales[place], 1)}
        codes, distinct = pd.factorize(column)
        levels = [_key(level_of(value)) for value in distinct]
        strange = [level for level in levels if level is not None and level not in steps]
        if strange:
            raise ValueError(
                f"column {names[place]!r} holds {listed_levels(strange)}, but its scale in the "
                f"fit was {listed(scales[place])}. To allow answers that nobody gave in training, "
                "fit columns that are ordered pandas categories."
            )
        # The code of a missing value is -1, which picks the final 0.
        found[:, place] = np.array([*(steps.get(level, 0) for level in levels), 0])[codes]
    return found


def _key(level: Level | None) -> Level | None:
    """Steps such as 0.1 are rounded, so that a computed level equals a typed one."""
    return float(f"{level:.6g}") if isinstance(level, float) and level % 1 else level


def spelling(level: Level, column: Spellings) -> Hashable:
    if isinstance(level, float):
        return int(level) if level % 1 == 0 else _key(level)
    value = column.first.get(level, level)
    return value.strip() if isinstance(value, str) else level


def equal_steps(numbers: Array) -> Array | None:
    """The scale that has all these ascending numbers, if it is no longer than a rating may be."""
    if len(numbers) == 1:
        return numbers
    if len(numbers) > MOST_LEVELS:
        return None
    step = np.diff(numbers).min()
    if not (numbers % 1).any():
        step = np.gcd.reduce(np.diff(numbers).clip(max=2**62).astype(int))
    places = (numbers - numbers[0]) / step
    if places[-1] > MOST_LEVELS - 0.5 or abs(places - places.round()).max() > 1e-3:
        return None
    scale = np.linspace(numbers[0], numbers[-1], round(places[-1]) + 1)
    scale[places.round().astype(int)] = numbers
    return scale


def refuse_codes(name: Hashable, numbers: Array, *, is_rating: bool) -> None:
    """Raises if the ends of these ascending numbers look like codes for a missing answer.

    A code stands apart from the rest: by more than their range, or on a rating, by a few steps.
    """

    def are_codes(some: Array) -> bool:
        return all(_CODE.fullmatch(f"{number:.7g}") for number in some)

    for count in range(min(len(numbers) - 2, 3), 0, -1):
        for codes, rest in (np.split(numbers, [count]), np.split(numbers, [-count])[::-1]):
            is_low = codes[0] < rest[0]
            gap = rest[0] - codes[-1] if is_low else codes[0] - rest[-1]
            is_apart = gap > np.ptp(rest) and abs(codes).min() > 9
            if is_low and codes[-1] < 0 <= rest[0]:
                is_apart |= gap > 1 and (rest[0] >= 1 or codes[-1] <= -7)
            elif is_rating and not is_low and codes[0] <= 9 and (np.diff(rest) == 1).any():
                is_apart |= gap > 10 - codes[0]  # A 7 needs three empty steps, and a 9 just one.
            if is_apart and (codes[-1] < 0 or not is_low) and are_codes(codes):
                raise ValueError(
                    f"column {name!r} holds {listed_levels(codes.tolist())}, apart from its other "
                    f"values of {rest[0]:g} to {rest[-1]:g}. If that marks a missing answer, "
                    "name it as missing, or replace it by NaN. Otherwise make the column an "
                    "ordered category, or give its kind as a count."
                )


def _number_scale(name: Hashable, numbers: Array) -> list[float]:
    """Equal steps from the column's lowest value to its highest."""
    holding = f"column {name!r} holds {listed_levels(numbers.tolist())}"
    if not np.isfinite(numbers).all():
        raise ValueError(f"{holding}, which is no scale")
    refuse_codes(name, numbers, is_rating=True)
    scale = equal_steps(numbers)
    if scale is None or np.diff(scale.searchsorted(numbers)).max(initial=0) > max(
        len(scale) / 2, 4
    ):
        raise ValueError(
            f"{holding}, which are not the equal steps of a scale of up to {MOST_LEVELS} levels. "
            "Round them, replace any code for a missing answer by NaN, or make the column an "
            "ordered category."
        )
    return scale.tolist()


def _word_scale(name: Hashable, column: Spellings) -> list[Level]:
    own = frozenset(column.first)
    if order := usual_scales.in_order(own) or (len(own) == 1 and list(own)):
        return order
    known = spins.learn_words([column]).get(0) or spins.signs_of(None)
    if own <= known.keys() and len({known[word] for word in own}) == len(own):
        return sorted(own, key=known.__getitem__)
    raise ValueError(
        f"column {name!r} holds {listed_levels(sorted(own, key=str))}, whose order is not known. "
        "Give numbers or an ordered pandas category, with NaN for a missing answer."
    )


def _too_long(name: Hashable) -> ValueError:
    return ValueError(
        f"column {name!r} has over {MOST_LEVELS} levels, so it is no rating scale. Leave it out, "
        "or cut it into a few steps."
    )
