"""The estimators' arguments, checked."""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Arguments, check_choice, check_integer, check_number, is_auto
from shoal.fourier.kernels.perturbed import Perturbation
from shoal.fourier.kernels.scaling import SCALES
from shoal.fourier.network import Shape
from shoal.gpu.device import refuse, wants_gpu
from shoal.optimize.history import Stopping, check_stopping

MOST_PARAMETERS = 10**8
# Units that grew with the outputs for ever would make the work grow with their square.
_LEAST_AUTO_UNITS, _MOST_AUTO_UNITS = 16, 64
_AUTO_ITERATIONS = 1000
# By default, Adam takes about this many steps, within these bounds on the epochs.
_AUTO_STEPS = 4000
_LEAST_AUTO_EPOCHS, _MOST_AUTO_EPOCHS = 10, 2000


@dataclass(frozen=True)
class Penalties:
    frequency: float
    amplitude: float


@dataclass(frozen=True)
class Schedule:
    """Adam's settings. `rate` is the peak of its learning rate."""

    n_epochs: int
    batch_size: int
    rate: float
    neighbour_noise: float = 0.0


@dataclass(frozen=True)
class Settings:
    shape: Shape
    n_components: int | None
    scale: str | None
    dtype: np.dtype
    on_gpu: bool
    is_start_quadratic: bool
    penalties: Penalties  # 0 for one that is still to be chosen
    perturbation: Perturbation
    stopping: Stopping
    schedule: Schedule | None  # None for L-BFGS
    patience: int | None  # None without early stopping
    validation_fraction: float
    auto_penalties: tuple[str, ...]  # the fields of `penalties` that the user left to "auto"
    is_n_units_auto: bool
    is_max_iter_auto: bool
    # Only the search changes these three, which say how the starting network is made.
    frequency_scale: float = 1.0  # multiplies the starting frequencies
    warm_up_noise: float = 0.0  # on the inputs, while Adam prepares a start for L-BFGS
    n_parts: int = 1  # The units are warmed up in so many separate networks.

    @property
    def is_lbfgs_auto(self) -> bool:
        """Whether the search may also decide where L-BFGS starts, and when it ends."""
        return self.is_max_iter_auto and self.schedule is None

    def penalties_with(self, chosen: Penalties) -> Penalties:
        """The penalties that the user gave, and the chosen ones in place of each "auto"."""
        values = {name: float(getattr(chosen, name)) for name in self.auto_penalties}
        return replace(self.penalties, **values)

    @classmethod
    def of(cls, arguments: Arguments, n_rows: int, n_columns: int, n_outputs: int) -> "Settings":
        """`arguments` are the estimator's, and the sizes are those of the expanded rows."""
        n_components = arguments["n_components"]
        if n_components is not None:
            n_components = check_integer("n_components", n_components, 1, n_columns)
        check_choice("scale", arguments["scale"], SCALES)
        check_choice("solver", arguments["solver"], ["lbfgs", "adam"])
        check_choice("init", arguments["init"], ["random", "quadratic"])
        check_choice("early_stopping", arguments["early_stopping"], [False, True])
        check_choice("warm_start", arguments["warm_start"], [False, True])
        if arguments["dtype"] not in ("float32", "float64", np.float32, np.float64):
            raise ValueError(f"dtype must be 'float32' or 'float64', not {arguments['dtype']!r}")
        share = check_number("validation_fraction", arguments["validation_fraction"], positive=True)
        if share >= 1:
            raise ValueError(f"validation_fraction must be under 1, not {share:g}")
        patience = check_integer("n_iter_no_change", arguments["n_iter_no_change"], 1)

        given, auto = {}, []
        for name in ("frequency", "amplitude"):
            value = arguments[f"{name}_penalty"]
            if is_auto(value):
                auto.append(name)
            given[name] = 0.0 if is_auto(value) else check_number(f"{name}_penalty", value)

        noise = check_number("noise", arguments["noise"], most=1e12)
        margin = check_number("margin", arguments.get("margin", 0.0), most=1e12)
        stopping, schedule = _check_solver(arguments, n_rows)
        if on_gpu := wants_gpu(arguments["device"]):
            if np.dtype(arguments["dtype"]) != np.float32:
                raise refuse("dtype='float64'")
            if margin and not schedule:
                raise refuse("a margin with solver='lbfgs'")
        return cls(
            on_gpu=on_gpu,
            is_start_quadratic=arguments["init"] == "quadratic",
            shape=_check_shape(arguments, n_columns, n_components, n_outputs),
            n_components=n_components,
            scale=arguments["scale"],
            dtype=np.dtype(arguments["dtype"]),
            penalties=Penalties(**given),
            perturbation=Perturbation(noise, margin if n_outputs > 1 else 0.0),
            stopping=stopping,
            schedule=schedule,
            patience=patience if arguments["early_stopping"] else None,
            validation_fraction=share,
            auto_penalties=tuple(auto),
            is_n_units_auto=is_auto(arguments["n_units"]),
            is_max_iter_auto=is_auto(arguments["max_iter"]),
        )


def _check_shape(
    arguments: Arguments, n_columns: int, n_components: int | None, n_outputs: int
) -> Shape:
    n_units = int(np.clip(2 * n_outputs, _LEAST_AUTO_UNITS, _MOST_AUTO_UNITS))
    if not is_auto(arguments["n_units"]):
        n_units = check_integer("n_units", arguments["n_units"], 1)
    n_elements = check_integer("n_elements", arguments["n_elements"], 1)
    shape = Shape(n_components or n_columns, n_units, n_elements, n_outputs)
    n_parameters = shape.n_parameters + (n_components or 0) * n_columns
    if n_parameters > MOST_PARAMETERS:
        raise ValueError(
            f"n_units={n_units} and n_elements={n_elements} make {n_parameters:,} parameters for "
            f"{n_columns:,} inputs and {n_outputs:,} outputs, but the limit is {MOST_PARAMETERS:,}"
        )
    return shape


def _check_solver(arguments: Arguments, n_rows: int) -> tuple[Stopping, Schedule | None]:
    is_adam = arguments["solver"] == "adam"
    batch_size = check_integer("batch_size", arguments["batch_size"], 1)
    rate = check_number("learning_rate", arguments["learning_rate"], positive=True, most=1e6)
    neighbour_noise = check_number("neighbour_noise", arguments.get("neighbour_noise", 0), most=100)
    if neighbour_noise and not is_adam:
        raise ValueError("neighbour_noise needs solver='adam'")
    max_iter = arguments["max_iter"]
    if is_auto(max_iter) and is_adam:
        n_epochs = _AUTO_STEPS / np.ceil(n_rows / batch_size)
        max_iter = int(np.clip(n_epochs, _LEAST_AUTO_EPOCHS, _MOST_AUTO_EPOCHS))
    elif is_auto(max_iter):
        max_iter = _AUTO_ITERATIONS
    stopping = check_stopping(arguments | {"max_iter": max_iter})
    schedule = Schedule(stopping.max_iter, batch_size, rate, neighbour_noise)
    return stopping, schedule if is_adam else None
