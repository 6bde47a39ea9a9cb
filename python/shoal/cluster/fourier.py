"""Fits a Fourier estimator to a Dask collection."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import validate_data

from shoal._checks import Array, check_choice, check_random_state
from shoal._threads import single_threaded_blas
from shoal.cluster.blocks import Block, Blocks, n_threads, travelling
from shoal.cluster.fourier_rows import MOST_DIRECTIONS, RemoteSet, validation_score
from shoal.cluster.statistics import classes_of, columns_of, spectrum
from shoal.fourier.encoding import MOST_CATEGORIES, Categories, Encoding, find_categories, find_gaps
from shoal.fourier.inputs.scaling import Columns, Scaling
from shoal.fourier.inputs.transform import Inputs
from shoal.fourier.kernels.passes import LOSSES, Targets
from shoal.fourier.reading import read_table
from shoal.fourier.settings import Settings
from shoal.fourier.training import selection, solving
from shoal.fourier.training.solving import Labelled
from shoal.optimize.journal import checkpointing


def fit(
    _: str,
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    X_val: Any = None,
    y_val: Any = None,
    checkpoint: Any = None,
) -> Any:
    if model.solver == "adam" or model.warm_start:
        raise ValueError(
            "solver='adam' and warm_start cannot be distributed. Use L-BFGS, or a local array."
        )
    if y is None or (X_val is None) != (y_val is None):
        raise ValueError("X needs a y, and X_val and y_val must be given together")
    if X_val is not None and not hasattr(X_val, "to_delayed"):
        raise ValueError("X_val must be a Dask collection, as X is")
    check_choice("loss", loss := getattr(model, "loss", "squared"), LOSSES)
    model.__dict__.pop("network_", None)
    validate_data(
        model,
        X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1])),
        skip_check_array=True,
    )
    raw, rng = Blocks.of(X, y, sample_weight), check_random_state(model.random_state)
    held = None if X_val is None else Blocks.of(X_val, y_val)
    data = checkpoint and [each.digest() for each in (raw, held) if each]
    with single_threaded_blas(), checkpointing(checkpoint, model.get_params(), data, rng):
        reader, rows, varies = _discover(model, raw)
        del raw  # Its memory on the workers is freed with it.
        held = held and held.map(_check, reader, model.encoding_.categories).map(_expand, reader)
        _fit(model, rows, held, loss, varies, rng)
    return model


def _discover(model: Any, raw: Blocks) -> tuple[Any, Blocks, bool]:
    """Learns the encoding and the targets. Gives a model that reads blocks, and those read."""
    found = raw.sum(_categories, join=_join_categories)
    categories = {k: sorted(found[k], key=lambda v: (isinstance(v, str), v)) for k in sorted(found)}
    checked = raw.map(_check, travelling(model), categories)
    n_gaps, sums, weights = checked.sum(_gap_sums)
    model.encoding_ = Encoding(
        categories, np.flatnonzero(n_gaps), sums / np.maximum(weights, 1e-300)
    )
    changes = {}
    if is_classifier(model):
        model.classes_, counts = classes_of(checked)
        varies, wanted = len(counts) > 1, model.class_weight
        if isinstance(wanted, str):
            check_choice("class_weight", wanted, ["balanced"])
            wanted = {label: sum(counts.values()) / len(counts) / n for label, n in counts.items()}
        changes["class_weight"] = wanted and {label: wanted.get(label, 1) for label in counts}
    else:
        targets, shape = (
            columns_of(checked, "y")[0],
            checked.sum(lambda block: [block.y.shape[1:]])[0],
        )
        model.target_mean_, model.target_scale_ = (
            targets.mean.reshape(shape),
            targets.deviation.reshape(shape),
        )
        varies = bool(targets.deviation.any())
    reader = travelling(model).set_params(**changes)
    return reader, checked.map(_expand, reader), varies


def _categories(block: Block) -> dict[int, set[Any]]:
    with warnings.catch_warnings(action="ignore"):  # One block says little about a column.
        return {place: set(values) for place, values in find_categories(block.X).items()}


def _join_categories(a: dict[int, set[Any]], b: dict[int, set[Any]]) -> dict[int, set[Any]]:
    both = {place: a.get(place, set()) | b.get(place, set()) for place in a | b}
    for place in (place for place, values in both.items() if len(values) > MOST_CATEGORIES):
        raise ValueError(
            f"column {place} has more than the limit of {MOST_CATEGORIES:,} categories"
        )
    return both


def _check(block: Block, model: Any, categories: Categories) -> Block:
    X, y = read_table(model, block.X, block.y, categories, reset=False)
    return Block(block.number, X, y if is_classifier(model) else y.astype(float), block.weights)


def _gap_sums(block: Block) -> tuple[Array, Array, Array]:
    """Each column's count of gaps, and its weighted sum and weight without them."""
    X, counts = block.X, block.counts
    n_gaps, weights = np.zeros(X.shape[1]), np.full(X.shape[1], counts.sum())
    sums = counts @ X if not isinstance(X, np.ndarray) else np.einsum("i,ij->j", counts, X)
    for column in find_gaps(X):
        known = ~np.isnan(X[:, column])
        n_gaps[column], weights[column] = (~known).sum(), counts[known].sum()
        sums[column] = counts[known] @ X[known, column]
    return n_gaps, sums, weights


