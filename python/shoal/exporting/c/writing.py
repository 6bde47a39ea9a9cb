"""The model's constants, and the function that evaluates it."""

import math
from collections.abc import Iterable

import numpy as np

from shoal._checks import Array
from shoal.exporting.c.entry import entry, result_type
from shoal.exporting.c.text import array, constant_array, literal, quoted
from shoal.exporting.plan import AnyPlan, Curve, Input, LayerPlan, Plan, TablePlan
from shoal.losses import Link
from shoal.tables.axes import CYCLES, Axis, CategoryAxis
from shoal.tables.derived import FirstNumber, WordScore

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
_LOCATE = """\
/* The number of the knot below x, plus the fraction of the way to the next. A NaN gives n. */
static double {name}_locate(const double *knots, long n, double x) {{
  long low = 0, high = n - 1;
  if (x != x) return (double)n;
  if (x <= knots[low]) return 0;
  if (x >= knots[high]) return (double)high;
  while (high - low > 1) {{
    long middle = (low + high) / 2;
    if (knots[middle] <= x) low = middle; else high = middle;
  }}
  return (double)low + (x - knots[low]) / (knots[high] - knots[low]);
}}
"""
_CURVE = """\
/* A sum of cosines of u. Each row has a frequency, a phase, and its amplitudes at the n knots. */
static double {name}_curve(const double *rows, long n_rows, long n, double place, double u) {{
  long low = place < (double)(n - 1) ? (long)place : n - 2;
  double total = 0, share = place - (double)low;
  for (; n_rows--; rows += n + 2)
    total += (rows[2 + low] + share * (rows[3 + low] - rows[2 + low])) *
             {name}_cos(rows[0] * u + rows[1]);
  return total;
}}
"""
_LEVEL = """\
/* The node of one of n levels. After theirs come those of a missing and an unseen level. */
static double {name}_level(const long *nodes, long n, double x) {{
  return (double)nodes[x >= 0 && x < (double)n ? (long)x : x != x ? n : n + 1];
}}
"""
_PLACE = """\
/* The whole steps from the start of a cycle to a date, once that is rounded to a second. */
static double {name}_place(double days, long shift, long period, long step) {{
  double seconds = days * 86400 + 0.5;
  long long whole;
  if (!(seconds > -1e18 && seconds < 1e18)) return days - days;
  whole = (long long)seconds;
  whole -= (double)whole > seconds;
  return (double)(((whole + shift) % period + period) % period / step);
}}
"""
_ADD = """\
/* Adds a table's value at a position to y, interpolating between its rows and its columns. */
static void {name}_add(double *y, const double *table, long width, double row, double column) {{
  double down = row - (double)(long)row, across = column - (double)(long)column;
  const double *upper = table + ((long)row * width + (long)column) * {n};
  const double *lower = down > 0 ? upper + width * {n} : upper;
  long next = across > 0 ? {n} : 0;
  for (long k = 0; k < {n}; ++k) {{
    double above = upper[k] + across * (upper[k + next] - upper[k]);
    double below = lower[k] + across * (lower[k + next] - lower[k]);
    y[k] += above + down * (below - above);
  }}
}}
"""
_LAYER = """\
/* Adds x times a matrix to y, and then the biases, which are the matrix's last row. */
static void {name}_layer(double *y, const double *matrix, const double *x, long n, long width) {{
  for (long j = 0; j <= n; ++j) {{
    double factor = j < n ? x[j] : 1;
    for (long i = 0; i < width; ++i) y[i] += factor * matrix[j * width + i];
  }}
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


def write_c(plan: AnyPlan, name: str) -> str:
    plan.refuse_derived(FirstNumber | WordScore, "C")
    parts = [_header(plan, name)]
    if plan.classes is not None:
        declaration = f"const char *const {name}_labels[{len(plan.classes)}]"
        parts.append(array(declaration, map(quoted, plan.classes)))
    if plan.link is Link.LOG:
        parts.append(_EXP.format(name=name))
    if isinstance(plan, TablePlan):
        parts += _sum_of_tables(plan, name)
    else:
        parts += [*_weights(plan, name), "", *_helpers(plan, name), *_network(plan, name)]
    return "\n".join(parts + _ending(plan, name) + entry(plan, name))


def _real(plan: Plan) -> str:
    return "float" if plan.is_single else "double"


def _header(plan: AnyPlan, name: str) -> str:
    n_outputs, schema = plan.n_outputs, plan.schema
    if plan.classes is None:
        lines = [
            f"{name}_predict returns the first target. `out` is null, or has room for {n_outputs}."
        ]
    else:
        results = "probabilities" if plan.link is Link.SOFTMAX else "scores"
        lines = [
            f"{name}_predict returns an index into {name}_labels.",
            f"Unless `out` is null, it gets the {n_outputs} {results}.",
        ]
    lines.append(
        f"x holds {schema.n_columns} raw values, with NaN for a missing one. -ffast-math loses NaN."
    )
    lines.append("An infinity, or a date such as 20240131, gives NaN, or -1 for a label.")
    if plan.output_names:
        lines.append(
            f"The outputs are those of the groups {', '.join(map(quoted, plan.output_names))}."
        )
    if plan.caveat:
        lines.append(plan.caveat)
    names = plan.names
    for column in range(schema.n_columns):
        levels = schema.categories.get(column, [])
        notes = [quoted(names[column])] if names else []
        notes += [quoted(remark)[1:-1] for remark in plan.remarks(column)]
        if column in (plan.exposure, plan.offset):
            notes.append("the exposure" if column == plan.exposure else "the offset")
        if notes or levels:
            lines.append(f"  x[{column}] {', '.join(notes)}")
        lines += [f"    {code} = {quoted(level)}" for code, level in enumerate(levels)]
    return "\n * ".join(["/* A model written by shoal.", *lines]) + "\n */\n"


def _weights(plan: Plan, name: str) -> list[str]:
    """The weights. Frequencies and phases are in turns, and `ends` closes each unit's cosines."""

    def table(label: str, values: Array, kind: str = _real(plan)) -> str:
        return constant_array(f"{name}_{label}", values, kind)

    tables = []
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
        *(
            table(f"{label}{number}", values, "double")
            for number, curve in enumerate(plan.curves)
            for label, values in (("knots", curve.knots), ("curve", _rows_of(curve)))
        ),
    ]


