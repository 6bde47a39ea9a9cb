"""The L-BFGS driver."""

import math
from collections.abc import Callable
from dataclasses import astuple, replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from shoal._checks import Array, check_finite, check_integer, check_number
from shoal.optimize import orthant
from shoal.optimize.curvature import Curvature
from shoal.optimize.history import Callback, Result, Stopping, recording
from shoal.optimize.journal import Journal, RunState
from shoal.optimize.line_search import Trial, search

Objective: TypeAlias = Callable[[Array], tuple[float, Array]]

# Two functions, which save and restore whatever else changes during a run.
Companion: TypeAlias = tuple[Callable[[], object], Callable[..., object]]

# Iterations over which progress is judged.
WINDOW = 10


def minimize(
    objective: Objective,
    x0: ArrayLike,
    *,
    l1: ArrayLike | None = None,
    scaled: bool = False,
    max_iter: int = 1000,
    tol: float = 1e-5,
    loss_tol: float = 0.0,
    memory: int = 20,
    observe: Callable[[int, Array], object] | None = None,
    companion: Companion | None = None,
    callback: Callback | None = None,
    is_done: Callback | None = None,
    verbose: bool = False,
    journal: Journal | None = None,
) -> Result:
    """Minimises a smooth function by L-BFGS, with an optional L1 penalty.

    Parameters
    ----------
    objective : callable
        `objective(x)` returns the loss and its gradient. The loss's rounding noise is judged from
        the gradient's dtype.
    x0 : array-like of shape (n,)
        The start. The vectors are float32 if it is, and float64 otherwise.
    l1 : float or array-like of shape (n,), optional
        Adds `l1 * abs(x)` to the loss, which gives exact zeros.
    scaled : bool, default False
        Says that the curvature is about 1, so the first step is minus the gradient, and not of
        length 1.
    max_iter : int, default 1000
        The most iterations. Evaluations are not capped.
    tol : float, default 1e-5
        The run ends when no entry of the gradient exceeds this.
    loss_tol : float, default 0
        It also ends when ten iterations lower the loss by less than this share of its size.
    memory : int, default 20
        How many pairs of a step and a change of gradient are kept, from 1 to 1000.
    observe : callable, optional
        `observe(iteration, x)` is called before each step is recorded, and must not write on x. If
        it has changed the objective, it returns true. The point is then evaluated again, and the
        pairs are kept.
    companion : pair of callables, optional
        They save and restore, for the `journal`, whatever `objective`, `observe` and `callback`
        change.
    callback : callable, optional
        Gets each `Step` after the start. A true result stops the run, which goes on if it is
        resumed.
    is_done : callable, optional
        Like `callback`, but a resumed run stays stopped. It must change nothing.
    verbose : bool, default False
        Draws a progress bar.
    journal : Journal, optional
        The open checkpoint of the fit that this run belongs to.

    Returns
    -------
    Result
        The last point, its loss and gradient, and why the run ended.

    Raises
    ------
    ValueError
        If an argument is invalid, `objective` returns the wrong shapes, or it is not finite at
        `x0`.

    References
    ----------
    The pairs are held in the compact form of Byrd, Nocedal and Schnabel. The L1 penalty follows
    Andrew and Gao's orthant-wise method.

    Examples
    --------
    >>> result = minimize(lambda x: (((x - 3) ** 2).sum(), 2 * (x - 3)), [0.0, 1.0])
    >>> result.x.round(3).tolist(), result.stop_reason
    ([3.0, 3.0], 'gradient')
    """
    max_iter = check_integer("max_iter", max_iter, 0)
    tol, loss_tol = check_number("tol", tol), check_number("loss_tol", loss_tol)
    x = check_finite("x0", x0).astype(np.float32 if np.asarray(x0).dtype == np.float32 else float)
    if x.ndim != 1 or x.size == 0:
        raise ValueError(f"x0 must be a non-empty vector, but has shape {x.shape}")
    weights = None if l1 is None else check_finite("l1", l1).astype(x.dtype)
    if weights is not None and (weights.shape not in ((), x.shape) or weights.min() < 0):
        raise ValueError("l1 must be a number of at least 0, or one such for each entry of x0")
    run = _Run(objective, x, check_integer("memory", memory, 1, 1000), weights, scaled)

    companion = companion or (lambda: None, lambda state: None)
    save_companion = companion[0]
    stopping = Stopping(max_iter, tol, callback, verbose)

    with recording(stopping) as recorder:
        history, reason = recorder.history, None

        def state() -> RunState:
            is_over = reason is not None and (reason != "callback" or has_finished())
            return [reason, run.state(is_over), recorder.state(), save_companion()]

        def has_finished() -> bool:
            return bool(is_done and history[-1].iteration and is_done(history[-1]))

        def stop_or_advance() -> str | None:
            loss = run.point.loss
            fall = history[-1 - WINDOW].loss - loss if len(history) > WINDOW else math.inf
            if has_finished():
                return "callback"
            if history[-1].gradient_norm <= tol:
                return "gradient"
            if loss_tol and fall < loss_tol * abs(loss):
                return "loss"
            if history[-1].iteration == max_iter:
                return "max_iter"
            return run.advance(history[-1].gradient_norm)

        if journal and (saved := _resume(journal, run, companion)):
            reason, _, steps, _ = saved
            recorder.restore(steps)
            if reason == "callback":
                reason = stop_or_advance()
                journal.offer(state, is_final=reason is not None)
        while reason is None:
            if observe and observe(len(history), run.point.x):
                run.measure_again()
            asked_to_stop = recorder.add(run.point.loss, run.point.gradient, run.n_evaluations)
            reason = "callback" if asked_to_stop else stop_or_advance()
            if journal:
                journal.offer(state, is_final=reason is not None)
    point = run.point
    return Result(point.x, point.loss, point.gradient, reason, run.n_evaluations, history)


