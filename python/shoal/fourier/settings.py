"""The estimators' arguments, checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal._checks import check_choice, check_integer, check_number, is_auto
from shoal._threads import resolve_threads
from shoal.fourier.inputs.scaling import SCALES
from shoal.fourier.kernels.perturbed import Perturbation
from shoal.fourier.network import Shape
from shoal.fourier.training.adam import Schedule
from shoal.optimize.history import Stopping

MOST_PARAMETERS = 10**8
# By default, Adam takes about this many steps, within these bounds on the epochs.
_AUTO_STEPS, _AUTO_EPOCHS = 4000, (10, 2000)


@dataclass(frozen=True)
class Settings:
    shape: Shape
    n_components: int | None
    penalties: tuple[float, float]
    perturbation: Perturbation
    stopping: Stopping
    schedule: Schedule | None  # for Adam
    patience: int | None  # for early stopping
    n_threads: int
    auto_penalties: tuple[bool, bool]
    is_size_auto: bool
    is_length_auto: bool
    sharpness: float = 1.0  # multiplies the starting frequencies

    @classmethod
    def of(cls, model: Any, n_rows: int, n_columns: int, n_outputs: int) -> "Settings":
        n_units, n_components = max(16, 2 * n_outputs), model.n_components
        if not is_auto(model.n_units):
            n_units = check_integer("n_units", model.n_units, 1)
        if n_components is not None:
            n_components = check_integer("n_components", n_components, 1, n_columns)
        n_elements = check_integer("n_elements", model.n_elements, 1)
        shape = Shape(n_components or n_columns, n_units, n_elements, n_outputs)
        if (size := shape.n_parameters + (n_components or 0) * n_columns) > MOST_PARAMETERS:
            raise ValueError(
                f"n_units={n_units} and n_elements={n_elements} make {size:,} parameters for "
                f"{n_columns:,} inputs and {n_outputs:,} outputs, but the limit is "
                f"{MOST_PARAMETERS:,}"
            )
        frequency, amplitude = (
            0.0 if is_auto(getattr(model, name)) else check_number(name, getattr(model, name))
            for name in ("frequency_penalty", "amplitude_penalty")
        )
        check_choice("scale", model.scale, SCALES)
        check_choice("solver", model.solver, ["lbfgs", "adam"])
        for name in ("early_stopping", "warm_start"):
            check_choice(name, getattr(model, name), [False, True])
        if model.dtype not in ("float32", "float64", np.float32, np.float64):
            raise ValueError(f"dtype must be 'float32' or 'float64', not {model.dtype!r}")
        if model.callback is not None and not callable(model.callback):
            raise ValueError(f"callback must be a function or None, not {model.callback!r}")
        if check_number("validation_fraction", model.validation_fraction, positive=True) >= 1:
            raise ValueError(
                f"validation_fraction must be under 1, not {model.validation_fraction}"
            )
        noise = check_number("noise", model.noise, most=1e12)
        margin = check_number("margin", getattr(model, "margin", 0.0), most=1e12)
        batch_size = check_integer("batch_size", model.batch_size, 1)
        rate = check_number("learning_rate", model.learning_rate, positive=True, most=1e6)
        patience = check_integer("n_iter_no_change", model.n_iter_no_change, 1)
        is_adam, max_iter = model.solver == "adam", 1000
        if not is_auto(model.max_iter):
            max_iter = check_integer("max_iter", model.max_iter, 0)
        elif is_adam:
            max_iter = int(np.clip(_AUTO_STEPS / -(-n_rows // batch_size), *_AUTO_EPOCHS))
        return cls(
            shape,
            n_components,
            (frequency, amplitude),
            Perturbation(noise, margin if n_outputs > 1 else 0.0),
            Stopping(max_iter, check_number("tol", model.tol), model.callback, model.verbose),
            Schedule(max_iter, batch_size, rate) if is_adam else None,
            patience if model.early_stopping else None,
            resolve_threads(model.n_threads),
            (is_auto(model.frequency_penalty), is_auto(model.amplitude_penalty)),
            is_auto(model.n_units),
            is_auto(model.max_iter),
        )
