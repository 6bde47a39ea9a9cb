"""Pieces of messages."""

from collections.abc import Sequence


def listed(values: Sequence[object], most: int = 8) -> str:
    """The first few values, as Python writes them, and a count of the rest."""
    return joined([repr(value) for value in values[:most]], len(values))


def joined(shown: Sequence[str], n_in_all: int) -> str:
    """The texts with commas between them, and a count of those that are not shown."""
    text = ", ".join(shown)
    if n_in_all > len(shown):
        text += f" and {n_in_all - len(shown):,} more"
    return text


def plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"
