"""Each inference method's version of -log P(targets | inputs)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias
from uuid import uuid4

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.inference import MOST_ENUMERATED_UNITS
from shoal.boltzmann.learning import phases
from shoal.boltzmann.learning.composite import Composite
from shoal.boltzmann.learning.phases import Inferred, Phase, Sums, Variational
from shoal.boltzmann.learning.weights import Layout
from shoal.boltzmann.states import all_spins, state_numbers
from shoal.rows.base import Block

# Takes the targets and then a phase's arguments. Gives each row's loss, with its derivatives.
RowLoss: TypeAlias = Callable[[Array, Array, Array, Array], Sums]

# These estimate no log Z whose derivatives are their moments, so L-BFGS cannot use them.
RULE_ONLY = ("gibbs", "linear_response", "hidden_response")
METHODS = ("exact", "composite", "mean_field", "tap", *RULE_ONLY)
MOST_LISTED_OUTPUTS = 16
# Without hidden units, plain enumeration is the faster kernel beyond this.
_MOST_QUICKLY_LISTED = 8
# Another basin is at least two flips away, so it ends e^6 times less likely.
_MARGIN = 1.5


@dataclass(frozen=True)
class Inference:
    """A method, with all that it needs to compute the loss on any block, in any process.

    Every method but "exact" needs a layout without `one_of_k`.
    """

    method: str
    solver: str
    layout: Layout
    composite: Composite | None = None
    seed: int = 0  # of the restarts of mean field and TAP, which L-BFGS needs to stay the same
    has_margin: bool = False
    # Names this object's loss in a block's cache. Unlike `id`, it survives being pickled.
    _key: int = field(default_factory=lambda: uuid4().int, init=False, repr=False)

    @classmethod
    def plan(
        cls, method: str, solver: str, layout: Layout, block: Block, rng: np.random.Generator
    ) -> "Inference":
        """`block` holds typical rows."""
        if method == "composite":
            return cls(method, solver, layout, composite=Composite.plan(block))
        if method != "exact" and solver == "lbfgs":
            return cls(method, solver, layout, seed=int(rng.integers(2**62)))
        return cls(method, solver, layout)

    @property
    def is_random(self) -> bool:
        """Whether each evaluation draws fresh random numbers."""
        return self.solver == "gradient" and self.method not in ("exact", "composite")

    def loss_for(self, block: Block, rng: np.random.Generator | None) -> RowLoss:
        """`rng` is for a method that `is_random`, and None for any other."""
        if rng is None:
            return block.cached(self._key, lambda: self._fixed_loss(block.n_threads))
        if self.method == "hidden_response":
            phase = Inferred("linear_response", rng, block.n_threads, self.layout.n_hidden)
        else:
            phase = Inferred(self.method, rng, block.n_threads)
        return partial(_by_marginals, phase, self.layout.n_outputs)

    def _fixed_loss(self, n_threads: int) -> RowLoss:
        if self.method == "exact":
            return _exact_loss(self.layout, n_threads)
        if self.composite:
            return replace(self.composite, n_threads=n_threads)
        loss = partial(_bounded, Variational(self.method, self.seed, n_threads))
        return _with_margin(loss) if self.has_margin else loss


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


def _exact_loss(layout: Layout, n_threads: int) -> RowLoss:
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


def _with_margin(loss: RowLoss) -> RowLoss:
    """The same loss, with every unit's field turned against its target.

    Mean field sees only the deepest basin, so it finds no error in another that is nearly as deep
    as the targets' own. A margin makes learning push such basins well down.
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
    *machine: Array,
) -> Sums:
    """`number` finds each row's targets among the `states`."""
    free = partial(phases.listed, states, n_threads)
    if targets.shape[1] == states.shape[1]:
        couplings, fields, counts = machine
        return free(couplings, fields, counts, number(targets))
    return _contrast(free, phases.uncoupled, targets, *machine)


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
