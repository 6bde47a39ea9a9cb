"""An ONNX graph of standard operators."""

import json
from itertools import groupby
from typing import Any

import numpy as np

from shoal.exporting.plan import Input, Plan
from shoal.losses import Link

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise ImportError("ONNX needs its package: pip install 'shoal[onnx]'") from None

_OPSET, _IR_VERSION = 17, 8


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *arguments: Any, out: str = "", **attributes: Any) -> str:
        """Adds a node. An argument is an earlier result's name, or an array."""
        names = [each if isinstance(each, str) else self._constant(each) for each in arguments]
        out = out or f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [out], **attributes))
        return out

    def _constant(self, values: Any) -> str:
        self.constants.append(
            numpy_helper.from_array(np.asarray(values), f"constant_{len(self.constants)}")
        )
        return self.constants[-1].name


def write_onnx(plan: Plan, name: str) -> bytes:
    """X gives "prediction", or "label" with "probabilities" or "scores"."""
    add = _Graph()
    outputs = _network(add, plan)
    is_regressor = plan.classes is None
    if plan.link is Link.SOFTMAX:
        result = add("Softmax", outputs, axis=1, out="probabilities")
    elif plan.link is Link.LOG:
        result = add("Exp", outputs, out="prediction")
    else:
        result = add("Identity", outputs, out="prediction" if is_regressor else "scores")
    shape = ["rows", len(plan.offsets)]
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
    notes = {
        "columns": plan.names,
        "categories": plan.schema.categories,
        "dates": list(plan.schema.cycles),
    }
    helper.set_model_props(
        model, {key: json.dumps(value, default=str) for key, value in notes.items()}
    )
    return model.SerializeToString()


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
    x = add("Gather", "X", np.array([each.feature.column for each in inputs], np.int64), axis=1)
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
