"""shoal spectrum"""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from shoal.cli.options import (
    DataArgument,
    JsonOption,
    MaxFrequencyOption,
    MinFrequencyOption,
    OutputOption,
    PlotOption,
    ReadingOptions,
    read,
    reads_table,
)
from shoal.cli.output import Columns, check_plot, is_verbose, report, write_columns, write_plot
from shoal.cli.overwriting import check_outputs

if TYPE_CHECKING:
    import pandas as pd

    from shoal import SpectralRegressor

Seasonality = StrEnum("Seasonality", ["additive", "multiplicative", "auto"])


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
    harmonics: Annotated[
        int | None, typer.Option(min=1, help="For each cycle; chosen by default.")
    ] = None,
    min_frequency: MinFrequencyOption = None,
    max_frequency: MaxFrequencyOption = None,
    period: Annotated[
        list[str] | None,
        typer.Option(metavar="LENGTH", help="A known one, such as 7 or 24h; repeat it for more."),
    ] = None,
    seasonality: Annotated[Seasonality, typer.Option(case_sensitive=False)] = Seasonality.auto,
    group: Annotated[
        str | None,
        typer.Option(
            "--group", "--band", metavar="COLUMN", help="Each point's band or instrument."
        ),
    ] = None,
    horizon: Annotated[
        int | None,
        typer.Option(
            min=1, max=1_000_000, metavar="STEPS", help="Forecasts so many. -o NAME.csv gets them."
        ),
    ] = None,
    plot: PlotOption = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
    *,
    hints: ReadingOptions,
) -> None:
    """Find the periods in a series, which may be unevenly sampled, and forecast it.

    Example: shoal spectrum co2.csv --time date --value co2 --horizon 24 --plot co2.png
    """
    check_plot(plot)
    is_table = output is not None and output.suffix.lower() == ".csv"
    if is_table and horizon is None:
        raise ValueError(
            "a .csv file gets the forecast, so pass --horizon. Another gets the model."
        )
    check_outputs([(output, "csv" if is_table else "model"), (plot, "plot")], [data])
    sheet = read(data, hints)
    when, what = sheet.find(time), sheet.find(value)

    import pandas as pd

    from shoal import SpectralRegressor, save
    from shoal.signals.times import later_times
    from shoal.tables.source import Source
    from shoal.tables.text.cells import Cells

    times = Cells(sheet, when)
    y = pd.Series(Cells(sheet, what).numbers(), name=sheet.names[what])
    X = pd.DataFrame({times.name: times.times(needed=y.notna().to_numpy())})
    bands = None if group is None else Cells(sheet, sheet.find(group))
    groups = bands.texts() if bands else None
    weights = None if weight is None else Cells(sheet, sheet.find(weight)).numbers()
    model = SpectralRegressor(
        "auto" if terms is None else terms,
        harmonics=harmonics or "auto",
        min_frequency=min_frequency,
        max_frequency=max_frequency,
        periods=[_length(text) for text in period] if period else None,
        seasonality=seasonality.value,
        verbose=is_verbose(),
    )
    source = Source(
        targets=[sheet.names[what]],
        has_header=sheet.has_header,
        n_columns=len(sheet.names),
        decimal=sheet.decimal,
        group=bands.name if bands else None,
    )
    source.attach_to(
        model.fit(X, y, weights, groups=groups).set_params(verbose=False),
        {times.name: times.meaning},
    )
    known = X[times.name][y.notna()]
    if known.dtype.kind == "M" and times.has_offsets():
        known = known.dt.tz_localize("UTC")
    later = later_times(known, horizon or 0)
    forecast = (
        _forecast(model, later.to_frame(), str(y.name), bands.name if bands else None)
        if horizon
        else []
    )
    if is_table:
        write_columns(output, forecast, False)
    elif output:
        save(model, output)
    if plot:
        from matplotlib.figure import Figure

        layout = "ff;ss;pr" if model.n_terms_ else "f;s"
        figure = Figure(figsize=(10, 3.4 * len(layout.split(";"))), layout="constrained")
        panels = figure.subplot_mosaic(layout)
        ahead = (later.iloc[-1] - known.max()) / (known.max() - known.min()) if horizon else 0.2
        model.plot_fit(X, y, groups=groups, ahead=ahead, ax=panels["f"])
        model.plot_spectrum(ax=panels["s"])
        if model.n_terms_:
            model.plot_folded(X, y, groups=groups, ax=panels["p"])
            model.plot_candidates(ax=panels["r"])
        write_plot(figure, plot)
    has_dates = isinstance(model.origin_, pd.Timestamp)
    facts = {
        "points": int(y.count()),
        "unit": "day" if has_dates else f"that of {sheet.names[when]}",
        "origin": model.origin_ if as_json else str(model.origin_),
        "trend_degree": model.trend_degree_,
        "seasonality": model.seasonality_,
        "noise": float(model.noise_std_),
        "terms": model.spectrum().to_dict("records"),
        "candidates": model.candidates().to_dict("records"),
    }
    if len(pulses := model.pulses()):
        facts["pulses"] = pulses.to_dict("records")
    if as_json and horizon:
        facts["forecast"] = dict(forecast)
    report(facts, as_json)
    if horizon and not (as_json or is_table):
        print("forecast", flush=True)
        write_columns(None, forecast, False)


def _forecast(
    model: "SpectralRegressor", X: "pd.DataFrame", name: str, group: str | None
) -> Columns:
    """The times, any groups, and the predictions with their 95% intervals."""
    import numpy as np

    groups = None
    if group is not None:
        groups = np.tile(model.groups_, len(X))
        X = X.iloc[np.arange(len(X)).repeat(len(model.groups_))]
    times = X.iloc[:, 0]
    lower, upper = model.predict_interval(X, groups=groups)
    return [
        (str(times.name), np.asarray(times.astype(str) if times.dtype.kind == "M" else times)),
        *([] if group is None else [(group, np.asarray(groups))]),
        (name, np.asarray(model.predict(X, groups=groups))),
        (f"{name} lower", lower),
        (f"{name} upper", upper),
    ]


def _length(text: str) -> float | str:
    """A number, or else the text of a duration."""
    try:
        return float(text)
    except ValueError:
        return text
