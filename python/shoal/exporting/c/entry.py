"""The public function. It reads a raw row as `predict` would, and then evaluates the model."""

import sys

import numpy as np

from shoal.exporting.c.text import constant_array
from shoal.exporting.plan import AnyPlan
from shoal.tables.derived import Cross

_FIND = """\
/* The place of a key among n ascending ones, or n. */
static long {name}_find(const double *keys, long n, double key) {{
  long low = 0, high = n;
  while (low < high) {{
    long middle = (low + high) / 2;
    if (keys[middle] < key) low = middle + 1; else high = middle;
  }}
  return low < n && keys[low] == key ? low : n;
}}
"""


def result_type(plan: AnyPlan) -> str:
    return "double" if plan.classes is None else "int"


def entry(plan: AnyPlan, name: str) -> list[str]:
    n_columns = plan.schema.n_columns
    changes = [
        f"  if (x[{column}] == {code!r}) row[{column}] = zero / zero;"
        for column, codes in plan.missing_codes.items()
        for code in codes
    ]
    constants, of_crosses = _crosses(plan, name)
    lines = [
        *constants,
        f"{result_type(plan)} {name}_predict(const double *x, double *out) {{",
        "  double zero = 0;",
        "  long i, is_refused = 0;",
    ]
    if changes or of_crosses:
        lines.append(f"  double row[{plan.schema.n_coded}];")
        lines.append(f"  for (i = 0; i < {n_columns}; ++i) row[i] = x[i];")
        lines += [*changes, *of_crosses, "  x = row;"]
    is_infinite = f"(x[i] > {sys.float_info.max!r}) | (x[i] < -{sys.float_info.max!r})"
    lines.append(f"  for (i = 0; i < {n_columns}; ++i) is_refused |= {is_infinite};")
    for column in plan.schema.cycles:
        limit = plan.limits[column]
        lines.append(f"  is_refused |= x[{column}] > {limit} || x[{column}] < -{limit};")
    return [
        *lines,
        f"  if (!is_refused) return {name}_evaluate(x, out);",
        f"  for (i = 0; out && i < {plan.n_outputs}; ++i) out[i] = zero / zero;",
        "  return zero / zero;" if plan.classes is None else "  return -1;",
        "}\n",
    ]


def _crosses(plan: AnyPlan, name: str) -> tuple[list[str], list[str]]:
    """Their constants, and the lines that put their scores after the row's own values."""
    constants, lines = [], []
    for column, (cross, output) in plan.schema.origins.items():
        assert isinstance(cross, Cross)
        label = f"{name}_cross{column}"
        if output == 0:
            digits = (
                f"{stride}.0 * (x[{k}] != x[{k}] ? 0 : "
                f"x[{k}] >= 0 && x[{k}] < {radix - 2} ? x[{k}] + 2 : 1)"
                for k, radix, stride in zip(
                    cross.sources, cross.radices, cross.strides, strict=True
                )
            )
            constants.append(constant_array(f"{label}_keys", cross.keys, "double"))
            lines.append(
                f"  i = {name}_find({label}_keys, {len(cross.keys)}, {' + '.join(digits)});"
            )
        constants.append(constant_array(label, np.append(cross.weights[:, output], 0), "double"))
        lines.append(f"  row[{column}] = {label}[i];")
    return [_FIND.format(name=name), *constants] if constants else [], lines
