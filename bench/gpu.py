"""Checks every kernel on the card, and times it beside shoal's CPU path and PyTorch.

Usage: python bench/gpu.py MNIST_FOLDER G81_FILE [--small]

The CPU path has all cores. PyTorch runs on a CUDA card if it sees one, in float32 without tensor
cores. Simulated bifurcation is its discrete form (Goto et al. 2021), compiled by PyTorch, at the
best of a few settings. `--small` cuts every size, to try the script without a card.
"""

import argparse
import itertools
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy import sparse

from shoal import BoltzmannMachine, FourierClassifier, recipes
from shoal.data import read_mnist
from shoal.fourier.kernels import on_gpu
from shoal.fourier.network import Network
from shoal.gpu import annealer
from shoal.gpu.device import open_device
from shoal.readers.edges import read_edges
from timing import describe_machine, time_rounds
from workloads import make_objective

PLACE = "cuda" if torch.cuda.is_available() else "cpu"
DEVICES = ("gpu", "cpu")


def report(title: str, seconds: dict[str, float]) -> None:
    print(f"\n{title}")
    for name, own in seconds.items():
        print(f"  {name:24}{own:12.5f} s  {own / seconds['gpu']:8.2f} of the card's", flush=True)


def torch_pass(network: Network, X: np.ndarray, y: np.ndarray) -> Callable[[], np.ndarray]:
    """As in shoal, the parameters come from the host, and the gradient goes back there."""
    rows, labels = torch.tensor(X, device=PLACE), torch.tensor(y, device=PLACE).long()
    parts = network.frequencies, network.phases, network.amplitudes, network.output_weights
    sizes = [part.size for part in (*parts, network.output_biases)]

    @torch.compile
    def loss(parameters: torch.Tensor) -> torch.Tensor:
        w, b, a, v, c = parameters.split(sizes)
        waves = torch.nn.functional.linear(rows, w.view(len(b), -1), b).cos() * a
        outputs = waves.view(-1, *network.phases.shape).sum(dim=2) @ v.view(-1, len(c)) + c
        return torch.nn.functional.cross_entropy(outputs, labels, reduction="sum")

    def gradient() -> np.ndarray:
        parameters = torch.from_numpy(network.parameters).to(PLACE).requires_grad_()
        return torch.autograd.grad(loss(parameters), parameters)[0].cpu().numpy()

    return gradient


def gradients(title: str, X: np.ndarray, y: np.ndarray, n_elements: int) -> None:
    objective = make_objective(X, y, n_elements, None)
    cpu, network = objective.data, objective.network(objective.start(np.random.default_rng(0)))
    gpu, scaled = replace(cpu, on_gpu=True), (X - cpu.scaling.shift) * cpu.scaling.factor
    calls = {
        "gpu": lambda: gpu.loss_and_gradient(network)[1],
        "cpu": lambda: cpu.loss_and_gradient(network)[1],
        f"PyTorch on {PLACE}": torch_pass(network, scaled.astype(np.float32), y),
    }
    wanted = calls["cpu"]()
    for call in calls.values():
        np.testing.assert_allclose(call(), wanted, atol=2e-4 * abs(wanted).max())
    report(title, {name: np.median(own) for name, own in time_rounds(calls, 15).items()})


def best_recipe(data: tuple[np.ndarray, ...], changes: dict[str, int]) -> None:
    seconds, errors = {}, {}
    for device in DEVICES:
        model = FourierClassifier(**recipes.BEST_MNIST | changes, random_state=0, device=device)
        start = time.perf_counter()
        model.fit(*data[:2])
        seconds[device] = time.perf_counter() - start
        errors[device] = f"{1 - model.score(*data[2:]):.2%}"
    report(f"BEST_MNIST, with test errors of {errors}", seconds)


