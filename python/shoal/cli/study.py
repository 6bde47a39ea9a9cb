"""A survey file as the columns, covariates, weights and groups of a network study."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

import numpy as np
import pandas as pd

from shoal import IsingModel, MixedGraphicalModel, OrdinalModel
from shoal._checks import Arguments, Array, check_choice
from shoal._text import listed
from shoal._warnings import warn
from shoal.mrf.kinds import Column, ColumnKind, as_numbers
from shoal.tables import missing_codes
from shoal.tables.meaning import MISSING
from shoal.tables.scales import MOST_LEVELS
from shoal.tables.source import read_spin_cells
from shoal.tables.text.cells import Cells
from shoal.tables.text.sheet import Hints, Sheet

Network = IsingModel | OrdinalModel | MixedGraphicalModel


@dataclass(frozen=True)
class Choices:
    """What the user has said of the columns. A name may be a pattern, such as DPQ*."""

    columns: Sequence[str]
    drop: Sequence[str]
    covariates: Sequence[str]
    kinds: Sequence[str]  # each is NAME=KIND
    communities: Sequence[str]  # each is TITLE=NAME
    codes: Sequence[str]  # for a missing value. Each is CODE, or NAME=CODE.
    weight: str | None
    group: str | None


@dataclass(frozen=True)
class Study:
    table: pd.DataFrame  # the nodes, and then the covariates
    covariates: list[str]
    columns: list[Column]
    has_given_kinds: bool
    communities: dict[Hashable, Hashable]  # by node
    weights: pd.Series | None
    groups: dict[str, Array]  # each one's rows, by its title
    left_out: dict[str, str]  # with the reason

    @classmethod
    def of(cls, sheet: Sheet, choices: Choices) -> Self:
        covariates = _matches(sheet, choices.covariates)
        roles = [name for name in (choices.weight, choices.group) if name is not None]
        gone = {*_matches(sheet, [*choices.drop, *roles]), *covariates}
        nodes = _matches(sheet, choices.columns) if choices.columns else sheet.others([])
        places = [*(place for place in nodes if place not in gone), *covariates]
        kinds: dict[str, ColumnKind] = {}
        for pattern, kind in _assignments("--kind", "COLUMN=KIND", choices.kinds):
            check_choice("--kind", kind.lower(), [each.value for each in ColumnKind])
            kinds |= {sheet.names[k]: ColumnKind(kind.lower()) for k in _matches(sheet, [pattern])}

        named = [code.rpartition("=") for code in choices.codes]
        own_codes = [
            (sheet.names[k], code)
            for names, _, code in named
            if names
            for k in _matches(sheet, [names])
        ]
        sheet = sheet.as_told(Hints(meaning=sheet.meaning, missing=own_codes))
        given, shared = (
            dict(read_spin_cells(sheet, places).items()),
            [code for names, _, code in named if not names],
        )
        codes = missing_codes.of_each(given, shared)
        table = pd.DataFrame(
            {name: missing_codes.masked(own, codes.get(name, [])) for name, own in given.items()}
        )
        left_out = {}
        for place in [] if choices.columns else places[: len(places) - len(covariates)]:
            name = sheet.names[place]
            if name not in kinds and (reason := _flaw(Cells(sheet, place), table[name])):
                left_out[name] = reason
        table = table.drop(columns=list(left_out))
        if table.shape[1] - len(covariates) < 2:
            raise ValueError("a network needs two columns or more. Name them with --column.")
        communities: dict[Hashable, Hashable] = {
            sheet.names[place]: title
            for title, pattern in _assignments("--community", "TITLE=COLUMN", choices.communities)
            for place in _matches(sheet, [pattern])
            if sheet.names[place] in table and place not in covariates
        }
        return cls(
            table=table,
            covariates=[sheet.names[place] for place in covariates],
            columns=[Column.learn(name, own, kinds.get(name)) for name, own in table.items()],
            has_given_kinds=bool(kinds),
            communities=communities,
            weights=None if choices.weight is None else _weights(sheet, choices.weight),
            groups={} if choices.group is None else two_groups(sheet, choices.group, shared),
            left_out=left_out,
        )

    def model(self, **settings: object) -> Network:
        """The simplest one that suits the columns."""
        kinds = {column.name: column.kind.value for column in self.columns}
        arguments: Arguments = settings | {"weighting": "relative"}
        is_plain = set(kinds.values()) <= {"binary", "ordinal"} and not self.has_given_kinds
        if self.covariates or not is_plain:
            return MixedGraphicalModel(kinds=kinds, covariates=self.covariates or None, **arguments)
        kind = IsingModel if set(kinds.values()) == {"binary"} else OrdinalModel
        return kind("pseudolikelihood", **arguments)


def two_groups(sheet: Sheet, column: str, codes: Sequence[str] = ()) -> dict[str, Array]:
    """Which rows are in each of the two groups that this column marks, by a title."""
    cells = Cells(sheet, sheet.find(column))
    labels = cells.texts()
    names = sorted({label for label in labels if label and label.lower() not in MISSING} - {*codes})
    if len(names) != 2:
        raise ValueError(
            f"--compare needs two groups, but column {cells.name!r} holds {listed(names) or 'none'}"
        )
    groups = {f"{cells.name} = {name}": labels == name for name in names}
    if n_left := len(labels) - sum(map(np.count_nonzero, groups.values())):
        warn(f"The comparison leaves out {n_left:,} rows that have no {cells.name!r}.")
    return groups


def _matches(sheet: Sheet, patterns: Sequence[str]) -> list[int]:
    """Each is a column's name, or else patterns or names with commas between them."""
    places: list[int] = []
    for given in patterns:
        for pattern in [given] if given in sheet.names else map(str.strip, given.split(",")):
            names = enumerate(sheet.names)
            alike = [k for k, name in names if fnmatchcase(name.lower(), pattern.lower())]
            is_pattern = pattern not in sheet.names and alike and set(pattern) & set("*?[")
            places += alike if is_pattern else [sheet.find(pattern)]
    return list(dict.fromkeys(places))


def _assignments(option: str, form: str, texts: Sequence[str]) -> list[tuple[str, str]]:
    if strange := [text for text in texts if "=" not in text]:
        raise ValueError(f"{option} takes {form}, not {strange[0]!r}")
    return [(left.strip(), right.strip()) for left, _, right in (t.rpartition("=") for t in texts)]


def _flaw(cells: Cells, values: pd.Series) -> str | None:
    """Why a column that nobody named is no node."""
    numbers, n_distinct = as_numbers(values), values.nunique()
    if cells.kind() == "date":
        return "dates"
    if n_distinct < 2:
        return "constant" if n_distinct else "empty"
    if n_distinct > MOST_LEVELS and numbers is None:
        return "free text, or names"
    is_rising = numbers is not None and (np.diff(numbers) > 0).all() and not (numbers % 1).any()
    return "row numbers" if is_rising and n_distinct > MOST_LEVELS else None


def _weights(sheet: Sheet, column: str) -> pd.Series:
    cells = Cells(sheet, sheet.find(column))
    weights = pd.Series(cells.numbers(), name=cells.name)
    if (weights < 0).any():
        row = sheet.rows[(weights < 0).argmax()]
        raise ValueError(f"column {cells.name!r} has a negative weight in row {row:,}")
    if n_lacking := weights.isna().sum():
        warn(f"{n_lacking:,} rows have no {cells.name!r}, and are left out.")
    return weights.fillna(0)