def _expand(block: Block, model: Any) -> Block:
    targets = model._targets("y", block.y, block.weights, reset=False)
    return Block(
        block.number,
        model.encoding_.expand(block.X, find_gaps(block.X)),
        targets.values,
        targets.weights,
    )


def _fit(
    model: Any, rows: Blocks, held: Blocks | None, loss: str, varies: bool, rng: np.random.Generator
) -> None:
    columns, n_rows, total = columns_of(rows)
    settings = Settings.of(model, n_rows, len(columns.mean), model._n_outputs)
    start_seed, sample_seed, solver_seed, search_seed = rng.integers(2**63, size=4).tolist()
    inputs = Inputs(Scaling.of(columns, model.scale, len(model.encoding_.numeric)), None)
    if settings.n_components:
        if len(columns.mean) > MOST_DIRECTIONS:
            raise ValueError(
                f"on a cluster, n_components takes at most {MOST_DIRECTIONS:,} columns"
            )
        directions = spectrum(rows, inputs.scaling, columns.mean, total)[1]
        leading = directions[:, : -settings.n_components - 1 : -1].T
        inputs = replace(inputs, components=np.ascontiguousarray(leading, model.dtype))
    if settings.patience and held is None:
        split = loss, model.validation_fraction, sample_seed
        rows, held = rows.map(_part, *split, False), rows.map(_part, *split, True)
    sample = rows.sample(selection.MOST_ROWS / n_rows, sample_seed)
    quiet = replace(settings, stopping=replace(settings.stopping, callback=None, verbose=False))
    inputs, chosen = sample.sum(_choose, travelling(model), inputs, quiet, loss, search_seed)
    settings = replace(chosen, stopping=settings.stopping)

    n = settings.shape.n_inputs
    scaling = inputs.scaling if inputs.components is None else Scaling(np.zeros(n), np.ones(n))
    data = RemoteSet(rows.map(_as_inputs, inputs), loss, scaling, model.dtype, varies)
    score = held and partial(validation_score, held.map(_as_inputs, inputs), loss, scaling)
    start = data.random_network(
        settings.shape, np.random.default_rng(start_seed), settings.sharpness
    )
    model._train(data, start, inputs, columns, settings, score, np.random.default_rng(solver_seed))
    model.feature_importances_, model.domain_ = sample.sum(
        _describe, travelling(model), columns, loss
    )


def _part(block: Block, loss: str, share: float, seed: int, is_held: bool) -> Block:
    rng = np.random.default_rng([seed, block.number])
    return block.take(
        np.flatnonzero(solving.choose_held(Targets(loss, block.y), share, rng) == is_held)
    )


def _as_inputs(block: Block, inputs: Inputs) -> Block:
    return Block(block.number, inputs.table(block.X, n_threads())[0], block.y, block.weights)


def _choose(
    sample: Block, model: Any, plain: Inputs, settings: Settings, loss: str, seed: int
) -> tuple[Inputs, Settings]:
    """The search needs only a few thousand rows, so one worker runs it without any traffic."""
    rows, rng = (
        Labelled(sample.X, Targets(loss, sample.y, sample.weights)),
        np.random.default_rng(seed),
    )
    columns = Columns.of(sample.X, sample.weights)
    options = [plain, *model._warped(rows, columns, settings)]
    tables = [
        each.training_set(rows.X, rows.targets, columns, model.dtype, rng, n_threads())
        for each in options
    ]
    best, settings = selection.choose(tables, settings, rng)
    return options[best], settings


def _describe(sample: Block, model: Any, columns: Columns, loss: str) -> tuple[Any, Any]:
    targets, rng = Targets(loss, sample.y, sample.weights), np.random.default_rng(0)
    model._describe(
        model._inputs.training_set(sample.X, targets, columns, model.dtype, rng, 1), columns
    )
    return model.feature_importances_, model.domain_
