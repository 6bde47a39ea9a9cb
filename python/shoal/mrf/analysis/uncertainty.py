"""Standard errors of the fields and the couplings."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shoal._checks import Array
from shoal._progress import status
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.data.observations import Observations
from shoal.mrf.data.resampling import Resampler
from shoal.mrf.fit import exact, newton
from shoal.mrf.fit.problem import Problem
from shoal.mrf.fit.solution import Penalty
from shoal.mrf.fitted import Estimation, FittedNetwork
from shoal.mrf.parameters.spins import SpinParameters
from shoal.optimize.history import Stopping


@dataclass(frozen=True)
class StandardErrors:
    """The result of `standard_errors`. Infinity marks what the data say nothing of.

    Attributes
    ----------
    fields : ndarray of shape (n_units,)
        The standard errors of the fields.
    couplings : ndarray of shape (n_units, n_units)
        Those of the couplings.
    method : {"information", "bootstrap"}
        Where they came from.
    """

    fields: Array
    couplings: Array
    method: str


def standard_errors(
    fitted: FittedNetwork,
    whole: Dataset,
    *,
    blocks: Resampler | None,
    n_resamples: int,
    n_threads: int,
    verbose: bool,
) -> StandardErrors:
    """`blocks` holds the same rows, if they are to be resampled in runs or trials."""
    model, estimation = fitted.spins, fitted.estimation
    assert estimation is not None
    if estimation.l1:
        raise ValueError(
            "an L1 penalty selects the couplings, so intervals around them would not "
            "cover the truth. Fit with l1=0 for standard errors, or call bootstrap."
        )
    if estimation.is_unbounded:
        raise ValueError(
            "the fit has no finite estimate, so it has no standard errors. Give an l2."
        )
    n, varying = whole.n_units, estimation.varying
    has_formula = estimation.method == "exact" and not blocks and model.potential is None
    errors = SpinParameters(np.full(n, np.inf), np.where(np.eye(n, dtype=bool), 0, np.inf))
    if len(varying):
        data, at = whole.informative(varying), model.part(varying)
        rng = np.random.default_rng([fitted.distribution.seed, 4])
        has_potential = estimation.method == "exact" and model.potential is not None

        def resampled() -> Problem:
            if blocks is None:
                rows = data.resampled(rng)
            else:
                counted = Observations(blocks.rows, blocks.reweighted(rng))
                rows = Dataset.of(counted, n_threads).informative(varying)
            return Problem(rows, uncoupled, rng, n_threads, known, has_potential=has_potential)

        known = ~fitted.is_unknown[np.ix_(varying, varying)] if len(estimation.unknown) else None
        uncoupled = fitted.columns.uncoupled(data)
        if has_formula:
            point = exact.PairwiseLikelihood(data, at, n_threads).expand(at.pack())
            spreads = newton.standard_errors(
                point, estimation.l2, n_plain=len(varying), total=data.total
            )
        else:
            with status("bootstrap", verbose) as report:
                spreads = _bootstrap(at, estimation, resampled, n_resamples, report)
            if blocks:  # The Bayesian bootstrap of few blocks varies too little, by this factor.
                spreads *= np.sqrt((blocks.n_cases + 1) / (blocks.n_cases - 1))
        errors = errors.with_part(varying, SpinParameters.unpack(spreads))
        errors.couplings[fitted.is_unknown] = np.inf
    return StandardErrors(
        errors.fields, errors.couplings, "information" if has_formula else "bootstrap"
    )


def _bootstrap(
    at: SpinParameters,
    estimation: Estimation,
    resampled: Callable[[], Problem],
    n_resamples: int,
    report: Callable[[str], object],
) -> Array:
    """Refits resampled rows. The ridge's centre is drawn from its prior as well.

    Otherwise a coupling that only the ridge holds in place would seem precisely known.
    """
    method = "pseudolikelihood" if estimation.method == "gibbs" else estimation.method
    l2, packed = estimation.l2, at.pack()
    sums, squares = np.zeros((2, len(packed)))
    for n_done in range(n_resamples):
        report(f"{n_done} of {n_resamples}")
        problem, penalty = resampled(), Penalty(l2)
        stopping = Stopping(200, 0.05 / np.sqrt(max(problem.data.total, 100)))
        if l2:
            centre = SpinParameters.unpack(problem.rng.normal(0, l2**-0.5, len(packed)))
            penalty = Penalty(l2, centre=centre.couplings)
        change = problem.solve(method, penalty, at, stopping).parameters.pack() - packed
        sums += change
        squares += change**2
    variances = (squares - sums**2 / n_resamples) / (n_resamples - 1)
    return np.sqrt(np.maximum(variances, 0))
