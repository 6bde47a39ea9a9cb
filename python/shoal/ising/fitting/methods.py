"""One call for every method of fitting, on rows that may have gaps."""

from dataclasses import dataclass, replace

import numpy as np

from shoal.ising.fitting import closed_form, exact, gaps, persistent, pseudolikelihood
from shoal.ising.observations import Observations
from shoal.ising.parameters import Parameters, Penalty, Solved
from shoal.optimize.history import Stopping

METHODS = ("exact", "pseudolikelihood", *closed_form.METHODS, "gibbs")
# Keeps the model that fills the gaps finite, for the closed forms.
_LEAST_FILLING_L2 = 0.01


@dataclass(frozen=True)
class Solver:
    rng: np.random.Generator
    n_threads: int

    def solve(
        self,
        method: str,
        data: Observations,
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
            has_gaps = data.n_gaps.any()
            completer = gaps.Completer(data, self.rng, self.n_threads) if has_gaps else None
            complete = completer.complete if completer else lambda _: data
            return persistent.solve(complete, penalty.l2, start, stopping, self.rng, self.n_threads)
        if method == "pseudolikelihood" and not data.n_gaps.any():
            return pseudolikelihood.solve(
                data, penalty, start, stopping, self.n_threads, check_bounded=check
            )
        if method == "pseudolikelihood":
            return self.fill(data, penalty, start, stopping)[0]
        filler = None
        if data.n_gaps.any():
            ridge = Penalty(max(penalty.l2, _LEAST_FILLING_L2))
            filler, data = self.fill(data, ridge, start, stopping)
        model = closed_form.invert(method, data, penalty.l2)
        solved = replace(filler, parameters=model) if filler else Solved.at_once(model)
        return replace(
            solved,
            unbounded=closed_form.is_singular(data) if check else (),
            bias=pseudolikelihood.relative_error(data, penalty, model, self.n_threads),
        )

    def fill(
        self, data: Observations, penalty: Penalty, start: Parameters, stopping: Stopping
    ) -> tuple[Solved, Observations]:
        """The pseudo-likelihood fit of rows with gaps, and their completions under it."""

        def refit(rows: Observations, model: Parameters, inner: Stopping) -> Solved:
            return pseudolikelihood.solve(rows, penalty, model, inner, self.n_threads)

        completer = gaps.Completer(data, self.rng, self.n_threads)
        return gaps.alternate(completer, refit, start, stopping)
