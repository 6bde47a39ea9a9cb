"""Anneals a sparse model on a card, with the methods of cpp/shoal/annealing/annealer.h."""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.special import softmax

from shoal._checks import Array
from shoal._native import core
from shoal._slices import slices
from shoal.gpu.device import Device, open_device, self_check_failure

_CHAINS = 32  # in a word
# A group works through a colour alone, unless that would give each of its items more units.
_UNITS_AN_ITEM = 24
_EDGES_A_LAUNCH = 2**24  # for each compute unit. A card that drives a screen ends long launches.
_QUENCH_SWEEPS = 3  # between two looks at whether any unit still flips


def annealer_for(weights: sparse.csr_array, biases: Array, coding: str, seed: int) -> "Annealer":
    device = open_device()
    check_against_cpu(device)
    return Annealer(device, weights, biases, coding, seed)


class Annealer:
    """For the energy -s'Ws / 2 - b.s. The card's threads stand in for any `n_threads`."""

    def __init__(
        self, device: Device, weights: sparse.csr_array, biases: Array, coding: str, seed: int
    ) -> None:
        if coding == "spin":
            weights, biases = 4 * weights, 2 * (biases - weights.sum(axis=1))
        # A power of two keeps whole numbers exact, and any energy within float32's range.
        self._unit = 2.0 ** np.frexp((abs(weights).sum(axis=1) + abs(biases)).max())[1]
        colours = core.colour_graph(weights.indptr, weights.indices)
        self.order = np.lexsort([np.diff(weights.indptr), colours])  # in which a sweep goes
        ordered = sparse.csr_array(weights[self.order][:, self.order])
        self.colour_sizes = np.bincount(colours)
        parts = (
            np.append(0, self.colour_sizes.cumsum()),
            ordered.indptr,
            ordered.indices,
            ordered.data / self._unit,
            biases[self.order] / self._unit,
        )
        self._model = [device.holding(part, "the couplings") for part in parts]
        self._device, self._kernel = device, device.kernels("annealer")["sweep"]
        self._work = weights.nnz + 4 * len(biases) + self._kernel.n_items * len(self.colour_sizes)
        self._rng, self._has_flipped = np.random.default_rng(seed), device.empty(1, "the reads")
        self._words, self._n_chains = device.empty(0, "the reads"), 0

    def start(self, states: Array) -> None:
        n_words, n_units = -(-len(states) // _CHAINS), len(self.order)
        words = self._device.empty(n_words * n_units, "the reads")
        for word, some in enumerate(slices(len(states), _CHAINS)):
            bits = np.zeros((n_units, _CHAINS), bool)
            bits[:, : len(states[some])] = states[some].T
            packed = np.packbits(bits, bitorder="little").view("<u4")
            self._device.write(words, packed[self.order], word * n_units)
        self._words, self._n_chains = words, len(states)

    def states(self) -> Array:
        n_words, n_units = -(-self._n_chains // _CHAINS), len(self.order)
        words = np.empty((n_words, n_units), "<u4")
        found = self._device.read(self._words, words.size, np.uint32)
        words[:, self.order] = found.reshape(words.shape)
        by_byte = words.view(np.uint8).reshape(n_words, n_units, 4).swapaxes(1, 2)
        bits = np.unpackbits(by_byte.reshape(-1, n_units), axis=0, bitorder="little")
        return np.ascontiguousarray(bits[: self._n_chains])

    def sweep(self, betas: Array, n_threads: int = 1, rule: "core.Rule | None" = None) -> None:
        assert rule is None
        device, n_words = self._device, -(-self._n_chains // _CHAINS)
        scaled = np.where(np.isinf(betas), np.inf, np.minimum(betas * self._unit, 1e30))
        arrays = self._words, self._has_flipped, *self._model, device.holding(scaled, "the betas")
        key, sizes = int(self._rng.integers(2**32)), self.colour_sizes.tolist()
        n_items = self._kernel.n_items

        def launch(n_shares: int, colours: range, sweeps: range) -> None:
            ranges = colours.start, colours.stop, sweeps.start, len(sweeps)
            self._kernel(n_words * n_shares, *arrays, len(self.order), n_shares, *ranges, key)

        n_waves = -(-n_words // device.n_compute_units)
        for some in slices(len(betas), max(_EDGES_A_LAUNCH // (self._work * n_waves), 1)):
            sweeps = range(len(betas))[some]
            if np.mean(sizes) <= _UNITS_AN_ITEM * n_items:
                launch(1, range(len(sizes)), sweeps)
            else:
                for sweep in sweeps:
                    for colour, size in enumerate(sizes):
                        n_shares = -(-size // n_items)
                        launch(n_shares, range(colour, colour + 1), range(sweep, sweep + 1))
            device.wait()

    def quench(self, most_sweeps: int, n_threads: int = 1) -> None:
        for some in slices(most_sweeps, _QUENCH_SWEEPS):
            self._device.write(self._has_flipped, np.zeros(1, int))
            self.sweep(np.full(len(range(most_sweeps)[some]), np.inf))
            if not self._device.read(self._has_flipped, 1, np.uint32)[0]:
                return


@cache
def check_against_cpu(device: Device) -> None:
    if not (_descends_exactly(device) and _has_the_right_means(device)):
        raise self_check_failure("the annealer")


def _descends_exactly(device: Device) -> bool:
    """Its colours have more units than a group has items."""
    rng, n = np.random.default_rng(0), 601
    half = sparse.diags_array(
        [rng.integers(-9, 10, n - k) for k in (1, 5)], offsets=(1, 5), dtype=float
    )
    weights, biases = sparse.csr_array(half + half.T), rng.integers(-9, 10, n).astype(float)
    states = rng.integers(2, size=(n, 33))
    annealer = Annealer(device, weights, biases, "binary", 0)
    annealer.start(states.T)
    annealer.quench(2)
    for colour in 2 * np.split(annealer.order, annealer.colour_sizes.cumsum()[:-1]):
        fields = weights[colour] @ states + biases[colour, None]
        states[colour] = np.where(fields == 0, states[colour], fields > 0)
    return np.array_equal(annealer.states(), states.T)


def _has_the_right_means(device: Device) -> bool:
    """Of three spins at one temperature, against their eight states."""
    weights, biases = np.array([[0, 4, -3], [4, 0, 2], [-3, 2, 0]]) / 10, np.array([0.5, 0.2, -0.4])
    annealer = Annealer(device, sparse.csr_array(weights), biases, "spin", 0)
    annealer.start(np.zeros((256, 3), bool))
    draws = []
    for _ in range(4):
        annealer.sweep(np.ones(6))
        draws.append(annealer.states())
    bits = np.arange(8)[:, None] >> np.arange(3) & 1
    spins = 2 * bits - 1
    chances = softmax(np.sum((spins @ weights / 2 + biases) * spins, axis=1))
    return bool(abs(np.vstack(draws).mean(axis=0) - chances @ bits).max() < 0.07)
