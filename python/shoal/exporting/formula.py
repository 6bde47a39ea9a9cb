"""One line that `sympy.sympify` reads. A comment at its end lists the categories and classes."""

from collections.abc import Iterable
from itertools import compress, pairwise

import numpy as np

from shoal._checks import Array
from shoal.exporting.plan import AnyPlan, Curve, Input, LayerPlan, Plan, TablePlan
from shoal.losses import Link
from shoal.tables.axes import CYCLES, Axis, CategoryAxis, NumberAxis
from shoal.tables.derived import Derived


def write_formula(plan: AnyPlan) -> str:
    """One expression for one target, or for two classes' difference in score. Else a Matrix."""
    plan.refuse_derived(Derived, "a formula")
    text = _sum_of_tables(plan) if isinstance(plan, TablePlan) else _network(plan)
    if plan.link is Link.LOG:
        text = f"exp({text})" if plan.n_outputs == 1 else f"({text}).applyfunc(exp)"
    if plan.exposure is not None:
        text = f"{_symbol(plan, plan.exposure)}*{text}"
    notes = _notes(plan)
    return f"{text}  # {'; '.join(notes)}" if notes else text


def _network(plan: Plan) -> str:
    factors = np.array([each.factor for each in plan.inputs])
    centres = np.array([each.centre for each in plan.inputs])
    # A centre goes into the phases, unless it is so far out that they would lose digits to it.
    can_fold = (abs(centres * factors) < 100) & (plan.polynomial.size + len(plan.curves) == 0)
    folded = np.where(can_fold, centres, 0)
    inputs = [
        _input(plan, each, centre)
        for each, centre in zip(plan.inputs, (centres - folded).tolist(), strict=True)
    ]
    cosines = [
        f"cos({_sum(own * factors, inputs, phase - own * factors @ folded)})"
        for own, phase in zip(plan.input_frequencies, plan.phases, strict=True)
    ]

    weights, offsets = plan.output_weights * plan.scales, plan.offsets
    if plan.classes is not None and len(plan.classes) == 2:
        weights, offsets = np.diff(weights), np.diff(offsets)
    curves = [_cosines(curve, f"({factors[0].item()!r}*{inputs[0]})") for curve in plan.curves]
    if len(offsets) == 1:
        powers = np.arange(1, len(plan.polynomial) + 1)
        cosine_sizes = plan.amplitudes * weights[plan.units, 0]
        power_sizes = plan.polynomial * plan.scales[0] * factors[0] ** powers
        terms = cosines + [f"{inputs[0]}**{power}" for power in powers]
        sizes = np.concatenate([cosine_sizes, power_sizes, plan.scales.repeat(len(curves))])
        text = _sum(sizes, terms + curves, offsets[0])
    else:
        hidden = [
            _sum(plan.amplitudes[plan.units == unit], compress(cosines, plan.units == unit), 0)
            for unit in range(len(weights))
        ]
        text = f"Matrix({weights.T.tolist()}) * Matrix([{', '.join(hidden)}])"
        text += f" + Matrix({offsets.tolist()})"
        for power, size in enumerate(plan.polynomial, start=1):
            sizes = size * plan.scales * factors[0] ** power
            text += f" + Matrix({sizes.tolist()}) * {inputs[0]}**{power}"
        text += "".join(f" + Matrix({plan.scales.tolist()}) * {curve}" for curve in curves)
    return text


def _cosines(curve: Curve, x: str) -> str:
    def cosine(frequency: float, phase: float) -> str:
        return f"cos({_sum(np.array([frequency]), [x], phase)})"

    argument, knots = (
        cosine(*curve.wave) if curve.wave else x,
        f"Tuple{tuple(curve.knots.tolist())}",
    )
    terms = [
        f"{_call('interp', argument, knots, f'Tuple{tuple(row)}')}*{cosine(*wave)}"
        for row, *wave in zip(curve.table.tolist(), curve.frequencies, curve.phases, strict=True)
    ]
    return f"({_grouped(terms)})"


