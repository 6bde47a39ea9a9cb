"""shoal explain"""

from typing import TYPE_CHECKING, Annotated

import typer

import shoal
from shoal._warnings import warn
from shoal.cli.options import (
    JsonOption,
    ModelArgument,
    OutputOption,
    ReadingOptions,
    ThreadsOption,
    read,
    reads_table,
    warn_of_empty_rows,
)
from shoal.cli.output import (
    PLOT_SUFFIXES,
    Columns,
    check_csv,
    destination,
    report,
    write_columns,
)
from shoal.cli.overwriting import check_outputs

if TYPE_CHECKING:
    from shoal.tables.text.sheet import Sheet

_N_REASONS = 3


@reads_table
def explain(
    model: ModelArgument,
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help="Rows to explain, or to score.")
    ] = None,
    output: OutputOption = None,
    is_json: JsonOption = False,
    threads: ThreadsOption = None,
    *,
    hints: ReadingOptions,
) -> None:
    """Show an additive model's terms, or with DATA, the reasons for each row's prediction.

    -o report.html writes one page with the curves, the scores and a calibration plot. Any other
    file gets CSV: the reasons, or without DATA, every term's whole table.

    Example: shoal explain loans.shoal -o report.html
    """
    check_csv(output)
    is_page = output is not None and output.suffix.lower() in (".html", ".htm")
    if output and output.suffix.lower() in PLOT_SUFFIXES:
        raise ValueError(f"name an .html or a .csv file, and not {output.name!r}")
    if is_page and is_json:
        raise ValueError("--json cannot go into an .html file")
    kind = "html" if is_page else "json" if is_json else "csv"
    check_outputs([(output, kind)], [model, *filter(None, [data])])
    fitted, title = shoal.load(model), model.name
    if hasattr(fitted, "additive_"):
        warn(
            f"This shows only the additive part, whose weight is {fitted.additive_share_:.0%}. Its "
            "predictions are not those of shoal predict."
        )
        fitted, title = fitted.additive_, f"The additive part of {model.name}"
    if not isinstance(fitted, shoal.AdditiveClassifier | shoal.AdditiveRegressor):
        raise ValueError(
            f"{model} is a {type(fitted).__name__}, which has no terms to show. "
            "Fit one with --model additive."
        )
    fitted.set_params(n_threads=threads)
    sheet = None
    if data is not None:
        sheet = read(data, hints, wants_one_column=lambda: fitted.n_features_in_ == 1)

    if is_page:
        from shoal.cli.page import write_page

        page = write_page(fitted, title, sheet)
        with destination(output) as file:
            file.write(page.encode(errors="replace"))
    elif sheet is None and output is None:
        terms = fitted.summary().reset_index().to_dict("records")
        report({"intercept": _intercept(fitted), "terms": terms}, is_json)
    else:
        columns = _effects(fitted) if sheet is None else _reasons(fitted, sheet)
        write_columns(output, columns, is_json)


def _intercept(model: "shoal.AdditiveClassifier | shoal.AdditiveRegressor") -> object:
    if isinstance(model.intercept_, float):
        return model.intercept_
    return dict(zip(model.classes_.tolist(), model.intercept_.tolist(), strict=True))


def _effects(model: "shoal.AdditiveClassifier | shoal.AdditiveRegressor") -> Columns:
    effects = model.effects().astype(object)
    return [(name, column.where(column.notna(), None)) for name, column in effects.items()]


def _reasons(
    model: "shoal.AdditiveClassifier | shoal.AdditiveRegressor", sheet: "Sheet"
) -> Columns:
    """Each row's prediction, its largest effects in words, and all its effects.

    With more than two classes, the effects are those on the predicted class's score.
    """
    import numpy as np

    from shoal.additive import explaining
    from shoal.cli.problems.new_rows import read_inputs

    warn_of_empty_rows(sheet)
    X, known = read_inputs(model, sheet)
    fitted = model._fitted
    explanation = model.explain(X, **known)
    parts = explanation.to_numpy().reshape(len(X), -1, explanation.shape[1])
    parts = parts[np.arange(len(X)), parts.sum(axis=2).argmax(axis=1)]
    effects = parts[:, 1 : 1 + len(fitted.terms)]
    largest = np.argsort(-abs(effects), axis=1, kind="stable")[:, :_N_REASONS]
    reasons = [
        "; ".join(f"{explaining.reason(fitted, k, row)} ({own[k]:+.3g})" for k in places)
        for row, own, places in zip(fitted.schema.code(X), effects, largest, strict=True)
    ]
    columns = [("prediction", model.predict(X, **known)), ("reasons", np.array(reasons, object))]
    named = []
    for name, values in columns:  # One of the user's columns may have the same name.
        while name in explanation.columns:
            name = f"model's {name}"
        named.append((name, values))
    return named + list(zip(explanation.columns, parts.T, strict=True))
