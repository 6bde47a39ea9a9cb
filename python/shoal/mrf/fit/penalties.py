"""Settles each penalty that is "auto", fits with them, and warns of what the data cannot tell."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from shoal._warnings import warn_unconverged
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.fit.problem import Problem
from shoal.mrf.fit.selection import choose_l1
from shoal.mrf.fit.settings import Settings
from shoal.mrf.fit.solution import Penalty, Solved

# l2="auto" tries no penalty first, up to this many units.
MOST_SMALL_UNITS = 24
# A standard normal prior on each coupling.
WEAK_L2 = 1.0


@dataclass(frozen=True)
class Penalised:
    penalty: Penalty
    solved: Solved
    unbounded: tuple[int, ...] = ()  # the units that have no finite estimate without a penalty
    is_lacking: bool = False  # whether they are a pair that never shows one of its states


def fit_penalised(method: str, problem: Problem, settings: Settings) -> Penalised:
    start, is_l2_auto = problem.uncoupled, settings.l2 is None
    penalty = Penalty(settings.l2 or 0.0, settings.l1 or 0.0)
    if settings.l1 is None:
        l1, start = choose_l1(method, problem, settings)
        penalty = replace(penalty, support=start.edges, chosen_by=l1)
    if penalty.l1 or penalty.l2:
        return Penalised(penalty, problem.solve(method, penalty, start, settings.stopping))

    # Without a penalty there may be no finite estimate. A pair of units can show that at once, and
    # otherwise the fit itself does.
    lacking = problem.lacking_pair(penalty.support)
    if is_l2_auto and (lacking or problem.data.n_units > MOST_SMALL_UNITS):
        penalty = replace(penalty, l2=WEAK_L2)
    check = not (lacking or penalty.l2)
    solved = problem.solve(method, penalty, start, settings.stopping, check=check)
    unbounded = lacking or solved.unbounded
    if unbounded and not is_l2_auto:
        solved = replace(solved, unbounded=unbounded)
    elif unbounded and not penalty.l2:
        penalty = replace(penalty, l2=WEAK_L2)
        solved = problem.solve(method, penalty, start, settings.stopping)
    return Penalised(penalty, solved, unbounded, bool(lacking))


def warn_of_few_rows(
    fit: Penalised, data: Dataset, settings: Settings, describe: Callable[[Iterable[int]], str]
) -> None:
    """`describe` names some of the data's units."""
    has_defaults = settings.l2 is None and settings.l1 == 0
    if fit.unbounded:
        verdict = "No finite estimate exists"
        if data.has_missing:
            verdict = "There may be no finite estimate"
        cause = "avoid some patterns"
        if fit.is_lacking:
            cause = "never show one of their four states together"
        remedy = "Give an l2 above 0, or chance"
        if settings.l2 is None:
            remedy = f"The fit uses l2={WEAK_L2:g}, which"
        warn_unconverged(
            f"{verdict} without a penalty: {describe(fit.unbounded)} {cause}. {remedy} decides "
            "how large their couplings are."
        )
    elif has_defaults and fit.penalty.l2 and data.total < 3 * data.n_units:
        warn_unconverged(
            f"{data.total:,.6g} rows are too few to tell the couplings of {data.n_units:,} units "
            "from noise. Consider l1='auto', or a larger l2."
        )
