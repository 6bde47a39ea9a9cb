"""One line that `sympy.sympify` reads. A comment at its end lists the categories and classes."""

from collections.abc import Iterable
from itertools import compress

import numpy as np

from shoal._checks import Array
from shoal.exporting.plan import Input, Plan
from shoal.losses import Link


def write_formula(plan: Plan) -> str:
    """An expression for one target, or for the second of two classes' lead. Else a Matrix."""
    factors = np.array([each.factor for each in plan.inputs])
    centres = np.array([each.centre for each in plan.inputs])
    # A centre goes into the phases, unless it is so far out that they would lose digits to it.
    can_fold = (abs(centres * factors) < 100) & (plan.polynomial.size == 0)
    folded = np.where(can_fold, centres, 0)
    inputs = [
        _input(plan, each, centre)
        for each, centre in zip(plan.inputs, (centres - folded).tolist(), strict=True)
    ]
    frequencies = plan.frequencies
    if plan.projection is not None:
        frequencies = frequencies @ plan.projection
    cosines = [
        f"cos({_sum(own * factors, inputs, phase - own * factors @ folded)})"
        for own, phase in zip(frequencies, plan.phases, strict=True)
    ]

    weights, offsets = plan.output_weights * plan.scales, plan.offsets
    if plan.classes is not None and len(plan.classes) == 2:
        weights, offsets = np.diff(weights), np.diff(offsets)
    if len(offsets) == 1:
        powers = np.arange(1, len(plan.polynomial) + 1)
        cosine_sizes = plan.amplitudes * weights[plan.units, 0]
        power_sizes = plan.polynomial * plan.scales[0] * factors[0] ** powers
        terms = cosines + [f"{inputs[0]}**{power}" for power in powers]
        text = _sum(np.concatenate([cosine_sizes, power_sizes]), terms, offsets[0])
    else:
        hidden = [
            _sum(plan.amplitudes[plan.units == unit], compress(cosines, plan.units == unit), 0)
            for unit in range(len(weights))
        ]
        text = f"Matrix({weights.T.tolist()}) * Matrix([{', '.join(hidden)}])"
        text += f" + Matrix({offsets.tolist()})"
    if plan.link is Link.LOG:
        text = f"exp({text})" if len(offsets) == 1 else f"({text}).applyfunc(exp)"
    notes = _notes(plan)
    return f"{text}  # {'; '.join(notes)}" if notes else text


def _notes(plan: Plan) -> list[str]:
    notes = [
        f"{_symbol(plan, column)}: {dict(enumerate(map(str, levels)))}"
        for column, levels in plan.schema.categories.items()
    ]
    notes += [f"{_symbol(plan, column)}: days since 1970" for column in plan.schema.cycles]
    if plan.classes is not None:
        notes.append(f"classes: {[str(label) for label in plan.classes]}")
    return notes


def _symbol(plan: Plan, column: int) -> str:
    """A bare name could be one of SymPy's, such as `gamma`, or be no name at all."""
    names = plan.schema.feature_names
    return f"x{column}" if names is None else f"Symbol({names[column]!r})"


def _input(plan: Plan, each: Input, centre: float) -> str:
    column, kind, value = each.feature
    x = _symbol(plan, column)
    is_missing = f"Eq(Function('isnan')({x}), 1)"
    if kind in ("missing", "category"):
        test = is_missing if kind == "missing" else f"Eq({x}, {value:.0f})"
        text = f"Piecewise((1, {test}), (0, True))"
    else:
        text = x if kind == "number" else f"{kind[:3]}(2*pi*{x}/{value!r})"
        if column in plan.schema.flagged:
            stand_in = value if kind == "number" else 0
            text = f"Piecewise(({stand_in!r}, {is_missing}), ({text}, True))"
    if each.warp:
        origin, knee = each.warp
        distance = _joined([text, repr(-origin)])
        text = f"sign({distance})*log(1 + Abs({distance})/{knee!r})"
    return f"({_joined([text, repr(-centre)])})" if centre else text


def _sum(sizes: Array, terms: Iterable[str], constant: float) -> str:
    parts = [f"{size!r}*{term}" for size, term in zip(sizes.tolist(), terms, strict=True) if size]
    if constant or not parts:
        parts.append(repr(float(constant)))
    while len(parts) > 100:  # Python's parser recurses once for each term of a sum.
        parts = [f"({_joined(parts[k : k + 100])})" for k in range(0, len(parts), 100)]
    return _joined(parts)


def _joined(parts: list[str]) -> str:
    return parts[0] + "".join(f" - {p[1:]}" if p[0] == "-" else f" + {p}" for p in parts[1:])
