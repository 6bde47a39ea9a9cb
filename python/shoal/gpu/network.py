"""A cosine network's rows on a card, and the order in which network.cl's kernels run on them."""

import threading
import weakref
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from shoal._checks import Array
from shoal._slices import slices
from shoal.gpu.device import Buffer, Device

_TILE, _HEAD_ROWS = 64, 16  # as in network.cl
_GROUPS_A_COMPUTE_UNIT, _SHORTEST_SPAN = 6, 32  # A sum is cut into spans until the card is full.
MOST_SCRATCH = 2**25  # entries in one scratch array, unless a single row or part needs more
_STEPS_QUEUED = 64  # Then the host waits, so that Ctrl-C is prompt.


class Head(IntEnum):
    """What the kernel `head` differentiates."""

    SQUARED = 0
    SQUARED_ON_CLASSES = 1
    CROSS_ENTROPY = 2
    LEAD_OF_WRONG_CLASSES = 3


class Sizes(NamedTuple):
    n_inputs: int
    n_units: int
    n_elements: int
    n_outputs: int


class Moves(NamedTuple):
    """What is done to each row. The margin's step counts as a constant."""

    noise: float = 0.0
    margin: float = 0.0
    seed: int = 0
    jitter: tuple[Array, Array] | None = None  # two rows for each, and their difference's multiple


class Epoch(NamedTuple):
    """As in cpp/shoal/fourier/adam.h."""

    order: Array
    batch_size: int
    rates: Array
    momenta: Array
    decay: float


class _Reading(NamedTuple):
    order: Buffer
    moves: Moves
    jitter: Sequence[Buffer] = ()


class _Result(NamedTuple):
    """Where a product goes. Each span of the sum has a part, in which the product has a start."""

    buffer: Buffer
    n_parts: int = 1
    part_size: int = 0
    start: int = 0
    adds: bool = False


class _Operand(NamedTuple):
    """It has `size` lines, and line i has entry k at i * outer + k * inner."""

    buffer: Buffer
    outer: int
    inner: int
    size: int


