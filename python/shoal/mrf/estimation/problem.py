"""What the choice of penalties needs of some rows, whether they hold spins or ordinal answers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Protocol, Self

from shoal._checks import Arguments, Array, check_choice, check_number, is_auto
from shoal.mrf.parameters import Model, Penalty, Solved
from shoal.optimize.history import Stopping


@dataclass(frozen=True)
class Settings:
    """The arguments that both estimators have, checked. None stands for "auto"."""

    method: str | None
    l2: float | None
    l1: float | None
    gamma: float
    stopping: Stopping

    @classmethod
    def of(cls, arguments: Arguments, methods: Collection[str], stopping: Stopping) -> Self:
        method = arguments["method"]
        check_choice("method", method, ["auto", *methods])
        l2, l1 = (
            None if is_auto(arguments[name]) else check_number(name, arguments[name], most=1e30)
            for name in ("l2", "l1")
        )
        if l1 != 0 and method not in ("auto", "exact", "pseudolikelihood"):
            raise ValueError(f"l1 needs method 'exact' or 'pseudolikelihood', not {method!r}")
        gamma = check_number("gamma", arguments["gamma"])
        return cls(None if method == "auto" else method, l2, l1, gamma, stopping)


class Size(Protocol):
    """What is known of the rows without fitting them."""

    n_units: int
    total: float  # their weight

    @property
    def has_missing(self) -> bool: ...

    @property
    def covariance(self) -> Array: ...


class Problem(Protocol[Model]):
    """Rows, with the means of fitting them."""

    @property
    def data(self) -> Size: ...

    def uncoupled(self) -> Model:
        """The fit with no couplings."""

    def lacking_pair(self, among: Array | None) -> tuple[int, ...]:
        """Two units whose values alone show that no finite estimate exists, if any are found."""

    def solve(
        self,
        method: str,
        penalty: Penalty,
        start: Model,
        stopping: Stopping,
        *,
        check: bool = False,
    ) -> Solved[Model]:
        """`check` spends extra work on whether the estimate is finite."""

    @property
    def edge_gains(self) -> Callable[[Model], Array] | None:
        """Tells roughly what each pair's edge takes, or would take, off the pseudo-likelihood loss.

        None leaves the choice of edges to the path of penalties alone.
        """

    def filled(self, penalty: Penalty, start: Model, stopping: Stopping) -> "Problem[Model]":
        """The rows with their missing values filled in, under their pseudo-likelihood fit."""
