"""`separate` and its result. The private functions take distinct rows of -1 and +1."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from shoal._checks import Array, check_choice, check_number
from shoal._progress import status
from shoal._threads import single_threaded_blas
from shoal._warnings import warn_unconverged
from shoal.boltzmann.machine import BoltzmannMachine
from shoal.boltzmann.separation import symmetry, xor_rule
from shoal.boltzmann.separation.budget import Budget, OutOfTime
from shoal.boltzmann.separation.cascade import Cascade, Patched
from shoal.boltzmann.separation.decision import Witness, decide
from shoal.boltzmann.separation.search import Search
from shoal.boltzmann.truth_tables import as_bits, distinct_rows

MOST_ROWS = 2**16
MOST_COLUMNS = 1024
MOST_MACHINE_UNITS = 4096
# However short the limit, deciding separability may take this long.
_SECONDS_TO_DECIDE = 1.0
# Turns a difference of 2 in energy into odds of e^16 to 1.
_INVERSE_TEMPERATURE = 8


@dataclass(frozen=True)
class Separation:
    """The result of `separate`.

    Attributes
    ----------
    separable : bool or None
        Whether a machine with no hidden unit can learn the table. With one output, that is linear
        separability. None, with a warning, if it could not be decided.
    hidden : ndarray of int8, of shape (n_rows, n_hidden)
        The hidden units' 0/1 values.
    witness : Witness or None
        When `separable` is False, rows that prove it. Print it to see the sums.
    timed_out : bool
        Whether the time limit ended the search. The answer is still valid.
    """

    separable: bool | None
    hidden: Array
    witness: Witness | None
    timed_out: bool
    _energy_matrix: Callable[[], Array] | None = field(default=None, repr=False, compare=False)

    def to_machine(self) -> BoltzmannMachine:
        """A machine that computes the table.

        Returns
        -------
        BoltzmannMachine
            Its spins are the inputs, then the hidden units, and then the outputs. Given a row's
            inputs, any other state is at most e^-16 times as likely as the row's own.

        Raises
        ------
        ValueError
            If the xor rule chose the hidden units, or there are over 4,096 of them.
        """
        if self._energy_matrix is None:
            raise ValueError("the xor rule finds no weights. Use method='cascade'.")
        if self.hidden.shape[1] > MOST_MACHINE_UNITS:
            raise ValueError(
                f"the search left {self.hidden.shape[1]:,} hidden units, and a machine is built "
                f"for at most {MOST_MACHINE_UNITS:,}"
            )
        matrix = _INVERSE_TEMPERATURE * self._energy_matrix()
        return BoltzmannMachine(matrix[1:, 1:], matrix[0, 1:], coding="spin")


def separate(
    X: ArrayLike,
    Y: ArrayLike,
    method: str = "cascade",
    *,
    time_limit: float = 30.0,
    verbose: bool = False,
) -> Separation:
    """Chooses hidden units with which a Boltzmann machine can learn a truth table.

    The table may be partial.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_inputs)
        Each column is 0/1, -1/+1 or boolean.
    Y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        In the same forms. Equal inputs need equal outputs.
    method : {"cascade", "xor"}, default "cascade"
        "cascade" finds few units, and verifies that a machine can learn the table with them.
        "xor" is Torii's rule, and warns if its units are not enough.
    time_limit : float, default 30.0
        Seconds, after which the best valid answer so far is returned, with a warning. A search
        that ends sooner always gives the same answer.
    verbose : bool, default False
        Whether to show progress on standard error.

    Returns
    -------
    Separation
        `hidden`, of shape (n_rows, n_hidden), has the hidden units' 0/1 values. `separable` says
        whether none is needed, and if one is, `witness` proves it. `timed_out` says whether the
        limit ended the search, and `to_machine()` gives a machine that computes the table.

    Raises
    ------
    ValueError
        If a column is not binary, or equal inputs have different outputs. Also if there are over
        65,536 distinct rows or 1,024 columns, or for "xor", over 2**24 pairs of rows, counted once
        for each output.

    References
    ----------
    Keita Torii, "Boltzmann learning and mean-field approximation", University of Yamanashi, 2006.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]  # exclusive or
    >>> separate(X, y).hidden.shape  # one hidden unit is enough
    (4, 1)
    """
    check_choice("method", method, ["cascade", "xor"])
    time_limit = check_number("time_limit", time_limit)
    inputs, outputs = as_bits("X", X), as_bits("Y", Y)
    rows, row_of = distinct_rows(inputs, outputs)
    n_columns = inputs.shape[1] + outputs.shape[1]
    if len(rows) > MOST_ROWS or n_columns > MOST_COLUMNS:
        raise ValueError(
            f"separation takes at most {MOST_ROWS:,} distinct rows, and {MOST_COLUMNS:,} inputs "
            f"and outputs in all, but the table has {len(rows):,} and {n_columns:,}"
        )
    chosen = xor_rule.choose_rows(inputs[rows], outputs[rows]) if method == "xor" else None
    inputs, outputs = 2.0 * inputs[rows] - 1, 2.0 * outputs[rows] - 1

    with single_threaded_blas(), status("separation", verbose) as report:
        budget = Budget(time_limit, report)
        result = _without_hidden_units(inputs, outputs, time_limit)
        if result.witness:
            result = replace(
                result, witness=replace(result.witness, rows=rows[result.witness.rows])
            )
        if chosen is not None:
            result = replace(result, hidden=(row_of[:, None] == np.array(chosen)).astype(np.int8))
            # A row with a unit of its own can be given any output, so only the others matter.
            rest = np.delete(np.arange(len(rows)), chosen)
            if not _without_hidden_units(inputs[rest], outputs[rest], time_limit).separable:
                warn_unconverged(
                    "No XOR quadruple is left, but the outputs are still not linearly separable. "
                    "The xor rule's hidden units may not be enough for this table."
                )
        elif result.separable:
            result = replace(result, hidden=result.hidden[row_of])
        else:
            result = _with_hidden_units(result, inputs, outputs, row_of, budget)
        budget.report(f"{result.hidden.shape[1]:,} hidden units")
    if result.timed_out:
        warn_unconverged(
            f"The search reached its limit of {time_limit:g} s. Its {result.hidden.shape[1]:,} "
            "hidden units are valid, but a longer `time_limit` may find fewer."
        )
    if result.separable is None:
        warn_unconverged(
            "The table is too large to decide whether it needs hidden units, so separable is None."
        )
    return result


def _without_hidden_units(inputs: Array, outputs: Array, time_limit: float) -> Separation:
    """Decides `separable`. A cascade of the outputs alone is the quick way to show that it is."""
    budget = Budget(max(time_limit, _SECONDS_TO_DECIDE))
    undecided = Separation(None, np.empty((len(inputs), 0), np.int8), None, False)
    try:
        cascade = Cascade.on(inputs).with_outputs(outputs, budget)
        if not (missing := cascade.missing(outputs.shape[1])):
            answer = Patched.none(cascade)
            answer.verify(outputs)
            return replace(undecided, separable=True, _energy_matrix=answer.energy_matrix)
        proof = decide(inputs, outputs, missing, budget)
    except OutOfTime:
        return replace(undecided, timed_out=True)
    if isinstance(proof, Witness):
        return replace(undecided, separable=False, witness=proof)
    if proof is None:
        return undecided
    return replace(undecided, separable=True, _energy_matrix=proof.copy)


def _with_hidden_units(
    result: Separation, inputs: Array, outputs: Array, row_of: Array, budget: Budget
) -> Separation:
    """Completes the `result`. `row_of` gives each of the user's rows its place among these."""
    n_inputs = inputs.shape[1]
    kept = relevant = np.arange(n_inputs)
    if n_inputs <= symmetry.MOST_COLUMNS:
        labels = np.unique(outputs, axis=0, return_inverse=True)[1].ravel()
        with suppress(OutOfTime):
            relevant = symmetry.relevant_columns(inputs, labels, budget)
    if relevant.size == 0:
        relevant = kept
    rows, groups = distinct_rows(inputs[:, relevant], outputs)
    # A sparse table can do without many columns by chance, and is easier to separate with them.
    if 4 * len(rows) <= 3 * len(inputs):
        inputs, outputs, row_of = inputs[rows][:, relevant], outputs[rows], groups[row_of]
        kept, relevant = relevant, np.arange(len(relevant))

    search = Search(inputs, outputs, budget)
    try:
        search.run(relevant)
    except OutOfTime:
        result = replace(result, timed_out=True)
    search.best.verify(outputs)
    return replace(
        result,
        separable=result.separable if search.best.n_hidden else True,
        hidden=search.best.hidden(row_of),
        _energy_matrix=partial(_full_energy_matrix, search.best, kept, n_inputs),
    )


def _full_energy_matrix(answer: Patched, kept: Array, n_inputs: int) -> Array:
    """The answer's energy matrix, with zeros for the inputs that were left out."""
    narrow = answer.energy_matrix()
    size = len(narrow) + n_inputs - len(kept)
    places, matrix = np.r_[0, 1 + kept, 1 + n_inputs : size], np.zeros((size, size))
    matrix[np.ix_(places, places)] = narrow
    return matrix
