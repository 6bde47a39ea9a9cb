"""One description of a fitted model, without its unused parts, from which each format is written.

inputs = ((the row's values, expanded and warped) - centres) * factors
cosines = cos(frequencies @ (projection @ inputs) + phases)
hidden[u] = the sum of amplitudes * cosines, over the cosines whose unit is u
outputs = (hidden @ output_weights + polynomial(inputs[0])) * scales + offsets
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from shoal._checks import Array
from shoal.fourier.base import FourierEstimator
from shoal.signals.model import SpectralRegressor


@dataclass(frozen=True)
class Input:
    """A number, with `value` for a gap; or a flag for a gap, or for category number `value`."""

    column: int
    kind: str  # "number", "gap" or "category"
    value: float
    centre: float = 0.0
    factor: float = 1.0
    warp: tuple[float, float] | None = None  # the origin and the knee of a `Warp`


@dataclass(frozen=True)
class Plan:
    n_columns: int
    names: list[str] | None
    categories: dict[int, list[Any]]
    flagged: list[int]  # the columns that had gaps in training
    inputs: list[Input]
    projection: Array | None
    frequencies: Array
    phases: Array
    amplitudes: Array
    units: Array  # ascending from 0
    output_weights: Array
    polynomial: Array  # lowest power first, and without a constant
    scales: Array
    offsets: Array
    classes: Array | None
    has_probabilities: bool
    is_single: bool  # float32 arithmetic will do, once the inputs are scaled


def plan_of(model: Any) -> Plan:
    if not isinstance(model, FourierEstimator | SpectralRegressor):
        raise ValueError(
            "only FourierClassifier, FourierRegressor and SpectralRegressor can be exported, not "
            f"{type(model).__name__}"
        )
    check_is_fitted(model)
    names = model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None
    return (
        _spectral(model, names) if isinstance(model, SpectralRegressor) else _network(model, names)
    )


def _network(model: Any, names: list[str] | None) -> Plan:
    network, encoding, scaling = model.network_, model.encoding_, model.scaling_
    alive = network.amplitudes != 0
    frequencies, projection = network.frequencies[alive].astype(float), model.components_
    if projection is not None:
        is_used = _any_or_first(frequencies)
        frequencies, projection = frequencies[:, is_used], projection[is_used].astype(float)
    is_used = _any_or_first(
        (frequencies if projection is None else projection) * (scaling.factor > 0)
    )
    if projection is None:
        frequencies = frequencies[:, is_used]
    else:
        projection = projection[:, is_used]
    parts = [(column, "number", encoding.fills[column]) for column in encoding.numeric]
    parts += [(column, "gap", 0) for column in encoding.flagged]
    parts += [
        (column, "category", k)
        for column, values in encoding.categories.items()
        for k in range(len(values))
    ]
    warp = model.warp_
    warps = (
        {}
        if warp is None
        else {
            k: (float(a), float(b))
            for k, a, b in zip(warp.places, warp.origins, warp.knees, strict=True)
        }
    )
    inputs = [
        Input(
            int(column),
            kind,
            float(value),
            float(scaling.shift[k]),
            float(scaling.factor[k]),
            warps.get(k),
        )
        for k, (column, kind, value) in enumerate(parts)
        if is_used[k]
    ]
    units, numbers = np.unique(alive.nonzero()[0], return_inverse=True)
    classes, ones = getattr(model, "classes_", None), np.ones(network.shape.n_outputs)
    scales, means = (
        (ones, 0)
        if classes is not None
        else (model.target_scale_.ravel(), model.target_mean_.ravel())
    )
    return Plan(
        n_columns=model.n_features_in_,
        names=names,
        categories=encoding.categories,
        flagged=encoding.flagged.tolist(),
        inputs=inputs,
        projection=projection,
        frequencies=frequencies,
        phases=network.phases[alive].astype(float),
        amplitudes=network.amplitudes[alive].astype(float),
        units=numbers,
        output_weights=network.output_weights[units].astype(float),
        polynomial=np.zeros(0),
        scales=scales,
        offsets=network.output_biases * scales + means,
        classes=classes,
        has_probabilities=hasattr(model, "predict_proba"),
        is_single=network.parameters.dtype == np.float32,
    )


def _any_or_first(weights: Array) -> Array:
    """Which columns are in use. C has no empty arrays, so at least one is."""
    is_used = np.array(weights.any(axis=0))
    is_used[0] |= not is_used.any()
    return is_used


def _spectral(model: SpectralRegressor, names: list[str] | None) -> Plan:
    terms, origin = model.terms_, model.origin_
    if isinstance(origin, pd.Timestamp):
        origin = origin.timestamp() / 86400
    cycles, cos, sin = (terms.tones if len(terms.tones) else np.zeros((1, 3))).T
    return Plan(
        n_columns=1,
        names=names,
        categories={},
        flagged=[],
        inputs=[Input(0, "number", np.nan, float(origin), 1 / model.span_)],
        projection=None,
        frequencies=2 * np.pi * cycles[:, None],
        phases=np.arctan2(-sin, cos),
        amplitudes=np.hypot(cos, sin),
        units=np.zeros(len(cycles), int),
        output_weights=np.ones((1, 1)),
        polynomial=terms.trend[1:],
        scales=np.array([model.target_scale_]),
        offsets=np.array([model.target_mean_ + model.target_scale_ * terms.trend[0]]),
        classes=None,
        has_probabilities=False,
        is_single=False,
    )
