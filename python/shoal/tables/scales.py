"""Answers on ordered scales as int8 levels: counted from 1, with 0 for a missing answer."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal._text import listed
from shoal.tables import spins
from shoal.tables.frames import Table
from shoal.tables.spins import Level, Spellings, level_of, listed_levels

MOST_LEVELS = 21

# Words that say their own order. A column may use any of one scale's words. Each alternative
# wording of a step is separated by a bar.
_USUAL_SCALES = (
    (
        "strongly disagree",
        "disagree",
        "somewhat disagree|slightly disagree",
        "neutral|undecided|neither agree nor disagree",
        "somewhat agree|slightly agree",
        "agree",
        "strongly agree",
    ),
    (
        "very dissatisfied",
        "dissatisfied",
        "neutral|neither satisfied nor dissatisfied",
        "satisfied",
        "very satisfied",
    ),
    (
        "very inaccurate",
        "moderately inaccurate",
        "slightly inaccurate",
        "neither accurate nor inaccurate",
        "slightly accurate",
        "moderately accurate",
        "very accurate",
    ),
    ("never", "almost never", "rarely|seldom", "sometimes", "often", "very often", "always"),
    ("not at all", "a little|a little bit|slightly", "moderately", "quite a bit", "extremely"),
    ("not at all", "several days", "more than half the days", "nearly every day"),
    ("very poor", "poor", "fair", "good", "very good", "excellent"),
    ("very low", "low", "medium|moderate", "high", "very high"),
    ("none", "mild", "moderate", "severe", "very severe"),
)


def learn_levels(spellings: list[Spellings], names: Sequence[Hashable]) -> list[list[Hashable]]:
    """Each column's levels, lowest first. They include any that the scale has and nobody chose."""
    seen = [set(column.first) for column in spellings]
    two_valued = spins.learn_words(spellings)
    learned = []
    for place, (name, column) in enumerate(zip(names, spellings, strict=True)):
        if not column.first:
            raise ValueError(f"S has no values in column {name!r}")
        if max(len(column.first), len(column.order)) > MOST_LEVELS:
            raise _too_long(name)
        if seen[place] <= set(column.order):
            order = [level for level in column.order if level is not None]
        elif not any(isinstance(level, str) for level in column.first):
            order = [*_number_scale(name, seen[place], seen)]
        else:
            order = _word_scale(name, seen[place], seen, two_valued.get(place))
        learned.append([_spelling(level, column) for level in order])
    return learned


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


def _spelling(level: Level, column: Spellings) -> Hashable:
    if isinstance(level, float):
        return int(level) if level % 1 == 0 else _key(level)
    value = column.first.get(level, level)
    return value.strip() if isinstance(value, str) else level


def _number_scale(name: Hashable, own: set[Level], everyone: list[set[Level]]) -> list[float]:
    """Equal steps from the column's lowest value to its highest.

    The step is the column's smallest. If another column has all its values and more, as when
    nobody here chose 2 or 4 out of five, it is that column's.
    """
    numbers = np.sort(np.array(list(own), float))
    holding = f"column {name!r} holds {listed_levels(numbers.tolist())}"
    if not np.isfinite(numbers).all():
        raise ValueError(f"{holding}, which is no scale")
    if len(numbers) == 1 or own == {-1.0, 1.0}:
        return numbers.tolist()
    wider = [
        np.sort(np.array(list(other), float))
        for other in everyone
        if own <= other and len(other) <= MOST_LEVELS and not any(isinstance(v, str) for v in other)
    ]
    step = min(np.diff(other).min() for other in wider)
    if not (numbers % 1).any() and step % 1 == 0:
        step = np.gcd.reduce(np.r_[step, np.diff(numbers)].clip(max=2**62).astype(int))
    places = (numbers - numbers[0]) / step
    if abs(places - places.round()).max() > 1e-3:
        raise ValueError(
            f"{holding}, which are not the equal steps of a "
            "scale. Round them, or make the column an ordered category."
        )

    anywhere = {_key(level) for column in everyone for level in column}
    for below, above, n_steps in zip(numbers, numbers[1:], np.diff(places.round()), strict=False):
        skipped = below + step * np.arange(1, min(n_steps, MOST_LEVELS))
        if sum(_key(level) not in anywhere for level in skipped.tolist()) >= 2:
            raise ValueError(
                f"{holding}, and no column holds the steps "
                f"from {below:g} to {above:g}. If a code such as 9 or -9 marks a missing answer, "
                "replace it by NaN. Otherwise make the column an ordered category."
            )
    if round(places[-1]) >= MOST_LEVELS:
        raise _too_long(name)
    scale = np.linspace(numbers[0], numbers[-1], round(places[-1]) + 1)
    scale[places.round().astype(int)] = numbers
    return scale.tolist()


def _word_scale(
    name: Hashable, own: set[Level], everyone: list[set[Level]], signs: spins.Words | None
) -> list[Level]:
    for scale in _USUAL_SCALES:
        steps = {word: step for step, words in enumerate(scale) for word in words.split("|")}
        if own <= steps.keys() and len({steps[str(word)] for word in own}) == len(own):
            # A step that this column skips counts if another column on the same scale has it.
            offered = {
                steps[str(word)]: word
                for column in [*everyone, own]
                if column <= steps.keys()
                for word in column
            }
            used = [steps[str(word)] for word in own]
            return [offered[step] for step in sorted(offered) if min(used) <= step <= max(used)]
    known = signs or spins.signs_of(None)
    if len(own) == 1 or (own <= known.keys() and len({known[word] for word in own}) == len(own)):
        return sorted(own, key=lambda word: known.get(word, 0))
    raise ValueError(
        f"column {name!r} holds {listed_levels(sorted(own, key=str))}, whose order is not known. "
        "Give numbers or an ordered pandas category, with NaN for a missing answer."
    )


def _too_long(name: Hashable) -> ValueError:
    return ValueError(
        f"column {name!r} has over {MOST_LEVELS} levels, so it is no rating scale. Leave it out, "
        "or cut it into a few steps."
    )
