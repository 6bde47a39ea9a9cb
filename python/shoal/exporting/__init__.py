"""Writes a fitted model as C, a formula, SQL or ONNX. Each takes raw rows."""

from typing import Literal, overload

from shoal._checks import check_choice
from shoal.exporting.c.writing import write_c
from shoal.exporting.formula import write_formula
from shoal.exporting.plan import Exportable
from shoal.exporting.sql.writing import write_sql


@overload
def export(
    model: object,
    format: Literal["c", "formula", "sql"],
    *,
    name: str = ...,
    dialect: str | None = ...,
) -> str: ...
@overload
def export(
    model: object, format: Literal["onnx"], *, name: str = ..., inputs: str = ...
) -> bytes: ...
@overload
def export(
    model: object, format: str, *, name: str = ..., dialect: str | None = ..., inputs: str = ...
) -> str | bytes: ...


def export(
    model: object,
    format: str,
    *,
    name: str = "shoal",
    dialect: str | None = None,
    inputs: str = "matrix",
) -> str | bytes:
    """Write a fitted model as C99, a SymPy expression, an SQL expression or an ONNX model.

    The C and the formula take one row of numbers in the order of the training columns, and ONNX
    takes a float64 matrix of such rows. A category is passed as its index, which the export lists,
    a yes or a no as 1 or 0, a missing value as NaN, and a date as days since 1970 on its local
    clock. The SQL goes after SELECT, and reads a table's own columns by name, with their text and
    dates.

    A model that reads words needs SQL, or ONNX with `inputs="columns"`.

    An exposure and an offset that were named as columns are the last two inputs, in that order. A
    model that was given them as arrays is exported without them, and the export says so.

    Parameters
    ----------
    model : estimator
        A fitted blend, additive model, Fourier network or `SpectralRegressor`.
    format : {"c", "formula", "onnx", "sql"}
        The language to write.
    name : str, default="shoal"
        The prefix of the C identifiers, so that one program can hold several models. It also names
        the ONNX graph.
    dialect : {"sqlite", "duckdb", "postgresql"}, optional
        For SQL. By default, it runs on both SQLite and DuckDB.
    inputs : {"matrix", "columns"}, default="matrix"
        For ONNX. With "columns", each column is a vector under its own name: of strings for a
        category, with "" for a missing value, and otherwise of float64.

    Returns
    -------
    str or bytes
        The source text, or for ONNX the serialised model.

    Raises
    ------
    ValueError
        If the format is unknown, the name is not a C identifier, or the model is unfitted or of a
        kind that cannot be exported. Also if the format cannot read one of its columns, or
        for SQL, if the model is too large or has column names that SQL cannot tell apart.
    ImportError
        If the format is "onnx" and the `onnx` extra is not installed.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from shoal import AdditiveRegressor
    >>> model = AdditiveRegressor().fit(*load_diabetes(return_X_y=True))
    >>> "diabetes_predict(" in export(model, "c", name="diabetes")
    True
    """
    check_choice("format", format, ["c", "formula", "onnx", "sql"])
    if dialect is not None:
        check_choice("dialect", dialect, ["sqlite", "duckdb", "postgresql"])
    check_choice("inputs", inputs, ["matrix", "columns"])
    if (dialect and format != "sql") or (inputs != "matrix" and format != "onnx"):
        raise ValueError("dialect is only for SQL, and inputs only for ONNX")
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        raise ValueError(f"name must be a C identifier, not {name!r}")
    if not isinstance(model, Exportable):
        raise ValueError(
            "only the Shoal, additive, Fourier and spectral estimators can be exported, not "
            f"{type(model).__name__}"
        )
    plan = model.to_plan()
    if format == "onnx":
        from shoal.exporting.onnx.writing import write_onnx

        return write_onnx(plan, name, has_named_inputs=inputs == "columns")
    if format == "sql":
        return write_sql(plan, dialect)
    return write_c(plan, name) if format == "c" else write_formula(plan)
