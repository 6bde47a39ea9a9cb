"""A whole fit: decides what kind of data it has, picks the methods, and runs them."""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal._progress import status
from shoal.boltzmann.learning import losses, solvers, validation
from shoal.boltzmann.learning.encoding import MOST_TABLE_INPUTS, collapse, two_valued
from shoal.boltzmann.learning.posterior import Posterior
from shoal.boltzmann.learning.preconditioner import Axes
from shoal.boltzmann.learning.solvers import Learned
from shoal.boltzmann.learning.task import Penalties, Rows, Task
from shoal.boltzmann.learning.weights import Layout, Weights
from shoal.boltzmann.separation import Separation, separate
from shoal.optimize.history import Result, Step, Stopping

MOST_HIDDEN = 1024
# "auto" is exact up to this many labels, or with coupled hidden units, this many states in a pass.
MOST_EXACT_LABELS = 10
_MOST_PASS_WORK = 2**26
# The exact error is worked out if it takes at most this many states.
_MOST_ERROR_WORK = 2**31
# L-BFGS may visit this many states, or make this many updates, before a cascade's weights are used.
_MOST_TRIAL_WORK, _MOST_TRIAL_UPDATES = 2**29, 2000
_DEFAULTS = ("auto", "lbfgs")


@dataclass(frozen=True)
class Settings:
    """The estimator's arguments, checked. Weights and rates are in units of the temperature."""

    hidden: str | int  # "auto", "cascade", "xor", "fixed", or a number of free units
    inference: str
    solver: str
    penalties: dict[str, float]  # those that were given
    temperature: float
    rate: float | None
    stopping: Stopping
    rng: np.random.Generator
    n_threads: int


@dataclass(frozen=True)
class Fit:
    layout: Layout
    learned: Learned
    penalties: Penalties
    inference: str
    solver: str
    is_function: bool
    exact_error: float | None
    rows: Rows  # the distinct ones

    def posterior(self, n_threads: int) -> Posterior:
        is_cascade = self.learned.result.stop_reason == "constructed"
        most_exact = 18 if self.inference == "exact" and not is_cascade else 12
        couplings = self.learned.weights.couplings
        return Posterior(self.layout, couplings, most_exact, is_cascade, n_threads)

    def n_wrong(self, posterior: Posterior) -> int:
        fields = self.learned.weights.fields(self.rows.inputs)
        outputs = self.rows.targets[:, -self.layout.n_outputs :]
        if self.layout.one_of_k:
            return int((posterior.classes(fields, outputs).argmax(1) != outputs.argmax(1)).sum())
        return int((posterior.modes(fields, 0 * outputs) != outputs).any(axis=1).sum())


