"""shoal explain"""

from typing import Annotated

import typer

import shoal
from shoal._warnings import warn
from shoal.cli.options import (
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
from shoal.cli.output import (
    PLOT_SUFFIXES,
    Columns,
    check_csv,
    destination,
    importances,
    report,
    write_columns,
)
from shoal.cli.overwriting import check_outputs


@reads_table
def explain(
    model: ModelArgument,
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help="Rows to explain, or to score.")
    ] = None,
    output: OutputOption = None,
    keep: KeepOption = None,
    is_json: JsonOption = False,
    threads: ThreadsOption = None,
    *,
    hints: ReadingOptions,
) -> None:
    """Show what a blend or an additive model has learned, or with DATA, each row's reasons.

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
    if keep and (is_page or data is None):
        raise ValueError("--keep is for the reasons of DATA, as CSV or JSON")
    kind = "html" if is_page else "json" if is_json else "csv"
    check_outputs([(output, kind)], [model, *filter(None, [data])])
    fitted = shoal.load(model)
    additive = getattr(fitted, "additive_", fitted)
    if not isinstance(additive, shoal.AdditiveClassifier | shoal.AdditiveRegressor):
        raise ValueError(
            f"{model} is a {type(fitted).__name__}, which has no terms to show. "
            "Fit one target, with --model shoal or --model additive."
        )
    fitted.set_params(n_threads=threads)
    sheet = None
    if data is not None:
        sheet = read(data, hints, wants_one_column=lambda: fitted.n_features_in_ == 1)

    if is_page:
        from shoal.cli.page import write_page

        page = write_page(fitted, model.name, sheet)
        with destination(output) as file:
            file.write(page.encode(errors="replace"))
    elif sheet is not None:
        from shoal.cli.reasons import reasons

        warn_of_empty_rows(sheet)
        summary, effects = reasons(fitted, sheet)
        own = summary + effects
        taken = dict(own)  # An input's own name heads its reason.
        kept = [
            (f"kept {name}" if name in taken else name, cells)
            for name, cells in kept_columns(sheet, keep)
        ]
        write_columns(output, kept + own, is_json)
    else:
        if additive is not fitted:
            warn(
                "The terms are those of the additive part, whose weight is "
                f"{fitted.additive_share_:.0%}."
            )
        if output:
            write_columns(output, _effects(additive), is_json)
            return
        facts = {"importances": importances(fitted)} if additive is not fitted else {}
        terms = additive.summary().reset_index().to_dict("records")
        report({**facts, "intercept": _intercept(additive), "terms": terms}, is_json)


def _intercept(model: "shoal.AdditiveClassifier | shoal.AdditiveRegressor") -> object:
    if isinstance(model.intercept_, float):
        return model.intercept_
    return dict(zip(model.classes_.tolist(), model.intercept_.tolist(), strict=True))


def _effects(model: "shoal.AdditiveClassifier | shoal.AdditiveRegressor") -> Columns:
    effects = model.effects().astype(object)
    return [(name, column.where(column.notna(), None)) for name, column in effects.items()]
