"""The choice of kernels, for every build on every processor."""

import ast
import inspect
import re
from pathlib import Path

import pytest

from shoal import _native
from shoal._native import INSTRUCTION_SETS, choose


@pytest.mark.parametrize(
    ("processor", "built", "forced", "expected"),
    [
        ("avx512", INSTRUCTION_SETS, "", "avx512"),
        ("avx2", INSTRUCTION_SETS, "", "avx2"),
        ("avx512", INSTRUCTION_SETS, "avx2", "avx2"),
        ("avx512", ("baseline", "avx2"), "", "avx2"),
        ("baseline", ("baseline", "avx512"), "", "baseline"),
        ("avx512", ("baseline", "avx512"), "baseline", "baseline"),
    ],
)
def test_the_best_allowed_kernels_are_chosen_in_silence(processor, built, forced, expected):
    assert choose(processor, built, forced) == expected


@pytest.mark.parametrize(("processor", "forced"), [("avx2", ""), ("avx512", "avx2")])
def test_a_build_without_the_wanted_kernels_falls_back_and_says_so(processor, forced):
    with pytest.warns(RuntimeWarning, match="no avx2 kernels.*SHOAL_ISAS=all"):
        assert choose(processor, ("baseline", "avx512"), forced) == "baseline"


@pytest.mark.parametrize(
    ("processor", "built", "forced", "message"),
    [
        ("avx2", ("avx512",), "", "this processor stops at avx2"),
        ("avx2", INSTRUCTION_SETS, "avx512", "offer baseline, avx2"),
        ("avx512", ("avx512",), "avx2", "offer avx512"),
        ("avx512", INSTRUCTION_SETS, "neon", "SHOAL_ISA is 'neon'"),
    ],
)
def test_kernels_that_cannot_run_are_refused(processor, built, forced, message):
    with pytest.raises(ImportError, match=message):
        choose(processor, built, forced)


def bound_calls(owner, prefix=""):
    """Each function and method of the core, with the names of the arguments of each overload."""
    for name, member in vars(owner).items():
        if inspect.isclass(member) and not hasattr(member, "__members__"):
            yield from bound_calls(member, f"{name}.")
        elif inspect.isroutine(member) and (name == "__init__" or name[0] != "_"):
            text = getattr(owner, name).__doc__
            for line in re.findall(rf"^(?:\d+\. )?{name}\((?!\*)(.*)\) ->", text, re.MULTILINE):
                yield prefix + name, tuple(re.findall(r"(?:^|, )(\w+): ", line))


def stubbed_calls(node, prefix=""):
    for each in node.body:
        if isinstance(each, ast.ClassDef):
            yield from stubbed_calls(each, f"{each.name}.")
        elif isinstance(each, ast.FunctionDef):
            yield prefix + each.name, tuple(argument.arg for argument in each.args.args)


@pytest.mark.parametrize("name", ["__init__", "ordinal"])
def test_the_stub_has_every_binding_with_its_arguments_named(name):
    bound = set(bound_calls(_native.core if name == "__init__" else getattr(_native.core, name)))
    stub = ast.parse((Path(_native.__file__).with_name("_core") / f"{name}.pyi").read_text())
    assert bound
    assert not [call for call, arguments in bound if "arg0" in arguments]
    assert not bound - set(stubbed_calls(stub)), "Run `make stub`"
