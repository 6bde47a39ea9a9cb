"""A whole fit: decides whether the rows are a function or a noisy sample, and learns them."""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.learning import losses, solvers
from shoal.boltzmann.learning.examples import Examples, collapsed, input_numbers, outputs_only
from shoal.boltzmann.learning.losses import Inference
from shoal.boltzmann.learning.planning import Planner
from shoal.boltzmann.learning.preconditioner import Axes
from shoal.boltzmann.learning.settings import Settings
from shoal.boltzmann.learning.solvers import Learned
from shoal.boltzmann.learning.task import Penalties, Task, row_losses
from shoal.boltzmann.learning.weights import Layout, Weights
from shoal.boltzmann.separation import MOST_ROWS, Separation, separate
from shoal.optimize.history import Result, Step
from shoal.rows import column_order
from shoal.rows.base import Block, Rows, stack_blocks
from shoal.rows.memory import MemoryRows
from shoal.supervised.clusters import as_clusters

MOST_TABLE_INPUTS = 12  # A table with more is never taken for a function, unless the user says so.
_SAMPLE_ROWS = 10_000  # On a cluster, validation runs on a sample of this size.
# The exact error is worked out if it takes at most this many states.
_MOST_ERROR_WORK = 2**31
# L-BFGS may visit this many states, or make this many updates, before a cascade's weights are used.
_MOST_TRIAL_WORK, _MOST_TRIAL_UPDATES = 2**29, 2000


@dataclass(frozen=True)
class Fit:
    layout: Layout
    learned: Learned
    penalties: Penalties
    inference: str
    solver: str
    exact_error: float | None
    table: Block | None  # the distinct rows, if they were learned as a function
    is_sparse: bool  # whether the inputs were, and so had not been shifted


