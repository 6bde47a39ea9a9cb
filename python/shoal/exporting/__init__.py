"""Writes a fitted model as C, a formula, SQL or ONNX. Each takes raw rows."""

from typing import Literal, overload

from shoal._checks import check_choice
from shoal.exporting.c import write_c
from shoal.exporting.formula import write_formula
from shoal.exporting.plan import Exportable
from shoal.exporting.sql.writing import write_sql


@overload
def export(model: object, format: Literal["c", "formula", "sql"], *, name: str = ...) -> str: ...
@overload
def export(model: object, format: Literal["onnx"], *, name: str = ...) -> bytes: ...
@overload
def export(model: object, format: str, *, name: str = ...) -> str | bytes: ...


def export(model: object, format: str, *, name: str = "shoal") -> str | bytes:
    """C99, a SymPy expression or an SQL expression as text, or an ONNX model as bytes.

    The input is one row of numbers in the training columns' order, or for ONNX a float64 matrix. A
    category is passed as its index, which the export lists, a yes or a no as 1 or 0, a missing
    value as NaN, and a date as days since 1970, from which the export derives its cycles.

    The SQL goes after SELECT. It reads a table's own columns by name, with their text and dates.

    An exposure and an offset that were named as columns are the last two inputs, in that order. A
    model that was given them as arrays is exported without them, and the export says so.

    Args:
        model: a fitted blend, additive model, Fourier network or `SpectralRegressor`.
        format: "c", "formula", "onnx" or "sql". ONNX needs the `onnx` extra. A blend has no SQL.
        name: the start of the C identifiers, so that one program can hold several models.

    Example:
        >>> from sklearn.datasets import load_diabetes
        >>> from shoal import AdditiveRegressor
        >>> model = AdditiveRegressor().fit(*load_diabetes(return_X_y=True))
        >>> "diabetes_predict(" in export(model, "c", name="diabetes")
        True
    """
    check_choice("format", format, ["c", "formula", "onnx", "sql"])
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        raise ValueError(f"name must be a C identifier, not {name!r}")
    if not isinstance(model, Exportable):
        raise ValueError(
            "only the Shoal, additive, Fourier and spectral estimators can be exported, not "
            f"{type(model).__name__}"
        )
    plan = model.to_plan()
    if format == "onnx":
        from shoal.exporting.onnx import write_onnx

        return write_onnx(plan, name)
    if format == "sql":
        return write_sql(plan)
    return write_c(plan, name) if format == "c" else write_formula(plan)
