"""The whole fit of a mixed network."""

import numpy as np

from shoal._text import listed
from shoal._warnings import warn_unconverged
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.data.identification import known_pairs
from shoal.mrf.edge_weights import Dependence
from shoal.mrf.fit.fitting import unknown_pairs, warn_of_doubts
from shoal.mrf.fit.penalties import fit_penalised
from shoal.mrf.fit.problem import Problem
from shoal.mrf.fit.settings import Settings
from shoal.mrf.fitted import Estimation, FittedMixed
from shoal.mrf.mixed_columns import MixedColumns
from shoal.mrf.parameters.mixed import MixedParameters
from shoal.optimize.history import Trace

_METHOD, _FEWEST_ROWS = "pseudolikelihood", 30


def fit_mixed(
    whole: Dataset,
    columns: MixedColumns,
    settings: Settings,
    weighting: str,
    rng: np.random.Generator,
    n_threads: int,
) -> FittedMixed:
    names, n_nodes = columns.names, len(columns.names)
    known = known_pairs(whole)[:n_nodes, :n_nodes]
    varying = np.flatnonzero(known.diagonal())
    if constant := [
        name for name, varies in zip(names, known.diagonal(), strict=True) if not varies
    ]:
        warn_unconverged(f"S is constant in {listed(constant)}. Such a node gets no edges.")
    data = whole
    if whole.has_missing:
        data = Dataset(whole.rows.map(lambda block: block.where(block.X[:, :n_nodes].any(axis=1))))
    uncoupled = columns.uncoupled(data)
    if settings.l1 == 0 and data.n_rows <= len(uncoupled.couplings) + 1:
        raise ValueError(
            f"{data.n_rows:,} different rows are too few to fit every edge between these columns. "
            "Use l1='auto'."
        )
    if data.total < max(3 * n_nodes, _FEWEST_ROWS):
        warn_unconverged(f"{data.total:,.0f} rows are too few to tell these edges from noise.")
    unknown = unknown_pairs(known[np.ix_(varying, varying)], varying, names)
    problem = Problem(data, uncoupled, rng, n_threads, known=known)
    fit = fit_penalised(_METHOD, problem, settings)
    warn_of_doubts(_METHOD, fit.solved, settings)
    model = fit.solved.parameters
    assert isinstance(model, MixedParameters)
    estimation = Estimation(
        method=_METHOD,
        l2=fit.penalty.l2,
        l1=fit.penalty.l1 or fit.penalty.chosen_by,
        varying=varying,
        is_unbounded=False,
        trace=Trace.of(fit.solved.result),
        digest=whole.digest(),
        unknown=unknown,
        weighting=weighting,
        dependence=Dependence.of(model, uncoupled.thresholds, data, n_threads),
    )
    return FittedMixed(columns, model, estimation)
