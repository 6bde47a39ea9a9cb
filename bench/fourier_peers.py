"""One float32 loss and gradient, beside PyTorch, and the L-BFGS driver's share of an MNIST fit.

Usage: python bench/fourier_peers.py MNIST_FOLDER

shoal's time is that of the call which `fit` makes, with the penalties and the preconditioner.
PyTorch computes the loss and gradient alone, whole or in chunks, and its fastest form counts.
"""

import sys
import time
from functools import partial

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from shoal.data import read_mnist
from shoal.fourier.network import Network
from shoal.optimize import minimize
from timing import describe_machine, time_rounds
from workloads import make_objective


def torch_pass(
    net: Network, X: torch.Tensor, y: torch.Tensor, chunk: int
) -> tuple[float, np.ndarray]:
    arrays = net.frequencies, net.phases, net.amplitudes, net.output_weights, net.output_biases
    w, b, a, v, c = leaves = [torch.from_numpy(array).requires_grad_() for array in arrays]
    total = 0.0
    for rows, labels in zip(X.split(chunk), y.split(chunk), strict=True):
        z = torch.nn.functional.linear(rows, w.flatten(0, 1), b.flatten())
        hidden = (z.cos().view(-1, *a.shape) * a).sum(dim=2)
        loss = torch.nn.functional.cross_entropy(hidden @ v + c, labels, reduction="sum")
        loss.backward()
        total += loss.item()
    return total, torch.cat([leaf.grad.flatten() for leaf in leaves]).numpy()


def compare(name: str, X: np.ndarray, y: np.ndarray, n_elements: int) -> None:
    objective = make_objective(X, y, n_elements, 1)
    x = objective.start(np.random.default_rng(0))
    network, scaling = objective.network(x), objective.data.scaling
    inputs = torch.from_numpy(((X - scaling.shift) * scaling.factor).astype(np.float32))
    peer = partial(torch_pass, network, inputs, torch.from_numpy(y.astype(np.int64)))
    ours, theirs = objective.data.loss_and_gradient(network), peer(2048)
    np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-5)
    np.testing.assert_allclose(ours[1], theirs[1], atol=1e-4 * abs(ours[1]).max())

    peers = {f"PyTorch, {c:,} rows at a time": partial(peer, c) for c in (256, 1024, 4096, len(X))}
    calls = {"shoal": partial(objective, x)} | peers
    w, d_z = network.frequencies.reshape(-1, X.shape[1]), np.ones((1024, 10 * n_elements), "f4")
    blocks = np.split(inputs.numpy(), range(1024, len(X), 1024))

    def products() -> None:
        for block in blocks:
            np.matmul(block, w.T)
            np.matmul(d_z[: len(block)].T, block)

    calls["NumPy, the two products alone"] = products
    seconds = time_rounds(calls, 15)
    print(f"\n{name}")
    for label, value in seconds.items():
        print(f"  {label:34}{1e3 * np.median(value):8.1f} ms")
    ratio = min(np.median(seconds[label] / seconds["shoal"]) for label in peers)
    print(f"  {'ratio to the fastest PyTorch':34}{ratio:8.2f}x")


def driver_share(X: np.ndarray, y: np.ndarray, n_threads: int) -> float:
    objective, inside = make_objective(X, y, 15, n_threads), []

    def timed(x: np.ndarray) -> tuple[float, np.ndarray]:
        start = time.perf_counter()
        result = objective(x)
        inside.append(time.perf_counter() - start)
        return result

    result = minimize(timed, objective.start(np.random.default_rng(0)), max_iter=150)
    return 1 - sum(inside) / result.history[-1].seconds


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    threadpool_limits(1)
    describe_machine("torch")
    images, digits, _, _ = read_mnist(sys.argv[1])
    compare("MNIST, 10 x 15", images, digits, 15)
    table = np.random.default_rng(0).standard_normal((len(digits), 64), np.float32)
    compare("Dense 60,000 x 64, 10 x 50", table, digits, 50)
    print("\nThe driver's share of 150 iterations on MNIST")
    for threads in (1, 2):
        print(f"  {threads} thread(s) {driver_share(images, digits, threads):.1%}")
