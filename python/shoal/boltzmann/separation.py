"""The search for hidden units that make a truth table linearly separable."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linprog

from shoal._checks import Array, check_choice
from shoal._warnings import warn
from shoal.boltzmann.tables import as_bits, distinct_rows
from shoal.boltzmann.xor_rule import choose_rows


@dataclass(frozen=True)
class Separation:
    """
    Attributes:
        separable: whether every output is a threshold function of the inputs, with no hidden unit.
        hidden: the hidden units' 0/1 values, rows by units.
    """

    separable: bool
    hidden: Array


def separate(X: ArrayLike, Y: ArrayLike, method: str = "xor") -> Separation:
    """Chooses hidden units for a truth table, whole or partial.

    The paper's rule can stop before the outputs are separable. A warning then says so.

    Args:
        X: rows by inputs. Each column is 0/1, -1/+1 or boolean.
        Y: one output, or rows by outputs, in the same forms. Equal inputs need equal outputs.
        method: "xor", the paper's rule.
    """
    check_choice("method", method, ["xor"])
    inputs, outputs = as_bits("X", X), as_bits("Y", Y)
    rows, row_of = distinct_rows(inputs, outputs)
    inputs, outputs = inputs[rows], outputs[rows]
    chosen = choose_rows(inputs, outputs)
    # A row with a unit of its own can be given any output, so only the others need separating.
    rest = np.delete(np.arange(len(rows)), chosen)
    enough = all(is_separable(inputs[rest], output) for output in outputs[rest].T)
    if not enough:
        warn(
            "No XOR quadruple is left, but the outputs are still not linearly separable. The xor "
            "rule's hidden units are not enough for this table."
        )
    hidden = (row_of[:, None] == np.array(chosen, dtype=int)).astype(np.int8)
    return Separation(separable=enough and not chosen, hidden=hidden)


def is_separable(inputs: Array, output: Array) -> bool:
    """Whether some plane strictly divides the rows with a true output from the rest."""
    signed = np.column_stack([inputs, np.ones(len(inputs))]) * np.where(output, 1, -1)[:, None]
    program = linprog(
        np.zeros(signed.shape[1]), A_ub=-signed, b_ub=-np.ones(len(signed)), bounds=(None, None)
    )
    if program.status not in (0, 2):  # neither solved nor shown infeasible
        raise RuntimeError(f"the linear program for separability failed: {program.message}")
    return bool(program.status == 0)
