"""The whole of `fit` and of `prune`, from prepared rows to a `FittedNetwork`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal.fourier.fitted import FittedNetwork
from shoal.fourier.inputs.domain import Domain
from shoal.fourier.inputs.transform import InputTransform
from shoal.fourier.inputs.warp import MOST_WARPED_COLUMNS
from shoal.fourier.kernels import gradients
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network
from shoal.fourier.settings import Settings
from shoal.fourier.training import pruning, selection
from shoal.fourier.training.monitor import Monitor
from shoal.fourier.training.objective import Objective
from shoal.fourier.training.selection import Chosen
from shoal.fourier.training.solving import solve, warn_if_unconverged
from shoal.fourier.training.training_set import TrainingSet
from shoal.fourier.training.validation import ValidationSet, outputs_for
from shoal.losses import Link
from shoal.optimize.history import Trace
from shoal.rows import column_order
from shoal.rows.base import Block, Rows
from shoal.rows.statistics import ColumnStatistics, column_statistics
from shoal.supervised.clusters import as_clusters
from shoal.supervised.scores import best_constant
from shoal.supervised.splits import split_off
from shoal.supervised.target_coding import TargetCoding, balancing_change
from shoal.tables.schema import Schema

_PRUNING_SHARE = 0.2  # of the rows, held out while a network is pruned


@dataclass(frozen=True)
class Prepared:
    """Rows whose X is expanded by `schema`, and whose y is encoded by `targets`."""

    schema: Schema
    targets: TargetCoding
    rows: Rows
    statistics: ColumnStatistics  # of `rows`
    held: Rows | None  # the user's own validation rows
    order: Array | None = None  # the places of X's columns among the schema's, if they have moved

    @property
    def sources(self) -> Array:
        """The table's column that each of X's comes from."""
        return self.schema.sources if self.order is None else self.schema.sources[self.order]

    def digest(self) -> list[str]:
        """For a checkpoint. Without groups and times, it is the same as in every earlier format."""
        name = self.targets.loss.name

        def parts(block: Block) -> list[object]:
            dependence = [part for part in (block.groups, block.times) if part is not None]
            return [block.X, name, block.y, block.weights, *dependence]

        return [rows.digest(parts) for rows in (self.rows, self.held) if rows]

    def in_clusters(self) -> "Prepared":
        """Ready for some rows to be held out."""
        rows = as_clusters(self.rows)
        if rows is self.rows:
            return self
        return replace(self, rows=rows, statistics=column_statistics(rows))

    def holding_out(self, share: float, rng: np.random.Generator) -> "Prepared":
        """With this share of the clusters moved from `rows` to `held`."""
        rows, held = split_off(self.rows, share, self.rows.streams(rng))
        if held.count()[0] < 2:
            raise ValueError(
                f"holding out {share:g} of {self.statistics.n_rows} samples leaves too few for "
                "validation. Pass X_val and y_val."
            )
        # Counting is far quicker than measuring, and the columns hardly change.
        n_rows, total_weight = rows.count()
        statistics = replace(self.statistics, n_rows=n_rows, total_weight=total_weight)
        return replace(self, rows=rows, statistics=statistics, held=held)

    def reordered(self, order: Array) -> "Prepared":
        rows = self.rows.map(column_order.reordered, order)
        is_narrow = len(order) <= MOST_WARPED_COLUMNS
        if is_narrow and self.statistics.n_rows * len(order) <= column_order.MOST_ENTRIES:
            rows = rows.map(_dense)  # Sparse rows may then be warped, as the same dense ones are.
        held = self.held and self.held.map(column_order.reordered, order)
        return replace(self, rows=rows, statistics=column_statistics(rows), held=held, order=order)


def _dense(block: Block) -> Block:
    return block.having(X=block.X.toarray()) if sparse.issparse(block.X) else block


def fit_network(
    prepared: Prepared,
    settings: Settings,
    rng: np.random.Generator,
    *,
    earlier: FittedNetwork | None,
    publish: Callable[[FittedNetwork], object],
) -> FittedNetwork:
    """Starts afresh, or from the `earlier` fit.

    `publish` gets the unfinished model before each call of the user's callback, and at Ctrl-C.
    """
    is_searched = settings.auto_penalties and not earlier
    if is_searched or (settings.patience and prepared.held is None):
        prepared = prepared.in_clusters()
    # Putting the columns in order copies the table. That is small beside a search, but takes as
    # long as four of Adam's epochs, so a fit with given penalties reads the table in place.
    n_numeric = len(prepared.schema.numeric)
    order = column_order.order_by_values(prepared.rows, n_numeric) if is_searched else None
    if order is None:
        return _fit(prepared, settings, rng, earlier, publish)
    restore = partial(FittedNetwork.with_columns, order=np.argsort(order))
    reordered = prepared.reordered(order)
    return restore(_fit(reordered, settings, rng, None, lambda fitted: publish(restore(fitted))))


def _fit(
    prepared: Prepared,
    settings: Settings,
    rng: np.random.Generator,
    earlier: FittedNetwork | None,
    publish: Callable[[FittedNetwork], object],
) -> FittedNetwork:
    # Separate streams, so that the start does not depend on how many rows were sampled.
    start_seed, sample_seed, solver_seed, search_seed = rng.integers(2**63, size=4).tolist()
    sample_rng = np.random.default_rng(sample_seed)
    candidates = [earlier.transform] if earlier else _transforms(prepared, settings, sample_rng)

    kept = prepared
    if settings.patience and prepared.held is None:
        kept = prepared.holding_out(settings.validation_fraction, sample_rng)

    chosen = Chosen(candidates[0], _continued(settings, earlier) if earlier else settings)
    if settings.auto_penalties and not earlier:
        chosen = _choose(kept, candidates, settings, search_seed)
    transform, settings = chosen.transform, chosen.settings
    data = _training_set(kept, transform, settings, sample_rng)

    extent = prepared.statistics
    if earlier:
        start = earlier.network
        low, high = earlier.domain.low, earlier.domain.high
        extent = replace(
            extent, low=np.minimum(extent.low, low), high=np.maximum(extent.high, high)
        )
    else:
        start_rng = np.random.default_rng(start_seed)
        start = chosen.start or data.random_network(
            settings.shape, start_rng, settings.frequency_scale
        )
    unfinished = FittedNetwork(
        schema=prepared.schema,
        targets=prepared.targets,
        transform=transform,
        network=start,
        domain=Domain.of(extent, transform, frequencies=np.zeros(1)),
        scale=settings.scale,
        penalties=settings.penalties,
    )

    def publish_network(network: Network) -> None:
        publish(replace(unfinished, network=network))

    monitor = Monitor(
        validation=_validation_set(kept, transform) if kept.held else None,
        patience=settings.patience,
        publish=publish_network if settings.stopping.callback else None,
    )
    try:
        solver_rng = np.random.default_rng(solver_seed)
        network, result = solve(data, start, settings, solver_rng, monitor=monitor)
    except KeyboardInterrupt:
        network = monitor.latest() if monitor.latest else start
        publish(replace(unfinished, network=network, was_interrupted=True))
        raise
    if chosen.stops_early and result.stop_reason == "max_iter":
        result = replace(result, stop_reason="validation")
    trained = network
    if chosen.shrinkage < 1:
        network = network.shrunk(chosen.shrinkage, best_constant(data.rows, data.loss))
    network = _balanced(network, data, prepared.targets)
    if network is not trained:
        objective = Objective(data, network.shape, settings.penalties)
        result = replace(result, loss=objective.loss_and_gradient(network)[0])
    warn_if_unconverged(data, network, result, settings)
    finished = replace(
        unfinished,
        network=network,
        loss=result.loss,
        trace=Trace.of(result),
        validation_errors=np.array(monitor.errors),
    )
    return _described(finished, data, extent, prepared.sources)


def prune_network(
    fitted: FittedNetwork,
    prepared: Prepared,
    settings: Settings,
    tolerance: float,
    rng: np.random.Generator,
) -> FittedNetwork:
    """Without the user's own validation rows, some are held out until the last refit."""
    settings, transform = _continued(settings, fitted), fitted.transform
    whole = _training_set(prepared, transform, settings, rng)
    if prepared.held:
        validation = _validation_set(prepared, transform)
        network, scores = pruning.prune(fitted.network, whole, validation, settings, tolerance, rng)
    else:
        kept = prepared.in_clusters().holding_out(_PRUNING_SHARE, rng)
        data = _training_set(kept, transform, settings, rng)
        # The network has trained on the held-out rows, so it must first forget them.
        network = pruning.refit(fitted.network, data, settings, rng)
        validation = _validation_set(kept, transform)
        network, scores = pruning.prune(network, data, validation, settings, tolerance, rng)
        network = pruning.refit(network, whole, settings, rng)
    network = _balanced(network.copy(), whole, prepared.targets)
    if transform.components is None:
        transform = replace(transform, scaling=transform.scaling.only(network.used_inputs()))
    objective = Objective(whole, network.shape, settings.penalties)
    pruned = replace(
        fitted,
        targets=prepared.targets,
        transform=transform,
        network=network,
        penalties=settings.penalties,
        loss=objective.loss_and_gradient(network)[0],
        pruning_scores=scores,
    )
    extent = replace(prepared.statistics, low=fitted.domain.low, high=fitted.domain.high)
    return _described(pruned, whole, extent, prepared.sources)


