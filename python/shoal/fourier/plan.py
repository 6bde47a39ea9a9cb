"""Describes a fitted network for export, without the parts that pruning has left unused."""

import numpy as np

from shoal._checks import Array
from shoal.exporting.plan import Input, Plan
from shoal.fourier.fitted import FittedNetwork
from shoal.supervised.target_coding import NumberCoding


def plan_of(fitted: FittedNetwork) -> Plan:
    network, targets = fitted.network, fitted.targets
    is_active = network.amplitudes != 0
    frequencies = network.frequencies[is_active].astype(float)
    varies = fitted.transform.scaling.factor > 0
    projection = fitted.transform.components
    if projection is None:
        is_feature_used = _used_columns(frequencies * varies)
        frequencies = frequencies[:, is_feature_used]
    else:
        is_component_used = _used_columns(frequencies)
        frequencies = frequencies[:, is_component_used]
        projection = projection[is_component_used].astype(float)
        is_feature_used = _used_columns(projection * varies)
        projection = projection[:, is_feature_used]

    scales, means = np.ones(targets.n_outputs), np.zeros(targets.n_outputs)
    if isinstance(targets, NumberCoding):
        scales, means = targets.scale.ravel(), targets.mean.ravel()
    active_units, unit_of_cosine = np.unique(is_active.nonzero()[0], return_inverse=True)
    return Plan(
        schema=fitted.schema,
        inputs=_inputs(fitted, np.flatnonzero(is_feature_used)),
        projection=projection,
        frequencies=frequencies,
        phases=network.phases[is_active].astype(float),
        amplitudes=network.amplitudes[is_active].astype(float),
        units=unit_of_cosine,
        output_weights=network.output_weights[active_units].astype(float),
        polynomial=np.zeros(0),
        scales=scales,
        offsets=network.output_biases * scales + means,
        link=targets.loss.link,
        classes=targets.classes,
        is_single=network.parameters.dtype == np.float32,
    )


def _inputs(fitted: FittedNetwork, places: Array) -> list[Input]:
    scaling, warp = fitted.transform.scaling, fitted.transform.warp
    warps = {}
    if warp:
        parts = zip(warp.places.tolist(), warp.origins.tolist(), warp.knees.tolist(), strict=True)
        warps = {place: (origin, knee) for place, origin, knee in parts}
    return [
        Input(
            fitted.schema.features[place],
            centre=float(scaling.shift[place]),
            factor=float(scaling.factor[place]),
            warp=warps.get(place),
        )
        for place in places.tolist()
    ]


def _used_columns(weights: Array) -> Array:
    """Which columns hold a weight. C has no empty arrays, so at least one counts as used."""
    is_used = np.array(weights.any(axis=0))
    if not is_used.any():
        is_used[0] = True
    return is_used
