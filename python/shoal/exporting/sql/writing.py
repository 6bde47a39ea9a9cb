"""From a model's outputs to its predictions, as expressions to put after SELECT."""

import numpy as np

from shoal.exporting.plan import AnyPlan, TablePlan
from shoal.exporting.sql.columns import Columns, check_distinct
from shoal.exporting.sql.network import NetworkOutputs
from shoal.exporting.sql.postgresql import for_postgresql
from shoal.exporting.sql.tables import TableOutputs
from shoal.exporting.sql.text import check_length, identifier, total
from shoal.losses import Link


def write_sql(plan: AnyPlan, dialect: str | None) -> str:
    """One expression for one target or for two classes, and else a named one for each."""
    columns = Columns(plan.schema, dialect)
    outputs: TableOutputs | NetworkOutputs
    if isinstance(plan, TablePlan):
        outputs = TableOutputs(plan, columns)
    else:
        outputs = NetworkOutputs(plan, columns)

    each_output = np.eye(plan.n_outputs)
    has_two_classes = plan.classes is not None and len(plan.classes) == 2
    expressions = []
    for own in each_output[1:] if has_two_classes else each_output:
        if plan.link is Link.SOFTMAX:
            leads = [outputs.combined(other - own) for other in each_output[own == 0]]
            expressions.append(f"(1 / {total(['1e0', *(f'EXP{lead}' for lead in leads)])})")
        else:
            value = outputs.combined(own - each_output[0] if has_two_classes else own)
            value = f"EXP{value}" if plan.link is Link.LOG else value
            if plan.exposure is not None:
                value = f"({columns.required(plan.exposure)} * {value})"
            expressions.append(value)
        check_length(len(expressions[0]) * (1 if has_two_classes else plan.n_outputs))

    expressions = columns.shared.resolve(list(map(columns.guarded, expressions)))
    if dialect == "postgresql":
        expressions = list(map(for_postgresql, expressions))
    if plan.caveat:
        expressions[0] = f"/* {plan.caveat} */ {expressions[0]}"
    if len(expressions) == 1:
        return expressions[0]
    names = _names(plan)
    check_distinct(names, "results")
    return ",\n".join(
        f"{text} AS {identifier(name)}" for text, name in zip(expressions, names, strict=True)
    )


def _names(plan: AnyPlan) -> list[str]:
    """The results' names, which are the same as in `shoal predict`."""
    if plan.classes is not None:
        prefix = "P" if plan.link is Link.SOFTMAX else "score"
        return [f"{prefix}({label})" for label in plan.classes]
    if plan.output_names:
        return plan.output_names
    if plan.schema.source:
        return plan.schema.source.targets
    return [f"prediction {number}" for number in range(1, plan.n_outputs + 1)]
