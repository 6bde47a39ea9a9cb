"""One call for every method of fitting, on rows that may have missing values."""

from dataclasses import dataclass, replace

import numpy as np

from shoal.ising.dataset import Dataset
from shoal.ising.fitting import closed_form, exact, persistent, pseudolikelihood
from shoal.ising.fitting.completion import Completer, alternate
from shoal.ising.parameters import Parameters, Penalty, Solved
from shoal.optimize.history import Stopping

METHODS = ("exact", "pseudolikelihood", *closed_form.METHODS, "gibbs")
# Keeps the model that fills in the missing values finite, for the closed forms.
_LEAST_FILLING_L2 = 0.01


@dataclass(frozen=True)
class Solver:
    rng: np.random.Generator
    n_threads: int

    def solve(
        self,
        method: str,
        data: Dataset,
        penalty: Penalty,
        start: Parameters,
        stopping: Stopping,
        *,
        check: bool = False,
    ) -> Solved:
        """`check` spends extra work on whether the estimate is finite."""
        if method == "exact":
            return exact.solve(data, penalty, start, stopping, self.n_threads)
        if method == "gibbs":
            completer = Completer(data, self.rng) if data.has_missing else None
            complete = completer.complete if completer else lambda _: data
            return persistent.solve(
                complete, penalty.l2, start, stopping, rng=self.rng, n_threads=self.n_threads
            )
        if method == "pseudolikelihood" and not data.has_missing:
            return pseudolikelihood.solve(data, penalty, start, stopping, check_bounded=check)
        if method == "pseudolikelihood":
            return self.fill(data, penalty, start, stopping)[0]
        filler = None
        if data.has_missing:
            ridge = Penalty(max(penalty.l2, _LEAST_FILLING_L2))
            filler, data = self.fill(data, ridge, start, stopping)
        model = closed_form.invert(method, data, penalty.l2)
        solved = replace(filler, parameters=model) if filler else Solved.at_once(model)
        return replace(
            solved,
            unbounded=closed_form.is_singular(data) if check else (),
            bias=pseudolikelihood.relative_error(data, penalty, model),
        )

    def fill(
        self, data: Dataset, penalty: Penalty, start: Parameters, stopping: Stopping
    ) -> tuple[Solved, Dataset]:
        """The pseudo-likelihood fit of incomplete rows, and their completions under it."""

        def refit(completed: Dataset, model: Parameters, inner: Stopping) -> Solved:
            return pseudolikelihood.solve(completed, penalty, model, inner)

        completer = Completer(data, self.rng)
        return alternate(completer, refit, start, stopping)
