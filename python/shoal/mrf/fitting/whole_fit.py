"""A whole fit of spins: sets constant units aside, picks the method, and checks the result."""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Arguments, Array, check_choice, check_random_state
from shoal._threads import resolve_threads
from shoal._warnings import warn
from shoal.mrf.dataset import Dataset
from shoal.mrf.estimation import penalties
from shoal.mrf.estimation.problem import Settings
from shoal.mrf.estimation.verifying import IsingSuspect, find_misfit, misfit_warning
from shoal.mrf.fitting import exact, synchrony
from shoal.mrf.fitting.methods import METHODS, IsingProblem
from shoal.mrf.parameters import Parameters, Penalty, Solved
from shoal.optimize.history import check_stopping
from shoal.tables.schema import Schema

_MOST_AUTO_STATES = 2**27
# Past this many units, "auto" warns of a failed fit, and leaves the slow remedy to the user.
_MOST_AUTO_SAMPLED_UNITS = 400
_MOST_BIAS = 0.1


@dataclass(frozen=True)
class Plan:
    """All of an `IsingModel`'s arguments, checked."""

    settings: Settings
    init: str
    has_potential: bool
    rng: np.random.Generator
    n_threads: int

    @classmethod
    def of(cls, arguments: Arguments) -> "Plan":
        settings = Settings.of(arguments, METHODS, check_stopping(arguments))
        check_choice("init", arguments["init"], [each for each in METHODS if each != "gibbs"])
        check_choice("synchrony", arguments["synchrony"], [False, True])
        if arguments["synchrony"] and settings.method not in (None, "exact", "gibbs"):
            raise ValueError(f"synchrony needs method 'exact' or 'gibbs', not {settings.method!r}")
        if arguments["synchrony"] and settings.l1 != 0:
            raise ValueError("synchrony couples every unit to all the others, so it takes no l1")
        return cls(
            settings=settings,
            init=arguments["init"],
            has_potential=bool(arguments["synchrony"]),
            rng=check_random_state(arguments["random_state"]),
            n_threads=resolve_threads(arguments["n_threads"]),
        )


@dataclass(frozen=True)
class Fit:
    method: str
    penalty: Penalty
    solved: Solved[Parameters]  # of the units that vary
    varying: Array
    independent: Array  # every unit's field with no couplings
    has_potential: bool

    @property
    def parameters(self) -> Parameters:
        part = self.solved.parameters
        whole = Parameters.uncoupled(self.independent).with_part(self.varying, part)
        if not self.has_potential:
            return whole
        n_always_on = np.count_nonzero(np.delete(self.independent, self.varying) > 0)
        n_always_off = len(self.independent) - len(self.varying) - n_always_on
        potential = np.zeros(1) if part.potential is None else part.potential
        return replace(whole, potential=np.pad(potential, (n_always_on, n_always_off), "edge"))


def run(whole: Dataset, plan: Plan, schema: Schema) -> Fit:
    lowest, highest = whole.ends
    is_empty = (highest == 0) & (lowest == 0)
    if is_empty.any():
        raise ValueError(f"S has no values in {schema.describe(np.flatnonzero(is_empty))}")
    is_varying = (highest > 0) & (lowest < 0)
    varying = np.flatnonzero(is_varying)
    data = whole.informative(varying) if len(varying) else whole
    method = _choose_method(data, plan)
    if not is_varying.all():
        warn(
            f"S is constant in {schema.describe(np.flatnonzero(~is_varying))}, where no finite "
            "estimate exists. Such a unit gets no couplings, and the field that half a row of its "
            "other value would give."
        )
    penalty, solved = Penalty(), Solved.at_once(Parameters.uncoupled(np.empty(0)))
    if len(varying):
        method, fit, misfit = _fit(method, data, plan)
        penalty, solved = fit.penalty, fit.solved
        penalties.warn_of_few_rows(
            fit, data, plan.settings, lambda units: schema.describe(varying[list(units)])
        )
        _warn_of_doubts(method, solved, misfit, plan)
    return Fit(method, penalty, solved, varying, whole.independent_fields(), plan.has_potential)


def _choose_method(data: Dataset, plan: Plan) -> str:
    method = plan.settings.method
    if method == "exact" or (method, plan.init) == ("gibbs", "exact"):
        exact.check_size(data)
    if plan.has_potential:
        if method == "exact" and data.has_missing:
            raise ValueError("with missing values, synchrony needs method 'gibbs'")
        is_small = data.n_units <= synchrony.MOST_AUTO_EXACT_UNITS and not data.has_missing
        return method or ("exact" if is_small else "gibbs")
    is_small = data.n_units <= penalties.MOST_SMALL_UNITS
    is_small = is_small and exact.n_states(data) <= _MOST_AUTO_STATES
    return method or ("exact" if is_small else "pseudolikelihood")


def _fit(
    method: str, data: Dataset, plan: Plan
) -> tuple[str, penalties.Penalised[Parameters], str]:
    """The method that had the last word, its fit, and what sampling finds wrong with that."""
    settings = plan.settings
    can_go_on = settings.method is None and method == "pseudolikelihood" and settings.l1 == 0
    can_go_on = can_go_on and data.n_units <= _MOST_AUTO_SAMPLED_UNITS
    problem = IsingProblem(
        data,
        plan.rng,
        plan.n_threads,
        init=plan.init,
        has_potential=plan.has_potential,
        gives_up_unbounded=settings.l2 is None,
    )
    misfits: list[str] = []

    def is_hopeless(model: Parameters) -> bool:
        misfits.append(find_misfit(IsingSuspect(model, plan.n_threads), data, data.covariance))
        return bool(misfits[-1])

    first_try = replace(problem, is_hopeless=is_hopeless) if can_go_on else problem
    fit = penalties.fit_penalised(method, first_try, settings)
    solved = fit.solved
    is_finished = solved.result.stop_reason not in ("callback", "max_iter") and not solved.unbounded
    if method in ("exact", "gibbs") or not is_finished or solved.bias > _MOST_BIAS:
        return method, fit, ""
    if not misfits:
        is_hopeless(solved.parameters)
    if misfits[-1] and can_go_on:
        solved = problem.learn(fit.penalty.l2, solved.parameters, settings.stopping)
        return "gibbs", replace(fit, solved=solved), ""
    return method, fit, misfits[-1]


def _warn_of_doubts(method: str, solved: Solved[Parameters], misfit: str, plan: Plan) -> None:
    penalties.warn_if_unfinished(method, solved)
    if solved.result.stop_reason == "not_mixed":
        advice = "Use method='pseudolikelihood', which needs no sampling."
        if plan.settings.method is None:
            advice = "Fewer units, or a larger l2, would help."
        warn(
            f"The Gibbs chains had not mixed after {solved.result.n_iter:,} updates, so the fit is "
            f"unreliable. {advice}"
        )
    if solved.bias > _MOST_BIAS:
        warn(
            f"The couplings are too strong for method={method!r}, which is off by "
            f"{min(solved.bias, 1):.0%} or more. Use 'exact' or 'pseudolikelihood'."
        )
    if misfit:
        remedy = "method='gibbs'" if plan.settings.l1 == 0 else "method='gibbs' with l1=0"
        warn(misfit_warning(method, misfit, f"use {remedy}"))
