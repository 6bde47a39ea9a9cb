"""C99 that includes no header and calls no library."""

import math
import textwrap
from collections.abc import Iterable
from string import ascii_letters, digits

import numpy as np

from shoal._checks import Array
from shoal.fourier.export.plan import Input, Plan

# No quote, backslash, star or question mark: these are safe in a string and in a comment.
_PLAIN = frozenset((ascii_letters + digits + " _-+.,:;()[]{}<>=!#%&'/|^~").encode())

_COSINE = """\
/* The cosine of t turns. A NaN stays one. */
static {real} {name}_cos({real} t) {{
  {real} s;
  t = t < 0 ? -t : t;
  t = t < {most} ? t - ({real})({whole})t : t - t;
  t -= 0.5{f};
  t = (t < 0 ? -t : t) - 0.25{f};
  s = t * t;
  return t * {series};
}}
"""
_LOG = """\
/* log(1 + |d|), with the sign of d. */
static double {name}_log(double d) {{
  double t = 1 + (d < 0 ? -d : d), whole = 0, series = 0;
  for (; t > 1.5 && whole < 800; t /= 2) whole += 0.6931471805599453;
  t = (t - 1) / (t + 1);
  for (int k = 21; k > 0; k -= 2) series = series * t * t + 2.0 / k;
  return d < 0 ? -whole - t * series : whole + t * series;
}}
"""
_SOFTMAX = """\
  if (out) {{
    double total = 0;
    for (i = 0; i < {n}; ++i) {{
      double t = y[i] - y[best];
      t = t < -256 ? -1.0 / 16 : t / 4096;
      t = 1 + t * (1 + t / 2 * (1 + t / 3 * (1 + t / 4)));
      for (j = 0; j < 12; ++j) t *= t;
      total += out[i] = t;
    }}
    for (i = 0; i < {n}; ++i) out[i] /= total;
  }}"""


def write_c(plan: Plan, name: str) -> str:
    real, n_outputs = "float" if plan.is_single else "double", len(plan.offsets)
    (n_cosines, width), n_inputs = plan.frequencies.shape, len(plan.inputs)
    n_units = len(plan.output_weights)

    def table(label: str, values: Array, kind: str = real) -> str:
        texts = (_number(value, kind) for value in np.ravel(values))
        return _array(f"static const {kind} {name}_{label}[{np.size(values)}]", texts)

    lines, result = [_header(plan, name)], "double" if plan.classes is None else "int"
    if plan.classes is not None:
        lines.append(
            _array(f"const char *const {name}_labels[{n_outputs}]", map(_quoted, plan.classes))
        )
    if plan.projection is not None:
        lines.append(table("projection", plan.projection.T))
    lines += [
        table("frequencies", plan.frequencies.T / (2 * np.pi)),
        table("phases", plan.phases / (2 * np.pi)),
        table("amplitudes", plan.amplitudes),
        table("ends", np.bincount(plan.units).cumsum(), "short" if n_cosines < 2**15 else "long"),
        table("weights", plan.output_weights),
        table("scales", plan.scales, "double"),
        table("offsets", plan.offsets, "double"),
        "",
        *[_LOG.format(name=name)] * any(each.warp for each in plan.inputs),
        _cosine(name, plan.is_single),
        f"{result} {name}_predict(const double *x, double *out) {{",
        f"  {real} u[{n_inputs}], z[{n_cosines}];",
        f"  double y[{n_outputs}] = {{0}};",
        f"  long i, j{'' if plan.classes is None else ', best = 0'};",
        *(f"  u[{k}] = ({real})({_input(each, name)});" for k, each in enumerate(plan.inputs)),
    ]
    source = "u"
    if plan.projection is not None:
        source = "v"
        lines += [
            f"  {real} v[{width}] = {{0}};",
            _product("v", f"{name}_projection", "u", n_inputs, width),
        ]
    lines += [
        f"  for (i = 0; i < {n_cosines}; ++i) z[i] = {name}_phases[i];",
        _product("z", f"{name}_frequencies", source, width, n_cosines),
        f"  for (i = 0; i < {n_cosines}; ++i) z[i] = {name}_amplitudes[i] * {name}_cos(z[i]);",
        f"  for (j = 0, i = 0; j < {n_units}; ++j) {{",
        f"    {real} h = 0;",
        f"    while (i < {name}_ends[j]) h += z[i++];",
        f"    for (long c = 0; c < {n_outputs}; ++c)",
        f"      y[c] += h * {name}_weights[j * {n_outputs} + c];",
        "  }",
    ]
    if plan.polynomial.size:
        lines.append(f"  y[0] += u[0] * {_horner(plan.polynomial, 'u[0]', real)};")
    lines.append(
        f"  for (i = 0; i < {n_outputs}; ++i) y[i] = y[i] * {name}_scales[i] + {name}_offsets[i];"
    )
    copy = f"  for (i = 0; out && i < {n_outputs}; ++i) out[i] = y[i];"
    if plan.classes is None:
        return "\n".join([*lines, copy, "  return y[0];", "}\n"])
    lines.append(f"  for (i = 0; i < {n_outputs}; ++i) best = y[i] > y[best] ? i : best;")
    lines.append(_SOFTMAX.format(n=n_outputs) if plan.has_probabilities else copy)
    return "\n".join([*lines, "  return y[best] == y[best] ? (int)best : -1;", "}\n"])


