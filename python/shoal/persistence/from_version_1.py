"""Turns the content of a file of format 1 into that of format 2.

Format 1 held the attributes of the classes of its day, which the archive reads as dictionaries.
Nothing here depends on today's classes, so this file need never change.
"""

import numpy as np
import pandas as pd

from shoal._archive import TAG
from shoal._checks import State

_COMMON = "max_iter tol verbose callback"
_SEEDED = f"{_COMMON} random_state n_threads"
_FOURIER = (
    f"{_SEEDED} n_units n_elements frequency_penalty amplitude_penalty scale solver n_components "
    "noise dtype learning_rate batch_size early_stopping validation_fraction n_iter_no_change "
    "warm_start"
)
_ARGUMENTS = {
    "FourierClassifier": f"{_FOURIER} loss class_weight margin",
    "FourierRegressor": _FOURIER,
    "BoltzmannClassifier": (
        f"{_SEEDED} hidden inference solver input_penalty coupling_penalty temperature "
        "learning_rate"
    ),
    "IsingModel": f"{_SEEDED} method l2 l1 gamma init",
    "SpectralRegressor": f"{_COMMON} n_terms trend max_frequency",
}
# Format 2 works these attributes out from the others.
_DERIVED = [
    "n_iter_",
    "n_parameters_",
    "n_hidden_",
    "machine_",
    "fields_",
    "levels_",
    "n_terms_",
    "trend_",
    "trend_degree_",
]
_STEP_FIELDS = ("iteration", "loss", "gradient_norm", "n_evaluations", "seconds")


def migrate(content: State) -> State:
    """Each helper takes what it uses out of `old`. What is left are the user's own attributes."""
    old = dict(content)
    name = old.pop(TAG)
    if name == "BoltzmannMachine":
        keys = ("weights", "biases", "coding", "temperature")
        return {"model": name, "state": {key: old[f"_{key}"] for key in keys}}
    settings = {key: old.pop(key) for key in _ARGUMENTS[name].split()}
    if name == "BoltzmannClassifier":
        fitted = _boltzmann(old)
    elif name == "IsingModel":
        fitted = _ising(old)
    elif name == "SpectralRegressor":
        fitted = _spectral(old)
    else:
        fitted = _fourier(old, settings)
    notes = {key: value for key, value in old.items() if key[0] != "_" and key not in _DERIVED}
    return {"model": name, "state": {"settings": settings, "fitted": fitted, "notes": notes}}


def _fourier(old: State, settings: State) -> State:
    targets = {"loss": settings.get("loss", "squared"), "loss_parameters": {}}
    if "classes_" in old:
        targets["classes"] = old.pop("classes_")
    else:
        targets |= {"mean": old.pop("target_mean_"), "scale": old.pop("target_scale_")}
    network, scaling, warp = old.pop("network_"), old.pop("scaling_"), old.pop("warp_")
    return {
        "schema": _table_schema(old, _names(old), old.pop("encoding_")),
        "targets": targets,
        "transform": {
            "shift": scaling["shift"],
            "factor": scaling["factor"],
            "components": old.pop("components_"),
            "warp": _untagged(warp) if warp else None,
        },
        "network": _untagged(network["shape"]) | {"parameters": network["parameters"]},
        "domain": _untagged(old.pop("domain_")),
        "scale": old.pop("scale_"),
        "frequency_penalty": old.pop("frequency_penalty_"),
        "amplitude_penalty": old.pop("amplitude_penalty_"),
        "was_interrupted": old.get("stop_reason_") == "interrupted",
        "course": _trace(old),
        "loss": old.pop("loss_", None),
        "validation_errors": old.pop("validation_errors_", None),
        "importances": old.pop("feature_importances_", None),
        "pruning_scores": old.pop("pruning_scores_", None),
    }


