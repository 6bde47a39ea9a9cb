"""shoal spectrum"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from shoal.cli.options import DataArgument, JsonOption, OutputOption, PlotOption, read, reads_table
from shoal.cli.output import check_outputs, check_plot, is_verbose, report, write_plot

if TYPE_CHECKING:
    from shoal.tables.files.cells import Column
    from shoal.tables.files.sheet import Sheet


@reads_table
def spectrum(
    data: DataArgument,
    time: Annotated[str, typer.Option(metavar="COLUMN", help="Numbers or dates.")],
    value: Annotated[
        str, typer.Option(metavar="COLUMN", help="The series. An empty cell is a gap.")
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
    hints: dict[str, Any],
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
    from shoal.tables.files.cells import Column

    times = Column(sheet, when)
    X = pd.DataFrame({times.name: read_times(times, sheet)})
    y = pd.Series(Column(sheet, what).numbers(), name=sheet.names[what])
    weights = None if weight is None else Column(sheet, sheet.find(weight)).numbers()
    if weights is not None:
        weights[y.isna()] = 0
    model = SpectralRegressor(
        "auto" if terms is None else terms, max_frequency=max_frequency, verbose=is_verbose()
    )
    model.fit(X, y, weights).set_params(verbose=False).table_ = {
        "targets": [y.name],
        "decimal": sheet.decimal,
        "day_first": times.day_first,
    }
    if output:
        save(model, output)
    if plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(9, 7), layout="constrained")
        top, bottom = figure.subplots(2)
        model.plot_fit(X, y, ax=top)
        model.plot_spectrum(ax=bottom)
        write_plot(figure, plot)
    facts = {
        "points": int(y.count()),
        "unit": "day"
        if isinstance(model.origin_, pd.Timestamp)
        else f"that of {sheet.names[when]}",
        "origin": model.origin_ if as_json else str(model.origin_),
        "trend_degree": model.trend_degree_,
        "noise": float(model.noise_std_),
        "terms": model.spectrum().to_dict("records"),
    }
    report(facts, as_json)


def read_times(column: "Column", sheet: "Sheet") -> Any:
    import pandas as pd

    times = (
        column.dates()
        if column.kind() == "date"
        else column.numbers(" Times are numbers or dates.")
    )
    if (is_gap := pd.isna(times)).any():
        raise ValueError(
            f"column {column.name!r} has no time in row {sheet.rows[is_gap.argmax()]:,}"
        )
    if column.kind() == "number" and ((times > 1.8e7) & (times < 2.2e7) & (times % 1 == 0)).all():
        dates = pd.to_datetime(times.astype(int).astype(str), format="%Y%m%d", errors="coerce")
        return times if dates.hasnans else dates
    return times
