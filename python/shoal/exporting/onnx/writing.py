"""From the coded rows to the model's outputs."""

import json
from itertools import groupby

import numpy as np
from onnx import TensorProto, helper

from shoal._checks import Array
from shoal.exporting.onnx.graph import ROWS, Graph
from shoal.exporting.onnx.inputs import read_rows
from shoal.exporting.plan import AnyPlan, Curve, Input, Plan, TablePlan
from shoal.losses import Link
from shoal.tables.axes import CYCLES, SECONDS_A_DAY, Axis, CategoryAxis, Cycle, Term

# The second of each pair has the operators for text.
_OPSETS, _IR_VERSIONS = (17, 20), (8, 9)


def write_onnx(plan: AnyPlan, name: str, *, has_named_inputs: bool) -> bytes:
    """The inputs give "prediction", or "label" with "probabilities" or "scores"."""
    add = Graph()
    inputs, refusals = read_rows(add, plan, has_named_inputs=has_named_inputs)
    outputs = _sum_of_tables(add, plan) if isinstance(plan, TablePlan) else _network(add, plan)
    outputs = add("Add", outputs, refusals)
    is_regressor = plan.classes is None
    if plan.link is Link.SOFTMAX:
        result = add("Softmax", outputs, axis=1, out="probabilities")
    elif plan.exposure is not None:
        exposures = add("Gather", ROWS, [plan.exposure], axis=1)
        result = add("Mul", add("Exp", outputs), exposures, out="prediction")
    elif plan.link is Link.LOG:
        result = add("Exp", outputs, out="prediction")
    else:
        result = add("Identity", outputs, out="prediction" if is_regressor else "scores")
    shape = ["rows", plan.n_outputs]
    results = [helper.make_tensor_value_info(result, TensorProto.DOUBLE, shape)]
    if plan.classes is not None:
        labels = np.array(plan.classes.tolist())
        if labels.dtype.kind not in "bif":
            labels = labels.astype(str).astype(object)
        add("Gather", labels, add("ArgMax", outputs, axis=1, keepdims=0), out="label")
        label_type = helper.np_dtype_to_tensor_dtype(labels.dtype)
        results.insert(0, helper.make_tensor_value_info("label", label_type, ["rows"]))
    for each in inputs:
        if each.name in ("", *(result.name for result in results)):
            raise ValueError(f"ONNX cannot name an input {each.name!r}. Rename it, and fit again.")
    looks_up = any(node.domain for node in add.nodes)
    opsets = [helper.make_opsetid("", _OPSETS[looks_up]), helper.make_opsetid("ai.onnx.ml", 4)]
    model = helper.make_model(
        helper.make_graph(add.nodes, name, inputs, results, add.constants),
        producer_name="shoal",
        ir_version=_IR_VERSIONS[looks_up],
        opset_imports=opsets[: 1 + looks_up],
    )
    notes: dict[str, object] = {
        "columns": plan.names,
        "categories": plan.schema.categories,
        "dates": list(plan.schema.cycles),
    }
    remarks = {column: plan.remarks(column) for column in range(plan.schema.n_columns)}
    notes["remarks"] = {column: own for column, own in remarks.items() if own}
    if plan.output_names:
        notes["groups"] = plan.output_names
    if plan.caveat:
        notes["note"] = plan.caveat
    helper.set_model_props(
        model, {key: json.dumps(value, default=str) for key, value in notes.items()}
    )
    return model.SerializeToString()


def _sum_of_tables(add: Graph, plan: TablePlan) -> str:
    """The outputs, before the inverse of the link."""
    neighbours = {axis: _neighbours(add, axis) for axis in plan.axes}
    total = add("Identity", plan.intercept)
    for term in plan.terms:
        total = add("Add", total, _term(add, term, neighbours))
    for network in plan.networks:
        values = add("Concat", *(_term(add, term, neighbours) for term in network.inputs), axis=1)
        for matrix, phases in network.layers[:-1]:
            values = add("Sin", add("Gemm", values, matrix, phases + np.pi / 2))
        total = add("Add", total, add("Gemm", values, *network.layers[-1]))
    if plan.offset is not None:
        total = add("Add", total, add("Gather", ROWS, [plan.offset], axis=1))
    return total if len(plan.intercept) == plan.n_outputs else add("Mul", total, [0.0, 1.0])


def _term(add: Graph, term: Term, neighbours: dict[Axis, tuple[str, str]]) -> str:
    cells, weights = neighbours[term.axes[0]]
    for second in term.axes[1:]:
        across, shares = neighbours[second]
        rows = add("Mul", add("Unsqueeze", cells, [2]), np.int64(second.n_nodes))
        cells = add("Flatten", add("Add", rows, add("Unsqueeze", across, [1])))
        weights = add("Mul", add("Unsqueeze", weights, [2]), add("Unsqueeze", shares, [1]))
        weights = add("Flatten", weights)
    values = add("Gather", term.table.reshape(len(term.table), -1).T, cells)
    return add("ReduceSum", add("Mul", values, add("Unsqueeze", weights, [2])), [1], keepdims=0)


def _neighbours(add: Graph, axis: Axis) -> tuple[str, str]:
    """Two matrices: the nodes between which each row lies, and their weights."""
    x = add("Gather", ROWS, [axis.column], axis=1)
    is_known = add("Equal", x, x)
    x = add("Where", is_known, x, 0.0)
    if isinstance(axis, CategoryAxis):
        n_levels = float(len(axis.groups))
        is_seen = add("And", add("Greater", x, -0.5), add("Less", x, n_levels))
        codes = add("Where", is_known, add("Where", is_seen, x, n_levels + 1), n_levels)
        nodes = add("Gather", axis.nodes_by_code, add("Cast", codes, to=TensorProto.INT64))
        return nodes, add("Cast", add("Equal", nodes, nodes), to=TensorProto.DOUBLE)

    if axis.cycle:
        x = _place_in_cycle(add, x, CYCLES[axis.cycle])
    nodes, weights = _between(add, x, axis.knots)
    return add("Where", is_known, nodes, np.int64(axis.n_values)), weights