@dataclass(frozen=True)
class Training:
    """`rows` are as in `examples.py`. With `hidden="fixed"`, y begins with the hidden values."""

    n_outputs: int
    one_of_k: bool
    settings: Settings

    def run(self, rows: Rows, sources: Array) -> Fit:
        """`sources` has the table's column that each input comes from."""
        settings = self.settings
        has_penalty = any(settings.penalties.values())
        table = None
        if settings.is_separated or not has_penalty:
            table = rows.sum(_truth_table, settings.is_separated, join=_join_truth_tables)
        if table is None and settings.is_separated:
            raise ValueError(
                f"hidden={settings.hidden!r} needs two-valued columns, and equal outputs for equal "
                f"inputs, in at most {MOST_ROWS:,} distinct rows"
            )
        is_asked_for = (
            settings.is_separated or settings.hidden == "fixed" or not settings.is_searched
        )
        if table is None or not (is_asked_for or _is_listed(table, sources)):
            return self._fit_noisy(rows)
        if not (settings.is_separated or settings.hidden == "auto"):
            return self._fit_function(table)
        table, separation = self._separate(table)
        if has_penalty:
            return self._fit_noisy(MemoryRows(table))
        has_defaults = (settings.inference, settings.solver) == ("auto", "lbfgs")
        if has_defaults and settings.hidden != "xor":
            return self._fit_cascade(table, separation)
        return self._fit_function(table)

    def _n_hidden(self, examples: Examples) -> int:
        hidden = self.settings.hidden
        return hidden if isinstance(hidden, int) else examples.n_targets - self.n_outputs

    def _separate(self, table: Block) -> tuple[Block, Separation]:
        """The table with the hidden values that the search finds put in front of its outputs."""
        order = np.lexsort(table.X.T[::-1] > 0)  # In counting order, ties fall as in the paper.
        method = "xor" if self.settings.hidden == "xor" else "cascade"
        verbose = self.settings.stopping.verbose
        separation = separate(table.X[order] > 0, table.y[order] > 0, method, verbose=verbose)
        hidden_values = 2.0 * separation.hidden[np.argsort(order)] - 1
        return table.having(y=np.hstack([hidden_values, table.y])), separation

    def _fit_function(self, table: Block) -> Fit:
        settings, examples = self.settings, Examples.of(table)
        # A function needs strong couplings, at which TAP's loss jumps and stalls a line search.
        solver = "gradient" if settings.inference == "tap" else settings.solver
        planner = Planner(settings, self.n_outputs, self.one_of_k, len(table))
        inference = planner.inference(table, self._n_hidden(examples), settings.inference, solver)
        if inference.solver == "lbfgs" and inference.method == "mean_field":
            inference = replace(inference, has_margin=True)
        task, layout = Task(examples, inference, settings.rng), inference.layout
        if inference.solver == "lbfgs":
            start = solvers.initial_weights(task, settings.rng)
            learned = solvers.learn_function(task, start, settings.stopping)
        else:
            start = layout.unpack(
                settings.rng.uniform(-0.5, 0.5, layout.size) / settings.temperature
            )
            rate = settings.rate or 3.2 / examples.total
            learned = solvers.learn_by_rule(task, start, rate, settings.stopping, is_function=True)
        return self._finish(task, learned, table)

    def _fit_cascade(self, table: Block, separation: Separation) -> Fit:
        """Learned weights are small. The cascade's own are large, but sure to be right."""
        settings, examples = self.settings, Examples.of(table)
        n_inputs, n_hidden = examples.n_inputs, separation.hidden.shape[1]
        layout = Layout(n_inputs, n_hidden, self.n_outputs, coupled=True, one_of_k=self.one_of_k)
        n_updates = int(_MOST_TRIAL_WORK / len(table) / losses.exact_work(layout))
        result = Result(np.empty(0), 0.0, np.empty(0), "", 0, [Step(0, 0.0, 0.0, 0, 0.0)])
        if n_updates >= 100:
            task = Task(examples, Inference("exact", "lbfgs", layout), settings.rng)
            max_iter = min(settings.stopping.max_iter, n_updates, _MOST_TRIAL_UPDATES)
            start = solvers.initial_weights(task, settings.rng)
            stopping = replace(settings.stopping, max_iter=max_iter)
            learned = solvers.learn_function(task, start, stopping)
            result = learned.result
            if result.stop_reason in ("error", "callback"):
                return self._finish(task, learned, table)
        weights = _cascade_weights(separation, table)
        error = self._exact_error(examples, layout, weights, at_any_cost=False)
        return Fit(
            layout=layout,
            learned=Learned(weights, error or 0.0, replace(result, stop_reason="constructed")),
            penalties=Penalties(),
            inference="exact",
            solver="lbfgs",
            exact_error=error,
            table=table,
            is_sparse=examples.is_sparse,
        )

    def _fit_noisy(self, rows: Rows) -> Fit:
        if not self.settings.is_searched:
            return self._fit_optimum(rows)
        # The search is the same in any unit of the weights, if it is made in that of their mean.
        rows = as_clusters(rows)
        n_rows, total_weight = rows.count()
        unit = total_weight / n_rows
        given = {name: penalty / unit for name, penalty in self.settings.penalties.items()}
        rate = self.settings.rate and self.settings.rate * unit
        settings = replace(self.settings, penalties=given, rate=rate)
        training = replace(self, settings=settings)
        fit = training._fit_in_order(rows.map(lambda b: b.having(weights=b.counts / unit)))
        chosen = Penalties(unit * fit.penalties.inputs, unit * fit.penalties.couplings)
        return replace(fit, penalties=replace(chosen, **self.settings.penalties))

    def _fit_in_order(self, rows: Rows) -> Fit:
        order = column_order.order_by_values(rows)
        if order is None:
            return self._fit_optimum(rows)
        fit = self._fit_optimum(rows.map(column_order.reordered, order))
        weights = fit.learned.weights
        own = Weights(weights.input_weights[np.argsort(order)], weights.biases, weights.couplings)
        return replace(fit, learned=replace(fit.learned, weights=own))

    def _fit_optimum(self, rows: Rows) -> Fit:
        settings, stopping = self.settings, self.settings.stopping
        examples = Examples(rows.map(collapsed))
        axes = Axes.of(examples)
        # Validation makes many small fits, so on a cluster one worker runs all of it.
        sample = rows.gather(_SAMPLE_ROWS / rows.count()[0], settings.rng)
        planning = settings if sample.is_local else replace(settings, stopping=stopping.detached())
        planner = Planner(planning, self.n_outputs, self.one_of_k, examples.n_rows)
        plan = sample.sum(planner.plan, self._n_hidden(examples), axes)

        task = Task(examples, plan.inference, settings.rng, plan.penalties)
        if plan.inference.solver == "lbfgs":
            learned = solvers.learn_optimum(task, axes, plan.start, stopping)
        else:
            rate = settings.rate or solvers.safe_rate(task, axes)
            learned = solvers.learn_by_rule(task, plan.start, rate, stopping, is_function=False)
        return self._finish(task, learned, None)

    def _finish(self, task: Task, learned: Learned, table: Block | None) -> Fit:
        layout = replace(task.layout, one_of_k=self.one_of_k)
        is_exact = task.inference.method == "exact"
        is_optimum = table is None and task.inference.solver == "lbfgs"
        error: float | None
        if is_exact and is_optimum and task.n_free == layout.n_hidden:
            error = max(learned.error, 0.0)  # The fit's last pass has measured just that.
        else:
            error = self._exact_error(task.examples, layout, learned.weights, at_any_cost=is_exact)
        if is_exact and error is not None:
            learned = replace(learned, error=error)
        return Fit(
            layout=layout,
            learned=learned,
            penalties=task.penalties,
            inference=task.inference.method,
            solver=task.inference.solver,
            exact_error=error,
            table=table,
            is_sparse=task.examples.is_sparse,
        )

    def _exact_error(
        self, examples: Examples, layout: Layout, weights: Weights, *, at_any_cost: bool
    ) -> float | None:
        if not at_any_cost and examples.n_rows * losses.exact_work(layout) > _MOST_ERROR_WORK:
            return None
        inference = Inference("exact", "lbfgs", layout)
        return examples.rows.sum(_summed_error, weights, inference) / examples.total


