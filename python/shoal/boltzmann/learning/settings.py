"""The arguments of `BoltzmannClassifier`, checked."""

from dataclasses import dataclass

import numpy as np

from shoal._checks import (
    Arguments,
    check_choice,
    check_integer,
    check_number,
    check_random_state,
    is_auto,
)
from shoal.boltzmann.learning.losses import METHODS
from shoal.optimize.history import Stopping, check_stopping

MOST_HIDDEN = 1024


@dataclass(frozen=True)
class Settings:
    """Weights and rates are in units of the temperature."""

    hidden: str | int  # "auto", "cascade", "xor", "fixed", or a number of free units
    inference: str
    solver: str
    penalties: dict[str, float]  # those that were given, by their names in `Penalties`
    temperature: float
    rate: float | None  # None for "auto"
    stopping: Stopping
    rng: np.random.Generator

    @property
    def is_searched(self) -> bool:
        """Whether the hidden units or a penalty are left to validation."""
        return self.hidden == "auto" or len(self.penalties) < 2

    @property
    def is_separated(self) -> bool:
        """Whether the user asked for hidden values from the separation search."""
        return self.hidden in ("cascade", "xor")

    @classmethod
    def of(cls, arguments: Arguments) -> "Settings":
        hidden = arguments["hidden"]
        if isinstance(hidden, str):
            check_choice("hidden", hidden, ["auto", "cascade", "xor"])
        elif np.ndim(hidden):
            hidden = "fixed"
        else:
            hidden = check_integer("hidden", hidden, 0, MOST_HIDDEN)
        check_choice("inference", arguments["inference"], ["auto", *METHODS])
        check_choice("solver", arguments["solver"], ["lbfgs", "gradient"])
        temperature = check_number(
            "temperature", arguments["temperature"], positive=True, most=1e15
        )
        if temperature < 1e-15:
            raise ValueError(f"temperature must be at least 1e-15, not {temperature!r}")
        rate = None
        if not is_auto(arguments["learning_rate"]):
            given = check_number(
                "learning_rate", arguments["learning_rate"], positive=True, most=1e30
            )
            rate = given / temperature**2
        penalties = {
            key: check_number(name, arguments[name], most=1e30)
            for key, name in (("inputs", "input_penalty"), ("couplings", "coupling_penalty"))
            if not is_auto(arguments[name])
        }
        return cls(
            hidden=hidden,
            inference=arguments["inference"],
            solver=arguments["solver"],
            penalties=penalties,
            temperature=temperature,
            rate=rate,
            stopping=check_stopping(arguments),
            rng=check_random_state(arguments["random_state"]),
        )
