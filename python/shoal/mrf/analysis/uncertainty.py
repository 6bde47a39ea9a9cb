"""Standard errors of the fields and the couplings."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal._progress import status
from shoal.mrf.dataset import Dataset
from shoal.mrf.fitted import Estimation
from shoal.mrf.fitting import exact
from shoal.mrf.fitting.methods import IsingProblem
from shoal.mrf.observations import Observations
from shoal.mrf.parameters import Parameters, Penalty
from shoal.mrf.resampling import Resampler
from shoal.optimize.history import Stopping


@dataclass(frozen=True)
class StandardErrors:
    """Shaped like `fields_` and `couplings_`. Infinity marks what the data say nothing of.

    Attributes:
        method: "information" or "bootstrap".
    """

    fields: Array
    couplings: Array
    method: str


def standard_errors(
    model: Parameters,
    estimation: Estimation,
    whole: IsingProblem,
    *,
    blocks: Resampler | None,
    n_resamples: int,
    verbose: bool,
) -> StandardErrors:
    """`blocks` holds the same rows, if they are to be resampled in runs or trials."""
    if estimation.l1:
        raise ValueError(
            "an L1 penalty selects the couplings, so intervals around them would not "
            "cover the truth. Fit with l1=0 for standard errors, or call bootstrap."
        )
    if estimation.is_unbounded:
        raise ValueError(
            "the fit has no finite estimate, so it has no standard errors. Give an l2."
        )
    n, varying = whole.data.n_units, estimation.varying
    has_formula = estimation.method == "exact" and not blocks and model.potential is None
    errors = Parameters(np.full(n, np.inf), np.where(np.eye(n, dtype=bool), 0, np.inf))
    if len(varying):
        data, at = whole.data.informative(varying), model.part(varying)

        def resampled() -> IsingProblem:
            if blocks is None:
                return replace(whole, data=data.resampled(whole.rng))
            rows = Observations(blocks.rows, blocks.reweighted(whole.rng))
            return replace(whole, data=Dataset.of(rows, whole.n_threads).informative(varying))

        if has_formula:
            part = exact.standard_errors(data, estimation.l2, at, whole.n_threads)
        else:
            is_exact = estimation.method == "exact" and model.potential is not None
            whole = replace(whole, has_potential=is_exact)
            with status("bootstrap", verbose) as report:
                spreads = _bootstrap(at, estimation, resampled, n_resamples, report)
            if blocks:  # The Bayesian bootstrap of few blocks varies too little, by this factor.
                spreads *= np.sqrt((blocks.n_cases + 1) / (blocks.n_cases - 1))
            part = Parameters.unpack(spreads)
        errors = errors.with_part(varying, part)
    return StandardErrors(
        errors.fields, errors.couplings, "information" if has_formula else "bootstrap"
    )


def _bootstrap(
    at: Parameters,
    estimation: Estimation,
    resampled: Callable[[], IsingProblem],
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
            centre = Parameters.unpack(problem.rng.normal(0, l2**-0.5, len(packed)))
            penalty = Penalty(l2, centre=centre.couplings)
        change = problem.solve(method, penalty, at, stopping).parameters.pack() - packed
        sums += change
        squares += change**2
    variances = (squares - sums**2 / n_resamples) / (n_resamples - 1)
    return np.sqrt(np.maximum(variances, 0))