def _sum_of_tables(plan: TablePlan) -> str:
    outputs = []
    for output, constant in enumerate(plan.intercept.tolist()):
        terms = [
            _curve(plan, term.table[output], term.axes[0])
            if len(term.axes) == 1
            else _pair(plan, term.table[output], term.axes)
            for term in plan.terms
        ]
        if plan.offset is not None:
            terms.append(_symbol(plan, plan.offset))
        outputs.append(_grouped([repr(constant), *terms]))
    networks = [_layers(plan, network) for network in plan.networks]
    if len(outputs) == 1:
        return _joined([outputs[0], *(_call("sum", network) for network in networks)])
    text = f"Matrix([{', '.join(outputs)}])"
    for network in networks:
        text = _call("add", text, network)
    return text


def _layers(plan: TablePlan, network: LayerPlan) -> str:
    """SymPy would multiply the layers out, to millions of terms, so they are left to NumPy."""
    inputs = [_slot(plan, table, term.axes[0]) for term in network.inputs for table in term.table]
    text = f"Matrix([{', '.join(inputs)}])"
    for depth, (matrix, biases) in enumerate(network.layers):
        product = _call(
            "dot", f"Matrix({matrix.T.tolist()})", _call("cos", text) if depth else text
        )
        text = _call("add", product, f"Matrix({biases.tolist()})")
    return text


def _slot(plan: TablePlan, table: Array, axis: Axis) -> str:
    if isinstance(axis, CategoryAxis):
        return _curve(plan, table, axis)
    *values, missing = table.tolist()
    knots = f"Tuple{tuple(axis.knots.tolist())}"
    known = _call("interp", _variable(plan, axis), knots, f"Tuple{tuple(values)}")
    return _piecewise([(repr(missing), test) for test in _missing_test(plan, axis)], known)


def _call(function: str, *arguments: str) -> str:
    """A call of a NumPy function, which `lambdify` finds by its name."""
    return f"Function('{function}')({', '.join(arguments)})"


def _curve(plan: TablePlan, table: Array, axis: Axis) -> str:
    x, values = _variable(plan, axis), table.tolist()
    pieces = [(repr(values[axis.n_values]), test) for test in _missing_test(plan, axis)]
    if isinstance(axis, CategoryAxis):
        pieces += zip(map(repr, values), _group_tests(x, axis), strict=False)
        return _piecewise(pieces, repr(values[-1]))
    knots = axis.knots.tolist()
    if len(knots) == 1:
        return _piecewise(pieces, repr(values[0]))
    pieces.append((repr(values[0]), f"{x} <= {knots[0]!r}"))
    pieces.append((repr(values[len(knots) - 1]), f"{x} >= {knots[-1]!r}"))
    for (low, high), (start, end) in zip(pairwise(knots), pairwise(values), strict=False):
        line = _joined([repr(start), _ramp(x, low, high, end - start)])
        pieces.append((line, f"{x} < {high!r}"))
    return _piecewise(pieces[:-1], pieces[-1][0])


def _pair(plan: TablePlan, table: Array, axes: tuple[Axis, ...]) -> str:
    """A quadratic form, so that each cell of the table is written only once."""
    (down, to_down), (across, to_across) = (_basis(plan, axis) for axis in axes)
    weights = (to_down @ table @ to_across.T).tolist()
    return f"Matrix([{', '.join(down)}]).dot(Matrix({weights})*Matrix([{', '.join(across)}]))"


def _basis(plan: TablePlan, axis: Axis) -> tuple[list[str], Array]:
    """Some functions, and the matrix that turns a curve's node values into their weights."""
    x, nodes, missing = _variable(plan, axis), np.eye(axis.n_nodes), _missing_test(plan, axis)
    if isinstance(axis, CategoryAxis):
        usual = nodes[-1]
        functions = [_piecewise([("1", test)], "0") for test in _group_tests(x, axis)]
        weights = list(nodes[: axis.n_values] - usual)
    else:
        usual = nodes[0]
        functions = [_rise(x, low, high, missing) for low, high in pairwise(axis.knots.tolist())]
        weights = list(np.diff(nodes[: axis.n_values], axis=0))
    for test in missing:
        functions.append(_piecewise([("1", test)], "0"))
        weights.append(nodes[axis.n_values] - usual)
    return ["1", *functions], np.array([usual, *weights])


def _rise(x: str, low: float, high: float, missing: list[str]) -> str:
    """A function that rises from 0 to 1 between two knots, and is flat beyond them."""
    pieces = [("0", test) for test in [*missing, f"{x} <= {low!r}"]] + [("1", f"{x} >= {high!r}")]
    return _piecewise(pieces, _ramp(x, low, high, 1))


