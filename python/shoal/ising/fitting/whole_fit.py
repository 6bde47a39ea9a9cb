"""A whole fit: sets constant units aside, settles each "auto", and warns of what is unsure."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Arguments, Array, check_choice, check_number, check_random_state, is_auto
from shoal._progress import status
from shoal._threads import resolve_threads
from shoal._warnings import warn
from shoal.ising.dataset import Dataset
from shoal.ising.fitting import exact, selection
from shoal.ising.fitting.methods import METHODS, Solver
from shoal.ising.parameters import Parameters, Penalty, Solved
from shoal.optimize.history import Stopping, check_stopping
from shoal.tables.schema import Schema

# "auto" is exact, and tries no penalty first, up to this many units.
MOST_SMALL_UNITS = 24
_MOST_AUTO_STATES = 2**27
# A standard normal prior on each coupling.
WEAK_L2 = 1.0
_MOST_BIAS = 0.1


@dataclass(frozen=True)
class Settings:
    """The estimator's arguments, checked. None stands for "auto"."""

    method: str | None
    l2: float | None
    l1: float | None
    gamma: float
    init: str
    stopping: Stopping
    solver: Solver

    @classmethod
    def of(cls, arguments: Arguments) -> "Settings":
        method = arguments["method"]
        check_choice("method", method, ["auto", *METHODS])
        check_choice("init", arguments["init"], [each for each in METHODS if each != "gibbs"])
        l2, l1 = (
            None if is_auto(arguments[name]) else check_number(name, arguments[name], most=1e30)
            for name in ("l2", "l1")
        )
        if l1 != 0 and method not in ("auto", "exact", "pseudolikelihood"):
            raise ValueError(f"l1 needs method 'exact' or 'pseudolikelihood', not {method!r}")
        rng = check_random_state(arguments["random_state"])
        return cls(
            method=None if method == "auto" else method,
            l2=l2,
            l1=l1,
            gamma=check_number("gamma", arguments["gamma"]),
            init=arguments["init"],
            stopping=check_stopping(arguments),
            solver=Solver(rng, resolve_threads(arguments["n_threads"])),
        )


@dataclass(frozen=True)
class Fit:
    method: str
    penalty: Penalty
    solved: Solved  # of the units that vary
    varying: Array
    independent: Array  # every unit's field with no couplings

    @property
    def parameters(self) -> Parameters:
        return Parameters.uncoupled(self.independent).with_part(
            self.varying, self.solved.parameters
        )


def run(whole: Dataset, settings: Settings, schema: Schema) -> Fit:
    lowest, highest = whole.ends
    is_empty = (highest == 0) & (lowest == 0)
    if is_empty.any():
        raise ValueError(f"S has no values in {schema.describe(np.flatnonzero(is_empty))}")
    is_varying = (highest > 0) & (lowest < 0)
    varying = np.flatnonzero(is_varying)
    data = whole.informative(varying) if len(varying) else whole
    if settings.method == "exact" or (settings.method, settings.init) == ("gibbs", "exact"):
        exact.check_size(data)
    if not is_varying.all():
        warn(
            f"S is constant in {schema.describe(np.flatnonzero(~is_varying))}, where no finite "
            "estimate exists. Such a unit gets no couplings, and the field that half a row of its "
            "other value would give."
        )
    is_small = data.n_units <= MOST_SMALL_UNITS and exact.n_states(data) <= _MOST_AUTO_STATES
    method = settings.method or ("exact" if is_small else "pseudolikelihood")
    penalty, solved = Penalty(), Solved.at_once(Parameters.uncoupled(np.empty(0)))
    if len(varying):
        penalty, solved = _fit(
            method, data, settings, lambda units: schema.describe(varying[list(units)])
        )
        _warn_of_doubts(method, solved)
    return Fit(method, penalty, solved, varying, whole.independent_fields())


