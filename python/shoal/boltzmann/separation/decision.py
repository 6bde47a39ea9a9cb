"""Whether a machine with no hidden unit can learn a table, with proof. All units are -1 or +1.

It can if some weights give each row's true outputs a lower energy than any wrong ones. Each row and
each wrong setting of its outputs make a constraint of a linear program, whose dual is the witness.
"""

from dataclasses import dataclass

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.separation import programs, xor_rule
from shoal.boltzmann.separation.budget import Budget
from shoal.boltzmann.states import all_spins

_MOST_WEIGHTS = 600  # With more, the joint program is not tried.
_MOST_LISTED_OUTPUTS = 14  # With more, it tries only the settings that occur in the table.


@dataclass(frozen=True)
class Witness:
    """Proof that a table needs a hidden unit. Printing it shows the sums to check.

    Take each of `rows`, `counts` times. With one output, those with output 1 are as many as those
    with output 0, and their inputs have the same sum, so no plane has them on opposite sides.

    With several, flip the outputs marked in `flips`. That changes no total of an output, or of its
    product with another column. The total energy stays the same, whatever the weights, so the true
    outputs cannot all be likelier than the flipped ones.

    Attributes
    ----------
    rows : ndarray of shape (n,)
        Row numbers, from 0.
    counts : ndarray of shape (n,)
        A positive whole number for each.
    flips : ndarray of bool, of shape (n, n_outputs)
        The outputs to flip in each.
    inputs, outputs : ndarray
        Those rows of the table, as 0/1.
    """

    rows: Array
    counts: Array
    flips: Array
    inputs: Array
    outputs: Array

    def __str__(self) -> str:
        flipped = np.flatnonzero(self.flips.any(axis=0))
        if len(flipped) > 1:
            lines = [
                "Flipping these outputs changes no total of one, or of its product with a column:"
            ]
            for k, wrong in enumerate(self.outputs ^ self.flips):
                lines.append(
                    f"{self._line(k, self.inputs)} | {_text(self.outputs[k])} -> {_text(wrong)}"
                )
            return "\n".join(lines)
        table = np.hstack([self.inputs, np.delete(self.outputs, flipped, axis=1)])
        single = self.outputs.shape[1] == 1
        name = "the output" if single else f"output {flipped[0]}"
        lines = [f"The sums of the inputs{'' if single else ' and the other outputs'} are equal."]
        for value in (0, 1):
            side = np.flatnonzero(self.outputs[:, flipped[0]] == value).tolist()
            lines += [f"Where {name} is {value}:", *(self._line(k, table) for k in side)]
            lines.append(
                f"{self.counts[side].sum():>6} in all:     {_text(self.counts[side] @ table[side])}"
            )
        return "\n".join(lines)

    def _line(self, k: int, table: Array) -> str:
        return f"{self.counts[k]:>6} x row {self.rows[k]:<5} {_text(table[k])}"


def _text(values: Array) -> str:
    return " ".join(map(str, values))


def decide(
    inputs: Array, outputs: Array, suspects: list[int], budget: Budget
) -> Witness | Array | None:
    """A witness, or weights laid out as `Patched.energy_matrix`, or None if too large to tell.

    `suspects` are the outputs that may not be threshold functions of all the other columns.
    """
    n_inputs, n_outputs = inputs.shape[1], outputs.shape[1]
    for output in suspects:
        others = np.column_stack([inputs, np.delete(outputs, output, axis=1)])
        if counts := _against_one(others, outputs[:, output], budget):
            flips = np.tile(np.arange(n_outputs) == output, (len(counts), 1))
            return _witness(inputs, outputs, np.array(list(counts)), list(counts.values()), flips)
    if (n_inputs + 1) * n_outputs + n_outputs * (n_outputs - 1) // 2 > _MOST_WEIGHTS:
        return None
    return _jointly(inputs, outputs, budget)


