"""Turns the dataclasses of a fitted model into plain values, and back, by their fields' types.

A field is saved under its own name, unless its class lists it in `SAVED_AS`. Those keys are the
file format, so a field that is renamed or moved keeps its old key there. See docs/format.md.
"""

from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, ClassVar, Self, get_args, get_origin, get_type_hints

from shoal._checks import State


class Stored:
    """A dataclass that can be saved. One with a layout of its own overrides both methods."""

    # From a field, or a field's own field such as "labels.names", to its key in the state.
    SAVED_AS: ClassVar[dict[str, str]] = {}

    def to_state(self) -> State:
        """Give this object as plain names, numbers, text and arrays.

        Returns
        -------
        dict
            What `from_state` takes.
        """
        state = _fields_to_state(self)
        for path, key in self.SAVED_AS.items():
            name, _, part = path.partition(".")
            value = state[name].pop(part) if part else state.pop(name)
            if part and not state[name]:
                del state[name]
            state[key] = value
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild an object.

        Parameters
        ----------
        state : dict
            A result of `to_state`.

        Returns
        -------
        object
            An equal one.

        Raises
        ------
        KeyError, TypeError
            If the state lacks a part.
        """
        found = {key: value for key, value in state.items() if key not in cls.SAVED_AS.values()}
        for path, key in cls.SAVED_AS.items():
            name, _, part = path.partition(".")
            found[name] = found.get(name, {}) | {part: state[key]} if part else state[key]
        return _fields_from_state(cls, found)


def plain(value: Any) -> Any:
    """The value with each of its dataclasses as a dictionary."""
    if isinstance(value, Stored):
        return value.to_state()
    if is_dataclass(value):
        return _fields_to_state(value)
    if isinstance(value, list | tuple):
        return type(value)(map(plain, value))
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    return value.value if isinstance(value, Enum) else value


def rebuilt(kind: Any, value: Any) -> Any:
    """The inverse of `plain`. Of a union's dataclasses, it takes the one that has these fields."""
    options = get_args(kind)
    if isinstance(kind, UnionType) and isinstance(value, dict):
        own = [each for each in options if each is not NoneType]
        fitting = (each for each in own if len(own) == 1 or value.keys() <= _types(each).keys())
        return rebuilt(next(fitting), value)
    if get_origin(kind) is dict:
        return {key: rebuilt(options[1], each) for key, each in value.items()}
    if get_origin(kind) in (list, tuple):
        kinds = options[:1] * len(value) if options[-1] is ... or len(options) == 1 else options
        return get_origin(kind)(map(rebuilt, kinds, value))
    if isinstance(kind, type) and issubclass(kind, Stored):
        return kind.from_state(value)
    if isinstance(kind, type) and issubclass(kind, Enum):
        return kind(value)
    return _fields_from_state(kind, value) if is_dataclass(kind) else value


def _fields_to_state(value: Any) -> State:
    return {field.name: plain(getattr(value, field.name)) for field in fields(value)}


def _fields_from_state(kind: Any, state: State) -> Any:
    types = _types(kind)
    return kind(**{name: rebuilt(types[name], value) for name, value in state.items()})


_types = cache(get_type_hints)