def bifurcation(weights: sparse.csr_array, n_agents: int) -> Callable[[float, int], np.ndarray]:
    """Gives spins, as agents by units, for a length of step and hundreds of them."""
    degrees, n_units = np.diff(weights.indptr), weights.shape[0]
    is_edge = np.arange(degrees.max()) < degrees[:, None]
    others, couplings = np.zeros(is_edge.shape, int), np.zeros(is_edge.shape, np.float32)
    others[is_edge] = weights.indices
    couplings[is_edge] = 0.5 * weights.data * ((n_units - 1) / (weights.data**2).sum()) ** 0.5
    neighbours, gains = (torch.tensor(own, device=PLACE) for own in (others, couplings))

    @torch.compile(dynamic=False)
    def step(x: torch.Tensor, y: torch.Tensor, knobs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        pull = (x[neighbours].sign() * gains[..., None]).sum(dim=1)
        y = y + knobs[0] * (pull - knobs[1] * x)
        x = x + knobs[0] * y
        return x.clamp(-1, 1), y * (x.abs() <= 1)

    def run(length: float, effort: int) -> np.ndarray:
        n_steps = 100 * effort
        x, y = (torch.rand(n_units, n_agents, device=PLACE) / 5 - 0.1 for _ in range(2))
        schedule = np.column_stack([np.full(n_steps, length), np.linspace(1, 0, n_steps)])
        for knobs in torch.tensor(schedule, dtype=torch.float32, device=PLACE):
            x, y = step(x, y, knobs)
        return torch.where(x.T > 0, 1, -1).to(torch.int8).cpu().numpy()

    run(1, 1)
    return run


def race(path: str, target: int, most_seconds: float) -> None:
    edges = read_edges(path, "gset")
    half = sparse.coo_array((-edges.weights, (edges.first, edges.second)), (edges.n_nodes,) * 2)
    weights = sparse.csr_array(half + half.T)
    machine = BoltzmannMachine(weights, coding="spin")

    def cut(spins: np.ndarray) -> float:
        return (edges.weights.sum() - machine.energy(spins).min()) / 2

    def time_to_target(name: str, run: Callable[[int], np.ndarray]) -> float:
        """Doubles the effort until one run reaches the target. Only that run's time counts."""
        for effort in (2**power for power in itertools.count()):
            start = time.perf_counter()
            spins = run(effort)
            seconds = time.perf_counter() - start
            if cut(spins) >= target:
                return seconds
            if seconds > most_seconds:
                print(f"{name} is at {cut(spins):,.0f} after {seconds:.0f} s")
                break
        return np.inf

    def anneal(device: str, effort: int) -> np.ndarray:
        return machine.anneal(time_limit=effort / 50, random_state=0, device=device).states

    seconds = {device: time_to_target(device, partial(anneal, device)) for device in DEVICES}
    for n_agents in (8, 64):
        run, name = bifurcation(weights, n_agents), f"bifurcation, {n_agents} agents"
        length = max((0.5, 0.75, 1, 1.25), key=lambda own, run=run: cut(run(own, 2)))
        seconds[name] = time_to_target(name, partial(run, length))
    report(f"Time to a cut of {target:,}", seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist")
    parser.add_argument("graph")
    parser.add_argument("--small", action="store_true")
    options = parser.parse_args()
    describe_machine("pyopencl", "torch")
    device = open_device()
    annealer.check_against_cpu(device)
    on_gpu.check_against_cpu(device)
    print(f"On {device.name}, every kernel agrees with the CPU.")

    data = tuple(part[: 2000 if options.small else None] for part in read_mnist(options.mnist))
    images, digits = data[:2]
    table = np.random.default_rng(0).standard_normal((len(digits), 64), np.float32)
    gradients("Loss and gradient, 64 inputs, 10 x 50", table, digits, 50)
    gradients("Loss and gradient, MNIST, 10 x 15", images, digits, 15)
    best_recipe(data, {"max_iter": 3} if options.small else {})
    race(options.graph, *((13_500, 3) if options.small else (14_000, 120)))


if __name__ == "__main__":
    main()