def _boltzmann(old: State) -> State:
    inputs, weights, posterior = old["_inputs"], old["_weights"], old["_posterior"]
    names, table = _names(old), old.get("table_", {})
    encoding = table.get("encoding") if names is None else None
    if encoding:  # The command had expanded the table, so the model knew no names.
        names = tuple(table["kinds"])
    # The shifts are the columns' means, or the middle of two values.
    plain = {"categories": {}, "flagged": np.zeros(0, int), "fills": inputs["shifts"]}
    return {
        "schema": _table_schema(old, names, encoding or plain),
        "label_values": old.pop("classes_"),
        "label_names": old["_labels"]["names"],
        "input_shifts": inputs["shifts"],
        "input_factors": inputs["factors"],
        "weights": {
            "inputs": weights["input_weights"],
            "biases": weights["biases"],
            "couplings": weights["couplings"],
        },
        "published": {
            "inputs": old.pop("input_weights_"),
            "biases": old.pop("biases_"),
            "couplings": old.pop("couplings_"),
        },
        "n_hidden": posterior["layout"]["n_hidden"],
        "is_coupled": posterior["layout"]["coupled"],
        "most_exact_units": posterior["most_exact_units"],
        "is_cascade": posterior["is_cascade"],
        "learned_rows": old["_learned_rows"],
        "course": _trace(old),
        **_take(old, "input_penalty coupling_penalty inference solver is_function"),
        **_take(old, "error exact_error"),
    }


def _ising(old: State) -> State:
    columns, distribution, fit = old["_columns"], old["_distribution"], old["_fit"]
    _names(old)
    del old["couplings_"]
    estimation = None
    if fit:
        estimation = {
            "varying": fit["varying"],
            "is_unbounded": bool(fit["solved"]["unbounded"]),
            "course": _trace(old),
            "digest": old["_digest"],
            **_take(old, "method l2 l1"),
        }
    schema = _schema(["truth"] * len(columns["names"]), columns["names"])
    schema["words"] = {place: words for place, words in enumerate(columns["words"]) if words}
    return {
        "schema": schema,
        "fields": distribution["model"]["fields"],
        "couplings": distribution["model"]["couplings"],
        "independent_fields": distribution["base"],
        "seed": distribution["seed"],
        "offset": old["_offset"],
        "estimation": estimation,
    }


def _spectral(old: State) -> State:
    kind = "date" if isinstance(old["origin_"], pd.Timestamp) else "number"
    schema = _schema([kind], _names(old))
    if "table_" in old:
        schema["source"] = _source(old.pop("table_"))
    return {
        "schema": schema,
        "mean": old.pop("target_mean_"),
        "scale": old.pop("target_scale_"),
        "course": _trace(old),
        **_untagged(old.pop("terms_")),
        **_take(old, "origin span covariance degrees_of_freedom max_frequency residual_spectrum"),
        **_take(old, "noise_std noise_memory trend_drift"),
    }


def _table_schema(old: State, names: tuple[str, ...] | None, encoding: State) -> State:
    """A `table_` that names other columns was left by an earlier fit, and is not used."""
    categories, table = encoding["categories"], old.get("table_", {})
    kinds, source = ["number"] * len(encoding["fills"]), None
    if tuple(table.get("kinds", ())) == names:
        kinds, source = list(table["kinds"].values()), _source(old.pop("table_"))
    for place, kind in enumerate(kinds):
        if place in categories:
            kinds[place] = "text"
        elif kind == "text":  # It had no values.
            kinds[place] = "number"
    return _schema(kinds, names) | _untagged(encoding) | {"source": source}


def _schema(kinds: list[str], names: tuple[object, ...] | None) -> State:
    """In format 1, a date was its days alone, without cycles."""
    return {
        "kinds": kinds,
        "names": names,
        "categories": {},
        "cycles": {place: [] for place, kind in enumerate(kinds) if kind == "date"},
        "words": {},
        "flagged": np.zeros(0, int),
        "fills": np.zeros(0),
        "source": None,
    }


def _source(table: State) -> State:
    return {
        "targets": table["targets"],
        "has_header": table.get("has_header", True),
        "n_columns": table.get("n_columns", 0),
        "decimal": table.get("decimal"),
        "day_first": table.get("day_first"),
        "labels": table.get("labels"),
    }


def _names(old: State) -> tuple[str, ...] | None:
    del old["n_features_in_"]
    names = old.pop("feature_names_in_", None)
    return None if names is None else tuple(names.tolist())


def _trace(old: State) -> State | None:
    """None for a fit that had not ended."""
    reason = old.pop("stop_reason_", None)
    if "history_" not in old:
        return None
    history = [[step[field] for field in _STEP_FIELDS] for step in old.pop("history_")]
    return {
        "history": np.array(history, float),
        "n_evaluations": old.pop("n_evaluations_"),
        "stop_reason": reason,
    }


def _take(old: State, names: str) -> State:
    """The attributes of these names, each without its final underscore."""
    return {name: old.pop(f"{name}_") for name in names.split()}


def _untagged(stored: State) -> State:
    return {key: value for key, value in stored.items() if key != TAG}