def _witness(
    inputs: Array, outputs: Array, rows: Array, counts: list[int], flips: Array
) -> Witness:
    order = np.argsort(rows, kind="stable")
    whole = np.array(counts, np.int64 if sum(counts) < 2**62 else object)
    bits = ((table[rows[order]] > 0).astype(np.int8) for table in (inputs, outputs))
    return Witness(rows[order], whole[order], flips[order], *bits)


def _against_one(columns: Array, output: Array, budget: Budget) -> dict[int, int] | None:
    """The shortest witness found that `output` is no threshold function of `columns`."""
    signed = np.column_stack([np.ones(len(output)), columns]) * output[:, None]
    weights, rows = programs.solve(signed, np.ones(signed.shape[1]), budget)
    if weights is not None:
        return None
    some = rows[-1024:]
    if quadruple := xor_rule.find_quadruple(columns[some] > 0, output[some] > 0):
        return dict.fromkeys(some[quadruple].tolist(), 1)
    # Rows that lie close together tend to cancel with small counts.
    similarities = columns[rows] @ columns[rows[programs.subsample(len(rows), 4)]].T
    found = [programs.cancelling_counts(signed[rows], -each, budget) for each in similarities.T]
    counts = min(filter(None, found), key=lambda counts: sum(counts.values()), default={})
    return {int(rows[place]): count for place, count in counts.items()}


def _jointly(inputs: Array, outputs: Array, budget: Budget) -> Witness | Array | None:
    """One program for all outputs. Row r against setting k is constraint r * len(settings) + k."""
    given, n_outputs = np.column_stack([np.ones(len(inputs)), inputs]), outputs.shape[1]
    complete = n_outputs <= _MOST_LISTED_OUTPUTS
    settings = all_spins(n_outputs) if complete else np.unique(outputs, axis=0)
    i, j = np.triu_indices(n_outputs, 1)
    n_first = given.shape[1] * n_outputs

    def rows_of(names: Array) -> Array:
        rows, k = np.divmod(names, len(settings))
        true, wrong = outputs[rows], settings[k]
        first = (given[rows, :, None] * (true - wrong)[:, None]).reshape(len(rows), n_first)
        return np.hstack([first, true[:, i] * true[:, j] - wrong[:, i] * wrong[:, j]]) / 2

    def violated(weights: Array) -> Array:
        fields = given @ weights[:n_first].reshape(-1, n_outputs)
        own = (settings[:, i] * settings[:, j]) @ weights[n_first:]
        best = np.empty(len(given), int)
        for rows in np.array_split(np.arange(len(given)), 1 + len(given) * len(settings) // 2**20):
            budget.check()
            scores = fields[rows] @ settings.T + own
            scores[outputs[rows] @ settings.T == n_outputs] = -np.inf
            best[rows] = scores.argmax(axis=1)
        true = (fields * outputs).sum(axis=1) + (outputs[:, i] * outputs[:, j]) @ weights[n_first:]
        margins = (true - (fields * settings[best]).sum(axis=1) - own[best]) / 2
        rows = programs.most_violated(margins)
        return rows * len(settings) + best[rows]

    costs = np.ones(n_first + len(i))
    weights, names = programs.cutting_planes(rows_of, violated(0 * costs), violated, costs, budget)
    if weights is None:
        counts = programs.cancelling_counts(rows_of(names), np.zeros(len(names)), budget)
        if counts is None:
            return None
        rows, k = np.divmod(names[list(counts)], len(settings))
        return _witness(inputs, outputs, rows, list(counts.values()), outputs[rows] != settings[k])
    if not complete or violated(2 * weights).size:
        return None
    upper = np.zeros((given.shape[1] + n_outputs,) * 2)
    upper[: given.shape[1], given.shape[1] :] = weights[:n_first].reshape(-1, n_outputs)
    upper[given.shape[1] + i, given.shape[1] + j] = weights[n_first:]
    return 2 * (upper + upper.T)