def _balanced(network: Network, data: TrainingSet, targets: TargetCoding) -> Network:
    """With a log link, a copy whose predictions total the training targets."""
    if targets.loss.link is not Link.LOG:
        return network
    change = balancing_change(
        data.rows, targets, partial(outputs_for, network=network, scaling=data.scaling)
    )
    balanced = network.copy()
    balanced.output_biases += change
    return balanced


def _transforms(
    prepared: Prepared, settings: Settings, rng: np.random.Generator
) -> list[InputTransform]:
    """The plain transform, and then any that the search should try as well."""
    rows, statistics, n_numeric = prepared.rows, prepared.statistics, len(prepared.schema.numeric)
    scaling = Scaling.of(statistics, settings.scale, n_numeric)
    if settings.n_components:
        projection = InputTransform.projecting(
            rows,
            statistics,
            scaling,
            n_components=settings.n_components,
            dtype=settings.dtype,
            rng=rng,
        )
        return [projection]
    # A warp would change what a given penalty, noise or margin means, so those rule it out.
    if len(settings.auto_penalties) < 2 or settings.perturbation or settings.scale != "columns":
        return [InputTransform(scaling)]
    sample = rows.gather(selection.MOST_ROWS / statistics.n_rows, rng)
    warping = sample.sum(InputTransform.warping, statistics, n_numeric)
    return [InputTransform(scaling), warping] if warping else [InputTransform(scaling)]


