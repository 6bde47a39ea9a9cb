"""One block of rows on a graphics card, with the methods of `PerturbedRows`."""

from collections.abc import Iterator
from dataclasses import astuple
from functools import cache

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal._slices import slices
from shoal.fourier.kernels.passes import Targets
from shoal.fourier.kernels.perturbed import Perturbation, PerturbedRows
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network, Shape
from shoal.gpu.device import Device, open_device, refuse, self_check_failure
from shoal.gpu.network import MOST_SCRATCH, Epoch, Head, Moves, NetworkRows, Sizes
from shoal.losses import CrossEntropy, Loss, Squared, SquaredOnClasses
from shoal.tables.frames import Matrix

_HEADS = {
    Squared: Head.SQUARED,
    SquaredOnClasses: Head.SQUARED_ON_CLASSES,
    CrossEntropy: Head.CROSS_ENTROPY,
}
_ENTRIES_A_COPY = 2**20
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

    def __init__(
        self,
        device: Device,
        X: Matrix,
        scaling: Scaling,
        targets: Targets,
        most_scratch: int = MOST_SCRATCH,
    ) -> None:
        def scaled() -> Iterator[Array]:
            for some in slices(X.shape[0], -(-_ENTRIES_A_COPY // X.shape[1])):
                own = X[some].toarray() if sparse.issparse(X) else X[some]
                yield (own - scaling.shift) * scaling.factor

        self._rows = NetworkRows(
            device,
            scaled(),
            X.shape[1],
            head=_HEADS[type(targets.loss)],
            targets=targets.values,
            weights=np.ones(X.shape[0]) if targets.weights is None else targets.weights,
            most_scratch=most_scratch,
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
    if not (_agrees_with_the_cpu(device) and _has_the_right_noise(device)):
        raise self_check_failure("the network's gradient")


def _agrees_with_the_cpu(device: Device) -> bool:
    """On each loss's gradient and some of Adam's steps, at sizes that fill no tile exactly."""
    rng, shape, n_rows = np.random.default_rng(0), Shape(19, 17, 4, 3), 70
    X, labels = rng.normal(size=(n_rows, shape.n_inputs)), rng.integers(3, size=n_rows)
    scaling, weights = Scaling.identity(shape.n_inputs), rng.random(n_rows)
    start = Network.random(shape, np.ones(shape.n_inputs), rng).parameters.astype(np.float32)
    pairs: list[tuple[Array | float, Array | float]] = []
    for targets, most_scratch in (
        (Targets(Squared(), X[:, :3], weights), MOST_SCRATCH),
        (Targets(SquaredOnClasses(), labels, weights), 2000),  # The rows take three runs.
    ):
        both = (
            GpuRows(device, X, scaling, targets, most_scratch),
            PerturbedRows(X, scaling, np.float32, 1, targets),
        )
        sums = (rows.loss_and_gradient(Network(shape, start), Perturbation()) for rows in both)
        pairs += zip(*sums, strict=True)

    epoch = Epoch(rng.permutation(n_rows), 40, np.full(2, 0.1), np.full(2, 0.9), 0.99)
    run = shape, Perturbation(margin=0.3, is_step_constant=True), epoch
    others, multiples = rng.integers(n_rows, size=(n_rows, 2)), rng.random(n_rows)
    jittered = X + multiples[:, None] * (X[others[:, 0]] - X[others[:, 1]])
    targets = Targets(CrossEntropy(), labels, weights)
    own, right = np.array(2 * [[start, 0 * start, *np.ones((3, len(start)))]], np.float32)
    losses = (
        GpuRows(device, X, scaling, targets).run_adam(*run, own, (others, multiples)),
        PerturbedRows(jittered, scaling, np.float32, 1, targets).run_adam(*run, right),
    )
    pairs += [losses, (own[0] - start, right[0] - start), (own[1], right[1])]
    return all(np.abs(a - b).max() <= _TOLERANCE * np.abs(b).max() for a, b in pairs)


def _has_the_right_noise(device: Device) -> bool:
    """Under standard normal noise, the square of a cosine has a mean of (1 + e^-2) / 2."""
    network, zeros = Network.zeros(Shape(1, 1, 1, 1), np.float32), np.zeros((2**14, 1))
    network.frequencies[:] = network.amplitudes[:] = network.output_weights[:] = 1
    rows = GpuRows(device, zeros, Scaling.identity(1), Targets(Squared(), zeros))
    loss, _ = rows.loss_and_gradient(network, Perturbation(noise=1.0))
    return bool(abs(2 * loss / len(zeros) - (1 + np.exp(-2)) / 2) < 0.015)
