"""An ONNX graph of standard operators."""

import json
from typing import Any

import numpy as np

from shoal.fourier.export.plan import Plan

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
    add, real = _Graph(), np.float32 if plan.is_single else np.float64
    inputs = z = _inputs(add, plan)
    if plan.is_single:
        z = add("Cast", z, to=TensorProto.FLOAT)
    if plan.projection is not None:
        z = add("MatMul", z, plan.projection.T.astype(real))
    z = add("Gemm", z, plan.frequencies.T.astype(real), plan.phases.astype(real))
    weights = plan.amplitudes[:, None] * plan.output_weights[plan.units]
    # ONNX Runtime has long had Sin in float64, and not Cos.
    cosines = add("Cos", z) if plan.is_single else add("Sin", add("Add", z, np.pi / 2))
    y = add("Cast", add("MatMul", cosines, weights.astype(real)), to=TensorProto.DOUBLE)
    if plan.polynomial.size:
        powers = add("Pow", inputs, np.arange(1.0, len(plan.polynomial) + 1))
        y = add("Add", y, add("MatMul", powers, plan.polynomial[:, None]))
    kind = "prediction" if plan.classes is None else "scores"
    y = add("Add", add("Mul", y, plan.scales), plan.offsets, out=kind)
    if plan.has_probabilities:
        kind = add("Softmax", y, axis=1, out="probabilities")
    outputs = [helper.make_tensor_value_info(kind, TensorProto.DOUBLE, ["rows", len(plan.offsets)])]
    if plan.classes is not None:
        labels = np.array(plan.classes.tolist())
        if labels.dtype.kind not in "bif":
            labels = labels.astype(str).astype(object)
        add("Gather", labels, add("ArgMax", y, axis=1, keepdims=0), out="label")
        outputs.insert(
            0,
            helper.make_tensor_value_info(
                "label", helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]
            ),
        )
    rows = helper.make_tensor_value_info("X", TensorProto.DOUBLE, ["rows", plan.n_columns])
    model = helper.make_model(
        helper.make_graph(add.nodes, name, [rows], outputs, add.constants),
        producer_name="shoal",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    notes = {"columns": plan.names, "categories": plan.categories}
    helper.set_model_props(
        model, {key: json.dumps(value, default=str) for key, value in notes.items()}
    )
    return model.SerializeToString()


def _inputs(add: _Graph, plan: Plan) -> str:
    parts = []
    for kind in ("number", "gap", "category"):  # This is their order in the plan.
        if not (chosen := [each for each in plan.inputs if each.kind == kind]):
            continue
        x = add("Gather", "X", np.array([each.column for each in chosen], np.int64), axis=1)
        values = np.array([each.value for each in chosen])
        if kind == "number":
            x = add("Where", add("Equal", x, x), x, values)
            if any(is_warped := [bool(each.warp) for each in chosen]):
                origins, knees = np.array([each.warp or (0, 1) for each in chosen]).T
                d = add("Div", add("Sub", x, origins), knees)
                logs = add("Mul", add("Sign", d), add("Log", add("Add", add("Abs", d), 1.0)))
                x = add("Where", is_warped, logs, x)
            parts.append(x)
        else:
            is_on = add("Not", add("Equal", x, x)) if kind == "gap" else add("Equal", x, values)
            parts.append(add("Cast", is_on, to=TensorProto.DOUBLE))
    centres, factors = np.array([(each.centre, each.factor) for each in plan.inputs]).T
    return add("Mul", add("Sub", add("Concat", *parts, axis=1), centres), factors)
