"""Writes a fitted model as C, a formula or ONNX. Each takes raw rows."""

from typing import Any, Literal, overload

from shoal._checks import check_choice
from shoal.fourier.export.c import write_c
from shoal.fourier.export.formula import write_formula
from shoal.fourier.export.plan import plan_of


@overload
def export(model: Any, format: Literal["c", "formula"], *, name: str = ...) -> str: ...
@overload
def export(model: Any, format: Literal["onnx"], *, name: str = ...) -> bytes: ...
@overload
def export(model: Any, format: str, *, name: str = ...) -> str | bytes: ...


def export(model: Any, format: str, *, name: str = "shoal") -> str | bytes:
    """C99 or a SymPy expression as text, or an ONNX model as bytes.

    The input is one row of numbers in the training columns' order, or for ONNX a float64 matrix. A
    category is passed as its index, which the export lists, a gap as NaN, and a date as days since
    1970. `name` starts the C identifiers, so that one program can hold several models.
    """
    check_choice("format", format, ["c", "formula", "onnx"])
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        raise ValueError(f"name must be a C identifier, not {name!r}")
    plan = plan_of(model)
    if format == "onnx":
        from shoal.fourier.export.onnx import write_onnx

        return write_onnx(plan, name)
    return write_c(plan, name) if format == "c" else write_formula(plan)
