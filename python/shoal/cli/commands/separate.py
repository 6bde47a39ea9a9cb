"""shoal separate"""

from enum import StrEnum
from typing import Annotated

import typer

from shoal.cli.options import (
    DataArgument,
    DropOption,
    JsonOption,
    OutputOption,
    ReadingOptions,
    read,
    reads_table,
)
from shoal.cli.output import check_csv, destination, is_verbose, report, write_csv
from shoal.cli.overwriting import check_outputs

Method = StrEnum("Method", ["cascade", "xor"])


@reads_table
def separate(
    data: DataArgument,
    target: Annotated[
        list[str], typer.Option(metavar="COLUMN", help="An output; repeat it for several.")
    ],
    method: Annotated[
        Method, typer.Option(case_sensitive=False, help="xor is the paper's rule.")
    ] = Method.cascade,
    time_limit: Annotated[float, typer.Option(min=0, help="Seconds.")] = 30.0,
    drop: DropOption = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
    *,
    hints: ReadingOptions,
) -> None:
    """Find the hidden units that a truth table needs. -o writes their values as CSV.

    Example: shoal separate parity.csv --target odd
    """
    check_csv(output)
    check_outputs([(output, "csv")], [data])
    sheet = read(data, hints, wants_one_column=lambda: False)
    inputs, outputs = sheet.others([*target, *(drop or [])]), [*map(sheet.find, target)]
    if not inputs:
        raise ValueError("no column is left as an input")

    import numpy as np

    import shoal
    from shoal.boltzmann.truth_tables import distinct_rows
    from shoal.tables.text.cells import Cells

    bits = np.column_stack([Cells(sheet, place).bits()[0] for place in inputs + outputs])
    if np.isnan(bits).any():
        row, column = np.argwhere(np.isnan(bits))[0]
        name = sheet.names[(inputs + outputs)[column]]
        raise ValueError(f"column {name!r} has no value in row {sheet.rows[row]:,}")
    X, Y = np.hsplit(bits, [len(inputs)])
    try:
        distinct_rows(X > 0, Y > 0, sheet.rows)
    except ValueError as error:
        raise ValueError(str(error).replace(" (counting from 0)", "")) from None
    result = shoal.separate(X, Y, str(method), time_limit=time_limit, verbose=is_verbose())
    hidden = [(f"hidden {k + 1}", values) for k, values in enumerate(result.hidden.T)]
    if output:
        with destination(output) as file:
            write_csv(file, [("row", sheet.rows), *hidden])
    facts = {
        "rows": len(X),
        "separable": result.separable,
        "hidden_units": len(hidden),
        "rows_that_prove_it": result.witness and sheet.rows[result.witness.rows].tolist(),
    }
    if as_json:
        facts |= {"hidden": result.hidden, "timed_out": result.timed_out}
    report(facts, as_json)
