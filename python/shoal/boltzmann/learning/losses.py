"""Each inference method's version of -log P(targets | inputs)."""

from collections.abc import Callable
from functools import partial

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.inference import MOST_ENUMERATED_UNITS
from shoal.boltzmann.learning import phases
from shoal.boltzmann.learning.composite import Composite
from shoal.boltzmann.learning.phases import Inferred, Phase, Sums, Variational
from shoal.boltzmann.learning.task import Loss, Rows
from shoal.boltzmann.learning.weights import Layout
from shoal.boltzmann.states import all_spins, state_numbers

# These estimate no log Z whose derivatives are their moments, so L-BFGS cannot use them.
RULE_ONLY = ("gibbs", "linear_response", "hidden_response")
METHODS = ("exact", "composite", "mean_field", "tap", *RULE_ONLY)
MOST_LISTED_OUTPUTS = 16
# Without hidden units, plain enumeration is the faster kernel beyond this.
_MOST_QUICKLY_LISTED = 8
# A rival basin is at least two flips away, so it ends e^6 times less likely.
_MARGIN = 1.5


def one_hot_states(n_classes: int) -> Array:
    return 2 * np.eye(n_classes) - 1


def exact_work(layout: Layout) -> float:
    """Roughly the states that one row's exact loss visits. Infinite past the kernels' limits."""
    n_coupled = layout.n_hidden - layout.n_uncoupled
    if layout.one_of_k and not n_coupled:
        return layout.n_outputs * (1 + layout.n_hidden / 4)
    if _is_listed(layout):
        return 2**layout.n_outputs * (1 + layout.n_hidden / 4)
    n_enumerated = layout.n_hidden if layout.one_of_k else layout.n_units
    if n_enumerated > MOST_ENUMERATED_UNITS:
        return np.inf
    n_calls = 2 * layout.n_outputs if layout.one_of_k else 1
    return n_calls * (2.0**n_enumerated + layout.n_units**2)


def exact_loss(layout: Layout, n_threads: int) -> Loss:
    if exact_work(layout) == np.inf:
        raise ValueError(
            f"inference='exact' enumerates at most {MOST_ENUMERATED_UNITS} units, but the machine "
            f"has {layout.n_hidden} hidden units and {layout.n_outputs} outputs"
        )
    enumerated = Inferred("exact", np.random.default_rng(0), n_threads)
    hidden = enumerated if layout.coupled else phases.uncoupled
    if layout.one_of_k:
        states = one_hot_states(layout.n_outputs)
        if layout.n_uncoupled < layout.n_hidden:
            return partial(_contrast, partial(phases.mixed, states, enumerated), hidden)
        return partial(_listed, states, lambda spins: spins.argmax(axis=1), n_threads)
    if _is_listed(layout):
        return partial(_listed, all_spins(layout.n_outputs), state_numbers, n_threads)
    return partial(_contrast, enumerated, hidden)


def make_loss(
    method: str, solver: str, layout: Layout, rows: Rows, rng: np.random.Generator, n_threads: int
) -> Loss:
    """Every method but "exact" needs a layout without `one_of_k`."""
    if method == "exact":
        return exact_loss(layout, n_threads)
    if method == "composite":
        return Composite.plan(rows, n_threads)
    if solver == "lbfgs":
        return partial(_bounded, Variational(method, int(rng.integers(2**62)), n_threads))
    phase = Inferred(method, rng, n_threads)
    if method == "hidden_response":
        phase = Inferred("linear_response", rng, n_threads, layout.n_hidden)
    return partial(_by_marginals, phase, layout.n_outputs)


def with_margin(loss: Loss) -> Loss:
    """The same loss, with every unit's field turned against its target.

    Mean field sees only the deepest basin, so it finds no error in a rival that is nearly as deep
    as the targets' own. A margin makes learning push such rivals well down.
    """

    def handicapped(targets: Array, couplings: Array, fields: Array, counts: Array) -> Sums:
        fields = fields.copy()
        fields[:, -targets.shape[1] :] -= _MARGIN * targets
        return loss(targets, couplings, fields, counts)

    return handicapped


def _is_listed(layout: Layout) -> bool:
    most = MOST_LISTED_OUTPUTS if layout.n_hidden > 1 else _MOST_QUICKLY_LISTED
    return layout.n_uncoupled == layout.n_hidden and layout.n_outputs <= most


def _contrast(free: Phase, hidden: Phase, targets: Array, *machine: Array) -> Sums:
    return free(*machine) - phases.clamped(hidden, targets, *machine)


def _listed(
    states: Array,
    number: Callable[[Array], Array],
    n_threads: int,
    targets: Array,
    couplings: Array,
    fields: Array,
    counts: Array,
) -> Sums:
    if targets.shape[1] == states.shape[1]:
        return phases.listed(states, n_threads, couplings, fields, counts, number(targets))
    free = partial(phases.listed, states, n_threads)
    return _contrast(free, phases.uncoupled, targets, couplings, fields, counts)


def _bounded(free: Phase, targets: Array, couplings: Array, fields: Array, counts: Array) -> Sums:
    """A loss under 0 means that every start missed the targets' own basin. It counts as 0."""
    sums = _contrast(free, phases.uncoupled, targets, couplings, fields, counts)
    missed = sums.log_partitions < 0
    if not missed.any():
        return sums
    kept = counts * ~missed
    pair_sums = _contrast(free, phases.uncoupled, targets, couplings, fields, kept).pair_sums
    return Sums(sums.log_partitions * ~missed, sums.means * ~missed[:, None], pair_sums)


def _by_marginals(phase: Phase, n_outputs: int, targets: Array, *machine: Array) -> Sums:
    """The rule's update, with the error that the outputs would have if they were independent."""
    sums = _contrast(phase, phase, targets, *machine)
    right = np.maximum(1 - abs(sums.means[:, -n_outputs:]) / 2, np.finfo(float).eps)
    return Sums(-np.log(right).sum(axis=1), sums.means, sums.pair_sums)