def _ramp(x: str, low: float, high: float, rise: float) -> str:
    """SymPy would multiply out a plain difference, which loses digits far from 0."""
    wrapper = "Abs" if abs(low) > 1000 * (high - low) else ""
    return f"{rise / (high - low)!r}*{wrapper}({_joined([x, repr(-low)])})"


def _variable(plan: TablePlan, axis: Axis) -> str:
    x = _symbol(plan, axis.column)
    if isinstance(axis, NumberAxis) and axis.cycle:
        cycle = CYCLES[axis.cycle]
        seconds = f"floor(86400*{x} + {cycle.shift}.5)"
        return f"floor(Mod({seconds}, {cycle.period})/{cycle.step})/{cycle.divisor}"
    return x


def _missing_test(plan: TablePlan, axis: Axis) -> list[str]:
    """The one test, or none if the column had no missing value or code in training."""
    return [_is_missing(plan, axis.column)] if _may_be_missing(plan, axis.column) else []


def _group_tests(x: str, axis: CategoryAxis) -> list[str]:
    """A test for each group of levels. A group of several is tested by excluding the others."""
    tests = []
    _, firsts, sizes = np.unique(axis.groups, return_index=True, return_counts=True)
    for group, (first, size) in enumerate(zip(firsts, sizes, strict=True)):
        if size == 1:
            tests.append(f"Eq({x}, {first})")
        else:
            others = "".join(f", Ne({x}, {code})" for code in np.flatnonzero(axis.groups != group))
            tests.append(f"And({x} >= 0, {x} < {len(axis.groups)}{others})")
    return tests


def _piecewise(pieces: list[tuple[str, str]], otherwise: str) -> str:
    if not pieces:
        return otherwise
    listed = ", ".join(f"({value}, {test})" for value, test in [*pieces, (otherwise, "True")])
    return f"Piecewise({listed})"


def _may_be_missing(plan: AnyPlan, column: int) -> bool:
    return column in plan.schema.flagged or column in plan.missing_codes


def _is_missing(plan: AnyPlan, column: int) -> str:
    x = _symbol(plan, column)
    tests = [f"Eq({x}, {code!r})" for code in plan.missing_codes.get(column, [])]
    is_nan = f"Eq({_call('isnan', x)}, 1)"
    return f"Or({', '.join([is_nan, *tests])})" if tests else is_nan


def _notes(plan: AnyPlan) -> list[str]:
    notes = [
        f"{_symbol(plan, column)}: {dict(enumerate(map(str, levels)))}"
        for column, levels in plan.schema.categories.items()
    ]
    for column in range(plan.schema.n_columns):
        notes += [f"{_symbol(plan, column)}: {remark}" for remark in plan.remarks(column)]
    if plan.output_names:
        notes.append(f"groups: {plan.output_names}")
    if plan.caveat:
        notes.append(plan.caveat)
    if plan.classes is not None:
        notes.append(f"classes: {[str(label) for label in plan.classes]}")
    return notes


def _symbol(plan: AnyPlan, column: int) -> str:
    """A column's variable. A bare name could be one of SymPy's, such as `gamma`, or invalid."""
    names = plan.schema.feature_names
    return f"x{column}" if names is None else f"Symbol({names[column]!r})"


def _input(plan: Plan, each: Input, centre: float) -> str:
    column, kind, value = each.feature
    x = _symbol(plan, column)
    is_missing = _is_missing(plan, column)
    if kind in ("missing", "category"):
        test = is_missing if kind == "missing" else f"Eq({x}, {value:.0f})"
        text = f"Piecewise((1, {test}), (0, True))"
    else:
        text = x if kind == "number" else f"{kind[:3]}(2*pi*{x}/{value!r})"
        if _may_be_missing(plan, column):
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
    return _grouped(parts)


def _grouped(parts: list[str]) -> str:
    while len(parts) > 100:  # Python's parser recurses once for each term of a sum.
        parts = [f"({_joined(parts[k : k + 100])})" for k in range(0, len(parts), 100)]
    return _joined(parts)


def _joined(parts: list[str]) -> str:
    return parts[0] + "".join(f" - {p[1:]}" if p[0] == "-" else f" + {p}" for p in parts[1:])
