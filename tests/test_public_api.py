"""Run this file to add new names and arguments to public_api.txt."""

import inspect
from functools import cached_property
from pathlib import Path

import typer

import shoal
import shoal.data
import shoal.optimize
from shoal.cli.commands.reproduce import Experiment
from shoal.cli.main import app

PINNED = Path(__file__).with_name("public_api.txt")


def arguments(name, function):
    """One fact for each argument: its place or keyword, and its default."""
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        default = "" if each.default is each.empty else f"={each.default!r}"
        if each.name != "self":
            yield f"{name} {'*' if each.kind is each.KEYWORD_ONLY else place}:{each.name}{default}"


def options(name, command):
    yield name
    yield from (
        f"{name} {flag}" for each in command.params for flag in each.opts + each.secondary_opts
    )
    for own, child in getattr(command, "commands", {}).items():
        yield from options(f"{name}-{own}", child)


def facts():
    yield from options("shoal", typer.main.get_command(app))
    yield "recipes"
    yield from (f"recipes {name}" for name in vars(shoal.recipes) if name.endswith("_MNIST"))
    yield from (f"shoal-reproduce {experiment}" for experiment in Experiment)
    for module in (shoal, shoal.data, shoal.optimize):
        for own in set(module.__all__) - {"recipes", "ExtrapolationWarning"}:
            thing, name = getattr(module, own), f"{module.__name__}.{own}"
            yield from arguments(name, thing)
            for member, value in inspect.getmembers(thing) if inspect.isclass(thing) else ():
                if member[0] != "_" and isinstance(value, property | cached_property):
                    yield f"{name}.{member}"
                elif member[0] != "_" and getattr(value, "__module__", "").startswith("shoal"):
                    yield from arguments(f"{name}.{member}", value)


def pinned():
    lines = [line.split() for line in PINNED.read_text().splitlines()]
    return {f"{line[0]} {word}".strip() for line in lines for word in ["", *line[1:]]}


def test_everything_that_was_released_is_still_there():
    assert not pinned() - set(facts())


def test_everything_public_is_pinned():
    is_complete = set(facts()) <= pinned()
    assert is_complete, f"Pin the new names: .venv/bin/python tests/{Path(__file__).name}"


if __name__ == "__main__":
    lines = {}
    for fact in sorted(pinned() | set(facts())):
        lines.setdefault(fact.split()[0], []).extend(fact.split()[1:])
    PINNED.write_text("".join(" ".join([name, *words]) + "\n" for name, words in lines.items()))
