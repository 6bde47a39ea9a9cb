"""Standard errors of the fields and the couplings."""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal._progress import status
from shoal.ising.fitting import exact
from shoal.ising.fitting.methods import Solver
from shoal.ising.fitting.whole_fit import Fit, informative
from shoal.ising.observations import Observations
from shoal.ising.parameters import Parameters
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
    fit: Fit, whole: Observations, n_resamples: int, solver: Solver, verbose: bool
) -> StandardErrors:
    if fit.penalty.l1 or fit.penalty.chosen_by:
        raise ValueError(
            "an L1 penalty selects the couplings, so intervals around them would not "
            "cover the truth. Fit with l1=0 for standard errors."
        )
    if fit.solved.unbounded:
        raise ValueError(
            "the fit has no finite estimate, so it has no standard errors. Give an l2."
        )
    n = whole.n_units
    errors = Parameters(np.full(n, np.inf), np.where(np.eye(n, dtype=bool), 0, np.inf))
    if len(fit.varying):
        data, at = informative(whole, fit.varying), fit.solved.parameters
        if fit.method == "exact":
            part = exact.standard_errors(data, fit.penalty.l2, at, solver.n_threads)
        else:
            part = _bootstrap(fit, data, n_resamples, solver, verbose)
        errors = fit.widened(part, errors)
    method = "information" if fit.method == "exact" else "bootstrap"
    return StandardErrors(errors.fields, errors.couplings, method)


def _bootstrap(
    fit: Fit, data: Observations, n_resamples: int, solver: Solver, verbose: bool
) -> Parameters:
    """Rubin's Bayesian bootstrap, in which no row ever drops out.

    The ridge's centre is drawn from its prior as well. Otherwise a coupling that only the ridge
    holds in place would seem precisely known.
    """
    method = "pseudolikelihood" if fit.method == "gibbs" else fit.method
    n, at, l2, rng = data.n_units, fit.solved.parameters, fit.penalty.l2, solver.rng
    stopping = Stopping(200, 0.05 / np.sqrt(max(data.total, 100)))
    start, (sums, squares) = at.pack(), np.zeros((2, n * (n + 1) // 2))
    with status("bootstrap", verbose) as report:
        for done in range(n_resamples):
            report(f"{done} of {n_resamples}")
            counts = np.maximum(rng.gamma(data.counts), 1e-9 * data.counts)
            centre = Parameters.unpack(rng.normal(0, l2**-0.5, len(start))).couplings if l2 else 0.0
            penalty = replace(fit.penalty, centre=centre)
            solved = solver.solve(method, replace(data, counts=counts), penalty, at, stopping)
            change = solved.parameters.pack() - start
            sums += change
            squares += change**2
    variances = (squares - sums**2 / n_resamples) / (n_resamples - 1)
    return Parameters.unpack(np.sqrt(np.maximum(variances, 0)))
