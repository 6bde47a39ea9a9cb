"""An ordinal model's whole fit: picks the method, settles unused levels, and checks the result."""

from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal._text import joined
from shoal._warnings import warn
from shoal.mrf.distinct_rows import DistinctRows
from shoal.mrf.estimation import penalties
from shoal.mrf.estimation.problem import Settings
from shoal.mrf.estimation.verifying import find_misfit, misfit_warning
from shoal.mrf.fitted import Estimation
from shoal.mrf.items import exact
from shoal.mrf.items.answers import Answers, Margins
from shoal.mrf.items.chains import ItemSampler
from shoal.mrf.items.parameters import NEVER, ItemParameters
from shoal.mrf.items.problem import Completer, ItemProblem, expand_pseudolikelihood
from shoal.mrf.ordinal.distribution import ItemDistribution
from shoal.mrf.ordinal.fitted import FittedOrdinal
from shoal.optimize.history import Course
from shoal.tables.schema import Schema

# "auto" is exact up to this many states in a step: six items of six levels, or 16 of two.
_MOST_AUTO_STATES = 2**17


def fit(
    rows: DistinctRows, schema: Schema, settings: Settings, rng: np.random.Generator, n_threads: int
) -> FittedOrdinal:
    lengths = np.array([len(scale) for scale in schema.categories.values()])
    data = Answers(rows, Margins.of(rows, lengths.max()))
    method, problem = _choose_method(data, settings), ItemProblem(data, rng, n_threads)
    is_varying = np.count_nonzero(data.margins.counts, axis=1) > 1
    if not is_varying.all():
        warn(
            f"S is constant in {schema.describe(np.flatnonzero(~is_varying))}. Such an item gets "
            "no couplings."
        )
    found = penalties.fit_penalised(method, problem, settings)
    penalties.warn_of_few_rows(found, data, settings, schema.describe)
    penalties.warn_if_unfinished(method, found.solved)
    model = found.solved.parameters
    if method != "exact" and not found.solved.unbounded:
        misfit = find_misfit(ItemSampler(model, n_threads), rows, data.covariance)
        if misfit:
            warn(misfit_warning(method, misfit, "fit a few items at a time by method='exact'"))

    is_on_scale = np.arange(lengths.max()) < lengths[:, None]
    is_unused = is_on_scale & (data.margins.counts == 0)
    if is_unused.any():
        _warn_of_unused_levels(is_unused, schema)
        model = _with_half_a_row(model, is_unused, problem)
    counts = np.where(is_unused | ~is_on_scale, 0.5, data.margins.counts)
    base = np.where(is_on_scale, np.log(counts / data.total), NEVER)
    estimation = Estimation(
        method=method,
        l2=found.penalty.l2,
        l1=found.penalty.l1 or found.penalty.chosen_by,
        varying=np.flatnonzero(is_varying),
        is_unbounded=bool(found.solved.unbounded),
        course=Course.of(found.solved.result),
        digest=rows.digest(),
    )
    distribution = ItemDistribution(model, base, int(rng.integers(2**62)))
    return FittedOrdinal(schema, distribution, estimation)


def _choose_method(data: Answers, settings: Settings) -> str:
    n_states = exact.n_states(data)
    if settings.method == "exact" and n_states > exact.MOST_STATES:
        raise ValueError(
            f"method='exact' visits at most {exact.MOST_STATES:,} states in a step, but these "
            f"items and their missing answers take {n_states:.2g}. Use method='pseudolikelihood'."
        )
    return settings.method or ("exact" if n_states <= _MOST_AUTO_STATES else "pseudolikelihood")


def _warn_of_unused_levels(is_unused: Array, schema: Schema) -> None:
    places = np.argwhere(is_unused)
    shown = [
        f"{schema.categories[item][level]!r} in {schema.describe([item])}"
        for item, level in places[:5].tolist()
    ]
    warn(
        f"Nobody answered {joined(shown, len(places))}. Such a level keeps its place on the scale. "
        "Its threshold has no finite estimate, and is the one that half a row would give."
    )


def _with_half_a_row(
    model: ItemParameters, is_unused: Array, problem: ItemProblem
) -> ItemParameters:
    """Gives each unused level the threshold at which the rows' conditionals expect half of one."""
    data = problem.data
    if data.has_missing:
        data = Completer(data, problem.rng).complete(model)
    rare = model.thresholds.max(axis=1, keepdims=True) - 50
    trial = replace(model, thresholds=np.where(is_unused, rare, model.thresholds))
    _, gradient, _ = data.rows.sum(expand_pseudolikelihood, trial, False)
    expected = gradient[:, : is_unused.shape[1]][is_unused]
    thresholds = trial.thresholds.copy()
    thresholds[is_unused] += np.log(min(0.5, data.total / 100) / np.maximum(expected, 1e-300))
    return replace(model, thresholds=thresholds)
