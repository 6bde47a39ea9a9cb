"""Anneals a sparse model on a card, with the methods of cpp/shoal/annealing/annealer.h."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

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
# The edges that one item may read in turn. A card that drives a screen ends long launches.
_DEPTH_OF_A_LAUNCH = 2**17
_DEPTH_OF_A_UNIT = 8  # An update costs about as much as that many edges.
_QUENCH_SWEEPS = 3  # between two looks at whether any unit still flips


class _Launch(NamedTuple):
    colours: range
    n_shares: int  # the groups that work on each word


def annealer_for(weights: sparse.csr_array, biases: Array, coding: str, seed: int) -> "Annealer":
    device = open_device()
    check_against_cpu(device)
    return Annealer(device, weights, biases, coding, seed)


class Annealer:
    """For the energy -s'Ws / 2 - b.s. The card's threads stand in for any `n_threads`."""

    def __init__(
        self,
        device: Device,
        weights: sparse.csr_array,
        biases: Array,
        coding: str,
        seed: int,
        units_an_item: int = _UNITS_AN_ITEM,
    ) -> None:
        if coding == "spin":
            weights, biases = 4 * weights, 2 * (biases - weights.sum(axis=1))
        # A power of two keeps whole numbers exact, and any energy within float32's range.
        self._unit = 2.0 ** np.frexp((abs(weights).sum(axis=1) + abs(biases)).max())[1]
        colours = core.colour_graph(weights.indptr, weights.indices)
        self.order = np.lexsort([np.diff(weights.indptr), colours])  # in which a sweep goes
        ordered = sparse.csr_array(weights[self.order][:, self.order])
        self.colour_sizes = np.bincount(colours)
        ends = self.colour_sizes.cumsum()
        parts = (
            np.append(0, ends),
            ordered.indptr,
            ordered.indices,
            ordered.data / self._unit,
            biases[self.order] / self._unit,
        )
        self._model = [device.holding(part, "the couplings") for part in parts]
        self._device, self._kernel = device, device.kernels("annealer")["sweep"]
        self._n_rounds = -(-self.colour_sizes // self._kernel.n_items)  # for a group that is alone
        self._is_shared = self._n_rounds > units_an_item
        largest_degrees = np.diff(ordered.indptr)[ends - 1]
        self._depths = self._n_rounds * (largest_degrees + _DEPTH_OF_A_UNIT)
        self._rng, self._has_flipped = np.random.default_rng(seed), device.empty(1, "the reads")
        self._words, self._n_chains = device.empty(0, "the reads"), 0
        self._key = self._n_sweeps = 0

    def start(self, states: Array) -> None:
        n_words, n_units = -(-len(states) // _CHAINS), len(self.order)
        words = self._device.empty(n_words * n_units, "the reads")
        for word, some in enumerate(slices(len(states), _CHAINS)):
            bits = np.zeros((n_units, _CHAINS), bool)
            bits[:, : len(states[some])] = states[some].T
            packed = np.packbits(bits, bitorder="little").view("<u4")
            self._device.write(words, packed[self.order], word * n_units)
        self._words, self._n_chains = words, len(states)
        self._key, self._n_sweeps = int(self._rng.integers(2**32)), 0
        self._most_depth = max(_DEPTH_OF_A_LAUNCH // -(-n_words // self._device.n_compute_units), 1)
        self._launches = list(self._launches_of_a_sweep())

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

        def launch(own: _Launch, sweeps: range) -> None:
            ranges = own.colours.start, own.colours.stop, sweeps.start, len(sweeps)
            shape, counter = (len(self.order), own.n_shares), (self._key, self._n_sweeps % 2**32)
            self._kernel(n_words * own.n_shares, *arrays, *shape, *ranges, *counter)

        for some in slices(len(betas), max(self._most_depth // self._depths.sum(), 1)):
            sweeps = range(len(betas))[some]
            if len(self._launches) == 1 and not self._is_shared.any():
                launch(self._launches[0], sweeps)
            else:
                for sweep, own in product(sweeps, self._launches):
                    launch(own, range(sweep, sweep + 1))
            device.wait()
        self._n_sweeps += len(betas)

    def _launches_of_a_sweep(self) -> Iterator[_Launch]:
        """A large colour has one of its own, and small ones are taken together."""
        first = depth = 0
        for colour, is_shared in enumerate(self._is_shared):
            if colour > first and (is_shared or depth + self._depths[colour] > self._most_depth):
                yield _Launch(range(first, colour), 1)
                first, depth = colour, 0
            if is_shared:
                yield _Launch(range(colour, colour + 1), int(self._n_rounds[colour]))
                first = colour + 1
            else:
                depth += self._depths[colour]
        if first < len(self._depths):
            yield _Launch(range(first, len(self._depths)), 1)

    def quench(self, most_sweeps: int, n_threads: int = 1) -> None:
        for some in slices(most_sweeps, _QUENCH_SWEEPS):
            self._device.write(self._has_flipped, np.zeros(1, int))
            self.sweep(np.full(len(range(most_sweeps)[some]), np.inf))
            if not self._device.read(self._has_flipped, 1, np.uint32)[0]:
                return


@cache
def check_against_cpu(device: Device) -> None:
    descends = all(_descends_exactly(device, units_an_item) for units_an_item in (0, 9))
    if not (descends and _has_the_right_means(device)):
        raise self_check_failure("the annealer")


def _descends_exactly(device: Device, units_an_item: int) -> bool:
    """Its colours have more units than a group has items, and it takes over three sweeps."""
    rng, n = np.random.default_rng(0), 601
    half = sparse.diags_array(
        [rng.integers(-9, 10, n - k) for k in (1, 5)], offsets=(1, 5), dtype=float
    )
    weights, biases = sparse.csr_array(half + half.T), rng.integers(-9, 10, n).astype(float)
    states = rng.integers(2, size=(n, 33))
    annealer = Annealer(device, weights, biases, "binary", 0, units_an_item)
    annealer.start(states.T)
    annealer.quench(9)
    for colour in 9 * np.split(annealer.order, annealer.colour_sizes.cumsum()[:-1]):
        fields = weights[colour] @ states + biases[colour, None]
        states[colour] = np.where(fields == 0, states[colour], fields > 0)
    return np.array_equal(annealer.states(), states.T)


def _has_the_right_means(device: Device) -> bool:
    """Of three spins at one temperature, against their eight states."""
    weights, biases = np.array([[0, 4, -3], [4, 0, 2], [-3, 2, 0]]) / 10, np.array([0.5, 0.2, -0.4])
    annealer = Annealer(device, sparse.csr_array(weights), biases, "spin", 0)
    annealer.start(np.zeros((2048, 3), bool))
    draws = []
    for _ in range(4):
        annealer.sweep(np.ones(6))
        draws.append(annealer.states())
    bits = np.arange(8)[:, None] >> np.arange(3) & 1
    spins = 2 * bits - 1
    chances = softmax(np.sum((spins @ weights / 2 + biases) * spins, axis=1))
    return bool(abs(np.vstack(draws).mean(axis=0) - chances @ bits).max() < 0.025)
