"""Settles what is left to "auto": the method of inference, the hidden units and the penalties."""

from dataclasses import dataclass, replace

from shoal._progress import status
from shoal.boltzmann.learning import losses, validation
from shoal.boltzmann.learning.examples import Examples, collapsed, in_standard_order
from shoal.boltzmann.learning.losses import Inference
from shoal.boltzmann.learning.preconditioner import Axes
from shoal.boltzmann.learning.settings import Settings
from shoal.boltzmann.learning.solvers import initial_weights
from shoal.boltzmann.learning.task import Penalties, Task
from shoal.boltzmann.learning.weights import Layout, Weights
from shoal.rows.base import Block

# "auto" is exact up to this many labels, or with coupled hidden units, this many states in a pass.
MOST_EXACT_LABELS = 10
_MOST_PASS_WORK = 2**26


@dataclass(frozen=True)
class Plan:
    """How to fit noisy rows."""

    inference: Inference
    penalties: Penalties
    start: Weights


@dataclass(frozen=True)
class Planner:
    settings: Settings
    n_outputs: int
    one_of_k: bool
    n_rows: int  # the distinct rows that the final fit will pass over

    def inference(self, block: Block, n_hidden: int, method: str, solver: str) -> Inference:
        """Settles a method of "auto". The solver changes too, if the method needs another."""
        if method in losses.RULE_ONLY:
            solver = "gradient"
        is_fixed = block.y.shape[1] > self.n_outputs
        if is_fixed and method == "composite":
            raise ValueError("inference='composite' needs free hidden units, so give their number")
        coupled = is_fixed or (solver == "gradient" and method != "composite")
        layout = Layout(block.X.shape[1], n_hidden, self.n_outputs, coupled, self.one_of_k)
        if method == "auto" and (is_fixed or layout.n_uncoupled < n_hidden):
            is_quick = self.n_rows * losses.exact_work(layout) <= _MOST_PASS_WORK
            method, solver = ("exact", solver) if is_quick else ("linear_response", "gradient")
        elif method == "auto":
            is_quick = self.one_of_k or self.n_outputs <= MOST_EXACT_LABELS
            method = "exact" if is_quick else "composite"
        if method != "exact":
            layout = replace(layout, one_of_k=False)
        return Inference.plan(method, solver, layout, block, self.settings.rng)

    def plan(self, sample: Block, n_hidden: int, axes: Axes) -> Plan:
        """Validates whatever the user has not given, on these rows."""
        settings, block = self.settings, collapsed(sample)
        penalties, fits = Penalties(**settings.penalties), []
        if settings.is_searched:
            sizes = validation.HIDDEN_LADDER if settings.hidden == "auto" else (n_hidden,)
            choice = self._validate(in_standard_order(sample), sizes, axes)
            n_hidden, penalties, fits = choice.n_hidden, choice.penalties, choice.fits
        inference = self.inference(block, n_hidden, settings.inference, settings.solver)
        if fits and inference.solver == "lbfgs":
            return Plan(inference, penalties, fits[0])
        task = Task(Examples.of(block), inference, settings.rng)
        return Plan(inference, penalties, initial_weights(task, settings.rng))

    def _validate(self, block: Block, sizes: tuple[int, ...], axes: Axes) -> validation.Choice:
        by_class = self.one_of_k or self.n_outputs == 1
        folds = validation.folds_of(block, self.n_outputs if by_class else 0, self.settings.rng)
        with status("validation", self.settings.stopping.verbose) as report:
            search = validation.Search(
                block,
                folds,
                axes=axes,
                make_task=self._trial_task,
                settings=self.settings,
                report=report,
            )
            return search.run(sizes)

    def _trial_task(self, block: Block, n_hidden: int) -> Task:
        """Validation needs many fits, so it uses L-BFGS whatever the final fit does."""
        inference = self.inference(block, n_hidden, "auto", "lbfgs")
        if inference.solver != "lbfgs":
            inference = self.inference(block, n_hidden, "mean_field", "lbfgs")
        return Task(Examples.of(block), inference, self.settings.rng)
