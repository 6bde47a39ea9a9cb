"""Samples that come with a check of their chains, and parallel tempering when it fails."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal._warnings import warn
from shoal.boltzmann.inference import Chains
from shoal.mrf.parameters import Parameters
from shoal.mrf.sampling.annealing import Path
from shoal.mrf.sampling.mixing import LEAST_DRAWS, Diagnostics, Run

_SLOWER = 8
# A second, slower run of tempering is tried if it takes at most this many updates.
_MOST_UPDATES = 2**29
_SLOW_TO_TEMPER = 500  # units


@dataclass(frozen=True)
class Plan:
    """None lets the sampler go on to longer runs, or to tempering, until the chains mix."""

    n_samples: int
    n_chains: int = 32
    burn_in: int = 500
    thin: int | None = None
    tempering: bool | None = None


def scattered_starts(base: Array, n_chains: int, rng: np.random.Generator) -> Array:
    """Half are typical of the base. The others run from all units off to all on."""
    means = np.tile(np.tanh(base), (n_chains, 1))
    means[1::2] = np.linspace(-1, 1, n_chains // 2)[:, None]
    return np.where(rng.uniform(-1, 1, means.shape) < means, 1, -1)


def run_chains(model: Parameters, chains: Chains, n_threads: int) -> Array:
    """Plain Gibbs chains from `chains.initial`, which holds spins. Row r is from chain r % n."""
    assert chains.initial is not None
    if model.potential is None:
        return model.machine().sample(
            chains.n_samples,
            burn_in=chains.burn_in,
            thin=chains.thin,
            initial=chains.initial,
            random_state=chains.rng,
            n_threads=n_threads,
        )
    rows = np.empty((chains.n_samples, len(model.fields)), np.int8)
    n_draws, seed = chains.n_samples // chains.n_chains, chains.rng.integers(2**62)
    plan = core.ChainPlan(chains.burn_in, n_draws, chains.thin, seed)
    core.run_chains(model.native(), plan, chains.initial.astype(np.int8), rows, n_threads)
    return rows


def draw(
    model: Parameters,
    base: Array,
    plan: Plan,
    rng: np.random.Generator,
    n_threads: int,
    report: Callable[[str], object] = lambda text: None,
) -> tuple[Array, Diagnostics]:
    """`report` is told of each new attempt."""
    n_kept = -(-plan.n_samples // plan.n_chains)
    stride = -(-LEAST_DRAWS // n_kept)
    n_rows, betas = n_kept * stride * plan.n_chains, np.ones(1)
    thins = (1, _SLOWER) if plan.thin is None else (plan.thin,)
    modes = (False, True) if plan.tempering is None else (plan.tempering,)
    for is_tempered, thin in ((mode, thin) for mode in modes for thin in thins):
        burn_in = plan.burn_in * thin // thins[0]
        report(f"{'parallel tempering' if is_tempered else 'plain chains'}, thin={thin * stride}")
        if not is_tempered:
            starts = scattered_starts(base, plan.n_chains, rng)
            chains = Chains(n_rows, plan.n_chains, burn_in, thin, rng, starts)
            rows = run_chains(model, chains, n_threads)
        else:
            if thin == thins[0]:
                path = Path.scout(model, base, rng, n_threads)
                betas = path.spaced(int(1.25 * path.distances[-1]) + 1)
            elif (n_rows * thin + burn_in * plan.n_chains) * betas.size * base.size > _MOST_UPDATES:
                break
            ladder = core.Path(base, betas, rng.integers(2**62))
            rows = np.empty((n_rows, len(base)), np.int8)
            core.temper(
                model.native(),
                ladder,
                n_chains=plan.n_chains,
                burn_in=burn_in,
                thin=thin,
                samples=rows,
                n_threads=n_threads,
            )
        run = Run(rows, model.log_weights(rows), plan.n_chains)
        run_thin = thin
        if run.is_mixed:
            break
        is_first_attempt = not is_tempered and thin == thins[0]
        if is_first_attempt and plan.tempering is None and len(base) >= _SLOW_TO_TEMPER:
            warn(
                "The chains have not mixed, so sampling goes on with longer runs, and then with "
                f"parallel tempering. For {len(base):,} units that may take many minutes. "
                "sample(tempering=False) rules it out, and the model's verbose shows the progress.",
                UserWarning,
            )
    return run.thinned(plan.n_samples, stride, thin=run_thin, n_temperatures=len(betas))
