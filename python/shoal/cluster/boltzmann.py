"""Fits a `BoltzmannClassifier` to a Dask collection."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from shoal._checks import Array
from shoal._threads import single_threaded_blas
from shoal.boltzmann.learning import losses, solvers
from shoal.boltzmann.learning.composite import Composite
from shoal.boltzmann.learning.encoding import InputCoding, LabelCoding
from shoal.boltzmann.learning.preconditioner import Axes
from shoal.boltzmann.learning.task import Evaluation, Penalties, Rows, Task
from shoal.boltzmann.learning.training import Fit, Settings, Training
from shoal.boltzmann.learning.weights import Layout, Weights
from shoal.cluster.blocks import Block, Blocks, n_threads, travelling
from shoal.cluster.statistics import classes_of, columns_of, spectrum
from shoal.fourier.inputs.scaling import Scaling
from shoal.optimize.journal import checkpointing

_SAMPLE_ROWS, _MOST_TURNED = 10_000, 1024


@dataclass(frozen=True)
class _Summary(Rows):
    """Two rows with the whole table's weight and mean targets, and its constant targets."""

    mean_count: float = 1.0

    @property
    def unit(self) -> float:
        return self.mean_count


@dataclass(frozen=True)
class _RemoteTask(Task):
    blocks: Any = None

    def evaluate(self, weights: Weights) -> Evaluation:
        plan = self.loss if isinstance(self.loss, Composite) else None
        total, *sums = self.blocks.sum(_evaluate, self.layout, plan, weights)
        penalty, pull = self.penalties.of(weights)
        gradient = Weights(sums[0] + pull.input_weights, sums[1], sums[2] + pull.couplings)
        return Evaluation(total + penalty, gradient, np.full(2, total / self.rows.counts.sum()))


def fit(
    _: str, model: Any, X: Any, y: Any, sample_weight: Any = None, *, checkpoint: Any = None
) -> Any:
    settings = model._settings()
    if (
        settings.hidden in ("cascade", "xor", "fixed")
        or settings.inference not in ("auto", "exact", "composite")
        or settings.solver != "lbfgs"
    ):
        raise ValueError(
            "only free hidden units, exact or composite inference and solver='lbfgs' can be "
            "distributed. Use those, or a local array."
        )
    model.__dict__.pop("_posterior", None)
    validate_data(
        model,
        X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1])),
        y,
        skip_check_array=True,
    )
    blocks = Blocks.of(X, y, sample_weight).map(_check, travelling(model))
    data = checkpoint and blocks.digest()
    with single_threaded_blas(), checkpointing(checkpoint, model.get_params(), data, settings.rng):
        ends = blocks.sum(lambda block: [block.y.shape[1:]])[0] and columns_of(blocks, "y")[0]
        if ends:
            kind = blocks.sum(lambda block: [block.y.dtype])[0]
            labels = LabelCoding.fit(*[np.array([ends.low, ends.high]).astype(kind)] * 2)
            labels = replace(labels, names=list(y.columns) if hasattr(y, "columns") else None)
        else:
            labels = LabelCoding.fit(*[classes_of(blocks)[0].repeat(3)] * 2)
        model._labels, model.classes_, model._inputs = labels, labels.values, _input_coding(blocks)
        result = _learn(blocks.map(_encode, model._inputs, labels), labels, settings)
        model._keep(result, settings.temperature)
        model._report(result)
    return model


def _check(block: Block, model: Any) -> Block:
    X, y = validate_data(
        model, block.X, block.y, reset=False, dtype=[np.float64, np.float32], multi_output=True
    )
    if y.shape[1:] == (1,):
        y = y[:, 0]
    elif y.ndim == 2:
        LabelCoding.fit(y, y)  # refuses a third value
    return Block(block.number, X, y, block.weights)


def _input_coding(blocks: Blocks) -> InputCoding:
    columns = columns_of(blocks)[0]
    middle, half = columns.low / 2 + columns.high / 2, columns.high / 2 - columns.low / 2
    is_plain = np.hypot(columns.deviation, columns.mean - middle) >= half * (1 - 1e-12)
    sizes = np.where(columns.deviation == 0, np.inf, np.where(is_plain, half, columns.deviation))
    return InputCoding(np.where(is_plain, middle, columns.mean), 1 / sizes)


def _encode(block: Block, inputs: InputCoding, labels: LabelCoding) -> Block:
    return Block(block.number, inputs.apply(block.X), labels.spins(block.y), block.weights)


def _learn(blocks: Blocks, labels: LabelCoding, settings: Settings) -> Fit:
    (inputs, n_rows, total), targets = columns_of(blocks), columns_of(blocks, "y")[0]
    sample = blocks.sample(_SAMPLE_ROWS / n_rows, int(settings.rng.integers(2**62)))
    quiet = replace(settings, stopping=replace(settings.stopping, callback=None, verbose=False))
    layout, plan, penalties, inference, start = sample.sum(_plan, labels, quiet)
    axes, n = Axes(inputs.mean, inputs.deviation**2, None), len(inputs.mean)
    if n <= _MOST_TURNED:
        axes = Axes(
            inputs.mean, *spectrum(blocks, Scaling(np.zeros(n), np.ones(n)), inputs.mean, total)
        )
    is_whole = not blocks.sum(lambda block: (block.counts % 1).sum())
    rows = _Summary(
        np.array([inputs.mean] * 2),
        targets.mean + np.outer([-1, 1], targets.deviation),
        np.full(2, total / 2),
        1.0 if is_whole else total / n_rows,
    )
    task = _RemoteTask(rows, layout, plan, penalties, blocks)
    learned = solvers.learn_optimum(task, axes, start, settings.stopping)
    error = learned.error if inference == "exact" else None
    return Fit(
        replace(layout, one_of_k=labels.one_of_k),
        learned,
        penalties,
        inference,
        "lbfgs",
        False,
        error,
        rows,
    )


def _plan(
    sample: Block, labels: LabelCoding, settings: Settings
) -> tuple[Layout, Composite | None, Penalties, str, Weights]:
    """One worker chooses the size and the penalties, on a sample."""
    rows, settings = (
        Rows(sample.X, sample.y, sample.counts),
        replace(settings, n_threads=n_threads()),
    )
    n_hidden = settings.hidden if isinstance(settings.hidden, int) else 0
    task, inference, _, fits, _ = Training(rows, labels.n_outputs, labels.one_of_k, settings).plan(
        n_hidden
    )
    start = fits[0] if fits else solvers.initial_weights(task, settings.rng)
    return (
        task.layout,
        task.loss if isinstance(task.loss, Composite) else None,
        task.penalties,
        inference,
        start,
    )


def _evaluate(
    block: Block, layout: Layout, plan: Composite | None, weights: Weights
) -> tuple[float, Array, Array, Array]:
    if block.cache is None:
        loss = (
            replace(plan, n_threads=n_threads()) if plan else losses.exact_loss(layout, n_threads())
        )
        block.cache = Task(Rows(block.X, block.y, block.counts), layout, loss)
    found = block.cache.evaluate(weights)
    return found.loss, found.gradient.input_weights, found.gradient.biases, found.gradient.couplings
