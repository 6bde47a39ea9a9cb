"""An ONNX graph of standard operators."""

import json
from itertools import groupby

import numpy as np

from shoal.exporting.plan import AnyPlan, Input, Plan, TablePlan
from shoal.losses import Link
from shoal.tables.axes import CYCLES, SECONDS_A_DAY, Axis, CategoryAxis, Cycle, Term

try:
    from onnx import NodeProto, TensorProto, helper, numpy_helper
except ImportError:
    raise ImportError("ONNX needs its package: pip install 'shoal[onnx]'") from None

_OPSET, _IR_VERSION = 17, 8
_ROWS = "rows_read"  # X, with NaN for a missing code


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(
        self, operator: str, *arguments: object, out: str = "", **attributes: object
    ) -> str:
        """Adds a node. An argument is an earlier result's name, or an array."""
        names = [each if isinstance(each, str) else self._constant(each) for each in arguments]
        out = out or f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [out], **attributes))
        return out

    def _constant(self, values: object) -> str:
        self.constants.append(
            numpy_helper.from_array(np.asarray(values), f"constant_{len(self.constants)}")
        )
        return self.constants[-1].name


def write_onnx(plan: AnyPlan, name: str) -> bytes:
    """X gives "prediction", or "label" with "probabilities" or "scores"."""
    add = _Graph()
    refusals = _read_rows(add, plan)
    outputs = _sum_of_tables(add, plan) if isinstance(plan, TablePlan) else _network(add, plan)
    outputs = add("Add", outputs, refusals)
    is_regressor = plan.classes is None
    if plan.link is Link.SOFTMAX:
        result = add("Softmax", outputs, axis=1, out="probabilities")
    elif plan.exposure is not None:
        exposures = add("Gather", _ROWS, [plan.exposure], axis=1)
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
    rows = helper.make_tensor_value_info("X", TensorProto.DOUBLE, ["rows", plan.schema.n_columns])
    model = helper.make_model(
        helper.make_graph(add.nodes, name, [rows], results, add.constants),
        producer_name="shoal",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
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


def _read_rows(add: _Graph, plan: AnyPlan) -> str:
    """Makes `_ROWS`. The result is a column with NaN for a row that `predict` refuses, or 0."""
    rows, codes = "X", plan.missing_codes
    for rank in range(max(map(len, codes.values()), default=0)):
        each = np.full(plan.schema.n_columns, np.nan)
        each[list(codes)] = [own[rank % len(own)] for own in codes.values()]
        rows = add("Where", add("Equal", rows, each), np.nan, rows)
    add("Identity", rows, out=_ROWS)
    is_refused = add("Greater", add("Abs", _ROWS), np.array(plan.limits, float))
    return add("ReduceSum", add("Where", is_refused, np.nan, 0.0), [1])


def _sum_of_tables(add: _Graph, plan: TablePlan) -> str:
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
        total = add("Add", total, add("Gather", _ROWS, [plan.offset], axis=1))
    return total if len(plan.intercept) == plan.n_outputs else add("Mul", total, [0.0, 1.0])


def _term(add: _Graph, term: Term, neighbours: dict[Axis, tuple[str, str]]) -> str:
    cells, weights = neighbours[term.axes[0]]
    for second in term.axes[1:]:
        across, shares = neighbours[second]
        rows = add("Mul", add("Unsqueeze", cells, [2]), np.int64(second.n_nodes))
        cells = add("Flatten", add("Add", rows, add("Unsqueeze", across, [1])))
        weights = add("Mul", add("Unsqueeze", weights, [2]), add("Unsqueeze", shares, [1]))
        weights = add("Flatten", weights)
    values = add("Gather", term.table.reshape(len(term.table), -1).T, cells)
    return add("ReduceSum", add("Mul", values, add("Unsqueeze", weights, [2])), [1], keepdims=0)


def _neighbours(add: _Graph, axis: Axis) -> tuple[str, str]:
    """Two matrices: the nodes between which each row lies, and their weights."""
    x = add("Gather", _ROWS, [axis.column], axis=1)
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
    knots = axis.knots
    x = add("Min", add("Max", x, knots[0]), knots[-1])
    is_passed = add("Cast", add("Not", add("Less", x, knots)), to=TensorProto.INT64)
    low = add("Sub", add("ReduceSum", is_passed, [1]), np.int64(1))
    widths = np.append(np.diff(knots), 1.0)
    fraction = add("Div", add("Sub", x, add("Gather", knots, low)), add("Gather", widths, low))
    weights = add("Add", add("Mul", fraction, [-1.0, 1.0]), [1.0, 0.0])
    return add("Where", is_known, add("Add", low, [0, 1]), np.int64(axis.n_values)), weights


def _place_in_cycle(add: _Graph, days: str, cycle: Cycle) -> str:
    """In whole numbers, since ONNX Runtime has long had no Floor in float64."""
    seconds = add("Add", add("Mul", days, float(SECONDS_A_DAY)), 0.5)
    whole = add("Cast", seconds, to=TensorProto.INT64)
    is_above = add("Greater", add("Cast", whole, to=TensorProto.DOUBLE), seconds)
    whole = add("Sub", whole, add("Cast", is_above, to=TensorProto.INT64))
    within = add("Mod", add("Add", whole, np.int64(cycle.shift)), np.int64(cycle.period))
    steps = add("Cast", add("Div", within, np.int64(cycle.step)), to=TensorProto.DOUBLE)
    return add("Div", steps, float(cycle.divisor))


def _network(add: _Graph, plan: Plan) -> str:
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
    return add("Add", add("Mul", sums, plan.scales), plan.offsets)


def _inputs(add: _Graph, plan: Plan) -> str:
    def group_of(each: Input) -> str:
        return "cycle" if each.feature.kind in ("cosine", "sine") else each.feature.kind

    parts = [_features(add, group, list(run)) for group, run in groupby(plan.inputs, group_of)]
    centres, factors = np.array([(each.centre, each.factor) for each in plan.inputs]).T
    return add("Mul", add("Sub", add("Concat", *parts, axis=1), centres), factors)


def _features(add: _Graph, group: str, inputs: list[Input]) -> str:
    """A matrix of features that are all computed in the same way."""
    x = add("Gather", _ROWS, np.array([each.feature.column for each in inputs], np.int64), axis=1)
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
