"""From a matrix, or from an input for each column, to the rows that `Schema.code` would give."""

from collections.abc import Hashable
from numbers import Real

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

from shoal._checks import Array
from shoal.exporting.onnx import texts
from shoal.exporting.onnx.graph import ROWS, Graph
from shoal.exporting.plan import AnyPlan
from shoal.tables.derived import Cross, FirstNumber, WordScore
from shoal.tables.schema import Schema


def read_rows(
    add: Graph, plan: AnyPlan, *, has_named_inputs: bool
) -> tuple[list[ValueInfoProto], str]:
    """Makes `ROWS`. Gives the inputs, and a column with NaN for a row that is refused, or 0."""
    schema, codes = plan.schema, plan.missing_codes
    if has_named_inputs:
        inputs, rows = _named_inputs(add, schema)
    else:
        plan.refuse_derived(FirstNumber | WordScore, "a matrix of numbers")
        shape, rows = ["rows", schema.n_columns], "X"
        inputs = [helper.make_tensor_value_info(rows, TensorProto.DOUBLE, shape)]
    for rank in range(max(map(len, codes.values()), default=0)):
        each = np.full(schema.n_columns, np.nan)
        each[list(codes)] = [own[rank % len(own)] for own in codes.values()]
        rows = add("Where", add("Equal", rows, each), np.nan, rows)
    parts = [rows]
    for derived in schema.derived:
        if isinstance(derived, Cross):
            parts.append(_cross(add, rows, derived))
            continue
        codes_of = add("Gather", rows, [derived.column], axis=1)
        is_known, text = add("Equal", codes_of, codes_of), inputs[derived.column].name
        text = add("Unsqueeze", text, [1])
        if isinstance(derived, WordScore):
            parts.append(add("Where", is_known, texts.word_score(add, text, derived), 0.0))
        else:
            parts.append(add("Where", is_known, texts.first_number(add, text), np.nan))
    add("Concat", *parts, axis=1, out=ROWS)
    is_refused = add("Greater", add("Abs", rows), np.array(plan.limits, float))
    return inputs, add("ReduceSum", add("Where", is_refused, np.nan, 0.0), [1])


def _named_inputs(add: Graph, schema: Schema) -> tuple[list[ValueInfoProto], str]:
    """Each is a vector: of strings for a category whose levels are not numbers, or else float64."""
    inputs, columns = [], []
    for column, label in enumerate(schema.labels):
        name = values = f"x{column}" if schema.names is None else str(label)
        levels, kind = schema.categories.get(column), TensorProto.DOUBLE
        if levels and all(
            isinstance(each, Real | np.bool_) and abs(each) < 2**53 for each in levels
        ):
            codes = _looked_up(add, name, np.array(levels, float), np.arange(len(levels)), -1)
            values = add("Where", add("Equal", name, name), add("Cast", codes, to=kind), np.nan)
        elif levels is not None:
            spelt = _spellings(schema, column, levels)
            codes = _looked_up(
                add, name, np.array([*spelt], object), np.array([*spelt.values()]), -1
            )
            values = add(
                "Where", add("Less", codes, np.int64(-1)), np.nan, add("Cast", codes, to=kind)
            )
            kind = TensorProto.STRING
        inputs.append(helper.make_tensor_value_info(name, kind, ["rows"]))
        columns.append(add("Unsqueeze", values, [1]))
    return inputs, add("Concat", *columns, axis=1)


def _spellings(schema: Schema, column: int, levels: list[Hashable]) -> dict[str, int]:
    """Each text's code, with -2 for a missing value."""
    meaning, codes = schema.meaning(column), {str(level): k for k, level in enumerate(levels)}
    if not schema.source:
        if "" in codes and column in schema.flagged:
            raise ValueError(
                f"ONNX cannot tell '' from a missing value in {schema.describe([column])}"
            )
        return {"": -2} | codes
    found = {cell: codes[level] for cell, level in meaning.spellings.items()} | codes
    for change in (str.lower, str.upper, str.title, str.capitalize) if meaning.folds(codes) else ():
        found = {change(level): code for level, code in codes.items()} | found
    return found | dict.fromkeys(sorted(meaning.gaps(codes)), -2)


def _cross(add: Graph, rows: str, cross: Cross) -> str:
    codes = add("Gather", rows, np.array(cross.sources, np.int64), axis=1)
    is_listed = add(
        "And", add("Greater", codes, -0.5), add("Less", codes, np.array(cross.radices) - 2.0)
    )
    digits = add("Where", add("Equal", codes, codes), add("Where", is_listed, codes, -1.0), -2.0)
    keys = add("MatMul", add("Add", digits, 2.0), cross.strides.astype(float))
    n_keys = len(cross.keys)
    places = _looked_up(
        add, add("Cast", keys, to=TensorProto.INT64), cross.keys, np.arange(n_keys), n_keys
    )
    return add("Gather", np.pad(cross.weights, [(0, 1), (0, 0)]), places)


def _looked_up(add: Graph, given: str, keys: Array, values: Array, default: int) -> str:
    tensors = {
        "keys": keys,
        "values": values.astype(np.int64),
        "default": np.array([default], np.int64),
    }
    attributes = {f"{name}_tensor": numpy_helper.from_array(own) for name, own in tensors.items()}
    return add("LabelEncoder", given, domain="ai.onnx.ml", **attributes)