def _between(add: Graph, x: str, knots: Array) -> tuple[str, str]:
    """The knots on each side of x, and their weights. At the last knot, the next has weight 0."""
    x = add("Min", add("Max", x, knots[0]), knots[-1])
    is_passed = add("Cast", add("Not", add("Less", x, knots)), to=TensorProto.INT64)
    low = add("Sub", add("ReduceSum", is_passed, [1]), np.int64(1))
    widths = np.append(np.diff(knots), 1.0)
    fraction = add("Div", add("Sub", x, add("Gather", knots, low)), add("Gather", widths, low))
    weights = add("Add", add("Mul", fraction, [-1.0, 1.0]), [1.0, 0.0])
    return add("Add", low, [0, 1]), weights


def _place_in_cycle(add: Graph, days: str, cycle: Cycle) -> str:
    """In whole numbers, since ONNX Runtime has long had no Floor in float64."""
    seconds = add("Add", add("Mul", days, float(SECONDS_A_DAY)), 0.5)
    whole = add("Cast", seconds, to=TensorProto.INT64)
    is_above = add("Greater", add("Cast", whole, to=TensorProto.DOUBLE), seconds)
    whole = add("Sub", whole, add("Cast", is_above, to=TensorProto.INT64))
    within = add("Mod", add("Add", whole, np.int64(cycle.shift)), np.int64(cycle.period))
    steps = add("Cast", add("Div", within, np.int64(cycle.step)), to=TensorProto.DOUBLE)
    return add("Div", steps, float(cycle.divisor))


def _network(add: Graph, plan: Plan) -> str:
    """The outputs, before the inverse of the link."""
    real = np.float32 if plan.is_single else np.float64
    inputs = _inputs(add, plan)
    narrowed = add("Cast", inputs, to=TensorProto.FLOAT) if plan.is_single else inputs
    if plan.projection is not None:
        narrowed = add("MatMul", narrowed, plan.projection.T.astype(real))
    angles = add("Gemm", narrowed, plan.frequencies.T.astype(real), plan.phases.astype(real))
    # ONNX Runtime has long had Sin in float64, and not Cos.
    cosines = add("Cos", angles) if plan.is_single else add("Sin", add("Add", angles, np.pi / 2))
    weights = plan.amplitudes[:, None] * plan.output_weights[plan.units]
    sums = add("Cast", add("MatMul", cosines, weights.astype(real)), to=TensorProto.DOUBLE)
    if plan.polynomial.size:
        powers = add("Pow", inputs, np.arange(1.0, len(plan.polynomial) + 1))
        sums = add("Add", sums, add("MatMul", powers, plan.polynomial[:, None]))
    for curve in plan.curves:
        sums = add("Add", sums, _curve(add, curve, inputs))
    return add("Add", add("Mul", sums, plan.scales), plan.offsets)


def _curve(add: Graph, curve: Curve, x: str) -> str:
    def cosines(frequencies: Array, phases: Array) -> str:
        return add("Sin", add("Add", add("Mul", x, frequencies), phases + np.pi / 2))

    argument = x if curve.wave is None else cosines(*np.array(curve.wave)[:, None])
    nodes, weights = _between(add, add("Where", add("Equal", x, x), argument, 0.0), curve.knots)
    values = add("Gather", np.pad(curve.table.T, [(0, 1), (0, 0)]), nodes)
    amplitudes = add(
        "ReduceSum", add("Mul", values, add("Unsqueeze", weights, [2])), [1], keepdims=0
    )
    return add("ReduceSum", add("Mul", amplitudes, cosines(curve.frequencies, curve.phases)), [1])


def _inputs(add: Graph, plan: Plan) -> str:
    def group_of(each: Input) -> str:
        return "cycle" if each.feature.kind in ("cosine", "sine") else each.feature.kind

    parts = [_features(add, group, list(run)) for group, run in groupby(plan.inputs, group_of)]
    centres, factors = np.array([(each.centre, each.factor) for each in plan.inputs]).T
    return add("Mul", add("Sub", add("Concat", *parts, axis=1), centres), factors)


def _features(add: Graph, group: str, inputs: list[Input]) -> str:
    """A matrix of features that are all computed in the same way."""
    x = add("Gather", ROWS, np.array([each.feature.column for each in inputs], np.int64), axis=1)
    values = np.array([each.feature.value for each in inputs], float)
    if group == "category":
        return add("Cast", add("Equal", x, values), to=TensorProto.DOUBLE)
    is_known = add("Equal", x, x)
    if group == "missing":
        return add("Cast", add("Not", is_known), to=TensorProto.DOUBLE)
    if group == "cycle":
        leads = np.array([np.pi / 2 if each.feature.kind == "cosine" else 0.0 for each in inputs])
        waves = add("Sin", add("Add", add("Mul", x, 2 * np.pi / values), leads))
        return add("Where", is_known, waves, 0.0)
    numbers = add("Where", is_known, x, values)
    is_warped = [each.warp is not None for each in inputs]
    if not any(is_warped):
        return numbers
    origins, knees = np.array([each.warp or (0, 1) for each in inputs]).T
    distances = add("Div", add("Sub", numbers, origins), knees)
    logs = add("Mul", add("Sign", distances), add("Log", add("Add", add("Abs", distances), 1.0)))
    return add("Where", is_warped, logs, numbers)