def _resume(journal: Journal, run: "_Run", companion: Companion) -> RunState | None:
    """Restores the run and its companion, and returns the saved state, if there is one that fits.

    A later release may search in another order. The saved state then belongs to another objective,
    which shows in the loss at the saved point.
    """
    saved = journal.begin(run.point.x)
    if saved is None:
        return None
    _, run_state, _, companion_state = saved
    save, restore = companion
    untouched = save()
    restore(companion_state)
    if run.restore(run_state):
        return saved
    restore(untouched)
    journal.leave_path()
    return None


class _Run:
    """The current point and what has been learned on the way to it."""

    def __init__(
        self, objective: Objective, x: Array, memory: int, l1: Array | None, scaled: bool
    ) -> None:
        self._objective, self._l1, self._scaled = objective, l1, scaled
        self._curvature = Curvature(memory, x)
        self._precision = float(np.finfo(x.dtype).eps)
        self.n_evaluations = 0
        self.point = self._evaluate(x, np.zeros_like(x), 0.0)
        if self.point.loss == math.inf:
            raise ValueError("the objective's loss or gradient is not finite at the starting point")
        self._best_loss = self._best_norm = math.inf
        self._n_idle = 0

    def state(self, is_over: bool) -> RunState:
        """A run that is over keeps only its point, as a search may leave dozens of them."""
        point = self.point
        if is_over:
            self._curvature.clear()
            point = replace(point, gradient=np.zeros(0))
        counts = self.n_evaluations, self._n_idle, self._best_loss, self._best_norm, self._precision
        return [astuple(point), counts, self._curvature.state()]

    def restore(self, state: RunState) -> bool:
        """Returns false, and changes nothing, if the saved loss is not this objective's."""
        point_fields, counts, curvature = state
        point = Trial(*point_fields)
        now = self._evaluate(point.x, np.zeros_like(point.x), 0.0)
        self.n_evaluations -= 1
        # Another kind of processor rounds differently.
        if not abs(now.loss - point.loss) <= 1e-4 * abs(point.loss) + 1e-6 * abs(self.point.loss):
            return False
        self.point = point if point.gradient.size else replace(point, gradient=now.gradient)
        self.n_evaluations, self._n_idle, self._best_loss, self._best_norm, self._precision = counts
        self._curvature.restore(curvature)
        return True

    def measure_again(self) -> None:
        self.point = self._evaluate(self.point.x, np.zeros_like(self.point.x), 0.0)
        self._best_loss = self._best_norm = math.inf

    def advance(self, gradient_norm: float) -> str | None:
        """Takes one step, or returns why it cannot."""
        point = self.point
        # Steps within the noise may raise the loss, so they could go on for ever.
        improved = point.loss < self._best_loss or gradient_norm < self._best_norm
        self._n_idle = 0 if improved else self._n_idle + 1
        self._best_loss = min(self._best_loss, point.loss)
        self._best_norm = min(self._best_norm, gradient_norm)
        if self._n_idle == WINDOW:
            return "no_progress"

        found = point
        if self._curvature:
            with np.errstate(all="ignore"):
                direction = self._curvature.direction(point.gradient)
            found, _ = self._search(direction)
        if found is point:
            self._curvature.clear()
            downhill = -point.gradient / gradient_norm
            downhill = -point.gradient if self._scaled else downhill / np.linalg.norm(downhill)
            found, met_non_finite = self._search(downhill)
            if found is point:
                return "non_finite" if met_non_finite else "no_progress"
        with np.errstate(all="ignore"):
            self._curvature.add(found.x - point.x, found.gradient - point.gradient)
        self.point = found
        return None

    def _search(self, direction: Array) -> tuple[Trial, bool]:
        if self._l1 is not None:
            # An entry at zero may leave it only downhill.
            direction *= (self.point.x != 0) | (direction * self.point.gradient < 0)
        with np.errstate(all="ignore"):
            start = replace(self.point, step=0.0, slope=float(self.point.gradient @ direction))
        if not -math.inf < start.slope < 0:
            return self.point, False
        noise = 4 * self._precision * abs(start.loss)
        if self._l1 is not None:
            at = partial(self._evaluate, direction=direction, step=0.0)
            return orthant.search(at, self.point, direction, self._l1, noise), False
        found, met_non_finite = search(
            partial(self._evaluate, start.x, direction), start, 1.0, noise
        )
        return self.point if found is start else found, met_non_finite

    def _evaluate(self, origin: Array, direction: Array, step: float) -> Trial:
        with np.errstate(all="ignore"):  # A trial step may overflow, here or in the objective.
            x = origin + step * direction
            answer = self._objective(x.copy())  # The objective may write on its argument.
            if not isinstance(answer, tuple | list) or len(answer) != 2 or np.ndim(answer[0]):
                raise ValueError("objective must return a pair: one number, and the gradient")
            loss, raw = answer
            self.n_evaluations += 1
            gradient = np.array(raw, dtype=x.dtype)  # The objective may reuse its array.
            if gradient.shape != x.shape:
                raise ValueError(f"the gradient has shape {gradient.shape}, but x has {x.shape}")
            if self._l1 is not None:
                loss = loss + np.sum(self._l1 * abs(x), dtype=float)
                gradient = orthant.steepest_gradient(x, gradient, self._l1)
            slope = float(gradient @ direction)
        if getattr(raw, "dtype", None) == np.float32:
            self._precision = float(np.finfo(np.float32).eps)
        finite = math.isfinite(loss) and math.isfinite(slope)
        return Trial(step, float(loss) if finite else math.inf, slope, x, gradient)
