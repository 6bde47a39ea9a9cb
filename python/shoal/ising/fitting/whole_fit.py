"""A whole fit: sets constant units aside, settles each "auto", and warns of what is unsure."""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal._progress import status
from shoal._warnings import warn
from shoal.ising.columns import Columns
from shoal.ising.fitting import exact, selection
from shoal.ising.fitting.methods import Solver
from shoal.ising.observations import Observations
from shoal.ising.parameters import Parameters, Penalty, Solved
from shoal.optimize.history import Stopping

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


@dataclass(frozen=True)
class Fit:
    method: str
    penalty: Penalty
    solved: Solved  # of the units that vary
    varying: Array
    independent: Array  # every unit's field with no couplings

    def widened(self, part: Parameters, others: Parameters) -> Parameters:
        """`others`, with `part` written over the units that vary."""
        others.fields[self.varying] = part.fields
        others.couplings[np.ix_(self.varying, self.varying)] = part.couplings
        return others

    @property
    def parameters(self) -> Parameters:
        return self.widened(self.solved.parameters, Parameters.uncoupled(self.independent.copy()))


def informative(data: Observations, units: Array) -> Observations:
    """These units alone, without the rows that say nothing of them."""
    if len(units) < data.n_units:
        data = data.only(units)
    return data.select(data.n_gaps < len(units)) if data.n_gaps.max() == len(units) else data


def run(whole: Observations, settings: Settings, columns: Columns) -> Fit:
    highest, lowest = whole.spins.max(axis=0), whole.spins.min(axis=0)
    if (is_empty := (highest == 0) & (lowest == 0)).any():
        raise ValueError(f"S has no values in {columns.describe(np.flatnonzero(is_empty))}")
    is_varying = (highest > 0) & (lowest < 0)
    varying = np.flatnonzero(is_varying)
    data = informative(whole, varying) if len(varying) else whole
    if settings.method == "exact" or (settings.method, settings.init) == ("gibbs", "exact"):
        exact.check_size(data)
    if not is_varying.all():
        warn(
            f"S is constant in {columns.describe(np.flatnonzero(~is_varying))}, where no finite "
            "estimate exists. Such a unit gets no couplings, and the field that half a row of its "
            "other value would give."
        )
    is_small = data.n_units <= MOST_SMALL_UNITS and exact.n_states(data) <= _MOST_AUTO_STATES
    method = settings.method or ("exact" if is_small else "pseudolikelihood")
    penalty, solved = Penalty(), Solved.at_once(Parameters.uncoupled(np.empty(0)))
    if len(varying):
        names = replace(columns, names=tuple(columns.names[unit] for unit in varying))
        penalty, solved = _fit(method, data, settings, names)
        _report(method, solved)
    return Fit(method, penalty, solved, varying, whole.independent_fields())


def _fit(
    method: str, data: Observations, settings: Settings, columns: Columns
) -> tuple[Penalty, Solved]:
    solver, stopping = settings.solver, settings.stopping
    start = Parameters.uncoupled(data.independent_fields())

    def attempt(penalty: Penalty, check: bool = False) -> Solved:
        if method != "gibbs":
            return solver.solve(method, data, penalty, start, stopping, check=check)
        quiet = Stopping(1000, 1e-4)
        first = solver.solve(settings.init, data, penalty, start, quiet, check=check)
        if first.unbounded and settings.l2 is None:
            return first
        solved = solver.solve(method, data, penalty, first.parameters, stopping)
        return replace(solved, unbounded=first.unbounded)

    penalty = Penalty(settings.l2 or 0.0, settings.l1 or 0.0)
    if settings.l1 is None:
        l1, start = _choose_l1(method, data, settings)
        penalty = replace(penalty, support=start.couplings != 0, chosen_by=l1)
    if penalty.l1 or penalty.l2:
        return penalty, attempt(penalty)

    units, is_auto = data.lacking_pair(penalty.support), settings.l2 is None
    cause = "never show one of their four states together" if units else "avoid some patterns"
    if is_auto and (units or data.n_units > MOST_SMALL_UNITS):
        penalty = replace(penalty, l2=WEAK_L2)
    solved = attempt(penalty, check=not (units or penalty.l2))
    if (units := units or solved.unbounded) and is_auto and not penalty.l2:
        solved = attempt(penalty := replace(penalty, l2=WEAK_L2))
    if units:
        solved = solved if is_auto else replace(solved, unbounded=units)
        verdict = "There may be no finite estimate" if data.n_gaps.any() else "No finite estimate"
        remedy = (
            f"The fit uses l2={WEAK_L2:g}, which" if is_auto else "Give an l2 above 0, or chance"
        )
        warn(
            f"{verdict}{'' if data.n_gaps.any() else ' exists'} without a penalty: "
            f"{columns.describe(units)} {cause}. {remedy} decides how large their couplings are."
        )
    elif penalty.l2 and penalty.support is None and data.total < 3 * data.n_units:
        warn(
            f"{data.total:,.6g} rows are too few to tell the couplings of {data.n_units:,} units "
            "from noise. Consider l1='auto', or a larger l2."
        )
    return penalty, solved


def _choose_l1(method: str, data: Observations, settings: Settings) -> tuple[float, Parameters]:
    solver, l2 = settings.solver, settings.l2 or 0.0
    rough = Stopping(100, 0.05 / np.sqrt(max(data.total, 100)))
    n_uses = 1 if method == "exact" else 2

    def along_path(rows: Observations) -> tuple[float, Parameters]:
        with status("extended BIC", settings.stopping.verbose) as report:
            return selection.choose_l1(
                lambda penalty, start: solver.solve(method, rows, penalty, start, rough),
                rows,
                l2,
                settings.gamma,
                n_uses,
                report,
            )

    if method == "exact" or not data.n_gaps.any():
        return along_path(data)
    # Gaps are filled under a sparse model, since a dense one would write its noise into them.
    l1, model = 6 * np.sqrt(data.total), Parameters.uncoupled(data.independent_fields())
    for _ in range(2):
        l1, model = along_path(solver.fill(data, Penalty(l2, l1), model, rough)[1])
    return l1, model


def _report(method: str, solved: Solved) -> None:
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
