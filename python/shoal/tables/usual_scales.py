"""The words of common rating scales, which say their own order."""

from collections.abc import Collection

# A column may use any of one scale's words. A bar separates the wordings of one step.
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
_STEPS = [
    {word: step for step, words in enumerate(scale) for word in words.split("|")}
    for scale in _USUAL_SCALES
]


def in_order(levels: Collection[float | str]) -> list[float | str]:
    """The levels, lowest first, if they are different steps of one scale. Otherwise none."""
    for steps in _STEPS:
        if len({steps.get(str(level)) for level in levels} - {None}) == len(levels):
            return sorted(levels, key=lambda level: steps[str(level)])
    return []


def off_scale(levels: Collection[float | str]) -> set[float | str]:
    """Those that are not on a scale which has most of the levels, and at least three."""
    for steps in _STEPS:
        others = {level for level in levels if level not in steps}
        if len(levels) - len(others) >= max(3, len(others) + 1):
            return others
    return set()
