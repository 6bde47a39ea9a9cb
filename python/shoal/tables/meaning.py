"""What a column's values mean, beyond its kind. The schema records it once, in training.

`Schema.code`, the commands' `Cells` and each export all read later values by this one record.
"""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from shoal._checks import State

DAYS = "days"  # the unit of durations and of times of day
MISSING = frozenset(("", "?", ".", "na", "n/a", "#n/a", "nan", "null"))  # among numbers or dates
# The texts that pandas.read_csv turns into NaN by default, but for the empty one.
MISSING_TO_PANDAS = frozenset(
    [
        "#N/A",
        "#N/A N/A",
        "#NA",
        "-1.#IND",
        "-1.#QNAN",
        "-NaN",
        "-nan",
        "1.#IND",
        "1.#QNAN",
        "<NA>",
        "N/A",
        "NA",
        "NULL",
        "NaN",
        "None",
        "n/a",
        "nan",
        "null",
    ]
)
# A level or a spelling in no more rows than this has no effect of its own to learn.
MOST_RARE_ROWS = 2
LAST_DAY = 2_932_897  # The year 9999 ends so many days after 1970.
_LEAST_REACH = 3653  # ten years, in days
_LAST_UNRECORDED_DAY = 100_000


@dataclass(frozen=True)
class Meaning:
    """The defaults are those of a column that says nothing of itself.

    Attributes
    ----------
    zone : str or None
        The time zone on whose clock dates are read.
    offsets : tuple or None
        For dates that had offsets but no zone: the least and the greatest, in seconds ahead of UTC.
    span : tuple or None
        The first and the last date, in days since 1970, or the range of numbers with a unit.
    day_first : bool or None
        How dates such as 01/02/2024 were read, if there were any.
    date_format : str or None
        As for `strftime`, if the user gave one.
    unit : str or None
        Such as "%", "kg" or "days", or "" for none. It is None in files that did not record it.
    has_marks : bool
        Whether numbers came with more than digits and a point, as "1,200" does.
    missing : list of str
        Further codes for a missing value.
    is_ordered : bool
        Whether a category's levels are in an order of their own.
    spellings : dict
        Other texts that stand for a level.
    ignores_case : bool or None
        Whether a level may come in any letter case. With None, only a command's file may do so.
    pooled_share : float
        The share of the training rows whose level was too rare to keep.
    """

    zone: str | None = None
    offsets: tuple[float, float] | None = None
    span: tuple[float, float] | None = None
    day_first: bool | None = None
    date_format: str | None = None
    unit: str | None = ""
    has_marks: bool = False
    missing: list[str] = field(default_factory=list)
    is_ordered: bool = False
    spellings: dict[str, str] = field(default_factory=dict)
    ignores_case: bool | None = None
    pooled_share: float = 0.0

    def __or__(self, other: "Meaning") -> Self:
        """With all that the other says too. Their codes and spellings are joined."""
        said: State = {
            name: value for name, value in vars(other).items() if value != vars(PLAIN)[name]
        }
        said["missing"] = list(dict.fromkeys(self.missing + other.missing))
        said["spellings"] = self.spellings | other.spellings
        return replace(self, **said)

    @property
    def missing_numbers(self) -> list[float]:
        return [float(code) for code in self.missing if re.fullmatch(r"[-+]?\d+(\.\d*)?", code)]

    @property
    def missing_texts(self) -> list[str]:
        """A whole number may also be written with a point."""
        whole = [int(code) for code in self.missing_numbers if code.is_integer()]
        return [*self.missing, *(text for code in whole for text in (f"{code}", f"{code}.0"))]

    def gaps(self, levels: Iterable[str]) -> set[str]:
        """The cells that are a missing value in a later file, for a category with these levels."""
        return {"", "?", *MISSING_TO_PANDAS, *self.missing_texts} - {*levels, *self.spellings}

    def folds(self, levels: Collection[str]) -> bool:
        """Whether a cell in another letter case finds its level among these."""
        return self.ignores_case is not False and len(set(map(folded, levels))) == len(levels)

    @property
    def most_bare(self) -> float:
        """A larger number without the unit must be in another one, as 12 is beside 12%."""
        if self.span is None:
            return LAST_DAY if self.unit == DAYS else math.inf
        return 10 * max(map(abs, self.span)) or math.inf

    @property
    def days(self) -> tuple[float, float]:
        """The bare numbers that pass for days since 1970, and not for 20240131 or a serial."""
        if self.span is None:
            return -_LAST_UNRECORDED_DAY, _LAST_UNRECORDED_DAY
        first, last = self.span
        reach = max(last - first, _LEAST_REACH)
        return first - reach, last + reach

    @property
    def local_offsets(self) -> tuple[float, float] | None:
        """The offsets of dates that are on the training clock, if its zone is not known.

        Summer time moves a single one by an hour. A date in UTC may just have been converted, so
        the range reaches 0 only if training did, and +00:00 alone may be UTC's as well as London's.
        """
        if self.offsets is None or self.offsets[0] < self.offsets[1] or self.offsets == (0, 0):
            return self.offsets
        least, most = self.offsets[0] - 3600, self.offsets[0] + 3600
        return (max(least, 1), most) if self.offsets[0] > 0 else (least, min(most, -1))


PLAIN = Meaning()


def folded(text: str) -> str:
    """What the spellings of one word share, whatever their case, width or full stop."""
    return unicodedata.normalize("NFKC", text).lower().rstrip(".")
