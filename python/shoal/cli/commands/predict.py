"""shoal predict"""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shoal._warnings import warn
from shoal.cli.common import ThreadsOption
from shoal.cli.options import (
    DataArgument,
    JsonOption,
    ModelArgument,
    OutputOption,
    read,
    reads_table,
)
from shoal.cli.output import as_json, check_csv, check_outputs, destination, write_csv

if TYPE_CHECKING:
    from shoal.tables.files.sheet import Sheet

Columns = list[tuple[str, Any]]


@reads_table
def predict(
    model: ModelArgument,
    data: DataArgument,
    output: OutputOption = None,
    proba: Annotated[
        bool, typer.Option("--proba", help="Adds probabilities, or a series' 95% interval.")
    ] = False,
    is_json: JsonOption = False,
    threads: ThreadsOption = None,
    *,
    hints: dict[str, Any],
) -> None:
    """Predict each row of a table, as CSV. Columns are matched by name.

    An Ising model gives each unit's probability of being +1, which fills in the gaps.

    Example: shoal predict houses.shoal new.csv -o prices.csv
    """
    check_csv(output)
    check_outputs([output], [model, data])
    sheet = read(data, hints)

    import shoal

    fitted = shoal.load(model)
    # Where this file leaves a convention open, the training file's holds.
    table = getattr(fitted, "table_", {})
    decimal = None if sheet.is_decimal_sure else table.get("decimal")
    sheet = replace(sheet, decimal=decimal or sheet.decimal, usual_day_first=table.get("day_first"))
    if sheet.blank_row:
        warn(f"Empty rows, from row {sheet.blank_row:,}, get no prediction.", UserWarning)
    if isinstance(fitted, shoal.BoltzmannMachine):
        raise ValueError(f"{model} is a BoltzmannMachine, which samples but does not predict")
    if isinstance(fitted, shoal.SpectralRegressor):
        columns = _series(fitted, sheet, proba)
    elif isinstance(fitted.set_params(n_threads=threads), shoal.IsingModel):
        columns = _spins(fitted, sheet)
    else:
        columns = _supervised(fitted, sheet, proba)
    with destination(output) as file:
        if is_json:
            file.write(f"{as_json(dict(columns))}\n".encode())
        else:
            write_csv(file, columns)


def _supervised(model: Any, sheet: "Sheet", proba: bool) -> Columns:
    import numpy as np

    from shoal.cli.columns import later_inputs

    if proba and not hasattr(model, "predict_proba"):
        raise ValueError(
            f"--proba needs a model with probabilities, and this {type(model).__name__} has none"
        )
    X, table = later_inputs(sheet, model), getattr(model, "table_", {})
    predicted = model.predict(X)
    outputs = list(predicted.reshape(len(predicted), -1).T)
    usual = (
        [f"prediction {k + 1}" for k in range(len(outputs))]
        if predicted.ndim == 2
        else ["prediction"]
    )
    names = table.get("targets", usual)
    if "labels" in table:
        outputs = [
            np.array(two, object)[bits] for two, bits in zip(table["labels"], outputs, strict=True)
        ]
    columns = list(zip(names, outputs, strict=True))
    if proba:
        events = model.classes_ if predicted.ndim == 1 else names
        if "labels" in table:
            events = [f"{name}={two[1]}" for name, two in zip(names, table["labels"], strict=True)]
        columns += zip((f"P({event})" for event in events), model.predict_proba(X).T, strict=True)
    return columns


def _series(model: Any, sheet: "Sheet", proba: bool) -> Columns:
    from shoal.cli.commands.spectrum import read_times
    from shoal.tables.files.cells import Column

    if not hasattr(model, "feature_names_in_") and len(sheet.names) > 1:
        raise ValueError("the model's times have no name, so the file must have that one column")
    place = sheet.find(model.feature_names_in_[0]) if len(sheet.names) > 1 else 0
    times, name = (
        read_times(Column(sheet, place), sheet),
        getattr(model, "table_", {}).get("targets", ["prediction"])[0],
    )
    columns = [(name, model.predict(times))]
    return (
        columns
        + list(zip((f"{name} lower", f"{name} upper"), model.predict_interval(times), strict=True))
        * proba
    )


def _spins(model: Any, sheet: "Sheet") -> Columns:
    from shoal.cli.columns import spin_table

    names = model.to_frame().columns
    is_named = hasattr(model, "feature_names_in_")
    table = spin_table(sheet, sheet.find_all(list(names)) if is_named else range(len(sheet.names)))
    chances = model.predict_proba(table.to_numpy())
    return list(
        zip((f"P({name})" for name in (names if is_named else sheet.names)), chances.T, strict=True)
    )