def two_valued(inputs: Array) -> Array:
    """Which of these dense columns hold at most two values."""
    return ((inputs == inputs.min(axis=0)) | (inputs == inputs.max(axis=0))).all(axis=0)


def _truth_table(block: Block, at_any_width: bool) -> Block | None:
    """The block's distinct rows, if they could be part of a truth table."""
    if not at_any_width and block.X.shape[1] > MOST_TABLE_INPUTS:
        return None
    table = collapsed(block)
    is_consistent = input_numbers(table.X).max() + 1 == len(table)
    return table if is_consistent and two_valued(table.X).all() else None


def _is_listed(table: Block, sources: Array) -> bool:
    """Whether it lists every possible input, or at least half of them and each equally often.

    Any other table is a sample, which may be noisy although no input recurs with another output.
    A category's 0/1 columns make only as many inputs as it has levels.
    """
    n_values = [len(np.unique(table.X[:, sources == own], axis=0)) for own in np.unique(sources)]
    share = len(table) / np.prod(n_values)
    return bool(share == 1 or (share >= 0.5 and np.allclose(table.counts / table.counts[0], 1)))


def _join_truth_tables(first: Block | None, second: Block | None) -> Block | None:
    if first is None or second is None:
        return None
    table = _truth_table(stack_blocks([first, second]), at_any_width=True)
    return table if table is not None and len(table) <= MOST_ROWS else None


def _cascade_weights(separation: Separation, table: Block) -> Weights:
    machine, n_inputs = separation.to_machine(), table.X.shape[1]
    from_inputs = machine.weights[:n_inputs, n_inputs:]
    # The search saw a constant column as -1, and the machine will see it as 0.
    is_constant = table.X[0] == 0
    return Weights(
        from_inputs * ~is_constant[:, None],
        machine.biases[n_inputs:] - from_inputs[is_constant].sum(axis=0),
        machine.weights[n_inputs:, n_inputs:],
    )


def _summed_error(block: Block, weights: Weights, inference: Inference) -> float:
    """With the hidden units summed out, even if they were fixed for training."""
    outputs = outputs_only(block, inference.layout.n_outputs)
    return float(block.counts @ np.maximum(row_losses(outputs, weights, inference), 0))
