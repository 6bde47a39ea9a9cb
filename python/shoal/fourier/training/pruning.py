"""Removes the weakest inputs and cosines, refitting each time, while a validation score holds."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import r2_score

from shoal._checks import Array
from shoal.fourier.inputs.scaling import Scaling
from shoal.fourier.kernels import gradients
from shoal.fourier.kernels.passes import Rows
from shoal.fourier.network import Network
from shoal.fourier.settings import Settings
from shoal.fourier.training import solving
from shoal.fourier.training.monitor import Monitor
from shoal.fourier.training.objective import TrainingSet
from shoal.fourier.training.solving import Labelled
from shoal.optimize.history import Stopping

_LEAST_SHARE = 0.04  # of what is left: the smallest cut that is worth a refit


@dataclass(frozen=True)
class Pruned:
    """A removed cosine's weights are all zero, and so are the frequencies of a removed input."""

    network: Network
    scores: tuple[float, float]  # on the validation rows, before and after


def prune(
    network: Network,
    data: TrainingSet,
    held: Labelled,
    is_seen: bool,
    settings: Settings,
    tolerance: float,
    rng: np.random.Generator,
) -> Pruned:
    """If the network `is_seen` to have trained on the held rows, it is first refitted without."""
    rows, targets = Rows(held.X, data.scaling, data.dtype, data.n_threads), held.targets

    def score(network: Network) -> float:
        outputs = rows.predict(network)
        if targets.values.ndim == 2:
            return float(r2_score(targets.values, outputs, sample_weight=targets.weights))
        return float(np.average(outputs.argmax(axis=1) == targets.values, weights=targets.weights))

    def shrink(
        network: Network, cut: Callable[[Network, TrainingSet, float], Network | None], least: float
    ) -> Network:
        share = 0.4
        while share >= _LEAST_SHARE and (smaller := cut(network, data, share)):
            smaller = refit(smaller, data, settings, rng)
            if score(smaller) >= least:
                network = smaller
            else:
                share /= 2
        return network

    network = refit(network, data, settings, rng) if is_seen else network
    before = score(network)
    # Inputs go first, with a small part of the allowance: each is a weight in every cosine.
    network = shrink(network, _without_inputs, before - tolerance / 4)
    network = shrink(network, _without_cosines, before - tolerance)
    return Pruned(network, (before, score(network)))


def refit(
    network: Network, data: TrainingSet, settings: Settings, rng: np.random.Generator
) -> Network:
    is_used, usual = network.frequencies.any(axis=(0, 1)), settings.stopping
    narrow = TrainingSet(
        data.X,
        data.targets,
        data.columns,
        Scaling(data.scaling.shift, data.scaling.factor * is_used),
        data.dtype,
        rng,
        data.n_threads,
    )
    settings = replace(settings, stopping=Stopping(min(usual.max_iter, 300), usual.tol))
    network = solving.run(narrow, network, settings, Monitor(), rng, network.amplitudes != 0)[0]
    network.frequencies *= is_used
    return network


def _angles(network: Network, data: TrainingSet) -> Array:
    rows = gradients.probe_rows(data.n_rows, data.targets.weights)
    return gradients.angles(network, data.X[rows], data.scaling)


def _weakest(sizes: Array, is_left: Array, share: float) -> Array:
    places = np.flatnonzero(is_left)
    count = min(max(int(share * len(places)), 1), len(places) - 1)
    return places[sizes.ravel()[places].argsort(kind="stable")[: max(count, 0)]]


def _without_inputs(network: Network, data: TrainingSet, share: float) -> Network | None:
    sizes = gradients.sensitivities(network, _angles(network, data), None, False) * data.variances
    if not (gone := _weakest(sizes, np.array(network.frequencies.any(axis=(0, 1))), share)).size:
        return None
    network = Network(network.shape, network.parameters.copy())
    network.phases += network.frequencies[..., gone] @ data.centre[gone]
    network.frequencies[..., gone] = 0
    return network


def _without_cosines(network: Network, data: TrainingSet, share: float) -> Network | None:
    parts = network.amplitudes * np.cos(_angles(network, data))
    sizes = parts.std(axis=0) * np.linalg.norm(network.output_weights, axis=1)[:, None]
    is_left = network.amplitudes != 0
    if not (gone := _weakest(sizes, is_left, share)).size:
        return None
    is_left.flat[gone] = False
    # Each unit's remaining cosines move to its front, and empty units go.
    counts = is_left.sum(axis=1)
    units = np.flatnonzero(counts)
    smaller = Network.zeros(
        replace(network.shape, n_units=len(units), n_elements=int(counts.max())), data.dtype
    )
    slots = np.arange(counts.max()) < counts[units, None]
    for name in ("frequencies", "phases", "amplitudes"):
        getattr(smaller, name)[slots] = getattr(network, name)[is_left]
    smaller.output_weights[:] = network.output_weights[units]
    lost = (parts.mean(axis=0) * ~is_left).sum(axis=1)
    smaller.output_biases[:] = network.output_biases + lost @ network.output_weights
    return smaller
