"""C99 that includes no header and calls no library."""

import math
import textwrap
from collections.abc import Iterable
from string import ascii_letters, digits

import numpy as np

from shoal._checks import Array
from shoal.exporting.plan import Input, Plan
from shoal.losses import Link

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
_CYCLE = """\
/* The cosine of a date's place in a cycle, less `lag` turns. A missing date gives 0. */
static double {name}_cycle(double days, double period, double lag) {{
  double t = days / period - lag;
  if (days != days) return 0;
  t = t > -1e18 && t < 1e18 ? t - (double)(long long)t : t - t;
  return (double){name}_cos(({real})t);
}}
"""
_EXP = """\
/* e to the power of t. A NaN stays one. */
static double {name}_exp(double t) {{
  double whole = 1, series = 1;
  t = t > 750 ? 750 : t < -750 ? -750 : t;
  for (; t > 0.5; t -= 1) whole *= 2.718281828459045;
  for (; t < -0.5; t += 1) whole /= 2.718281828459045;
  for (int k = 16; k > 0; --k) series = 1 + series * t / k;
  return whole * series;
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
    parts = [
        _header(plan, name),
        *_tables(plan, name),
        "",
        *_helpers(plan, name),
        *_network(plan, name),
        *_ending(plan, name),
    ]
    return "\n".join(parts)


def _real(plan: Plan) -> str:
    return "float" if plan.is_single else "double"


def _header(plan: Plan, name: str) -> str:
    n_outputs, schema = len(plan.offsets), plan.schema
    if plan.classes is None:
        lines = [
            f"{name}_predict returns the first target. `out` is null, or has room for {n_outputs}."
        ]
    else:
        results = "probabilities" if plan.link is Link.SOFTMAX else "scores"
        lines = [
            f"{name}_predict returns an index into {name}_labels, or -1 if x holds an infinity.",
            f"Unless `out` is null, it gets the {n_outputs} {results}.",
        ]
    lines.append(
        f"x holds {schema.n_columns} raw values, with NaN for a missing one. -ffast-math loses NaN."
    )
    names = plan.names
    for column in range(schema.n_columns):
        levels = schema.categories.get(column, [])
        notes = [_quoted(names[column])] if names else []
        if column in schema.cycles:
            notes.append("in days since 1970")
        if notes or levels:
            lines.append(f"  x[{column}] {' '.join(notes)}")
        lines += [f"    {code} = {_quoted(level)}" for code, level in enumerate(levels)]
    return "\n * ".join(["/* A model written by shoal.", *lines]) + "\n */\n"


def _tables(plan: Plan, name: str) -> list[str]:
    """The weights. Frequencies and phases are in turns, and `ends` closes each unit's cosines."""

    def table(label: str, values: Array, kind: str = _real(plan)) -> str:
        texts = (_number(value, kind) for value in np.ravel(values))
        return _array(f"static const {kind} {name}_{label}[{np.size(values)}]", texts)

    tables = []
    if plan.classes is not None:
        declaration = f"const char *const {name}_labels[{len(plan.classes)}]"
        tables.append(_array(declaration, map(_quoted, plan.classes)))
    if plan.projection is not None:
        tables.append(table("projection", plan.projection.T))
    whole = "short" if len(plan.phases) < 2**15 else "long"
    return [
        *tables,
        table("frequencies", plan.frequencies.T / (2 * np.pi)),
        table("phases", plan.phases / (2 * np.pi)),
        table("amplitudes", plan.amplitudes),
        table("ends", np.bincount(plan.units).cumsum(), whole),
        table("weights", plan.output_weights),
        table("scales", plan.scales, "double"),
        table("offsets", plan.offsets, "double"),
    ]


def _helpers(plan: Plan, name: str) -> list[str]:
    """Only the functions that the model calls, since a compiler would warn of the others."""
    helpers = []
    if any(each.warp for each in plan.inputs):
        helpers.append(_LOG.format(name=name))
    helpers.append(_cosine(name, plan.is_single))
    if any(each.feature.kind in ("cosine", "sine") for each in plan.inputs):
        helpers.append(_CYCLE.format(name=name, real=_real(plan)))
    if plan.link is Link.LOG:
        helpers.append(_EXP.format(name=name))
    return helpers


def _network(plan: Plan, name: str) -> list[str]:
    """The start of the function, up to the outputs y."""
    real = _real(plan)
    n_inputs, n_units, n_outputs = len(plan.inputs), len(plan.output_weights), len(plan.offsets)
    n_cosines, width = plan.frequencies.shape
    is_regressor = plan.classes is None
    lines = [
        f"{'double' if is_regressor else 'int'} {name}_predict(const double *x, double *out) {{",
        f"  {real} u[{n_inputs}], z[{n_cosines}];",
        f"  double y[{n_outputs}] = {{0}};",
        "  long i, j;" if is_regressor else "  long i, j, best = 0;",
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
    return lines


def _ending(plan: Plan, name: str) -> list[str]:
    """The rest of the function: the inverse of the link, and the results."""
    n_outputs = len(plan.offsets)
    copy = f"  for (i = 0; out && i < {n_outputs}; ++i) out[i] = y[i];"
    if plan.classes is not None:
        return [
            f"  for (i = 0; i < {n_outputs}; ++i) best = y[i] > y[best] ? i : best;",
            _SOFTMAX.format(n=n_outputs) if plan.link is Link.SOFTMAX else copy,
            "  return y[best] == y[best] ? (int)best : -1;",
            "}\n",
        ]
    lines = [copy, "  return y[0];", "}\n"]
    if plan.link is Link.LOG:
        lines.insert(0, f"  for (i = 0; i < {n_outputs}; ++i) y[i] = {name}_exp(y[i]);")
    return lines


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
    column, kind, value = each.feature
    x = f"x[{column}]"
    match kind:
        case "number":
            text = x if math.isnan(value) else f"({x} == {x} ? {x} : {value!r})"
        case "missing":
            text = f"({x} != {x})"
        case "category":
            text = f"({x} == {value:.0f})"
        case "cosine":
            text = f"{name}_cycle({x}, {value!r}, 0)"
        case "sine":
            text = f"{name}_cycle({x}, {value!r}, 0.25)"
    if each.warp:
        origin, knee = each.warp
        text = f"{name}_log(({text} - {origin!r}) / {knee!r})"
    if each.centre:
        text = f"({text} - {each.centre!r})"
    return f"{text} * {each.factor!r}"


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
