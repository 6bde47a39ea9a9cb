"""Samples that come with a check of their chains, and parallel tempering when it fails."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shoal._checks import Array
from shoal._warnings import warn, warn_unconverged
from shoal.boltzmann.mixing import LEAST_DRAWS, Diagnostics, Run
from shoal.boltzmann.tempering import MOST_UPDATES
from shoal.mrf.parameters.spins import SpinParameters
from shoal.mrf.sample.annealing import Path
from shoal.mrf.sample.distribution import Distribution

_SLOW_TO_TEMPER = 500  # units


@dataclass(frozen=True)
class Plan:
    """None lets the sampler go on to longer runs, or to tempering, until the chains mix."""

    n_samples: int
    n_chains: int = 32
    burn_in: int | None = None
    thin: int | None = None
    tempering: bool | None = None  # Only spins have a kernel for it.


def draw(
    distribution: Distribution,
    plan: Plan,
    rng: np.random.Generator,
    n_threads: int,
    report: Callable[[str], object] = lambda text: None,
) -> tuple[Array, Diagnostics]:
    """Row r is from chain r % n_chains. Warns unless they mix. `report` is told of each attempt."""
    model, base, n_chains = distribution.model, distribution.base, plan.n_chains
    n_kept = -(-plan.n_samples // n_chains)
    stride = -(-LEAST_DRAWS // n_kept)
    n_draws, betas = n_kept * stride, np.ones(1)
    first_burn_in = model.limits.burn_in if plan.burn_in is None else plan.burn_in
    thins = model.limits.thins if plan.thin is None else (plan.thin,)
    may_temper = plan.tempering is None and isinstance(model, SpinParameters)
    modes = (False, True) if may_temper else (bool(plan.tempering),)
    for is_tempered, thin in ((mode, thin) for mode in modes for thin in thins):
        burn_in = first_burn_in * thin // thins[0]
        report(f"{'parallel tempering' if is_tempered else 'plain chains'}, thin={thin * stride}")
        if is_tempered and isinstance(model, SpinParameters):
            if thin == thins[0]:
                betas = Path.pilot(model, base, rng, n_threads).temperatures.ladder()
            elif (n_draws * thin + burn_in) * n_chains * len(betas) * len(base) > MOST_UPDATES:
                break
            rows, _ = model.temper(base, betas, n_chains, n_draws, burn_in, thin, rng, n_threads)
        else:
            starts = model.dispersed_states(base, n_chains, rng)
            rows = model.run_chains(starts, n_draws, burn_in, thin, rng, n_threads)
        run, run_thin = Run(rows, model.log_weights(rows), n_chains), thin
        if run.is_mixed:
            break
        if may_temper and not is_tempered and thin == thins[0] and len(base) >= _SLOW_TO_TEMPER:
            warn(
                "The chains have not mixed, so sampling goes on with longer runs, and then with "
                f"parallel tempering. For {len(base):,} units that may take many minutes. "
                "sample(tempering=False) rules it out, and the model's verbose shows the progress."
            )
    rows, diagnostics = run.thinned(
        plan.n_samples, stride, thin=run_thin, n_temperatures=len(betas)
    )
    if not diagnostics.mixed:
        advice = "sample(tempering=True)" if plan.tempering is False else "a larger thin in sample"
        warn_unconverged(
            f"The model's samples are unreliable, as the chains are {diagnostics}."
            + (f" Try {advice}." if isinstance(model, SpinParameters) else "")
        )
    return rows, diagnostics
