"""shoal spectrum"""

from typing import Annotated

import typer

from shoal.cli.options import (
    DataArgument,
    JsonOption,
    OutputOption,
    PlotOption,
    ReadingOptions,
    read,
    reads_table,
)
from shoal.cli.output import check_outputs, check_plot, is_verbose, report, write_plot


@reads_table
def spectrum(
    data: DataArgument,
    time: Annotated[str, typer.Option(metavar="COLUMN", help="Numbers or dates.")],
    value: Annotated[
        str, typer.Option(metavar="COLUMN", help="The series. An empty cell is missing.")
    ],
    weight: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="One over each point's variance.")
    ] = None,
    terms: Annotated[int | None, typer.Option(min=0, help="How many; chosen by default.")] = None,
    max_frequency: Annotated[
        float | None, typer.Option(help="Cycles a day, or for each unit of time.")
    ] = None,
    plot: PlotOption = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
    *,
    hints: ReadingOptions,
) -> None:
    """Find the periods in a series, which may be unevenly sampled.

    Example: shoal spectrum co2.csv --time date --value co2 --plot co2.png
    """
    check_plot(plot)
    check_outputs([output, plot], [data])
    sheet = read(data, hints)
    when, what = sheet.find(time), sheet.find(value)

    import pandas as pd

    from shoal import SpectralRegressor, save
    from shoal.tables.files.cells import Cells
    from shoal.tables.source import Source

    times = Cells(sheet, when)
    X = pd.DataFrame({times.name: times.times()})
    y = pd.Series(Cells(sheet, what).numbers(), name=sheet.names[what])
    weights = None if weight is None else Cells(sheet, sheet.find(weight)).numbers()
    if weights is not None:
        weights[y.isna()] = 0
    model = SpectralRegressor(
        "auto" if terms is None else terms, max_frequency=max_frequency, verbose=is_verbose()
    )
    source = Source(
        targets=[sheet.names[what]],
        has_header=sheet.has_header,
        n_columns=len(sheet.names),
        decimal=sheet.decimal,
        day_first=times.day_first,
    )
    source.attach_to(model.fit(X, y, weights).set_params(verbose=False))
    if output:
        save(model, output)
    if plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(9, 7), layout="constrained")
        top, bottom = figure.subplots(2)
        model.plot_fit(X, y, ax=top)
        model.plot_spectrum(ax=bottom)
        write_plot(figure, plot)
    has_dates = isinstance(model.origin_, pd.Timestamp)
    facts = {
        "points": int(y.count()),
        "unit": "day" if has_dates else f"that of {sheet.names[when]}",
        "origin": model.origin_ if as_json else str(model.origin_),
        "trend_degree": model.trend_degree_,
        "noise": float(model.noise_std_),
        "terms": model.spectrum().to_dict("records"),
    }
    report(facts, as_json)