def _fit(
    method: str, data: Dataset, settings: Settings, describe: Callable[[Iterable[int]], str]
) -> tuple[Penalty, Solved]:
    """`describe` names some of the data's units, for a warning."""
    solver, stopping = settings.solver, settings.stopping
    start = Parameters.uncoupled(data.independent_fields())
    is_l2_auto = settings.l2 is None

    def attempt(penalty: Penalty, check: bool = False) -> Solved:
        if method != "gibbs":
            return solver.solve(method, data, penalty, start, stopping, check=check)
        quiet = stopping.inner(1000, 1e-4)
        first = solver.solve(settings.init, data, penalty, start, quiet, check=check)
        if first.unbounded and is_l2_auto:
            return first
        solved = solver.solve(method, data, penalty, first.parameters, stopping)
        return replace(solved, unbounded=first.unbounded)

    penalty = Penalty(settings.l2 or 0.0, settings.l1 or 0.0)
    if settings.l1 is None:
        l1, start = _choose_l1(method, data, settings)
        penalty = replace(penalty, support=start.couplings != 0, chosen_by=l1)
    if penalty.l1 or penalty.l2:
        return penalty, attempt(penalty)

    # Without a penalty there may be no finite estimate. A pair of units can show that at once, and
    # otherwise the fit itself does.
    lacking = data.lacking_pair(penalty.support)
    if is_l2_auto and (lacking or data.n_units > MOST_SMALL_UNITS):
        penalty = replace(penalty, l2=WEAK_L2)
    solved = attempt(penalty, check=not (lacking or penalty.l2))
    unbounded = lacking or solved.unbounded
    if unbounded and is_l2_auto and not penalty.l2:
        penalty = replace(penalty, l2=WEAK_L2)
        solved = attempt(penalty)

    if unbounded:
        verdict = (
            "There may be no finite estimate" if data.has_missing else "No finite estimate exists"
        )
        cause = "never show one of their four states together" if lacking else "avoid some patterns"
        if is_l2_auto:
            remedy = f"The fit uses l2={WEAK_L2:g}, which"
        else:
            remedy = "Give an l2 above 0, or chance"
            solved = replace(solved, unbounded=unbounded)
        warn(
            f"{verdict} without a penalty: {describe(unbounded)} {cause}. {remedy} decides how "
            "large their couplings are."
        )
    elif penalty.l2 and penalty.support is None and data.total < 3 * data.n_units:
        warn(
            f"{data.total:,.6g} rows are too few to tell the couplings of {data.n_units:,} units "
            "from noise. Consider l1='auto', or a larger l2."
        )
    return penalty, solved


def _choose_l1(method: str, data: Dataset, settings: Settings) -> tuple[float, Parameters]:
    solver, l2 = settings.solver, settings.l2 or 0.0
    rough = settings.stopping.inner(100, 0.05 / np.sqrt(max(data.total, 100)))

    def criterion_for(rows: Dataset) -> selection.Criterion:
        return selection.Criterion(
            lambda penalty, start: solver.solve(method, rows, penalty, start, rough),
            rows,
            l2=l2,
            gamma=settings.gamma,
            n_uses=1 if method == "exact" else 2,
        )

    def along_path(criterion: selection.Criterion) -> tuple[float, Parameters]:
        with status("extended BIC", settings.stopping.verbose) as report:
            return selection.choose_l1(criterion, report)

    if method == "exact":
        # Where all units go together, the likelihood's own path takes in indirect edges long before
        # some direct ones. Pseudo-likelihood's path does not, so its network competes.
        criterion = criterion_for(data)
        own, rival = along_path(criterion), _choose_l1("pseudolikelihood", data, settings)
        has_same_edges = np.array_equal(own[1].couplings != 0, rival[1].couplings != 0)
        if has_same_edges or criterion.score(own[1]) <= criterion.score(rival[1]):
            return own
        return rival
    if not data.has_missing:
        return along_path(criterion_for(data))
    # A sparse model fills in the missing values. A dense one would write its noise into them.
    l1, model = 6 * np.sqrt(data.total), Parameters.uncoupled(data.independent_fields())
    for _ in range(2):
        _, completed = solver.fill(data, Penalty(l2, l1), model, rough)
        l1, model = along_path(criterion_for(completed))
    return l1, model


def _warn_of_doubts(method: str, solved: Solved) -> None:
    reason, n_iter = solved.result.stop_reason, solved.result.n_iter
    if reason == "not_mixed":
        warn(
            f"The Gibbs chains had not mixed after {n_iter:,} updates, so the fit is unreliable. "
            "Use method='pseudolikelihood', which needs no sampling."
        )
    elif reason in ("max_iter", "no_progress", "non_finite") and not solved.unbounded:
        warn(f"The {method} fit stopped ({reason}) after {n_iter:,} iterations, before converging.")
    if solved.bias > _MOST_BIAS:
        warn(
            f"The couplings are too strong for method={method!r}, which is off by "
            f"{min(solved.bias, 1):.0%} or more. Use 'exact' or 'pseudolikelihood'."
        )
