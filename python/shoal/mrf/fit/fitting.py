"""A whole fit: sets constant units aside, picks the method, fits, and checks the result."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from math import comb

import numpy as np

from shoal._checks import Array
from shoal._text import joined
from shoal._warnings import warn, warn_unconverged
from shoal.mrf.columns import Columns
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.data.identification import known_pairs, refuse_sums
from shoal.mrf.edge_weights import Dependence
from shoal.mrf.fit import exact, penalties, pseudolikelihood
from shoal.mrf.fit.imputation import Completer
from shoal.mrf.fit.misfit import find_misfit
from shoal.mrf.fit.problem import Problem
from shoal.mrf.fit.settings import Settings
from shoal.mrf.fit.solution import Penalty, Solved
from shoal.mrf.fit.spins import synchrony
from shoal.mrf.fitted import Estimation, FittedNetwork
from shoal.mrf.parameters.base import Parameters, new_seed
from shoal.mrf.parameters.joint import JointParameters
from shoal.mrf.parameters.ordinal import OrdinalParameters
from shoal.mrf.parameters.spins import SpinParameters
from shoal.mrf.sample.distribution import Distribution
from shoal.optimize.history import Trace

# Past this many spins, "auto" warns of a failed fit, and leaves the slow remedy to the user.
_MOST_AUTO_SAMPLED_UNITS = 400
_MOST_BIAS = 0.1  # of a closed form's couplings, for their size


def fit_network(
    whole: Dataset,
    columns: Columns,
    settings: Settings,
    weighting: str,
    rng: np.random.Generator,
    n_threads: int,
) -> FittedNetwork:
    describe, uncoupled = columns.schema.describe, columns.uncoupled(whole)
    n_seen = whole.n_seen(uncoupled.codes)
    if not n_seen.all():
        raise ValueError(f"S has no values in {describe(np.flatnonzero(n_seen == 0))}")
    varying = np.flatnonzero(n_seen > 1)
    data = whole.informative(varying) if len(varying) else whole
    if not columns.are_spins:
        refuse_sums(whole.rows, describe, fewest=3)
    known = known_pairs(data) if data.has_missing and len(varying) else np.ones((1, 1), bool)
    unknown = unknown_pairs(known, varying, columns.names)
    problem = Problem(
        data,
        uncoupled.part(varying) if len(varying) < whole.n_units else uncoupled,
        rng,
        n_threads,
        known=None if known.all() else known,
        init=settings.init,
        has_potential=settings.synchrony,
        gives_up_unbounded=settings.l2 is None,
    )
    if len(varying) < whole.n_units:
        warn_unconverged(
            f"S is constant in {describe(np.flatnonzero(n_seen == 1))}. Such a unit gets no "
            "couplings. A value that it never took has no finite estimate, and gets the one that "
            "half a row would give."
        )
    if len(varying):
        method, fit = _fit(_choose_method(problem, settings), problem, settings)
        penalties.warn_of_few_rows(
            fit, problem.data, settings, lambda units: describe(varying[list(units)])
        )
        penalty, solved = fit.penalty, fit.solved
    else:
        empty = SpinParameters.unpack(np.empty(0), np.zeros(1)) if settings.synchrony else None
        method, penalty = settings.method or "exact", Penalty()
        solved = Solved.at_once(empty or problem.uncoupled)
    assert isinstance(solved.parameters, JointParameters)
    model = uncoupled.with_part(varying, solved.parameters)
    base = uncoupled.thresholds
    if (is_unused := ~model.is_taken & columns.is_on_scale).any():
        model = _with_unused_levels(model, is_unused, whole, columns, rng)
        base = np.where(is_unused, np.log(0.5 / whole.total), base)
    is_small = model.n_units <= OrdinalParameters.limits.units  # Else the weights wait until asked.
    estimation = Estimation(
        method=method,
        l2=penalty.l2,
        l1=penalty.l1 or penalty.chosen_by,
        varying=varying,
        is_unbounded=bool(solved.unbounded),
        trace=Trace.of(solved.result),
        digest=whole.digest(),
        unknown=unknown,
        weighting=weighting,
        dependence=Dependence.of(model, base, whole, n_threads) if is_small else None,
    )
    return FittedNetwork(columns, Distribution(model, base, new_seed(rng)), estimation)


def unknown_pairs(known: Array, units: Array, names: Sequence[Hashable]) -> Array:
    """A row for each pair of these units that is not `known`. It warns of them."""
    pairs = units[np.argwhere(np.triu(~known, 1))]
    if len(pairs):
        shown = [f"{names[first]!r} with {names[second]!r}" for first, second in pairs[:5].tolist()]
        warn(
            f"The data cannot tell the edge of {joined(shown, len(pairs))}: the two never both "
            "vary in rows that have both. Such an edge is held at 0, and is marked as unknown."
        )
    return pairs


def _choose_method(problem: Problem, settings: Settings) -> str:
    assert isinstance(problem.uncoupled, JointParameters)
    method, data, limits = settings.method, problem.data, problem.uncoupled.limits
    if method == "exact" or (method, settings.init) == ("gibbs", "exact"):
        _check_exact_size(data, problem.uncoupled)
    if settings.synchrony:
        if method == "exact" and data.has_missing:
            raise ValueError("with missing values, synchrony needs method 'gibbs'")
        is_small = data.n_units <= synchrony.MOST_AUTO_EXACT_UNITS and not data.has_missing
        return method or ("exact" if is_small else "gibbs")
    is_small = data.n_units <= penalties.MOST_SMALL_UNITS
    is_small = is_small and exact.n_states(data, problem.uncoupled) <= limits.auto_fit_states
    return method or ("exact" if is_small else "pseudolikelihood")


def _check_exact_size(data: Dataset, model: JointParameters) -> None:
    n, most, n_states = data.n_units, model.limits.fit_states, exact.n_states(data, model)
    advice = "Use method='pseudolikelihood'."
    if isinstance(model, SpinParameters) and n > (widest := np.log2(model.limits.summed_states)):
        # The 256 partial transforms, and their first join.
        size = 2 * 256 * 8 * sum(comb(n - 8, k) for k in range(5)) + 3 * 8 * comb(n + 1, 2) ** 2
        raise ValueError(
            f"method='exact' takes at most {widest:.0f} units. With {n:,}, each step would visit "
            f"2^{n} states, and need about {size / 1e9:,.1f} GB of memory. {advice}"
        )
    if n_states > most:
        raise ValueError(
            f"method='exact' visits at most {most:,.0f} states in a step, but these units and "
            f"summing out their missing values take {n_states:.2g}. {advice}"
        )


def _fit(method: str, problem: Problem, settings: Settings) -> tuple[str, penalties.Penalised]:
    """The method that had the last word, and its fit. Warns if that is in doubt."""
    are_spins = isinstance(problem.uncoupled, SpinParameters)
    can_go_on = settings.method is None and method == "pseudolikelihood" and settings.l1 == 0
    can_go_on = can_go_on and are_spins and problem.data.n_units <= _MOST_AUTO_SAMPLED_UNITS
    misfit: str | None = None  # until the model has been sampled

    def is_hopeless(model: Parameters) -> bool:
        nonlocal misfit
        assert isinstance(model, JointParameters)
        misfit = find_misfit(model, problem.uncoupled.thresholds, problem.data, problem.n_threads)
        return bool(misfit)

    first_try = replace(problem, is_hopeless=is_hopeless) if can_go_on else problem
    fit = penalties.fit_penalised(method, first_try, settings)
    solved = fit.solved
    is_finished = solved.result.stop_reason not in ("callback", "max_iter") and not solved.unbounded
    if method not in ("exact", "gibbs") and is_finished and solved.bias <= _MOST_BIAS:
        has_failed = is_hopeless(solved.parameters) if misfit is None else bool(misfit)
        if has_failed and can_go_on:
            method = "gibbs"
            solved = problem.learn(fit.penalty.l2, solved.parameters, settings.stopping)
        elif has_failed:
            remedy = "use method='gibbs'" + ("" if settings.l1 == 0 else " with l1=0")
            if not are_spins:
                remedy = "fit a few items at a time by method='exact'"
            warn_unconverged(
                f"The {method} fit {misfit}. Its couplings may still be of use, but its scores and "
                f"samples are not. For those, {remedy}."
            )
    warn_of_doubts(method, solved, settings)
    return method, replace(fit, solved=solved)


def warn_of_doubts(method: str, solved: Solved, settings: Settings) -> None:
    reason, n_iter = solved.result.stop_reason, solved.result.n_iter
    if reason in ("max_iter", "no_progress", "non_finite") and not solved.unbounded:
        warn_unconverged(
            f"The {method} fit stopped ({reason}) after {n_iter:,} iterations, before converging."
        )
    if reason == "not_mixed":
        advice = "Use method='pseudolikelihood', which needs no sampling."
        if settings.method is None:
            advice = "Fewer units, or a larger l2, would help."
        warn_unconverged(
            f"The Gibbs chains had not mixed after {n_iter:,} updates, so the fit is unreliable. "
            f"{advice}"
        )
    if solved.bias > _MOST_BIAS:
        warn_unconverged(
            f"The couplings are too strong for method={method!r}, which is off by "
            f"{min(solved.bias, 1):.0%} or more. Use 'exact' or 'pseudolikelihood'."
        )


def _with_unused_levels(
    model: JointParameters,
    is_unused: Array,
    data: Dataset,
    columns: Columns,
    rng: np.random.Generator,
) -> JointParameters:
    assert isinstance(model, OrdinalParameters)  # A spin's other sign has half a row already.
    schema, places = columns.schema, np.argwhere(is_unused)
    shown = [
        f"{schema.categories[unit][level]!r} in {schema.describe([unit])}"
        for unit, level in places[:5].tolist()
    ]
    warn_unconverged(
        f"Nobody answered {joined(shown, len(places))}. Such a level keeps its place on the scale. "
        "Its threshold has no finite estimate, and is the one that half a row would give."
    )
    if data.has_missing:
        data = Completer(data, model, model.thresholds, rng).complete(model)
    return pseudolikelihood.with_half_a_row(data, model, is_unused)
