"""shoal predict"""

from functools import cache
from typing import TYPE_CHECKING, Annotated

import typer

import shoal
from shoal.cli.options import (
    DataArgument,
    JsonOption,
    KeepOption,
    ModelArgument,
    OutputOption,
    ReadingOptions,
    ThreadsOption,
    kept_columns,
    read,
    reads_table,
    warn_of_empty_rows,
)
from shoal.cli.output import Columns, check_csv, write_columns
from shoal.cli.overwriting import check_outputs

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

    from shoal import IsingModel, SpectralRegressor
    from shoal.tables.text.sheet import Sheet


@reads_table
def predict(
    model: ModelArgument,
    data: DataArgument,
    output: OutputOption = None,
    proba: Annotated[
        bool, typer.Option("--proba", help="Adds probabilities, or a 95% interval.")
    ] = False,
    keep: KeepOption = None,
    is_json: JsonOption = False,
    threads: ThreadsOption = None,
    *,
    hints: ReadingOptions,
) -> None:
    """Predict each row of a table, as CSV. Columns are matched by name.

    An Ising model gives each unit's probability of being +1, which fills in missing values.

    Example: shoal predict houses.shoal new.csv -o prices.csv
    """
    check_csv(output)
    check_outputs([(output, "json" if is_json else "csv")], [model, data])
    # Loading takes slow imports, so a fault in the table is reported first, where that is possible.
    load = cache(lambda: shoal.load(model))
    sheet = read(data, hints, wants_one_column=lambda: getattr(load(), "n_features_in_", 0) == 1)
    kept = kept_columns(sheet, keep)
    fitted = load()
    warn_of_empty_rows(sheet)
    if isinstance(fitted, shoal.BoltzmannMachine):
        raise ValueError(f"{model} is a BoltzmannMachine, which samples but does not predict")
    if isinstance(fitted, shoal.OrdinalModel):
        raise ValueError(
            f"{model} is an OrdinalModel, which scores and samples but does not predict"
        )
    if isinstance(fitted, shoal.MixedGraphicalModel):
        raise ValueError(f"{model} is a MixedGraphicalModel, which does not predict")
    if isinstance(fitted, shoal.SpectralRegressor):
        columns = _series(fitted, sheet, proba)
    elif isinstance(fitted.set_params(n_threads=threads), shoal.IsingModel):
        columns = _spins(fitted, sheet)
    else:
        columns = _supervised(fitted, sheet, proba)
    taken = dict(kept)  # The target's own column may be among them.
    columns = [(f"predicted {name}" if name in taken else name, own) for name, own in columns]
    write_columns(output, kept + columns, is_json)


def _supervised(model: "BaseEstimator", sheet: "Sheet", proba: bool) -> Columns:
    import numpy as np

    from shoal.cli.problems.new_rows import read_inputs

    has_intervals = hasattr(model, "predict_interval")
    if proba and not (has_intervals or hasattr(model, "predict_proba")):
        raise ValueError(
            f"--proba needs a model with probabilities, and this {type(model).__name__} has none"
        )
    (X, parts), source = read_inputs(model, sheet), model.schema_.source
    predicted = model.predict(X, **parts)
    outputs = list(predicted.reshape(len(predicted), -1).T)
    if source:
        names = source.targets
    elif predicted.ndim == 2:
        names = [f"prediction {number}" for number in range(1, len(outputs) + 1)]
    else:
        names = ["prediction"]
    events = names if predicted.ndim == 2 else getattr(model, "classes_", [])
    if source and source.labels:  # Each target's 0 and 1 become its cells again.
        pairs = source.labels
        outputs = [np.array(pair, object)[bits] for pair, bits in zip(pairs, outputs, strict=True)]
        events = [f"{name}={on}" for name, (_, on) in zip(names, pairs, strict=True)]
    columns = list(zip(names, outputs, strict=True))
    if proba and has_intervals:
        lower, upper = model.predict_interval(X, **parts)
        columns += [(f"{names[0]} lower", lower), (f"{names[0]} upper", upper)]
    elif proba:
        columns += zip(
            (f"P({event})" for event in events), model.predict_proba(X, **parts).T, strict=True
        )
    return columns


def _series(model: "SpectralRegressor", sheet: "Sheet", proba: bool) -> Columns:
    import numpy as np

    from shoal.tables.text.cells import Cells
    from shoal.tables.values import Kind

    names, source = model.schema_.feature_names, model.schema_.source
    groups = None
    if hasattr(model, "groups_"):
        if not (source and source.group):
            raise ValueError("the model has groups, but was not told their column. Use Python.")
        groups = Cells(sheet, sheet.find(source.group)).texts(model.groups_.tolist())
    if names is not None and len(sheet.names) > 1:
        place = sheet.find(names[0])
    elif len(places := sheet.others([])) == 1:
        place = places[0]
    else:
        raise ValueError("the model's times have no name, so the file must have that one column")
    cells = Cells(model.schema_.with_conventions(sheet), place, model.schema_.meaning(0))
    times = cells.times(are_dates=model.schema_.kinds[0] is Kind.DATE)
    name = source.targets[0] if source else "prediction"
    columns = [(name, np.asarray(model.predict(times, groups=groups)))]
    if proba:
        lower, upper = model.predict_interval(times, groups=groups)
        columns += [(f"{name} lower", lower), (f"{name} upper", upper)]
    return columns


def _spins(model: "IsingModel", sheet: "Sheet") -> Columns:
    from shoal.tables.source import read_spin_cells

    names = model.schema_.feature_names
    if names is None:
        places = sheet.others([])
        names = [sheet.names[place] for place in places]
    else:
        places = sheet.find_all(list(names))
    chances = model.predict_proba(read_spin_cells(sheet, places).to_numpy())
    return list(zip((f"P({name})" for name in names), chances.T, strict=True))
