"""Removes the weakest inputs and cosines, refitting each time, while a validation score holds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal.fourier.kernels import gradients
from shoal.fourier.network import Network
from shoal.fourier.settings import Settings
from shoal.fourier.training.solving import solve
from shoal.fourier.training.training_set import TrainingSet
from shoal.fourier.training.validation import ValidationSet

# Shares of what is left: the first cut that is tried, and the smallest that is worth a refit.
_FIRST_SHARE, _LEAST_SHARE = 0.4, 0.04

# Takes this share away from a network, or gives None if nothing more can go.
_Cut = Callable[[Network, TrainingSet, float], Network | None]


def prune(
    network: Network,
    data: TrainingSet,
    validation: ValidationSet,
    settings: Settings,
    tolerance: float,
    rng: np.random.Generator,
) -> tuple[Network, tuple[float, float]]:
    """The smaller network, and the validation scores before and after.

    A removed cosine's weights are all zero, and so are the frequencies of a removed input.
    """

    def shrink(network: Network, cut: _Cut, least_score: float) -> Network:
        share = _FIRST_SHARE
        while share >= _LEAST_SHARE and (smaller := cut(network, data, share)):
            smaller = refit(smaller, data, settings, rng)
            if validation.score(smaller) >= least_score:
                network = smaller
            else:
                share /= 2
        return network

    before = validation.score(network)
    # Inputs go first, with a small part of the tolerance: each is a weight in every cosine.
    network = shrink(network, _without_inputs, before - tolerance / 4)
    network = shrink(network, _without_cosines, before - tolerance)
    return network, (before, validation.score(network))


def refit(
    network: Network, data: TrainingSet, settings: Settings, rng: np.random.Generator
) -> Network:
    """Trains what is left of the network. What has been removed stays at zero."""
    is_used, usual = network.used_inputs(), settings.stopping
    settings = replace(settings, stopping=usual.inner(min(usual.max_iter, 300), usual.tol))
    is_active = network.amplitudes != 0
    network, _ = solve(data.only_inputs(is_used), network, settings, rng, is_active=is_active)
    network.frequencies *= is_used
    return network


def _weakest(sizes: Array, is_left: Array, share: float) -> Array:
    """The flat positions of this share of those left. It takes at least one, but never the last."""
    places = np.flatnonzero(is_left)
    count = min(max(int(share * len(places)), 1), len(places) - 1)
    return places[sizes.ravel()[places].argsort(kind="stable")[: max(count, 0)]]


def _without_inputs(network: Network, data: TrainingSet, share: float) -> Network | None:
    angles = data.typical_angles(network)
    sizes = gradients.sensitivities(network, angles, None, is_softmax=False) * data.variances
    gone = _weakest(sizes, network.used_inputs(), share)
    if not gone.size:
        return None
    network = network.copy()
    # Each input that goes is held at its mean.
    network.phases += network.frequencies[..., gone] @ data.centre[gone]
    network.frequencies[..., gone] = 0
    return network


def _without_cosines(network: Network, data: TrainingSet, share: float) -> Network | None:
    parts = network.amplitudes * np.cos(data.typical_angles(network))
    sizes = parts.std(axis=0) * np.linalg.norm(network.output_weights, axis=1)[:, None]
    is_left = network.amplitudes != 0
    gone = _weakest(sizes, is_left, share)
    if not gone.size:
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
    # The biases take up the means of the cosines that go.
    lost = (parts.mean(axis=0) * ~is_left).sum(axis=1)
    smaller.output_biases[:] = network.output_biases + lost @ network.output_weights
    return smaller
