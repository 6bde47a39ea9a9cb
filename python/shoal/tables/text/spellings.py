"""Which cells of a column of text are spellings of one level."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence

from shoal._warnings import warn
from shoal.tables.meaning import MISSING, MOST_RARE_ROWS, Meaning, folded

TRUTHS = dict.fromkeys(("yes", "y", "true", "t", "1"), 1.0) | dict.fromkeys(
    ("no", "n", "false", "f", "0"), 0.0
)


def tidied(cell: str) -> str:
    return unicodedata.normalize("NFC", " ".join(cell.split()))


def are_truths(cells: Iterable[str]) -> bool:
    """Whether each is a yes, a no or missing. Letters such as f, n and t are three categories."""
    words = {cell.lower() for cell in cells} - MISSING
    return bool(words) and words <= TRUTHS.keys() and not ({*"fn"} <= words or {*"ty"} <= words)


def _values(cells: Collection[str], decimal: str | None) -> dict[str, str | float]:
    """What each cell says: Y is yes, and 7.0 is 7, but 007 is not."""
    if are_truths(cells):
        return {cell: TRUTHS.get(cell.lower(), cell) for cell in cells}
    whole = re.compile(rf"(-?(?:0|[1-9]\d*))(?:[{decimal or '.'}]0+)?")
    return {cell: match[1] if (match := whole.fullmatch(cell)) else cell for cell in cells}


def learn_spellings(name: str, sizes: Counter[str], said: Meaning, decimal: str | None) -> Meaning:
    """Letter case tells levels apart, unless it differs only in a stray row or two of a word."""
    values, usual, alike = _values(sizes, decimal), dict[object, str](), defaultdict(list)
    for cell, _ in sizes.most_common():
        if usual.setdefault(values[cell], cell) == cell:
            alike[folded(cell)].append(cell)
    groups = [group for group in alike.values() if len(group) > 1]
    merged = groups if said.ignores_case else []
    if said.ignores_case is None and groups:
        if all(sizes[group[1]] <= MOST_RARE_ROWS for group in groups):
            merged = [own for own in groups if sizes[own[0]] > MOST_RARE_ROWS and len(own[0]) > 2]
        first, second, *_ = (merged or groups)[0]
        verdict = "one level, unless you pass --keep" if merged else "two, unless you pass --ignore"
        warn(f"In column {name!r}, {first!r} and {second!r} are {verdict}-case.")
    usual |= {values[cell]: first for first, *others in merged for cell in others}
    return Meaning(
        spellings={cell: usual[values[cell]] for cell in sizes if usual[values[cell]] != cell},
        ignores_case=said.ignores_case is not False and len(merged) == len(groups),
    )


def find_levels(
    cells: list[str], levels: Sequence[Hashable], meaning: Meaning, decimal: str | None
) -> list[Hashable]:
    """Each cell's level, or None if it is missing, or else the cell itself."""
    exact = {tidied(str(level)): level for level in levels}
    exact |= {cell: exact[own] for cell, own in meaning.spellings.items() if own in exact} | exact
    values = _values({*exact, *cells}, decimal)
    by_value = {values[text]: level for text, level in exact.items()}
    folds = meaning.folds([str(level) for level in levels])
    by_fold = {folded(text): level for text, level in exact.items() if folds}
    exact |= dict.fromkeys(meaning.gaps(exact))
    return [
        exact.get(cell, by_value.get(values[cell], by_fold.get(folded(cell), cell)))
        for cell in cells
    ]