def _header(plan: Plan, name: str) -> str:
    n = len(plan.offsets)
    if plan.classes is None:
        lines = [f"{name}_predict returns the first target. `out` is null, or has room for {n}."]
    else:
        lines = [
            f"{name}_predict returns an index into {name}_labels, or -1 if x holds an infinity.",
            f"Unless `out` is null, it gets the {n} "
            f"{'probabilities' if plan.has_probabilities else 'scores'}.",
        ]
    lines.append(f"x holds {plan.n_columns} raw values, with NaN for a gap. -ffast-math loses NaN.")
    for column in range(plan.n_columns):
        values = plan.categories.get(column, [])
        if plan.names or values:
            lines.append(f"  x[{column}] {_quoted(plan.names[column]) if plan.names else ''}")
        lines += [f"    {k} = {_quoted(value)}" for k, value in enumerate(values)]
    return "\n * ".join(["/* A model written by shoal.", *lines]) + "\n */\n"


def _quoted(text: object) -> str:
    codes = str(text).encode(errors="backslashreplace")
    return '"' + "".join(chr(code) if code in _PLAIN else f"\\{code:03o}" for code in codes) + '"'


def _number(value: float, kind: str) -> str:
    if kind in ("short", "long"):
        return str(value)
    return str(np.float32(value)) + "f" if kind == "float" else repr(float(value))


def _array(declaration: str, items: Iterable[str]) -> str:
    rows = [""]
    for item in items:
        if len(rows[-1]) + len(item) > 96:
            rows.append("")
        rows[-1] += f" {item},"
    return f"{declaration} = {{\n" + textwrap.indent("\n".join(rows), " ") + "\n};"


def _input(each: Input, name: str) -> str:
    x = f"x[{each.column}]"
    if each.kind == "number":
        value = x if math.isnan(each.value) else f"({x} == {x} ? {x} : {each.value!r})"
    else:
        value = f"({x} != {x})" if each.kind == "gap" else f"({x} == {each.value:.0f})"
    if each.warp:
        value = f"{name}_log(({value} - {each.warp[0]!r}) / {each.warp[1]!r})"
    return (f"({value} - {each.centre!r})" if each.centre else value) + f" * {each.factor!r}"


def _product(out: str, weights: str, source: str, depth: int, width: int) -> str:
    return (
        f"  for (j = 0; j < {depth}; ++j)\n"
        f"    for (i = 0; i < {width}; ++i) {out}[i] += {weights}[j * {width} + i] * {source}[j];"
    )


def _horner(coefficients: Iterable[float], variable: str, kind: str) -> str:
    texts = [_number(value, kind) for value in coefficients]
    return "(" + f" +\n      {variable} * (".join(texts) + ")" * len(texts)


def _cosine(name: str, is_single: bool) -> str:
    """By Taylor's series for the sine, within a quarter of a turn."""
    real, powers = ("float", range(1, 12, 2)) if is_single else ("double", range(1, 22, 2))
    series = [(-1) ** (k // 2) * math.tau**k / math.factorial(k) for k in powers]
    most, whole, f = ("1e9f", "long", "f") if is_single else ("1e18", "long long", "")
    return _COSINE.format(
        real=real, name=name, most=most, whole=whole, f=f, series=_horner(series, "s", real)
    )
