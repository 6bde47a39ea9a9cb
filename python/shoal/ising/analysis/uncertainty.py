"""Standard errors of the fields and the couplings."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shoal._checks import Array
from shoal._progress import status
from shoal.ising.dataset import Dataset
from shoal.ising.fitted import Estimation
from shoal.ising.fitting import exact
from shoal.ising.fitting.methods import Solver
from shoal.ising.parameters import Parameters, Penalty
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
    whole: Dataset,
    *,
    n_resamples: int,
    solver: Solver,
    verbose: bool,
) -> StandardErrors:
    if estimation.l1:
        raise ValueError(
            "an L1 penalty selects the couplings, so intervals around them would not "
            "cover the truth. Fit with l1=0 for standard errors."
        )
    if estimation.is_unbounded:
        raise ValueError(
            "the fit has no finite estimate, so it has no standard errors. Give an l2."
        )
    n, varying, is_exact = whole.n_units, estimation.varying, estimation.method == "exact"
    errors = Parameters(np.full(n, np.inf), np.where(np.eye(n, dtype=bool), 0, np.inf))
    if len(varying):
        data, at = whole.informative(varying), model.part(varying)
        if is_exact:
            part = exact.standard_errors(data, estimation.l2, at, solver.n_threads)
        else:
            with status("bootstrap", verbose) as report:
                part = _bootstrap(at, estimation, data, n_resamples, solver, report)
        errors = errors.with_part(varying, part)
    return StandardErrors(
        errors.fields, errors.couplings, "information" if is_exact else "bootstrap"
    )


def _bootstrap(
    at: Parameters,
    estimation: Estimation,
    data: Dataset,
    n_resamples: int,
    solver: Solver,
    report: Callable[[str], object],
) -> Parameters:
    """Refits resampled rows. The ridge's centre is drawn from its prior as well.

    Otherwise a coupling that only the ridge holds in place would seem precisely known.
    """
    method = "pseudolikelihood" if estimation.method == "gibbs" else estimation.method
    stopping = Stopping(200, 0.05 / np.sqrt(max(data.total, 100)))
    l2, packed = estimation.l2, at.pack()
    sums, squares = np.zeros((2, len(packed)))
    for n_done in range(n_resamples):
        report(f"{n_done} of {n_resamples}")
        resampled, penalty = data.resampled(solver.rng), Penalty(l2)
        if l2:
            centre = Parameters.unpack(solver.rng.normal(0, l2**-0.5, len(packed)))
            penalty = Penalty(l2, centre=centre.couplings)
        change = solver.solve(method, resampled, penalty, at, stopping).parameters.pack() - packed
        sums += change
        squares += change**2
    variances = (squares - sums**2 / n_resamples) / (n_resamples - 1)
    return Parameters.unpack(np.sqrt(np.maximum(variances, 0)))
