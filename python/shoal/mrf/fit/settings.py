"""A network estimator's arguments, checked."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from shoal._checks import Arguments, check_choice, check_number, is_auto
from shoal.optimize.history import Stopping, check_stopping

METHODS = ("exact", "pseudolikelihood")
SPIN_METHODS = (*METHODS, "linear_response", "tap", "gibbs")
# Keeps a fit finite where the user asked for no penalty, but does not see the fit itself.
LEAST_L2 = 0.01


@dataclass(frozen=True)
class Settings:
    """None stands for "auto"."""

    method: str | None
    l2: float | None
    l1: float | None
    gamma: float
    stopping: Stopping
    init: str
    synchrony: bool

    @classmethod
    def of(cls, arguments: Arguments, methods: Collection[str]) -> Self:
        stopping, method = check_stopping(arguments), arguments["method"]
        check_choice("method", method, ["auto", *methods])
        l2, l1 = (
            None if is_auto(arguments[name]) else check_number(name, arguments[name], most=1e30)
            for name in ("l2", "l1")
        )
        if l1 != 0 and method not in ("auto", *METHODS):
            raise ValueError(f"l1 needs method 'exact' or 'pseudolikelihood', not {method!r}")
        gamma, init = check_number("gamma", arguments["gamma"]), arguments["init"]
        check_choice("init", init, [each for each in methods if each != "gibbs"])
        check_choice("synchrony", synchrony := arguments["synchrony"], [False, True])
        if synchrony and method not in ("auto", "exact", "gibbs"):
            raise ValueError(f"synchrony needs method 'exact' or 'gibbs', not {method!r}")
        if synchrony and l1 != 0:
            raise ValueError("synchrony couples every unit to all the others, so it takes no l1")
        method = None if method == "auto" else method
        return cls(method, l2, l1, gamma, stopping, init, bool(synchrony))