class Training:
    """With `hidden="fixed"`, the rows' targets begin with the hidden values."""

    def __init__(self, rows: Rows, n_outputs: int, one_of_k: bool, settings: Settings) -> None:
        self._n_outputs, self._one_of_k, self._settings = n_outputs, one_of_k, settings
        self._rows, self._groups = collapse(rows)

    def run(self) -> Fit:
        settings, rows = self._settings, self._rows
        hidden, verbose = settings.hidden, settings.stopping.verbose
        is_function = (
            (rows.inputs.shape[1] <= MOST_TABLE_INPUTS or hidden in ("cascade", "xor"))
            and bool(two_valued(rows.inputs).all())
            and self._groups.max() + 1 == len(self._groups)
            and not any(settings.penalties.values())
        )
        separation = None
        if hidden in ("cascade", "xor") or (hidden == "auto" and is_function):
            # Counting order, so that ties fall as they do in the paper.
            order = np.lexsort(rows.inputs.T[::-1] > 0)
            method = "xor" if hidden == "xor" else "cascade"
            separation = separate(
                rows.inputs[order] > 0, rows.targets[order] > 0, method, verbose=verbose
            )
            values = 2.0 * separation.hidden[np.argsort(order)] - 1
            self._rows = rows = replace(rows, targets=np.hstack([values, rows.targets]))
        n_hidden = hidden if isinstance(hidden, int) else rows.targets.shape[1] - self._n_outputs
        if not is_function:
            return self._fit_noisy(n_hidden)
        if separation and hidden != "xor" and (settings.inference, settings.solver) == _DEFAULTS:
            return self._fit_cascade(separation)
        # A function needs strong couplings, at which TAP's loss jumps and stalls a line search.
        solver = "gradient" if settings.inference == "tap" else settings.solver
        task, inference, solver = self._task(rows, n_hidden, settings.inference, solver)
        if solver == "lbfgs":
            if inference == "mean_field":
                task = replace(task, loss=losses.with_margin(task.loss))
            start = solvers.initial_weights(task, settings.rng)
            learned = solvers.learn_function(task, start, settings.stopping)
        else:
            learned = self._by_rule(task, 3.2 / rows.counts.sum(), is_function=True)
        return self._finish(task, learned, inference, solver, is_function=True)

    def _task(self, rows: Rows, n_hidden: int, method: str, solver: str) -> tuple[Task, str, str]:
        """The task, with the inference method and the solver that it turns out to need."""
        solver = "gradient" if method in losses.RULE_ONLY else solver
        is_fixed = rows.targets.shape[1] > self._n_outputs
        if is_fixed and method == "composite":
            raise ValueError("inference='composite' needs free hidden units, so give their number")
        coupled = is_fixed or (solver == "gradient" and method != "composite")
        layout = Layout(rows.inputs.shape[1], n_hidden, self._n_outputs, coupled, self._one_of_k)
        if method == "auto" and (is_fixed or layout.n_uncoupled < n_hidden):
            is_quick = len(self._rows.counts) * losses.exact_work(layout) <= _MOST_PASS_WORK
            method, solver = ("exact", solver) if is_quick else ("linear_response", "gradient")
        elif method == "auto":
            is_quick = self._one_of_k or self._n_outputs <= MOST_EXACT_LABELS
            method = "exact" if is_quick else "composite"
        if method != "exact":
            layout = replace(layout, one_of_k=False)
        loss = losses.make_loss(
            method, solver, layout, rows, self._settings.rng, self._settings.n_threads
        )
        return Task(rows, layout, loss), method, solver

    def _fit_cascade(self, separation: Separation) -> Fit:
        """Learned weights are small. The cascade's own are large, but sure to be right."""
        rows, stopping = self._rows, self._settings.stopping
        n_inputs, n_hidden = rows.inputs.shape[1], separation.hidden.shape[1]
        layout = Layout(n_inputs, n_hidden, self._n_outputs, True, self._one_of_k)
        n_updates = int(_MOST_TRIAL_WORK / len(rows.counts) / losses.exact_work(layout))
        result = Result(np.empty(0), 0.0, np.empty(0), "", 0, [Step(0, 0.0, 0.0, 0, 0.0)])
        if n_updates >= 100:
            task = Task(rows, layout, losses.exact_loss(layout, self._settings.n_threads))
            most = min(stopping.max_iter, n_updates, _MOST_TRIAL_UPDATES)
            start = solvers.initial_weights(task, self._settings.rng)
            learned = solvers.learn_function(task, start, replace(stopping, max_iter=most))
            if (result := learned.result).stop_reason in ("error", "callback"):
                return self._finish(task, learned, "exact", "lbfgs", is_function=True)
        machine = separation.to_machine()
        # The search saw a constant column as -1, and the machine will see it as 0.
        inputs, constant = machine.weights[:n_inputs, n_inputs:], rows.inputs[0] == 0
        weights = Weights(
            inputs * ~constant[:, None],
            machine.biases[n_inputs:] - inputs[constant].sum(axis=0),
            machine.weights[n_inputs:, n_inputs:],
        )
        error = self._exact_error(layout, weights)
        learned = Learned(weights, error or 0.0, replace(result, stop_reason="constructed"))
        return Fit(layout, learned, Penalties(), "exact", "lbfgs", True, error, rows)

    def plan(self, n_hidden: int) -> tuple[Task, str, str, list[Weights], Axes]:
        """For noisy rows: the task and its methods, the validation's fits, and the axes."""
        settings, rows = self._settings, self._rows
        axes, fits = Axes.of(rows), []
        penalties = Penalties(**settings.penalties)
        if settings.hidden == "auto" or len(settings.penalties) < 2:
            by_class = self._one_of_k or self._n_outputs == 1
            outputs = rows.outputs_only(self._n_outputs)
            with status("validation", settings.stopping.verbose) as report:
                choice = validation.Search(
                    rows,
                    validation.split(outputs, self._groups, by_class, settings.rng),
                    axes,
                    self._trial_task,
                    settings.penalties,
                    settings.rng,
                    report,
                ).run(validation.HIDDEN_LADDER if settings.hidden == "auto" else (n_hidden,))
            n_hidden, penalties, fits = choice.n_hidden, choice.penalties, choice.fits
        task, inference, solver = self._task(rows, n_hidden, settings.inference, settings.solver)
        return replace(task, penalties=penalties), inference, solver, fits, axes

    def _fit_noisy(self, n_hidden: int) -> Fit:
        settings, (task, inference, solver, fits, axes) = self._settings, self.plan(n_hidden)
        if solver == "lbfgs":
            start = fits[0] if fits else solvers.initial_weights(task, settings.rng)
            learned = solvers.learn_optimum(task, axes, start, settings.stopping)
        else:
            learned = self._by_rule(task, solvers.safe_rate(task, axes), is_function=False)
        return self._finish(task, learned, inference, solver, is_function=False)

    def _trial_task(self, rows: Rows, n_hidden: int) -> Task:
        """Validation needs many fits, so it uses L-BFGS whatever the final fit does."""
        task, _, solver = self._task(rows, n_hidden, "auto", "lbfgs")
        return task if solver == "lbfgs" else self._task(rows, n_hidden, "mean_field", "lbfgs")[0]

    def _by_rule(self, task: Task, rate: float, *, is_function: bool) -> Learned:
        settings, layout = self._settings, task.layout
        if is_function:
            start = layout.unpack(
                settings.rng.uniform(-0.5, 0.5, layout.size) / settings.temperature
            )
        else:
            start = solvers.initial_weights(task, settings.rng)
        return solvers.learn_by_rule(
            task, start, settings.rate or rate, settings.stopping, is_function=is_function
        )

    def _finish(
        self, task: Task, learned: Learned, inference: str, solver: str, *, is_function: bool
    ) -> Fit:
        layout = replace(task.layout, one_of_k=self._one_of_k)
        error = self._exact_error(layout, learned.weights, always=inference == "exact")
        if inference == "exact" and error is not None:
            learned = replace(learned, error=error)
        return Fit(
            layout, learned, task.penalties, inference, solver, is_function, error, task.rows
        )

    def _exact_error(self, layout: Layout, weights: Weights, always: bool = False) -> float | None:
        rows = self._rows.outputs_only(self._n_outputs)
        if not always and len(rows.counts) * losses.exact_work(layout) > _MOST_ERROR_WORK:
            return None
        task = Task(rows, layout, losses.exact_loss(layout, self._settings.n_threads))
        errors: Array = np.maximum(task.evaluate(weights).losses, 0)
        return float(rows.mean(errors))
