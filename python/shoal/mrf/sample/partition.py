"""log Z of a large model, by annealed importance sampling.

Annealing can miss a mode altogether and still seem precise. Fits to sparse spikes often have such a
mode, with most units on. Mean field looks for one, and a second path then anneals towards it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr, logsumexp, softmax

from shoal._checks import Array
from shoal.mrf.parameters.joint import JointParameters
from shoal.mrf.parameters.layout import NEVER
from shoal.mrf.sample.annealing import Path

_N_CHAINS, _FIRST_STEPS, _MOST_UPDATES = 128, 128, 2**30
# A mode whose bound is this far below the estimate is not worth a path.
_NEGLIGIBLE = 10


class Estimate(NamedTuple):
    """The standard error is that of the computation, and is 0 for an exact value."""

    value: float
    standard_error: float


def estimate(path: Path, rng: np.random.Generator, n_threads: int) -> tuple[Estimate, str]:
    """Slows down until the error is small and two runs agree. Also says what is in doubt."""
    model, n, paths = path.model, path.model.n_units, [path]
    whole, (modes, bounds) = model.blank(), _mean_fields(model, path.base, rng)
    logs, states, _ = path.run(whole, _N_CHAINS, _FIRST_STEPS, rng, n_threads)
    scores = model.scores(states)
    centres = scores.mean(axis=0, keepdims=True)
    for chances, bound in zip(modes, bounds, strict=True):
        mode = (chances * model.level_scores).sum(axis=1)
        is_missed = not _nearest(scores, np.vstack([centres[0], mode])).any()
        is_new = (np.abs(centres - mode).max(axis=1) > 1).all()
        if is_missed and is_new and bound > logs.max() - _NEGLIGIBLE and len(paths) < 3:
            # Every level keeps some chance, so that the path can reach it.
            base = np.where(model.is_taken, np.log(chances + 0.005), NEVER)
            paths.append(Path.pilot(model, base, rng, n_threads))
            centres = np.vstack([centres, mode])

    n_steps, last = _FIRST_STEPS, Estimate(np.inf, 0.0)
    while True:
        # Each path answers for the states nearest its own centre, which keeps the sum unbiased.
        runs = [each.run(whole, _N_CHAINS, n_steps, rng, n_threads) for each in paths]
        owners = [_nearest(model.scores(ends), centres) for _, ends, _ in runs]
        logs = np.array([np.where(owners[k] == k, run[0], -np.inf) for k, run in enumerate(runs)])
        value = float(logsumexp(logs) - np.log(_N_CHAINS))
        error = float(np.sqrt(np.exp(logs - value).var(axis=1, ddof=1).sum() / _N_CHAINS))
        slack, doubt = 1e-9 * (1 + abs(value)), ""
        if value + 4 * error + slack < bounds[0]:
            doubt = f"mean field shows that it is at least {bounds[0]:.6g}"
        elif error > 0.25:
            doubt = "a few chains hold most of the weight"
        elif abs(value - last.value) > 3 * np.hypot(error, last.standard_error) + slack:
            doubt = f"a faster annealing gave {last.value:.6g}"
        last, n_steps = Estimate(value, error), 3 * n_steps
        is_precise = not doubt and error <= max(0.02, 1e-4 * n)
        if is_precise or (n_steps > 500 and _N_CHAINS * n_steps * max(n, 200) > _MOST_UPDATES):
            return last, doubt


def _mean_fields(
    model: JointParameters, base: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The levels' probabilities that mean field reaches from dispersed starts, best first.

    Each comes with its lower bound on log Z.
    """
    if model.potential is not None:  # Its wall leaves no mode far from the data.
        return softmax(base, axis=1)[None], np.array([-np.inf])
    chances = (model.dispersed_states(base, 16, rng)[..., None] == model.codes).astype(float)
    for _ in range(100):
        chances += (model.conditionals((chances * model.level_scores).sum(axis=2)) - chances) / 4
    means = (chances * model.level_scores).sum(axis=2)
    own = (chances * model.thresholds + entr(chances)).sum(axis=(1, 2))
    bounds = own + ((means @ model.couplings) * means).sum(axis=1) / 2
    order = np.argsort(-bounds)
    return chances[order], bounds[order]


def _nearest(states: Array, centres: Array) -> Array:
    return (states @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
