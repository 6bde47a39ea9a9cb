"""The schedule that dwave-samplers' keywords describe."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from shoal._checks import Array, check_choice, check_finite, check_integer
from shoal.annealing.schedule import Schedule

_USUAL_SWEEPS = 1000


@dataclass(frozen=True)
class GivenSchedule:
    kind: str
    n_betas: int
    n_sweeps_each: int
    ends: Array | None
    custom: Array | None

    @classmethod
    def of(
        cls,
        kind: str,
        beta_range: ArrayLike | None,
        beta_schedule: ArrayLike | None,
        num_sweeps: int | None,
        num_sweeps_per_beta: int,
    ) -> Self:
        check_choice("beta_schedule_type", kind, ["geometric", "linear", "custom"])
        each = check_integer("num_sweeps_per_beta", num_sweeps_per_beta, 1)
        if (kind == "custom") != (beta_schedule is not None):
            raise ValueError("beta_schedule goes with beta_schedule_type='custom', and needs it")
        custom = None if beta_schedule is None else check_finite("beta_schedule", beta_schedule)
        if custom is not None and (custom.ndim != 1 or (custom < 0).any()):
            raise ValueError("beta_schedule must be a list of numbers that are not negative")
        usual = _USUAL_SWEEPS if custom is None else len(custom) * each
        n_sweeps = check_integer("num_sweeps", usual if num_sweeps is None else num_sweeps, 0)
        if n_sweeps % each or (custom is not None and n_sweeps != usual):
            raise ValueError("num_sweeps must be num_sweeps_per_beta times the number of betas")
        ends = None if beta_range is None else check_finite("beta_range", beta_range)
        if ends is not None:
            if ends.shape != (2,) or ends.min() < 0 or (kind == "geometric" and not ends.all()):
                raise ValueError(f"beta_range must be two numbers above 0, not {beta_range!r}")
            if custom is not None and ends.tolist() != [*custom[:1], *custom[-1:]]:
                raise ValueError("beta_range must be the ends of beta_schedule, or None")
        return cls(kind, n_sweeps // each, each, ends, custom)

    @property
    def n_sweeps(self) -> int:
        return self.n_betas * self.n_sweeps_each

    @property
    def is_open(self) -> bool:
        """Whether it leaves the temperatures to the annealer."""
        return (
            self.kind == "geometric"
            and self.ends is None
            and self.n_sweeps_each == 1
            and self.n_betas > 0
        )

    def betas(self, usual: Schedule) -> Array:
        """One for each sweep."""
        if self.custom is not None:
            return self.custom.repeat(self.n_sweeps_each)
        hot, cold = usual.beta_range if self.ends is None else self.ends
        spaced = np.linspace if self.kind == "linear" else np.geomspace
        return spaced(cold, hot, self.n_betas)[::-1].repeat(self.n_sweeps_each)
