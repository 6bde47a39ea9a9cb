"""shoal periods"""

import sys
from typing import Annotated

import typer

from shoal.cli.options import (
    DataArgument,
    JsonOption,
    MaxFrequencyOption,
    MinFrequencyOption,
    OutputOption,
    ReadingOptions,
    ThreadsOption,
    read,
    reads_table,
)
from shoal.cli.output import check_csv, is_verbose, write_columns
from shoal.cli.overwriting import check_outputs


@reads_table
def periods(
    data: DataArgument,
    time: Annotated[str, typer.Option(metavar="COLUMN", help="Numbers or dates.")],
    value: Annotated[str, typer.Option(metavar="COLUMN", help="An empty cell is missing.")],
    error: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Each value's standard error.")
    ] = None,
    band: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Each point's filter or instrument.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Names each point's series.")
    ] = None,
    min_frequency: MinFrequencyOption = None,
    max_frequency: MaxFrequencyOption = None,
    magnitudes: Annotated[
        bool | None,
        typer.Option("--magnitudes/--fluxes", help="By default, as the values' name says."),
    ] = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
    threads: ThreadsOption = None,
    *,
    hints: ReadingOptions,
) -> None:
    """Find the period of each series in one long table, as CSV.

    Example: shoal periods curves.csv --time mjd --value mag --error magerr --by star
    """
    check_csv(output)
    check_outputs([(output, "json" if as_json else "csv")], [data])
    sheet = read(data, hints)
    given = {"time": time, "value": value, "error": error, "band": band, "by": by}
    places = {role: sheet.find(name) for role, name in given.items() if name is not None}

    import numpy as np
    import pandas as pd

    from shoal import find_periods
    from shoal.signals.survey import SurveyInterrupted, are_magnitudes
    from shoal.tables.text.cells import Cells

    columns = {}
    for role, place in places.items():
        cells = Cells(sheet, place)
        if role == "time":
            columns[role] = cells.times(needed=np.zeros(len(sheet.rows), bool))
        else:
            columns[role] = cells.texts() if role in ("band", "by") else cells.numbers()
    if by is not None:  # The series stay in the file's order.
        columns["by"] = pd.Categorical(columns["by"], pd.Series(columns["by"]).dropna().unique())
    was_interrupted = False
    try:
        found = find_periods(
            pd.DataFrame(columns),
            **{role: role for role in places},
            min_frequency=min_frequency,
            max_frequency=max_frequency,
            magnitudes=are_magnitudes(sheet.names[places["value"]])
            if magnitudes is None
            else magnitudes,
            n_threads=threads,
            verbose=is_verbose(),
        )
    except SurveyInterrupted as interruption:
        found, was_interrupted = interruption.result, True
    named = [] if by is None else [(sheet.names[places["by"]], found.index.to_series())]
    results = [
        (name, column.astype(object).where(column.notna(), None))
        for name, column in [*named, *found.items()]
    ]
    write_columns(output, results, as_json)
    if was_interrupted:
        n_done = (found["status"] != "interrupted").sum()
        print(f"Interrupted, with {n_done:,} of {len(found):,} series done.", file=sys.stderr)
        raise KeyboardInterrupt
