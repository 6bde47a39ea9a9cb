"""Every public call has a NumPy-style docstring with its parameters, its result and its errors."""

import inspect
import re
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

import pytest
from numpydoc.docscrape import NumpyDocString

import shoal
import shoal.data
import shoal.optimize

REFERENCE = (Path(__file__).parents[1] / "docs/api.md").read_text()


def public_calls():
    """Each exported or documented function and class, and each class's methods and properties."""
    names = re.findall(r"^::: (\S+)", REFERENCE, re.MULTILINE)
    for module in (shoal, shoal.data, shoal.optimize):
        names += [f"{module.__name__}.{name}" for name in module.__all__]
    found = {}
    for thing in filter(callable, map(resolve_name, sorted(names))):
        found[thing.__name__] = thing
        for name, member in inspect.getmembers(thing) if inspect.isclass(thing) else ():
            function = getattr(member, "fget", getattr(member, "func", member))
            is_own = str(getattr(function, "__module__", "")).startswith("shoal")
            if name[0] != "_" and callable(function) and is_own:
                found[f"{thing.__name__}.{name}"] = member
    return found


CALLS = public_calls()


def described(entries):
    assert all(entry.type and entry.desc for entry in entries), "give a type and a description"
    return [name.strip(" *\\") for entry in entries for name in entry.name.split(",")]


@pytest.mark.parametrize("name", CALLS)
def test_a_public_call_gives_its_parameters_its_result_and_its_errors(name):
    call = CALLS[name]
    text = inspect.getdoc(call) or ""
    sections = NumpyDocString(text)
    assert any(sections["Summary"])
    assert not re.search(r"^(Args|Returns|Raises|Attributes|Examples?):", text, re.MULTILINE)
    if isinstance(call, property | cached_property):
        return
    if inspect.isclass(call) and issubclass(call, BaseException):
        return
    signature = inspect.signature(call)
    parameters = [each for each in signature.parameters if each != "self" and each[0] != "_"]
    if inspect.isclass(call):
        # Users read the fields of a result, and never pass them.
        given = sections["Parameters"] or sections["Attributes"]
        assert sorted(described(given)) == sorted(parameters)
        return
    assert described(sections["Parameters"]) == parameters
    if signature.return_annotation not in (None, "None"):
        assert described(sections["Returns"])
    if set(parameters) - {"ax"}:
        assert described(sections["Raises"])
