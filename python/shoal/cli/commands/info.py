"""shoal info"""

import platform
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import shoal
from shoal.cli.options import JsonOption
from shoal.cli.output import importances, report

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

    from shoal.tables.schema import Schema

_SHOWN = (
    *("n_features_in_", "n_parameters_", "n_hidden_", "n_terms_", "trend_degree_", "n_units"),
    *("coding", "temperature", "method_", "inference_", "frequency_penalty_", "amplitude_penalty_"),
    *("l1_", "l2_", "n_iter_", "stop_reason_"),
)


def info(
    model: Annotated[Path | None, typer.Argument(metavar="[MODEL]", help="A saved model.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Describe a saved model, or else this installation.

    SHOAL_ISA forces lower kernels. Example: shoal info houses.shoal
    """
    report(_of_model(shoal.load(model)) if model else _of_installation(), as_json)


def column_kinds(schema: "Schema") -> dict[object, str]:
    return dict(zip(schema.labels, map(str, schema.kinds), strict=True))


def blend_facts(model: "BaseEstimator") -> dict[str, float]:
    """For a blend: its additive part's weight, and how much more loss that part has alone."""
    if not hasattr(model, "additive_share_"):
        return {}
    excess = float(model.summary().loc["additive", "excess"])
    return {"additive_share": model.additive_share_, "additive_excess": excess}


def _of_model(model: "BaseEstimator") -> dict[str, object]:
    schema, names = getattr(model, "schema_", None), getattr(model, "feature_names_in_", None)
    facts: dict[str, object] = {
        "model": type(model).__name__,
        "columns": None if names is None else names.tolist(),
        "targets": None,
        "classes": model.classes_.tolist() if hasattr(model, "classes_") else None,
    }
    if schema and schema.source:  # The model is from a command, and knows more of its table.
        facts |= {"columns": column_kinds(schema), "targets": schema.source.targets}
        facts["classes"] = schema.source.labels or facts["classes"]
    facts |= {name.rstrip("_"): getattr(model, name) for name in _SHOWN if hasattr(model, name)}
    facts |= blend_facts(model)
    if any(hasattr(model, name) for name in ("network_", "term_names_", "additive_")):
        loss = model._fitted.targets.loss
        facts |= {"loss": loss.name, **loss.parameters}
    if schema:
        facts |= vars(schema.roles)
    if hasattr(model, "monotonic_cst"):
        facts["monotone"] = model.monotonic_cst
    if hasattr(model, "term_names_"):
        facts["n_terms"] = len(model.term_names_)
    if hasattr(model, "network_"):
        facts |= {
            "n_units": model.network_.shape.n_units,
            "n_elements": model.network_.shape.n_elements,
        }
    if hasattr(model, "feature_importances_"):
        facts["importances"] = importances(model)
    if hasattr(model, "spectrum"):
        facts["terms"] = model.spectrum().to_dict("records")
    return facts


def _of_installation() -> dict[str, object]:
    from shoal import _native, _threads
    from shoal.gpu.device import list_devices

    try:
        devices: object = list_devices() or "none, as no OpenCL driver was found"
    except ImportError:
        devices = "not known without the extra shoal[gpu]"
    forced = ", set by SHOAL_ISA" if _native.FORCED else ""
    return {
        "shoal": shoal.__version__,
        "kernels": f"{_native.ISA} ({_native.core.VECTOR_BITS}-bit vectors{forced})",
        "available": list(_native.AVAILABLE),
        "threads": _threads.resolve_threads(None),
        "devices": devices,
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
    }
