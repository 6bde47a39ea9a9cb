"""One block of rows on a graphics card, with the methods of `PerturbedRows`."""

from collections.abc import Iterator
from dataclasses import astuple
from functools import cache

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal._slices import row_slices
from shoal.fourier.kernels.passes import Targets
from shoal.fourier.kernels.perturbed import Perturbation, PerturbedRows
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network, Shape
from shoal.gpu.device import Device, open_device, refuse, self_check_failure
from shoal.gpu.network import Epoch, Head, Moves, NetworkRows, Sizes
from shoal.losses import CrossEntropy, Loss, Squared, SquaredOnClasses
from shoal.tables.frames import Matrix

_HEADS = {
    Squared: Head.SQUARED,
    SquaredOnClasses: Head.SQUARED_ON_CLASSES,
    CrossEntropy: Head.CROSS_ENTROPY,
}
_TOLERANCE = 1e-3  # of the largest entry, between the card and the CPU


def check_loss(loss: Loss) -> None:
    if type(loss) not in _HEADS:
        raise refuse(f"loss={loss.name!r}")


def rows_on_gpu(X: Matrix, scaling: Scaling, targets: Targets) -> "GpuRows":
    device = open_device()
    check_against_cpu(device)
    return GpuRows(device, X, scaling, targets)


class GpuRows:
    """The card holds a scaled, dense copy in float32."""

    def __init__(self, device: Device, X: Matrix, scaling: Scaling, targets: Targets) -> None:
        def scaled() -> Iterator[Array]:
            for some in row_slices(*X.shape):
                own = X[some].toarray() if sparse.issparse(X) else X[some]
                yield (own - scaling.shift) * scaling.factor

        self._rows = NetworkRows(
            device,
            scaled(),
            X.shape[1],
            head=_HEADS[type(targets.loss)],
            targets=targets.values,
            weights=np.ones(X.shape[0]) if targets.weights is None else targets.weights,
        )

    def loss_and_gradient(
        self, network: Network, perturbation: Perturbation
    ) -> tuple[float, Array]:
        sizes = Sizes(*astuple(network.shape))
        return self._rows.loss_and_gradient(sizes, network.parameters, _moves(perturbation))

    def run_adam(
        self,
        shape: Shape,
        perturbation: Perturbation,
        epoch: Epoch,
        state: Array,
        jitter: tuple[Array, Array] | None = None,
    ) -> float:
        """`jitter` is as `Neighbours.draw` gives it."""
        moves = _moves(perturbation)._replace(jitter=jitter)
        return self._rows.run_adam(Sizes(*astuple(shape)), epoch, state, moves)


def _moves(perturbation: Perturbation) -> Moves:
    assert perturbation.is_step_constant or not perturbation.margin
    return Moves(perturbation.noise, perturbation.margin, perturbation.seed)


@cache
def check_against_cpu(device: Device) -> None:
    """Each loss's gradient, and some of Adam's steps, at sizes that fill no tile exactly."""
    rng, shape, n_rows = np.random.default_rng(0), Shape(19, 17, 4, 3), 70
    X, labels = rng.normal(size=(n_rows, shape.n_inputs)), rng.integers(3, size=n_rows)
    scaling, weights = Scaling.identity(shape.n_inputs), rng.random(n_rows)
    start = Network.random(shape, np.ones(shape.n_inputs), rng).parameters.astype(np.float32)
    epoch = Epoch(rng.permutation(n_rows), 40, np.full(2, 0.1), np.full(2, 0.9), 0.99)

    def results(rows: GpuRows | PerturbedRows, takes_steps: bool) -> list[Array | float]:
        if not takes_steps:
            return [*rows.loss_and_gradient(Network(shape, start), Perturbation())]
        state = np.array([start, 0 * start, *np.ones((3, len(start)))], np.float32)
        step = Perturbation(margin=0.3, is_step_constant=True)
        return [rows.run_adam(shape, step, epoch, state), state[0] - start, state[1]]

    for loss, values in (
        (Squared(), X[:, :3]),
        (SquaredOnClasses(), labels),
        (CrossEntropy(), labels),
    ):
        targets, takes_steps = Targets(loss, values, weights), isinstance(loss, CrossEntropy)
        found = results(GpuRows(device, X, scaling, targets), takes_steps)
        wanted = results(PerturbedRows(X, scaling, np.float32, 1, targets), takes_steps)
        for own, right in zip(found, wanted, strict=True):
            if not np.abs(own - right).max() <= _TOLERANCE * np.abs(right).max():
                raise self_check_failure("the network's gradient")