def _choose(
    prepared: Prepared, candidates: list[InputTransform], settings: Settings, seed: int
) -> Chosen:
    """The search needs only a few thousand rows, so on a cluster one worker runs all of it."""
    rng, stopping = np.random.default_rng(seed), settings.stopping
    n_rows = prepared.statistics.n_rows
    sample = prepared.rows.gather(selection.MOST_ROWS / n_rows, rng)
    if not sample.is_local:
        settings = replace(settings, stopping=stopping.detached())
    loss = prepared.targets.training_loss
    chosen = sample.sum(selection.choose, loss, candidates, settings, n_rows, rng)
    stopping = replace(stopping, max_iter=chosen.settings.stopping.max_iter)
    return replace(chosen, settings=replace(chosen.settings, stopping=stopping))


def _continued(settings: Settings, earlier: FittedNetwork) -> Settings:
    """What was "auto" stays as the earlier fit chose it."""
    shape, wanted = earlier.network.shape, settings.shape
    if settings.is_n_units_auto:
        wanted = replace(wanted, n_units=shape.n_units)
    if (
        wanted != shape
        or (settings.n_components is None) != (earlier.transform.components is None)
        or settings.scale != earlier.scale
        or settings.dtype != earlier.network.parameters.dtype
    ):
        raise ValueError(
            "warm_start and prune need the same n_units, n_elements, n_components, scale and "
            "dtype as the last fit"
        )
    return replace(settings, shape=shape, penalties=settings.penalties_with(earlier.penalties))


def _training_set(
    prepared: Prepared, transform: InputTransform, settings: Settings, rng: np.random.Generator
) -> TrainingSet:
    rows, statistics = prepared.rows, prepared.statistics
    if transform.makes_a_copy:
        rows = rows.map(transform.apply_to_block)
        statistics = column_statistics(rows)
    loss, scaling = prepared.targets.training_loss, transform.final_scaling
    return TrainingSet(
        rows,
        loss,
        statistics,
        scaling,
        settings.dtype,
        rng,
        settings.on_gpu,
        settings.is_start_quadratic,
    )


def _validation_set(prepared: Prepared, transform: InputTransform) -> ValidationSet:
    assert prepared.held is not None
    rows = prepared.held.map(transform.apply_to_block)
    return ValidationSet(rows, prepared.targets.training_loss, transform.final_scaling)


def _described(
    fitted: FittedNetwork, data: TrainingSet, extent: ColumnStatistics, sources: Array
) -> FittedNetwork:
    """Adds the columns' importances, and the domain. `extent` describes the expanded columns."""
    network, transform = fitted.network, fitted.transform
    is_softmax = fitted.targets.loss.link is Link.SOFTMAX
    angles = data.typical_angles(network)
    squared_slopes = gradients.sensitivities(network, angles, transform.components, is_softmax)
    deviations = (data.statistics if transform.warp else extent).deviation
    scaled_variances = (deviations * transform.scaling.factor) ** 2
    sizes = np.sqrt(
        np.bincount(sources, squared_slopes * scaled_variances, fitted.schema.n_columns)
    )
    frequencies = gradients.rms_frequencies(network, transform.components)
    domain = Domain.of(extent, transform, frequencies)
    return replace(fitted, importances=sizes / (sizes.sum() or 1), domain=domain)
