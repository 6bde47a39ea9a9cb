"""Draws an additive model's terms, and the reasons for one prediction."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator
from scipy.special import ndtri

from shoal._checks import Array
from shoal._plots import axes_or_new, literal
from shoal._text import listed
from shoal.additive import explaining
from shoal.additive.fitted import FittedTerms
from shoal.additive.purity import masses_of_axes
from shoal.rows.base import Block
from shoal.tables.axes import Axis, NumberAxis
from shoal.tables.derived import WordScore
from shoal.tables.frames import TableLike
from shoal.tables.terms import sum_of_terms
from shoal.tables.values import Kind

_REACH = ndtri(0.975)  # in standard errors
_USUAL_PANELS, _MOST_PANELS, _PANELS_ACROSS = 12, 120, 3
_MOST_LEVELS, _MOST_CLASSES, _MOST_REASONS, _MOST_TICKS = 15, 10, 12, 7
_DENSITY_BINS, _DENSITY_HEIGHT, _GREY = 30, 0.15, "0.85"


def plot_effects(fitted: FittedTerms, terms: str | Sequence[str] | None, ax: Axes | None) -> Figure:
    if terms is None:
        names = list(explaining.summary(fitted).index[: 1 if ax else _USUAL_PANELS])
    else:
        names = [terms] if isinstance(terms, str) else list(terms)
    for name in names:
        if name not in fitted.names:
            raise ValueError(f"{name!r} is not among the terms: {listed(fitted.names)}")
    most = 1 if ax else _MOST_PANELS
    if not 1 <= len(names) <= most:
        raise ValueError(f"there is room for {most} of the terms, and not for {len(names):,}")

    panels = [ax] if ax else _new_panels(len(names))
    for name, panel in zip(names, panels, strict=True):
        place = fitted.parts[name][0]
        first, *others = fitted.terms[place].axes
        if fitted.score_of(place):
            _draw_score(fitted, name, panel)
        elif others:
            _draw_pair(fitted, place, panel)
        elif _is_curve(fitted, first):
            _draw_curve(fitted, place, panel)
        else:
            _draw_levels(fitted, place, panel)
        panel.set_title(_short(name, 44))
        if panel.get_legend_handles_labels()[0]:
            panel.legend(fontsize="x-small", ncols=2, framealpha=0.6)
    return cast(Figure, panels[0].figure)


def plot_explanation(
    fitted: FittedTerms,
    row: TableLike,
    exposure: float | None,
    offset: float | None,
    ax: Axes | None,
) -> Axes:
    table = _as_one_row(fitted, row)
    (parts,), names = fitted.contributions(Block(table).having(exposure=exposure, offset=offset))
    output = int(parts.sum(axis=1).argmax())
    coded = fitted.schema.code(table)
    effects = parts[output, 1:]
    labels = [explaining.reasons(fitted, name, coded[:1])[0] for name in fitted.parts]
    of_terms = np.array([sum_of_terms([term], coded, 1)[0, output] for term in fitted.errors])
    errors = [float(np.linalg.norm(of_terms[places])) for places in fitted.parts.values()]
    for name, part in list(zip(names, parts[0], strict=True))[1 + len(fitted.parts) :]:
        labels.append(f"{name} = {np.exp(part) if name == 'exposure' else part:g}")
        errors.append(0.0)

    order = np.argsort(-abs(effects), kind="stable")
    # One term that is left over is named, since it takes no more room than the line for the rest.
    n_shown = len(order) if len(order) == _MOST_REASONS + 1 else _MOST_REASONS
    shown, rest = order[:n_shown], order[n_shown:]
    ax = axes_or_new(ax, (8, 1.6 + 0.32 * len(shown)))
    ax.barh(
        range(len(shown)),
        effects[shown],
        xerr=_REACH * np.array(errors)[shown],
        color=np.where(effects[shown] > 0, "C3", "C0"),
        ecolor="0.3",
    )
    ticks = [_short(labels[place], 56) for place in shown]
    if rest.size:
        ax.barh(len(shown), effects[rest].sum(), color="0.6")
        ticks.append(f"the other {rest.size:,} together")
    ax.set_yticks(range(len(ticks)), ticks)
    ax.yaxis.set_inverted(True)
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.set_xlabel(f"{_effect_label(fitted, output)}, from an intercept of {parts[output, 0]:.4g}")
    ax.set_title(_prediction_label(fitted, parts.sum(axis=1), output))
    return ax


def _new_panels(count: int) -> list[Axes]:
    across = min(count, _PANELS_ACROSS)
    down = -(-count // across)
    figure = pyplot.figure(figsize=(4.6 * across, 3.3 * down), layout="constrained")
    return [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _is_curve(fitted: FittedTerms, axis: Axis) -> bool:
    is_truth = fitted.schema.kinds[fitted.schema.sources_of(axis.column)[0]] is Kind.TRUTH
    return isinstance(axis, NumberAxis) and axis.n_values > 2 and not is_truth


def _draw_curve(fitted: FittedTerms, place: int, ax: Axes) -> None:
    term, errors, masses = fitted.shown[place], fitted.errors[place], fitted.masses[place].table[0]
    (axis,) = term.axes
    assert isinstance(axis, NumberAxis)
    knots, shares = axis.knots, masses[:-1]
    _choose_scale(fitted, axis, shares, ax)
    # A straight line between knots is a bent one on a logarithmic axis.
    positions = np.linspace(0, len(knots) - 1, 8 * (len(knots) - 1) + 1)

    def along(at_knots: Array) -> Array:
        return np.interp(positions, np.arange(len(knots)), at_knots)

    scale = ax.xaxis.get_transform()
    low, high = scale.transform(knots[[0, -1]])
    beside = scale.inverted().transform([high + 0.1 * (high - low)])[0]
    for colour, output in _outputs(fitted, place):
        effect, margin = term.table[output], _REACH * errors.table[output]
        lower, upper = along((effect - margin)[:-1]), along((effect + margin)[:-1])
        ax.fill_between(along(knots), lower, upper, color=colour, alpha=0.2, linewidth=0)
        ax.plot(along(knots), along(effect[:-1]), color=colour, label=_class_label(fitted, output))
        if masses[-1] > 0:
            ax.errorbar(beside, effect[-1], margin[-1], fmt="o", color=colour, markersize=4)

    heights, edges = np.histogram(scale.transform(knots), _DENSITY_BINS, weights=shares)
    if len(knots) > _DENSITY_BINS:  # A knot's rows lie on both sides of it.
        below = np.interp(edges, scale.transform(knots), shares.cumsum() - shares / 2)
        heights = np.diff([0, *below[1:-1], shares.sum()])
    unit = _DENSITY_HEIGHT / max(heights.max(), masses[-1])
    at_foot: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "color": _GREY, "zorder": 0}
    edges = scale.inverted().transform(edges)
    ax.fill_between(edges, np.append(heights, 0) * unit, step="post", linewidth=0, **at_foot)
    if masses[-1] > 0:
        ax.plot([beside] * 2, [0, masses[-1] * unit], linewidth=6, solid_capstyle="butt", **at_foot)
        label: dict[str, Any] = {
            "rotation": 90,
            "ha": "center",
            "va": "bottom",
            "fontsize": "x-small",
        }
        ax.text(beside, 0.01, "missing", transform=ax.get_xaxis_transform(), **label)
    ax.axhline(0, color="0.6", linewidth=0.6, zorder=1)
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom - 1.3 * _DENSITY_HEIGHT * (top - bottom), top)
    ax.set_ylabel(_effect_label(fitted))


def _choose_scale(fitted: FittedTerms, axis: NumberAxis, shares: Array, ax: Axes) -> None:
    """A long tail gets a logarithmic axis, so that it does not squeeze the bulk of the rows."""
    if axis.column in fitted.schema.cycles and not axis.cycle:
        locator = AutoDateLocator(minticks=3, maxticks=_MOST_TICKS)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        return
    knots = axis.knots
    low, high = np.interp([0.05, 0.9], shares.cumsum() / shares.sum(), knots)
    bulk = max(abs(low), abs(high))
    if 0 < 8 * bulk < abs(knots).max():
        power = np.floor(np.log10(bulk))
        ax.set_xscale("symlog", linthresh=10**power)
        last = np.log10(abs(knots).max())
        decades = 10 ** np.arange(power, last + 0.01, 1 + (last - power) // 5)
        ax.xaxis.set_major_locator(FixedLocator([*-decades[::-1], 0, *decades]))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    else:
        is_whole = bool((knots % 1 == 0).all())
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=is_whole))


def _draw_levels(fitted: FittedTerms, place: int, ax: Axes) -> None:
    term, errors, masses = fitted.shown[place], fitted.errors[place], fitted.masses[place].table[0]
    (axis,) = term.axes
    every = explaining.shown_nodes(axis, masses)
    nodes = every[np.argsort(-masses[every], kind="stable")[:_MOST_LEVELS]]
    outputs = _outputs(fitted, place)
    is_ordered = fitted.schema.meaning(axis.column).is_ordered
    nodes = nodes[
        np.argsort(nodes if is_ordered else term.table[outputs[0][1], nodes], kind="stable")
    ]
    rows = np.arange(len(nodes))
    for number, (colour, output) in enumerate(outputs):
        ax.errorbar(
            term.table[output, nodes],
            rows + 0.7 * ((number + 0.5) / len(outputs) - 0.5),
            xerr=_REACH * errors.table[output, nodes],
            fmt="o",
            markersize=4,
            color=colour,
            label=_class_label(fitted, output),
        )
    ax.axvline(0, color="0.6", linewidth=0.6, zorder=1)
    left, right = ax.get_xlim()
    room = _DENSITY_HEIGHT * (right - left)
    ax.barh(rows, room * masses[nodes] / masses.max(), left=left - room, color=_GREY, zorder=0)
    ax.set_xlim(left - room, right)
    ax.set_yticks(rows, _node_labels(fitted, axis, nodes), fontsize="small")
    ax.set_xlabel(_effect_label(fitted))
    if len(nodes) < len(every):
        ax.set_ylabel(f"the commonest {len(nodes)} of {len(every):,}")


def _draw_score(fitted: FittedTerms, name: str, ax: Axes) -> None:
    """The words or the combinations whose effects are surest, for each class or each sign."""
    every = explaining.score_effects(fitted, name, 0.95).query("share < 1")
    margins = every["upper"] - every["effect"]
    sureness = (every["effect"] if "class" in every else abs(every["effect"])) / margins
    ranks = sureness.groupby(every["class"] if "class" in every else every["effect"] > 0).rank(
        "first", ascending=False
    )
    shown = every.loc[ranks.nsmallest(_MOST_LEVELS).index].sort_values(
        [*every.columns.intersection(["class"]), "effect"]
    )
    rows, labels = np.arange(len(shown)), shown["value"]
    if "class" in shown:
        labels = labels + " \u2192 " + shown["class"].astype(str)
    ax.errorbar(shown["effect"], rows, xerr=margins[shown.index], fmt="o", markersize=4)
    ax.axvline(0, color="0.6", linewidth=0.6, zorder=1)
    ax.set_yticks(rows, [_short(label, 30) for label in labels], fontsize="small")
    has_words = isinstance(fitted.score_of(fitted.parts[name][0]), WordScore)
    ax.set_xlabel(_effect_label(fitted) + ",\nto divide by \u221a(the text's tokens)" * has_words)
    ax.set_ylabel(f"the surest {len(shown)} of {every['value'].nunique():,}")


def _draw_pair(fitted: FittedTerms, place: int, ax: Axes) -> None:
    """The nodes are evenly spaced. A dot's area is its cell's share of the training rows."""
    term, masses = fitted.shown[place], fitted.masses[place]
    by_axis = masses_of_axes([masses])
    nodes = [explaining.shown_nodes(axis, by_axis[axis]) for axis in term.axes]
    _, output = _outputs(fitted, place)[0]
    effects, shares = term.table[output][np.ix_(*nodes)], masses.table[0][np.ix_(*nodes)]
    limit = abs(effects).max() or 1
    image = ax.imshow(effects.T, "RdBu_r", vmin=-limit, vmax=limit, origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=_effect_label(fitted, output))
    sizes = min(100 / max(shares.shape), 9) ** 2 * shares / shares.max()
    across, up = np.nonzero(shares)
    ax.scatter(across, up, sizes[shares > 0], color="0.2", alpha=0.5, linewidths=0)
    for axis, own, side in zip(term.axes, nodes, (ax.xaxis, ax.yaxis), strict=True):
        count = min(len(own), _MOST_TICKS) if isinstance(axis, NumberAxis) else len(own)
        ticks = np.linspace(0, len(own) - 1, count).round().astype(int)
        side.set_ticks(ticks, _node_labels(fitted, axis, own[ticks]), fontsize="small")
        side.set_label_text(_short(fitted.name_of(axis), 36))
    pyplot.setp(ax.get_xticklabels(), rotation=35, ha="right", rotation_mode="anchor")


def _outputs(fitted: FittedTerms, place: int) -> list[tuple[str, int]]:
    """The outputs that this term moves most, each with its colour."""
    sizes = abs(fitted.shown[place].table) * fitted.masses[place].table
    order = np.argsort(-sizes.reshape(len(sizes), -1).sum(axis=1), kind="stable")[:_MOST_CLASSES]
    colours = order if len(sizes) <= _MOST_CLASSES else range(_MOST_CLASSES)
    return [(f"C{colour}", int(output)) for colour, output in zip(colours, order, strict=True)]


def _node_labels(fitted: FittedTerms, axis: Axis, nodes: Array) -> list[str]:
    values = explaining.node_values(axis, fitted.schema)[nodes]
    return [_short(explaining.spelt(value), 22) for value in values]


def _class_label(fitted: FittedTerms, output: int) -> str | None:
    if fitted.classes is None or len(fitted.classes) == 2:
        return None
    return " " + _short(fitted.classes[output], 16)  # A legend would skip a leading underscore.


def _effect_label(fitted: FittedTerms, output: int | None = None) -> str:
    if fitted.classes is None:
        return "effect on log prediction" if fitted.has_log_link else "effect on prediction"
    if len(fitted.classes) == 2:
        return f"effect on log odds of {_short(fitted.classes[1], 14)}"
    if output is None:
        return "effect on each class's score"
    return f"effect on score of {_short(fitted.classes[output], 14)}"


def _prediction_label(fitted: FittedTerms, links: Array, output: int) -> str:
    link = fitted.targets.loss.link
    if fitted.classes is None:
        return f"Prediction: {link.predictions(links)[0]:.5g}"
    if len(links) == 1:
        links, output = np.append(0, links), 1
    return (
        f"P({_short(fitted.classes[output], 40)}) = {link.predictions(links[None])[0, output]:.3g}"
    )


def _as_one_row(fitted: FittedTerms, row: TableLike) -> TableLike:
    if isinstance(row, dict | pd.Series):
        row = pd.DataFrame([dict(row)])
    elif np.ndim(row) == 1:
        row = pd.DataFrame([list(row)], columns=fitted.schema.names)
    if np.shape(row)[0] != 1:
        raise ValueError(f"plot_explanation takes one row, not {np.shape(row)[0]:,}")
    return row


def _short(value: object, length: int) -> str:
    text = str(value)
    return literal(text if len(text) <= length else text[: length - 1] + "…")
