"""L-BFGS's memory: recent steps and gradient changes, as an inverse Hessian."""

import numpy as np

from shoal._checks import Array
from shoal.optimize.journal import RunState


class Curvature:
    """Uses the compact form of Byrd, Nocedal and Schnabel.

    The two-loop recursion makes four NumPy calls for each pair. This makes three matrix-vector
    products an iteration, whatever the number of pairs.
    """

    def __init__(self, memory: int, like: Array) -> None:
        self._pairs = np.empty((memory, 2, like.size), like.dtype)  # a ring of (s, y)
        self._order: list[int] = []  # its used places, oldest first
        self._sy = np.zeros((memory, memory))  # s_i . y_j, where i is no newer than j
        self._yy = np.zeros((memory, memory))

    def __len__(self) -> int:
        return len(self._order)

    def state(self) -> RunState:
        # Even an empty view would keep the whole ring in memory, long after its run has ended.
        pairs = self._used() if self._order else self._used().copy()
        return [pairs, self._order, self._sy, self._yy]

    def restore(self, state: RunState) -> None:
        used, self._order, self._sy, self._yy = state
        self._used()[:] = used

    def clear(self) -> None:
        self._order.clear()

    def add(self, step: Array, change: Array) -> None:
        """Keeps a pair, unless rounding has left it without positive curvature."""
        limits = np.finfo(step.dtype)
        sy, yy, ss = float(step @ change), float(change @ change), float(step @ step)
        least = float(limits.tiny / limits.eps)
        if not (min(sy, yy) > least and sy > float(limits.eps) * np.sqrt(ss * yy)):
            return
        place = self._order.pop(0) if len(self) == len(self._pairs) else len(self)
        self._order.append(place)
        self._pairs[place, 0], self._pairs[place, 1] = step, change
        with_steps, with_changes = self._project(change)
        self._sy[: len(self), place] = with_steps
        self._yy[: len(self), place] = self._yy[place, : len(self)] = with_changes
        self._sy[place, place] = sy

    def direction(self, gradient: Array) -> Array:
        """Minus the inverse Hessian times the gradient. There must be a pair."""
        order = np.array(self._order)
        sy, yy = np.triu(self._sy[order][:, order]), self._yy[order][:, order]
        sg, yg = self._project(gradient)[:, order]
        scale = float(sy[-1, -1] / yy[-1, -1])
        alpha = np.linalg.solve(sy, sg)
        # Reversed, the lower triangle is an upper one, which LU solves without pivoting.
        right = sy.diagonal() * alpha + scale * (yy @ alpha - yg)
        beta = np.linalg.solve(sy.T[::-1, ::-1], right[::-1])[::-1]
        weights = np.empty((len(self), 2), gradient.dtype)
        weights[order, 0], weights[order, 1] = -beta, scale * alpha
        return weights.ravel() @ self._used() - scale * gradient

    def _used(self) -> Array:
        return self._pairs[: len(self)].reshape(2 * len(self), self._pairs.shape[2])

    def _project(self, vector: Array) -> Array:
        """Its products with the steps, and with the changes."""
        return (self._used() @ vector).astype(np.float64).reshape(-1, 2).T
