"""The page that `shoal explain` writes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure

from shoal._plots import printable
from shoal._warnings import warn
from shoal.cli.html import document, escaped, html_table, image
from shoal.cli.output import importances
from shoal.cli.problems.new_rows import read_known_rows
from shoal.cli.reasons import Additive, Explainable, additive_part, reasons
from shoal.losses import Link, Loss, Quantile, RegressionLoss
from shoal.supervised.scores import Predicted
from shoal.tables.text.sheet import Sheet

_MOST_DRAWN, _MOST_ROWS = 60, 20
_LEAST_SHARE = 0.001  # A term with less of the importance than this is listed, but not drawn.
_METRICS = {"auc": "AUC", "rmse": "RMSE", "deviance": "mean deviance"}


def write_page(model: Explainable, title: str, sheet: Sheet | None) -> str:
    """The HTML. The scores are on the sheet's rows if they have targets, or on held-out rows."""
    additive = additive_part(model)
    summary = additive.summary()
    sizes = summary["importance"]
    drawn = summary.index[sizes >= _LEAST_SHARE * sizes.sum()][:_MOST_DRAWN]
    panels = "\n".join(
        image(additive.plot_effects(name), f"The effect of {name}") for name in drawn
    )
    body = f"""<p>{escaped(_description(model))}</p>
<h2>Scores</h2>
{_scores(model, sheet)}
{_rows(model, sheet) if sheet else ""}
{"" if additive is model else _columns(model)}
<h2>Effects{"" if additive is model else " in the additive part"}</h2>
<p>This shows {len(drawn):,} of the {len(summary):,} terms, by importance. A band or a whisker
is a 95% confidence interval. Grey bars, and a pair's dots, show where the training rows lie. An
effect describes the model, and need not be a cause.</p>
<div class="panels">{panels}</div>
<h2>All terms</h2>
<p>The importance is the mean size of the effect on the training rows. A straight line has about one
effective parameter, and a column of no use has none.</p>
{html_table(summary.rename(index=printable).reset_index(names="term"))}"""
    return document(title, body)


def _rows(model: Explainable, sheet: Sheet) -> str:
    summary, _ = reasons(model, sheet, _MOST_ROWS)
    table = pd.DataFrame({"row": sheet.rows[:_MOST_ROWS]} | dict(summary)).rename(columns=printable)
    table = table.map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
    return f"""<h2>Reasons</h2>
<p>These are the file's first {len(table):,} rows, each with its three largest effects.</p>
<div class="rows">{html_table(table)}</div>"""


def _columns(model: Explainable) -> str:
    table = pd.DataFrame(importances(model)[:_MOST_DRAWN])
    return f"""<h2>Columns</h2>
<p>Each one's share of the mean size of the whole blend's reasons. The additive part, which is drawn
below, has a weight of {model.additive_share_:.0%} in the blend.</p>
{html_table(table.assign(column=table["column"].map(printable)))}"""


def _description(model: Explainable) -> str:
    fitted, source = additive_part(model)._fitted, model.schema_.source
    target = source.targets[0] if source else "the target"
    if fitted.classes is not None and len(fitted.classes) > 2:
        return (
            f"Each of the {len(fitted.classes)} classes of {target} has a score, which is its "
            "intercept plus a row's effects. Its probability is proportional to e to that power."
        )
    total = "a constant plus a reason for each column"
    if isinstance(model, Additive):
        total = f"{model.intercept_:.5g} plus the effects below"
    if fitted.has_offset:
        total += f", plus {model.schema_.roles.offset or 'the offset'}"
    if fitted.classes is not None:
        return f"The log odds that {target} is {fitted.classes[1]} are {total}."
    loss = fitted.targets.loss
    assert isinstance(loss, RegressionLoss)
    if loss.link is not Link.LOG:
        return f"The predicted {loss.statistic} of {target} is {total}."
    unit = ""
    if fitted.has_exposure:
        unit = f", for one unit of {model.schema_.roles.exposure or 'exposure'},"
    return (
        f"The logarithm of the predicted {loss.statistic} of {target}{unit} is {total}. So an "
        f"effect of 0.1 raises it by about a tenth. It was fitted with the {loss.name} loss."
    )


def _scores(model: Explainable, sheet: Sheet | None) -> str:
    loss, source = additive_part(model)._fitted.targets.loss, model.schema_.source
    rows = read_known_rows(model, sheet) if sheet else None
    if sheet and not rows:
        cause = "a model from Python does not know its target's name"
        if source:
            cause = f"it has no value in a column {source.targets[0]!r}"
        warn(f"The page's scores are not on the file, since {cause}.")
    if rows:
        predicted = Predicted.of(model, rows, loss if isinstance(loss, RegressionLoss) else None)
        metrics, calibration = predicted.metrics(), predicted.calibration()
        basis = (
            f"These are on the file's {rows.count()[0]:,} rows. "
            "They flatter the model if it was fitted to the same rows."
        )
    elif source and source.held_out:
        metrics, calibration = source.held_out["metrics"], source.held_out["calibration"]
        basis = (
            f"These are on {source.held_out['n_rows']:,} rows that were held out of another fit, "
            f"as {source.held_out.get('kind', 'random rows')}. The model itself has seen them all."
        )
    else:
        return "<p>None are known. They need rows with targets, and a model from shoal fit.</p>"
    named = [
        (_METRICS.get(name, name.replace("_", " ")), value)
        for name, value in metrics.items()
        if value is not None
    ]
    figure = _calibration_plot(calibration, loss, len(additive_part(model)._fitted.intercept) > 1)
    return f"""<p>{basis} Each point of the calibration plot is a group of rows with like
predictions. It should lie on the dashed line, to within its 95% whisker.</p>
<div class="panels">{html_table(pd.DataFrame(named, columns=["score", "value"]))}
{image(figure, "Calibration plot")}</div>"""


def _calibration_plot(
    bins: Mapping[str, list[float]], loss: Loss, has_many_classes: bool
) -> Figure:
    figure, ax = pyplot.subplots(figsize=(4.6, 3.6), layout="constrained")
    margins = 1.96 * np.array(bins["error"])
    ax.errorbar(bins["predicted"], bins["observed"], margins, fmt="o", markersize=4)
    labels = "predicted probability", "observed share"
    if isinstance(loss, RegressionLoss):
        labels = "mean prediction", f"{loss.statistic} of the targets"
    if has_many_classes:
        labels = "probability of the likeliest class", "share that it got right"
    if isinstance(loss, Quantile):
        labels = "mean prediction", "share of the targets below it"
        ax.axhline(loss.quantile, color="0.5", linestyle="--")
    else:
        ends = [min(bins["predicted"]), max(bins["predicted"])]
        ax.plot(ends, ends, "--", color="0.5")
    ax.set(title="Calibration", xlabel=labels[0], ylabel=labels[1])
    return figure
