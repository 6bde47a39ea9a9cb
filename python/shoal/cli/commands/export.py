"""shoal export"""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from shoal.cli.options import ModelArgument, OutputOption
from shoal.cli.output import destination
from shoal.cli.overwriting import check_outputs

Format = StrEnum("Format", ["c", "formula", "onnx", "sql"])
Dialect = StrEnum("Dialect", ["sqlite", "duckdb", "postgresql"])
Inputs = StrEnum("Inputs", ["matrix", "columns"])


def export(
    model: ModelArgument,
    format: Annotated[Format, typer.Option(case_sensitive=False, help="C99, SymPy, ONNX or SQL.")],
    output: OutputOption = None,
    name: Annotated[str, typer.Option(help="Starts the C identifiers.")] = "shoal",
    dialect: Annotated[
        Dialect | None,
        typer.Option(case_sensitive=False, help="For SQL. By default, both SQLite and DuckDB."),
    ] = None,
    inputs: Annotated[
        Inputs, typer.Option(case_sensitive=False, help="For ONNX. Named columns may hold strings.")
    ] = Inputs.matrix,
) -> None:
    """Write a shoal, additive, Fourier or spectral model as C, a formula, ONNX or SQL.

    Example: shoal export houses.shoal --format c -o houses.c
    """
    check_outputs([(output, str(format))], [model])
    if format == "onnx" and not output and sys.stdout.isatty():
        raise ValueError("ONNX is binary, so name a file with -o")

    import shoal

    result = shoal.export(
        shoal.load(model),
        str(format),
        name=name,
        dialect=dialect and str(dialect),
        inputs=str(inputs),
    )
    with destination(output) as file:
        file.write(result if isinstance(result, bytes) else (result.rstrip("\n") + "\n").encode())
