"""One line that `sympy.sympify` reads. A comment at its end lists the categories and classes."""

from collections.abc import Iterable

import numpy as np

from shoal._checks import Array
from shoal.fourier.export.plan import Input, Plan


def write_formula(plan: Plan) -> str:
    """An expression for one target, or for the second of two classes' lead. Else a Matrix."""
    factors = np.array([each.factor for each in plan.inputs])
    # A centre goes into the phases, unless it is so far out that they would lose digits to it.
    centres = np.array([each.centre for each in plan.inputs])
    folded = centres * (abs(centres * factors) < 100) * (not plan.polynomial.size)
    inputs = [
        _input(plan, each, each.centre - part)
        for each, part in zip(plan.inputs, folded.tolist(), strict=True)
    ]
    frequencies = (
        plan.frequencies if plan.projection is None else plan.frequencies @ plan.projection
    )
    cosines = np.array(
        [
            f"cos({_sum(w * factors, inputs, phase - w * factors @ folded)})"
            for w, phase in zip(frequencies, plan.phases, strict=True)
        ],
        object,
    )
    weights, offsets = plan.output_weights * plan.scales, plan.offsets
    if plan.classes is not None and len(plan.classes) == 2:
        weights, offsets = np.diff(weights), np.diff(offsets)
    if len(offsets) == 1:
        powers = np.arange(1, len(plan.polynomial) + 1)
        sizes = np.r_[
            plan.amplitudes * weights[plan.units, 0],
            plan.polynomial * plan.scales[0] * factors[0] ** powers,
        ]
        text = _sum(sizes, [*cosines, *(f"{inputs[0]}**{k}" for k in powers)], offsets[0])
    else:
        hidden = (
            _sum(plan.amplitudes[plan.units == u], cosines[plan.units == u], 0)
            for u in range(len(weights))
        )
        text = f"Matrix({weights.T.tolist()}) * Matrix([{', '.join(hidden)}])"
        text += f" + Matrix({offsets.tolist()})"
    notes = [
        f"{_symbol(plan, column)}: {dict(enumerate(map(str, values)))}"
        for column, values in plan.categories.items()
    ]
    if plan.classes is not None:
        notes.append(f"classes: {[str(label) for label in plan.classes]}")
    return text + "  # " * bool(notes) + "; ".join(notes)


def _symbol(plan: Plan, column: int) -> str:
    """A bare name could be one of SymPy's, such as `gamma`, or be no name at all."""
    return f"Symbol({plan.names[column]!r})" if plan.names else f"x{column}"


def _input(plan: Plan, each: Input, centre: float) -> str:
    x = _symbol(plan, each.column)
    is_gap = f"Eq(Function('isnan')({x}), 1)"
    if each.kind != "number":
        test = is_gap if each.kind == "gap" else f"Eq({x}, {each.value:.0f})"
        x = f"Piecewise((1, {test}), (0, True))"
    elif each.column in plan.flagged:
        x = f"Piecewise(({each.value!r}, {is_gap}), ({x}, True))"
    if each.warp:
        d = _joined([x, repr(-each.warp[0])])
        x = f"sign({d})*log(1 + Abs({d})/{each.warp[1]!r})"
    return f"({_joined([x, repr(-centre)])})" if centre else x


def _sum(sizes: Array, terms: Iterable[str], constant: float) -> str:
    parts = [f"{size!r}*{term}" for size, term in zip(sizes.tolist(), terms, strict=True) if size]
    parts += [repr(float(constant))] * bool(constant or not parts)
    while len(parts) > 100:  # Python's parser recurses once for each term of a sum.
        parts = [f"({_joined(parts[k : k + 100])})" for k in range(0, len(parts), 100)]
    return _joined(parts)


def _joined(parts: list[str]) -> str:
    return parts[0] + "".join(f" - {p[1:]}" if p[0] == "-" else f" + {p}" for p in parts[1:])
