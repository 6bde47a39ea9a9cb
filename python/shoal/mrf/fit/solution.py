"""The penalties that every method of fitting takes, and what each returns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal.mrf.parameters.base import Parameters
from shoal.optimize.history import Result, Step


@dataclass(frozen=True)
class Penalty:
    """l2 / 2 (J - centre)^2 + l1 |J| for each pair, against the summed loss."""

    l2: float = 0.0
    l1: float = 0.0
    centre: Array | float = 0.0
    support: Array | None = None  # a boolean matrix of the pairs that may be coupled
    chosen_by: float = 0.0  # the L1 penalty that left that support

    def ridge(self, couplings: Array) -> tuple[float, Array]:
        """The smooth part, and its gradient."""
        shift = couplings - self.centre
        return self.l2 / 4 * float(np.vdot(shift, shift)), self.l2 * shift


@dataclass(frozen=True)
class Solved:
    parameters: Parameters
    loss: float  # for one row, without the penalty; NaN if the method has none
    result: Result
    unbounded: tuple[int, ...] = ()  # units whose parameters would grow for ever
    bias: float = 0.0  # of a closed form: an estimate of its couplings' relative error

    @classmethod
    def at_once(cls, parameters: Parameters) -> Self:
        history = [Step(0, np.nan, 0.0, 0, 0.0)]
        result = Result(np.empty(0), np.nan, np.empty(0), "closed_form", 0, history)
        return cls(parameters, np.nan, result)
