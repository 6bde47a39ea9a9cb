"""Checks `interactions` and `monotonic_cst` against the table's columns."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Self, TypeAlias

from shoal._checks import check_integer, is_auto
from shoal._text import listed
from shoal.tables.schema import Schema

Interactions: TypeAlias = str | int | Sequence[Sequence[Hashable]]
Monotony: TypeAlias = Mapping[Hashable, int] | Sequence[int] | None

MOST_PAIRS = 1000
_AUTO_PAIRS_A_COLUMN, _MOST_AUTO_PAIRS = 3, 32


@dataclass(frozen=True)
class Structure:
    """Which terms the model may have. Columns are given by their positions."""

    n_found_pairs: int  # how many to search for
    drops_weak_pairs: bool
    named_pairs: list[tuple[int, int]]
    signs: dict[int, int]  # for each monotone column, 1 or -1

    @classmethod
    def of(cls, interactions: Interactions, monotonic_cst: Monotony, schema: Schema) -> Self:
        signs = monotone_signs(monotonic_cst, schema)
        if is_auto(interactions):
            count = min(_AUTO_PAIRS_A_COLUMN * schema.n_columns, _MOST_AUTO_PAIRS)
            return cls(count, True, [], signs)
        if isinstance(interactions, Integral):
            return cls(check_integer("interactions", interactions, 0, MOST_PAIRS), False, [], signs)
        pairs = _pairs(interactions, schema)
        if any(schema.group_column in pair for pair in pairs):
            raise ValueError(
                f"interactions names {schema.roles.groups!r}, which holds the groups. Each group "
                "has one effect of its own, and is in no pair."
            )
        return cls(0, False, pairs, signs)


def _pairs(interactions: object, schema: Schema) -> list[tuple[int, int]]:
    rule = "interactions must be 'auto', a count, or a list of pairs of columns"
    if not _is_list(interactions):
        raise ValueError(f"{rule}, not {interactions!r}")
    assert isinstance(interactions, Iterable)
    pairs: dict[frozenset[int], tuple[int, int]] = {}
    for pair in interactions:
        if not _is_list(pair) or len(pair) != 2:
            raise ValueError(f"{rule}, but it holds {pair!r}")
        first, second = (_place("interactions", column, schema) for column in pair)
        if first == second:
            raise ValueError(f"interactions pairs {schema.describe([first])} with itself")
        pairs.setdefault(frozenset([first, second]), (first, second))
        if len(pairs) > MOST_PAIRS:
            raise ValueError(f"interactions may have at most {MOST_PAIRS:,} pairs")
    return list(pairs.values())


def monotone_signs(monotonic_cst: Monotony, schema: Schema) -> dict[int, int]:
    """As in scikit-learn, a list with an entry for each column serves too, and 0 means free."""
    if monotonic_cst is None:
        return {}
    if isinstance(monotonic_cst, Mapping):
        given = {_place("monotonic_cst", key, schema): sign for key, sign in monotonic_cst.items()}
    elif _is_list(monotonic_cst) and len(monotonic_cst) == schema.n_columns:
        given = dict(enumerate(monotonic_cst))
    else:
        raise ValueError(
            "monotonic_cst must be a dictionary from columns to 1 or -1, or a list with an entry "
            f"for each of the {schema.n_columns:,} columns"
        )
    for column, sign in given.items():
        name = schema.describe([column])
        if _is_list(sign) or sign not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must be 1, -1 or 0, but for {name} it is {sign!r}")
        if sign and column in schema.categories and not schema.meaning(column).is_ordered:
            raise ValueError(
                f"monotonic_cst names {name}, whose categories have no order. Give it as "
                "numbers, or as an ordered category."
            )
    return {column: int(sign) for column, sign in given.items() if sign}


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _place(argument: str, column: object, schema: Schema) -> int:
    """A column is given by its name, or else by its position."""
    if not _is_list(column) or isinstance(column, tuple):
        if column in schema.labels:
            return schema.labels.index(column)
        has_text_names = schema.feature_names is not None
        if has_text_names and isinstance(column, Integral) and 0 <= int(column) < schema.n_columns:
            return int(column)
    raise ValueError(
        f"{argument} names {column!r}, which is not among the columns: {listed(schema.labels)}"
    )