class NetworkRows:
    """`targets` are class numbers, or rows by outputs. X comes in runs of consecutive rows."""

    def __init__(
        self,
        device: Device,
        X: Iterable[Array],
        n_inputs: int,
        *,
        head: Head,
        targets: Array,
        weights: Array,
        most_scratch: int,
    ) -> None:
        self._device, self._kernels = device, device.kernels("network")
        self._head, self._n_rows, self._most_scratch = head, len(targets), most_scratch
        self._rows, n_written = device.empty(self._n_rows * n_inputs, "the rows"), 0
        for some in X:
            device.write(self._rows, some, n_written)
            n_written += some.size
        self._targets = device.holding(targets.astype(float), "the targets")
        self._weights = device.holding(weights.astype(float), "the weights")
        self._in_order = device.holding(np.arange(self._n_rows), "the rows' numbers")
        self._losses = device.empty(self._n_rows, "the losses")
        self._scratch: _Scratch | None = None

    def loss_and_gradient(
        self, sizes: Sizes, parameters: Array, moves: Moves
    ) -> tuple[float, Array]:
        """Weighted sums over the rows, with no penalty."""
        own, size = self._scratch_for(sizes, self._n_rows), len(parameters)
        with own.lock:
            self._device.write(own.state, parameters)
            self._sum(own, _Reading(self._in_order, moves), range(self._n_rows))
            self._kernels["add_parts"].for_each(size, own.state, own.parts, own.n_parts, size)
            return self._summed_loss(self._n_rows), self._device.read(own.state, size).astype(float)

    def run_adam(self, sizes: Sizes, epoch: Epoch, state: Array, moves: Moves) -> float:
        """Updates `state` in place, and returns the summed loss."""
        device, places, size = self._device, range(len(epoch.order)), state.shape[1]
        batch_size = max(min(epoch.batch_size, len(places)), 1)
        own = self._scratch_for(sizes, batch_size)
        jitter = [device.holding(part, "the neighbours") for part in moves.jitter or ()]
        reading = _Reading(device.holding(epoch.order, "the rows' numbers"), moves, jitter)
        with own.lock:
            device.write(own.state, state)
            for step, batch in enumerate(slices(len(places), batch_size)):
                self._sum(own, reading, places[batch])
                gradient = own.parts, own.n_parts, size, len(places[batch]), batch_size
                rates = epoch.rates[step], epoch.momenta[step], epoch.decay
                self._kernels["adam"].for_each(size, own.state, *gradient, *rates)
                if step % _STEPS_QUEUED == 0:
                    device.wait()
            state[:] = device.read(own.state, state.size).reshape(state.shape)
        return self._summed_loss(len(places))

    def _scratch_for(self, sizes: Sizes, n_rows: int) -> "_Scratch":
        """Blocks of about the same size share one."""
        purpose = self._device, sizes, 2 ** (n_rows - 1).bit_length(), self._most_scratch
        self._scratch = _SCRATCH.get(purpose)  # The memory of any other is freed first.
        self._scratch = _SCRATCH[purpose] = self._scratch or _Scratch(*purpose)
        return self._scratch

    def _summed_loss(self, n_rows: int) -> float:
        return float(self._device.read(self._losses, n_rows).sum(dtype=float))

    def _sum(self, own: "_Scratch", reading: _Reading, places: range) -> None:
        """Leaves the gradient of the rows at these places of the order in `own.parts`."""
        n_inputs, n_units, _, n_outputs = own.sizes
        for some in slices(len(places), own.n_rows):
            run, adds = places[some], some.start > 0
            self._gather(own, reading, run)
            if reading.moves.margin:
                self._step_towards_wrong_classes(own, reading, run)
            self._forward(own, reading, run, self._head)
            self._to_slopes(own, len(run), own.n_parameters, adds)
            gradient = own.parts, own.n_parts, own.n_parameters
            slopes = _Operand(own.z, len(run), 1, own.n_cosines)
            inputs = _Operand(own.x, 1, n_inputs, n_inputs)
            self._multiply(slopes, inputs, len(run), _Result(*gradient, 0, adds))
            units = _Operand(own.units, len(run), 1, n_units + 1)
            errors = _Operand(own.outputs, len(run), 1, n_outputs)
            layer = own.n_cosines * (n_inputs + 2)
            self._multiply(units, errors, len(run), _Result(*gradient, layer, adds))

    def _gather(self, own: "_Scratch", reading: _Reading, run: range) -> None:
        n_inputs, moves = own.sizes.n_inputs, reading.moves
        jitter = reading.jitter or (self._in_order, self._weights)  # These stand-ins are not read.
        arrays = own.x, self._rows, reading.order, *jitter
        changes = bool(reading.jitter), moves.noise, moves.seed % 2**32
        self._kernels["gather"].for_each(
            len(run) * n_inputs, *arrays, n_inputs, run.start, len(run), *changes
        )

    def _forward(self, own: "_Scratch", reading: _Reading, run: range, head: Head) -> None:
        n_inputs = own.sizes.n_inputs
        frequencies = _Operand(own.state, n_inputs, 1, own.n_cosines)
        rows = _Operand(own.x, n_inputs, 1, len(run))
        self._multiply(frequencies, rows, n_inputs, _Result(own.z))
        written = own.units, own.outputs, own.d_units, self._losses
        read = own.z, own.state, reading.order, self._targets, self._weights
        self._kernels["head"](
            -(-len(run) // _HEAD_ROWS), *written, *read, *own.sizes, run.start, len(run), head
        )

    def _to_slopes(self, own: "_Scratch", n_rows: int, part_size: int, adds: bool) -> None:
        arrays = own.z, own.parts, own.d_units, own.state
        sizes = own.sizes.n_inputs, own.n_cosines, own.sizes.n_elements, n_rows
        span = -(-n_rows // own.n_parts)
        self._kernels["slopes"](own.n_cosines * own.n_parts, *arrays, *sizes, span, part_size, adds)

    def _step_towards_wrong_classes(self, own: "_Scratch", reading: _Reading, run: range) -> None:
        n_inputs, n_rows = own.sizes.n_inputs, len(run)
        self._forward(own, reading, run, Head.LEAD_OF_WRONG_CLASSES)
        self._to_slopes(own, n_rows, 0, False)
        slopes = _Operand(own.z, 1, n_rows, n_rows)
        frequencies = _Operand(own.state, 1, n_inputs, n_inputs)
        directions = own.directions, own.n_direction_parts, n_rows * n_inputs
        self._multiply(slopes, frequencies, own.n_cosines, _Result(*directions))
        self._kernels["move"](n_rows, own.x, *directions, n_inputs, reading.moves.margin)

    def _multiply(self, a: _Operand, b: _Operand, length: int, result: _Result) -> None:
        arrays = result.buffer, a.buffer, b.buffer
        layouts = result.start, result.part_size, *a[1:], *b[1:]
        span, n_groups = -(-length // result.n_parts), result.n_parts * _n_tiles(a.size, b.size)
        self._kernels["product"](n_groups, *arrays, *layouts, length, span, result.adds)


class _Scratch:
    """The arrays for one shape of network, and for `n_rows` rows at a time."""

    def __init__(self, device: Device, sizes: Sizes, n_wanted: int, most_entries: int) -> None:
        def empty(n_entries: int) -> Buffer:
            return device.empty(n_entries, "the network's arrays")

        def n_parts(n_tiles: int, length: int, part_size: int) -> int:
            to_fill = -(-_GROUPS_A_COMPUTE_UNIT * device.n_compute_units // n_tiles)
            return max(min(to_fill, length // _SHORTEST_SPAN, most_entries // part_size), 1)

        n_inputs, n_units, n_elements, n_outputs = self.sizes = sizes
        self.lock, self.n_cosines = threading.Lock(), n_units * n_elements
        self.n_parameters = self.n_cosines * (n_inputs + 2) + (n_units + 1) * n_outputs
        widest = max(self.n_cosines, n_inputs, n_outputs)
        n_rows = self.n_rows = min(n_wanted, max(most_entries // widest, 1))
        self.n_parts = n_parts(_n_tiles(self.n_cosines, n_inputs), n_rows, self.n_parameters)
        self.n_direction_parts = n_parts(
            _n_tiles(n_rows, n_inputs), self.n_cosines, n_rows * n_inputs
        )
        self.state = empty(5 * self.n_parameters)  # Adam's, which starts with the parameters
        self.parts = empty(self.n_parts * self.n_parameters)
        self.x, self.z = empty(n_rows * n_inputs), empty(self.n_cosines * n_rows)
        self.units, self.d_units = empty((n_units + 1) * n_rows), empty(n_units * n_rows)
        self.outputs = empty(n_outputs * n_rows)
        self.directions = empty(self.n_direction_parts * n_rows * n_inputs)


_SCRATCH: weakref.WeakValueDictionary[object, _Scratch] = weakref.WeakValueDictionary()


def _n_tiles(height: int, width: int) -> int:
    return -(-height // _TILE) * -(-width // _TILE)
