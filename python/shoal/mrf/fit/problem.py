"""One call for every method of fitting, on rows that may have missing values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.fit import exact, pseudolikelihood
from shoal.mrf.fit.alternating import alternate
from shoal.mrf.fit.imputation import Completer
from shoal.mrf.fit.settings import LEAST_L2
from shoal.mrf.fit.solution import Penalty, Solved
from shoal.mrf.fit.spins import closed_form, persistent, synchrony
from shoal.mrf.fit.spins import pseudolikelihood as spin_pseudolikelihood
from shoal.mrf.parameters.base import Parameters
from shoal.mrf.parameters.joint import JointParameters
from shoal.mrf.parameters.spins import SpinParameters
from shoal.optimize.history import Stopping


@dataclass(frozen=True)
class Problem:
    """Rows, with the means of fitting them. The fields after `known` are for spins."""

    data: Dataset
    uncoupled: Parameters  # their fit with no couplings
    rng: np.random.Generator
    n_threads: int
    known: Array | None = None  # the pairs that the rows can tell of, unless that is all
    init: str = "pseudolikelihood"  # the method whose fit "gibbs" starts from
    has_potential: bool = False  # whether "exact" and "gibbs" fit the K-pairwise model
    gives_up_unbounded: bool = False  # whether "gibbs" is skipped if `init` finds no finite fit
    # Lets pseudo-likelihood stop as soon as its fit is roughly known.
    is_hopeless: Callable[[Parameters], bool] | None = None

    def solve(
        self,
        method: str,
        penalty: Penalty,
        start: Parameters,
        stopping: Stopping,
        *,
        check: bool = False,
    ) -> Solved:
        """`check` spends extra work on whether the estimate is finite."""
        data, penalty = self.data, replace(penalty, support=self._among(penalty.support))
        if method == "exact":
            assert isinstance(start, JointParameters)
            family = synchrony.Likelihood if self.has_potential else exact.PairwiseLikelihood
            return exact.solve(family(data, start, self.n_threads), data, penalty, stopping)
        if method == "gibbs":
            rough = stopping.inner(1000, spin_pseudolikelihood.rough_tolerance(data))
            pairwise = replace(self, has_potential=False)
            first = pairwise.solve(self.init, penalty, start, rough, check=check)
            if first.unbounded and self.gives_up_unbounded:
                return first
            solved = self.learn(penalty.l2, first.parameters, stopping)
            return replace(solved, unbounded=first.unbounded)
        if method != "pseudolikelihood":
            return self._invert(method, penalty, start, stopping, check)
        if data.has_missing:
            return self.imputed(penalty, start, stopping)[0]
        if not isinstance(start, SpinParameters):
            return pseudolikelihood.solve(data, penalty, start, stopping)
        return spin_pseudolikelihood.solve(
            data, penalty, start, stopping, check_bounded=check, is_hopeless=self.is_hopeless
        )

    def learn(self, l2: float, start: Parameters, stopping: Stopping) -> Solved:
        """Boltzmann learning, from a start that is near already."""
        assert isinstance(start, SpinParameters)
        return persistent.solve(
            self.completer().complete if self.data.has_missing else lambda _: self.data,
            l2,
            start,
            stopping,
            has_potential=self.has_potential,
            known=self.known,
            rng=self.rng,
            n_threads=self.n_threads,
        )

    def imputed(
        self, penalty: Penalty, start: Parameters, stopping: Stopping
    ) -> tuple[Solved, Self]:
        """The pseudo-likelihood fit of incomplete rows, and their completions under it."""

        def refit(completed: Dataset, model: Parameters, inner: Stopping) -> Solved:
            problem = replace(self, data=completed, is_hopeless=None)
            solved = problem.solve("pseudolikelihood", penalty, model, inner)
            # Completions drawn from an estimate that has run away would never settle.
            return replace(solved, parameters=start) if solved.unbounded else solved

        solved, completed = alternate(self.completer(), refit, start, stopping)
        return solved, replace(self, data=completed)

    def completer(self) -> Completer:
        return Completer(self.data, self.uncoupled, self.uncoupled.thresholds, self.rng)

    def lacking_pair(self, among: Array | None) -> tuple[int, ...]:
        """Two spins whose values alone show that no finite estimate exists.

        For other units, Newton's method soon shows as much.
        """
        are_spins = isinstance(self.uncoupled, SpinParameters)
        return self.data.lacking_pair(self._among(among)) if are_spins else ()

    def _among(self, support: Array | None) -> Array | None:
        if support is None or self.known is None:
            return self.known if support is None else support
        return support & self.known

    def _invert(
        self, method: str, penalty: Penalty, start: Parameters, stopping: Stopping, check: bool
    ) -> Solved:
        filler, data = None, self.data
        if data.has_missing:
            filler, problem = self.imputed(Penalty(max(penalty.l2, LEAST_L2)), start, stopping)
            data = problem.data
        model = closed_form.invert(method, data, penalty.l2)
        model = model if self.known is None else model.within(self.known)
        return replace(
            filler or Solved.at_once(model),
            parameters=model,
            unbounded=closed_form.is_singular(data) if check else (),
            bias=spin_pseudolikelihood.relative_error(data, penalty, model),
        )