def _rows_of(curve: Curve) -> Array:
    """Each cosine's frequency and phase in turns, and then its amplitudes."""
    return np.column_stack([curve.frequencies / math.tau, curve.phases / math.tau, curve.table])


def _helpers(plan: Plan, name: str) -> list[str]:
    """Only the functions that the model calls, since a compiler would warn of the others."""
    helpers = []
    if any(each.warp for each in plan.inputs):
        helpers.append(_LOG.format(name=name))
    helpers.append(_cosine(name, plan.is_single))
    if any(each.feature.kind in ("cosine", "sine") for each in plan.inputs):
        helpers.append(_CYCLE.format(name=name, real=_real(plan)))
    if plan.curves:
        helpers += [_LOCATE.format(name=name), _CURVE.format(name=name)]
    return helpers


def _network(plan: Plan, name: str) -> list[str]:
    """The start of the function, up to the outputs y."""
    real = _real(plan)
    n_inputs, n_units, n_outputs = len(plan.inputs), len(plan.output_weights), len(plan.offsets)
    n_cosines, width = plan.frequencies.shape
    lines = [
        _signature(plan, name),
        f"  {real} u[{n_inputs}], z[{n_cosines}];",
        f"  double y[{n_outputs}] = {{0}};",
        "  long i, j;" if plan.classes is None else "  long i, j, best = 0;",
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
        trend = f"u[0] * {_horner(plan.polynomial, 'u[0]', real)}"
        lines.append(f"  for (i = 0; i < {n_outputs}; ++i) y[i] += {trend};")
    for number, curve in enumerate(plan.curves):
        (n_rows, n_knots), x = curve.table.shape, "u[0]"
        if curve.wave:
            x = f"{name}_cos({curve.wave[0] / math.tau!r} * u[0] + {curve.wave[1] / math.tau!r})"
        place = f"{name}_locate({name}_knots{number}, {n_knots}, {x})"
        lines += [
            f"  z[0] = {name}_curve({name}_curve{number}, {n_rows}, {n_knots}, {place}, u[0]);",
            f"  for (i = 0; i < {n_outputs}; ++i) y[i] += z[0];",
        ]
    lines.append(
        f"  for (i = 0; i < {n_outputs}; ++i) y[i] = y[i] * {name}_scales[i] + {name}_offsets[i];"
    )
    return lines


def _sum_of_tables(plan: TablePlan, name: str) -> list[str]:
    """The constants and the helpers, and the start of the function, up to the outputs y."""
    places = {axis: place for place, axis in enumerate(plan.axes)}
    constants, body = [], []
    for axis, place in places.items():
        label = f"{name}_axis{place}"
        if isinstance(axis, CategoryAxis):
            constants.append(constant_array(label, axis.nodes_by_code, "long"))
        else:
            constants.append(constant_array(label, axis.knots, "double"))
        body.append(f"  at[{place}] = {_position(axis, label, name)};")

    n_tables = len(plan.intercept)
    outputs = "y" if n_tables == plan.n_outputs else "y + 1"
    for number, term in enumerate(plan.terms):
        label = f"{name}_term{number}"
        constants.append(constant_array(label, np.moveaxis(term.table, 0, -1), "double"))
        first, *others = term.axes
        width, column = (others[0].n_nodes, f"at[{places[others[0]]}]") if others else (1, "0")
        body.append(f"  {name}_add({outputs}, {label}, {width}, at[{places[first]}], {column});")

    if plan.offset is not None:
        body.append(f"  y[{plan.n_outputs - 1}] += x[{plan.offset}];")
    helpers = [_ADD.format(name=name, n=n_tables)]
    for number, network in enumerate(plan.networks):
        own_constants, own_body = _layers(network, f"{name}_net{number}", places, outputs, name)
        constants += own_constants
        body += own_body
    if plan.networks:
        slot_width = len(plan.networks[0].inputs[0].table)
        helpers += [
            _ADD.format(name=f"{name}_input", n=slot_width),
            _cosine(name, is_single=False),
            _LAYER.format(name=name),
        ]
    for helper, call in ((_LOCATE, "locate"), (_LEVEL, "level"), (_PLACE, "place")):
        if any(f"{name}_{call}(" in line for line in body):
            helpers.append(helper.format(name=name))
    intercept = [0.0] * (plan.n_outputs - n_tables) + plan.intercept.tolist()
    return [
        *constants,
        "",
        *helpers,
        _signature(plan, name),
        f"  double at[{len(places)}], y[{plan.n_outputs}] = {{{', '.join(map(repr, intercept))}}};",
        "  long i;" if plan.classes is None else "  long i, j, best = 0;",
        *body,
    ]


def _layers(
    network: LayerPlan, label: str, places: dict[Axis, int], outputs: str, name: str
) -> tuple[list[str], list[str]]:
    """One network's constants, and a block that adds its outputs to `outputs`."""
    constants = []
    sizes = (f"h{depth}[{len(matrix)}] = {{0}}" for depth, (matrix, _) in enumerate(network.layers))
    body = ["  {", f"    double {', '.join(sizes)};"]
    for slot, term in enumerate(network.inputs):
        constants.append(constant_array(f"{label}_input{slot}", term.table.T, "double"))
        to, position = f"h0 + {slot * len(term.table)}", f"at[{places[term.axes[0]]}]"
        body.append(f"    {name}_input_add({to}, {label}_input{slot}, 1, {position}, 0);")
    for depth, (matrix, biases) in enumerate(network.layers):
        is_last = depth == len(network.layers) - 1
        weights = np.vstack([matrix, biases]) / (1 if is_last else math.tau)
        constants.append(constant_array(f"{label}_layer{depth}", weights, "double"))
        to, (height, width) = outputs if is_last else f"h{depth + 1}", matrix.shape
        body.append(f"    {name}_layer({to}, {label}_layer{depth}, h{depth}, {height}, {width});")
        if not is_last:
            body.append(f"    for (i = 0; i < {width}; ++i) {to}[i] = {name}_cos({to}[i]);")
    return constants, [*body, "  }"]


def _position(axis: Axis, label: str, name: str) -> str:
    x = f"x[{axis.column}]"
    if isinstance(axis, CategoryAxis):
        return f"{name}_level({label}, {len(axis.groups)}, {x})"
    if axis.cycle:
        cycle = CYCLES[axis.cycle]
        x = f"{name}_place({x}, {cycle.shift}, {cycle.period}, {cycle.step}) / {cycle.divisor}"
    return f"{name}_locate({label}, {axis.n_values}, {x})"


def _signature(plan: AnyPlan, name: str) -> str:
    return f"static {result_type(plan)} {name}_evaluate(const double *x, double *out) {{"


def _ending(plan: AnyPlan, name: str) -> list[str]:
    """The rest of the function: the inverse of the link, and the results."""
    n_outputs = plan.n_outputs
    copy = f"  for (i = 0; out && i < {n_outputs}; ++i) out[i] = y[i];"
    if plan.classes is not None:
        return [
            f"  for (i = 0; i < {n_outputs}; ++i) best = y[i] > y[best] ? i : best;",
            _SOFTMAX.format(n=n_outputs) if plan.link is Link.SOFTMAX else copy,
            "  return y[best] == y[best] ? (int)best : -1;",
            "}\n",
        ]
    lines = [copy, "  return y[0];", "}\n"]
    if plan.exposure is not None:
        lines.insert(0, f"  y[0] *= x[{plan.exposure}];")
    if plan.link is Link.LOG:
        lines.insert(0, f"  for (i = 0; i < {n_outputs}; ++i) y[i] = {name}_exp(y[i]);")
    return lines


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
    texts = [literal(value, kind) for value in coefficients]
    return "(" + f" +\n      {variable} * (".join(texts) + ")" * len(texts)


def _cosine(name: str, is_single: bool) -> str:
    """By Taylor's series for the sine, within a quarter of a turn."""
    real, powers = ("float", range(1, 12, 2)) if is_single else ("double", range(1, 22, 2))
    series = [(-1) ** (k // 2) * math.tau**k / math.factorial(k) for k in powers]
    most, whole, f = ("1e9f", "long", "f") if is_single else ("1e18", "long long", "")
    return _COSINE.format(
        real=real, name=name, most=most, whole=whole, f=f, series=_horner(series, "s", real)
    )
