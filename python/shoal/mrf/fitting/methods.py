"""One call for every method of fitting an Ising model, on rows that may have missing values."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal.mrf.dataset import Dataset
from shoal.mrf.estimation.alternating import alternate
from shoal.mrf.fitting import closed_form, exact, persistent, pseudolikelihood, synchrony
from shoal.mrf.fitting.completion import Completer
from shoal.mrf.parameters import Parameters, Penalty, Solved
from shoal.optimize.history import Stopping

METHODS = ("exact", "pseudolikelihood", *closed_form.METHODS, "gibbs")
# Keeps the model that fills in the missing values finite, for the closed forms.
_LEAST_FILLING_L2 = 0.01


@dataclass(frozen=True)
class IsingProblem:
    """A `Problem` of spins.

    Attributes:
        init: the method whose fit "gibbs" starts from.
        has_potential: whether to fit the K-pairwise model, which "exact" and "gibbs" can.
        gives_up_unbounded: whether "gibbs" is skipped if `init` finds no finite estimate.
        is_hopeless: lets pseudo-likelihood stop as soon as its fit is roughly known.
    """

    data: Dataset
    rng: np.random.Generator
    n_threads: int
    init: str = "pseudolikelihood"
    has_potential: bool = False
    gives_up_unbounded: bool = False
    is_hopeless: Callable[[Parameters], bool] | None = None

    def uncoupled(self) -> Parameters:
        return Parameters.uncoupled(self.data.independent_fields())

    def lacking_pair(self, among: Array | None) -> tuple[int, ...]:
        return self.data.lacking_pair(among)

    def solve(
        self,
        method: str,
        penalty: Penalty,
        start: Parameters,
        stopping: Stopping,
        *,
        check: bool = False,
    ) -> Solved[Parameters]:
        data = self.data
        if method == "exact":
            solve = synchrony.solve if self.has_potential else exact.solve
            return solve(data, penalty, start, stopping, self.n_threads)
        if method == "gibbs":
            rough = stopping.inner(1000, pseudolikelihood.rough_tolerance(data))
            pairwise = replace(self, has_potential=False)
            first = pairwise.solve(self.init, penalty, start, rough, check=check)
            if first.unbounded and self.gives_up_unbounded:
                return first
            solved = self.learn(penalty.l2, first.parameters, stopping)
            return replace(solved, unbounded=first.unbounded)
        if method == "pseudolikelihood" and not data.has_missing:
            return pseudolikelihood.solve(
                data, penalty, start, stopping, check_bounded=check, is_hopeless=self.is_hopeless
            )
        if method == "pseudolikelihood":
            return self._fill(penalty, start, stopping)[0]
        filler = None
        if data.has_missing:
            ridge = Penalty(max(penalty.l2, _LEAST_FILLING_L2))
            filler, data = self._fill(ridge, start, stopping)
        model = closed_form.invert(method, data, penalty.l2)
        solved = replace(filler, parameters=model) if filler else Solved.at_once(model)
        return replace(
            solved,
            unbounded=closed_form.is_singular(data) if check else (),
            bias=pseudolikelihood.relative_error(data, penalty, model),
        )

    def learn(self, l2: float, start: Parameters, stopping: Stopping) -> Solved[Parameters]:
        """Maximum likelihood by sampling, from a start that is near already."""
        completer = Completer(self.data, self.rng) if self.data.has_missing else None
        complete = completer.complete if completer else lambda _: self.data
        return persistent.solve(
            complete,
            l2,
            start,
            stopping,
            has_potential=self.has_potential,
            rng=self.rng,
            n_threads=self.n_threads,
        )

    @property
    def edge_gains(self) -> None:
        """An Ising model's edges are those of one penalty, so that `l1_` reproduces them."""

    def filled(self, penalty: Penalty, start: Parameters, stopping: Stopping) -> "IsingProblem":
        return replace(self, data=self._fill(penalty, start, stopping)[1])

    def _fill(
        self, penalty: Penalty, start: Parameters, stopping: Stopping
    ) -> tuple[Solved[Parameters], Dataset]:
        """The pseudo-likelihood fit of incomplete rows, and their completions under it."""

        def refit(completed: Dataset, model: Parameters, inner: Stopping) -> Solved[Parameters]:
            return pseudolikelihood.solve(completed, penalty, model, inner)

        return alternate(Completer(self.data, self.rng), refit, start, stopping)
